"""ClustKNN as published (Rashid, Lam, Karypis and Riedl, 2006).

A centroid holds, for each item, the mean rating of the members who rated it. With w the Pearson
correlation of a user and a centroid over the items that they share,

    prediction = user's mean + Σ w · (centroid's rating - centroid's mean) / Σ w,

over the most similar centroids that have the item and w > 0. With none, it is the user's mean.
"""

from typing import Any

import numpy as np

from clustknn.model.arrays import Doubles, Ints, Positions
from clustknn.model.centroids import BREADTH, MEANS, SIZE, START, Cells, cells_of, find_cell
from clustknn.model.histories import Histories
from clustknn.model.kernel import kernel
from clustknn.model.lanes import inlined
from clustknn.model.placement import mean_rating
from clustknn.model.selection import offer


@kernel
def correlate(histories: Histories, cells: Cells, mean: float) -> tuple[Doubles, Doubles]:
    """Each user's mean rating (`mean` if they have none), and their correlation with each centroid."""
    rows, items, first, last = histories.rows, histories.items, histories.first, histories.last
    cell_rows, clusters, totals = cells.rows, cells.clusters, cells.totals
    k = totals.shape[1]
    levels = centroid_means(totals)
    means, similarities = np.full(len(first), mean), np.zeros((len(first), k))
    for user in range(len(first)):
        if last[user] > first[user]:
            means[user] = mean_rating(rows, first[user], last[user])
        products, ours, theirs = np.zeros(k), np.zeros(k), np.zeros(k)
        for row in range(first[user], last[user]):
            own = rows[row]["rating"] - means[user]
            start, size = np.uint64(cell_rows[items[row], START]), np.uint64(cell_rows[items[row], SIZE])
            if size == k:
                for n in range(size):
                    shared, other = _deviation(cells, start + n, levels[n])
                    products[n] += own * other
                    ours[n] += own * own * shared
                    theirs[n] += other * other
            else:
                for cell in range(start, start + size):
                    shared, other = _deviation(cells, cell, levels[clusters[cell]])
                    products[clusters[cell]] += own * other
                    ours[clusters[cell]] += own * own * shared
                    theirs[clusters[cell]] += other * other
        for cluster in range(k):
            if ours[cluster] > 1e-6 and theirs[cluster] > 1e-6:
                similarities[user, cluster] = products[cluster] / np.sqrt(ours[cluster] * theirs[cluster])
    return means, similarities


@inlined
def _deviation(cells: Cells, cell: Any, level: float) -> tuple[bool, float]:
    """Whether the centroid has the item, and its rating less `level`, or 0; with no branch."""
    count = cells.counts[np.uint64(cell)]
    return count > 0, (cells.ratings[np.uint64(cell)] / max(count, 1) - level) * (count > 0)


@kernel
def centroid_means(totals: Ints) -> Doubles:
    """The plain mean of each centroid's ratings, each of them rounded to a thousandth."""
    means = np.zeros(totals.shape[1])
    for cluster in range(len(means)):
        means[cluster] = totals[MEANS, cluster] / max(totals[BREADTH, cluster], 1)
    return means


@kernel
def predict(
    means: Doubles, similarities: Doubles, owners: Ints, targets: Positions, cells: Cells, neighbours: int
) -> Doubles:
    """The prediction for each pair, in thousandths and not yet held to the scale."""
    rows, clusters, totals = cells.rows, cells.clusters, cells.totals
    k = totals.shape[1]
    levels, numbers = centroid_means(totals), np.arange(k)
    weights, nearest, size = np.empty(k), np.empty(k, np.int32), 0
    predicted = np.empty(len(owners))
    for pair, user in enumerate(owners):
        if pair == 0 or owners[pair - 1] != user:
            size = 0
            for cluster in range(k):
                if similarities[user, cluster] > 0:
                    size = offer(weights, nearest, size, similarities[user, cluster], cluster, numbers)
        item, total, weight, used = targets[pair], 0.0, 0.0, 0
        if rows[item, SIZE] <= neighbours:
            # Of an item with few cells every one counts, so there is no need to look for the nearest.
            for cell in cells_of(rows, item):
                rated, deviation = _deviation(cells, cell, levels[clusters[cell]])
                similarity = max(similarities[user, clusters[cell]], 0.0)
                total, weight = total + similarity * deviation, weight + similarity * rated
        else:
            for n in range(size):
                cell = find_cell(rows, clusters, k, item, nearest[n])
                if cell >= 0:
                    rated, deviation = _deviation(cells, cell, levels[np.uint32(nearest[n])])
                    total, weight, used = (
                        total + weights[n] * deviation,
                        weight + weights[n] * rated,
                        used + rated,
                    )
                    if used == neighbours:
                        break
        predicted[pair] = means[user] + (total / weight if weight else 0.0)
    return predicted
