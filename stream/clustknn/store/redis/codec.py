"""Commits, log entries and profiles as the bytes that Redis gets."""

import struct
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

import msgpack
import numpy as np

from clustknn import times
from clustknn.model.profiles import CHANGE, PLACEMENT, ROW, Keys, Profiles, Records
from clustknn.store.base import Commit, Entry, Placed, Stored

_BODY_BLOCK, _MIDDLE_BLOCK = 128 * ROW.itemsize, 32 * ROW.itemsize
_PARTS = b"bmt"
"""A profile is kept as a *body* of large blocks, a *middle* of small ones, and a *tail* of the rest,
each in a hash field of its own. Most events change only the tail."""

_HEADER = struct.Struct("<qH")
"""Before the tail's rows come the profile's version, the size of its user's id, and that id."""
_NO_TAIL = _HEADER.pack(0, 0)


class Receipt(NamedTuple):
    """What a consumer commits to a shard beside the changes."""

    offsets: Sequence[tuple[int, int, int]] = ()
    """Partition, the offset that the shard must have, and the offset that it gets."""
    sent_at: Mapping[int, int] = {}
    """For each user, the time of their first Kafka record in the batch."""
    probes: bytes = b""
    rests_on: int = 0
    """The version of an earlier commit, without which this one must be refused."""
    waiting: int = 0


def field(key: int) -> bytes:
    return key.to_bytes(8, "little", signed=True)


def profile_fields(users: Keys) -> list[bytes]:
    fields = np.empty((len(users), len(_PARTS)), [("user", "<i8"), ("part", "u1")])
    fields["user"], fields["part"] = users[:, None], list(_PARTS)
    return list(fields.view("V9").ravel().tolist())


def unpack_profiles(values: list[bytes | None]) -> Stored:
    """From the values of `profile_fields`."""
    stored = Stored([], [], [])
    for body, middle, tail in zip(values[::3], values[1::3], values[2::3], strict=True):
        tail = tail or _NO_TAIL
        version, id_size = _HEADER.unpack_from(tail)
        rows = _HEADER.size + id_size
        stored.versions.append(version)
        stored.packed.append(b"".join((body or b"", middle or b"", tail[rows:])))
        stored.ids.append(tail[_HEADER.size : rows].decode() or None)
    return stored


def pack_commit(commit: Commit | None, receipt: Receipt) -> list[bytes]:
    """The arguments that `commit.lua` takes, from the request on."""
    offsets, sent_at, probes, rests_on, waiting = receipt
    request = {"offsets": offsets, "probes": probes, "rests_on": str(rests_on), "waiting": waiting}
    if not commit:
        return [_for_lua(request)]
    now, profiles, parts = times.now(), [], {}
    for user, user_id, version, before, after, has_ratings in commit.profiles:
        key = field(user)
        (old_body, old_middle), (body, middle) = _cuts(before), _cuts(after)
        if body != old_body or not before.startswith(memoryview(after)[:body]):
            parts[key + b"b"] = after[:body]
        if before[old_body:old_middle] != after[body:middle]:
            parts[key + b"m"] = after[body:middle]
        profiles.append(
            (key, version, after[middle:], user_id, has_ratings, min(sent_at.get(user, now), now))
        )
    changes = {
        "profiles": profiles,
        "emptied": [name for name, part in parts.items() if not part],
        "descriptions": [(field(item), before, after) for item, before, after in commit.descriptions],
        "item_ids": list(commit.entry.item_ids.values()),
        "changes": commit.changes,
        "added_ratings": commit.added_ratings,
    }
    filled = chain.from_iterable((name, part) for name, part in parts.items() if part)
    return [_for_lua(request | changes), pack_entry(commit.entry), *filled]


def _cuts(packed: bytes) -> tuple[int, int]:
    """Where the body ends, and where the middle does."""
    size = len(packed)
    return size - size % _BODY_BLOCK, size - size % _MIDDLE_BLOCK


def _for_lua(request: dict[str, Any]) -> bytes:
    """The MessagePack reader in Redis predates the binary type."""
    return bytes(msgpack.packb(request, use_bin_type=False))


def pack_entry(entry: Entry) -> bytes:
    placed = None
    if entry.placed:
        snapshot_id, profiles, placements = entry.placed
        placed = snapshot_id, profiles.users.tobytes(), profiles.pack(), placements.tobytes()
    return bytes(msgpack.packb((entry.changes.tobytes(), entry.item_ids, entry.descriptions, placed)))


def unpack_entry(packed: bytes) -> Entry:
    changes, item_ids, descriptions, placed = msgpack.unpackb(packed, strict_map_key=False)
    if placed:
        snapshot_id, users, profiles, placements = placed
        placed = Placed(
            snapshot_id, Profiles.unpack(_array(users, "<i8"), profiles), _array(placements, PLACEMENT)
        )
    return Entry(_array(changes, CHANGE), item_ids, descriptions, placed)


def _array(data: bytes, dtype: np.dtype[np.void] | str) -> Records:
    return np.frombuffer(bytearray(data), dtype)
