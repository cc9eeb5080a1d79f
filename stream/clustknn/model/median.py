"""Leaning a predicted mean toward the likeliest middle rating.

The mean has the least squared error and the median the least absolute error. Going a share λ of
the way from one to the other gains on the second in proportion to λ, but loses on the first only
in proportion to λ². So a short way is nearly free.
"""

import numpy as np
from numpy.typing import NDArray

from clustknn.model.arrays import Doubles

KNOTS = 257
_LEVELS = 200
_PRICE = 0.012
"""The share by which squared error may rise."""


def shifts(ratings: NDArray[np.int32], low: int, high: int) -> Doubles:
    """What to add to a predicted mean, at `KNOTS` even steps along the scale.

    Ratings with mean m are taken to follow the histogram of all ratings, times the exp(θ · rating)
    that has that mean. That finds whole stars, half stars or no steps at all, as the data has them.
    """
    bins = np.rint((ratings - np.float64(low)) * (_LEVELS / (high - low))).clip(0, _LEVELS).astype(np.int64)
    counts = np.bincount(bins)
    levels, counts = np.bincount(bins, ratings)[counts > 0] / counts[counts > 0], counts[counts > 0]
    if len(levels) < 2:
        return np.zeros(KNOTS)
    standard = (levels - ratings.mean()) / ratings.std()
    tilts = np.linspace(-8, 8, 801)
    logits = np.log(counts) + np.outer(tilts, standard)
    chances = np.exp(logits - logits.max(axis=1, keepdims=True))
    chances /= chances.sum(axis=1, keepdims=True)
    means = chances @ levels
    gaps = levels[(chances.cumsum(axis=1) >= 0.5).argmax(axis=1)] - means
    typical = np.exp(-(tilts**2))
    variance = typical @ (chances @ levels**2 - means**2)
    share = min(np.sqrt(_PRICE * max(variance, 0) / (typical @ gaps**2 + 1e-9)), 0.5)
    return np.asarray(np.interp(np.linspace(low, high, KNOTS), means, share * gaps, left=0, right=0))
