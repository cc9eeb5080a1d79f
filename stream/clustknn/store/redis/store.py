"""The `Store` protocol on Redis, and the Kafka offsets that are committed with it."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np

from clustknn.errors import UserError
from clustknn.model.profiles import Keys
from clustknn.store.base import (
    Commit,
    Logged,
    LogPage,
    ShardState,
    Snapshot,
    SnapshotInfo,
    Stored,
    shard_of,
    shard_slices,
)
from clustknn.store.redis import codec
from clustknn.store.redis.codec import Receipt
from clustknn.store.redis.namespace import Charter, Namespace, NoNamespace

CHUNK_BYTES = 1 << 20

_COMMIT_KEYS = "state", "profiles", "keys", "users", "descriptions", "items", "log", "fresh", "probes"

Offsets = dict[int, int]
"""For each Kafka partition, the offset of the next message to apply. An absent partition is at 0."""


class RedisStore:
    def __init__(self, namespace: Namespace, charter: Charter) -> None:
        self.namespace = namespace
        self.charter = charter
        self.server = namespace.server
        self.shards = charter.shards
        self._chunks = namespace.key("meta", "snapshot")
        self._log_groups = [
            (shards, [key for shard in shards for key in self.keys(shard, "state", "log")])
            for shards in self.server.by_slot([namespace.key(shard, "log") for shard in range(self.shards)])
        ]

    def keys(self, shard: int, *names: str) -> list[str]:
        return [self.namespace.key(shard, name) for name in names]

    def profiles(self, users: Keys) -> Stored:
        # One command a shard is atomic, and far cheaper than a script, which hashes every byte that it reads.
        commands = [
            ("HMGET", self.namespace.key(shard, "profiles"), *codec.profile_fields(users[own]))
            for shard, own in enumerate(shard_slices(users, self.shards))
            if own.start < own.stop
        ]
        return codec.unpack_profiles(list(chain.from_iterable(self.server.pipelined(commands))))

    def descriptions(self, items: Sequence[int]) -> list[bytes]:
        commands = [
            ("HGET", *self.keys(shard_of(i, self.shards), "descriptions"), codec.field(i)) for i in items
        ]
        return [packed or b"" for packed in self.server.pipelined(commands)]

    def commit(self, commits: Sequence[Commit]) -> list[bool]:
        receipts = {commit.shard: Receipt() for commit in commits}
        return [version is not None for version in self.commit_with(commits, receipts, topic_id="")]

    def commit_with(
        self, commits: Sequence[Commit], receipts: Mapping[int, Receipt], topic_id: str
    ) -> list[int | None]:
        """Commit each shard that has a receipt, with its changes if it has any.

        Answers each receipt with the version of the shard's last entry, or with `None` for a refusal.
        """
        names = f"offsets:{topic_id}", *_COMMIT_KEYS
        changes, channel = {commit.shard: commit for commit in commits}, self.namespace.wake_channel
        calls = [
            (self.keys(shard, *names), [channel, shard, *codec.pack_commit(changes.get(shard), receipt)])
            for shard, receipt in receipts.items()
        ]
        return self.server.run("commit", calls)

    def offsets(self, topic_id: str | None = None) -> list[Offsets]:
        """One for each shard; by default, in the namespace's topic. No topic can move another's offsets."""
        if topic_id is None:
            topic_id = topic.id if (topic := self.namespace.topic()) else ""
        commands = [("HGETALL", *self.keys(shard, f"offsets:{topic_id}")) for shard in range(self.shards)]
        return [{int(p): int(offset) for p, offset in own.items()} for own in self.server.pipelined(commands)]

    def move_offsets(self, topic_id: str, targets: Offsets) -> None:
        """Put partitions at `targets` in every shard, skipping whatever lies between."""
        moved = not targets
        while not moved:
            moves = [[(p, own.get(p, 0), to) for p, to in targets.items()] for own in self.offsets(topic_id)]
            moved = None not in self.commit_with([], dict(enumerate(map(Receipt, moves))), topic_id)

    def states(self) -> list[ShardState]:
        calls = [(self.keys(shard, "state", "users"), ()) for shard in range(self.shards)]
        return [ShardState(*reply) for reply in self.server.run("read_state", calls)]

    def read_log(self, positions: Sequence[int]) -> tuple[int, list[LogPage]]:
        # Every step of every service begins with this, so shards that can share a script do.
        calls = [(keys, [positions[shard] for shard in shards]) for shards, keys in self._log_groups]
        replies = chain.from_iterable(self.server.run("read_log", calls))
        found = dict(zip(chain.from_iterable(shards for shards, _ in self._log_groups), replies, strict=True))
        pages = [_log_page(*found[shard]) for shard in range(self.shards)]
        # Read second: a log is trimmed only after its snapshot is published.
        return int(self._meta("snapshot_id") or 0), pages

    def connects(self, positions: Sequence[int]) -> bool:
        calls = [(self.keys(shard, "state", "log"), [at]) for shard, at in enumerate(positions)]
        return all(self.server.run("connects", calls))

    def users(self) -> Keys:
        return np.unique(np.frombuffer(b"".join(self._members("keys")), "<i8"))

    def item_ids(self) -> Iterator[str]:
        return map(bytes.decode, self._members("items"))

    def _members(self, name: str) -> Iterator[bytes]:
        """Of a set in each shard. None is ever removed, so a scan misses none; it may repeat some."""
        for shard in range(self.shards):
            yield from self.server.client.sscan_iter(self.namespace.key(shard, name), count=2000)

    def all_descriptions(self) -> Iterator[bytes]:
        for shard in range(self.shards):
            for _, packed in self.server.client.hscan_iter(*self.keys(shard, "descriptions"), count=2000):
                yield packed

    def era(self) -> str:
        self._meta("charter")  # raises if the namespace is no longer the same
        return ",".join(self.server.run_ids())

    def snapshot_info(self) -> SnapshotInfo | None:
        stored = self._meta("snapshot")
        return SnapshotInfo.model_validate_json(stored) if stored else None

    def snapshot(self) -> Snapshot | None:
        while info := self.snapshot_info():
            count = int(self.server.client.hget(self._chunks, f"{info.id}:count") or 0)
            chunks = [self.server.client.hget(self._chunks, f"{info.id}:{number}") for number in range(count)]
            if chunks and None not in chunks:
                return Snapshot(info, b"".join(chunks))
            if self.snapshot_info() == info:
                raise UserError("The snapshot in Redis is incomplete. Run: clustknn recluster --once")
        return None

    def publish(self, snapshot: Snapshot, replacing: int) -> bool:
        info, payload = snapshot
        keys, starts = [self.namespace.meta, self._chunks], range(0, len(payload), CHUNK_BYTES)
        for number, start in enumerate(starts):
            chunk = [self.charter.id, replacing, f"{info.id}:{number}", payload[start : start + CHUNK_BYTES]]
            if not self.server.run("write_chunk", [(keys, chunk)])[0]:
                return False
        arguments = [self.charter.id, replacing, info.id, info.model_dump_json(), len(starts)]
        return bool(self.server.run("publish", [(keys, arguments)])[0])

    def trim(self, info: SnapshotInfo) -> None:
        marks = enumerate(zip(info.positions, info.changes, strict=True))
        self.server.run(
            "trim", [(self.keys(s, "state", "log"), [at, at + 1, count]) for s, (at, count) in marks]
        )

    def _meta(self, field: str) -> Any:
        charter, value = self.server.client.hmget(self.namespace.meta, "charter", field)
        if self.charter.id.encode() not in (charter or b""):
            raise NoNamespace(f"Namespace {self.namespace.name} was deleted while in use.")
        return value


def _log_page(head: int, entries: list[Any]) -> LogPage:
    logged = [
        Logged(int(name.removesuffix(b"-0")), int(previous), codec.unpack_entry(entry))
        for name, (_, previous, _, entry) in entries
    ]
    return LogPage(head, logged)


def lowest(offsets: Sequence[Offsets]) -> Offsets:
    """Where each partition resumes: at the shard that is furthest behind."""
    partitions = {partition for own in offsets for partition in own}
    return {partition: min(own.get(partition, 0) for own in offsets) for partition in sorted(partitions)}
