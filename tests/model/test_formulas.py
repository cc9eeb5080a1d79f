"""The kernels against their formulas, written out in plain Python."""

import math
from collections import Counter, defaultdict
from statistics import fmean

import numpy as np
import pytest

from clustknn.model import features as f
from clustknn.model import predictor, scoring
from clustknn.model.live import VISIT_GAP
from clustknn.model.openers import DEBUT, RETURN
from clustknn.model.sequels import BEFORE, BESIDE, LATER, LINK_UNIT, NEXT, RELATIONS
from clustknn.model.timeline import Timeline
from clustknn.model.traits import BIAS, FIRST_AXIS
from tests.model.world import STRANGER, shop

USER = 7


def features_of(world, user, items, at=None):
    return scoring.features_of(
        world.state.view().tables,
        world.reading(user, at),
        np.array([[world.position(item) for item in items]], np.int32),
    )[0]


def rated_items(world):
    return sorted({item for rated in world.ratings.values() for item in rated})


def ages_of(world):
    """The age of each (user, item)."""
    pairs = [(user, item) for user in sorted(world.ratings) for item, _, _ in world.history(user)]
    return dict(zip(pairs, Timeline.of(world.profiles()).ages.tolist(), strict=True))


def links_of(world, item):
    starts, neighbours, links = world.state.fitted.sequels
    own = slice(*starts[world.position(item) :][:2])
    return dict(
        zip(world.state.tally.items.keys[neighbours[own]].tolist(), links[own] * LINK_UNIT, strict=True)
    )


@pytest.mark.parametrize("neighbours", [1, 3, 30])
def test_classic_is_the_papers_prediction(neighbours):
    world = shop(users=120, items=200, algorithm="clustknn-classic", clusters=24, neighbours=neighbours)
    centroids = defaultdict(dict)
    for (item, cluster), rows in world.cells().items():
        centroids[cluster][item] = fmean(rating / 1000 for rating, _ in rows)

    def expected(user, target):
        own = {item: rating / 1000 for item, _, rating in world.history(user)}
        mean, votes = fmean(own.values()), []
        for centroid in centroids.values():
            level = fmean(centroid.values())
            pairs = [(own[item] - mean, centroid[item] - level) for item in own if item in centroid]
            norm = math.sqrt(sum(a * a for a, _ in pairs) * sum(b * b for _, b in pairs))
            if target in centroid and norm and (weight := sum(a * b for a, b in pairs) / norm) > 0:
                votes.append((weight, centroid[target] - level))
        votes = sorted(votes, reverse=True)[:neighbours]
        shift = sum(w * vote for w, vote in votes) / sum(w for w, _ in votes) if votes else 0
        return min(max(mean + shift, 1), 5)

    for user in 0, 1, 2:
        assert world.predict(user, *range(205)) == pytest.approx(
            [expected(user, i) for i in range(205)], abs=1e-3
        )
    rest = [item for item in range(200) if item not in world.ratings[0]]
    assert world.predict(0, *world.recommend(0, 30)) == sorted(world.predict(0, *rest), reverse=True)[:30]


@pytest.fixture(scope="module")
def untagged():
    world = shop(users=120, items=200, clusters=24)
    world.descriptions.clear()
    return world.recluster()


def plain_traits(world, item, without=None):
    """The item's bias and axes. `without` is a member whose rating is taken out of their cluster."""
    mean, spread, _, axes = world.state.fitted.basis
    cells = {
        cluster: [r - offset for r, offset in rows]
        for (i, cluster), rows in world.cells().items()
        if i == item
    }
    excesses = [rating - mean for ratings in cells.values() for rating in ratings]
    bias = expected = sum(excesses) / (len(excesses) + 5)
    if without is not None:
        cluster, offset = world.member(without)
        cells[cluster].remove(own := world.ratings[without][item][1] - offset)
        bias = (sum(excesses) - (own - mean)) / (len(excesses) - 1 + 5)
    vector = sum(
        axes[c] * sum(r - mean - expected for r in ratings) / (len(ratings) + 10)
        for c, ratings in cells.items()
    )
    return bias / spread, vector[FIRST_AXIS:] / spread


def test_traits_project_the_centroids_shrunk_residuals(untagged):
    for item in rated_items(untagged)[::15]:
        bias, vector = plain_traits(untagged, item)
        traits = untagged.traits[untagged.position(item)]
        np.testing.assert_allclose([traits[BIAS], *traits[FIRST_AXIS:]], [bias, *vector], atol=1e-4)


