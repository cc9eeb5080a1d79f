"""Gaussian probabilistic latent semantic analysis (Hofmann, 2004)."""

import numpy as np

from clustknn.datasets.table import RatingTable
from clustknn.evaluation.knn.ratings import SHRINKAGE, Floats, Positions, means
from clustknn.model.kernel import kernel

TYPES = 10
STEPS = 50
ITEM_PRIOR = 2.0
"""Each Gaussian starts with this many ratings that are typical of its item, so that none collapses."""
USER_PRIOR = 0.1


class Plsa:
    """p(r | user, item) = Σ P(z | user) N(r; μ[item, z], v[item, z]) over the types z, fitted by EM.

    As Hofmann advises, r is standardised for each user. The prediction is Σ P(z | user) μ[item, z].
    """

    def __init__(self, train: RatingTable, seed: int) -> None:
        users, items, mean = len(train.user_ids), len(train.item_ids), train.ratings.mean()
        self.scale = train.scale
        self.centres = mean + means(train.users, train.ratings - mean, users, SHRINKAGE)
        gaps = train.ratings - self.centres[train.users]
        variance = np.square(gaps).mean() or 1.0
        self.spreads = np.sqrt(variance + means(train.users, np.square(gaps) - variance, users, SHRINKAGE))
        scores = gaps / self.spreads[train.users]

        random, typical = np.random.default_rng(seed), means(train.items, scores, items, SHRINKAGE)[:, None]
        self.mixtures = random.dirichlet(np.ones(TYPES), users)
        self.means = typical + random.normal(0, 0.1, (items, TYPES))
        variances = np.ones((items, TYPES))
        for _ in range(STEPS):
            shares, moments = _expect(train.users, train.items, scores, self.mixtures, self.means, variances)
            self.mixtures = (shares + USER_PRIOR) / (shares + USER_PRIOR).sum(1, keepdims=True)
            weight = moments[0] + ITEM_PRIOR
            self.means = (moments[1] + ITEM_PRIOR * typical) / weight
            variances = (moments[2] + ITEM_PRIOR * (1 + typical**2)) / weight - self.means**2

    def predict(self, users: Positions, items: Positions) -> Floats:
        scores = (self.mixtures[users] * self.means[items]).sum(1)
        return np.asarray(np.clip(self.centres[users] + self.spreads[users] * scores, *self.scale))


@kernel
def _expect(
    users: Positions, items: Positions, scores: Floats, mixtures: Floats, centres: Floats, variances: Floats
) -> tuple[Floats, Floats]:
    """With q = P(z | user, item, r): Σ q for each user, and Σ q, Σ q r and Σ q r² for each item."""
    shares, moments = np.zeros(mixtures.shape), np.zeros((3, len(centres), TYPES))
    posterior = np.empty(TYPES)
    for n in range(len(scores)):
        user, item, score, total = users[n], items[n], scores[n], 0.0
        for z in range(TYPES):
            density = np.exp(-0.5 * (score - centres[item, z]) ** 2 / variances[item, z])
            posterior[z] = mixtures[user, z] * density / np.sqrt(variances[item, z]) + 1e-300
            total += posterior[z]
        for z in range(TYPES):
            q = posterior[z] / total
            shares[user, z] += q
            moments[0, item, z] += q
            moments[1, item, z] += q * score
            moments[2, item, z] += q * score * score
    return shares, moments
