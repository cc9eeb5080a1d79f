"""SVD by expectation maximisation (Srebro and Jaakkola, 2003)."""

from typing import NamedTuple

import numpy as np

from clustknn.datasets.table import RatingTable
from clustknn.evaluation.knn.measures import Singles
from clustknn.evaluation.knn.ratings import Biases, Floats, Positions, hold_out, matrix, owners, with_values
from clustknn.model.kernel import kernel

RANKS = (1, 2, 4, 7, 10, 15, 25)
STEPS = 30


class Svd(NamedTuple):
    """The bias baseline plus a matrix X of low rank, which is `left` times the transpose of `right`.

    E-step: fill the gaps among the baseline's residuals from X. M-step: make X the truncated SVD of the
    result. That is X plus a sparse matrix, so it is never formed, and one pass of subspace iteration from
    the last singular vectors stands in for its SVD.
    """

    biases: Biases
    left: Singles
    right: Singles

    @classmethod
    def fit(cls, train: RatingTable, seed: int) -> "Svd":
        """At the rank that does best on a tenth of the training ratings."""
        rest, check = hold_out(train, 0.1, seed)

        def error(rank: int) -> float:
            predicted = cls.of_rank(rest, rank, seed).predict(check.users, check.items)
            return float(np.square(predicted - check.ratings).sum())

        return cls.of_rank(train, min(RANKS, key=error), seed)

    @classmethod
    def of_rank(cls, train: RatingTable, rank: int, seed: int, steps: int = STEPS) -> "Svd":
        biases = Biases.fit(train)
        known = matrix(train, biases.residuals(train)).astype(np.float32)
        users, items, rank = owners(known), known.indices.astype(np.int64), min(rank, *known.shape)
        start = np.random.default_rng(seed).standard_normal((known.shape[1], rank), np.float32)
        left, right = np.zeros((known.shape[0], rank), np.float32), np.linalg.qr(start).Q
        for _ in range(steps):
            misses = with_values(known, known.data - _cells(left, right, users, items))
            basis = np.linalg.qr(left + misses @ right).Q
            right, stretch = np.linalg.qr(right @ (left.T @ basis) + misses.T @ basis)
            left = basis @ stretch.T
        return cls(biases, left, right)

    def predict(self, users: Positions, items: Positions) -> Floats:
        lift = _cells(self.left, self.right, users.astype(np.int64), items.astype(np.int64))
        return np.clip(self.biases.predict(users, items) + lift, *self.biases.scale)


@kernel
def _cells(left: Singles, right: Singles, users: Positions, items: Positions) -> Singles:
    cells = np.zeros(len(users), np.float32)
    for pair in range(len(cells)):
        for factor in range(left.shape[1]):
            cells[pair] += left[users[pair], factor] * right[items[pair], factor]
    return cells
