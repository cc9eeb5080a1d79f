"""The paper's measures (its section 5.2), beyond the plain errors."""

from typing import NamedTuple

import numpy as np

from clustknn.datasets.table import RatingTable
from clustknn.evaluation.knn.ratings import Floats, nearest_level

LONGEST_LIST = 20


class TopN(NamedTuple):
    """Means over users. Position n - 1 is for lists of n."""

    precision: Floats
    recall: Floats
    f1: Floats


def expected_utility(actual: Floats, predicted: Floats, grid: Floats, m: float = 2) -> float:
    """Σ (R - 2 |P - R|) p(P | R) over the scale's levels, with p = (count + m / levels) / (total + m)."""
    size = len(grid)
    cells = nearest_level(predicted, grid) * size + nearest_level(actual, grid)
    counts = np.bincount(cells, minlength=size * size).reshape(size, size)
    utility = grid - 2 * np.abs(grid[:, None] - grid)
    return float((utility * (counts + m / size) / (counts.sum(0) + m)).sum())


def top_n(test: RatingTable, predicted: Floats) -> TopN:
    """Rank each user's own test items by prediction; those that they like are the relevant ones.

    A user with fewer than n test items has a shorter list. One with none that is relevant scores 0.
    Ties keep the order of `test`, which must therefore be a random one.
    """
    order = np.lexsort((-predicted, test.users))
    _, starts, sizes = np.unique(test.users[order], return_index=True, return_counts=True)
    liked = np.append(0, np.cumsum(test.ratings[order] >= test.scale.like))
    relevant = (liked[starts + sizes] - liked[starts])[:, None]
    listed = np.minimum(sizes[:, None], np.arange(1, LONGEST_LIST + 1))
    hits = liked[starts[:, None] + listed] - liked[starts, None]
    scores = hits / listed, hits / np.maximum(relevant, 1), 2 * hits / (listed + relevant)
    return TopN(*(score.mean(0) for score in scores))
