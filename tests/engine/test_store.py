"""The contract that the memory store, Redis and Redis Cluster all keep."""

import gc
import random
import weakref

import numpy as np
import pytest

from clustknn.engine import scan
from clustknn.engine.follower import Follower
from clustknn.engine.recluster import LOG_CAP, changes_since, is_due, recluster
from clustknn.engine.snapshot import Contents
from clustknn.engine.verify import verify
from clustknn.ids import key_of
from clustknn.store.base import Snapshot, SnapshotInfo, shard_of, shard_slices
from tests.engine.rig import (
    SETTINGS,
    START,
    apply,
    crowd,
    describe,
    forget,
    planned,
    rate,
    stored_ratings,
    unrate,
)
from tests.oracle import Oracle


def test_an_unknown_user_reads_as_empty_and_is_not_created(store):
    assert store.profiles(np.array([5])) == ([0], [b""], [None])
    assert len(store.users()) == 0


def test_a_commit_is_refused_whole_if_a_profile_has_moved(store):
    late = planned(store, [rate("ann", "heat", 1, 1), rate("ann", "up", 1, 1)])
    apply(store, [rate("ann", "heat", 5, 2)])
    assert store.commit(late.commits) == [False]
    assert stored_ratings(store) == {("ann", "heat"): (5, START + 2)}


def test_a_commit_is_refused_if_a_description_has_moved(store):
    late = planned(store, [describe("heat", title="Heat")])
    apply(store, [describe("heat", tags=["crime"])])
    assert store.commit(late.commits) == [False]


def test_a_commit_whose_reply_was_lost_moves_the_sums_once(store):
    plan = planned(store, crowd())
    assert all(store.commit(plan.commits))
    assert not any(store.commit(plan.commits))
    assert verify(store, SETTINGS) == ([], 30, len(crowd()))


def test_the_newest_description_wins_field_by_field(store):
    apply(store, [describe("heat", 5, title="Heat"), describe("heat", 9, available=False)])
    apply(store, [describe("heat", 7, tags=["crime"], available=True), describe("heat", 1, title="Old")])
    assert scan.catalogue(store).description("heat")[:4] == ("heat", "Heat", ("crime",), False)


def test_ids_of_any_text_come_back_as_they_were(store):
    ids = ["a b", "{x}", "a/b:c", "日本語", "\x00", "nul\x00l", "=1+1", "*"]
    apply(store, [rate(each, each, 3) for each in ids])
    assert stored_ratings(store).keys() == {(each, each) for each in ids}


def test_a_profile_stays_whole_as_it_grows_and_shrinks_past_the_sizes_of_its_parts(store):
    oracle, chance, time = Oracle(), random.Random(0), 0
    for size in 31, 1, 1, 94, 1, 1, 130, 32, 0, 128, 0, 5:
        events = [rate("ann", time + n, 3, time + n) for n in range(size)] or [forget("ann", time - 20)]
        time += size
        for batch in events, [rate("ann", chance.randrange(time), 5, chance.randrange(time))]:
            apply(store, batch)
            for event in batch:
                oracle.apply(event)
            assert stored_ratings(store) == oracle.ratings()


def test_only_the_first_of_two_snapshots_is_published(store):
    apply(store, crowd())
    first = recluster(store, SETTINGS)
    rival = Snapshot(first.model_copy(update={"id": 1}), b"rival")
    assert not store.publish(rival, replacing=0)
    assert store.snapshot().info == first


def test_no_model_outlives_its_build_when_redis_has_yet_to_learn_the_scripts(redis_store, monkeypatch):
    def noting(contents):
        models.append(weakref.ref(contents.model))
        return pack(contents)

    models, pack = [], Contents.pack
    monkeypatch.setattr(Contents, "pack", noting)
    apply(redis_store, crowd())
    recluster(redis_store, SETTINGS)  # Compiling kernels leaves cycles of its own.
    redis_store.server.client.script_flush()
    gc.disable()
    try:
        recluster(redis_store, SETTINGS)
        assert models[1]() is None
    finally:
        gc.enable()


def test_a_snapshot_larger_than_a_chunk_comes_back_whole(store):
    info = recluster(store, SETTINGS)
    large = Snapshot(info.model_copy(update={"id": 1}), np.random.default_rng(0).bytes(2_500_000))
    assert store.publish(large, replacing=info.id)
    assert store.snapshot() == large


