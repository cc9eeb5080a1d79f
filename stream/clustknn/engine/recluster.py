"""The re-cluster step: when a new snapshot is due, and how one is built while events keep coming."""

import secrets
import time
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from clustknn import times
from clustknn.engine import scan
from clustknn.engine.snapshot import Contents
from clustknn.model import build
from clustknn.model.profiles import Keys, Profiles
from clustknn.progress import OnProgress
from clustknn.settings import ModelSettings
from clustknn.store.base import ShardState, Snapshot, SnapshotInfo, Store, shard_of

GROWTH = 0.1
FEWEST_CHANGES = 20
MOST_CHANGES = 2_000_000
LOG_CAP = 4 * MOST_CHANGES
"""Consumers pause while the logs hold more changes than this."""


def changes_since(info: SnapshotInfo | None, states: Sequence[ShardState]) -> int:
    return sum(state.changes for state in states) - (sum(info.changes) if info else 0)


def is_due(info: SnapshotInfo | None, changes: int, waited: float, interval: float, waiting: int = 0) -> bool:
    """After enough `changes` since the last snapshot, or after any once `waited` seconds reach `interval`.

    A snapshot is wasted if the events `waiting` would at once make the next one due. So in such a backlog the
    ratings must double, or the logs be half full.
    """
    ratings = info.ratings if info else 0
    enough = min(max(GROWTH * ratings, FEWEST_CHANGES), MOST_CHANGES)
    if waiting >= enough:
        enough = min(max(ratings, enough), LOG_CAP // 2)
    return changes >= enough or (changes > 0 and waited >= interval)


def is_void(store: Store) -> bool:
    """Whether the store may have lost something that the snapshot rests on."""
    info = store.snapshot_info()
    connects = store.connects(info.positions if info else [0] * store.shards)
    return not connects or (info is not None and info.era != store.era())


def recluster(
    store: Store, settings: ModelSettings, progress: OnProgress | None = None
) -> SnapshotInfo | None:
    """Build and publish a snapshot. Returns `None` if another came first, or the store rolled back."""
    began = time.perf_counter()
    previous, era, states = store.snapshot_info(), store.era(), store.states()
    contents = _build(store, settings, [state.head for state in states], progress)
    payload = contents.pack()
    info = SnapshotInfo(
        id=new_snapshot_id(),
        number=previous.number + 1 if previous else 1,
        built_at=times.now(),
        build_seconds=time.perf_counter() - began,
        era=era,
        positions=[state.head for state in states],
        changes=[state.changes for state in states],
        ratings=sum(state.ratings for state in states),
        cluster_sizes=contents.model.cluster_sizes().tolist(),
    )
    if store.era() != era or not store.publish(Snapshot(info, payload), previous.id if previous else 0):
        return None
    store.trim(info)
    return info


def new_snapshot_id() -> int:
    return secrets.randbelow(2**53 - 1) + 1


def _build(
    store: Store, settings: ModelSettings, positions: list[int], progress: OnProgress | None
) -> Contents:
    users = store.users()
    catalogue = scan.catalogue(store)
    ahead: dict[int, int] = {}

    def read(some: Keys, progress: OnProgress | None = None) -> Iterator[Profiles]:
        for profiles, stored in scan.pages(store, some, progress):
            for user, version in zip(profiles.users.tolist(), stored.versions, strict=True):
                if version > positions[shard_of(user, store.shards)]:
                    ahead[user] = version
            yield profiles.rated()

    # A key's high bits pick its shard. Its low bits give a sample that every build agrees on.
    users = users[np.argsort(users & 0xFFFFFFFF, kind="stable")]
    sample = _first_ratings(read(users[: build.SAMPLE_USERS]), build.SAMPLE_RATINGS)
    rest = read(np.sort(users[len(sample.users) :]), progress)
    described = (description.for_model() for description in catalogue.described())
    model = build.build(settings, sample, rest, described)
    return Contents(model, catalogue, ahead)


def _first_ratings(pages: Iterable[Profiles], enough: int) -> Profiles:
    """The first pages that together hold `enough` ratings, in order of key."""
    taken = []
    for page in pages:
        taken.append(page)
        enough -= len(page.rows)
        if enough <= 0:
            break
    joined = Profiles.joined(taken)
    return joined.take(np.argsort(joined.users))
