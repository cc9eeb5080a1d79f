"""Where users stand, for clustering them and for placing one among clusters that exist.

A user is a vector over the items that they rated: presence + (rating - their mean) / spread.
With a presence of 1, both what they rated and how they liked it matter. Classic ClustKNN has 0.
"""

import numpy as np

from clustknn.model.arrays import Floats, Ints, Positions
from clustknn.model.centroids import SIZE, SQUARES, START, Cells, prefetch_item
from clustknn.model.kernel import kernel
from clustknn.model.lanes import AHEAD, inlined
from clustknn.model.profiles import PLACEMENT, Profiles, Records
from clustknn.model.tally import COUNT, TOTAL
from clustknn.model.traits import ITEM_DOUBT, USER_DOUBT
from clustknn.settings import Algorithm

PRESENCE: dict[Algorithm, float] = {"clustknn": 1.0, "clustknn-classic": 0.0}

_RECALLED = 128


@kernel
def unit_vectors(starts: Ints, rows: Records, presence: float, spread: float) -> Floats:
    """Each row's value in its user's vector, scaled to length 1."""
    values = np.empty(len(rows), np.float32)
    for user in range(len(starts) - 1):
        first, last = starts[user], starts[user + 1]
        level, squares = mean_rating(rows, first, last), 1e-12
        for row in range(first, last):
            values[row] = presence + (rows[row]["rating"] - level) / spread
            squares += values[row] * values[row]
        for row in range(first, last):
            values[row] /= np.sqrt(squares)
    return values


@inlined
def mean_rating(rows: Records, first: int, last: int) -> float:
    total = 0
    for row in range(first, last):
        total += rows[row]["rating"]
    return total / (last - first)


@kernel
def offsets(starts: Ints, rows: Records, items: Positions, totals: Ints, mean: float) -> Records:
    """Placements in cluster 0, each with how far above its items' means the user rates; shrunk."""
    placements = np.zeros(len(starts) - 1, PLACEMENT)
    for user in range(len(placements)):
        excess = 0.0
        for row in range(starts[user], starts[user + 1]):
            count = max(totals[items[row], COUNT], 0)
            usual = (totals[items[row], TOTAL] * (count > 0) + ITEM_DOUBT * mean) / (count + ITEM_DOUBT)
            excess += rows[row]["rating"] - usual
        placements[user]["offset"] = np.rint(excess / (starts[user + 1] - starts[user] + USER_DOUBT))
    return placements


@kernel
def choose_clusters(
    placements: Records,
    profiles: Profiles,
    items: Positions,
    cells: Cells,
    presence: float,
    mean: float,
    spread: float,
) -> None:
    """Give each user the cluster whose sum of vectors is nearest in direction, or any if none is near."""
    users, starts, rows = profiles
    cell_rows, clusters, counts, _, excess, totals = cells
    k = totals.shape[1]
    dots, scales = np.empty(k), np.empty(k)
    for cluster in range(k):
        scales[cluster] = 1 / np.sqrt(max(totals[SQUARES, cluster], 1))
    for user in range(len(users)):
        level = mean_rating(rows, starts[user], starts[user + 1])
        dots[:] = 0
        for row in range(max(starts[user], starts[user + 1] - _RECALLED), starts[user + 1]):
            coming = items[min(row + AHEAD, len(items) - 1)]
            prefetch_item(counts, cell_rows, coming)
            prefetch_item(excess, cell_rows, coming)
            value = presence + (rows[row]["rating"] - level) / spread
            by_count, by_sum = value * (presence - mean / spread), value / spread
            start, size = np.uint64(cell_rows[items[row], START]), np.uint64(cell_rows[items[row], SIZE])
            if size == k:
                for n in range(size):
                    dots[n] += by_count * counts[start + n] + by_sum * excess[start + n]
            else:
                for cell in range(start, start + size):
                    dots[clusters[cell]] += by_count * counts[cell] + by_sum * excess[cell]
        nearest, best = users[user] % k, 0.0
        for cluster in range(k):
            if dots[cluster] * scales[cluster] > best:
                nearest, best = cluster, dots[cluster] * scales[cluster]
        placements[user]["cluster"] = nearest
