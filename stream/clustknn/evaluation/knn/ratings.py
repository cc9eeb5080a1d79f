"""Views of a table of ratings: its matrix, the steps of its scale, and its bias baseline."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from clustknn.datasets.table import RatingTable
from clustknn.evaluation.errors import count_levels
from clustknn.scale import Scale

Floats = NDArray[np.float64]
Positions = NDArray[np.integer[Any]]

MOST_LEVELS = 21
COARSE_LEVELS = 10
SHRINKAGE = 5.0
"""A bias is a mean over its ratings and this many zeros."""


def subset(table: RatingTable, rows: Positions) -> RatingTable:
    """These rows, with users and items at their old positions."""
    times = None if table.times is None else table.times[rows]
    return replace(
        table, users=table.users[rows], items=table.items[rows], ratings=table.ratings[rows], times=times
    )


def hold_out(table: RatingTable, share: float, seed: int) -> tuple[RatingTable, RatingTable]:
    """The rest of the table, and a random `share` of it."""
    rows, cut = np.random.default_rng(seed).permutation(len(table)), int(share * len(table))
    return subset(table, rows[cut:]), subset(table, rows[:cut])


def matrix(table: RatingTable, values: Floats | None = None) -> csr_array:
    """Users by items. A stored zero is a rating; only an absent cell is a gap."""
    shape = len(table.user_ids), len(table.item_ids)
    return csr_array((table.ratings if values is None else values, (table.users, table.items)), shape=shape)


def with_values(rows: csr_array, values: NDArray[Any]) -> csr_array:
    return csr_array((values, rows.indices, rows.indptr), shape=rows.shape)


def owners(rows: csr_array) -> Positions:
    """The row of each stored value."""
    return np.repeat(np.arange(rows.shape[0]), np.diff(rows.indptr))


def means(groups: Positions, values: NDArray[Any], size: int, shrinkage: float = 0) -> Floats:
    """The mean of each group, or 0 for an empty one."""
    counts = np.bincount(groups, minlength=size) + shrinkage
    return np.asarray(np.bincount(groups, values, size) / np.maximum(counts, 1), np.float64)


def row_means(rows: csr_array) -> Floats:
    return means(owners(rows), rows.data, rows.shape[0])


def centred(rows: csr_array) -> csr_array:
    return with_values(rows, rows.data - row_means(rows)[owners(rows)])


def levels(ratings: Floats, scale: Scale) -> Floats:
    """The ratings that can be given, or ten evenly spaced ones where the scale is fine or continuous."""
    count = count_levels(ratings, scale)
    return np.linspace(*scale, count if count <= MOST_LEVELS else COARSE_LEVELS)


def nearest_level(values: NDArray[Any], grid: Floats) -> Positions:
    return np.searchsorted((grid[1:] + grid[:-1]) / 2, values, side="right")


@dataclass(frozen=True)
class Biases:
    """The bias baseline, mean + b[user] + b[item]: a ridge regression, solved by alternating."""

    scale: Scale
    mean: float
    users: Floats
    items: Floats

    @classmethod
    def fit(cls, train: RatingTable, rounds: int = 10) -> Self:
        mean = float(train.ratings.mean())
        spread, users = train.ratings - mean, np.zeros(len(train.user_ids))
        for _ in range(rounds):
            items = means(train.items, spread - users[train.users], len(train.item_ids), SHRINKAGE)
            users = means(train.users, spread - items[train.items], len(users), SHRINKAGE)
        return cls(train.scale, mean, users, items)

    def predict(self, users: Positions, items: Positions) -> Floats:
        return np.clip(self.mean + self.users[users] + self.items[items], *self.scale)

    def residuals(self, table: RatingTable) -> Floats:
        return table.ratings - self.predict(table.users, table.items)

    def complete(self, estimates: Floats, users: Positions, items: Positions) -> Floats:
        """Put estimates on the scale, with the baseline wherever one is NaN."""
        return np.where(np.isnan(estimates), self.predict(users, items), np.clip(estimates, *self.scale))
