"""What every source of ratings is read into."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clustknn.scale import Scale


class Item(NamedTuple):
    """A row of a catalogue. `None` stands for a field that the source does not give."""

    item_id: str
    title: str | None = None
    tags: tuple[str, ...] | None = None
    available: bool | None = None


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

    def __len__(self) -> int:
        return len(self.ratings)
