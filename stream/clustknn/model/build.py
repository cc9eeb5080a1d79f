"""Building a snapshot: cluster a sample, fit weights on it, then assign and count everyone."""

from collections.abc import Iterable

import numpy as np
from scipy.sparse import csr_array

from clustknn.model import neighbours, predictor, ranker
from clustknn.model.bisecting import bisect
from clustknn.model.live import Fitted, Model, changes_of
from clustknn.model.profiles import PLACEMENT, Keys, Profiles
from clustknn.model.sequels import Sequels
from clustknn.model.tally import Tally
from clustknn.model.traits import Basis
from clustknn.settings import ModelSettings

SAMPLE_USERS = 100_000
SAMPLE_RATINGS = 4_000_000


def build(
    settings: ModelSettings,
    sample: Profiles,
    pages: Iterable[Profiles],
    descriptions: Iterable[tuple[int, Keys, bool]] = (),
) -> Model:
    sample = sample.take(np.flatnonzero(sample.sizes))
    users = len(sample.users)
    if not users:
        model = Model.empty(settings)
        for page in pages:
            model.learn(changes_of(page))
    else:
        k = min(settings.clusters, users, max(2, users // 4))
        tally = Tally(settings.scale, k)
        items = tally.add_items(sample.rows["item"])
        tally.learn(changes_of(sample))
        ratings, sizes, starts = sample.rows["rating"].astype(float), sample.sizes, sample.starts
        spread = max(ratings.std(), settings.scale.span * 50)
        excess = ratings - ratings.mean()
        bias = np.bincount(items, excess) / (np.bincount(items) + 5)
        placements = np.zeros(users, PLACEMENT)
        placements["offset"] = np.add.reduceat(excess - bias[items], starts[:-1]) / (sizes + 4)
        values = (ratings - np.repeat(np.add.reduceat(ratings, starts[:-1]) / sizes, sizes)) / spread
        values += settings.algorithm == "clustknn"
        values /= np.repeat(np.sqrt(np.add.reduceat(values**2, starts[:-1])) + 1e-9, sizes)
        placements["cluster"] = bisect(csr_array((values, items, starts)), k, settings.seed)
        tally.place(sample, placements)
        keys = tally.items.keys[: tally.items.end]
        sequels = Sequels.count(starts, sample.rows["time"].copy(), items, keys)
        favourites = neighbours.favourites(
            tally.centroids.cells,
            np.argsort(-tally.totals[: len(keys), 0], kind="stable").astype(np.int32),
            keys,
            256,
        )
        fitted = Fitted(
            Basis.fit(tally, spread), sequels, favourites, predictor.DEFAULT_BLEND, ranker.Head.default()
        )
        guide = Model(settings, tally, fitted)
        final = Tally(settings.scale, k)
        final.add_items(keys[1:])
        for page in pages:
            page = page.take(np.flatnonzero(page.sizes))
            final.learn(changes_of(page))
            chosen = tally.members[tally.users.find(page.users)][["cluster", "offset"]].astype(PLACEMENT)
            due, fresh = guide.placements(page)
            chosen[due] = fresh
            final.place(page, chosen)
        model = Model(settings, final, fitted)
    for description in descriptions:
        model.describe(*description)
    return model
