"""The live model: a snapshot with every later change folded in."""

from collections.abc import Iterable
from typing import Self

import numpy as np

from clustknn.model import audit, snapshot
from clustknn.model.arrays import Arrays, Doubles, Ints
from clustknn.model.explain import Explanation, explain
from clustknn.model.histories import VISIT_GAP
from clustknn.model.profiles import PLACEMENT, Keys, Profiles, Records
from clustknn.model.scorers import ClassicScorer, Scorer
from clustknn.model.scoring import Lists
from clustknn.model.segments import Segment, segments
from clustknn.model.state import Description, State
from clustknn.model.tables import Fitted
from clustknn.model.tally import COUNT, Tally
from clustknn.settings import ModelSettings

__all__ = ["VISIT_GAP", "Explanation", "Lists", "Model", "Segment"]

_USERS_AT_ONCE = 64
"""Enough to spread the cost of calling the kernels, and few enough that their tables stay in the cache."""

_PREDICTED_AT_ONCE = 1024
_NO_PLACEMENTS = np.zeros(0, PLACEMENT)


class Model:
    """Learns changes and answers for any profile. It keeps no profile, and takes one caller at a time."""

    def __init__(self, settings: ModelSettings, state: State) -> None:
        self.settings, self.state = settings, state

    @classmethod
    def empty(cls, settings: ModelSettings) -> Self:
        """The model before the first snapshot: lists are trending, and predictions a bias baseline."""
        tally = Tally(settings.scale, 0)
        return cls(settings, State(tally, Fitted.plain(tally)))

    @classmethod
    def from_arrays(cls, settings: ModelSettings, arrays: Arrays) -> Self:
        return cls(settings, snapshot.load(settings.scale, arrays))

    def to_arrays(self, members: bool = True) -> Arrays:
        """Without `members` nothing in them is per user, and the model serves visitors only."""
        return snapshot.save(self.state, members)

    @property
    def time(self) -> int:
        """The newest event time learnt, or 0."""
        return self.state.tally.time

    def learn(self, changes: Records) -> None:
        self.state.tally.learn(changes)

    def placements(self, profiles: Profiles) -> tuple[Keys, Records]:
        """Which of these users are in no cluster or have doubled since placed, and where they go."""
        due = self.state.tally.due(profiles.users, profiles.sizes)
        if not len(due):
            return due, _NO_PLACEMENTS
        return due, self.state.assign(profiles.take(due), self.settings.algorithm)

    def place(self, profiles: Profiles, placements: Records) -> None:
        """Move users into clusters. Each profile must be all that `learn` has seen of its user."""
        self.state.tally.place(profiles, placements)

    def describe(self, item: int, tags: Keys, available: bool) -> None:
        """Replace all that is known of an item apart from its ratings."""
        self.state.describe([(item, tags, available)])

    def describe_many(self, descriptions: Iterable[Description]) -> None:
        self.state.describe(descriptions)

    def predict(self, profiles: Profiles, owners: Keys, items: Keys, at: int) -> Doubles:
        """The rating of `items[p]` by user `owners[p]` of `profiles`. The owners ascend."""
        scorer, positions, predicted = (
            self._scorer(),
            self.state.tally.items.find(items),
            np.empty(len(items)),
        )
        for users, page in profiles.pages(_PREDICTED_AT_ONCE):
            pairs = slice(*owners.searchsorted((users.start, users.stop)))
            predicted[pairs] = scorer.predict(
                scorer.histories(page, at), owners[pairs] - users.start, positions[pairs]
            )
        return predicted

    def recommend(
        self, profiles: Profiles, n: int, at: int, tag: int | None = None, exclude: Keys | None = None
    ) -> Lists:
        """Each user's best `n` items. The filters apply before the cut."""
        return self._lists(profiles, n, at, tag, exclude, personal=self._clustered)

    def trending(
        self, profiles: Profiles, n: int, at: int, tag: int | None = None, exclude: Keys | None = None
    ) -> Lists:
        """The default ranker's list for someone of whom nothing is known, less each user's own items."""
        return self._lists(profiles, n, at, tag, exclude, personal=False)

    def explain(self, profile: Profiles, item: int, at: int) -> Explanation:
        """What gives `item` its score in the list of the one user in `profile`."""
        scorer = self._scorer()
        histories = scorer.histories(profile, at)
        if not self._clustered:
            histories = histories._replace(last=histories.first)
        return explain(scorer, histories, item, self.state.catalogue.withdrawn)

    def segments(self, min_size: int) -> list[Segment]:
        """The clusters that have at least `min_size` members, largest first."""
        self.state.refresh()
        return segments(self.state, min_size)

    def cluster_sizes(self) -> Ints:
        return self.state.tally.cluster_sizes.copy()

    def clusters_of(self, users: Keys) -> Ints:
        """Each user's cluster, or -1."""
        return self.state.tally.members_of(users)["cluster"].astype(np.int64)

    def rating_counts(self, items: Keys) -> Ints:
        tally = self.state.tally
        return tally.totals[:, COUNT][tally.items.find(items)]

    def recount(self, pages: Iterable[Profiles]) -> "Model":
        """A model with the same members, clusters and offsets, and every sum counted afresh."""
        return Model(self.settings, State(audit.recount(self.state.tally, pages), self.state.fitted))

    def differences(self, other: "Model") -> list[str]:
        """A line for each kind of integer sum in which the two are not exactly equal."""
        return audit.differences(self.state.tally, other.state.tally)

    @property
    def _clustered(self) -> bool:
        return self.state.tally.centroids.clusters > 0

    def _scorer(self) -> Scorer:
        classic = self.settings.algorithm == "clustknn-classic" and self._clustered
        return (ClassicScorer if classic else Scorer)(self.state, self.settings.neighbours)

    def _lists(
        self, profiles: Profiles, n: int, at: int, tag: int | None, exclude: Keys | None, personal: bool
    ) -> Lists:
        scorer, barred = self._scorer(), self.state.barred(tag, exclude)
        if len(profiles.users) <= _USERS_AT_ONCE:
            return scorer.lists(profiles, at, n, barred, personal)
        # The members of one cluster read much the same cells, so together they find them in the cache.
        order = self.clusters_of(profiles.users).argsort(kind="stable")
        parts = [
            scorer.lists(profiles.take(order[first : first + _USERS_AT_ONCE]), at, n, barred, personal)
            for first in range(0, len(order), _USERS_AT_ONCE)
        ]
        places = order.argsort()
        return Lists(*(np.concatenate(field)[places] for field in zip(*parts, strict=True)))
