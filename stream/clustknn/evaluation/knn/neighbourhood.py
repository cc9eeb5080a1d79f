"""The toolbox put together: it predicts a user's ratings from other users, or from centroids."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from clustknn.datasets.table import RatingTable
from clustknn.errors import UserError
from clustknn.evaluation.knn.attributes import Attributes
from clustknn.evaluation.knn.geometry import Geometry, by_attributes, by_ratings
from clustknn.evaluation.knn.options import KnnOptions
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
        users, biases = matrix(train), Biases.fit(train)
        centroids = None if clusters is None else Centroids.of(train, clusters)
        candidates = users if centroids is None else centroids.means
        holders = candidates.T.tocsr()
        self.options = toolbox.options
        self.space = Space(*_geometry(users, centroids, toolbox, biases, weights), holders)
        self.search = _search(self.space, toolbox)
        self.effort = Effort()
        self.levels = levels(train.ratings, train.scale)
        self.fallback = biases if centroids is None else _as_served(biases, users)

        self._own_means, self._ratings = np.zeros(users.shape[0]), holders.data
        if self.options.scoring == "adjusted":
            self._own_means = _own_means(users)
            self._ratings = holders.data - row_means(candidates)[holders.indices]
        self._support = (
            _support(users, centroids) if self.options.observation_weights else np.ones(holders.nnz)
        )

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
) -> Geometry:
    if toolbox.options.measure != "mixed":
        return by_ratings(users, centroids.means if centroids else None, toolbox.options, biases, weights)
    if toolbox.attributes is None or centroids is not None:
        raise UserError("the mixed distance needs attributes, and only users can have them")
    return by_attributes(toolbox.attributes, toolbox.options, biases, weights)


def _own_means(users: csr_array) -> Floats:
    return np.where(np.diff(users.indptr) > 0, row_means(users), np.nan)


def _as_served(biases: Biases, users: csr_array) -> Biases:
    """With no centroid to go by, the services answer with the user's mean."""
    return replace(biases, users=np.nan_to_num(_own_means(users) - biases.mean), items=0 * biases.items)


def _support(users: csr_array, centroids: Centroids | None) -> Floats:
    """For each item and holder: all of a user's ratings, or those of the item in a cluster."""
    counts = centroids.counts if centroids else with_values(users, np.diff(users.indptr)[owners(users)])
    return np.asarray(counts.T.tocsr().data, np.float64)


def _search(space: Space, toolbox: Toolbox) -> Search:
    options = toolbox.options
    if options.search == "blocks":
        return Blocks(space, options.block_size, toolbox.workers)
    return Voronoi(space, options.cells, toolbox.seed) if options.search == "voronoi" else Exhaustive(space)
