"""Distances, against SciPy's."""

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.spatial import distance

from clustknn.datasets.table import UserAttributes
from clustknn.evaluation.knn.attributes import Attributes
from clustknn.evaluation.knn.measures import Measure
from clustknn.evaluation.knn.neighbourhood import Neighbourhood, Toolbox
from clustknn.evaluation.knn.options import KnnOptions
from clustknn.evaluation.knn.ratings import matrix
from tests.study.tables import GAP, table_of, tastes

ORACLES = [
    ("pearson", 1, distance.correlation),
    ("cosine", 1, distance.cosine),
    ("euclidean", 1, distance.euclidean),
    ("manhattan", 1, distance.cityblock),
    ("canberra", 1, distance.canberra),
    # SciPy's Chebyshev only asks whether a weight is 0, while the paper multiplies by it.
    ("chebyshev", 1, lambda x, y, w: distance.chebyshev(w * x, w * y)),
    *(
        ("minkowski", p, lambda x, y, w, p=p: distance.minkowski(x, y, p, w))
        for p in (1.0, 1.5, 2.0, 3.0, 10.0)
    ),
]


def all_pairs(measure, rows):
    ready = measure.ready(rows)
    return measure.between(ready, ready)


def between_users(table, attributes=None, **options):
    space = Neighbourhood(table, Toolbox(KnnOptions(**options), attributes=attributes)).space
    return space.measure.between(space.queries, space.points)


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("name", "power", "oracle"), ORACLES)
def test_whole_rows_are_as_far_apart_as_scipy_says(name, power, oracle, weighted, sparse):
    random = np.random.default_rng(1)
    rows = random.normal(1, 3, (20, 37)) * (random.random((20, 37)) < 0.8)
    weights = random.uniform(0.1, 2, 37) if weighted else np.ones(37)
    measure = Measure(name, weights.astype(np.float32), float(power))
    found = all_pairs(measure, matrix(table_of(rows)) if sparse else rows.astype(np.float32))
    np.testing.assert_allclose(found, distance.cdist(rows, rows, oracle, w=weights), rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize(("name", "power", "oracle"), ORACLES[1:6])
def test_co_rated_distances_are_scipys_on_the_shared_items_scaled_up(name, power, oracle):
    grid = tastes(15, 12, known=0.4) - 3  # 0 is a rating like any other
    found = all_pairs(Measure(name, np.ones(12, np.float32), float(power)), matrix(table_of(grid)))
    growth = {"euclidean": 0.5, "manhattan": 1, "canberra": 1}.get(name, 0)
    for (a, b), actual in np.ndenumerate(found):
        shared = ~np.isnan(grid[a] + grid[b])
        x, y = grid[a, shared], grid[b, shared]
        if not shared.any():
            assert actual == np.inf
        elif name == "cosine" and not (x.any() and y.any()):
            assert actual == 1
        else:
            assert actual == pytest.approx(oracle(x, y, np.ones(len(x))) * (12 / len(x)) ** growth, abs=1e-5)


@pytest.mark.parametrize("regularisation", [0.001, 0.3, 1])
def test_mahalanobis_is_scipys_under_the_shrunk_covariance(regularisation):
    grid = tastes(40, 6, known=1, whole=False)
    covariance = np.cov(grid.T, bias=True)
    shrunk = (1 - regularisation) * covariance + regularisation * covariance.trace() / 6 * np.eye(6)
    found = between_users(table_of(grid), measure="mahalanobis", regularisation=regularisation)
    expected = distance.cdist(grid, grid, "mahalanobis", VI=np.linalg.inv(shrunk))
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_mahalanobis_copes_with_more_items_than_users():
    assert np.isfinite(between_users(table_of(tastes(5, 30)), measure="mahalanobis")).all()


def test_the_mixed_distance_adds_one_for_each_category_that_differs():
    table = table_of(np.ones((5, 1)))
    known = UserAttributes(
        np.array(["u2", "u1", "u0", "a stranger"], object),
        {"age": np.array([23.0, 20, 20, 90])},
        {"gender": np.array(list("MFFM"), object), "job": np.array(list("bbaa"), object)},
    )
    found = between_users(table, Attributes.of(known, table.user_ids), measure="mixed", scaling="none")
    # The last two users have no attributes: they are of the mean age, 21, and alike in no category.
    np.testing.assert_allclose(found[0] ** 2, [0, 1, 9 + 2, 1 + 2, 1 + 2], rtol=1e-6)
    assert found[3, 4] == pytest.approx(2**0.5)


def test_few_co_rated_items_weaken_a_correlation():
    table = table_of([[1, 5, GAP, 3], [2, 4, 3, GAP]])
    assert 1 - between_users(table, significance=0)[0, 1] == pytest.approx(1)
    assert 1 - between_users(table, significance=2)[0, 1] == pytest.approx(1)
    assert 1 - between_users(table)[0, 1] == pytest.approx(2 / 50, abs=1e-6)


@pytest.mark.parametrize("form", [csr_array, np.float32])
def test_a_user_who_rates_everything_alike_correlates_with_nobody(form):
    rows = np.array([[3.3] * 7, [3.3] * 7, [1, 2, 3, 4, 5, 1, 2]])
    assert (all_pairs(Measure("pearson", np.ones(7, np.float32)), form(rows))[0] == 1).all()
