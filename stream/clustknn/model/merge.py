"""Merging events into profiles.

For one user and item the newest row wins, and a `forget` row removes all that is no newer than itself. So
events may come in any order, and more than once, and still give the same profile.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clustknn.model.kernel import kernel
from clustknn.model.profiles import CHANGE, FORGOTTEN, Keys, Profiles, Records

UNCHANGED, APPLIED, OVER_LIMIT = 0, 1, 2

Flags = NDArray[np.bool_]
Outcomes = NDArray[np.int8]


class Merged(NamedTuple):
    profiles: Profiles
    changed: Flags
    """For each user, whether the profile differs from the stored one."""
    changes: Records
    outcomes: Outcomes
    """For each event: `APPLIED`, `UNCHANGED` (a duplicate, or too late) or `OVER_LIMIT`."""


def merge(stored: Profiles, events: Profiles, limit: int) -> Merged:
    """Apply each user's events, which are ordered by time, item and arrival, up to `limit` rows a user."""
    starts, rows, changed, changes, outcomes = _merge(*stored, events.starts, events.rows, limit)
    return Merged(Profiles(stored.users, starts, rows), changed, changes, outcomes)


@kernel
def _merge(
    users: Keys, old_starts: Keys, old_rows: Records, event_starts: Keys, events: Records, limit: int
) -> tuple[Keys, Records, Flags, Records, Outcomes]:
    kept = np.ones(len(old_rows), np.bool_)
    wins = np.zeros(len(events), np.bool_)
    outcomes = np.zeros(len(events), np.int8)
    changed = np.zeros(len(users), np.bool_)
    starts = np.zeros(len(users) + 1, np.int64)
    rows = np.empty(len(old_rows) + len(events), old_rows.dtype)
    changes = np.empty(len(old_rows) + len(events), CHANGE)
    count = 0
    for user in range(len(users)):
        a, b, c, d = old_starts[user], old_starts[user + 1], event_starts[user], event_starts[user + 1]
        _judge(old_rows[a:b], events[c:d], limit, kept[a:b], wins[c:d], outcomes[c:d])
        changed[user] = wins[c:d].any()
        size = _interleave(old_rows[a:b], kept[a:b], events[c:d], wins[c:d], rows[starts[user] :])
        starts[user + 1] = starts[user] + size
        count = _record(users[user], old_rows[a:b], kept[a:b], -1, changes, count)
        count = _record(users[user], events[c:d], wins[c:d], 1, changes, count)
    return starts, rows[: starts[-1]], changed, changes[:count].copy(), outcomes


@kernel
def _judge(old: Records, events: Records, limit: int, kept: Flags, wins: Flags, outcomes: Outcomes) -> None:
    """Clear `kept` for each old row that goes, and set `wins` for each event that stays."""
    erased_to = old[0]["time"] if len(old) and old[0]["rating"] == FORGOTTEN else 0
    for event in events:
        if event["rating"] == FORGOTTEN:
            erased_to = max(erased_to, event["time"])

    # A hash table of the events' items: the first event of each, its old row, and its winner so far.
    table = np.full((4 << int(np.log2(len(events) + 1)), 3), -1, np.int64)
    for e in range(len(events)):
        table[_slot(table, events, events[e]["item"]), 0] = e
    size = 0
    for r in range(len(old)):
        kept[r] = not _erased(old[r], erased_to)
        slot = _slot(table, events, old[r]["item"])
        if kept[r] and table[slot, 0] >= 0:
            table[slot, 1] = r
        size += kept[r]

    for e in range(len(events)):
        if _erased(events[e], erased_to):
            continue
        slot = _slot(table, events, events[e]["item"])
        r, rival = table[slot, 1], table[slot, 2]
        if rival >= 0:
            if not _replaces(events[e], events[rival]):
                continue
            wins[rival] = False
        elif r >= 0:
            if not _replaces(events[e], old[r]):
                continue
            kept[r] = False
        elif size < limit or events[e]["rating"] == FORGOTTEN:
            size += 1
        else:
            outcomes[e] = OVER_LIMIT
            continue
        table[slot, 2], wins[e], outcomes[e] = e, True, APPLIED


@kernel
def _slot(table: Keys, events: Records, item: int) -> int:
    mask = len(table) - 1
    slot = item & mask
    while table[slot, 0] >= 0 and events[table[slot, 0]]["item"] != item:
        slot = (slot + 1) & mask
    return slot


@kernel
def _erased(row: Records, erased_to: int) -> bool:
    return bool(row["time"] < erased_to or (row["time"] == erased_to and row["rating"] != FORGOTTEN))


@kernel
def _replaces(new: Records, old: Records) -> bool:
    return bool(new["time"] > old["time"] or (new["time"] == old["time"] and new["rating"] != old["rating"]))


@kernel
def _interleave(old: Records, kept: Flags, events: Records, wins: Flags, out: Records) -> int:
    size = r = 0
    for e in range(len(events) + 1):
        last = e == len(events)
        while r < len(old) and (
            last or (old[r]["time"], old[r]["item"]) < (events[e]["time"], events[e]["item"])
        ):
            if kept[r]:
                out[size] = old[r]
                size += 1
            r += 1
        if not last and wins[e]:
            out[size] = events[e]
            size += 1
    return size


@kernel
def _record(user: int, rows: Records, stays: Flags, sign: int, changes: Records, count: int) -> int:
    """Note the ratings that come (`sign` 1: those that stay) or go (`sign` -1: those that do not)."""
    for r in range(len(rows)):
        if stays[r] == (sign > 0) and rows[r]["rating"] > FORGOTTEN:
            change = changes[count]
            change["user"], change["item"], change["sign"] = user, rows[r]["item"], sign
            change["time"], change["rating"] = rows[r]["time"], rows[r]["rating"]
            count += 1
    return count
