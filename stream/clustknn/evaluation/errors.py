"""How far predicted ratings are from the actual ones."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clustknn.scale import MILLI, Scale


class RatingErrors(NamedTuple):
    mae: float
    rmse: float
    nmae: float


def random_mae(ratings: NDArray[np.float64], scale: Scale) -> float:
    """The MAE of uniform guesses at uniform ratings, which NMAE divides by: 1.6 for whole stars from 1 to 5.

    For n levels a step s apart it is s (n² - 1) / 3n. The step is the largest that fits every rating.
    """
    values = np.rint((np.append(np.unique(ratings), scale.high) - scale.low) * MILLI).astype(np.int64)
    step = int(np.gcd.reduce(values)) / MILLI
    levels = scale.span / step + 1
    return step * (levels**2 - 1) / (3 * levels)


def rating_errors(actual: NDArray[np.float64], predicted: NDArray[np.float64], random: float) -> RatingErrors:
    """`random` is the result of `random_mae`."""
    misses = np.abs(predicted - actual)
    mae = float(misses.mean())
    return RatingErrors(mae, float(np.sqrt(np.square(misses).mean())), mae / random)
