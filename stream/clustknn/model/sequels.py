"""What people rate just after, and just before, each item."""

from typing import NamedTuple, Self

import numpy as np

from clustknn.model.arrays import Floats, Ints, Positions, offer, starts_of
from clustknn.model.kernel import kernel

NEXT, AFTER, BESIDE, BEFORE = range(4)
LINKS = 4
"""Columns of `Sequels.links`: rated at the next moment, soon after, at the same moment, shortly before."""

KEPT = 64
_WINDOW = 10
_FADE = 0.85
_DOUBT = 5.0


class Sequels(NamedTuple):
    """Item `j` has the neighbours `items[starts[j]:starts[j + 1]]`, likeliest sequel first."""

    starts: Ints
    items: Positions
    links: Floats
    """How often a rating of `j` has the neighbour in each relation, shrunk toward never."""

    @classmethod
    def none(cls) -> Self:
        return cls(np.zeros(1, np.int64), np.zeros(0, np.int32), np.zeros((0, LINKS), np.float32))

    @classmethod
    def count(cls, starts: Ints, times: Ints, items: Positions, keys: Ints) -> Self:
        """From profiles laid end to end, given each row's time and item, and every item's key."""
        counts = np.bincount(items, minlength=len(keys))
        room = int(np.minimum(counts * 2 * _WINDOW, KEPT).sum())
        table = (
            np.zeros(len(keys) + 1, np.int64),
            np.zeros(room, np.int32),
            np.zeros((room, LINKS), np.float32),
        )
        bounds = starts_of(counts)
        moments, places = _arrange(starts, times, items, bounds[:-1].copy())
        _count(moments, places, bounds, keys, *table)
        return cls(table[0], table[1][: table[0][-1]], table[2][: table[0][-1]])


@kernel
def _arrange(starts: Ints, times: Ints, items: Positions, cursors: Ints) -> tuple[Positions, Positions]:
    """Rows as (item, number of the moment), with a blank between users; and each item's rows."""
    moments = np.zeros((len(items) + len(starts), 2), np.int32)
    places = np.empty(len(items), np.int32)
    moment = 0
    for user in range(len(starts) - 1):
        for row in range(starts[user], starts[user + 1]):
            moment += row == starts[user] or times[row] != times[row - 1]
            place = row + user + 1
            moments[place, 0], moments[place, 1] = items[row], moment
            places[cursors[items[row]]] = place
            cursors[items[row]] += 1
    return moments, places


@kernel
def _count(
    moments: Positions,
    places: Positions,
    bounds: Ints,
    keys: Ints,
    starts: Ints,
    items: Positions,
    links: Floats,
) -> None:
    sums, seen = np.zeros((len(keys), LINKS), np.float32), np.zeros(len(keys), np.int32)
    met = np.empty(len(keys) + 1, np.int32)
    values, best = np.empty(KEPT), np.empty(KEPT, np.int32)
    for item in range(1, len(keys)):
        size = 0
        for place in places[bounds[item] : bounds[item + 1]]:
            for way in (1, -1):
                weight = np.float32(1)
                for step in range(1, _WINDOW + 1):
                    other, apart = (
                        moments[place + way * step, 0],
                        moments[place + way * step, 1] - moments[place, 1],
                    )
                    if other == 0:
                        break
                    met[size] = other
                    size += seen[other] != item
                    seen[other] = item
                    sums[other, BESIDE - min(max(apart, -1), 1)] += weight
                    sums[other, NEXT] += np.float32(apart == 1)
                    weight *= np.float32(_FADE if apart else 1.0)
        kept = 0
        for other in met[:size]:
            value = sums[other, NEXT] + sums[other, AFTER] + 0.5 * (sums[other, BESIDE] + sums[other, BEFORE])
            if kept < KEPT or value >= values[KEPT - 1]:
                kept = offer(values, best, kept, value, other, keys)
        for n in range(kept):
            items[starts[item] + n] = best[n]
            for link in range(LINKS):
                links[starts[item] + n, link] = sums[best[n], link] / (
                    bounds[item + 1] - bounds[item] + _DOUBT
                )
        starts[item + 1] = starts[item] + kept
        for other in met[:size]:
            for link in range(LINKS):
                sums[other, link] = 0
