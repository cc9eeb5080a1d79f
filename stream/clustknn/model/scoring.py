"""The steps from users' histories to predictions and lists. Serving, fitting and explaining share them."""

from functools import cached_property

import numpy as np

from clustknn.model import classic, features, neighbours, predictor, ranker
from clustknn.model.arrays import Doubles, Flags, Floats, Ints, Positions
from clustknn.model.candidates import CANDIDATES, Sources, nominate
from clustknn.model.histories import Histories
from clustknn.model.state import State
from clustknn.scale import MILLI

Top = tuple[Ints, Positions, Doubles]
"""The size, items and scores of each of several lists."""


class Scorer:
    """The default algorithm, for a few users of a state that is up to date."""

    def __init__(self, state: State, histories: Histories, neighbours: int) -> None:
        self.state, self.histories, self.neighbours = state, histories, neighbours
        self.tally, self.fitted, self.cells = state.tally, state.fitted, state.tally.centroids.cells
        self.tastes = predictor.fit_tastes(
            histories, state.traits, self.cells, self.tally.totals, self.fitted.basis
        )

    @cached_property
    def neighbourhood(self) -> tuple[Floats, Positions]:
        """For each user and view, every cluster's weight, and the nearest clusters."""
        weights = neighbours.cosines(self.histories, self.cells, self.tally.marks)
        return weights, neighbours.weigh(weights, self.neighbours)

    def parts(self, owners: Ints, items: Positions) -> Floats:
        state = self.state
        return predictor.pair_parts(
            self.histories, self.tastes, owners, items, state.traits, self.fitted.sequels, state.slots
        )

    def predict(self, owners: Ints, items: Positions) -> Doubles:
        fitted, parts = self.fitted, self.parts(owners, items)
        regimes, marks = self.tastes.regimes, self.tally.marks
        return (
            predictor.blend(parts, owners, regimes, fitted.blend, fitted.basis, fitted.shifts, marks) / MILLI
        )

    def candidates(self, barred: Flags, room: int = CANDIDATES, rated: Histories | None = None) -> Positions:
        """`rated` names the items to leave out, where those are not the histories' own."""
        state, fitted = self.state, self.fitted
        sources = Sources(
            fitted.sequels,
            fitted.openers.leaders,
            state.leaders.items,
            fitted.favourites,
            state.reserve,
            barred,
        )
        return nominate(
            rated or self.histories, self.tastes.regimes, self.neighbourhood[1], sources, state.slots, room
        )

    def features(self, candidates: Positions) -> Floats:
        state, tally, fitted, catalogue = self.state, self.tally, self.fitted, self.state.catalogue
        table = np.empty((len(candidates), features.FEATURES, candidates.shape[1]), np.float32)
        features.describe_items(table, candidates, tally.totals, tally.overall, tally.trends, state.decays)
        features.describe_clusters(
            table,
            candidates,
            self.neighbourhood[0],
            self.cells,
            tally.totals,
            catalogue.runs,
            catalogue.pool,
            state.leanings,
        )
        features.take_logs(table)
        features.describe_appeal(table, candidates, self.tastes.vectors, state.traits)
        features.describe_openers(table, candidates, self.histories, fitted.openers.strengths)
        features.describe_sequels(table, candidates, self.histories, fitted.sequels, state.slots)
        return table

    def scores(self, candidates: Positions) -> Doubles:
        return ranker.score(self.features(candidates), self.tastes.regimes, self.fitted.weights)

    def votes(self, item: int) -> Doubles:
        """What each cluster adds to the item's lift for the first user."""
        weights, _ = self.neighbourhood
        return np.asarray(weights[0].sum(axis=0) * self.tally.centroids.counts_of(item), np.float64)

    def top(self, n: int, barred: Flags, rated: Histories | None = None) -> Top:
        candidates = self.candidates(barred, max(CANDIDATES, min(n, self.tally.items.end)), rated)
        scores = self.scores(candidates)
        sizes, items, chosen = ranker.best(scores, candidates, self.tally.items.keys, n)
        ranker.to_chances(chosen, sizes, scores, candidates)
        return sizes, items, chosen


class ClassicScorer:
    """The published algorithm. A list is the whole catalogue sorted by predicted rating."""

    def __init__(self, state: State, histories: Histories, neighbours: int) -> None:
        self.state, self.histories, self.neighbours = state, histories, neighbours
        self.cells = state.tally.centroids.cells
        self.means, self.similarities = classic.correlate(histories, self.cells, state.fitted.basis.mean)

    def predict(self, owners: Ints, items: Positions) -> Doubles:
        scale = self.state.tally.scale
        return np.clip(self._unclipped(owners, items), scale.low, scale.high)

    def scores(self, candidates: Positions) -> Doubles:
        """Predictions before they are held to the scale, which would tie all those at its top."""
        owners = np.arange(len(candidates)).repeat(candidates.shape[1])
        return self._unclipped(owners, candidates.ravel()).reshape(candidates.shape)

    def _unclipped(self, owners: Ints, items: Positions) -> Doubles:
        return (
            classic.predict(self.means, self.similarities, owners, items, self.cells, self.neighbours) / MILLI
        )

    def votes(self, item: int) -> Doubles:
        """The weight of each cluster in the first user's prediction of the item."""
        votes = np.maximum(self.similarities[0], 0) * (self.state.tally.centroids.counts_of(item) > 0)
        votes[np.argsort(-votes, kind="stable")[self.neighbours :]] = 0
        return np.asarray(votes)

    def top(self, n: int, barred: Flags) -> Top:
        histories, index = self.histories, self.state.tally.items
        allowed = np.where(barred[: index.end], 0, np.arange(index.end, dtype=np.int32))
        candidates = np.tile(allowed, (len(histories.first), 1))
        for row, first, last in zip(candidates, histories.first, histories.last, strict=True):
            row[histories.items[first:last]] = 0
        return ranker.best(self.scores(candidates), candidates, index.keys, n)
