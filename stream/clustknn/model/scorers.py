"""The two algorithms, behind the same few methods. A scorer is good until its state is next written to."""

import numpy as np

from clustknn.model import classic, ranker, scoring
from clustknn.model.arrays import Doubles, Flags, Ints, Positions
from clustknn.model.histories import Histories
from clustknn.model.profiles import Profiles
from clustknn.model.scoring import Lists, Reading
from clustknn.model.state import State
from clustknn.scale import MILLI

Correlations = tuple[Doubles, Doubles]
"""Each user's mean rating, and their correlation with each centroid."""


class Scorer:
    """The default algorithm."""

    def __init__(self, state: State, neighbours: int) -> None:
        self.tally, self.neighbours = state.tally, neighbours
        self.tables, self._box = state.view()

    def histories(self, profiles: Profiles, at: int) -> Histories:
        return scoring.histories_in(self.tables, profiles, at, self.tally.time)

    def read(self, histories: Histories) -> Reading:
        return scoring.read(self.tables, histories, self.neighbours)

    def predict(self, histories: Histories, owners: Ints, items: Positions) -> Doubles:
        return scoring.predict(
            self.tables, histories, scoring.tastes_of(self.tables, histories), owners, items
        )

    def scores(self, histories: Histories, candidates: Positions) -> Doubles:
        return scoring.scores_of(self.tables, self.read(histories), candidates)

    def votes(self, histories: Histories, item: int) -> Doubles:
        """What each cluster adds to the item's lift for the first user."""
        weights = self.read(histories).weights[0].sum(axis=0)
        return np.asarray(weights * self.tally.centroids.counts_of(item), np.float64)

    def lists(self, profiles: Profiles, at: int, n: int, barred: Flags, personal: bool) -> Lists:
        return Lists(
            *scoring.lists(self._box, profiles, at, self.tally.time, n, barred, self.neighbours, personal)
        )


class ClassicScorer(Scorer):
    """The published algorithm. A list is the whole catalogue sorted by predicted rating."""

    def predict(self, histories: Histories, owners: Ints, items: Positions) -> Doubles:
        return self._on_scale(self._unclipped(self._correlate(histories), owners, items))

    def scores(self, histories: Histories, candidates: Positions) -> Doubles:
        """Predictions before they are held to the scale, which would tie all those at its top."""
        return self._by_user(self._correlate(histories), candidates)

    def votes(self, histories: Histories, item: int) -> Doubles:
        """The weight of each cluster in the first user's prediction of the item."""
        _, similarities = self._correlate(histories)
        votes = np.maximum(similarities[0], 0) * (self.tally.centroids.counts_of(item) > 0)
        votes[np.argsort(-votes, kind="stable")[self.neighbours :]] = 0
        return np.asarray(votes)

    def lists(self, profiles: Profiles, at: int, n: int, barred: Flags, personal: bool) -> Lists:
        histories, index = self.histories(profiles, at), self.tally.items
        correlations = self._correlate(histories)
        if personal:
            allowed = np.where(barred[: index.end], 0, np.arange(index.end, dtype=np.int32))
            candidates = np.tile(allowed, (len(profiles.users), 1))
            candidates[np.arange(len(candidates)).repeat(profiles.sizes), histories.items] = 0
            sizes, positions, scores = ranker.best(
                self._by_user(correlations, candidates), candidates, index.keys, n
            )
            items = index.keys[positions]
        else:
            sizes, items, scores, _ = super().lists(profiles, at, n, barred, personal)
            positions = index.find(items.ravel()).reshape(items.shape)
        return Lists(sizes, items, scores, self._on_scale(self._by_user(correlations, positions)))

    def _correlate(self, histories: Histories) -> Correlations:
        return classic.correlate(histories, self.tables.cells, self.tables.fitted.basis.mean)

    def _by_user(self, correlations: Correlations, items: Positions) -> Doubles:
        """`items` has a row for each user."""
        owners = np.arange(len(items)).repeat(items.shape[1])
        return self._unclipped(correlations, owners, items.ravel()).reshape(items.shape)

    def _unclipped(self, correlations: Correlations, owners: Ints, items: Positions) -> Doubles:
        return classic.predict(*correlations, owners, items, self.tables.cells, self.neighbours) / MILLI

    def _on_scale(self, ratings: Doubles) -> Doubles:
        return np.clip(ratings, self.tally.scale.low, self.tally.scale.high)
