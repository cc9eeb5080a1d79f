"""The ingest step: from a batch of events to one commit for each shard that it changes."""

from collections.abc import Container
from itertools import compress, pairwise
from typing import NamedTuple

import numpy as np

from clustknn import limits
from clustknn.engine.batch import Batch
from clustknn.engine.catalogue import Description
from clustknn.engine.follower import Follower
from clustknn.engine.naming import NamedItems
from clustknn.errors import BadEvent
from clustknn.ids import key_of
from clustknn.model.arrays import Flags
from clustknn.model.merge import APPLIED, OVER_LIMIT, UNCHANGED, Outcomes, merge
from clustknn.model.profiles import FORGOTTEN, Keys, Profiles
from clustknn.store.base import (
    Commit,
    DescriptionWrite,
    Entry,
    Placed,
    ProfileWrite,
    Store,
    Stored,
    shard_of,
    shard_slices,
)


class Plan(NamedTuple):
    commits: list[Commit]
    before: Profiles
    """The batch's users as they were read."""
    outcomes: Outcomes
    """For each event of the batch."""
    refused: dict[int, BadEvent]
    """The events that would pass a limit, and so are left out."""


def plan(store: Store, follower: Follower, batch: Batch, named: NamedItems | None = None) -> Plan:
    """Read what the batch touches and work out its commits. Nothing is written."""
    refused = _beyond_catalogue(batch, follower.catalogue.ids)
    events, order = _by_user(batch, leave_out=list(refused))
    stored = store.profiles(events.users)
    before = Profiles.unpack(events.users, stored.packed)
    outcomes = np.zeros(len(batch.users) + len(batch.item_events), np.int8)
    merged = merge(before, events, order, outcomes, limits.ITEMS_PER_USER)
    if OVER_LIMIT in outcomes.tobytes():
        error = BadEvent("limit", f"a user may rate at most {limits.ITEMS_PER_USER:,} items")
        refused |= dict.fromkeys((outcomes == OVER_LIMIT).nonzero()[0].tolist(), error)
    descriptions = _describe(store, batch, refused, outcomes) if batch.item_events else {}

    rated = merged.profiles.rated()
    writes = _writes(batch, order[events.starts[:-1]], stored, merged.profiles, rated)
    placed = _placed(follower, rated, merged.changed, store.shards)
    changed, commits = merged.changed.tolist(), []
    parts = shard_slices(events.users, store.shards), shard_slices(merged.changes["user"], store.shards)
    for shard, (users, own) in enumerate(zip(*parts, strict=True)):
        profiles, described = list(compress(writes[users], changed[users])), descriptions.get(shard, [])
        if profiles or described:
            changes = merged.changes[own]
            wanted = named.unnamed(shard, changes["item"]) if named else slice(None)
            item_ids = _item_ids(batch, changes["item"][wanted], merged.causes[own][wanted])
            entry = Entry(changes, item_ids, [write.after for write in described], placed.get(shard))
            commits.append(Commit(shard, profiles, described, entry, sum(changes["sign"].tolist())))
    return Plan(commits, before, outcomes, refused)


def _beyond_catalogue(batch: Batch, known: dict[int, str]) -> dict[int, BadEvent]:
    room = max(limits.CATALOGUE_ITEMS - len(known), 0)
    if len(batch.rows) + len(batch.item_events) <= room:
        return {}
    added = np.where(batch.rows["rating"] > FORGOTTEN, batch.rows["item"], 0).tolist()
    added += [key_of(event.item_id) for event in batch.item_events]
    beyond = set([item for item in dict.fromkeys(added) if item and item not in known][room:])
    error = BadEvent("limit", f"the catalogue may hold at most {limits.CATALOGUE_ITEMS:,} items")
    return {event: error for event, item in enumerate(added) if item in beyond}


def _by_user(batch: Batch, leave_out: list[int]) -> tuple[Profiles, Keys]:
    """The events in the order that `merge` takes, and the position of each in the batch."""
    order = np.lexsort((batch.rows["item"], batch.rows["time"], batch.users))
    if leave_out:
        order = order[~np.isin(order, leave_out)]
    return Profiles.grouped(batch.users, batch.rows, order), order


def _describe(
    store: Store, batch: Batch, refused: Container[int], outcomes: Outcomes
) -> dict[int, list[DescriptionWrite]]:
    """By shard. Sets the outcomes of the item events."""
    events = {e: event for e, event in enumerate(batch.item_events, len(batch.users)) if e not in refused}
    items = {event.item_id: key_of(event.item_id) for event in events.values()}
    before = dict(zip(items, store.descriptions(list(items.values())), strict=True))
    after = dict(before)
    for number, event in events.items():
        packed = after[event.item_id]
        description = Description.unpack(packed) if packed else Description(event.item_id)
        after[event.item_id] = description.updated(event).pack()
        outcomes[number] = UNCHANGED if after[event.item_id] == packed else APPLIED
    writes: dict[int, list[DescriptionWrite]] = {}
    for item_id, item in items.items():
        if before[item_id] != after[item_id]:
            write = DescriptionWrite(item, before[item_id], after[item_id])
            writes.setdefault(shard_of(item, store.shards), []).append(write)
    return writes


def _writes(
    batch: Batch, events: Keys, stored: Stored, after: Profiles, rated: Profiles
) -> list[ProfileWrite]:
    """One for each user, changed or not. `events` holds one event of each."""
    ids = [str(batch.user_ids[event]) for event in events.tolist()]
    has_ratings = [start < end for start, end in pairwise(rated.starts.tolist())]
    return list(
        map(
            ProfileWrite, after.users.tolist(), ids, stored.versions, stored.packed, after.pack(), has_ratings
        )
    )


def _item_ids(batch: Batch, items: Keys, causes: Keys) -> dict[int, str]:
    """Only for ratings that came. The item of one that went was named long ago."""
    events = {item: event for item, event in zip(items.tolist(), causes.tolist(), strict=True) if event >= 0}
    return {item: str(batch.item_ids[event]) for item, event in events.items()}


def _placed(follower: Follower, rated: Profiles, changed: Flags, shards: int) -> dict[int, Placed]:
    """By shard. Only a user who is written has their version checked, so only they can be placed safely."""
    users, placements = follower.model.placements(rated)
    if not len(users) or follower.void:
        return {}
    users, placements = users[changed[users]], placements[changed[users]]
    return {
        shard: Placed(follower.snapshot_id, rated.take(users[own]), placements[own])
        for shard, own in enumerate(shard_slices(rated.users[users], shards))
        if own.start < own.stop
    }
