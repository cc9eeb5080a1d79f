import numpy as np
import pytest

from clustknn.datasets import synthetic
from clustknn.datasets.options import ReadOptions
from clustknn.datasets.sources import load
from clustknn.errors import UserError


@pytest.mark.parametrize("size", [(1, 2, 1), (50, 20, 500), (300, 1000, 300), (200, 150, 5000)])
def test_sizes_are_exact(size, monkeypatch):
    monkeypatch.setattr(synthetic, "BLOCK", 1000)
    users, items, ratings = size
    table = synthetic.generate(users, items, ratings)
    assert (len(set(table.users)), len(table.catalogue), len(table.standing())) == size
    assert set(table.items) == set(range(len(table.item_ids)))
    assert set(table.ratings) <= {1, 2, 3, 4, 5}
    assert np.array_equal(table.times, np.sort(table.times))
    assert np.datetime64("2024") <= table.times[0] <= table.times[-1] < np.datetime64("2025-02")
    assert len({item.title for item in table.catalogue if item.tags}) == items
    assert table.synthetic


def test_the_seed_decides():
    first, again, other = (synthetic.generate(50, 40, 500, seed) for seed in (1, 1, 2))
    for column in ("users", "items", "ratings", "times"):
        assert np.array_equal(getattr(first, column), getattr(again, column))
        assert not np.array_equal(getattr(first, column), getattr(other, column))


def test_refusals():
    with pytest.raises(UserError, match="at most half of the items"):
        synthetic.generate(10, 10, 51)
    with pytest.raises(UserError, match="off 2,5"):
        load("synthetic", ReadOptions(scale="2,5"))
    with pytest.raises(UserError, match="--delimiter is for files"):
        load("synthetic", ReadOptions(delimiter=";"))


def head_share(table):
    """The share of ratings that go to the most rated tenth of the items."""
    counts = np.sort(np.bincount(table.items))
    return counts[-len(counts) // 10 :].sum() / len(table)


def sequel_share(table):
    return np.mean(np.diff(table.items[np.argsort(table.users, kind="stable")]) == 1)


def visit_share(table):
    gaps = np.diff(table.times[np.argsort(table.users, kind="stable")])
    return np.mean(abs(gaps) < np.timedelta64(30, "m"))


def taste(table):
    """The largest singular value of the ratings, less each item's and user's mean, over that of a shuffle."""
    residuals = table.ratings
    for codes in (table.items, table.users):
        residuals = residuals - (np.bincount(codes, residuals) / np.bincount(codes))[codes]
    matrices = np.zeros((2, len(table.user_ids), len(table.item_ids)))
    matrices[:, table.users, table.items] = residuals, np.random.default_rng(0).permutation(residuals)
    return np.linalg.norm(matrices[0], 2) / np.linalg.norm(matrices[1], 2)


def test_the_default_stream_has_structure_and_noise_has_none():
    ordinary, noise = load("synthetic"), load("synthetic-noise")
    assert head_share(ordinary) > 0.25 > 0.15 > head_share(noise)
    assert sequel_share(ordinary) > 0.15 > 0.01 > sequel_share(noise)
    assert taste(ordinary) > 1.25 > 1.1 > taste(noise)
    assert visit_share(ordinary) > 0.8


def test_noise_has_no_good_items_and_no_generous_users():
    table = load("synthetic-noise")
    for codes in (table.users, table.items):
        sums = np.bincount(codes, table.ratings - table.ratings.mean())
        assert np.mean(sums**2 / np.bincount(codes)) / table.ratings.var() == pytest.approx(1, abs=0.2)


def test_fashion_rules_the_sparse_stream():
    table = load("synthetic-fashion")
    assert np.mean(np.bincount(table.users) <= 3) > 0.8
    past, future = table.items[:30_000], table.items[30_000:30_500]
    trending, popular = (np.argsort(np.bincount(items))[-10:] for items in (past[-500:], past))
    assert np.isin(future, trending).mean() > 3 * np.isin(future, popular).mean()
