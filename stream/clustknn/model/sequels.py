"""What people rate just after, and just before, each item.

For an item j, a neighbour i and a relation (such as "at the next moment"), the *link* is

    log(1 + P(i in that relation | j) / 0.01).

Adding up the links from several items multiplies their evidence, so a candidate that all of a
user's latest items point to beats one that a single item points to strongly.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from clustknn.model.arrays import Flags, Floats, Ints, Positions, starts_of
from clustknn.model.index import UNKNOWN
from clustknn.model.kernel import kernel
from clustknn.model.lanes import AHEAD, inlined, prefetch_span
from clustknn.model.selection import offer, threshold
from clustknn.model.timeline import Timeline

BEFORE, BESIDE, NEXT, LATER = range(4)
RELATIONS = 4
"""Rated shortly before, at the same moment, at the user's next moment, or at one soon after that."""

LINK_UNIT = 1 / 40
"""Links are whole numbers of this, below 256."""

_KEPT = 128
_WINDOW = 16
_SIDES = (1, _WINDOW), (-1, _WINDOW // 2)
"""Forward and backward, and how many rows."""
_FADING = 0.9 ** np.arange(_WINDOW, dtype=np.float32)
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
    def of(cls, starts: Ints, items: Positions, timeline: Timeline, keys: Ints) -> Self:
        """From profiles laid end to end, given each row's item, and every item's key."""
        counts = np.bincount(items, minlength=len(keys))
        weights = np.exp2(-_HALVINGS * timeline.ages)
        trail, places, weights = _arrange(
            starts, items, timeline.moments, weights / weights.mean(), starts_of(counts)
        )
        room = int(np.minimum(counts * 2 * _WINDOW, _KEPT).sum())
        bounds, neighbours, odds = _count(trail, places, weights, starts_of(counts), keys, room)
        links = np.log(odds, out=odds)
        links /= LINK_UNIT
        return cls(bounds, neighbours.copy(), np.rint(links, out=links).astype(np.uint16))

    def among(self, wanted: Flags) -> "Sequels":
        """Only the links that have a wanted item at both ends."""
        sources = np.arange(len(self.starts) - 1).repeat(np.diff(self.starts))
        kept = wanted[sources] & wanted[self.items]
        return Sequels(starts_of(kept)[self.starts], self.items[kept], self.links[kept])


@inlined
def prefetch_sequels(sequels: Sequels, item: int) -> None:
    if item + 1 < len(sequels.starts):
        start, end = sequels.starts[item], sequels.starts[item + 1]
        prefetch_span(sequels.items, start, end)
        prefetch_span(sequels.links, start, end)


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
    """For each item, its closest neighbours, and the exponential of each link to them."""
    starts, items = np.zeros(len(keys) + 1, np.int64), np.empty(room, np.int32)
    odds, sums = np.empty((room, RELATIONS), np.float32), np.zeros((len(keys), RELATIONS), np.float32)
    met, met_by = np.empty(len(keys) + 1, np.int32), np.zeros(len(keys), np.int32)
    closeness, values, best = np.empty(len(keys), np.float32), np.empty(_KEPT), np.empty(_KEPT, np.int32)
    for item in range(1, len(keys)):
        own, mass, peak, kept = places[bounds[item] : bounds[item + 1]], _DOUBT, np.float32(0), 0
        for n in range(len(own)):
            coming = places[min(bounds[item] + n + AHEAD, len(places) - 1)]
            prefetch_span(trail, coming - _WINDOW // 2, coming + _WINDOW + 1)
            mass += weights[bounds[item] + n]
            _look_around(trail, own[n], weights[bounds[item] + n], sums)
        size = _list_met(trail, own, item, met, met_by)
        for n in range(size):
            other = np.uint32(met[n])
            closeness[n] = (
                2 * sums[other, NEXT] + sums[other, LATER] + (sums[other, BESIDE] + sums[other, BEFORE]) / 2
            )
            peak = max(peak, closeness[n])
        floor = max(threshold(closeness[:size], _KEPT, peak), 1e-30)
        for n in range(size):
            if closeness[n] >= floor:
                kept = offer(values, best, kept, closeness[n], met[n], keys)
        starts[item + 1] = starts[item] + kept
        for n in range(kept):
            items[starts[item] + n] = best[n]
            for relation in range(RELATIONS):
                odds[starts[item] + n, relation] = 1 + sums[best[n], relation] / (mass * _RARE)
        for n in range(size):
            for relation in range(RELATIONS):
                sums[np.uint32(met[n]), relation] = 0
    return starts, items[: starts[-1]], odds[: starts[-1]]


@inlined
def _look_around(trail: Positions, place: int, weight: float, sums: Floats) -> None:
    """Add the rows on either side of `place` to the sums of their items, the farther the less."""
    moment = trail[place, 1]
    for way, reach in _SIDES:
        for step in range(reach):
            row = np.uint64(place + way * (step + 1))
            other, apart = np.uint32(trail[row, 0]), trail[row, 1] - moment
            if other == UNKNOWN:
                break
            sums[other, np.uint64(min(max(apart, -1), 2) + 1)] += weight * _FADING[step]


@inlined
def _list_met(trail: Positions, places: Positions, item: int, met: Positions, met_by: Positions) -> int:
    """List the items that `_look_around` came to from these places, or all if that is quicker."""
    if len(places) * 2 * _WINDOW > len(met_by):
        for other in range(len(met_by)):
            met[other] = other
        return len(met_by)
    size = 0
    for place in places:
        for way, reach in _SIDES:
            for step in range(reach):
                other = trail[place + way * (step + 1), 0]
                if other == UNKNOWN:
                    break
                met[size] = other
                size += met_by[other] != item
                met_by[other] = item
    return size
