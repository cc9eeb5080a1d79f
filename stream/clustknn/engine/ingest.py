"""The ingest step: from a batch of events to one commit for each shard that it changes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from clustknn import limits
from clustknn.engine.batch import Batch
from clustknn.engine.catalogue import Description
from clustknn.engine.follower import Follower
from clustknn.errors import BadEvent
from clustknn.events import ItemEvent
from clustknn.ids import key_of
from clustknn.model.merge import APPLIED, OVER_LIMIT, UNCHANGED, Merged, Outcomes, merge
from clustknn.model.profiles import FORGOTTEN, Keys, Profiles, Records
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


def plan(store: Store, follower: Follower, batch: Batch) -> Plan:
    """Read what the batch touches and work out its commits. Nothing is written."""
    refused = _beyond_catalogue(batch, follower.catalogue.ids)
    events, order = _by_user(batch, leave_out=list(refused))
    stored = store.profiles(events.users)
    before = Profiles.unpack(events.users, stored.packed)
    merged = merge(before, events, limits.ITEMS_PER_USER)

    outcomes = np.zeros(len(batch.users) + len(batch.item_events), np.int8)
    outcomes[order] = merged.outcomes
    for event in (outcomes == OVER_LIMIT).nonzero()[0].tolist():
        refused[event] = BadEvent("limit", f"a user may rate at most {limits.ITEMS_PER_USER:,} items")
    described = dict(enumerate(batch.item_events, len(batch.users)))
    descriptions = _describe(
        store, {e: event for e, event in described.items() if e not in refused}, outcomes
    )
    return Plan(
        _commits(store.shards, follower, batch, stored, merged, descriptions), before, outcomes, refused
    )


def _beyond_catalogue(batch: Batch, known: dict[int, str]) -> dict[int, BadEvent]:
    room = max(limits.CATALOGUE_ITEMS - len(known), 0)
    if len(batch.item_ids) + len(batch.item_events) <= room:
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


def _describe(store: Store, events: dict[int, ItemEvent], outcomes: Outcomes) -> list[DescriptionWrite]:
    if not events:
        return []
    items = {event.item_id: key_of(event.item_id) for event in events.values()}
    before = dict(zip(items, store.descriptions(list(items.values())), strict=True))
    after = dict(before)
    for number, event in events.items():
        packed = after[event.item_id]
        description = Description.unpack(packed) if packed else Description(event.item_id)
        after[event.item_id] = description.updated(event).pack()
        outcomes[number] = UNCHANGED if after[event.item_id] == packed else APPLIED
    return [DescriptionWrite(items[i], before[i], after[i]) for i in items if before[i] != after[i]]


def _commits(
    shards: int,
    follower: Follower,
    batch: Batch,
    stored: Stored,
    merged: Merged,
    descriptions: Sequence[DescriptionWrite],
) -> list[Commit]:
    rated = merged.profiles.rated()
    users, packed, sizes = rated.users.tolist(), merged.profiles.pack(), rated.sizes.tolist()
    changed = merged.changed.tolist()
    placing, placements = follower.model.placements(rated)
    described: dict[int, list[DescriptionWrite]] = {}
    for write in descriptions:
        described.setdefault(shard_of(write.item, shards), []).append(write)

    commits = []
    parts = (
        shard_slices(keys, shards) for keys in (rated.users, merged.changes["user"], rated.users[placing])
    )
    for shard, (own, changing, placed) in enumerate(zip(*parts, strict=True)):
        profiles = [
            ProfileWrite(
                users[u],
                batch.user_ids[users[u]],
                stored.versions[u],
                stored.packed[u],
                packed[u],
                sizes[u] > 0,
            )
            for u in range(own.start, own.stop)
            if changed[u]
        ]
        if not profiles and shard not in described:
            continue
        changes = merged.changes[changing]
        entry = Entry(
            changes,
            {item: batch.item_ids[item] for item in set(changes["item"].tolist()) if item in batch.item_ids},
            [write.after for write in described.get(shard, ())],
            _placed(follower, rated, placing[placed], placements[placed], merged),
        )
        added = sum(changes["sign"].tolist())
        commits.append(Commit(shard, profiles, described.get(shard, []), entry, added))
    return commits


def _placed(
    follower: Follower, rated: Profiles, users: Keys, placements: Records, merged: Merged
) -> Placed | None:
    # Only a user who is written has their version checked, so only they can be placed safely.
    if not len(users) or follower.void or not (written := merged.changed[users]).any():
        return None
    return Placed(follower.snapshot_id, rated.take(users[written]), placements[written])
