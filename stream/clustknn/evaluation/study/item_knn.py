"""Item-based nearest neighbours (Sarwar, Karypis, Konstan and Riedl, 2001)."""

import numpy as np
from scipy.sparse import csc_array

from clustknn.datasets.table import RatingTable
from clustknn.evaluation.knn.geometry import SIGNIFICANCE
from clustknn.evaluation.knn.measures import Measure
from clustknn.evaluation.knn.ratings import Biases, Floats, Positions, centred, matrix
from clustknn.evaluation.knn.scoring import Opinions, closeness
from clustknn.evaluation.knn.search import Exhaustive, Space


class ItemKnn:
    """Σ s r / Σ s over the user's own ratings r of the k items most like the target.

    The similarity s is the adjusted cosine: over the users who rated both items, each less their mean rating.
    It must be positive, and counts for less where those users are few.
    """

    def __init__(self, train: RatingTable, neighbours: int) -> None:
        self.biases, self.neighbours = Biases.fit(train), neighbours
        users = matrix(train)
        measure = Measure("cosine", np.ones(users.shape[0], np.float32), significance=SIGNIFICANCE)
        items = measure.ready(centred(users).T.tocsr())
        self.space = Space(measure, items, csc_array(items), holders=users)

    def predict(self, users: Positions, items: Positions) -> Floats:
        space, estimates = self.space, np.empty(len(users))
        for batch, found, _ in Exhaustive(space).nearest(items, users, self.neighbours):
            weights = closeness(found.distances.astype(np.float64), space.measure, "adjusted")
            estimates[batch.pairs] = Opinions(space.holders.data[found.entries], weights).average()
        return self.biases.complete(estimates, users, items)
