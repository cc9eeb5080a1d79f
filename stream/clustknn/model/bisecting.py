"""Bisecting k-means: split the largest cluster in two until there are k (Steinbach et al., 2000)."""

import heapq

import numpy as np
from scipy.sparse import csr_array

from clustknn.model.arrays import Doubles, Flags, Floats, Ints
from clustknn.model.kernel import kernel

_MOST_PASSES = 8
_SETTLED = 0.02
"""A split is final once a pass moves no more than this share of the rows."""

Rows = tuple[Ints, np.typing.NDArray[np.uint32], Floats, Doubles]
"""A sparse matrix as row starts, columns and values, and each row's squared length."""


def bisect(matrix: csr_array, k: int, seed: int, trials: int = 2) -> Ints:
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
    would hold nearly every row where it started.
    """
    starts, columns, values, squares = rows
    sides = np.zeros(len(members), np.bool_)
    sizes, lengths = np.zeros(2), np.zeros(2)
    sums[:] = 0
    for sweep in range(_MOST_PASSES):
        moves = 0
        for step, member in enumerate(order):
            row = members[member]
            at, by, square = (
                columns[starts[row] : starts[row + 1]],
                values[starts[row] : starts[row + 1]],
                squares[row],
            )
            left = right = np.float32(0)
            for n in range(len(at)):
                left += by[n] * sums[at[n], 0]
                right += by[n] * sums[at[n], 1]
            dots = (left, right)
            if sweep == 0:
                to = (
                    step
                    if step < 2
                    else int(
                        _gain(lengths[1], sizes[1], right, square, 1)
                        > _gain(lengths[0], sizes[0], left, square, 1)
                    )
                )
                leaves = np.float32(0)
            else:
                to = 1 - int(sides[member])
                gain = _gain(lengths[to], sizes[to], dots[to], square, 1)
                if (
                    sizes[1 - to] == 1
                    or gain + _gain(lengths[1 - to], sizes[1 - to], dots[1 - to], square, -1) <= 0
                ):
                    continue
                lengths[1 - to] += square - 2 * dots[1 - to]
                sizes[1 - to] -= 1
                leaves = np.float32(1)
            lengths[to] += square + 2 * dots[to]
            sizes[to] += 1
            sides[member] = to
            moves += 1
            to_left, to_right = (-leaves, np.float32(1)) if to else (np.float32(1), -leaves)
            for n in range(len(at)):
                sums[at[n], 0] += to_left * by[n]
                sums[at[n], 1] += to_right * by[n]
        if moves <= _SETTLED * len(members):
            break
    return lengths[0] / sizes[0] + lengths[1] / sizes[1], sides


@kernel
def _gain(length: float, size: float, dot: float, square: float, sign: float) -> float:
    """How |S|² / n changes when a row joins (+1) or leaves (-1) a side."""
    return (length + 2 * sign * dot + square) / (size + sign) - length / size
