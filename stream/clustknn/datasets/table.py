"""What every source of ratings is read into."""

from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from clustknn.scale import Scale


class Item(NamedTuple):
    """A row of a catalogue. `None` stands for a field that the source does not give."""

    item_id: str
    title: str | None = None
    tags: tuple[str, ...] | None = None
    available: bool | None = None


class UserAttributes(NamedTuple):
    """What is known of users besides their ratings. Every array has one entry for each of `user_ids`."""

    user_ids: NDArray[np.object_]
    numeric: dict[str, NDArray[np.float64]]
    categorical: dict[str, NDArray[np.object_]]


@dataclass(frozen=True)
class RatingTable:
    """Rating events in the order of their source. `users` and `items` are positions in the two id arrays."""

    name: str
    user_ids: NDArray[np.object_]
    item_ids: NDArray[np.object_]
    users: NDArray[np.int32]
    items: NDArray[np.int32]
    ratings: NDArray[np.float64]
    times: NDArray[np.datetime64] | None
    """To the millisecond, in UTC; `None` where the source has no times."""
    scale: Scale
    catalogue: list[Item] = field(default_factory=list)
    synthetic: bool = False
    notes: tuple[str, ...] = ()
    """What the reader took the file to mean, for the user to check."""

    @classmethod
    def of_items(cls, name: str, catalogue: list[Item]) -> Self:
        """A table with no ratings, whose scale therefore means nothing."""
        ids, codes, times = np.empty(0, object), np.empty(0, np.int32), np.empty(0, "datetime64[ms]")
        return cls(name, ids, ids, codes, codes, np.empty(0), times, Scale(0.0, 0.0), catalogue)

    def __len__(self) -> int:
        return len(self.ratings)

    def standing(self) -> NDArray[np.intp]:
        """The rows, ascending, that no other replaces: for each user and item the newest, then the last."""
        pairs = self.users.astype(np.int64) * len(self.item_ids) + self.items
        order = np.argsort(pairs, kind="stable") if self.times is None else np.lexsort((self.times, pairs))
        pairs.sort()
        return np.sort(order[np.diff(pairs, append=-1) != 0])
