import doctest
import gc
import math
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest

from clustknn import Recommender, limits, recommender
from clustknn.datasets.sources import load


def ids(recommendations):
    return [each.item_id for each in recommendations]


def columns(table, rows=slice(None)):
    return (
        table.user_ids[table.users[rows]],
        table.item_ids[table.items[rows]],
        table.ratings[rows],
        table.times[rows],
    )


@pytest.fixture
def rec():
    return Recommender(scale=(1, 5))


def test_the_example_in_the_docstring():
    assert doctest.testmod(recommender) == (0, 3)


def test_an_integer_and_its_text_are_one_id_but_a_leading_zero_is_another(rec):
    rec.rate(1, 7, 5)
    assert (rec.ratings("1"), rec.ratings(np.int64(1)), rec.ratings("01")) == ({"7": 5}, {"7": 5}, {})


def test_a_second_rating_replaces_the_first_in_the_sums_too(rec):
    rec.rate("u", "i", 5)
    rec.recluster()
    rec.rate("u", "i", 1)
    assert rec.ratings("u") == {"i": 1}
    assert rec.model.state.tally.centroids.entries()["count"].tolist() == [1]


def test_the_newest_time_stands_within_one_batch(rec):
    rec.rate_many(["u"] * 3, ["i"] * 3, [3, 2, 1], [3, 2, 1])
    assert rec.ratings("u") == {"i": 3}


def test_a_late_rating_does_not_undo_an_unrate_or_a_forget(rec):
    rec.unrate("u", "i", timestamp=2)
    rec.forget("v", timestamp=2)
    assert rec.ratings("u") == {}
    rec.rate_many(["u", "v", "v", "v"], ["i", "i", "j", "k"], [5] * 4, [1, 1, 2, 3])
    assert (rec.ratings("u"), rec.ratings("v")) == ({}, {"k": 5})


def test_calls_in_one_millisecond_take_effect_in_their_order(rec):
    for item in map(str, range(50)):
        rec.rate("u", "before", 5)
        rec.forget("u")
        rec.rate("u", item, 5)
        assert rec.ratings("u") == {item: 5}


def test_many_forgets_erase_nothing_that_comes_later(rec):
    for user in range(5000):
        rec.forget(user)
    rec.rate(4999, "a", 4, timestamp=time.time() + 0.002)
    assert rec.ratings(4999) == {"a": 4}


def test_constant_ratings_and_a_rating_of_zero_give_finite_answers():
    rec = Recommender(scale=(0, 10))
    rec.rate_many(["flat"] * 5 + ["zero", "other"], [*"abcde", "a", "z"], [3.3] * 5 + [0, 10])
    rec.recluster()
    assert rec.ratings("zero") == {"a": 0}
    assert "a" not in ids(rec.recommend("zero"))
    assert all(
        math.isfinite(each.score) and 0 <= each.predicted_rating <= 10 for each in rec.recommend("flat")
    )
    assert rec.predict("zero", "b") < rec.predict("other", "b")


@pytest.mark.parametrize("clustered", [False, True])
def test_a_list_is_as_full_as_the_unrated_items_allow(rec, clustered):
    rec.rate_many(["all"] * 5 + ["two"] * 2, [*"abcde", *"ab"], [5, 5, 2, 2, 2, 5, 5])
    if clustered:
        rec.recluster()
    assert sorted(ids(rec.recommend("two", n=3))) == ["c", "d", "e"]
    assert rec.recommend("all", n=10) == rec.recommend("two", n=0) == []
    assert len(rec.recommend("stranger", n=10**9)) == 5


def test_an_empty_recommender_answers(rec):
    rec.recluster()
    assert (rec.recommend("u"), rec.recommend_many([]), rec.predict("u", "i")) == ([], [], 3)


@pytest.mark.parametrize("kind", [list, np.array, pl.Series])
def test_columns_of_any_kind_give_the_same_ratings(rec, kind):
    rec.rate_many(kind([1, 1]), kind(["a", "b"]), kind([4.5, 2.0]), kind([20, 10]))
    assert list(rec.ratings(1).items()) == [("b", 2), ("a", 4.5)]


@pytest.mark.parametrize(
    "moment",
    [1e9, 10**12, "2001-09-09T01:46:40Z", datetime.fromtimestamp(1e9, UTC), np.datetime64(10**9, "s")],
)
def test_times_of_any_kind_mean_the_same(rec, moment):
    rec.rate("u", "i", 3, moment)
    rec.rate_many(["u"], ["j"], [3], [moment])
    assert rec.model.time == 10**12


