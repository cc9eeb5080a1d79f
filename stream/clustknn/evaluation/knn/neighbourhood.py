"""The toolbox put together: it predicts a user's ratings from other users, or from centroids."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csc_array, csr_array

from clustknn.datasets.table import RatingTable
from clustknn.errors import UserError
from clustknn.evaluation.knn.attributes import Attributes
from clustknn.evaluation.knn.measures import Measure, Rows
from clustknn.evaluation.knn.options import KnnOptions
from clustknn.evaluation.knn.prepare import Preparation, whitener
from clustknn.evaluation.knn.ratings import (
    Biases,
    Floats,
    Positions,
    levels,
    matrix,
    owners,
    row_means,
    with_values,
)
from clustknn.evaluation.knn.scoring import Opinions, closeness
from clustknn.evaluation.knn.search import Blocks, Exhaustive, Search, Space
from clustknn.evaluation.knn.voronoi import Voronoi
from clustknn.evaluation.knn.workers import IN_THIS_THREAD, Workers

SIGNIFICANCE = 50
"""Herlocker and others (1999), whom the ClustKNN paper follows."""


class Centroids(NamedTuple):
    """Clusters by items: the mean of the members' ratings, and how many of them there are."""

    means: csr_array
    counts: csr_array

    @classmethod
    def of(cls, train: RatingTable, clusters: Positions) -> Self:
        cells, shape = (clusters[train.users], train.items), (int(clusters.max()) + 1, len(train.item_ids))
        sums, counts = (csr_array((values, cells), shape) for values in (train.ratings, np.ones(len(train))))
        return cls(with_values(sums, sums.data / counts.data), counts)


@dataclass(frozen=True)
class Toolbox:
    """The choices, and what some of them need."""

    options: KnnOptions = KnnOptions()  # noqa: RUF009
    seed: int = 0
    attributes: Attributes | None = None
    workers: Workers = IN_THIS_THREAD


class Effort(NamedTuple):
    """Distances that a search computed, and those that an exhaustive one does."""

    computed: int = 0
    exhaustive: int = 0


class Neighbourhood:
    """The candidates are the training users or, given each user's cluster, the centroids."""

    def __init__(
        self,
        train: RatingTable,
        toolbox: Toolbox,
        clusters: Positions | None = None,
        weights: Floats | None = None,
    ) -> None:
        self.options = toolbox.options
        biases = Biases.fit(train)
        self.levels = levels(train.ratings, train.scale)
        self.effort = Effort()
        users, centroids = matrix(train), None if clusters is None else Centroids.of(train, clusters)
        candidates = users if centroids is None else centroids.means
        holders = candidates.T.tocsr()
        self.space = Space(*_geometry(users, centroids, toolbox, biases, weights), holders)
        self.search = _search(self.space, toolbox)

        own_means = np.where(np.diff(users.indptr) > 0, row_means(users), np.nan)
        self.fallback = biases
        if centroids is not None:  # the services answer with the user's mean
            self.fallback = replace(
                biases, users=np.nan_to_num(own_means - biases.mean), items=0 * biases.items
            )
        self._own_means = np.zeros(users.shape[0])
        self._ratings = holders.data
        if self.options.scoring == "adjusted":
            self._own_means = own_means
            self._ratings = holders.data - row_means(candidates)[holders.indices]
        self._support = np.ones(holders.nnz)
        if self.options.observation_weights:
            support = with_values(users, np.diff(users.indptr)[owners(users)])
            self._support = (support if centroids is None else centroids.counts).T.tocsr().data

    def opinions(self, users: Positions, items: Positions, k: int) -> Iterator[tuple[Positions, Opinions]]:
        """In batches: the positions of some pairs, and what each one's k neighbours make of it."""
        for batch, found, computed in self.search.nearest(users, items, k):
            exhaustive = len(batch.queries) * self.space.points.shape[0]
            self.effort = Effort(self.effort.computed + computed, self.effort.exhaustive + exhaustive)
            weights = closeness(found.distances.astype(np.float64), self.space.measure, self.options.scoring)
            own = self._own_means[users[batch.pairs], None]
            weights *= self._support[found.entries] * ~np.isnan(own)
            yield batch.pairs, Opinions(np.nan_to_num(own) + self._ratings[found.entries], weights)

    def score(self, opinions: Opinions) -> Floats:
        return opinions.majority(self.levels) if self.options.scoring == "vote" else opinions.average()

    def estimate(self, users: Positions, items: Positions, k: int) -> Floats:
        """Not yet clipped to the scale, and NaN for a pair with no neighbour."""
        estimates = np.empty(len(users))
        for pairs, opinions in self.opinions(users, items, k):
            estimates[pairs] = self.score(opinions)
        return estimates

    def predict(self, users: Positions, items: Positions, k: int) -> Floats:
        return self.fallback.complete(self.estimate(users, items, k), users, items)


def _geometry(
    users: csr_array, centroids: Centroids | None, toolbox: Toolbox, biases: Biases, weights: Floats | None
) -> tuple[Measure, Rows, Rows]:
    """The measure, and the queries and points that it applies to."""
    options, codes = toolbox.options, None
    if options.measure == "mixed":
        if toolbox.attributes is None or centroids is not None:
            raise UserError("--measure mixed needs the attributes of users, which centroids do not have")
        users, codes = toolbox.attributes.observed(), toolbox.attributes.codes
    preparation = Preparation.fit(users, options, biases)
    sides = [preparation.apply(rows) for rows in ([users] if centroids is None else [users, centroids.means])]
    kept, categorical = preparation.kept, 0
    if codes is not None:
        sides, categorical = [np.hstack((np.asarray(sides[0]), codes), dtype=np.float32)], codes.shape[1]
        kept = np.append(kept, users.shape[1] + np.arange(categorical))
    if options.measure == "mahalanobis":
        whiten = whitener(np.asarray(sides[0]), options.regularisation)
        sides = [side @ whiten for side in sides]

    weights = np.ones(len(kept)) if weights is None else weights[kept]
    measure = Measure(options.measure, weights.astype(np.float32), options.power, categorical)
    sides = [measure.ready(side) for side in sides]
    queries, points = sides[0], sides[-1]
    usual = SIGNIFICANCE if centroids is None else 0
    measure = replace(
        measure,
        significance=usual if options.significance is None else options.significance,
        unrelated=_unrelated(measure, queries, points),
    )
    return measure, queries, points if isinstance(points, np.ndarray) else csc_array(points)


def _unrelated(measure: Measure, queries: Rows, points: Rows, sample: int = 100) -> float:
    """No correlation at all, or the mean distance between rows from all over the two tables."""
    if measure.is_correlation:
        return 1.0
    spread = (rows[np.arange(0, rows.shape[0], 1 + rows.shape[0] // sample)] for rows in (queries, points))
    distances = measure.between(next(spread), next(spread))
    apart = distances[np.isfinite(distances) & (distances > 0)]
    return float(apart.mean()) if len(apart) else 1.0


def _search(space: Space, toolbox: Toolbox) -> Search:
    options = toolbox.options
    if options.search == "blocks":
        return Blocks(space, options.block_size, toolbox.workers)
    return Voronoi(space, options.cells, toolbox.seed) if options.search == "voronoi" else Exhaustive(space)
