"""The `Store` protocol on Redis, and the Kafka offsets that are committed with it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import msgpack
import numpy as np

from clustknn import times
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
from clustknn.store.redis.namespace import Charter, Namespace, NoNamespace
from clustknn.store.redis.server import Call

LOG_PAGE_ENTRIES = 64
CHUNK_BYTES = 1 << 20

Offsets = dict[int, int]
"""For each Kafka partition, the offset of the next message to apply. An absent partition is at 0."""


class Receipt(NamedTuple):
    """What a consumer commits to a shard beside the changes."""

    offsets: Sequence[tuple[int, int, int]] = ()
    """Partition, the offset that the shard must have, and the offset that it gets."""
    sent_at: Mapping[int, int] = {}
    """For each user, the time of their first Kafka record in the batch."""
    probes: bytes = b""


class RedisStore:
    def __init__(self, namespace: Namespace, charter: Charter) -> None:
        self.namespace = namespace
        self.charter = charter
        self.server = namespace.server
        self.shards = charter.shards
        self._chunks = namespace.key("meta", "snapshot")

    def keys(self, shard: int, *names: str) -> list[str]:
        return [self.namespace.key(shard, name) for name in names]

    def profiles(self, users: Keys) -> Stored:
        parts = [(shard, users[own]) for shard, own in enumerate(shard_slices(users, self.shards))]
        calls = [(self.keys(s, "bodies", "tails", "users"), [own.tobytes()]) for s, own in parts if len(own)]
        stored = Stored([], [], [])
        for versions, bodies, tails, ids in self.server.run("read_profiles", calls):
            stored.versions.extend(versions)
            stored.packed.extend(map(bytes.__add__, bodies, tails))
            stored.ids.extend([user_id.decode() or None for user_id in ids])
        return stored

    def descriptions(self, items: Sequence[int]) -> list[bytes]:
        commands = [("HGET", *self.keys(shard_of(i, self.shards), "descriptions"), _field(i)) for i in items]
        return [packed or b"" for packed in self.server.pipelined(commands)]

    def commit(self, commits: Sequence[Commit]) -> list[bool]:
        return self.commit_with(commits, {commit.shard: Receipt() for commit in commits})

    def commit_with(self, commits: Sequence[Commit], receipts: Mapping[int, Receipt]) -> list[bool]:
        """Commit each shard that has a receipt, with its changes if it has any. One answer a receipt."""
        changes = {commit.shard: commit for commit in commits}
        calls = [self._commit_call(shard, changes.get(shard), receipt) for shard, receipt in receipts.items()]
        return [bool(reply) for reply in self.server.run("commit", calls)]

    def _commit_call(self, shard: int, commit: Commit | None, receipt: Receipt) -> Call:
        names = (
            "state",
            "offsets",
            "bodies",
            "tails",
            "users",
            "descriptions",
            "items",
            "log",
            "fresh",
            "probes",
        )
        request: dict[str, Any] = {"offsets": receipt.offsets, "probes": receipt.probes}
        if commit:
            now = times.now()
            request["profiles"] = profiles = []
            for user, user_id, version, before, after, has_ratings in commit.profiles:
                body, tail = codec.split(after)
                same_body = len(before) - len(body) < codec.BLOCK_BYTES and before.startswith(body)
                since = min(receipt.sent_at.get(user, now), now)
                profiles.append(
                    (_field(user), version, not same_body and body, tail, user_id, has_ratings, since)
                )
            request["descriptions"] = [
                (_field(item), before, after) for item, before, after in commit.descriptions
            ]
            request["item_ids"] = list(commit.entry.item_ids.values())
            request["changes"] = commit.changes
            request["added_ratings"] = commit.added_ratings
            request["entry"] = codec.pack_entry(commit.entry)
        # The MessagePack reader in Redis predates the binary type.
        packed = msgpack.packb(request, use_bin_type=False)
        return self.keys(shard, *names), [packed, self.namespace.wake_channel, shard]

    def offsets(self) -> list[Offsets]:
        """One for each shard."""
        replies = self.server.pipelined([("HGETALL", *self.keys(s, "offsets")) for s in range(self.shards)])
        return [{int(partition): int(offset) for partition, offset in reply.items()} for reply in replies]

    def move_offsets(self, read: Sequence[Offsets], targets: Offsets) -> bool:
        """Put partitions at `targets` in every shard, unless they have moved since they were `read`."""
        moves = [[(p, own.get(p, 0), target) for p, target in targets.items()] for own in read]
        return all(self.commit_with([], {shard: Receipt(own) for shard, own in enumerate(moves)}))

    def states(self) -> list[ShardState]:
        calls = [(self.keys(shard, "state", "users"), ()) for shard in range(self.shards)]
        return [ShardState(*reply) for reply in self.server.run("read_state", calls)]

    def read_log(self, positions: Sequence[int]) -> tuple[int, list[LogPage]]:
        calls = [(self.keys(s, "state", "log"), [at + 1, LOG_PAGE_ENTRIES]) for s, at in enumerate(positions)]
        pages = [
            LogPage(
                head, [Logged(int(name[:-2]), int(at[1]), codec.unpack_entry(at[3])) for name, at in entries]
            )
            for head, entries in self.server.run("read_log", calls)
        ]
        # Read second: a log is trimmed only after its snapshot is published.
        return int(self._meta("snapshot_id") or 0), pages

    def users(self) -> Keys:
        found = bytearray()
        for shard in range(self.shards):
            cursor = None
            while cursor != b"0":
                [(cursor, page)] = self.server.run("scan_users", [(self.keys(shard, "tails"), [cursor or 0])])
                found += page
        return np.unique(np.frombuffer(found, "<i8"))

    def item_ids(self) -> Iterator[str]:
        for shard in range(self.shards):
            yield from map(
                bytes.decode, self.server.client.sscan_iter(*self.keys(shard, "items"), count=2000)
            )

    def all_descriptions(self) -> Iterator[bytes]:
        for shard in range(self.shards):
            for _, packed in self.server.client.hscan_iter(*self.keys(shard, "descriptions"), count=2000):
                yield packed

    def era(self) -> str:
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
            chunk = [replacing, f"{info.id}:{number}", payload[start : start + CHUNK_BYTES]]
            if not self.server.run("write_chunk", [(keys, chunk)])[0]:
                return False
        arguments = [replacing, info.id, info.model_dump_json(), len(starts)]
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


def _field(key: int) -> bytes:
    return key.to_bytes(8, "little", signed=True)


def lowest(offsets: Sequence[Offsets]) -> Offsets:
    """Where each partition resumes: at the shard that is furthest behind."""
    partitions = {partition for own in offsets for partition in own}
    return {partition: min(own.get(partition, 0) for own in offsets) for partition in sorted(partitions)}
