"""Where users and centroids stand, and the measure between them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.sparse import csc_array, csr_array

from clustknn.evaluation.knn.attributes import Attributes
from clustknn.evaluation.knn.measures import Measure, Rows
from clustknn.evaluation.knn.options import KnnOptions
from clustknn.evaluation.knn.prepare import Preparation, whitener
from clustknn.evaluation.knn.ratings import Biases, Floats

SIGNIFICANCE = 50
"""Between users, or items: that of Herlocker and others (1999), whom the ClustKNN paper follows."""
_SAMPLE = 100


class Geometry(NamedTuple):
    measure: Measure
    queries: Rows
    points: Rows


def by_ratings(
    users: csr_array, centroids: csr_array | None, options: KnnOptions, biases: Biases, weights: Floats | None
) -> Geometry:
    """The points are the centroids, or without any the users themselves."""
    preparation = Preparation.fit(users, options, biases)
    sides = [preparation.apply(rows) for rows in (users, centroids) if rows is not None]
    if options.measure == "mahalanobis":
        whiten = whitener(np.asarray(sides[0]), options.regularisation)
        sides = [side @ whiten for side in sides]
    weights = np.ones(users.shape[1]) if weights is None else weights
    measure = Measure(options.measure, weights[preparation.kept].astype(np.float32), options.power)
    sides = [measure.ready(side) for side in sides]
    queries, points = sides[0], sides[-1]
    usual = SIGNIFICANCE if centroids is None else 0
    significance = usual if options.significance is None else options.significance
    measure = replace(_calibrated(measure, queries, points), significance=significance)
    return Geometry(measure, queries, points if isinstance(points, np.ndarray) else csc_array(points))


def by_attributes(
    attributes: Attributes, options: KnnOptions, biases: Biases, weights: Floats | None
) -> Geometry:
    """The numbers are prepared as ratings are, and the categories' codes follow them."""
    numbers, codes = attributes.observed(), attributes.codes
    preparation = Preparation.fit(numbers, options, biases)
    rows = np.hstack((np.asarray(preparation.apply(numbers)), codes), dtype=np.float32)
    kept = np.append(preparation.kept, numbers.shape[1] + np.arange(codes.shape[1]))
    weights = np.ones(len(kept)) if weights is None else weights[kept]
    measure = Measure("mixed", weights.astype(np.float32), categorical=codes.shape[1])
    return Geometry(_calibrated(measure, rows, rows), rows, rows)


def _calibrated(measure: Measure, queries: Rows, points: Rows) -> Measure:
    """Unrelated rows have no correlation, and by any other measure the mean distance of a sample."""
    if measure.is_correlation:
        return measure
    left, right = (
        rows[np.arange(0, rows.shape[0], 1 + rows.shape[0] // _SAMPLE)] for rows in (queries, points)
    )
    distances = measure.between(left, right)
    apart = distances[np.isfinite(distances) & (distances > 0)]
    return replace(measure, unrelated=float(apart.mean())) if len(apart) else measure
