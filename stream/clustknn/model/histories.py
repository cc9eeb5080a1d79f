"""Profiles as the scoring kernels see them."""

from typing import NamedTuple

import numpy as np

from clustknn.model.arrays import Ints, Positions
from clustknn.model.index import position_of
from clustknn.model.kernel import kernel
from clustknn.model.profiles import Profiles, Records

VISIT_GAP = 30 * 60 * 1000
"""A user is in mid-visit until this many milliseconds have passed since their last rating."""


class Histories(NamedTuple):
    """Each question's user as of `at`: `rows[first:last]`. Questions may share rows, or use a prefix."""

    rows: Records
    items: Positions
    """The position of each row's item."""
    first: Ints
    last: Ints
    at: Ints
    members: Records
    counted: int
    """The model's time. A member's rows up to it are in the centroids."""


@kernel
def histories_of(
    profiles: Profiles, at: int, time: int, item_slots: Positions, item_keys: Ints,
    user_slots: Positions, user_keys: Ints, all_members: Records,
) -> Histories:  # fmt: skip
    """`time` is the model's. The slots and keys are those of a `KeyIndex`."""
    users, starts, rows = profiles
    items = np.empty(len(rows), np.int32)
    for row in range(len(rows)):
        items[row] = position_of(item_slots, item_keys, rows[row]["item"])
    times, members = np.empty(len(users), np.int64), np.empty(len(users), all_members.dtype)
    for n in range(len(users)):
        times[n], members[n] = at, all_members[position_of(user_slots, user_keys, users[n])]
    return Histories(rows, items, starts[:-1], starts[1:], times, members, time)


@kernel
def latest_items(histories: Histories, most: int) -> Positions:
    """The items of each user's last so many rows, end to end."""
    first, last = histories.first, histories.last
    items, size = np.empty(len(first) * most, np.int32), 0
    for user in range(len(first)):
        for row in range(max(first[user], last[user] - most), last[user]):
            items[size] = histories.items[row]
            size += 1
    return items[:size]
