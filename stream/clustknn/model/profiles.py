"""The packed arrays in which ratings travel between the store and the model.

Users and items appear as *keys*, signed 64-bit hashes of their ids. Times are epoch milliseconds and
ratings are thousandths.
"""

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from clustknn.model.kernel import kernel

Keys = NDArray[np.int64]
Records = NDArray[Any]

ROW = np.dtype([("item", "<i8"), ("time", "<i8"), ("rating", "<i4")])
"""One entry of a profile."""

CHANGE = np.dtype([("user", "<i8"), ("item", "<i8"), ("time", "<i8"), ("rating", "<i4"), ("sign", "i1")])
"""A rating that came (+1) or went (-1). A re-rating is one of each."""

PLACEMENT = np.dtype([("cluster", "<i4"), ("offset", "<i4")])
"""A user's cluster, and the offset that is taken from each of their ratings while they stay in it."""

UNRATED = -(2**31)
"""In place of a rating: the item was unrated at this time, so an older rating cannot return."""

FORGOTTEN = UNRATED + 1
"""In place of a rating, with item 0: all that the user did up to this time is erased."""


class Profiles(NamedTuple):
    """Several users' rows end to end: user `u` has `rows[starts[u]:starts[u + 1]]`, by time and then item."""

    users: Keys
    starts: NDArray[np.int64]
    rows: Records

    @classmethod
    def unpack(cls, users: Keys, packed: Sequence[bytes]) -> Self:
        starts = np.array([size // ROW.itemsize for size in accumulate(map(len, packed), initial=0)])
        return cls(users, starts, np.frombuffer(bytearray().join(packed), ROW))

    @classmethod
    def joined(cls, parts: Sequence["Profiles"]) -> Self:
        users = np.concatenate([np.empty(0, np.int64), *(part.users for part in parts)])
        return cls.unpack(users, [profile for part in parts for profile in part.pack()])

    @classmethod
    def grouped(cls, users: Keys, rows: Records, order: Keys) -> Self:
        """From one user for each row, and an order that brings each user's rows together."""
        return cls(*_grouped(users, rows, order))

    def pack(self) -> list[bytes]:
        return [self.rows[start:end].tobytes() for start, end in pairwise(self.starts.tolist())]

    @property
    def sizes(self) -> NDArray[np.int64]:
        return self.starts[1:] - self.starts[:-1]

    def pages(self, size: int) -> Iterator[tuple[slice, "Profiles"]]:
        """So many users at a time, with where they are among all."""
        for first in range(0, len(self.users), size):
            own, starts = slice(first, first + size), self.starts[first : first + size + 1]
            yield own, Profiles(self.users[own], starts - starts[0], self.rows[starts[0] : starts[-1]])

    def take(self, positions: NDArray[np.int64]) -> "Profiles":
        return Profiles(self.users[positions], *_take(self.starts, self.rows, positions))

    def rated(self) -> "Profiles":
        """The same users without their markers, which is the only form that the model accepts."""
        return Profiles(self.users, *_rated(self.starts, self.rows)) if _markers(self.rows) else self


@kernel
def _grouped(users: Keys, rows: Records, order: Keys) -> tuple[Keys, Keys, Records]:
    distinct = np.empty(len(order), np.int64)
    starts = np.zeros(len(order) + 1, np.int64)
    ordered = np.empty(len(order), rows.dtype)
    count = 0
    for position, row in enumerate(order):
        if count == 0 or users[row] != distinct[count - 1]:
            distinct[count] = users[row]
            count += 1
        starts[count] = position + 1
        ordered[position] = rows[row]
    return distinct[:count], starts[: count + 1], ordered


@kernel
def _take(starts: Keys, rows: Records, positions: Keys) -> tuple[Keys, Records]:
    new_starts = np.zeros(len(positions) + 1, np.int64)
    for n, user in enumerate(positions):
        new_starts[n + 1] = new_starts[n] + starts[user + 1] - starts[user]
    taken = np.empty(new_starts[-1], rows.dtype)
    for n, user in enumerate(positions):
        for step in range(starts[user + 1] - starts[user]):
            taken[new_starts[n] + step] = rows[starts[user] + step]
    return new_starts, taken


@kernel
def _markers(rows: Records) -> int:
    count = 0
    for row in range(len(rows)):
        count += rows[row]["rating"] <= FORGOTTEN
    return count


@kernel
def _rated(starts: Keys, rows: Records) -> tuple[Keys, Records]:
    new_starts = np.zeros(len(starts), np.int64)
    kept = np.empty(len(rows), rows.dtype)
    size = 0
    for user in range(len(starts) - 1):
        for row in range(starts[user], starts[user + 1]):
            if rows[row]["rating"] > FORGOTTEN:
                kept[size] = rows[row]
                size += 1
        new_starts[user + 1] = size
    return new_starts, kept[:size]
