"""Parts and variants of a table of ratings."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from clustknn.datasets.sources import load
from clustknn.datasets.table import RatingTable
from clustknn.errors import UserError
from clustknn.evaluation.replay.order import in_time_order


def timed_source(source: str) -> RatingTable:
    table = load(source)
    if table.times is None:
        raise UserError(f"{source} has no times, and these benchmarks send ratings in time order.")
    return in_time_order(table)


def rows_of(table: RatingTable, rows: slice | NDArray[np.int64]) -> RatingTable:
    return replace(
        table,
        users=table.users[rows],
        items=table.items[rows],
        ratings=table.ratings[rows],
        times=table.times[rows],
    )


def shuffled(table: RatingTable) -> RatingTable:
    return rows_of(table, np.random.default_rng(0).permutation(len(table)))


def second_thoughts(table: RatingTable, seconds_later: int) -> RatingTable:
    """For each user, in a shuffled order, a new rating of their latest item, after the table's end.

    This changes every profile and leaves the number of ratings as it was.
    """
    latest = np.full(len(table.user_ids), -1)
    np.maximum.at(latest, table.users, np.arange(len(table)))
    again = shuffled(rows_of(table, latest[latest >= 0]))
    return replace(
        again,
        ratings=np.full(len(again), table.scale[seconds_later % 2]),
        times=np.full(len(again), table.times.max() + np.timedelta64(seconds_later, "s")),
    )
