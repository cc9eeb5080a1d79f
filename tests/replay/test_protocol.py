"""The order of events, what a contender may know when it is asked, and the figures."""

import math
from dataclasses import asdict, replace

import numpy as np
import pytest

from clustknn.datasets.synthetic import generate
from clustknn.errors import UserError
from clustknn.evaluation.errors import random_mae
from clustknn.evaluation.replay import protocol
from clustknn.evaluation.replay.figures import Figures, by_period, by_visit
from clustknn.evaluation.replay.order import in_time_order
from clustknn.evaluation.replay.protocol import Contender, ask
from clustknn.evaluation.replay.stream import Stream, Visit
from clustknn.scale import Scale

TIED = [(f"u{n % 7}", f"i{n}", 3, 2 - n // 20) for n in range(60)]


def rows_of(table):
    return list(zip(table.user_ids[table.users], table.item_ids[table.items], table.ratings, strict=True))


def test_ties_are_shuffled_by_the_seed_and_not_by_the_file(table_of):
    ordered = in_time_order(table_of(TIED))
    assert ordered.times.tolist() == sorted(ordered.times.tolist())
    assert sorted(rows_of(ordered)) == sorted(row[:3] for row in TIED)
    assert rows_of(ordered) == rows_of(in_time_order(table_of(TIED[::-1])))
    assert rows_of(ordered) != rows_of(in_time_order(table_of(TIED), seed=1))


@pytest.mark.parametrize("seed", range(5))
def test_of_one_pairs_ratings_at_one_time_the_last_stays_last(table_of, seed):
    table = table_of([*TIED, *(("ann", "heat", rating, 1) for rating in (2, 5, 1))])
    assert [rating for user, _, rating in rows_of(in_time_order(table, seed)) if user == "ann"] == [2, 5, 1]


def test_a_limit_keeps_the_oldest_and_only_their_ids(table_of):
    table = in_time_order(table_of([("c", "z", 1, 3), ("b", "y", 2, 1), ("a", "x", 3, 2)]), limit=2)
    assert rows_of(table) == [("b", "y", 2), ("a", "x", 3)]
    assert (table.user_ids.tolist(), table.item_ids.tolist()) == (["b", "a"], ["y", "x"])


def test_rows_with_no_times_keep_their_order_and_see_each_other(table_of):
    stream = Stream(table_of(TIED, timed=False))
    assert rows_of(stream.table) == [row[:3] for row in TIED]
    assert stream.known_at(30) == 30


@pytest.mark.parametrize(("rows", "cause"), [(TIED[:1], "at least 2"), (TIED[:20], "same time")])
def test_a_source_with_nothing_to_score_is_refused(table_of, rows, cause):
    with pytest.raises(UserError, match=cause):
        Stream(table_of(rows))


def test_the_sample_is_seeded_and_leaves_the_warm_up_alone(table_of):
    table = table_of(TIED)
    assert Stream(table).scored.tolist() == list(range(12, 60))
    sample = Stream(table, sample=10).scored.tolist()
    assert len(set(sample) & set(range(12, 60))) == 10
    assert sample == sorted(sample) == Stream(table, sample=10).scored.tolist()
    assert sample != Stream(table, sample=10, seed=1).scored.tolist()


@pytest.mark.parametrize(("events", "scored"), [(8000, 5000), (30_000, 7500), (120_000, 25_000)])
def test_the_default_sample_follows_the_size(events, scored):
    assert len(Stream(generate(1000, 1000, events)).scored) == scored


def test_a_visit_ends_after_thirty_minutes(table_of):
    seconds = [0, 0, 1799, 3599, 3599, 3600]
    stream = Stream(table_of([("ann", f"i{n}", 3, time) for n, time in enumerate(seconds)]))
    first, mid, returning = Visit.FIRST_TIME, Visit.MID_VISIT, Visit.RETURNING
    assert stream.visits.tolist() == [first, first, mid, returning, returning, mid]


class Witness(Contender):
    def __init__(self):
        self.learnt, self.asked = [], []

    def learn(self, events):
        self.learnt += zip(*events, strict=True)

    def predict(self, question, item):
        self.asked.append((question, len(self.learnt)))
        return {}


def test_a_contender_knows_all_that_is_older_and_nothing_else(monkeypatch):
    monkeypatch.setattr(protocol, "LARGEST_BATCH", 7)
    table = generate(30, 60, 600)
    table = replace(table, times=table.times.astype("datetime64[W]").astype("datetime64[ms]"))
    stream, witness = Stream(table, sample=100), Witness()
    ask(stream, [witness])

    events = list(zip(*stream.events, strict=True))
    assert len(witness.asked) == 100
    for question, learnt in witness.asked:
        older = [event for event in events if event[-1] < question.time]
        assert witness.learnt[:learnt] == older
        assert list(zip(*question.history, strict=True)) == [
            each for each in older if each[0] == question.user
        ]


class Stubborn(Contender):
    """Always predicts 3, and lists the second, third and fourth item of the stream."""

    def learn(self, events):
        pass

    def predict(self, question, item):
        return {"stubborn": 3.0}

    def rank(self, question):
        return {"stubborn": np.array([1, 2, 3])}


def test_figures_equal_a_worked_example(table_of):
    rows = [
        ("ann", "a", 5, 0),  # warms up
        ("ann", "b", 5, 60),  # mid-visit: error 2, a hit in first place
        ("bob", "c", 2, 70),  # first time: error 1, no like
        ("ann", "d", 4, 9000),  # returning: error 1, a hit in third place
        ("ann", "e", 4, 9060),  # mid-visit: error 1, a miss
    ]
    stream = Stream(table_of(rows))
    answers = ask(stream, [Stubborn()])
    groups = by_visit(stream, answers)
    expected = {
        "all": (4, 3, Figures(1.25, math.sqrt(7 / 4), 1.25 / 1.6, 2 / 3, (1 + 1 / 2) / 3)),
        "mid_visit": (2, 2, Figures(1.5, math.sqrt(5 / 2), 1.5 / 1.6, 1 / 2, 1 / 2)),
        "returning": (1, 1, Figures(1, 1, 1 / 1.6, 1, 1 / 2)),
        "first_time": (1, 0, Figures(1, 1, 1 / 1.6, None, None)),
    }
    for name, (scored, likes, figures) in expected.items():
        assert (groups[name].scored, groups[name].likes) == (scored, likes)
        assert asdict(groups[name].methods["stubborn"]) == pytest.approx(asdict(figures))
    assert [group.methods["stubborn"].hit_rate for group in by_period(stream, answers, 2)] == [1, 0.5]


@pytest.mark.parametrize(
    ("ratings", "scale", "expected"),
    [([2, 3], (1, 5), 1.6), ([3.5, 4], (0.5, 5), 1.65), ([0, 1], (0, 1), 0.5), ([0.001], (-10, 10), 20 / 3)],
)
def test_the_error_of_random_guessing(ratings, scale, expected):
    assert random_mae(np.array(ratings, float), Scale(*scale)) == pytest.approx(expected, rel=1e-3)
