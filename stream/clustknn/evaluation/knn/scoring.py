"""From the neighbours' ratings r, distances d and observation weights o, to one estimate.

    adjusted         own mean + Σ o s (r - the neighbour's mean) / Σ o s
    inverse-square   Σ o r / d² / Σ o / d²
    vote             the level of the scale with the most votes, each worth o; of equals, the most central

The similarity s is the correlation itself, or 1 / (1 + d / the distance between unrelated rows).
"""

from typing import NamedTuple

import numpy as np

from clustknn.evaluation.knn.measures import Measure
from clustknn.evaluation.knn.options import Scoring
from clustknn.evaluation.knn.ratings import Floats, nearest_level

NEAREST = 1e-9
"""A distance of zero counts as this, so that exact matches share all the weight."""


class Opinions(NamedTuple):
    """Pairs by neighbours, nearest first. A place that nobody fills has the weight 0."""

    ratings: Floats
    weights: Floats

    def first(self, k: int) -> "Opinions":
        return Opinions(self.ratings[:, :k], self.weights[:, :k])

    def average(self) -> Floats:
        """NaN where there is no neighbour."""
        total = self.weights.sum(1)
        return np.asarray((self.ratings * self.weights).sum(1) / np.where(total > 0, total, np.nan))

    def votes(self, grid: Floats) -> Floats:
        """Pairs by levels."""
        cells = np.arange(len(self.ratings))[:, None] * len(grid) + nearest_level(self.ratings, grid)
        tally = np.bincount(cells.ravel(), self.weights.ravel(), len(cells) * len(grid))
        return np.asarray(tally.reshape(-1, len(grid)), np.float64)

    def majority(self, grid: Floats) -> Floats:
        votes, average = self.votes(grid), self.average()
        off_centre = np.where(votes == votes.max(1, keepdims=True), np.abs(grid - average[:, None]), np.inf)
        return np.where(np.isnan(average), np.nan, grid[off_centre.argmin(1)])

    def shares(self, grid: Floats, prior: Floats, m: float = 2) -> Floats:
        """The probability of each level: its share of the k votes, as an m-estimate."""
        votes, k = self.votes(grid), np.count_nonzero(self.weights, axis=1, keepdims=True)
        total = votes.sum(1, keepdims=True)
        return np.asarray((k * votes / np.where(total > 0, total, 1) + m * prior) / (k + m))


def closeness(distances: Floats, measure: Measure, scoring: Scoring) -> Floats:
    if scoring == "vote":
        return np.isfinite(distances).astype(np.float64)
    if scoring == "inverse-square":
        return np.asarray(np.maximum(distances, NEAREST) ** -2)
    return np.maximum(1 - distances, 0) if measure.is_correlation else 1 / (1 + distances / measure.unrelated)
