import numpy as np
import pytest

from clustknn.datasets.table import RatingTable
from clustknn.scale import Scale


@pytest.fixture
def table_of():
    """Make a table on the scale 1 to 5 from rows of (user, item, rating, seconds after the start of 2020)."""

    def make(rows, timed=True, **fields):
        users, items, ratings, seconds = zip(*rows, strict=True)
        user_ids, users = np.unique(np.array(users, object), return_inverse=True)
        item_ids, items = np.unique(np.array(items, object), return_inverse=True)
        times = np.datetime64("2020-01-01", "ms") + 1000 * np.array(seconds) if timed else None
        positions = users.astype(np.int32), items.astype(np.int32)
        ratings = np.array(ratings, float)
        return RatingTable("made", user_ids, item_ids, *positions, ratings, times, Scale(1, 5), **fields)

    return make
