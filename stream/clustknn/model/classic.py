"""ClustKNN as published (Rashid, Lam, Karypis and Riedl, 2006).

A centroid holds, for each item, the mean rating of the members who rated it. With w the Pearson
correlation of a user and a centroid over the items that they share,

    prediction = user's mean + Σ w · (centroid's rating - centroid's mean) / Σ w,

over the most similar centroids that have the item and w > 0. With none, it is the user's mean.
"""

import numpy as np

from clustknn.model.arrays import Doubles, Ints, Positions, offer
from clustknn.model.centroids import BREADTH, MEANS, RATINGS, SIZE, START, Cells, find_cell
from clustknn.model.histories import Histories
from clustknn.model.kernel import kernel
from clustknn.model.placement import mean_rating


@kernel
def correlate(histories: Histories, cells: Cells, mean: float) -> tuple[Doubles, Doubles]:
    """Each user's mean rating (`mean` if they have none), and their correlation with each centroid."""
    rows, items, first, last = histories.rows, histories.items, histories.first, histories.last
    cell_rows, clusters, counts, sums, totals = cells
    k = totals.shape[1]
    levels = centroid_means(totals)
    means, similarities = np.full(len(first), mean), np.zeros((len(first), k))
    for user in range(len(first)):
        if last[user] > first[user]:
            means[user] = mean_rating(rows, first[user], last[user])
        products, ours, theirs = np.zeros(k), np.zeros(k), np.zeros(k)
        for row in range(first[user], last[user]):
            own, start = rows[row]["rating"] - means[user], cell_rows[items[row], START]
            for cell in range(start, start + cell_rows[items[row], SIZE]):
                if counts[cell] > 0:
                    cluster = clusters[cell]
                    other = sums[cell, RATINGS] / counts[cell] - levels[cluster]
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
    rows, clusters, counts, sums, totals = cells
    k = totals.shape[1]
    levels, numbers = centroid_means(totals), np.arange(k)
    weights, nearest, size = np.empty(k), np.empty(k, np.int32), 0
    predicted = np.empty(len(owners))
    for pair, user in enumerate(owners):
        if pair == 0 or owners[pair - 1] != user:
            size = 0
            for cluster in range(k):
                if similarities[user, cluster] > 0:
                    size = offer(
                        weights, nearest, size, similarities[user, cluster], np.int32(cluster), numbers
                    )
        total, weight, used = 0.0, 0.0, 0
        for n in range(size):
            cell = find_cell(rows, clusters, k, targets[pair], nearest[n])
            if cell >= 0 and counts[cell] > 0:
                total += weights[n] * (sums[cell, RATINGS] / counts[cell] - levels[nearest[n]])
                weight += weights[n]
                used += 1
                if used == neighbours:
                    break
        predicted[pair] = means[user] + (total / weight if used else 0.0)
    return predicted