def test_taste_is_a_ridge_fit_on_traits_without_the_users_own_ratings(untagged):
    (mean, spread, _, _), history = untagged.state.fitted.basis, untagged.history(USER)[::-1]
    design = untagged.traits[[untagged.position(item) for item, _, _ in history]].astype(float)
    for row, (item, _, _) in zip(design, history, strict=True):
        row[BIAS], row[FIRST_AXIS:] = plain_traits(untagged, item, without=USER)
    residuals = np.array([(rating - mean) / spread for _, _, rating in history]) - design[:, BIAS]
    level = residuals.sum() / (len(history) + 4)
    gram, pull = design.T @ design + 10 * np.eye(design.shape[1]), design.T @ (residuals - level)
    # Three steps of conjugate gradients find the best vector in the span of these three.
    span = np.linalg.qr(np.column_stack([pull, gram @ pull, gram @ gram @ pull])).Q
    taste = span @ np.linalg.solve(span.T @ gram @ span, span.T @ pull)
    errors, fading = residuals - level - design @ taste, 0.85 ** np.arange(len(history))

    tastes = untagged.reading(USER).tastes
    np.testing.assert_allclose(tastes.vectors[0], taste, atol=1e-3)
    np.testing.assert_allclose(tastes.vectors[0], np.linalg.solve(gram, pull), atol=0.05)
    assert tastes.parts[0, predictor.USER] == pytest.approx(level, abs=1e-4)
    assert tastes.parts[0, predictor.RECENT_ERRORS] == pytest.approx(
        fading @ errors / (fading.sum() + 1), abs=1e-3
    )


def test_a_prediction_is_the_blend_of_its_parts(untagged):
    state, item = untagged.state, 1
    tastes, traits, fitted = (
        untagged.reading(USER).tastes,
        untagged.traits[untagged.position(item)],
        state.fitted,
    )
    errors = dict(zip([row[0] for row in untagged.history(USER)[::-1]], tastes.errors[0], strict=False))
    nearby = [
        (links.sum() ** 2, errors[i])
        for i, links in list(links_of(untagged, item).items())[:64]
        if i in errors
    ]
    parts = tastes.parts[0].copy()
    parts[predictor.ITEM], parts[predictor.TASTE] = traits[BIAS], traits @ tastes.vectors[0]
    parts[predictor.NEARBY] = sum(w * error for w, error in nearby) / (sum(w for w, _ in nearby) + 50)
    mean = np.clip(
        fitted.basis.mean + fitted.basis.spread * (fitted.blend[tastes.regimes[0]] @ parts), 1000, 5000
    )
    leant = mean + np.interp(mean, np.linspace(1000, 5000, len(fitted.shifts)), fitted.shifts)
    assert nearby
    assert untagged.predict(USER, item) == pytest.approx([leant / 1000], abs=1e-4)


def test_regimes_turn_at_the_visit_gap(settled):
    last = settled.history(USER)[-1][1]
    assert settled.reading(USER, last + VISIT_GAP - 1).tastes.regimes == [predictor.MID_VISIT]
    assert settled.reading(USER, last + VISIT_GAP).tastes.regimes == [predictor.RETURNING]
    assert settled.reading(STRANGER).tastes.regimes == [predictor.FIRST_TIME]


def test_age_is_the_share_of_later_ratings(settled):
    times = settled.profiles().rows["time"]
    np.testing.assert_allclose(
        list(ages_of(settled).values()), (times > times[:, None]).mean(axis=1), atol=0.01
    )


@pytest.mark.parametrize("item", [0, 40, 151])
def test_links_are_log_chances_of_each_relation(settled, item):
    weights = {pair: 2 ** (-3 * age) for pair, age in ages_of(settled).items()}
    unit, mass, sums = fmean(weights.values()), 15, defaultdict(lambda: np.zeros(RELATIONS))
    for user in (user for user, rated in settled.ratings.items() if item in rated):
        history, weight = settled.history(user), weights[user, item] / unit
        moments, place = sorted({time for _, time, _ in history}), [row[0] for row in history].index(item)
        mass += weight
        for there, (other, time, _) in enumerate(history):
            if there != place and -8 <= there - place <= 16:
                apart = moments.index(time) - moments.index(history[place][1])
                relation = BEFORE if apart < 0 else {0: BESIDE, 1: NEXT}.get(apart, LATER)
                sums[other][relation] += weight * 0.9 ** (abs(there - place) - 1)
    links = links_of(settled, item)
    closeness = {other: row[[BEFORE, BESIDE, NEXT, LATER]] @ [0.5, 0.5, 2, 1] for other, row in sums.items()}
    assert [closeness[other] for other in links] == pytest.approx(
        sorted(closeness.values())[::-1][:128], rel=1e-4
    )
    for other, link in links.items():
        np.testing.assert_allclose(link, np.log1p(sums[other] / mass / 0.01), atol=0.51 * LINK_UNIT)


