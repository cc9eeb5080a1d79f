"""Fitting weights on events that the features have not seen.

A model is made from the sample's earlier ratings alone. The later ones are then streamed past it in
time order, and it is asked about each before it learns it, just as it will be when it is live.
"""

from itertools import pairwise

import numpy as np

from clustknn.model import ranker, scoring
from clustknn.model.arrays import Doubles, Flags, Floats, Ints, spans, starts_of
from clustknn.model.candidates import CANDIDATES
from clustknn.model.fitting import Contests, fit_blend, fit_ranking
from clustknn.model.histories import Histories
from clustknn.model.index import UNKNOWN
from clustknn.model.predictor import FIRST_TIME, MID_VISIT, REGIMES, RETURNING
from clustknn.model.profiles import Profiles
from clustknn.model.state import State
from clustknn.model.tables import Tables
from clustknn.model.tally import changes_of
from clustknn.model.timeline import Timeline
from clustknn.settings import ModelSettings

_HELD_SHARE, _HELD_AT_LEAST, _HELD_SHARE_AT_MOST = 0.1, 5000, 0.3
_FEWEST_RATINGS = 500
_STEPS = 32
_STEP_AT_LEAST = 100
_LIKES = np.array([2000, 1000, 400])
_RATINGS = np.array([6000, 2000, 400])
"""How many examples each regime needs."""

_CLOSE_RIVALS, _FAR_STRIDE = 16, 8
"""A like is set against the candidates that the default weights favour, and every eighth of the rest.
One of the latter is an item with no ratings, lest the weights come to favour what they never saw."""


def cut_of(sample: Profiles) -> int | None:
    """The time from which ratings are held out, or `None` where there is too little to rehearse with."""
    times = sample.rows["time"]
    if len(times) < _FEWEST_RATINGS:
        return None
    held = int(max(_HELD_SHARE * len(times), min(_HELD_AT_LEAST, _HELD_SHARE_AT_MOST * len(times))))
    cut = int(np.partition(times, -held)[-held])
    return cut if 2 * (times < cut).sum() >= len(times) else None


def before(sample: Profiles, cut: int) -> Profiles:
    """The users who had ratings before `cut`, as they were then."""
    early = sample.rows["time"] < cut
    sizes = np.add.reduceat(early, sample.starts[:-1], dtype=np.int64)
    return Profiles(sample.users[sizes > 0], starts_of(sizes[sizes > 0]), sample.rows.compress(early))


