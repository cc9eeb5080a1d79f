"""Array types and small helpers that the rest of the model shares."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Positions = NDArray[np.int32]
Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Flags = NDArray[np.bool_]
Arrays = dict[str, NDArray[Any]]

Element = TypeVar("Element", bound=np.generic)


def grown(array: NDArray[Element], rows: int) -> NDArray[Element]:
    """`array` if it has that many rows, else a copy padded with zeros and with room to spare."""
    if rows <= len(array):
        return array
    larger = np.zeros((max(rows, len(array) * 3 // 2), *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger


def narrowed(array: NDArray[np.integer]) -> NDArray[np.integer]:
    """The same integers in the smallest type that holds them."""
    reach = max(-int(array.min(initial=0)), int(array.max(initial=0)))
    return array.astype(np.min_scalar_type(-reach - 1))


def starts_of(sizes: NDArray[np.integer] | Flags) -> Ints:
    """Where each of several runs begins when they are laid end to end, and where the last one ends."""
    starts = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=starts[1:])
    return starts


def spans(starts: Ints, sizes: Ints) -> Ints:
    """The ranges `start, ..., start + size - 1`, end to end."""
    bounds = starts_of(sizes)
    return np.arange(bounds[-1]) + np.repeat(starts - bounds[:-1], sizes)
