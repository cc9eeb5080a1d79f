"""What people rate as a visit begins. That is not just what is popular, and first visits differ."""

from typing import NamedTuple, Self

import numpy as np

from clustknn.model.arrays import Floats, Ints, Positions
from clustknn.model.selection import leading
from clustknn.model.timeline import Timeline

RETURN, DEBUT = range(2)

_LISTED = 256
_FADE = 0.8
_HALVINGS = 10.0
_RARE = 0.5


class Openers(NamedTuple):
    strengths: Floats
    """For each item and kind of visit, log(1 + count / 0.5). A rating counts for less with each earlier
    rating in its visit, and with its age."""
    leaders: Positions
    """For each kind of visit the strongest items, padded with the unknown item."""

    @classmethod
    def none(cls) -> Self:
        return cls(np.zeros((0, 2), np.float32), np.zeros((2, 0), np.int32))

    @classmethod
    def of(cls, items: Positions, timeline: Timeline, keys: Ints) -> Self:
        depths = (timeline.moments - timeline.visits).astype(np.float32)
        weights = np.exp2(np.maximum(depths * np.float32(np.log2(_FADE)) - _HALVINGS * timeline.ages, -60))
        counts = np.bincount(2 * items + timeline.debuts, weights, 2 * len(keys)).reshape(-1, 2)
        strengths = np.log1p(counts / _RARE).astype(np.float32)
        leaders = np.array([leading(column, keys, _LISTED) for column in strengths.T])
        return cls(strengths, np.where(np.take_along_axis(strengths.T, leaders, 1) > 0, leaders, 0))
