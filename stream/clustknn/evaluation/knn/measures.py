"""Distances between rows: over the features that both have if rows are sparse, else over all.

    pearson, cosine   1 - Σ wxy / √(Σ wx² Σ wy²), Pearson after each row's mean is taken off
    minkowski         (Σ w|x - y|^p)^(1/p); manhattan has p = 1 and euclidean p = 2
    chebyshev         max w|x - y|
    canberra          Σ w|x - y| / (|x| + |y|)
    mahalanobis       euclidean, on rows that `prepare` has whitened
    mixed             √(Σ w(x - y)² over numeric features + Σ w[x ≠ y] over categorical ones)

A sum over some features is scaled up to all of them. Rows that share none are infinitely far apart.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array, csr_array

from clustknn.evaluation.knn.options import CORRELATIONS, MeasureName
from clustknn.evaluation.knn.ratings import Positions, means, owners, with_values
from clustknn.model.kernel import kernel

Singles = NDArray[np.float32]
Rows = Singles | csr_array | csc_array

ANGLE, POWER, LARGEST, CANBERRA = range(4)
_KINDS = {"pearson": ANGLE, "cosine": ANGLE, "chebyshev": LARGEST, "canberra": CANBERRA}
_POWERS = {"manhattan": 1.0, "euclidean": 2.0, "mahalanobis": 2.0, "mixed": 2.0}
_TILE = 16
"""Queries that are compared with each point while it is in the processor's cache."""
_TINY = np.float32(1e-30)


@dataclass(frozen=True)
class Measure:
    name: MeasureName
    weights: Singles
    power: float = 1.0
    """Of minkowski."""
    categorical: int = 0
    """How many features, the last ones, are codes of categories."""
    significance: int = 0
    """With only n co-rated features, a distance keeps n / significance of its gap to `unrelated`."""
    unrelated: float = 1.0
    """The distance between rows that have nothing to do with each other."""

    @property
    def is_correlation(self) -> bool:
        return self.name in CORRELATIONS

    def ready(self, rows: Singles | csr_array) -> Singles | csr_array:
        """Do once for each row what `between` would otherwise repeat for each pair."""
        if isinstance(rows, np.ndarray):
            whole: NDArray[Any] = rows
            if self.name == "pearson":
                whole = whole - whole[:, :1]  # makes a flat row exactly 0, which its rounded mean would not
                whole -= np.average(whole, 1, self.weights, keepdims=True)
            if self.is_correlation:
                whole = whole / np.sqrt(np.maximum(np.square(whole) @ self.weights, _TINY))[:, None]
            return np.ascontiguousarray(whole, np.float32)
        values = rows.data
        if self.name == "pearson":
            owner, weights, size = owners(rows), self.weights[rows.indices], rows.shape[0]
            values = values - means(owner, weights * values, size)[owner] / means(owner, weights, size)[owner]
            values[np.abs(values) <= 1e-12 * np.abs(rows.data)] = (
                0  # or a flat row correlates by its rounding
            )
        return with_values(rows, values.astype(np.float32))

    def between(self, queries: Rows, points: Rows, wanted: NDArray[np.bool_] | None = None) -> Singles:
        """Queries by points, for rows that are `ready`. Dense pairs not `wanted` are left infinite."""
        distances = np.full((queries.shape[0], points.shape[0]), np.inf, np.float32)
        formula = _KINDS.get(self.name, POWER), _POWERS.get(self.name, self.power), self.weights
        if isinstance(queries, np.ndarray) and isinstance(points, np.ndarray):
            wanted = np.ones(distances.shape, np.bool_) if wanted is None else wanted
            _dense(*formula, len(self.weights) - self.categorical, queries, points, wanted, distances)
        else:
            left, right = parts(csr_array(queries)), parts(csc_array(points))
            _co_rated(*formula, self.significance, self.unrelated, left, right, distances)
        return distances


Parts = tuple[Positions, Positions, Singles]


def parts(rows: csr_array | csc_array) -> Parts:
    """Starts, indices and values, always of the same types, so that a kernel is compiled once."""
    return rows.indptr.astype(np.int64), rows.indices.astype(np.int32, copy=False), rows.data


