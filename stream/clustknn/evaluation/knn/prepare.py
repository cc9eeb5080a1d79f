"""From ratings or attributes to the features that distances are measured on.

The steps, in order: drop rare items, cap, fill the gaps, scale, whiten. Every statistic comes from the
training users' own values, so users and centroids are treated alike.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.sparse import csr_array

from clustknn.errors import UserError
from clustknn.evaluation.knn.measures import Singles
from clustknn.evaluation.knn.options import KnnOptions, Scaling
from clustknn.evaluation.knn.ratings import (
    SHRINKAGE,
    Biases,
    Floats,
    Positions,
    centred,
    means,
    owners,
    with_values,
)

MOST_CELLS = 250_000_000
"""In a filled matrix or a covariance: 1 GB."""


@dataclass(frozen=True)
class Preparation:
    options: KnnOptions
    kept: Positions
    limits: tuple[Floats, Floats] | None
    typical: Floats
    """What fills each feature's gaps, before the row's own bias."""
    origin: Floats
    unit: Floats

    @classmethod
    def fit(cls, rows: csr_array, options: KnnOptions, biases: Biases) -> Self:
        counts = np.bincount(rows.indices, minlength=rows.shape[1])
        kept = np.flatnonzero(counts >= options.min_item_ratings)
        if options.measure != "mixed":
            _check_size(rows.shape[0], len(kept), options)
        rows = rows[:, kept]
        limits = (_percentile(rows, 1), _percentile(rows, 99)) if options.cap else None
        rows = _capped(rows, limits)
        if options.fill == "baseline":
            typical = biases.mean + biases.items[kept]
        else:
            typical = means(rows.indices, rows.data, len(kept))
        origin, unit = _origin_and_unit(rows, options.rescale)
        return cls(options, kept, limits, typical, origin, np.where(unit > 1e-9, unit, 1))

    def apply(self, rows: csr_array) -> Singles | csr_array:
        rows = _capped(rows[:, self.kept], self.limits)
        if self.options.fill == "co-rated":
            rows = with_values(rows, (rows.data - self.origin[rows.indices]) / self.unit[rows.indices])
            return centred(rows) if self.options.scaling == "centre" else rows
        filled = np.tile(self.typical.astype(np.float32), (rows.shape[0], 1))
        if self.options.fill == "baseline":
            filled += means(owners(rows), rows.data - self.typical[rows.indices], len(filled), SHRINKAGE)[
                :, None
            ]
        filled[owners(rows), rows.indices] = rows.data
        filled -= (
            filled.mean(1, keepdims=True)
            if self.options.scaling == "centre"
            else self.origin.astype(np.float32)
        )
        filled /= self.unit.astype(np.float32)
        return filled


def whitener(rows: Singles, regularisation: float) -> Singles:
    """W such that |xW - yW| is the Mahalanobis distance under (1 - λ) S + λ (mean variance) I."""
    covariance = np.atleast_2d(np.cov(rows, rowvar=False, bias=True))
    sphere = regularisation * (covariance.diagonal().mean() or 1)
    covariance *= 1 - regularisation
    covariance[np.diag_indices_from(covariance)] += sphere
    root = cholesky(covariance, overwrite_a=True)
    return np.asarray(solve_triangular(root, np.eye(len(root)), overwrite_b=True), np.float32)


def _check_size(users: int, items: int, options: KnnOptions) -> None:
    if items == 0:
        raise UserError(f"--min-item-ratings: no item has {options.min_item_ratings:,} ratings to train on")
    height = max(users, items) if options.measure == "mahalanobis" else users
    if options.fill != "co-rated" and height * items > MOST_CELLS:
        raise UserError(
            f"--measure {options.measure} with --missing {options.fill} needs {height:,} by {items:,} "
            f"values, over the limit of {MOST_CELLS:,}: raise --min-item-ratings, or use --missing co-rated"
        )


def _capped(rows: csr_array, limits: tuple[Floats, Floats] | None) -> csr_array:
    if limits is None:
        return rows
    return with_values(rows, np.clip(rows.data, limits[0][rows.indices], limits[1][rows.indices]))


def _percentile(rows: csr_array, percent: float) -> Floats:
    """Of each column's stored values, interpolated as NumPy's is. No column may be empty."""
    ordered = rows.data[np.lexsort((rows.data, rows.indices))]
    counts = np.bincount(rows.indices, minlength=rows.shape[1])
    places = counts.cumsum() - counts + (counts - 1) * percent / 100
    below, above = ordered[np.floor(places).astype(int)], ordered[np.ceil(places).astype(int)]
    return np.asarray(below + (above - below) * (places % 1))


def _origin_and_unit(rows: csr_array, scaling: Scaling) -> tuple[Floats, Floats]:
    size = rows.shape[1]
    if scaling == "z-score":
        mean = means(rows.indices, rows.data, size)
        return mean, np.sqrt(means(rows.indices, np.square(rows.data - mean[rows.indices]), size))
    if scaling in ("min-max", "percentile"):
        edge = 0 if scaling == "min-max" else 1
        low = _percentile(rows, edge)
        return low, _percentile(rows, 100 - edge) - low
    return np.zeros(size), np.ones(size)
