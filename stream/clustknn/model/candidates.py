"""The items that are worth scoring for a user, found without scanning the catalogue."""

from typing import NamedTuple

import numpy as np

from clustknn.model.arrays import Flags, Ints, Positions
from clustknn.model.histories import Histories
from clustknn.model.kernel import kernel
from clustknn.model.lanes import inlined
from clustknn.model.leaders import DEPTH
from clustknn.model.neighbours import VIEWS
from clustknn.model.openers import DEBUT, RETURN
from clustknn.model.predictor import FIRST_TIME, MID_VISIT
from clustknn.model.sequels import Sequels

CANDIDATES = 144
"""How many are scored for a list, unless it is to be longer."""

# How many new items each source may name: for each of the user's latest items, each half-life, and
# each of the nearest clusters. As a visit opens, sequels yield most of their places to openers.
_SEQUEL_QUOTAS = np.array([28, 20, 12, 10, 6, 4, 4, 4, 2, 2, 2, 2])
_TREND_QUOTAS = np.array([6, 8, 8, 6])
_CLUSTER_QUOTAS = np.array([8, 6, 4])
_OPENER_QUOTA = 40


class Sources(NamedTuple):
    sequels: Sequels
    openers: Positions
    leaders: Positions
    favourites: Positions
    reserve: Positions
    """Every item, the most rated first, for when the other sources run dry."""
    barred: Flags


@kernel
def nominate(
    histories: Histories, regimes: Ints, nearest: Positions, sources: Sources, slots: Positions, room: int
) -> Positions:
    """For each user `room` items that are neither barred nor rated, padded with the unknown item."""
    items, first, last = histories.items, histories.first, histories.last
    (starts, sequels, _), openers, leaders, favourites, reserve, barred = sources
    chosen = np.zeros((len(first), room), np.int32)
    for user in range(len(first)):
        picks, size, regime = chosen[user], 0, regimes[user]
        for row in range(first[user], last[user]):
            slots[items[row]] = 1
        for back in range(0 if regime == FIRST_TIME else min(last[user] - first[user], len(_SEQUEL_QUOTAS))):
            item, quota = (
                items[last[user] - 1 - back],
                _SEQUEL_QUOTAS[back] // (1 if regime == MID_VISIT else 3),
            )
            if item + 1 < len(starts):
                size = _take(sequels[starts[item] : starts[item + 1]], quota, barred, slots, picks, size)
        quota = _OPENER_QUOTA // (8 if regime == MID_VISIT else 1)
        size = _take(openers[DEBUT if regime == FIRST_TIME else RETURN], quota, barred, slots, picks, size)
        for trend in range(len(leaders)):
            size = _take(leaders[trend, :DEPTH], _TREND_QUOTAS[trend], barred, slots, picks, size)
        for rank in range(0 if regime == FIRST_TIME else nearest.shape[2]):
            quota = _CLUSTER_QUOTAS[min(rank, len(_CLUSTER_QUOTAS) - 1)]
            for view in range(VIEWS):
                size = _take(favourites[nearest[user, view, rank]], quota, barred, slots, picks, size)
        for trend in range(len(leaders)):
            size = _take(
                leaders[trend, :DEPTH], (room - size) // (len(leaders) - trend), barred, slots, picks, size
            )
        size = _take(reserve, room, barred, slots, picks, size)
        for row in range(first[user], last[user]):
            slots[items[row]] = 0
        for n in range(size):
            slots[picks[n]] = 0
    return chosen


@inlined
def _take(source: Positions, quota: int, barred: Flags, slots: Positions, picks: Positions, size: int) -> int:
    """Append up to `quota` items that are neither barred nor marked in `slots`, and mark them."""
    end, n = min(size + quota, len(picks)), 0
    while size < end and n < len(source):
        item = np.uint32(source[n])
        free = (slots[item] | barred[item]) == 0
        picks[size] = item * free
        slots[item] |= free
        size += free
        n += 1
    return size
