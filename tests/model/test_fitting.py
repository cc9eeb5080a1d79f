"""Weights follow the data, and come only from events that the features had not seen."""

import random

import numpy as np
import pytest
from scipy.optimize import minimize

from clustknn.model import features, fitting, predictor, ranker
from clustknn.model.tally import COUNT
from clustknn.settings import SIGNALS
from tests.model.world import MINUTE, START, World, shop


def stream(next_item, users=300, each=12, step=MINUTE):
    """Users who come one after another. `next_item(chance, last)` chooses; ratings are noise."""
    world, chance = World(clusters=30), random.Random(0)
    for user in range(users):
        item = chance.randrange(150)
        for n in range(each):
            item = next_item(chance, item)
            world.ratings[user][item] = START + user * 20 * MINUTE + n * step, chance.randint(1, 5) * 1000
    return world.recluster()


def anything(chance, _):
    return chance.randrange(150)


def successor(_, last):
    return (last + 1) % 150


def test_ranking_weights_minimise_the_penalised_softmax_loss():
    random = np.random.default_rng(0)
    rivals = random.normal(size=(3000, 9, 3))
    liked = (rivals @ [2, -1, 0] + random.gumbel(size=(3000, 9))).argmax(axis=1)
    gaps, stakes = rivals - rivals[np.arange(3000), liked][:, None], np.arange(9) != liked[:, None]
    default = np.full(3, 0.5, np.float32)
    prior = 30 * ((gaps[stakes] ** 2).mean(axis=0) / 2 + 0.5)
    best = minimize(
        lambda w: np.log(np.exp(gaps @ w).sum(axis=1)).sum() + prior @ (w - default) ** 2 / 2, np.zeros(3)
    )
    fitted = fitting.fit_ranking(
        fitting.Contests(gaps.astype(np.float32), stakes.astype(np.float32)), default
    )
    np.testing.assert_allclose(fitted, best.x, atol=0.04)


def test_the_blend_moves_from_its_default_as_examples_come():
    parts, default, truth = (
        np.random.default_rng(0).normal(size=(9000, 2)).astype(np.float32),
        np.ones(2),
        [3, -1],
    )
    for examples, expected, tolerance in (0, default, 0), (2, default, 0.1), (9000, truth, 0.01):
        fitted = fitting.fit_blend(parts[:examples], parts[:examples] @ truth, default)
        np.testing.assert_allclose(fitted, expected, atol=tolerance)


def test_little_data_keeps_the_default_weights():
    state = stream(anything, users=20).state
    assert np.array_equal(state.fitted.weights, ranker.default_weights(state.tally.overall[COUNT]))


def test_noise_earns_the_personal_signals_nothing():
    """Had the features seen the events that they are fitted on, these weights would rise instead."""
    fitted, regime = stream(anything, users=1200).state.fitted, predictor.MID_VISIT
    for signal in "clusters", "sequels":
        columns = ranker.COLUMNS[signal]
        assert (
            fitted.weights[regime, columns].sum()
            < 0.6 * ranker.default_weights(12_000)[regime, columns].sum()
        )
    assert fitted.blend[regime, predictor.TASTE] < 0.8 * predictor.DEFAULT_BLEND[regime, predictor.TASTE]


def test_an_order_that_users_follow_is_learnt():
    world = stream(successor)
    for item in 70, 71, 72:
        world.rate(5000, item, 4, world.model.time + MINUTE)
    assert world.recommend(5000, 1) == [73]


def test_ratings_given_at_once_are_no_examples_for_each_other():
    fitted = stream(successor, step=0).state.fitted
    moved = (fitted.blend != predictor.DEFAULT_BLEND).any(axis=1)
    assert np.flatnonzero(moved).tolist() == [predictor.FIRST_TIME]


def test_an_item_without_ratings_does_not_lead_where_all_are_equally_popular():
    world = stream(anything, each=40)
    world.describe(999)
    assert not any(999 in world.recommend(user, 10) for user in range(0, 300, 10))


@pytest.mark.parametrize("signal", SIGNALS)
def test_a_signal_can_be_left_out(signal):
    weights = shop(without={signal}).state.fitted.weights
    assert np.flatnonzero(~weights.any(axis=0)).tolist() == ranker.COLUMNS[signal]


def test_every_feature_belongs_to_one_signal():
    assert sorted(column for signal in SIGNALS for column in ranker.COLUMNS[signal]) == [
        *range(features.FEATURES)
    ]
