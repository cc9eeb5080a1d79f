"""The baselines against plain counting."""

from collections import Counter

import numpy as np
import pytest

from clustknn.datasets.synthetic import FASHION, generate
from clustknn.evaluation.replay.baselines import HOUR, TRENDS, Counts, Means, best_unrated, with_one_trending
from clustknn.evaluation.replay.figures import by_visit
from clustknn.evaluation.replay.protocol import NO_ITEM, ask
from clustknn.evaluation.replay.stream import Stream


def test_a_list_skips_rated_and_unknown_items_and_ties_go_to_the_older():
    scores = np.array([[1.0, 5.0, -np.inf, 3.0, 3.0, -2.0]])
    assert best_unrated(scores, np.array([1], np.int32)).tolist() == [[3, 4, 0, 5] + [NO_ITEM] * 6]


@pytest.mark.parametrize(
    ("method", "weight"),
    [
        ("popularity", lambda rating, hours, events: rating >= 4),
        (
            "trending, on likes, half-life 256 hours",
            lambda rating, hours, events: (rating >= 4) * 0.5 ** (hours / 256),
        ),
        ("trending, on ratings, half-life 64 events", lambda rating, hours, events: 0.5 ** (events / 64)),
    ],
)
def test_lists_equal_a_decayed_count(method, weight):
    stream = Stream(generate(40, 80, 800), sample=30)
    answers = ask(stream, [Counts(stream)])
    assert answers.liked.sum() > 5
    for row, listed in zip(stream.scored[answers.liked], answers.lists[method], strict=True):
        counts, question = Counter(), stream.question(row)
        for past, (_, item, rating, time) in enumerate(zip(*stream.events.take(slice(row)), strict=True)):
            if item not in question.history.items:
                counts[item] += weight(rating, (question.time - time) / HOUR, row - past)
        assert [counts[item] for item in listed] == pytest.approx(
            [count for _, count in counts.most_common(10)]
        )


def test_means(table_of):
    stream = Stream(table_of([("a", "x", 5, 0), ("b", "y", 2, 0), ("c", "x", 1, 1)]))
    predictions = ask(stream, [Means(stream)]).predictions
    assert predictions["overall mean"].tolist() == [3, 3.5]  # The first is asked before anything is known.
    assert predictions["item mean"].tolist() == [3, (5 + 5 * 3.5) / 6]


def test_trending_comes_close_to_the_best_half_life_in_hindsight():
    stream = Stream(generate(4000, 500, 8000, habits=FASHION))
    answers = ask(stream, [Counts(stream)])
    each = by_visit(stream, answers)["all"].methods
    chosen = by_visit(stream, with_one_trending(answers))["all"].methods
    assert list(chosen) == ["popularity", "trending"]
    assert chosen["trending"].hit_rate > 0.97 * max(each[method].hit_rate for method in TRENDS)
    assert chosen["trending"].hit_rate > 2 * chosen["popularity"].hit_rate
