"""Everything that is counted as ratings come and go: item totals, trends, members and centroids."""

import numpy as np

from clustknn.model.arrays import Doubles, Flags, Ints, Positions, grown
from clustknn.model.centroids import ENTRY, Centroids
from clustknn.model.index import UNKNOWN, KeyIndex, position_of
from clustknn.model.kernel import kernel
from clustknn.model.lanes import inlined
from clustknn.model.profiles import CHANGE, Profiles, Records
from clustknn.scale import MILLI, Scale

HOUR = 3_600_000
HALF_LIVES = np.array([1, 24, 7 * 24, 90 * 24], np.float64) * HOUR
TRENDS = len(HALF_LIVES)

COUNT, LIKES, TOTAL = range(3)
"""Columns of `Tally.totals`: an item's ratings, those that are likes, and their sum."""

MEMBER = np.dtype([("cluster", "<i4"), ("offset", "<i4"), ("placed_with", "<i4"), ("size", "<i4")])
"""A placed user, with how many ratings they had when placed and have now."""

EPOCH = 512 * HOUR
"""Trends are held as of a whole number of these, which keeps them far inside the range of a double."""

_USERS_AT_ONCE = 512
"""Many users are counted a page at a time, which keeps scratch arrays small."""


def changes_of(users: Ints, rows: Records) -> Records:
    """The coming of each row, given its user."""
    changes = np.empty(len(rows), CHANGE)
    changes["user"], changes["sign"] = users, 1
    for field in "item", "time", "rating":
        changes[field] = rows[field]
    return changes


class Tally:
    """Sums over the ratings that stand. All but the trends are integers, so their order never matters.

    An item's trend is Σ warmth · 2^(-age / half-life) over its ratings, where warmth runs from 0 at
    the bottom of the scale to 1 at the top. It is stored as of a fixed moment, so that time can pass
    without a write.
    """

    def __init__(self, scale: Scale, clusters: int) -> None:
        self.scale = scale
        self.marks = np.rint(np.array([scale.low, scale.like, scale.high]) * MILLI).astype(np.int64)
        self.time = 0
        self.items = KeyIndex()
        self.totals = np.zeros((1, 3), np.int64)
        self.overall = np.zeros(3, np.int64)
        self.trends = np.zeros((1, TRENDS))
        self.users = KeyIndex()
        self.members = np.array([(-1, 0, 0, 0)], MEMBER)
        self.cluster_sizes = np.zeros(clusters, np.int64)
        self.centroids = Centroids(clusters)
        self._touched = np.zeros(1, np.bool_)
        self._queue = np.zeros(1, np.int32)
        self.queued = 0
        """How many items have changed since `take_touched`."""

    @property
    def epoch(self) -> int:
        """The moment as of which `trends` are held."""
        return self.time // EPOCH * EPOCH

    def add_items(self, keys: Ints) -> Positions:
        items = self.items.add(keys)
        if (end := self.items.end) > len(self.totals):
            self.totals, self.trends = grown(self.totals, end), grown(self.trends, end)
            self._touched, self._queue = grown(self._touched, end), grown(self._queue, end)
            self.centroids.reserve(end)
        return items

    def members_of(self, users: Ints) -> Records:
        """Each user's `MEMBER`, with cluster -1 for those who are in none."""
        return self.members.take(self.users.find(users))

    def due(self, users: Ints, sizes: Ints) -> Ints:
        """Which of these users, with so many ratings, are in no cluster or have doubled since placed."""
        if not self.centroids.clusters:
            return np.zeros(0, np.int64)
        return _due(self.users.slots, self.users.keys, self.members, users, sizes)

    def learn(self, changes: Records) -> None:
        items, users = self._count(changes), self.users
        self.centroids.add(
            _change_entries(changes, items, users.slots, users.keys, self.members, self.cluster_sizes)
        )

    def count(self, profiles: Profiles) -> Positions:
        """Learn the ratings of users who are not members. Returns the position of each row's item."""
        pages = profiles.pages(_USERS_AT_ONCE)
        items = [self._count(changes_of(page.users.repeat(page.sizes), page.rows)) for _, page in pages]
        return np.concatenate([np.zeros(0, np.int32), *items])

    def place(self, profiles: Profiles, placements: Records) -> None:
        for own, (keys, starts, rows) in profiles.pages(_USERS_AT_ONCE):
            items, users = self.add_items(rows["item"]), self.users.add(keys)
            self.members = grown(self.members, self.users.end)
            self.centroids.add(
                _move_entries(starts, rows, items, users, placements[own], self.members, self.cluster_sizes)
            )
            self.touch(items)

    def touch(self, items: Positions) -> None:
        self.queued = _enqueue(items, self._touched, self._queue, self.queued)

    def take_touched(self) -> Positions:
        items = self._queue[: self.queued].copy()
        self._touched.put(items, False)
        self.queued = 0
        return items

    def _count(self, changes: Records) -> Positions:
        items = self.add_items(changes["item"])
        self.time = _add_to_items(
            changes, items, self.marks, self.totals, self.overall, self.trends, self.time
        )
        self.touch(items)
        return items


