"""What people rate just after, and just before, each item.

For an item j, a neighbour i and a relation (such as "at the next moment"), the *link* is

    log(1 + P(i in that relation | j) / 0.01).

Adding up the links from several items multiplies their evidence, so a candidate that all of a
user's latest items point to beats one that a single item points to strongly.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from clustknn.model.arrays import Floats, Ints, Positions, offer, starts_of
from clustknn.model.index import UNKNOWN
from clustknn.model.kernel import kernel
from clustknn.model.timeline import Timeline

NEXT, LATER, BESIDE, BEFORE = range(4)
RELATIONS = 4
"""Rated at the user's next moment, at one soon after that, at the same moment, or shortly before."""

LINK_UNIT = 1 / 40
"""Links are whole numbers of this, below 256."""

_KEPT = 96
_WINDOW = 16
_FADE = 0.9
_DOUBT = 15.0
_RARE = 0.01
_HALVINGS = 3.0
"""The oldest rating in the sample counts 2^-this of the newest."""

Links = NDArray[np.uint16]


class Sequels(NamedTuple):
    """Item `j` has the neighbours `items[starts[j]:starts[j + 1]]`, the closest first."""

    starts: Ints
    items: Positions
    links: Links

    @classmethod
    def none(cls) -> Self:
        return cls(np.zeros(1, np.int64), np.zeros(0, np.int32), np.zeros((0, RELATIONS), np.uint16))

    @classmethod
    def count(cls, starts: Ints, items: Positions, timeline: Timeline, keys: Ints) -> Self:
        """From profiles laid end to end, given each row's item, and every item's key."""
        counts = np.bincount(items, minlength=len(keys))
        weights = np.exp2(-_HALVINGS * timeline.ages)
        trail, places, weights = _arrange(
            starts, items, timeline.moments, weights / weights.mean(), starts_of(counts)
        )
        room = int(np.minimum(counts * 2 * _WINDOW, _KEPT).sum())
        bounds, neighbours, chances = _count(trail, places, weights, starts_of(counts), keys, room)
        return cls(
            bounds, neighbours.copy(), np.rint(np.log1p(chances / _RARE) / LINK_UNIT).astype(np.uint16)
        )


@kernel
def _arrange(
    starts: Ints, items: Positions, moments: Ints, weights: Floats, cursors: Ints
) -> tuple[Positions, Positions, Floats]:
    """The rows as (item, number of the moment) with a blank between users; and, item by item, where
    each row is in that trail and its weight."""
    trail = np.zeros((len(items) + len(starts), 2), np.int32)
    places, ordered = np.empty(len(items), np.int32), np.empty(len(items), np.float32)
    number = 0
    for user in range(len(starts) - 1):
        for row in range(starts[user], starts[user + 1]):
            item, place = items[row], row + user + 1
            number += moments[row] == row
            trail[place, 0], trail[place, 1] = item, number
            places[cursors[item]], ordered[cursors[item]] = place, weights[row]
            cursors[item] += 1
    return trail, places, ordered


@kernel
def _count(
    trail: Positions, places: Positions, weights: Floats, bounds: Ints, keys: Ints, room: int
) -> tuple[Ints, Positions, Floats]:
    starts, items = np.zeros(len(keys) + 1, np.int64), np.empty(room, np.int32)
    chances = np.empty((room, RELATIONS), np.float32)
    sums, met_by = np.zeros((len(keys), RELATIONS), np.float32), np.zeros(len(keys), np.int32)
    met, closeness = np.empty(len(keys) + 1, np.int32), np.empty(len(keys), np.float32)
    values, best = np.empty(_KEPT), np.empty(_KEPT, np.int32)
    for item in range(1, len(keys)):
        size, mass = 0, _DOUBT
        for n in range(bounds[item], bounds[item + 1]):
            mass += weights[n]
            for way in (1, -1):
                weight, moment = weights[n], trail[places[n], 1]
                for step in range(1, _WINDOW + 1):
                    place = np.uint64(places[n] + way * step)
                    other, apart = np.uint32(trail[place, 0]), trail[place, 1] - moment
                    if other == UNKNOWN:
                        break
                    met[np.uint64(size)] = other
                    size += met_by[other] != item
                    met_by[other] = item
                    sums[other, np.uint64(_RELATION[np.uint64(min(max(apart, -1), 2) + 1)])] += weight
                    weight *= np.float32(_FADE)
        for n in range(size):
            row = sums[met[n]]
            closeness[n] = 2 * row[NEXT] + row[LATER] + (row[BESIDE] + row[BEFORE]) / 2
        kept, floor = 0, _floor(closeness, size)
        for n in range(size):
            if closeness[n] >= floor:
                kept = offer(values, best, kept, np.float64(closeness[n]), met[n], keys)
        for n in range(kept):
            items[starts[item] + n] = best[n]
            for relation in range(RELATIONS):
                chances[starts[item] + n, relation] = sums[best[n], relation] / mass
        starts[item + 1] = starts[item] + kept
        for n in range(size):
            for relation in range(RELATIONS):
                sums[met[n], relation] = 0
    return starts, items[: starts[-1]], chances[: starts[-1]]


_RELATION = np.array([BEFORE, BESIDE, NEXT, LATER])
"""By how many moments later the neighbour was rated, from -1 to 2."""


@kernel
def _floor(values: Floats, size: int) -> float:
    """A value that at least `_KEPT` of the first `size` reach, and not many more; or 0."""
    floor, step = np.float32(0), np.float32(256)
    while size > _KEPT and step > 0.05:
        above = 0
        for n in range(size):
            above += values[n] >= floor + step
        if above >= _KEPT:
            floor += step
        step /= np.float32(2)
    return float(floor)
