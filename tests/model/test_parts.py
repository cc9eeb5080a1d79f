"""The small tools that the model is made of."""

import os
import subprocess
import sys

import numpy as np
import pytest
from scipy.sparse import csr_array, random_array

from clustknn.model import median, ranker
from clustknn.model.arrays import narrowed
from clustknn.model.bisecting import bisect
from clustknn.model.features import FEATURES, QUALITY, take_logs
from clustknn.model.index import UNKNOWN, KeyIndex


def test_index_numbers_keys_in_order_of_arrival_through_many_doublings():
    random, index, plain = np.random.default_rng(0), KeyIndex(), {}
    pool = np.append(random.integers(-(2**63), 2**63 - 1, 3000), [0, -1, -(2**63), 2**63 - 1])
    for size in 0, 1, 70, 5000, 9000:
        batch = random.choice(pool, size)
        assert index.add(batch).tolist() == [plain.setdefault(key, len(plain) + 1) for key in batch.tolist()]
        assert index.find(pool).tolist() == [plain.get(key, UNKNOWN) for key in pool.tolist()]


@pytest.mark.parametrize("value", [0, 127, 128, -128, -129, 2**15, 2**31, -(2**31) - 1, 2**62])
def test_narrowing_loses_nothing(value):
    assert narrowed(np.array([value, 0])).tolist() == [value, 0]


@pytest.mark.parametrize("n", [0, 1, 10, 300, 700])
def test_best_is_a_sort_with_ties_by_key(n):
    random = np.random.default_rng(n)
    keys, scores = random.permutation(501) - 250, random.integers(30, size=(1, 501)).astype(float)
    candidates = random.permutation(501).astype(np.int32)[None]
    ranked = sorted(zip(-scores[0], keys[candidates[0]], candidates[0], strict=True))
    expected = [item for _, _, item in ranked if item != UNKNOWN][:n]
    sizes, items, _ = ranker.best(scores, candidates, keys, n)
    assert items[0, : sizes[0]].tolist() == expected


def test_best_leaves_out_what_has_no_score():
    scores, candidates = np.array([[np.nan, 1, -np.inf]]), np.array([[1, 2, 3]], np.int32)
    sizes, items, _ = ranker.best(scores, candidates, np.arange(4), 3)
    assert items[0, : sizes[0]].tolist() == [2]


def test_the_quick_logarithm_is_close():
    table = np.geomspace(1e-6, 1e9, FEATURES * 500, dtype=np.float32).reshape(1, 500, FEATURES).mT.copy()
    expected = np.concatenate([np.log(table[:, :QUALITY]), table[:, QUALITY:]], axis=1)
    take_logs(table)
    np.testing.assert_allclose(table, expected, atol=1e-4, rtol=0)


def test_bisecting_finds_planted_groups():
    random = np.random.default_rng(0)
    groups = np.arange(200) % 4
    rows = (random.random((200, 80)) < np.where(np.arange(80) // 20 == groups[:, None], 0.6, 0.03)) * 1.0
    labels = bisect(csr_array(rows), 4, seed=0, trials=4)
    assert all(np.bincount(groups[labels == label]).max() >= 45 for label in range(4))


def test_no_row_would_lower_the_inertia_by_changing_sides():
    rows = random_array((30, 12), density=0.5, rng=1).toarray()
    labels = bisect(csr_array(rows), 2, seed=0)

    def inertia(sides):
        return sum(
            ((rows[sides == side] - rows[sides == side].mean(axis=0)) ** 2).sum() for side in set(sides)
        )

    assert all(inertia(labels ^ (np.arange(30) == row)) >= inertia(labels) - 1e-5 for row in range(30))


@pytest.mark.parametrize("rows", [np.ones((4, 5)), np.ones((4, 1)), np.zeros((4, 3)), np.eye(4)])
@pytest.mark.parametrize("k", [1, 3, 4, 9])
def test_bisecting_ends_with_no_empty_cluster(rows, k):
    assert set(bisect(csr_array(rows), k, seed=0)) == set(range(min(k, 4)))


def test_bisecting_follows_its_seed():
    matrix = random_array((80, 30), density=0.2, rng=0, format="csr")
    assert bisect(matrix, 9, seed=1).tolist() == bisect(matrix, 9, seed=1).tolist()
    assert bisect(matrix, 9, seed=1).tolist() != bisect(matrix, 9, seed=2).tolist()


@pytest.mark.parametrize(("low", "high", "step"), [(1000, 5000, 1000), (0, 10_000, 2500), (0, 1000, 1000)])
def test_leaning_to_the_median_trades_little_squared_error_for_more_absolute_error(low, high, step):
    random, span = np.random.default_rng(0), high - low
    tastes = random.normal(low + 0.6 * span, 0.15 * span, (400, 1))
    ratings = (np.rint(random.normal(tastes, 0.2 * span, (400, 400)) / step) * step).clip(low, high)
    means, shifts = (
        ratings.mean(axis=1, keepdims=True),
        median.shifts(ratings.ravel().astype(np.int32), low, high),
    )
    leant = means + np.interp(means, np.linspace(low, high, median.KNOTS), shifts)
    assert abs(ratings - leant).mean() < 0.99 * abs(ratings - means).mean()
    assert ((ratings - leant) ** 2).mean() < 1.02 * ((ratings - means) ** 2).mean()


def test_a_first_run_says_that_it_compiles_and_leaves_other_code_alone(tmp_path):
    program = """
import sys, numba
from clustknn.model.index import KeyIndex

homeless = eval("lambda: 42", {})
print("theirs", numba.njit(homeless)(), file=sys.stderr)
KeyIndex().find(KeyIndex().keys)
"""
    first, second = (
        subprocess.run(
            [sys.executable, "-c", program],
            env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)},
            capture_output=True,
            text=True,
            check=True,
        ).stderr.splitlines()
        for _ in range(2)
    )
    assert first == ["theirs 42", "Compiling the numeric kernels; later runs reuse them."]
    assert second == ["theirs 42"]
