"""Folds and measures, on cases small enough to work out by hand."""

from dataclasses import replace

import numpy as np
import pytest

from clustknn.errors import UserError
from clustknn.evaluation.knn.ratings import levels, subset
from clustknn.evaluation.study.folds import Folds
from clustknn.evaluation.study.metrics import expected_utility, top_n
from clustknn.scale import Scale
from tests.study.tables import GAP, table_of, tastes


def triples(table):
    return list(zip(table.user_ids[table.users], table.item_ids[table.items], table.ratings, strict=True))


def test_each_rating_is_tested_once_and_never_trained_on_then():
    table = table_of(tastes(20, 10))
    splits = [tuple(map(triples, Folds.deal(table, 5, seed=0).split(fold))) for fold in range(5)]
    assert sorted(each for _, test in splits for each in test) == sorted(triples(table))
    for train, test in splits:
        assert sorted(train + test) == sorted(triples(table))
        assert abs(len(test) - len(table) / 5) < 1


def test_only_the_newest_rating_of_a_pair_is_dealt():
    table = subset(table_of([[1, 2]]), np.array([0, 1, 0]))
    table = replace(table, ratings=np.array([5.0, 2, 1]), times=np.array([9, 5, 3], "datetime64[ms]"))
    assert sorted(triples(Folds.deal(table, 2, seed=0).table)) == [("u0", "i0", 5), ("u0", "i1", 2)]


def test_folds_follow_the_seed_and_not_the_order_of_the_file():
    table = table_of(tastes(20, 10))
    turned = subset(
        replace(table, user_ids=table.user_ids[::-1], users=19 - table.users), np.arange(len(table))[::-1]
    )
    dealt = triples(Folds.deal(table, 5, seed=0).table)
    assert triples(Folds.deal(turned, 5, seed=0).table) == dealt
    assert triples(Folds.deal(table, 5, seed=1).table) != dealt


def test_too_few_ratings_are_refused():
    with pytest.raises(UserError, match="5 folds need at least 5 ratings, and grid has 2"):
        Folds.deal(table_of([[1, 2]]), 5, seed=0)


def test_precision_recall_and_f1_are_means_over_users():
    test = table_of([[5, 1, 4, 4], [2, 5, GAP, GAP], [1, GAP, GAP, GAP]])
    lists = top_n(test, np.array([4.0, 3, 2, 1, 2, 1, 5]))
    # Their top 3 hold 2 of 3 relevant items, 1 of 1 in a list of 2, and 0 of 0.
    assert lists.precision[2] == pytest.approx((2 / 3 + 1 / 2 + 0) / 3)
    assert lists.recall[2] == pytest.approx((2 / 3 + 1 + 0) / 3)
    assert lists.f1[2] == pytest.approx((2 / 3 + 2 / 3 + 0) / 3)
    assert lists.precision[0] == pytest.approx(1 / 3)


def test_what_is_relevant_follows_the_scale():
    assert top_n(table_of([[4, 7, 8]], scale=(0, 10)), np.zeros(3)).precision[2] == pytest.approx(1 / 3)


@pytest.mark.parametrize(("predicted", "actual", "utility"), [(5, 2, -4), (2, 5, -1), (5, 5, 5), (1.4, 1, 1)])
def test_utility_is_the_papers(predicted, actual, utility):
    grid = np.arange(1.0, 6)
    others = grid[grid != actual]
    total = expected_utility(np.append(others, actual), np.append(others, predicted), grid, m=0)
    assert total == utility + others.sum()


def test_expected_utility_uses_the_m_estimate():
    # Given 0, never seen, each prediction has 1/2. Given 1, predicting 1 has (2 + 1) / (2 + 2).
    expected = (0 * 1 / 2 - 2 * 1 / 2) + (-1 * 1 / 4 + 1 * 3 / 4)
    assert expected_utility(np.ones(2), np.ones(2), np.array([0.0, 1])) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("ratings", "scale", "count"),
    [
        ([1, 2, 5], (1, 5), 5),
        ([3, 3.5], (0.5, 5), 10),
        ([0, 1], (0, 1), 2),
        ([7], (0, 10), 11),
        ([0.37], (-10, 10), 10),
    ],
)
def test_levels_are_the_steps_of_the_scale(ratings, scale, count):
    np.testing.assert_allclose(levels(np.array(ratings, float), Scale(*scale)), np.linspace(*scale, count))
