"""Preparation, against NumPy's functions that skip NaN."""

import numpy as np
import pytest

from clustknn.errors import UserError
from clustknn.evaluation.knn import prepare
from clustknn.evaluation.knn.options import KnnOptions
from clustknn.evaluation.knn.ratings import Biases, matrix, owners
from tests.study.tables import GAP, gaps, table_of, tastes

GRID = tastes(300, 8, whole=False)
LOW, HIGH = np.nanpercentile(GRID, (1, 99), axis=0)
SCALED = {
    "none": GRID,
    "z-score": (GRID - np.nanmean(GRID, 0)) / np.nanstd(GRID, 0),
    "min-max": (GRID - np.nanmin(GRID, 0)) / (np.nanmax(GRID, 0) - np.nanmin(GRID, 0)),
    "percentile": (GRID - LOW) / (HIGH - LOW),
}


def prepared(grid, **options):
    table = table_of(grid)
    preparation = prepare.Preparation.fit(
        matrix(table), KnnOptions(measure="cosine", **options), Biases.fit(table)
    )
    rows = preparation.apply(matrix(table))
    if isinstance(rows, np.ndarray):
        return rows
    grid = np.full(rows.shape, GAP)
    grid[owners(rows), rows.indices] = rows.data
    return grid


@pytest.mark.parametrize("scaling", SCALED)
def test_each_item_is_scaled_by_its_own_ratings(scaling):
    expected = SCALED[scaling]
    np.testing.assert_allclose(prepared(GRID, scaling=scaling), expected, atol=1e-9)
    filled = np.where(np.isnan(expected), np.nanmean(expected, 0), expected)
    np.testing.assert_allclose(prepared(GRID, scaling=scaling, missing="mean"), filled, atol=1e-5)


def test_centring_takes_off_each_users_mean():
    grid = [[1, 3, GAP], [5, 5, 2]]
    np.testing.assert_allclose(prepared(grid, scaling="centre"), [[-1, 1, GAP], [1, 1, -2]])
    np.testing.assert_allclose(prepared(grid, scaling="centre", missing="mean"), [[-1, 1, 0], [1, 1, -2]])


def test_capping_holds_each_item_within_its_percentiles():
    capped = prepared(GRID, cap=True)
    np.testing.assert_allclose(capped, np.clip(GRID, LOW, HIGH))
    assert np.nanmax(np.abs(capped - GRID)) > 0


def test_gaps_are_filled_from_the_baseline():
    expected = Biases.fit(table_of(GRID)).predict(*gaps(GRID))
    np.testing.assert_allclose(prepared(GRID, missing="baseline")[gaps(GRID)], expected, atol=1e-5)


def test_rare_items_are_dropped():
    grid = [[1, 2, GAP], [3, GAP, GAP], [5, 4, 3]]
    np.testing.assert_array_equal(prepared(grid, min_item_ratings=2), [[1, 2], [3, GAP], [5, 4]])
    with pytest.raises(UserError, match="no item has 4 ratings"):
        prepared(grid, min_item_ratings=4)


@pytest.mark.parametrize("scaling", SCALED)
def test_an_item_that_everyone_rates_alike_stays_finite(scaling):
    assert np.isfinite(prepared([[3.3, 1], [3.3, 2], [3.3, 5]], scaling=scaling)).all()


def test_a_matrix_too_large_to_fill_is_refused(monkeypatch):
    monkeypatch.setattr(prepare, "MOST_CELLS", GRID.size - 1)
    with pytest.raises(UserError, match=r"needs 300 by 8 values.*--min-item-ratings"):
        prepared(GRID, missing="mean")
    assert prepared(GRID).shape == GRID.shape
