"""Fitting the predictor's and the ranker's weights, each shrunk toward its defaults."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clustknn.model.arrays import Doubles, Floats

_BLEND_PRIOR = 30.0
_RANKING_PRIOR = 30.0
_LEAST_VARIANCE = 0.5
_NEWTON_STEPS = 8
_SETTLED = 1.0
"""Newton's method stops once a step could gain no more than about this much log likelihood."""


class Contests(NamedTuple):
    """Likes, each against some of the candidates that it beat."""

    gaps: Floats
    """By like, rival and feature: the rival's value less the liked item's."""
    stakes: Floats
    """By like and rival: how many candidates the rival stands for."""


def fit_blend(parts: Floats, ratings: Doubles, default: Doubles) -> Doubles:
    """Ridge regression of standardised ratings on the parts of their predictions."""
    design = parts.astype(np.float64)
    gram = design.T @ design + _BLEND_PRIOR * np.eye(len(default))
    return default + np.linalg.solve(gram, design.T @ (ratings - design @ default))


def fit_ranking(contests: Contests, default: Floats) -> Floats:
    """Minimise Σ log(1 + Σ stake · exp(w · gap)), the softmax loss, plus a penalty for leaving `default`."""
    gaps, stakes = contests
    if not stakes.any():
        return default
    flat = gaps.reshape(-1, len(default))
    prior = _RANKING_PRIOR * (
        np.einsum("n,nf,nf->f", stakes.ravel(), flat, flat) / (2 * stakes.sum()) + _LEAST_VARIANCE
    )

    def judge(weights: NDArray[np.floating]) -> tuple[float, Floats]:
        odds = stakes * np.exp(np.minimum(flat @ weights.astype(np.float32), 60).reshape(stakes.shape))
        totals = 1 + odds.sum(axis=1, keepdims=True)
        return np.log(totals).sum(dtype=np.float64) + prior @ (weights - default) ** 2 / 2, odds / totals

    weights = default.astype(np.float64)
    loss, chances = judge(weights)
    for _ in range(_NEWTON_STEPS):
        expected = (chances[:, None] @ gaps)[:, 0]
        scaled = flat * np.sqrt(chances).reshape(-1, 1)
        slope = expected.sum(axis=0) + prior * (weights - default)
        step = np.linalg.solve(scaled.T @ scaled - expected.T @ expected + np.diag(prior), slope)
        while step @ slope > _SETTLED:
            tried, its_chances = judge(weights - step)
            if tried < loss:
                weights, loss, chances = weights - step, tried, its_chances
                break
            step /= 2
        else:
            break
    return weights.astype(np.float32)
