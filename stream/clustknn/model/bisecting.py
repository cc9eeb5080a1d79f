"""Bisecting k-means: split the largest cluster in two until there are k (Steinbach et al., 2000)."""

import heapq

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from clustknn.model.arrays import Doubles, Flags, Floats, Ints
from clustknn.model.kernel import kernel
from clustknn.model.lanes import inlined

_MOST_PASSES = 8
_SETTLED = 0.02
"""A split is final once a pass moves no more than this share of the rows."""

Rows = tuple[Ints, NDArray[np.uint32], Floats, Doubles]
"""A sparse matrix as row starts, columns and values, and each row's squared length."""


def bisect(matrix: csr_array, k: int, seed: int, trials: int = 1) -> Ints:
    """Label each row with one of `min(k, rows)` clusters, none of them empty.

    Each split is the best of `trials` runs of 2-means, by the sum of squared distances to the
    centroids. Rows of unit length make that a clustering by cosine.
    """
    count, width = matrix.shape
    starts, values = matrix.indptr.astype(np.int64), matrix.data.astype(np.float32, copy=False)
    rows = (starts, matrix.indices.astype(np.uint32), values, _squared_lengths(starts, values))
    sums = np.zeros((width, 2), np.float32)
    random = np.random.default_rng(seed)
    labels = np.zeros(count, np.int64)
    largest = [(-count, 0, np.arange(count))]
    for label in range(1, min(k, count)):
        _, parent, members = heapq.heappop(largest)
        splits = [_two_means(rows, members, random.permutation(len(members)), sums) for _ in range(trials)]
        _, moved = max(splits, key=lambda split: split[0])
        labels[members[moved]] = label
        for name, half in (parent, members[~moved]), (label, members[moved]):
            heapq.heappush(largest, (-len(half), name, half))
    return labels


@kernel
def _squared_lengths(starts: Ints, values: Floats) -> Doubles:
    squares = np.zeros(len(starts) - 1)
    for row in range(len(squares)):
        for value in values[starts[row] : starts[row + 1]]:
            squares[row] += value * value
    return squares


@kernel
def _two_means(rows: Rows, members: Ints, order: Ints, sums: Floats) -> tuple[float, Flags]:
    """Hartigan's 2-means: a row changes sides at once whenever that lowers the inertia.

    With S the sum of a side's n rows, inertia is a constant less Σ |S|² / n, which is returned.
    Unlike Lloyd's method it discounts a row's pull on its own centroid, which in many dimensions
    would hold nearly every row where it started. The first pass deals the rows out in `order`.
    """
    starts, columns, values, squares = rows
    sides, sizes, lengths = np.zeros(len(members), np.bool_), np.zeros(2), np.zeros(2)
    sums[:] = 0
    for sweep in range(_MOST_PASSES):
        moves = 0
        for member in order:
            row = members[member]
            entries, square = range(np.uint64(starts[row]), np.uint64(starts[row + 1])), squares[row]
            left = right = np.float32(0)
            for n in entries:
                left += values[n] * sums[columns[n], 0]
                right += values[n] * sums[columns[n], 1]
            dots = np.float64(left), np.float64(right)
            signs = _move(sweep > 0, sides[member], dots, square, sizes, lengths)
            if signs[0] or signs[1]:
                for side in range(2):
                    lengths[side] += signs[side] * (signs[side] * square + 2 * dots[side])
                    sizes[side] += signs[side]
                for n in entries:
                    sums[columns[n], 0] += np.float32(signs[0]) * values[n]
                    sums[columns[n], 1] += np.float32(signs[1]) * values[n]
                sides[member] = signs[1] > 0
                moves += 1
        if moves <= _SETTLED * len(members):
            break
    return lengths[0] / sizes[0] + lengths[1] / sizes[1], sides


@inlined
def _move(
    dealt: bool, side: bool, dots: tuple[float, float], square: float, sizes: Doubles, lengths: Doubles
) -> tuple[int, int]:
    """For each side, whether a row should join it (+1) or leave it (-1). Neither is ever left empty."""
    if not dealt:
        if sizes[1] == 0:
            return (0, 1) if sizes[0] else (1, 0)
        left, right = (
            _gain(lengths[0], sizes[0], dots[0], square, 1),
            _gain(lengths[1], sizes[1], dots[1], square, 1),
        )
        return (0, 1) if right > left else (1, 0)
    signs = (1, -1) if side else (-1, 1)
    gain = _gain(lengths[0], sizes[0], dots[0], square, signs[0]) + _gain(
        lengths[1], sizes[1], dots[1], square, signs[1]
    )
    return signs if sizes[int(side)] > 1 and gain > 0 else (0, 0)


@inlined
def _gain(length: float, size: float, dot: float, square: float, sign: int) -> float:
    """How |S|² / n changes when a row joins (+1) or leaves (-1) a side."""
    return (length + 2 * sign * dot + square) / (size + sign) - length / size
