"""Small tables of ratings for the tests of the study."""

import numpy as np

from clustknn.datasets.table import RatingTable
from clustknn.scale import Scale

GAP = np.nan


def table_of(grid, scale=(1, 5)):
    """From users by items, with NaN for a gap."""
    grid = np.asarray(grid, float)
    users, items = (~np.isnan(grid)).nonzero()
    ids = (
        np.array([f"{kind}{n}" for n in range(size)], object)
        for kind, size in zip("ui", grid.shape, strict=True)
    )
    return RatingTable(
        "grid", *ids, users.astype(np.int32), items.astype(np.int32), grid[users, items], None, Scale(*scale)
    )


def tastes(users=120, items=40, known=0.5, seed=0, whole=True):
    """Ratings from 1 to 5 that follow a bias for each item and two hidden factors."""
    random = np.random.default_rng(seed)
    liking = 0.6 * random.normal(size=(users, 2)) @ random.normal(size=(2, items))
    grid = np.clip(3.2 + random.normal(0, 0.5, items) + liking + random.normal(0, 0.3, liking.shape), 1, 5)
    grid = (
        np.rint(grid)
        if whole
        else np.round(grid + random.uniform(-0.2, 0.2, grid.shape) * (abs(grid - 3) < 1.8), 3)
    )
    return np.where(random.random(grid.shape) < known, grid, GAP)


def gaps(grid):
    """The users and items of the cells that have no rating."""
    return np.isnan(grid).nonzero()
