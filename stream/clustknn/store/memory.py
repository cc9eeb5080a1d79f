"""The store behind `Recommender`: one shard, in dictionaries."""

from collections.abc import Iterator, Sequence

import numpy as np

from clustknn.model.profiles import Keys
from clustknn.store.base import Commit, Logged, LogPage, ShardState, Snapshot, SnapshotInfo, Stored

_UNKNOWN = (0, b"", None)


class MemoryStore:
    shards = 1

    def __init__(self) -> None:
        self._profiles: dict[int, tuple[int, bytes, str | None]] = {}
        self._descriptions: dict[int, bytes] = {}
        self._item_ids: dict[int, str] = {}
        self._log: list[Logged] = []
        self._snapshot: Snapshot | None = None
        self._head = self._changes = self._trimmed_to = self._trimmed_changes = 0
        self._users = self._ratings = 0

    def profiles(self, users: Keys) -> Stored:
        stored = Stored([], [], [])
        for user in users.tolist():
            version, packed, user_id = self._profiles.get(user, _UNKNOWN)
            stored.versions.append(version)
            stored.packed.append(packed)
            stored.ids.append(user_id)
        return stored

    def descriptions(self, items: Sequence[int]) -> list[bytes]:
        return [self._descriptions.get(item, b"") for item in items]

    def commit(self, commits: Sequence[Commit]) -> list[bool]:
        return list(map(self._apply, commits))

    def _apply(self, commit: Commit) -> bool:
        for write in commit.profiles:
            if self._profiles.get(write.user, _UNKNOWN)[0] != write.read_version:
                return False
        for description in commit.descriptions:
            if self._descriptions.get(description.item, b"") != description.before:
                return False
        self._head += 1
        for write in commit.profiles:
            self._users += write.has_ratings - (self._profiles.get(write.user, _UNKNOWN)[2] is not None)
            self._profiles[write.user] = self._head, write.after, write.user_id if write.has_ratings else None
        for description in commit.descriptions:
            self._descriptions[description.item] = description.after
        self._item_ids.update(commit.entry.item_ids)
        self._log.append(Logged(self._head, self._head - 1, commit.entry))
        self._changes += commit.changes
        self._ratings += commit.added_ratings
        return True

    def states(self) -> list[ShardState]:
        trimmed = self._trimmed_to, self._trimmed_changes
        return [ShardState(self._head, self._changes, *trimmed, self._users, self._ratings)]

    def read_log(self, positions: Sequence[int]) -> tuple[int, list[LogPage]]:
        entries = self._log[max(positions[0] - self._trimmed_to, 0) :]
        return self._snapshot.info.id if self._snapshot else 0, [LogPage(self._head, entries)]

    def connects(self, positions: Sequence[int]) -> bool:
        return self._trimmed_to <= positions[0] <= self._head

    def users(self) -> Keys:
        return np.sort(np.fromiter(self._profiles, np.int64))

    def item_ids(self) -> Iterator[str]:
        return iter(self._item_ids.values())

    def all_descriptions(self) -> Iterator[bytes]:
        return iter(self._descriptions.values())

    def era(self) -> str:
        return ""

    def snapshot_info(self) -> SnapshotInfo | None:
        return self._snapshot.info if self._snapshot else None

    def snapshot(self) -> Snapshot | None:
        return self._snapshot

    def publish(self, snapshot: Snapshot, replacing: int) -> bool:
        if (self._snapshot.info.id if self._snapshot else 0) != replacing:
            return False
        self._snapshot = snapshot
        return True

    def trim(self, info: SnapshotInfo) -> None:
        if info.positions[0] > self._trimmed_to:
            del self._log[: info.positions[0] - self._trimmed_to]
            self._trimmed_to, self._trimmed_changes = info.positions[0], info.changes[0]
