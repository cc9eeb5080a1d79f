"""The one boundary where keys become array positions."""

import numpy as np

from clustknn.model.arrays import Ints, Positions, grown
from clustknn.model.kernel import kernel
from clustknn.model.lanes import inlined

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
        self.slots = np.zeros(len(self.keys) * _SLOTS_PER_KEY, np.int32)
        """A hash table of positions, which kernels read with `position_of`."""

    def find(self, keys: Ints) -> Positions:
        return _find(self.slots, self.keys, keys.copy())

    def add(self, keys: Ints) -> Positions:
        """Like `find`, but a new key takes the next position."""
        keys, positions = keys.copy(), np.empty(len(keys), np.int32)
        done, self.end = _add(self.slots, self.keys, self.end, keys, positions)
        while done < len(keys):
            self._double()
            more, self.end = _add(self.slots, self.keys, self.end, keys[done:], positions[done:])
            done += more
        return positions

    def _double(self) -> None:
        known = self.keys[1 : self.end]
        self.keys = grown(self.keys, 2 * len(self.keys))
        self.slots = np.zeros(2 * len(self.slots), np.int32)
        self.end = 1
        self.add(known)


@inlined
def position_of(slots: Positions, known: Ints, key: int) -> int:
    return int(slots[_slot_of(slots, known, key)])


@inlined
def _slot_of(slots: Positions, known: Ints, key: int) -> np.uint64:
    """Where the key is, or would go, by linear probing."""
    mask = np.uint64(len(slots) - 1)
    slot = (np.uint64(key) * _GOLDEN_RATIO) >> np.uint64(32) & mask
    while slots[slot] != UNKNOWN and known[np.uint32(slots[slot])] != key:
        slot = (slot + np.uint64(1)) & mask
    return slot


@kernel
def _find(slots: Positions, known: Ints, keys: Ints) -> Positions:
    positions = np.empty(len(keys), np.int32)
    for n in range(len(keys)):
        positions[n] = position_of(slots, known, keys[n])
    return positions


@kernel
def _add(slots: Positions, known: Ints, end: int, keys: Ints, positions: Positions) -> tuple[int, int]:
    """Stops early when `known` is full: returns the keys done, and the new end."""
    for n in range(len(keys)):
        slot = _slot_of(slots, known, keys[n])
        if slots[slot] == UNKNOWN:
            if end == len(known):
                return n, end
            known[end], slots[slot] = keys[n], end
            end += 1
        positions[n] = slots[slot]
    return len(keys), end
