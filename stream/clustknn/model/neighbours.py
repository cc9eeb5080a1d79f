"""How near a user is to each cluster, going by which items both have rated."""

import numpy as np

from clustknn.model.arrays import Floats, Ints, Positions
from clustknn.model.centroids import SIZE, SQUARES, START, Cells, cells_of, prefetch_item
from clustknn.model.histories import Histories
from clustknn.model.kernel import kernel
from clustknn.model.lanes import AHEAD, inlined
from clustknn.model.selection import leading, offer, threshold
from clustknn.model.tally import COUNT, Tally

WHOLE, RECENT = range(2)
VIEWS = 2
"""A profile is seen twice: whole, and fading with each later rating."""

_RECALLED = 64
_FADING = 0.8 ** np.arange(16, dtype=np.float32)
_LEAST_SAY = 0.2
"""A rating at the bottom of the scale counts this much, and one from the middle up counts fully."""

_FAVOURITES = 128


@kernel
def cosines(histories: Histories, cells: Cells, marks: Ints) -> Floats:
    """By user, view and cluster: the cosine with the cluster's counts, times the user's own length."""
    rows, items, first, last, _, members, counted = histories
    totals = cells.totals
    k = totals.shape[1]
    near = np.zeros((len(first), VIEWS, k), np.float32)
    scales = np.empty(k, np.float32)
    for cluster in range(k):
        scales[cluster] = 1 / np.sqrt(np.float32(max(totals[SQUARES, cluster], 1)))
    for user in range(len(first)):
        whole, recent, own = near[user, WHOLE], near[user, RECENT], members[user]["cluster"]
        for back in range(min(last[user] - first[user], _RECALLED)):
            row = last[user] - 1 - back
            prefetch_item(cells.counts, cells.rows, items[max(row - AHEAD, first[user])])
            mine = own if rows[row]["time"] <= counted else -1
            warmth = (rows[row]["rating"] - marks[0]) / (marks[2] - marks[0])
            say = np.float32(min(_LEAST_SAY + 2 * warmth * (1 - _LEAST_SAY), 1.0))
            _add_counts(whole, say, cells, items[row], mine)
            if back < len(_FADING):
                _add_counts(recent, say * _FADING[back], cells, items[row], mine)
        for cluster in range(k):
            whole[cluster] = max(whole[cluster], np.float32(0)) * scales[cluster]
            recent[cluster] = max(recent[cluster], np.float32(0)) * scales[cluster]
    return near


@inlined
def _add_counts(sums: Floats, weight: np.float32, cells: Cells, item: int, own: int) -> None:
    """Add each cluster's count of the item, less the user's own rating in cluster `own` unless that is -1."""
    start, size = np.uint64(cells.rows[item, START]), np.uint64(cells.rows[item, SIZE])
    if size == len(sums):
        for cluster in range(size):
            sums[cluster] += weight * np.float32(cells.counts[start + cluster])
    else:
        for cell in cells_of(cells.rows, item):
            sums[cells.clusters[cell]] += weight * np.float32(cells.counts[cell])
    if own >= 0:
        sums[own] -= weight


@kernel
def weigh(near: Floats, neighbours: int) -> Positions:
    """Turn cosines into weights in place, (cosine / best)⁴ for the nearest and else 0. Returns those."""
    users, _, k = near.shape
    nearest = np.zeros((users, VIEWS, min(neighbours, k)), np.int32)
    values, numbers = np.empty(nearest.shape[2]), np.arange(k)
    for user in range(users):
        for view in range(VIEWS):
            weights, best, size, peak = near[user, view], nearest[user, view], 0, np.float32(0)
            for cluster in range(k):
                peak = max(peak, weights[cluster])
            floor = max(threshold(weights, len(best), peak), 1e-30)
            for cluster in range(k):
                if weights[cluster] >= floor:
                    size = offer(values, best, size, weights[cluster], cluster, numbers)
                weights[cluster] = 0
            for n in range(size):
                weights[best[n]] = (values[n] / peak) ** 4
    return nearest


def favourites(tally: Tally) -> Positions:
    """Each cluster's most rated items, padded with the unknown item."""
    keys = tally.items.keys[: tally.items.end]
    order = leading(tally.totals[: len(keys), COUNT], keys, len(keys))
    return _favourites(tally.centroids.cells, order, keys, _FAVOURITES)


@kernel
def _favourites(cells: Cells, order: Positions, keys: Ints, depth: int) -> Positions:
    rows, clusters, counts, _, _, totals = cells
    k = totals.shape[1]
    values, items, sizes = np.zeros((k, depth)), np.zeros((k, depth), np.int32), np.zeros(k, np.int64)
    for item in order:
        for cell in cells_of(rows, item):
            cluster, count = clusters[cell], np.float64(counts[cell])
            if count > values[cluster, depth - 1]:
                sizes[cluster] = offer(values[cluster], items[cluster], sizes[cluster], count, item, keys)
    return items