class Rehearsal:
    """Streams the ratings of `sample` from `cut` on past a `state` that has those before it."""

    def __init__(
        self, settings: ModelSettings, state: State, sample: Profiles, timeline: Timeline, cut: int
    ) -> None:
        self._settings, self._state, self._sample = settings, state, sample
        times = sample.rows["time"]
        late = np.flatnonzero(times >= cut)
        self._late = late[np.argsort(times[late], kind="stable")]
        self._owners = sample.starts.searchsorted(self._late, "right") - 1
        self._sizes = sample.sizes - np.bincount(self._owners, minlength=len(sample.users))
        self._changes = changes_of(sample.users[self._owners], sample.rows[self._late])
        self._items = state.tally.items.find(sample.rows["item"])
        self._lasts = timeline.moments[self._late]
        opens, debuts = self._lasts == timeline.visits[self._late], timeline.debuts[self._late]
        self._regimes = np.where(opens, np.where(debuts, FIRST_TIME, RETURNING), MID_VISIT)

    def fit(self) -> tuple[Doubles, Floats]:
        """The predictor's and the ranker's weights for each regime."""
        fitted, ratings = self._state.fitted, self._changes["rating"]
        guessed = self._draw(np.ones(len(ratings), np.bool_), _RATINGS)
        asked = self._draw(ratings >= self._state.tally.marks[1], _LIKES)
        parts, contests = [], []
        for start, end in pairwise(self._bounds()):
            tables = self._state.view().tables
            self._find_items(start, end)
            parts.append(self._parts(tables, start + np.flatnonzero(guessed[start:end])))
            contests.append(self._contests(tables, start + np.flatnonzero(asked[start:end])))
            self._learn(start, end)

        design, targets = np.concatenate(parts), (ratings[guessed] - fitted.basis.mean) / fitted.basis.spread
        gaps, stakes, regimes = map(np.concatenate, zip(*contests, strict=True))
        gaps *= ranker.columns_without(self._settings.without)
        blend, weights = fitted.blend.copy(), fitted.weights.copy()
        for regime in range(REGIMES):
            own = self._regimes[guessed] == regime
            blend[regime] = fit_blend(design[own], targets[own], blend[regime])
            own = regimes == regime
            weights[regime] = fit_ranking(Contests(gaps[own], stakes[own]), weights[regime])
        return blend, weights

    def _draw(self, eligible: Flags, quotas: Ints) -> Flags:
        """About a quota of the eligible events of each regime."""
        rates = quotas / np.maximum(np.bincount(self._regimes[eligible], minlength=REGIMES), 1)
        draws = np.random.default_rng(self._settings.seed).random(len(eligible))
        return eligible & (draws < rates[self._regimes])

    def _bounds(self) -> list[int]:
        """Where the steps begin and end. The events of one time are in one step, unseen by each other."""
        times = self._changes["time"].copy()
        starts = times.searchsorted(times[:: max(len(times) // _STEPS + 1, _STEP_AT_LEAST)])
        return [*np.unique(starts).tolist(), len(times)]

    def _find_items(self, start: int, end: int) -> None:
        """An item is unknown until the state has learnt of it."""
        self._items[self._late[start:end]] = self._state.tally.items.find(self._changes["item"][start:end])

    def _histories(self, events: Ints) -> Histories:
        """Each event's user, with only the ratings that came strictly before it."""
        sample, tally, owners = self._sample, self._state.tally, self._owners[events]
        first, last, at = sample.starts[owners], self._lasts[events], self._changes["time"][events]
        return Histories(
            sample.rows, self._items, first, last, at, tally.members_of(sample.users[owners]), tally.time
        )

    def _parts(self, tables: Tables, events: Ints) -> Floats:
        histories, items = self._histories(events), self._items[self._late[events]]
        tastes = scoring.tastes_of(tables, histories)
        return scoring.parts_of(tables, histories, tastes, np.arange(len(events)), items)

    def _contests(self, tables: Tables, events: Ints) -> tuple[Floats, Floats, Ints]:
        """The gaps, stakes and regimes of those of these likes whose items were among the candidates."""
        histories, withdrawn = self._histories(events), self._state.catalogue.withdrawn
        reading = scoring.read(tables, histories, self._settings.neighbours)
        candidates = scoring.candidates_for(tables, reading, histories, withdrawn, CANDIDATES)
        candidates[:, -1] = UNKNOWN
        table, regimes = scoring.features_of(tables, reading, candidates), reading.tastes.regimes
        liked = (candidates == self._items[self._late[events], None]) & (candidates != UNKNOWN)
        users, places = np.nonzero(liked)
        order = np.argsort(-ranker.score(table, regimes, tables.fitted.weights)[users])
        far = order[:, _CLOSE_RIVALS + _FAR_STRIDE // 2 :: _FAR_STRIDE]
        rivals = np.hstack([order[:, :_CLOSE_RIVALS], far])
        stakes = ((candidates != UNKNOWN) & ~liked)[users[:, None], rivals].astype(np.float32)
        stakes[:, _CLOSE_RIVALS:] *= _FAR_STRIDE
        rivals[:, -1], stakes[:, -1] = -1, _FAR_STRIDE
        gaps = table[users[:, None], :, rivals] - table[users, :, places][:, None]
        return gaps, stakes, regimes[users]

    def _learn(self, start: int, end: int) -> None:
        sample, tally = self._sample, self._state.tally
        users, counts = np.unique(self._owners[start:end], return_counts=True)
        self._sizes[users] += counts
        users = users[tally.due(sample.users[users], self._sizes[users])]
        sizes = self._sizes[users]
        due = Profiles(
            sample.users[users], starts_of(sizes), sample.rows.take(spans(sample.starts[users], sizes))
        )
        placements = self._state.assign(due, self._settings.algorithm)
        tally.learn(self._changes[start:end])
        tally.place(due, placements)
        self._find_items(start, end)
