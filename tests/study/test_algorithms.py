"""The contract that all eight algorithms keep, and the comparators against plain oracles."""

from dataclasses import replace

import numpy as np
import pytest

from clustknn.evaluation.knn.ratings import Biases, hold_out
from clustknn.evaluation.study.algorithms import FIT, Setup
from clustknn.evaluation.study.options import NAMES
from clustknn.evaluation.study.svd import Svd
from clustknn.scale import Scale
from tests.study.tables import GAP, gaps, table_of, tastes

TRAIN, TEST = hold_out(table_of(tastes()), 0.2, seed=0)
AWKWARD = {
    "one rating": [[3, GAP], [GAP, GAP]],
    "all alike": np.full((6, 4), 3.3),
    "one item": [[1], [2], [5], [GAP]],
    "one user": [[1, 2, 5, GAP]],
    "nothing shared": np.where(np.eye(5), 5, GAP),
}


def predict(name, train, users, items):
    return FIT[name](train, Setup(clusters=10)).predict(users, items)


@pytest.mark.parametrize("name", NAMES)
class TestContract:
    def test_it_beats_the_mean(self, name):
        error = np.abs(predict(name, TRAIN, TEST.users, TEST.items) - TEST.ratings).mean()
        assert error < 0.95 * np.abs(TRAIN.ratings.mean() - TEST.ratings).mean()

    def test_an_answer_is_repeatable_and_depends_on_no_other_question(self, name):
        model = FIT[name](TRAIN, Setup(clusters=10))
        every = predict(name, TRAIN, TEST.users, TEST.items)
        np.testing.assert_allclose(model.predict(TEST.users[::-3], TEST.items[::-3]), every[::-3], atol=1e-5)
        assert model.predict(TEST.users[:0], TEST.items[:0]).shape == (0,)

    @pytest.mark.parametrize("grid", AWKWARD.values(), ids=AWKWARD)
    def test_any_pair_gets_a_rating_on_the_scale(self, name, grid):
        users, items = np.indices(np.shape(grid)).reshape(2, -1)
        predicted = predict(name, table_of(grid), users, items)
        assert predicted.shape == users.shape
        assert ((predicted >= 1) & (predicted <= 5)).all()

    @pytest.mark.parametrize("scale", [Scale(0, 1), Scale(-100, 100)], ids=str)
    def test_another_scale_gives_the_same_accuracy(self, name, scale):
        moved = replace(TRAIN, ratings=scale.low + (TRAIN.ratings - 1) / 4 * scale.span, scale=scale)
        back = 1 + 4 * (predict(name, moved, TEST.users, TEST.items) - scale.low) / scale.span
        usual = predict(name, TRAIN, TEST.users, TEST.items)
        assert np.abs(back - TEST.ratings).mean() == pytest.approx(
            np.abs(usual - TEST.ratings).mean(), abs=0.01
        )

    def test_it_finds_nothing_in_noise(self, name):
        train, test = hold_out(table_of(np.random.default_rng(0).integers(1, 6, (100, 50))), 0.5, seed=0)
        assert (
            np.square(predict(name, train, test.users, test.items) - test.ratings).mean()
            > 0.99 * test.ratings.var()
        )


@pytest.mark.parametrize("name", sorted(set(NAMES) - {"baseline", "personality-diagnosis"}))
def test_it_finds_tastes_that_the_baseline_cannot(name):
    ours, base = (
        np.abs(predict(each, TRAIN, TEST.users, TEST.items) - TEST.ratings).mean()
        for each in (name, "baseline")
    )
    assert ours < 0.95 * base


def test_the_baseline_is_a_ridge_regression():
    design = np.hstack((np.eye(120)[TRAIN.users], np.eye(40)[TRAIN.items]))
    exact = np.linalg.solve(
        design.T @ design + 5 * np.eye(160), design.T @ (TRAIN.ratings - TRAIN.ratings.mean())
    )
    biases = Biases.fit(TRAIN)
    np.testing.assert_allclose(np.append(biases.users, biases.items), exact, atol=2e-3)


def test_item_knn_follows_equations_8_and_9():
    grid = tastes(70, 15, known=0.8, whole=False)
    centred = grid - np.nanmean(grid, 1, keepdims=True)

    def similarity(a, b):
        x, y = centred[~np.isnan(grid[:, a] + grid[:, b])][:, [a, b]].T
        return x @ y / np.sqrt((x @ x) * (y @ y)) * min(len(x) / 50, 1)

    def oracle(user, item):
        rated = [(similarity(item, other), rating) for other, rating in enumerate(grid[user]) if rating > 0]
        weights, ratings = np.array(sorted(each for each in rated if each[0] > 0)[-3:]).T
        return weights @ ratings / weights.sum()

    predicted = FIT["item-knn"](table_of(grid), Setup(neighbours=3)).predict(*gaps(grid))
    np.testing.assert_allclose(predicted, list(map(oracle, *gaps(grid))), atol=1e-4)


def test_personality_diagnosis_follows_equations_2_to_4():
    grid, answers = tastes(30, 25), np.arange(1, 5.5, 0.5)

    def gaussian(gap):
        return np.exp(-(gap**2) / (2 * 2.5**2))

    def oracle(user, item):
        same_type = np.nanprod(gaussian(grid[user] - grid), axis=1)
        return answers[np.nansum(same_type * gaussian(answers[:, None] - grid[:, item]), axis=1).argmax()]

    assert predict("personality-diagnosis", table_of(grid), *gaps(grid)).tolist() == list(
        map(oracle, *gaps(grid))
    )


def test_svd_arrives_where_plain_em_does():
    grid = tastes(40, 25, known=0.7)
    table = table_of(grid)
    base = Biases.fit(table).predict(*np.indices(grid.shape))
    low_rank = np.zeros(grid.shape)
    for _ in range(200):
        left, values, right = np.linalg.svd(
            np.where(np.isnan(grid), low_rank, grid - base), full_matrices=False
        )
        low_rank = left[:, :2] * values[:2] @ right[:2]
    predicted = Svd.of_rank(table, 2, seed=0, steps=200).predict(*gaps(grid))
    np.testing.assert_allclose(predicted, np.clip(base + low_rank, 1, 5)[gaps(grid)], atol=1e-3)


def test_plsa_tells_two_types_of_user_apart():
    types = np.array([[1.0, 5] * 15, [5, 1] * 15]).repeat(40, axis=0)
    grid = np.where(np.random.default_rng(0).random(types.shape) < 0.7, types, GAP)
    misses = np.abs(predict("plsa", table_of(grid), *gaps(grid)) - types[gaps(grid)])
    assert misses.mean() < 0.5  # with one type it would be 2