@kernel
def _due(slots: Positions, known: Ints, members: Records, users: Ints, sizes: Ints) -> Ints:
    due, count = np.empty(len(users), np.int64), 0
    for n in range(len(users)):
        if sizes[n] >= max(2 * members[position_of(slots, known, users[n])]["placed_with"], 1):
            due[count] = n
            count += 1
    return due[:count]


@inlined
def _advance(changes: Records, trends: Doubles, time: int) -> int:
    """Returns the newest time, and brings the trends to its epoch."""
    before = time // EPOCH
    for n in range(len(changes)):
        time = max(time, changes[n]["time"])
    for trend in range(TRENDS if time // EPOCH != before else 0):
        decay = np.exp2((before - time // EPOCH) * EPOCH / HALF_LIVES[trend])
        for item in range(len(trends)):
            trends[item, trend] *= decay
    return time


@kernel
def _add_to_items(
    changes: Records, items: Positions, marks: Ints, totals: Ints, overall: Ints, trends: Doubles, time: int
) -> int:
    """Returns the newest time."""
    time = _advance(changes, trends, time)
    low, like, high, epoch = marks[0], marks[1], marks[2], time // EPOCH * EPOCH
    weights, weighed = np.ones(TRENDS), epoch
    for n, change in enumerate(changes):
        item, sign, rating = items[n], np.int64(change["sign"]), np.int64(change["rating"])
        for column, amount in enumerate((sign, sign * (rating >= like), sign * rating)):
            totals[item, column] += amount
            overall[column] += amount
        if change["time"] != weighed:
            weighed = change["time"]
            for trend in range(TRENDS):
                weights[trend] = np.exp2(max((weighed - epoch) / HALF_LIVES[trend], -1000.0))
        warmth = sign * (rating - low) / (high - low)
        for trend in range(TRENDS):
            # Rounding must leave no trace of an item's last rating once that is gone.
            trends[item, trend] = (
                trends[item, trend] + warmth * weights[trend] if totals[item, COUNT] else 0.0
            )
    return time


@kernel
def _change_entries(
    changes: Records, items: Positions, slots: Positions, known: Ints, members: Records, cluster_sizes: Ints
) -> Records:
    entries = np.empty(len(changes), ENTRY)
    size = 0
    for n, change in enumerate(changes):
        user = position_of(slots, known, change["user"])
        if user != UNKNOWN:
            member, sign = members[user], np.int64(change["sign"])
            cluster_sizes[member["cluster"]] += int(member["size"] + sign > 0) - int(member["size"] > 0)
            member["size"] += sign
            _write_entry(entries[size], items[n], change["rating"], member, sign)
            size += 1
    return entries[:size]


@kernel
def _move_entries(
    starts: Ints,
    rows: Records,
    items: Positions,
    users: Positions,
    placements: Records,
    members: Records,
    cluster_sizes: Ints,
) -> Records:
    entries = np.empty(2 * len(rows), ENTRY)
    size = 0
    for n, user in enumerate(users):
        member = members[user]
        for sign in (-1, 1):
            if sign > 0:
                member["cluster"], member["offset"] = placements[n]["cluster"], placements[n]["offset"]
                member["size"] = starts[n + 1] - starts[n]
                member["placed_with"] = max(member["size"], 1)
            if member["placed_with"]:
                cluster_sizes[member["cluster"]] += sign * (member["size"] > 0)
                for row in range(starts[n], starts[n + 1]):
                    _write_entry(entries[size], items[row], rows[row]["rating"], member, sign)
                    size += 1
    return entries[:size]


@inlined
def _write_entry(entry: np.void, item: int, rating: int, member: np.void, sign: int | np.int64) -> None:
    entry["item"], entry["cluster"], entry["count"] = item, member["cluster"], sign
    entry["ratings"], entry["offsets"] = sign * rating, sign * member["offset"]


@kernel
def _enqueue(items: Positions, touched: Flags, queue: Positions, size: int) -> int:
    for item in items:
        if not touched[item]:
            touched[item], queue[size] = True, item
            size += 1
    return size
