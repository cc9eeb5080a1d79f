"""The order in which a source's ratings are replayed or sent."""

import zlib
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from clustknn.datasets.table import RatingTable


def in_time_order(table: RatingTable, seed: int = 0, limit: int | None = None) -> RatingTable:
    """The first `limit` ratings by time, ties in a seeded shuffle. A table with no times keeps its order.

    Users and items are numbered anew as they first appear, so a position tells nothing of later events.
    """
    if table.times is None:
        order = np.arange(len(table))[:limit]
    else:
        order = np.lexsort((_lots(table, seed), table.times))[:limit]
    user_ids, users = _renumbered(table.user_ids, table.users[order])
    item_ids, items = _renumbered(table.item_ids, table.items[order])
    return replace(
        table,
        user_ids=user_ids,
        item_ids=item_ids,
        users=users,
        items=items,
        ratings=table.ratings[order],
        times=None if table.times is None else table.times[order],
    )


def _lots(table: RatingTable, seed: int) -> NDArray[np.uint64]:
    """A random number for each row that depends on the seed and its two ids alone (SplitMix64's mixer).

    So the shuffle ignores how the file was sorted, and of one pair's ratings at one time the last stays last.
    """
    users, items = (
        np.array([zlib.crc32(each.encode()) for each in ids], np.uint64)
        for ids in (table.user_ids, table.item_ids)
    )
    lots = users[table.users] << 32 | items[table.items]
    lots ^= np.random.default_rng(seed).integers(2**64, dtype=np.uint64)
    lots = (lots ^ lots >> 30) * np.uint64(0xBF58476D1CE4E5B9)
    lots = (lots ^ lots >> 27) * np.uint64(0x94D049BB133111EB)
    return np.asarray(lots ^ lots >> 31, np.uint64)


def _renumbered(
    ids: NDArray[np.object_], positions: NDArray[np.int32]
) -> tuple[NDArray[np.object_], NDArray[np.int32]]:
    present, first = np.unique(positions, return_index=True)
    by_appearance = present[np.argsort(first)]
    numbers = np.zeros(len(ids), np.int32)
    numbers[by_appearance] = np.arange(len(present))
    return ids[by_appearance], numbers[positions]