@kernel
def _co_rated(
    kind: int,
    power: float,
    weights: Singles,
    significance: int,
    unrelated: float,
    queries: Parts,
    points: Parts,
    distances: Singles,
) -> None:
    """Walk each query's features, and under each of them the points that have it."""
    (query_starts, features, xs), (point_starts, holders, ys) = queries, points
    sums = np.zeros((distances.shape[1], 4))
    for query in range(len(distances)):
        for entry in range(query_starts[query], query_starts[query + 1]):
            feature, x = features[entry], np.float64(xs[entry])
            weight = weights[feature]
            for other in range(np.uint64(point_starts[feature]), np.uint64(point_starts[feature + 1])):
                point, y = np.uint32(holders[other]), np.float64(ys[other])
                sums[point, 0] += 1
                if kind == ANGLE:
                    sums[point, 1] += weight * x * y
                    sums[point, 2] += weight * x * x
                    sums[point, 3] += weight * y * y
                elif kind == LARGEST:
                    sums[point, 1] = max(sums[point, 1], weight * abs(x - y))
                elif kind == CANBERRA:
                    sums[point, 1] += weight * abs(x - y) / (abs(x) + abs(y) + _TINY)
                else:
                    sums[point, 1] += weight * _raised(abs(x - y), power)
        for column, total in enumerate(sums):
            shared, distance = total[0], total[1]
            if shared == 0:
                continue
            if kind == ANGLE:
                distance = max(1 - distance / np.sqrt(total[2] * total[3] + _TINY), 0)
            elif kind != LARGEST:
                distance *= len(weights) / shared
                distance = distance ** (1 / power) if kind == POWER else distance
            if shared < significance:
                distance = unrelated + (distance - unrelated) * shared / significance
            distances[query, column] = distance
            total[:] = 0


@kernel
def _raised(gap: Any, power: float) -> Any:
    if power == 1:
        return gap
    return gap * gap if power == 2 else gap * gap * gap if power == 3 else gap**power


@kernel
def _dense(
    kind: int,
    power: float,
    weights: Singles,
    numeric: int,
    queries: Singles,
    points: Singles,
    wanted: NDArray[np.bool_],
    distances: Singles,
) -> None:
    for first in range(0, len(queries), _TILE):
        for point in range(len(points)):
            for query in range(first, min(first + _TILE, len(queries))):
                if wanted[query, point]:
                    distances[query, point] = _pair(
                        kind, power, weights, numeric, queries[query], points[point]
                    )


@kernel
def _pair(kind: int, power: float, w: Singles, numeric: int, x: Singles, y: Singles) -> Any:
    """A loop for each case, in single precision throughout, so that each is vectorised."""
    total = np.float32(0)
    if kind == ANGLE:
        for f in range(numeric):
            total += w[f] * x[f] * y[f]
        return max(1 - total, 0)
    if kind == CANBERRA:
        for f in range(numeric):
            total += w[f] * abs(x[f] - y[f]) / (abs(x[f]) + abs(y[f]) + _TINY)
        return total
    if kind == LARGEST:
        bits = np.int32(0)  # positive floats sort as their bits do, and a maximum of integers is vectorised
        for f in range(numeric):
            bits = max(bits, np.float32(w[f] * abs(x[f] - y[f])).view(np.int32))
        return np.int32(bits).view(np.float32)
    if power == 1:
        for f in range(numeric):
            total += w[f] * abs(x[f] - y[f])
        return total
    if power == 2:
        for f in range(numeric):
            total += w[f] * (x[f] - y[f]) * (x[f] - y[f])
        for f in range(numeric, len(w)):
            total += w[f] * np.float32(x[f] != y[f])
        return np.sqrt(total)
    wide = 0.0  # a high power overflows single precision
    if power == 3:
        for f in range(numeric):
            wide += w[f] * np.float64(abs(x[f] - y[f])) ** 3
    else:
        for differing in np.nonzero(x != y)[0]:  # a general power is slow, and most filled values agree
            wide += w[differing] * np.float64(abs(x[differing] - y[differing])) ** power
    return wide ** (1 / power)
