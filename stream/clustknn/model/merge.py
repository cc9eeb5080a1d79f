"""Merging events into profiles.

For one user and item the newest row wins, and a `forget` row removes all that is no newer than itself. So
events may come in any order, and more than once, and still give the same profile.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clustknn.model.arrays import Flags, Positions
from clustknn.model.kernel import kernel
from clustknn.model.lanes import inlined
from clustknn.model.profiles import CHANGE, FORGOTTEN, Keys, Profiles, Records

UNCHANGED, APPLIED, OVER_LIMIT = 0, 1, 2

Outcomes = NDArray[np.int8]

_FEWEST_SLOTS = 128
"""In a nearly empty table, the look-up of each old row is a branch that the processor foresees."""


class Merged(NamedTuple):
    profiles: Profiles
    changed: Flags
    """For each user, whether the profile differs from the stored one."""
    changes: Records
    causes: Keys
    """For each change, the number of the event whose rating came, or -1 for one that went."""


def merge(stored: Profiles, events: Profiles, numbers: Keys, outcomes: Outcomes, limit: int) -> Merged:
    """Apply each user's events, which are ordered by time, item and arrival, up to `limit` rows a user.

    Each event has a number. There `outcomes` becomes `APPLIED` or `OVER_LIMIT`, or stays `UNCHANGED` for a
    duplicate or a latecomer.
    """
    starts, rows, changed, changes, causes = _merge(
        *stored, events.starts, events.rows, numbers, outcomes, limit
    )
    return Merged(Profiles(stored.users, starts, rows), changed, changes, causes)


@kernel
def _merge(
    users: Keys, old_starts: Keys, old_rows: Records, event_starts: Keys, events: Records,
    numbers: Keys, outcomes: Outcomes, limit: int,
) -> tuple[Keys, Records, Flags, Records, Keys]:  # fmt: skip
    kept = np.empty(len(old_rows), np.bool_)
    wins = np.zeros(len(events), np.bool_)
    verdicts = np.zeros(len(events), np.int8)
    changed = np.zeros(len(users), np.bool_)
    starts = np.zeros(len(users) + 1, np.int64)
    rows = np.empty(len(old_rows) + len(events), old_rows.dtype)
    changes = np.empty(len(old_rows) + len(events), CHANGE)
    causes, count = np.empty(len(changes), np.int64), 0
    for user in range(len(users)):
        a, b, c, d = old_starts[user], old_starts[user + 1], event_starts[user], event_starts[user + 1]
        # A hash table of the events' items: the first event of each, its old row, and its winner so far.
        table = np.full((max(4 << int(np.log2(d - c + 1)), _FEWEST_SLOTS), 3), -1, np.int32)
        _judge(old_rows[a:b], events[c:d], limit, table, kept[a:b], wins[c:d], verdicts[c:d])
        changed[user] = wins[c:d].any()
        size = _interleave(old_rows[a:b], kept[a:b], events[c:d], wins[c:d], rows[starts[user] :])
        starts[user + 1] = starts[user] + size
        for r in range(a, b):
            if not kept[r] and old_rows[r]["rating"] > FORGOTTEN:
                _record(changes[count], users[user], old_rows[r], -1)
                causes[count], count = -1, count + 1
        for e in range(c, d):
            outcomes[numbers[e]] = verdicts[e]
            if wins[e] and events[e]["rating"] > FORGOTTEN:
                _record(changes[count], users[user], events[e], 1)
                causes[count], count = numbers[e], count + 1
    return starts, rows[: starts[-1]], changed, changes[:count].copy(), causes[:count]


@inlined
def _judge(
    old: Records, events: Records, limit: int, table: Positions, kept: Flags, wins: Flags, outcomes: Outcomes
) -> None:
    """Clear `kept` for each old row that goes, and set `wins` for each event that stays."""
    erased_to = old[0]["time"] if len(old) and old[0]["rating"] == FORGOTTEN else 0
    for e in range(len(events)):
        if events[e]["rating"] == FORGOTTEN:
            erased_to = max(erased_to, events[e]["time"])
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


@inlined
def _slot(table: Positions, events: Records, item: int) -> np.uint64:
    mask = np.uint64(len(table) - 1)
    slot = np.uint64(item) & mask
    while table[slot, 0] >= 0 and events[table[slot, 0]]["item"] != item:
        slot = (slot + np.uint64(1)) & mask
    return slot


@inlined
def _erased(row: Records, erased_to: int) -> bool:
    return bool(row["time"] < erased_to or (row["time"] == erased_to and row["rating"] != FORGOTTEN))


@inlined
def _replaces(new: Records, old: Records) -> bool:
    return bool(new["time"] > old["time"] or (new["time"] == old["time"] and new["rating"] != old["rating"]))


@inlined
def _interleave(old: Records, kept: Flags, events: Records, wins: Flags, out: Records) -> int:
    size = e = 0
    for r in range(len(old) + 1):
        while e < len(events) and (r == len(old) or not _precedes(old[r], events[e])):
            if wins[e]:
                out[size] = events[e]
                size += 1
            e += 1
        if r < len(old) and kept[r]:
            out[np.uint64(size)] = old[r]
            size += 1
    return size


@inlined
def _precedes(row: Records, other: Records) -> bool:
    return bool(row["time"] < other["time"] or (row["time"] == other["time"] and row["item"] < other["item"]))


@inlined
def _record(change: Records, user: int, row: Records, sign: int) -> None:
    change["user"], change["item"], change["sign"] = user, row["item"], sign
    change["time"], change["rating"] = row["time"], row["rating"]
