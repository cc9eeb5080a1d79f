"""How near a user is to each cluster, going by which items both have rated."""

import numpy as np

from clustknn.model.arrays import Floats, Ints, Positions, leading, offer
from clustknn.model.centroids import SIZE, SQUARES, START, Cells
from clustknn.model.histories import Histories
from clustknn.model.kernel import kernel
from clustknn.model.tally import COUNT, Tally

WHOLE, RECENT = range(2)
VIEWS = 2
"""A profile is seen twice: whole, and fading with each later rating."""

_RECALLED = 128
_FADE = 0.8
_FAVOURITES = 128


@kernel
def cosines(histories: Histories, cells: Cells) -> Floats:
    """For each user, view and cluster: the cosine with the cluster's counts, but for a factor of the user's."""
    rows, items, first, last, _, members, counted = histories
    cell_rows, clusters, counts, _, totals = cells
    k = totals.shape[1]
    near = np.zeros((len(first), VIEWS, k), np.float32)
    scales = np.empty(k, np.float32)
    for cluster in range(k):
        scales[cluster] = 1 / np.sqrt(np.float32(max(totals[SQUARES, cluster], 1)))
    for user in range(len(first)):
        whole, recent, own, weight = (
            near[user, WHOLE],
            near[user, RECENT],
            members[user]["cluster"],
            np.float32(1),
        )
        for row in range(last[user] - 1, max(first[user], last[user] - _RECALLED) - 1, -1):
            start, size = np.uint64(cell_rows[items[row], START]), np.uint64(cell_rows[items[row], SIZE])
            if size == k:
                for cluster in range(size):
                    count = np.float32(counts[start + cluster])
                    whole[cluster] += count
                    recent[cluster] += weight * count
            else:
                for cell in range(start, start + size):
                    whole[clusters[cell]] += counts[cell]
                    recent[clusters[cell]] += weight * counts[cell]
            if own >= 0 and rows[row]["time"] <= counted:
                whole[own] -= 1
                recent[own] -= weight
            weight *= np.float32(_FADE)
        for cluster in range(k):
            whole[cluster] = max(whole[cluster], np.float32(0)) * scales[cluster]
            recent[cluster] = max(recent[cluster], np.float32(0)) * scales[cluster]
    return near


@kernel
def weigh(near: Floats, neighbours: int) -> Positions:
    """Turn cosines into weights, in place: (cosine / best)⁴ for the nearest, else 0. Returns those, in order."""
    users, _, k = near.shape
    nearest = np.zeros((users, VIEWS, min(neighbours, k)), np.int32)
    values, numbers = np.empty(nearest.shape[2]), np.arange(k)
    for user in range(users):
        for view in range(VIEWS):
            weights, best, size = near[user, view], nearest[user, view], 0
            for cluster in range(k):
                if size < len(best) or weights[cluster] > values[size - 1]:
                    size = offer(values, best, size, np.float64(weights[cluster]), np.int32(cluster), numbers)
                weights[cluster] = 0
            for n in range(size):
                if values[n] > 0:
                    weights[best[n]] = (values[n] / values[0]) ** 4
    return nearest


def favourites(tally: Tally) -> Positions:
    """Each cluster's most rated items, padded with the unknown item."""
    keys = tally.items.keys[: tally.items.end]
    order = leading(tally.totals[: len(keys), COUNT], keys, len(keys))
    return _favourites(tally.centroids.cells, order, keys, _FAVOURITES)


@kernel
def _favourites(cells: Cells, order: Positions, keys: Ints, depth: int) -> Positions:
    rows, clusters, counts, _, totals = cells
    k = totals.shape[1]
    values, items, sizes = np.zeros((k, depth)), np.zeros((k, depth), np.int32), np.zeros(k, np.int64)
    for item in order:
        for cell in range(rows[item, START], rows[item, START] + rows[item, SIZE]):
            cluster, count = clusters[cell], np.float64(counts[cell])
            if count > values[cluster, depth - 1]:
                sizes[cluster] = offer(values[cluster], items[cluster], sizes[cluster], count, item, keys)
    return items
