"""Log entries and profiles as the bytes that Redis holds."""

import msgpack
import numpy as np

from clustknn.model.profiles import CHANGE, PLACEMENT, ROW, Profiles, Records
from clustknn.store.base import Entry, Placed

BLOCK_BYTES = 32 * ROW.itemsize


def split(profile: bytes) -> tuple[bytes, bytes]:
    """A profile is kept as a *body* of whole blocks and a short *tail*: most events rewrite only the tail."""
    cut = len(profile) - len(profile) % BLOCK_BYTES
    return profile[:cut], profile[cut:]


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
