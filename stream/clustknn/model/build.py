"""Building a snapshot: cluster a sample, fit weights on it, then assign and count everyone else."""

import copy
from collections.abc import Iterable

import numpy as np
from scipy.sparse import csr_array

from clustknn.model import median, neighbours, placement, ranker, rehearsal
from clustknn.model.arrays import Doubles, Floats
from clustknn.model.bisecting import bisect
from clustknn.model.live import Model
from clustknn.model.openers import Openers
from clustknn.model.profiles import Profiles
from clustknn.model.sequels import Sequels
from clustknn.model.state import Description, State
from clustknn.model.tables import Fitted
from clustknn.model.tally import COUNT, Tally
from clustknn.model.timeline import Timeline
from clustknn.model.traits import Basis
from clustknn.scale import MILLI
from clustknn.settings import ModelSettings

SAMPLE_USERS = 100_000
SAMPLE_RATINGS = 4_000_000

_USERS_PER_CLUSTER = 5
"""While users are few, there are no more clusters than gives each this many."""

_LEAST_SPREAD = 0.05
"""As a share of the scale. It stands in for the ratings' standard deviation when all are alike."""

_ENOUGH_RATINGS = 2**20
"""To tell how ratings are spread over the scale."""


def build(
    settings: ModelSettings,
    sample: Profiles,
    others: Iterable[Profiles] = (),
    descriptions: Iterable[Description] = (),
) -> Model:
    """Clusters and weights come from `sample`. The `others` are read once, and join the nearest clusters."""
    if not sample.sizes.all():
        sample = sample.take(np.flatnonzero(sample.sizes))
    studied = _study(settings, sample) if len(sample.users) else Model.empty(settings).state
    tally = studied.tally
    for page in others:
        if tally is studied.tally:
            # Users are placed by the sample's own centroids, which the axes of taste were fitted to.
            tally = copy.deepcopy(tally)
        due = page.take(tally.due(page.users, page.sizes))
        tally.count(page)
        tally.place(due, studied.assign(due, settings.algorithm))
    state = State(tally, studied.fitted)
    state.describe(descriptions)
    return Model(settings, state)


def _study(settings: ModelSettings, sample: Profiles) -> State:
    timeline = Timeline.of(sample)
    # The rehearsal comes first, so that its model is gone before the real one needs the memory.
    rehearsed = _rehearse(settings, sample, timeline)
    state = _draft(settings, sample, timeline)
    if rehearsed:
        state.fitted = state.fitted._replace(blend=rehearsed[0], weights=rehearsed[1])
    return state


def _rehearse(settings: ModelSettings, sample: Profiles, timeline: Timeline) -> tuple[Doubles, Floats] | None:
    if settings.algorithm != "clustknn" or (cut := rehearsal.cut_of(sample)) is None:
        return None
    past = rehearsal.before(sample, cut)
    understudy = _draft(settings, past, Timeline.of(past))
    return rehearsal.Rehearsal(settings, understudy, sample, timeline, cut).fit()


def _draft(settings: ModelSettings, sample: Profiles, timeline: Timeline) -> State:
    """A model of the sample alone, with default weights."""
    users, ratings = len(sample.users), sample.rows["rating"].copy()
    spread = max(float(ratings.std()), _LEAST_SPREAD * settings.scale.span * MILLI)
    tally = Tally(settings.scale, min(settings.clusters, users, max(2, users // _USERS_PER_CLUSTER)))
    items = tally.count(sample)
    plain, keys = Fitted.plain(tally), tally.items.keys[: tally.items.end]

    placements = placement.offsets(sample.starts, sample.rows, items, tally.totals, plain.basis.mean)
    values = placement.unit_vectors(
        sample.starts, sample.rows, placement.PRESENCE[settings.algorithm], spread
    )
    vectors = csr_array((values, items, sample.starts), (users, len(keys)))
    placements["cluster"] = bisect(vectors, tally.centroids.clusters, settings.seed)
    tally.centroids.expect(tally.totals[: len(keys), COUNT])
    tally.place(sample, placements)

    low, _, high = tally.marks.tolist()
    fitted = plain._replace(
        basis=plain.basis._replace(spread=spread),
        shifts=median.shifts(ratings[:: len(ratings) // _ENOUGH_RATINGS + 1], low, high),
        weights=plain.weights * ranker.columns_without(settings.without),
    )
    if "clusters" not in settings.without:
        fitted = fitted._replace(basis=Basis.fit(tally, spread), favourites=neighbours.favourites(tally))
    if "sequels" not in settings.without:
        fitted = fitted._replace(sequels=Sequels.of(sample.starts, items, timeline, keys))
    if "openers" not in settings.without:
        fitted = fitted._replace(openers=Openers.of(items, timeline, keys))
    return State(tally, fitted)
