"""Every search finds the same neighbours, and they are the nearest."""

import numpy as np
import pytest

from clustknn.evaluation.knn import search
from clustknn.evaluation.knn.attributes import Attributes
from clustknn.evaluation.knn.neighbourhood import Neighbourhood, Toolbox
from clustknn.evaluation.knn.options import KnnOptions
from clustknn.evaluation.knn.workers import local_workers
from clustknn.evaluation.study.sweep import nearest_users
from tests.study.tables import GAP, gaps, table_of, tastes

GRID = tastes(150, 6, known=0.7)  # few items and whole stars, so that distances tie
PEOPLE = Attributes(np.arange(150.0)[:, None] % 40, np.arange(300).reshape(150, 2) % 3)
METRICS = [
    *({"measure": name, "missing": "mean"} for name in ("euclidean", "manhattan", "chebyshev", "canberra")),
    {"measure": "minkowski", "power": 1.5, "missing": "baseline", "scaling": "z-score"},
    {"measure": "mahalanobis"},
    {"measure": "mixed"},
]


def model(grid=GRID, **options):
    return Neighbourhood(table_of(grid), Toolbox(KnnOptions(**options), attributes=PEOPLE))


def neighbours(model, k):
    """For each gap of the grid, its neighbours from the nearest on."""
    lists = {}
    for batch, found, _ in model.search.nearest(*gaps(GRID), k):
        for pair, entries, distances in zip(batch.pairs, *found, strict=True):
            lists[pair] = model.space.holders.indices[entries[np.isfinite(distances)]].tolist()
    return [lists[pair] for pair in range(len(lists))]


@pytest.fixture(autouse=True)
def _several_batches(monkeypatch):
    monkeypatch.setattr(search, "BATCH_CELLS", 150 * 40)


@pytest.mark.parametrize("k", [1, 7, 1000])
@pytest.mark.parametrize("measure", ["pearson", "manhattan"])
def test_exhaustive_search_is_a_sort_of_those_who_have_the_item(measure, k):
    exhaustive = model(measure=measure)
    space = exhaustive.space
    distances, beyond = (
        space.measure.between(space.queries, space.points),
        1 if measure == "pearson" else np.inf,
    )
    expected = [
        [v for v in np.argsort(distances[u], kind="stable") if GRID[v, i] > 0 and distances[u, v] < beyond][
            :k
        ]
        for u, i in zip(*gaps(GRID), strict=True)
    ]
    assert neighbours(exhaustive, k) == expected


@pytest.mark.parametrize("k", [5, 60])
@pytest.mark.parametrize(
    "options", [{}, {"measure": "euclidean"}, {"missing": "mean"}, *METRICS[-2:]], ids=str
)
def test_blocks_merge_to_the_same_neighbours(options, k):
    blocks = KnnOptions(**options, search="blocks", block_size=32)
    with local_workers(2) as workers:
        found = neighbours(Neighbourhood(table_of(GRID), Toolbox(blocks, 0, PEOPLE, workers)), k)
    assert found == neighbours(model(**options), k)


@pytest.mark.parametrize(("k", "cells"), [(1, None), (8, None), (8, 1), (8, 1000), (1000, 5)])
@pytest.mark.parametrize("options", METRICS, ids=str)
def test_voronoi_cells_give_the_same_neighbours(options, k, cells):
    assert neighbours(model(**options, search="voronoi", cells=cells), k) == neighbours(model(**options), k)


def test_voronoi_cells_save_distances_and_count_them_truly(monkeypatch):
    grid = tastes(600, 3, known=1, whole=False)  # everyone has every item, so only pruning can save any
    counted, between = [], search.Measure.between

    def counting(*arguments):
        distances = between(*arguments)
        counted.append(np.isfinite(distances).sum())
        return distances

    pruned = model(grid, measure="euclidean", missing="mean", search="voronoi")
    monkeypatch.setattr(search.Measure, "between", counting)
    pruned.estimate(np.arange(600), np.zeros(600, int), 5)
    building = 600 * round(600**0.5)
    assert pruned.effort == (building + sum(counted), 600 * 600)
    assert pruned.effort.computed < 0.5 * pruned.effort.exhaustive


def test_a_users_nearest_users_leave_out_the_user_and_strangers():
    grid = [[1, GAP], [1, GAP], [2, GAP], [5, GAP], [GAP, 3]]
    links = nearest_users(model(grid, measure="manhattan", significance=0).space, 2)
    assert links.T.tolist() == [[0, 1], [0, 2], [1, 0], [1, 2], [2, 0], [2, 1], [3, 2], [3, 0]]
