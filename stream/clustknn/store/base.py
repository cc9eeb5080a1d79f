"""What a store keeps, and the protocol through which the engine reaches it.

State is split into shards by key. A shard holds its users' profiles, its items' descriptions and a log with
one entry for each commit. An entry's *version* rises along the log and is never reused; a profile carries
the version of the commit that last wrote it.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple, Protocol

import numpy as np
from pydantic import BaseModel

from clustknn.model.profiles import Keys, Profiles, Records


class Stored(NamedTuple):
    """Profiles as they are kept. An unknown user has version 0, no bytes and no id."""

    versions: list[int]
    packed: list[bytes]
    ids: list[str | None]
    """A user's id is kept only while they have a rating."""


class Placed(NamedTuple):
    snapshot_id: int
    profiles: Profiles
    placements: Records


class Entry(NamedTuple):
    """What one commit changed: the deltas on the snapshot, and then the users that it placed."""

    changes: Records
    item_ids: dict[int, str]
    """Of the items that came, at least those that no earlier entry of this shard has named."""
    descriptions: list[bytes]
    placed: Placed | None = None


class ProfileWrite(NamedTuple):
    user: int
    user_id: str
    read_version: int
    before: bytes
    after: bytes
    has_ratings: bool


class DescriptionWrite(NamedTuple):
    item: int
    before: bytes
    after: bytes


class Commit(NamedTuple):
    """Applied to one shard whole, and only if all that it replaces is still as it was read."""

    shard: int
    profiles: list[ProfileWrite]
    descriptions: list[DescriptionWrite]
    entry: Entry
    added_ratings: int

    @property
    def changes(self) -> int:
        """What the entry counts for in the size of the log: at least 1, so that no entry is kept for ever."""
        return max(len(self.entry.changes) + len(self.descriptions), 1)


class Logged(NamedTuple):
    version: int
    previous: int
    entry: Entry


class LogPage(NamedTuple):
    """The next entries of one shard's log, and the version of its last."""

    head: int
    entries: list[Logged]


class ShardState(NamedTuple):
    head: int
    changes: int
    """All that were ever logged."""
    trimmed_to: int
    """The version up to which the log has been trimmed."""
    trimmed_changes: int
    users: int
    ratings: int
    waiting: int = 0
    """How many more messages Kafka held for the consumer that committed last."""


class SnapshotInfo(BaseModel, frozen=True):
    id: int
    """Random, so that it is not reused after a rollback, as `number` can be."""
    number: int
    built_at: int
    build_seconds: float
    era: str
    positions: list[int]
    """For each shard, the version that its log is folded in from."""
    changes: list[int]
    ratings: int
    cluster_sizes: list[int]


class Snapshot(NamedTuple):
    info: SnapshotInfo
    payload: bytes


class Store(Protocol):
    shards: int

    def profiles(self, users: Keys) -> Stored:
        """The profiles of `users`, which are in ascending order."""

    def descriptions(self, items: Sequence[int]) -> list[bytes]:
        """Each item's packed description, empty where it has none."""

    def commit(self, commits: Sequence[Commit]) -> list[bool]:
        """Whether each commit was applied."""

    def states(self) -> list[ShardState]: ...

    def read_log(self, positions: Sequence[int]) -> tuple[int, list[LogPage]]:
        """The current snapshot's id (0 for none), and a page of each log from after its position."""

    def connects(self, positions: Sequence[int]) -> bool:
        """Whether each log holds every entry after its position."""

    def users(self) -> Keys:
        """In ascending order, all who had a profile when the call began, and perhaps newer ones."""

    def item_ids(self) -> Iterator[str]: ...

    def all_descriptions(self) -> Iterator[bytes]: ...

    def era(self) -> str:
        """Changes whenever the store may have lost writes that it had confirmed."""

    def snapshot_info(self) -> SnapshotInfo | None: ...

    def snapshot(self) -> Snapshot | None: ...

    def publish(self, snapshot: Snapshot, replacing: int) -> bool:
        """Make `snapshot` the only one, if the current one's id is still `replacing`."""

    def trim(self, info: SnapshotInfo) -> None:
        """Delete the log entries that a published snapshot covers."""


def shard_of(key: int, shards: int) -> int:
    """Shards are equal ranges of keys, so that sorting by key groups by shard."""
    return (key + 2**63) * shards >> 64


def shard_slices(keys: Keys, shards: int) -> list[slice]:
    """Where each shard's keys lie among `keys`, which are in ascending order."""
    if shards == 1:
        return [slice(0, len(keys))]
    firsts = np.array([(shard << 64) // shards - 2**63 for shard in range(shards)], np.int64)
    return [slice(*ends) for ends in pairwise([*keys.searchsorted(firsts).tolist(), len(keys)])]
