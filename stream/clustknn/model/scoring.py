"""The steps from users' histories to predictions and lists. Serving, fitting and explaining share them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from clustknn.model import features, neighbours, predictor, ranker
from clustknn.model.arrays import Doubles, Flags, Floats, Ints, Positions
from clustknn.model.candidates import CANDIDATES, Sources, nominate
from clustknn.model.histories import Histories, histories_of, latest_items
from clustknn.model.kernel import composed, kernel
from clustknn.model.predictor import RECALLED, Tastes
from clustknn.model.profiles import Keys, Profiles
from clustknn.model.tables import Tables, traits_for


class Lists(NamedTuple):
    """One row for each user, best first and ties by key. Row `u` is valid up to `sizes[u]`."""

    sizes: Ints
    items: Keys
    scores: Doubles
    predicted: Doubles


class Reading(NamedTuple):
    """What the ranker has made of each of a few users."""

    histories: Histories
    tastes: Tastes
    weights: Floats
    """By user, view and cluster."""
    nearest: Positions


@composed
def histories_in(tables: Tables, profiles: Profiles, at: int, time: int) -> Histories:
    """`at` is the time of the question, and `time` the model's."""
    return histories_of(
        profiles,
        at,
        time,
        tables.item_slots,
        tables.item_keys,
        tables.user_slots,
        tables.user_keys,
        tables.members,
    )


@composed
def tastes_of(tables: Tables, histories: Histories) -> Tastes:
    traits = traits_for(tables, latest_items(histories, RECALLED))
    return predictor.fit_tastes(histories, traits, tables.cells, tables.totals, tables.fitted.basis)


@composed
def parts_of(tables: Tables, histories: Histories, tastes: Tastes, owners: Ints, items: Positions) -> Floats:
    traits = traits_for(tables, items)
    return predictor.pair_parts(histories, tastes, owners, items, traits, tables.fitted.sequels, tables.slots)


@composed
def predict(tables: Tables, histories: Histories, tastes: Tastes, owners: Ints, items: Positions) -> Doubles:
    fitted, parts = tables.fitted, parts_of(tables, histories, tastes, owners, items)
    return predictor.blend(
        parts, owners, tastes.regimes, fitted.blend, fitted.basis, fitted.shifts, tables.marks
    )


@composed
def read(tables: Tables, histories: Histories, clusters: int) -> Reading:
    """Only so many of the nearest `clusters` get a weight."""
    weights = neighbours.cosines(histories, tables.cells, tables.marks)
    return Reading(histories, tastes_of(tables, histories), weights, neighbours.weigh(weights, clusters))


@composed
def candidates_for(tables: Tables, reading: Reading, rated: Histories, barred: Flags, room: int) -> Positions:
    """Neither `rated` nor `barred` items are among them."""
    fitted = tables.fitted
    sources = Sources(
        fitted.sequels, fitted.openers.leaders, tables.leaders, fitted.favourites, tables.reserve, barred
    )
    return nominate(rated, reading.tastes.regimes, reading.nearest, sources, tables.slots, room)


@composed
def features_of(tables: Tables, reading: Reading, candidates: Positions) -> Floats:
    histories, tastes, weights, _ = reading
    table = np.empty((len(candidates), features.FEATURES, candidates.shape[1]), np.float32)
    features.describe_items(
        table, candidates, tables.totals, tables.overall, tables.trends, histories.counted
    )
    features.describe_clusters(
        table, candidates, weights, tables.cells, tables.totals, tables.runs, tables.pool, tables.leanings
    )
    features.take_logs(table)
    features.describe_appeal(table, candidates, tastes.vectors, traits_for(tables, candidates.reshape(-1)))
    features.describe_openers(table, candidates, histories, tables.fitted.openers.strengths)
    features.describe_sequels(table, candidates, histories, tables.fitted.sequels, tables.slots)
    return table


@composed
def scores_of(tables: Tables, reading: Reading, candidates: Positions) -> Doubles:
    return ranker.score(
        features_of(tables, reading, candidates), reading.tastes.regimes, tables.fitted.weights
    )


@kernel
def lists(
    box: Sequence[Tables],
    profiles: Profiles,
    at: int,
    time: int,
    n: int,
    barred: Flags,
    clusters: int,
    personal: bool,
) -> tuple[Ints, Keys, Doubles, Doubles]:
    """The fields of `Lists`, by all the steps in one call. Unless `personal`, users rank as strangers."""
    tables = box[0]
    own, keys = histories_in(tables, profiles, at, time), tables.item_keys
    rows, positions, first, last, times, members, counted = own
    known = Histories(rows, positions, first, last if personal else first, times, members, counted)
    reading = read(tables, known, clusters)
    candidates = candidates_for(tables, reading, own, barred, max(CANDIDATES, min(n, len(tables.reserve))))
    scores = scores_of(tables, reading, candidates)
    sizes, items, chosen = ranker.best(scores, candidates, keys, n)
    ranker.to_chances(chosen, sizes, scores, candidates)

    owners, listed = np.empty(items.size, np.int64), np.empty(items.shape, np.int64)
    for user in range(len(items)):
        for place in range(n):
            owners[user * n + place], listed[user, place] = user, keys[items[user, place]]
    tastes = reading.tastes if personal else tastes_of(tables, own)
    return sizes, listed, chosen, predict(tables, own, tastes, owners, items.reshape(-1)).reshape(items.shape)