def test_a_snapshot_trims_the_log_and_a_follower_left_behind_recovers(store):
    behind = Follower(store, SETTINGS)
    apply(store, crowd())
    info = recluster(store, SETTINGS)
    assert not any(page.entries for page in store.read_log([0] * store.shards)[1])
    apply(store, [rate("new", "i1", 5)])
    behind.catch_up()
    assert (behind.info, behind.void, behind.model.cluster_sizes().sum()) == (info, False, 31)


def test_a_follower_reads_a_log_of_many_pages(store):
    writer = Follower(store, SETTINGS)
    for item in range(300):
        apply(store, [rate("ann", item, 4, item)], writer)
    reader = Follower(store, SETTINGS)
    reader.catch_up()
    assert len(reader.catalogue.ids) == 300


def _meddle(store, monkeypatch, events):
    """Let one of `events` arrive before each page that a scan reads."""
    monkeypatch.setattr(scan, "PAGE_USERS", 4)
    read, busy = store.profiles, []

    def profiles(users):
        if events and not busy:
            busy.append(True)
            apply(store, events.pop())
            busy.clear()
        return read(users)

    monkeypatch.setattr(store, "profiles", profiles)


def _disturbance():
    return [
        [rate(f"u{u}", "i0", 1 + n % 5, 900 - n) for u in range(0, 30, 2)]
        + [unrate(f"u{3 * n}", "i3", 900), forget(f"u{3 * n + 1}", 900), rate(f"new{n}", f"fresh{n}", 4, 900)]
        for n in range(7)
    ]


def test_a_snapshot_is_exact_though_events_arrive_during_its_scan(store, monkeypatch):
    apply(store, crowd())
    recluster(store, SETTINGS)
    _meddle(store, monkeypatch, events := _disturbance())
    assert recluster(store, SETTINGS)
    assert not events
    assert verify(store, SETTINGS).differences == []


def test_verify_is_exact_though_events_arrive_during_its_scan(store, monkeypatch):
    apply(store, crowd())
    recluster(store, SETTINGS)
    _meddle(store, monkeypatch, events := _disturbance())
    assert verify(store, SETTINGS) == ([], 30, len(crowd()))
    assert not events


def test_verify_finds_a_corrupted_delta(store):
    apply(store, crowd())
    recluster(store, SETTINGS)
    plan = planned(store, [rate("u1", "i0", 4, 999)])
    plan.commits[0].entry.changes["rating"] += 1
    store.commit(plan.commits)
    assert any("centroid" in difference for difference in verify(store, SETTINGS).differences)


def test_a_snapshot_is_due_after_growth_or_after_time_with_any_change(store):
    apply(store, crowd())
    info = recluster(store, SETTINGS)
    assert not is_due(info, changes_since(info, store.states()), waited=1e9, interval=600)
    apply(store, [rate("new", 0, 3)])
    assert [
        is_due(info, changes_since(info, store.states()), waited, interval=600) for waited in (599, 600)
    ] == [False, True]
    apply(store, [rate("new", item, 3) for item in range(len(crowd()) // 10 + 1)])
    assert is_due(info, changes_since(info, store.states()), waited=0, interval=600)


@pytest.mark.parametrize(
    ("ratings", "waiting", "due_from"),
    [
        (1000, 99, 100),
        (1000, 100, 1000),
        (0, 10**6, 20),
        (10**8, 0, 2_000_000),
        (10**8, 10**7, LOG_CAP // 2),
    ],
)
def test_a_backlog_puts_a_snapshot_off_until_the_ratings_double_or_the_log_is_half_full(
    ratings, waiting, due_from
):
    info = SnapshotInfo.model_construct(ratings=ratings)
    assert [is_due(info, changes, 0, 600, waiting) for changes in (due_from - 1, due_from)] == [False, True]
    assert is_due(info, 1, 600, 600, waiting)


def test_an_entry_with_only_a_marker_still_counts_toward_a_snapshot(store):
    apply(store, [unrate("ann", "never rated")])
    assert changes_since(None, store.states()) == 1


def test_slices_and_single_keys_agree_on_shards():
    keys = np.sort([key_of(str(n)) for n in range(500)] + [-(2**63), -1, 0, 2**60 - 1, 2**60, 2**63 - 1])
    for shard, own in enumerate(shard_slices(keys, 16)):
        assert {shard_of(key, 16) for key in keys[own].tolist()} == {shard}
