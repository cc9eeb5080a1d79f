"""Commits, log entries and profiles as the bytes that Redis gets."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import msgpack
import numpy as np

from clustknn import times
from clustknn.model.profiles import CHANGE, PLACEMENT, ROW, Profiles, Records
from clustknn.store.base import Commit, Entry, Placed, ProfileWrite

BLOCK_BYTES = 32 * ROW.itemsize


class Receipt(NamedTuple):
    """What a consumer commits to a shard beside the changes."""

    offsets: Sequence[tuple[int, int, int]] = ()
    """Partition, the offset that the shard must have, and the offset that it gets."""
    sent_at: Mapping[int, int] = {}
    """For each user, the time of their first Kafka record in the batch."""
    probes: bytes = b""


def field(key: int) -> bytes:
    return key.to_bytes(8, "little", signed=True)


def pack_commit(commit: Commit | None, receipt: Receipt) -> bytes:
    """The request that `commit.lua` takes."""
    request: dict[str, Any] = {"offsets": receipt.offsets, "probes": receipt.probes}
    if commit:
        now = times.now()
        request |= {
            "profiles": [_profile(w, min(receipt.sent_at.get(w.user, now), now)) for w in commit.profiles],
            "descriptions": [(field(item), before, after) for item, before, after in commit.descriptions],
            "item_ids": list(commit.entry.item_ids.values()),
            "changes": commit.changes,
            "added_ratings": commit.added_ratings,
            "entry": pack_entry(commit.entry),
        }
    # The MessagePack reader in Redis predates the binary type.
    return bytes(msgpack.packb(request, use_bin_type=False))


def _profile(write: ProfileWrite, sent_at: int) -> tuple[Any, ...]:
    """A profile is kept as a *body* of whole blocks and a short *tail*. Most events change only the tail."""
    user, user_id, version, before, after, has_ratings = write
    cut = len(after) - len(after) % BLOCK_BYTES
    body = after[:cut]
    same_body = len(before) - cut < BLOCK_BYTES and before.startswith(body)
    return field(user), version, False if same_body else body, after[cut:], user_id, has_ratings, sent_at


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
