"""The items that lead each trend, kept in order so that no list has to scan the catalogue."""

import numpy as np

from clustknn.model.arrays import Doubles, Ints, Positions, offer
from clustknn.model.kernel import kernel
from clustknn.model.tally import TRENDS, Tally

DEPTH = 256
"""The boards hold at least this many items, if the catalogue does."""

_SPARE = 64


class Leaders:
    """One board for each half-life: exactly the head of the catalogue sorted by that trend.

    Time passing changes no order, so only items that were rated can move. One that sinks to the
    bottom is dropped, since an outsider might now beat it, and a board that gets short is redrawn.
    """

    def __init__(self) -> None:
        self.items = np.zeros((TRENDS, DEPTH + _SPARE), np.int32)
        self._values = np.zeros(self.items.shape)
        self._sizes = np.zeros(TRENDS, np.int64)
        self._epoch = -1

    def update(self, tally: Tally, moved: Positions) -> None:
        end, keys = tally.items.end, tally.items.keys
        if self._epoch == tally.epoch and end > self.items.shape[1]:
            _update(self._values, self.items, self._sizes, tally.trends, keys, moved, True)
            if self._sizes.min() >= DEPTH:
                return
        self._epoch, self._sizes[:] = tally.epoch, 0
        _update(
            self._values,
            self.items,
            self._sizes,
            tally.trends,
            keys,
            np.arange(1, end, dtype=np.int32),
            False,
        )


@kernel
def _update(
    values: Doubles,
    items: Positions,
    sizes: Ints,
    trends: Doubles,
    keys: Ints,
    moved: Positions,
    partial: bool,
) -> None:
    for trend in range(TRENDS):
        board, scores = items[trend], values[trend]
        floor, floor_key, size = -np.inf, 0, 0
        if partial:
            if sizes[trend] == 0:
                continue
            floor, floor_key = scores[sizes[trend] - 1], keys[board[sizes[trend] - 1]]
        for place in range(sizes[trend]):
            if scores[place] == trends[board[place], trend]:
                board[size], scores[size] = board[place], scores[place]
                size += 1
        for item in moved:
            value = trends[item, trend]
            if (value > floor or (value == floor and keys[item] <= floor_key)) and not (
                partial and _holds(board, size, item)
            ):
                size = offer(scores, board, size, value, item, keys)
        sizes[trend] = size


@kernel
def _holds(board: Positions, size: int, item: int) -> bool:
    found = False
    for place in range(size):
        found |= board[place] == item
    return found
