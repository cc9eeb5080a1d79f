"""The few hundred items that are worth scoring for a user, found without scanning the catalogue."""

from typing import NamedTuple

import numpy as np

from clustknn.model.arrays import Flags, Positions
from clustknn.model.histories import Histories
from clustknn.model.kernel import kernel
from clustknn.model.leaders import DEPTH
from clustknn.model.neighbours import VIEWS
from clustknn.model.sequels import Sequels

CANDIDATES = 256
_SEQUEL_QUOTAS = np.array([40, 28, 20, 14, 10, 8, 6, 6, 4, 4, 4, 4])
_TREND_QUOTAS = np.array([6, 12, 24, 24])
_CLUSTER_QUOTAS = np.array([16, 12, 8, 6])


class Sources(NamedTuple):
    sequels: Sequels
    leaders: Positions
    favourites: Positions
    reserve: Positions
    """Every item, the most rated first, for when the other sources run dry."""
    barred: Flags


@kernel
def nominate(
    histories: Histories, nearest: Positions, sources: Sources, slots: Positions, room: int
) -> Positions:
    """For each user `room` items that are neither barred nor rated, padded with the unknown item."""
    items, first, last = histories.items, histories.first, histories.last
    (starts, sequels, _), leaders, favourites, reserve, barred = sources
    chosen = np.zeros((len(first), room), np.int32)
    for user in range(len(first)):
        picks, size = chosen[user], 0
        for row in range(first[user], last[user]):
            slots[items[row]] = 1
        for back in range(min(last[user] - first[user], len(_SEQUEL_QUOTAS))):
            item = items[last[user] - 1 - back]
            if item + 1 < len(starts):
                size = _take(
                    sequels[starts[item] : starts[item + 1]], _SEQUEL_QUOTAS[back], barred, slots, picks, size
                )
        for trend in range(len(leaders)):
            size = _take(leaders[trend, :DEPTH], _TREND_QUOTAS[trend], barred, slots, picks, size)
        for rank in range(nearest.shape[2] if last[user] > first[user] else 0):
            for view in range(VIEWS):
                quota = _CLUSTER_QUOTAS[min(rank, len(_CLUSTER_QUOTAS) - 1)]
                size = _take(favourites[nearest[user, view, rank]], quota, barred, slots, picks, size)
        size = _take(leaders[2, :DEPTH], room, barred, slots, picks, size)
        size = _take(reserve, room, barred, slots, picks, size)
        for row in range(first[user], last[user]):
            slots[items[row]] = 0
        for n in range(size):
            slots[picks[n]] = 0
    return chosen


@kernel
def _take(source: Positions, quota: int, barred: Flags, slots: Positions, picks: Positions, size: int) -> int:
    end = min(size + quota, len(picks))
    for item in source:
        if size == end:
            break
        if not (barred[item] | (slots[item] != 0)):
            picks[size], slots[item] = item, 1
            size += 1
    return size
