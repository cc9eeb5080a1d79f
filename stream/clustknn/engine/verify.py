"""Checking the live model against a recount of the profiles, while events keep coming."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from clustknn.engine import scan
from clustknn.engine.follower import Follower
from clustknn.errors import UserError
from clustknn.model.profiles import ROW, Profiles, Records
from clustknn.progress import OnProgress
from clustknn.settings import ModelSettings
from clustknn.store.base import Store

ATTEMPTS = 20


class Verdict(NamedTuple):
    differences: list[str]
    users: int = 0
    ratings: int = 0


class _Overtaken(Exception):
    """A new snapshot came, and trimmed the log that the check needs."""


def verify(store: Store, settings: ModelSettings, progress: OnProgress | None = None) -> Verdict:
    for _ in range(ATTEMPTS):
        try:
            return _attempt(store, settings, progress)
        except _Overtaken:
            continue
    raise UserError("Snapshots are coming too fast to check one. Try again when the backlog has drained.")


def _attempt(store: Store, settings: ModelSettings, progress: OnProgress | None) -> Verdict:
    follower = Follower(store, settings)
    follower.catch_up()
    states = store.states()
    if follower.void:
        if store.snapshot_info() != follower.info:
            raise _Overtaken
        return Verdict(
            ["the log does not connect to the snapshot; `clustknn recluster --once` builds a new one"]
        )

    sizes: list[int] = []

    def counted(page: Profiles) -> Profiles:
        sizes.extend(page.sizes.tolist())
        return page

    recount = follower.model.recount(map(counted, _pages_as_of(follower, progress)))
    differences = follower.model.differences(recount)
    users, ratings = sum(map(bool, sizes)), sum(sizes)
    counters = sum(state.users for state in states), sum(state.ratings for state in states)
    if [state.head for state in states] == follower.positions and counters != (users, ratings):
        differences.append("the counts of users and ratings differ")
    return Verdict(differences, users, ratings)


def _pages_as_of(follower: Follower, progress: OnProgress | None) -> Iterator[Profiles]:
    """Every profile as it was at the follower's position: as it is now, with the later deltas undone."""
    store, positions = follower.store, list(follower.positions)
    later: dict[int, list[tuple[int, Records]]] = defaultdict(list)
    for profiles, stored in scan.pages(store, store.users(), progress):
        while _read_on(follower, positions, later):
            pass
        packed = profiles.rated().pack()
        for n, user in enumerate(profiles.users.tolist()):
            if user in later:
                packed[n] = _undo(
                    packed[n], [changes for at, changes in later[user] if at <= stored.versions[n]]
                )
        yield Profiles.unpack(profiles.users, packed)


def _read_on(follower: Follower, positions: list[int], later: dict[int, list[tuple[int, Records]]]) -> bool:
    """Sort one more page of each log by user. Returns whether any log has more."""
    snapshot_id, pages = follower.store.read_log(positions)
    if snapshot_id != follower.snapshot_id:
        raise _Overtaken
    for shard, page in enumerate(pages):
        for version, _, entry in page.entries:
            users, firsts = np.unique(entry.changes["user"], return_index=True)
            for user, changes in zip(users.tolist(), np.split(entry.changes, firsts[1:]), strict=False):
                later[user].append((version, changes))
            positions[shard] = version
    return any(page.entries and at < page.head for page, at in zip(pages, positions, strict=True))


def _undo(packed: bytes, deltas: list[Records]) -> bytes:
    rows = set(np.frombuffer(packed, ROW).tolist())
    for changes in reversed(deltas):
        for _, *row, sign in reversed(changes.tolist()):
            (rows.discard if sign > 0 else rows.add)(tuple(row))
    return np.sort(np.array(list(rows), ROW), order=["time", "item"]).tobytes()
