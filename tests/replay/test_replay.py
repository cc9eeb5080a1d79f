"""Whole replays with the real recommender: skill where there is some to have, and no peeking."""

from dataclasses import replace

import numpy as np
import pytest

from clustknn.datasets.synthetic import NOISE, generate
from clustknn.evaluation.replay.result import replay
from clustknn.evaluation.replay.stream import Stream
from clustknn.settings import ModelSettings


def replayed(table, sample):
    return replay(Stream(table, sample), ModelSettings(scale=table.scale))


def test_changing_the_future_moves_no_earlier_answer():
    table, cut = generate(150, 200, 4000), 3000
    random = np.random.default_rng(0)

    def altered(column):
        return np.concatenate([column[:cut], random.permutation(column)[cut:]])

    changed = replace(
        table, **{name: altered(getattr(table, name)) for name in ("users", "items", "ratings")}
    )
    first, second = replayed(table, 600), replayed(changed, 600)
    earlier = np.count_nonzero(first.stream.scored < cut)
    likes = first.answers.liked[:earlier].sum()
    assert likes > 100
    for kind, count in (("predictions", earlier), ("lists", likes)):
        for method, answers in getattr(first.answers, kind).items():
            others = getattr(second.answers, kind)[method]
            assert np.array_equal(answers[:count], others[:count]), method
            assert not np.array_equal(answers, others), method


def test_noise_shows_no_skill():
    figures = replayed(generate(400, 300, 8000, habits=NOISE), 2500).groups["all"]
    chance = 10 / (300 - 25)  # A user has rated about 25 items before a typical event.
    margin = 4 * np.sqrt(chance / figures.likes)
    for method, each in figures.methods.items():
        if each.hit_rate is not None:
            assert each.hit_rate == pytest.approx(chance, abs=margin), method
        if each.rmse is not None:
            assert each.rmse > 0.995 * figures.methods["overall mean"].rmse, method


def test_we_beat_the_baselines_where_there_is_taste():
    methods = replayed(generate(300, 300, 12_000), 2000).groups["all"].methods
    assert methods["clustknn"].hit_rate > max(methods["trending"].hit_rate, methods["popularity"].hit_rate)
    assert methods["clustknn"].mae < methods["item mean"].mae < methods["overall mean"].mae
