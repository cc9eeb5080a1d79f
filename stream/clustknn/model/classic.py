"""ClustKNN as published (Rashid, Lam, Karypis and Riedl, 2006).

A centroid holds, for each item, the mean rating of the members who rated it. With w the Pearson
correlation of a user and a centroid over the items that they share,

    prediction = user's mean + Σ w · (centroid's rating - centroid's mean) / Σ w,

over the most similar centroids that have the item and w > 0. With none, it is the user's mean.
"""

import numpy as np

from clustknn.model.arrays import Doubles, Ints, Positions
from clustknn.model.centroids import BREADTH, MEANS, SIZE, START, Cells, cells_of, find_cell
from clustknn.model.histories import Histories
from clustknn.model.kernel import kernel
from clustknn.model.placement import mean_rating
from clustknn.model.selection import offer


@kernel
def correlate(histories: Histories, cells: Cells, mean: float) -> tuple[Doubles, Doubles]:
    """Each user's mean rating (`mean` if they have none), and their correlation with each centroid."""
    rows, items, first, last = histories.rows, histories.items, histories.first, histories.last
    cell_rows, clusters, counts, ratings, _, totals = cells
    k = totals.shape[1]
    levels = centroid_means(totals)
    means, similarities = np.full(len(first), mean), np.zeros((len(first), k))
    for user in range(len(first)):
        if last[user] > first[user]:
            means[user] = mean_rating(rows, first[user], last[user])
        products, ours, theirs = np.zeros(k), np.zeros(k), np.zeros(k)
        for row in range(first[user], last[user]):
            own = rows[row]["rating"] - means[user]
            for cell in cells_of(cell_rows, items[row]):
                if counts[cell] > 0:
                    cluster = clusters[cell]
                    other = ratings[cell] / counts[cell] - levels[cluster]
                    products[cluster] += own * other
                    ours[cluster] += own * own
                    theirs[cluster] += other * other
        for cluster in range(k):
            if ours[cluster] > 1e-6 and theirs[cluster] > 1e-6:
                similarities[user, cluster] = products[cluster] / np.sqrt(ours[cluster] * theirs[cluster])
    return means, similarities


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
    rows, clusters, counts, ratings, _, totals = cells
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
        total, weight, used, width = 0.0, 0.0, 0, rows[targets[pair], SIZE]
        # Of an item with few cells every one counts, so there is no need to look for the nearest.
        few = width <= neighbours
        for n in range(width if few else size):
            cell = (
                rows[targets[pair], START] + n
                if few
                else find_cell(rows, clusters, k, targets[pair], nearest[n])
            )
            similarity = similarities[user, clusters[cell]] if cell >= 0 else 0.0
            if similarity > 0 and counts[cell] > 0:
                total += similarity * (ratings[cell] / counts[cell] - levels[clusters[cell]])
                weight += similarity
                used += 1
                if used == neighbours:
                    break
        predicted[pair] = means[user] + (total / weight if used else 0.0)
    return predicted