def test_sequel_features_average_links_by_range(settled):
    history, items = settled.history(USER)[::-1], range(0, 400, 7)
    ranges = defaultdict(list)
    for item, time, _ in history:
        back = [row[1] for row in history].index(time)
        ranges[sum(back >= end for end in (1, 3, 7, 15))].append(links_of(settled, item))
    expected = np.zeros((f.RANGES, RELATIONS, len(items)))
    for reach, sources in ranges.items():
        expected[reach] = np.mean(
            [[links.get(i, [0] * RELATIONS) for i in items] for links in sources], axis=0
        ).T
    table = features_of(settled, USER, items)[f.SEQUEL :]
    np.testing.assert_allclose(table.reshape(expected.shape), expected, atol=1e-5)


def test_openers_count_the_first_ratings_of_visits(settled):
    ages, counts, items = ages_of(settled), Counter(), range(30)
    for user in settled.ratings:
        history = settled.history(user)
        for item, time, _ in history:
            debut = time - history[0][1] < VISIT_GAP
            depth = sum(time - VISIT_GAP < earlier < time for _, earlier, _ in history)
            counts[item, DEBUT if debut else RETURN] += 0.8**depth * 2 ** (-10 * ages[user, item])
    debuts, returns = (np.log1p([2 * counts[item, kind] for item in items]) for kind in (DEBUT, RETURN))
    last = settled.history(USER)[-1][1]
    for user, at, expected in (
        (STRANGER, last, [debuts, 0 * debuts]),
        (USER, last + VISIT_GAP, [returns, returns]),
        (USER, last, [0.9**12 * returns, returns]),
    ):
        np.testing.assert_allclose(
            features_of(settled, user, items, at)[[f.OPENER, f.STAPLE]], expected, atol=1e-4
        )


def test_lift_compares_the_nearest_clusters_with_chance(untagged):
    counts = np.zeros((200, 24))
    for cell, rows in untagged.cells().items():
        counts[cell] = len(rows)
    items, own = rated_items(untagged)[::5], np.eye(24)[untagged.member(USER)[0]]
    table, latest = features_of(untagged, USER, items), [row[0] for row in untagged.history(USER)[::-1]]
    says = np.interp([row[2] for row in untagged.history(USER)[::-1]], (1000, 3000), (0.2, 1))
    for view, fading in enumerate([np.ones(24), 0.8 ** np.arange(16)]):
        cosines = (
            (fading * says[: len(fading)])
            @ (counts[latest[: len(fading)]] - own)
            / np.linalg.norm(counts, axis=0)
        )
        weights = (cosines / cosines.max()) ** 4 * (cosines >= np.sort(cosines)[-20])
        chance = counts[items].sum(axis=1) * (weights @ counts.sum(axis=0)) / counts.sum()
        np.testing.assert_allclose(
            table[f.LIFT + view], np.log((counts[items] @ weights + 1) / (chance + 1)), atol=1e-3
        )


def test_item_features_are_logs_of_smoothed_counts(settled):
    ratings = [(item, rating) for user in settled.ratings for item, _, rating in settled.history(user)]
    counts, likes = Counter(i for i, _ in ratings), Counter(i for i, rating in ratings if rating >= 4000)
    usual, items = (likes.total() + 1) / (counts.total() + 2), range(0, 400, 9)
    trends = settled.trends[[settled.position(item) for item in items]]
    expected = [
        [counts[item] + 1, *(trend + 0.5), (likes[item] / usual + 5) / (counts[item] + 5)]
        for item, trend in zip(items, trends, strict=True)
    ]
    np.testing.assert_allclose(features_of(settled, USER, items)[: f.LIFT].T, np.log(expected), atol=2e-4)


def test_scores_are_a_softmax_of_weighted_features(untagged):
    items = [item for item in rated_items(untagged) if item not in untagged.ratings[USER]]
    regime = untagged.reading(USER).tastes.regimes[0]
    odds = np.exp(untagged.state.fitted.weights[regime] @ features_of(untagged, USER, items))
    lists = untagged.model.recommend(untagged.profiles(USER), len(items), untagged.now)
    assert dict(zip(lists.items[0], lists.scores[0], strict=True)) == pytest.approx(
        dict(zip(items, odds / odds.sum(), strict=True)), rel=1e-3
    )
