"""The default ranker: a candidate's score is a weighted sum of its features, with weights for each regime."""

from collections.abc import Iterable

import numpy as np

from clustknn.model import features as f
from clustknn.model.arrays import Doubles, Flags, Floats, Ints, Positions
from clustknn.model.index import UNKNOWN
from clustknn.model.kernel import kernel
from clustknn.model.predictor import FIRST_TIME, MID_VISIT, REGIMES, RETURNING
from clustknn.model.selection import select
from clustknn.model.sequels import RELATIONS
from clustknn.model.tally import TRENDS
from clustknn.settings import Signal

COLUMNS: dict[Signal, list[int]] = {
    "popularity": [f.POPULARITY],
    "trending": [*range(f.TREND, f.TREND + TRENDS)],
    "ratings": [f.LIKED, f.QUALITY],
    "clusters": [f.LIFT, f.LIFT + 1, f.APPEAL],
    "openers": [f.OPENER, f.STAPLE],
    "sequels": [*range(f.SEQUEL, f.SEQUEL + f.RANGES * RELATIONS)],
}
"""The features that carry each signal."""

_SEQUEL_DOUBT = 1000


def columns_without(signals: Iterable[Signal]) -> Flags:
    kept = np.ones(f.FEATURES, np.bool_)
    for signal in signals:
        kept[COLUMNS[signal]] = False
    return kept


def default_weights(ratings: int) -> Floats:
    """Round numbers that favour every signal a little: where fitting starts, and what it shrinks toward.

    The order of a few `ratings` is mostly chance, so sequels earn their say as those grow.
    """
    weights = np.zeros((REGIMES, f.FEATURES), np.float32)
    weights[:, COLUMNS["popularity"]], weights[:, COLUMNS["trending"]] = 0.05, 0.2
    weights[RETURNING, COLUMNS["trending"]] = 0.1, 0.2, 0.3, 0.3
    weights[:, COLUMNS["ratings"]] = 0.5, 0.4
    weights[:FIRST_TIME, COLUMNS["clusters"]] = 0.5, 0.4, 2.0
    weights[:, f.OPENER] = 0.3
    weights[RETURNING, f.STAPLE] = 0.2
    weights[MID_VISIT, COLUMNS["sequels"]] = np.tile([0.0, 0.1, 0.3, 0.3], f.RANGES)
    weights[RETURNING, COLUMNS["sequels"]] = np.tile([0.05, 0.1, 0.1, 0.1], f.RANGES)
    weights[:, COLUMNS["sequels"]] *= ratings / (ratings + _SEQUEL_DOUBT)
    return weights


@kernel
def score(table: Floats, regimes: Ints, weights: Floats) -> Doubles:
    users, features, room = table.shape
    scores = np.zeros((users, room))
    for user in range(users):
        for feature in range(features):
            weight = weights[regimes[user], feature]
            for n in range(room):
                scores[user, n] += weight * table[user, feature, n]
    return scores


@kernel
def best(scores: Doubles, candidates: Positions, keys: Ints, n: int) -> tuple[Ints, Positions, Doubles]:
    """The size, items and scores of each user's top `n`, ties by key."""
    users = len(scores)
    sizes, items, values = np.zeros(users, np.int64), np.zeros((users, n), np.int32), np.zeros((users, n))
    for user in range(users):
        sizes[user] = select(scores[user], candidates[user], keys, values[user], items[user])
    return sizes, items, values


@kernel
def to_chances(chosen: Doubles, sizes: Ints, scores: Doubles, candidates: Positions) -> None:
    """Turn each list's scores into the chance of being the next like, if that is among the candidates."""
    for user, size in enumerate(sizes):
        peak, total = chosen[user, 0] if size else 0.0, 0.0
        for place in range(candidates.shape[1] if size else 0):
            if candidates[user, place] != UNKNOWN:
                total += np.exp(np.float32(scores[user, place] - peak))
        for place in range(size):
            chosen[user, place] = np.exp(chosen[user, place] - peak) / total
