"""How far predicted ratings are from the actual ones."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clustknn.scale import MILLI, Scale


class RatingErrors(NamedTuple):
    mae: float
    rmse: float
    nmae: float


def count_levels(ratings: NDArray[np.float64], scale: Scale) -> int:
    """The fewest evenly spaced levels that hold every rating: 5 for whole stars from 1 to 5."""
    values = np.rint((np.append(np.unique(ratings), scale.high) - scale.low) * MILLI).astype(np.int64)
    return int(values[-1] // np.gcd.reduce(values)) + 1


def random_mae(ratings: NDArray[np.float64], scale: Scale) -> float:
    """The MAE of uniform guesses at uniform ratings, NMAE's divisor: span (n + 1) / 3n for n levels."""
    levels = count_levels(ratings, scale)
    return scale.span * (levels + 1) / (3 * levels)


def rating_errors(actual: NDArray[np.float64], predicted: NDArray[np.float64], random: float) -> RatingErrors:
    """`random` is the result of `random_mae`."""
    misses = np.abs(predicted - actual)
    mae = float(misses.mean())
    return RatingErrors(mae, float(np.sqrt(np.square(misses).mean())), mae / random)