@pytest.mark.parametrize(
    "bad",
    [
        *({"ratings": [4, value]} for value in (6, math.nan, True, None, "4", 10**400)),
        *({"users": [1, value]} for value in (1.0, True, None, "", "x" * 257)),
        *({"timestamps": [5, value]} for value in (0, -1, math.nan, 1e15, True, datetime(2001, 1, 1))),
        {"timestamps": np.array([5, math.nan])},
        {"timestamps": np.array(["2001", "NaT"], "datetime64[s]")},
        {"ratings": np.array([True, True])},
        {"users": np.array([1.0, 2.0])},
        {"users": "ab"},
        {"items": ["a"]},
    ],
    ids=str,
)
def test_a_bad_column_raises_and_applies_nothing(rec, bad):
    with pytest.raises(ValueError):  # noqa: PT011
        rec.rate_many(**{"users": [1, 1], "items": ["a", "b"], "ratings": [4, 4], "timestamps": None} | bad)
    assert rec.ratings(1) == {}


@pytest.mark.parametrize(
    "given",
    [
        {"scale": (5, 1)},
        {"scale": 5},
        {"scale": (0, math.inf)},
        {"clusters": 0},
        {"algorithm": "svd"},
        {"recluster_interval": "1h"},
    ],
)
def test_a_bad_setting_is_named(given):
    with pytest.raises(ValueError, match=next(iter(given))):
        Recommender(**{"scale": (1, 5)} | given)


def test_the_call_that_would_pass_a_limit_is_the_one_that_raises(rec, monkeypatch):
    monkeypatch.setattr(limits, "ITEMS_PER_USER", 5)
    for item in range(5):
        rec.rate("u", item, 3)
        rec.rate("other", 0, 1 + item)
    with pytest.raises(ValueError, match="at most 5 items"):
        rec.rate("u", "one more", 3)
    with pytest.raises(ValueError, match="at most 5 items"):
        rec.rate_many(["other", "u"], ["a", "b"], [3, 3])
    assert (len(rec.ratings("u")), rec.ratings("other")) == (5, {"0": 5})


def test_many_at_once_equals_one_by_one_and_clustering_happens_by_itself(rec):
    rec.rate_many(*columns(table := load("synthetic"), slice(5000)))
    assert len(rec.model.cluster_sizes()) > 1
    users = [*table.user_ids[table.users[:400:80]], "stranger", table.user_ids[table.users[0]]]
    items = table.item_ids[: len(users)]
    assert list(map(ids, rec.recommend_many(users))) == [ids(rec.recommend(user)) for user in users]
    assert rec.predict_many(users, items) == pytest.approx(list(map(rec.predict, users, items)), abs=1e-4)


def test_history_may_come_before_during_or_after_live_events():
    table, results = load("synthetic"), []
    history, live = np.split(table.times.argsort(kind="stable")[:6000], [5000])
    for parts in (history, live), (live[:500], history, live[500:]), (live, history):
        rec = Recommender(scale=table.scale)
        for part in parts:
            rec.rate_many(*columns(table, part))
        rec.recluster()
        profiles = [list(rec.ratings(user).items()) for user in table.user_ids]
        results.append((profiles, ids(rec.recommend("stranger", 20)), ids(rec.recommend(table.user_ids[0]))))
    assert results[0] == results[1] == results[2]


def test_the_garbage_collector_stays_on_when_another_thread_resumes_it_in_mid_call(rec, monkeypatch):
    rec.rate("u", "i", 3)
    with monkeypatch.context() as patch:
        patch.setattr(gc, "isenabled", lambda: False)
        rec.recommend("v")
    assert gc.isenabled()


def test_threads_may_share_one(rec):
    def visit(user):
        for item in range(60):
            rec.rate(user, item, 1 + item % 5)
            assert str(item) not in ids(rec.recommend(user))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(visit, range(4)))
    assert [len(rec.ratings(user)) for user in range(4)] == [60] * 4


@pytest.mark.parametrize("scale", [(1, 5), (0, 1), (-1000, 1000)])
@pytest.mark.parametrize("algorithm", ["clustknn", "clustknn-classic"])
def test_answers_stay_numbers_when_a_snapshot_saw_only_one_rating_value(scale, algorithm):
    """Newcomers with a rating or two are then far out, and their taste is solved in the first step."""
    for seed in range(25):
        random, rec = np.random.default_rng(seed), Recommender(scale, algorithm=algorithm)
        rec.rate_many(range(10), np.arange(10) % 3, [scale[seed % 2]] * 10, range(1, 11))
        rec.recluster()
        ratings = random.choice(np.linspace(*scale, 5), 15)
        rec.rate_many(random.integers(10, 25, 15), random.integers(5, size=15), ratings, range(11, 26))
        predicted = rec.predict_many(range(25), [0] * 25)
        assert ((scale[0] <= predicted) & (predicted <= scale[1])).all()
        for listed in rec.recommend_many(range(25)):
            assert all(each.item_id and np.isfinite(each[1:]).all() for each in listed)
