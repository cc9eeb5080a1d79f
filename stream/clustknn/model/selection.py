"""Picking the best few of many. Ties go to the lower key, so that no result depends on array positions."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from clustknn.model.arrays import Doubles, Floats, Ints, Positions
from clustknn.model.index import UNKNOWN
from clustknn.model.lanes import inlined

_NARROWINGS = 10


def leading(values: NDArray[Any], keys: Ints, most: int) -> Positions:
    """The positions of the largest values, largest first."""
    pool = np.arange(len(values), dtype=np.int32)
    if 0 < most < len(values):
        pool = pool[values >= np.partition(values, -most)[-most]]
    return pool[np.lexsort((keys[pool], -values[pool]))[:most]]


@inlined
def offer(values: Doubles, items: Positions, size: int, value: float, item: int, keys: Ints) -> int:
    """Insert into a best-first list that has `size` entries and fixed room. Returns its new size."""
    room, place = len(values), size
    while place > 0:
        above = np.uint64(place - 1)
        if not _beats(value, item, values[above], items[above], keys):
            break
        if place < room:
            values[np.uint64(place)], items[np.uint64(place)] = values[above], items[above]
        place -= 1
    if place < room:
        values[place], items[place] = value, item
    return min(size + 1, room)


@inlined
def select(scores: Doubles, offered: Positions, keys: Ints, values: Doubles, items: Positions) -> int:
    """Fill `values` and `items` with the best offered, best first, by a heap. Returns how many there are."""
    size = 0
    for n in range(len(offered)):
        size += (offered[n] != UNKNOWN) & (scores[n] > -np.inf)
    size = min(size, len(values))
    for place in range(size):
        values[place] = -np.inf
    for n in range(len(offered) if size else 0):
        if offered[n] != UNKNOWN and _beats(scores[n], offered[n], values[0], items[0], keys):
            _replace_worst(values, items, size, scores[n], offered[n], keys)
    for last in range(size - 1, 0, -1):
        value, item, values[last], items[last] = values[last], items[last], values[0], items[0]
        _replace_worst(values, items, last, value, item, keys)
    return size


@inlined
def _beats(value: float, item: int, other_value: float, other: int, keys: Ints) -> bool:
    return bool(value > other_value or (value == other_value and keys[item] < keys[other]))


@inlined
def _replace_worst(values: Doubles, items: Positions, size: int, value: float, item: int, keys: Ints) -> None:
    """The heap has the worst at its root."""
    place = 0
    while 2 * place + 1 < size:
        child = 2 * place + 1
        if child + 1 < size:
            child += _beats(values[child], items[child], values[child + 1], items[child + 1], keys)
        if not _beats(value, item, values[child], items[child], keys):
            break
        values[place], items[place], place = values[child], items[child], child
    values[place], items[place] = value, item


@inlined
def threshold(values: Floats, wanted: int, ceiling: np.float32) -> float:
    """A value from 0 to `ceiling` that `wanted` of the values reach, if so many do, and seldom many more.

    Counting vectorises and insertion does not, so this thins out what `offer` has to be shown.
    """
    low, high = np.float32(0), ceiling
    for _ in range(_NARROWINGS):
        middle, reached = (low + high) * np.float32(0.5), np.int32(0)
        for n in range(len(values)):
            reached = np.int32(reached + (values[n] >= middle))
        low, high = (middle, high) if reached >= wanted else (low, middle)
    return float(low)
