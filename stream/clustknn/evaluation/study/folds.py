"""The paper's protocol: ratings are dealt at random into disjoint folds, and each is the test set once."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from clustknn.datasets.table import RatingTable
from clustknn.errors import UserError
from clustknn.evaluation.knn.ratings import Floats, Positions, levels, subset


@dataclass(frozen=True)
class Folds:
    table: RatingTable
    """Shuffled, with one rating for each user and item: an earlier one would give its successor away."""
    count: int

    @classmethod
    def deal(cls, table: RatingTable, count: int, seed: int) -> Self:
        rows = table.standing()
        if len(rows) < count:
            raise UserError(f"{count} folds need at least {count} ratings, and {table.name} has {len(rows)}")
        # Sorting by id first makes the folds the same whatever the order of the file.
        users, items = (ids.argsort().argsort() for ids in (table.user_ids, table.item_ids))
        rows = rows[np.lexsort((items[table.items[rows]], users[table.users[rows]]))]
        return cls(subset(table, np.random.default_rng(seed).permutation(rows)), count)

    @property
    def levels(self) -> Floats:
        return levels(self.table.ratings, self.table.scale)

    def rows(self, fold: int) -> tuple[Positions, Positions]:
        """Those for training, and those for the test."""
        tested = np.arange(len(self.table)) % self.count == fold
        return np.flatnonzero(~tested), np.flatnonzero(tested)

    def split(self, fold: int) -> tuple[RatingTable, RatingTable]:
        training, test = self.rows(fold)
        return subset(self.table, training), subset(self.table, test)

    def __str__(self) -> str:
        table = self.table
        return (
            f"{len(table):,} ratings by {len(table.user_ids):,} users of {len(table.item_ids):,} items, "
            f"on a scale from {table.scale.low:g} to {table.scale.high:g}, in {self.count} folds"
        )
