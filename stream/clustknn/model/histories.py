"""Profiles as the scoring kernels see them."""

from typing import NamedTuple, Self

import numpy as np

from clustknn.model.arrays import Ints, Positions
from clustknn.model.profiles import Profiles, Records
from clustknn.model.tally import Tally

VISIT_GAP = 30 * 60 * 1000
"""A user is in mid-visit until this many milliseconds have passed since their last rating."""


class Histories(NamedTuple):
    """Each question's user as of `at`: `rows[first:last]`. Questions may share rows, or use a prefix."""

    rows: Records
    items: Positions
    """The position of each row's item."""
    first: Ints
    last: Ints
    at: Ints
    members: Records
    counted: int
    """A member's rows up to this time are in the centroids."""

    @classmethod
    def of(cls, profiles: Profiles, at: int, tally: Tally) -> Self:
        users, starts, rows = profiles
        items, times = tally.items.find(rows["item"]), np.full(len(users), at, np.int64)
        return cls(rows, items, starts[:-1], starts[1:], times, tally.members_of(users), tally.time)

    def part(self, which: slice) -> "Histories":
        rows, items, first, last, at, members, counted = self
        return Histories(rows, items, first[which], last[which], at[which], members[which], counted)
