"""The items that lead each trend, kept in order so that no list has to scan the catalogue."""

import numpy as np

from clustknn.model.arrays import Doubles, Ints, Positions
from clustknn.model.kernel import kernel
from clustknn.model.lanes import inlined
from clustknn.model.selection import offer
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
        self._epoch, self._whole = -1, True

    def update(self, tally: Tally, moved: Positions) -> None:
        """`moved` must hold every item whose trends have changed, or that is new."""
        items, boards = tally.items.end - 1, (self._values, self.items, self._sizes)
        trends, keys, epoch, shortest = tally.trends, tally.items.keys, tally.epoch, -1
        if self._epoch == epoch:
            shortest = _update(*boards, trends, keys, moved, self._whole)
        if shortest < min(DEPTH, items):
            self._epoch, self._sizes[:] = epoch, 0
            shortest = _update(*boards, trends, keys, np.arange(1, items + 1, dtype=np.int32), True)
        self._whole = shortest == items


@kernel
def _update(
    values: Doubles, items: Positions, sizes: Ints, trends: Doubles, keys: Ints, moved: Positions, whole: bool
) -> int:
    """`whole` says that every item is either on the boards or has moved. Returns the shortest's size."""
    shortest = items.shape[1]
    for trend in range(TRENDS):
        board, scores, size = items[trend], values[trend], 0
        floor, floor_key = (
            (-np.inf, 0) if whole else (scores[sizes[trend] - 1], keys[board[sizes[trend] - 1]])
        )
        if len(moved) == 1 and not _holds(board, sizes[trend], moved[0]):
            size = sizes[trend]  # Nothing on the board has moved, so all of it stays.
        for place in range(size, sizes[trend]):
            if scores[place] == trends[board[place], trend]:
                board[size], scores[size] = board[place], scores[place]
                size += 1
        stayed = size > 0
        for item in moved:
            value = trends[item, trend]
            belongs = value > floor or (value == floor and keys[item] <= floor_key)
            if belongs and not (stayed and _holds(board, size, item)):
                size = offer(scores, board, size, value, item, keys)
        sizes[trend], shortest = size, min(shortest, size)
    return int(shortest)


@inlined
def _holds(board: Positions, size: int, item: int) -> bool:
    found = False
    for place in range(size):
        found |= board[place] == item
    return found
