"""The one boundary where keys become array positions."""

import numpy as np

from clustknn.model.arrays import Ints, Positions, grown
from clustknn.model.kernel import kernel

UNKNOWN = 0
"""The position of every key that an index lacks. Tables keep that row blank, so kernels need no check."""

_SLOTS_PER_KEY = 4
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)


class KeyIndex:
    """Numbers keys 1, 2, 3... in the order that they are added."""

    def __init__(self) -> None:
        self.keys = np.zeros(64, np.int64)
        """The key at each position below `end`."""
        self.end = 1
        self._slots = np.zeros(len(self.keys) * _SLOTS_PER_KEY, np.int32)

    def find(self, keys: Ints) -> Positions:
        positions = np.empty(len(keys), np.int32)
        _look_up(self._slots, self.keys, self.end, keys.copy(), positions, False)
        return positions

    def add(self, keys: Ints) -> Positions:
        """Like `find`, but a new key takes the next position."""
        keys, positions = keys.copy(), np.empty(len(keys), np.int32)
        done, self.end = _look_up(self._slots, self.keys, self.end, keys, positions, True)
        while done < len(keys):
            self._double()
            more, self.end = _look_up(self._slots, self.keys, self.end, keys[done:], positions[done:], True)
            done += more
        return positions

    def _double(self) -> None:
        known = self.keys[1 : self.end]
        self.keys = grown(self.keys, 2 * len(self.keys))
        self._slots = np.zeros(2 * len(self._slots), np.int32)
        self.end = 1
        self.add(known)


@kernel
def _look_up(
    slots: Positions, known: Ints, end: int, keys: Ints, positions: Positions, add: bool
) -> tuple[int, int]:
    """Linear probing. Stops early when `known` is full: returns the keys done, and the new end."""
    mask = len(slots) - 1
    for n in range(len(keys)):
        slot = np.int64((np.uint64(keys[n]) * _GOLDEN_RATIO) >> np.uint64(32)) & mask
        while slots[slot] != UNKNOWN and known[slots[slot]] != keys[n]:
            slot = (slot + 1) & mask
        if add and slots[slot] == UNKNOWN:
            if end == len(known):
                return n, end
            known[end], slots[slot] = keys[n], end
            end += 1
        positions[n] = slots[slot]
    return len(keys), end
