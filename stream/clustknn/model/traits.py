"""Each item as a short vector: its bias, and how the clusters differ about it."""

from typing import NamedTuple, Self

import numpy as np

from clustknn.model.arrays import Floats, Ints, Positions
from clustknn.model.centroids import SIZE, START, Cells, cells_of, prefetch_item
from clustknn.model.kernel import kernel
from clustknn.model.lanes import WIDTH, add, combine, inlined
from clustknn.model.selection import leading
from clustknn.model.tally import COUNT, TOTAL, Tally

ONE, BIAS, FAME, FIRST_AXIS = range(4)
"""Columns of a trait vector: 1, the item's bias, its log popularity, and then the axes of taste."""

ITEM_DOUBT = 5.0
USER_DOUBT = 4.0
CELL_DOUBT = 10.0
"""A mean of n ratings is shrunk by n / (n + doubt)."""

_STUDIED_CELLS = 500_000
_FAME_UNIT = 0.2


class Basis(NamedTuple):
    """What a snapshot fixes so that traits can follow the sums. Biases are in units of `spread`."""

    mean: float
    spread: float
    fame: float
    """The log popularity of the item of a typical rating."""
    axes: Floats
    """For each cluster, its direction in the space of traits."""

    @classmethod
    def plain(cls, tally: Tally) -> Self:
        low, _, high = tally.marks.tolist()
        mean = (tally.overall[TOTAL] + (low + high) / 2) / (max(tally.overall[COUNT], 0) + 1)
        axes = np.zeros((tally.centroids.clusters, WIDTH), np.float32)
        return cls(float(min(max(mean, low), high)), (high - low) / 4, 0.0, axes)

    @classmethod
    def fit(cls, tally: Tally, spread: float) -> Self:
        """The principal axes of the centroids' residuals, scaled so that a typical item has length 1."""
        mean, _, _, axes = cls.plain(tally)
        counts = tally.totals[: tally.items.end, COUNT]
        studied = leading(counts, tally.items.keys, _STUDIED_CELLS // len(axes))
        residuals = _residuals(tally.centroids.cells, tally.totals, studied, mean) / spread
        directions = _principal_axes(residuals, WIDTH - FIRST_AXIS)
        length = (
            np.average(((residuals @ directions) ** 2).sum(axis=1), weights=counts[studied] + 1e-9) ** 0.5
        )
        axes[:, FIRST_AXIS : FIRST_AXIS + directions.shape[1]] = directions / max(length, 0.1)
        return cls(mean, spread, float(np.average(np.log1p(counts), weights=counts + 1e-9)), axes)


def _principal_axes(matrix: Floats, most: int) -> Floats:
    """The leading right singular vectors, through the smaller of the two Gram matrices."""
    if len(matrix) >= matrix.shape[1]:
        return np.linalg.eigh(matrix.T @ matrix).eigenvectors[:, ::-1][:, :most]
    return np.linalg.svd(matrix, full_matrices=False).Vh[:most].T


@inlined
def item_bias(cells: Cells, totals: Ints, item: int, mean: float) -> float:
    """Σ (rating - mean - rater's offset) / (count + doubt), in thousandths."""
    count, excess = totals[item, COUNT], totals[item, TOTAL]
    for cell in cells_of(cells.rows, item):
        excess -= cells.ratings[cell] - cells.excess[cell]
    return float((excess - count * mean) / (max(count, 0) + ITEM_DOUBT))


@inlined
def cell_residual(count: int, excess: int, expected: float) -> float:
    """How far a cluster's ratings of an item, less their offsets, are from `expected`; shrunk."""
    return (excess - count * expected) / (max(count, 0) + CELL_DOUBT)


@kernel
def _residuals(cells: Cells, totals: Ints, items: Positions, mean: float) -> Floats:
    rows, clusters, counts, _, excess, cluster_totals = cells
    residuals = np.zeros((len(items), cluster_totals.shape[1]), np.float32)
    for n, item in enumerate(items):
        expected = mean + item_bias(cells, totals, item, mean)
        for cell in cells_of(rows, item):
            residuals[n, clusters[cell]] = cell_residual(counts[cell], excess[cell], expected)
    return residuals


@kernel
def refresh(traits: Floats, items: Positions, cells: Cells, totals: Ints, basis: Basis) -> None:
    """Work out these items' traits from the sums as they stand."""
    rows, clusters, counts, _, excess, _ = cells
    mean, spread, fame, axes = basis
    residuals = np.empty(len(axes), np.float32)
    for turn, item in enumerate(items):
        coming = items[min(turn + 1, len(items) - 1)]
        prefetch_item(counts, rows, coming)
        prefetch_item(cells.ratings, rows, coming)
        prefetch_item(excess, rows, coming)
        bias = item_bias(cells, totals, item, mean)
        start, size = np.uint64(rows[item, START]), np.uint64(rows[item, SIZE])
        for n in range(size):
            residuals[n] = cell_residual(counts[start + n], excess[start + n], mean + bias) / spread
        dense = size == len(axes)
        combine(traits, item, residuals, axes, len(axes) if dense else 0)
        for n in range(np.uint64(0) if dense else size):
            add(traits, item, residuals[n], axes, clusters[start + n])
        traits[item, ONE], traits[item, BIAS] = 1, bias / spread
        # An item that nobody has rated yet is new, which is not the same as obscure.
        count = max(totals[item, COUNT], 0)
        traits[item, FAME] = _FAME_UNIT * (np.log1p(count) - fame) * count / (count + 1)
