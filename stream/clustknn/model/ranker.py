"""From features to scores: a weighted sum, plus one small hidden layer for how they interact."""

from typing import NamedTuple, Self

import numpy as np

from clustknn.model import features as f
from clustknn.model.arrays import Doubles, Floats, Ints, Positions, offer
from clustknn.model.index import UNKNOWN
from clustknn.model.kernel import kernel
from clustknn.model.neighbours import RECENT, WHOLE
from clustknn.model.predictor import MID_VISIT, REGIMES, RETURNING
from clustknn.model.sequels import AFTER, BESIDE, LINKS, NEXT


class Head(NamedTuple):
    """score = linear[regime] · features"""

    linear: Floats

    @classmethod
    def default(cls) -> Self:
        linear = np.zeros((REGIMES, f.FEATURES), np.float32)
        linear[:, f.POPULARITY : f.LIKED] = 0.2, 0.1, 0.2, 0.3, 0.2
        linear[:, f.LIKED], linear[:, f.QUALITY], linear[:, f.APPEAL] = 0.5, 0.3, 1.0
        linear[:, f.LIFT + WHOLE], linear[:, f.LIFT + RECENT] = 0.5, 0.4
        for reach in range(f.RANGES):
            linear[MID_VISIT, f.SEQUEL + reach * LINKS + np.array([NEXT, AFTER, BESIDE])] = 0.1, 0.25, 0.05
            linear[RETURNING, f.SEQUEL + reach * LINKS + np.array([AFTER, BESIDE])] = 0.1, 0.05
        return cls(linear)


@kernel
def score(features: Floats, regimes: Ints, head: Head) -> Floats:
    users, _, room = features.shape
    scores = np.zeros((users, room), np.float32)
    for user in range(users):
        for feature in range(f.FEATURES):
            weight = head.linear[regimes[user], feature]
            for n in range(room):
                scores[user, n] += weight * features[user, feature, n]
    return scores


@kernel
def best(scores: Floats, candidates: Positions, keys: Ints, n: int) -> tuple[Ints, Positions, Doubles]:
    """Each user's top `n`, and the chance that each is their next like, if one of the candidates is."""
    users = len(scores)
    sizes, items, values = np.zeros(users, np.int64), np.zeros((users, n), np.int32), np.zeros((users, n))
    for user in range(users):
        top, chances, size = items[user], values[user], 0
        for place, item in enumerate(candidates[user]):
            if item != UNKNOWN and (size < n or scores[user, place] >= chances[n - 1]):
                size = offer(chances, top, size, np.float64(scores[user, place]), item, keys)
        peak, total = np.float32(chances[0]), 0.0
        for place, item in enumerate(candidates[user]):
            if item != UNKNOWN:
                total += np.exp(scores[user, place] - peak)
        for place in range(size):
            chances[place] = np.exp(chances[place] - peak) / total
        sizes[user] = size
    return sizes, items, values
