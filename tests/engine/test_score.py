"""The scoring step and its queues, on real Redis."""

import json
import time

from clustknn import times
from clustknn.engine.advisor import Advisor
from clustknn.engine.follower import Follower
from clustknn.engine.recluster import is_void, recluster
from clustknn.engine.score import Scorer
from clustknn.ids import key_of
from clustknn.model.live import VISIT_GAP
from clustknn.store.base import shard_of
from clustknn.store.redis import board as board_module
from clustknn.store.redis.board import Board
from tests.engine.rig import SETTINGS, apply, crowd, describe, every_byte, forget, rate, unrate

SHARDS = range(16)


def scorer(store):
    return Scorer(Board(store), Follower(store, SETTINGS), top_n=5)


def drain(one):
    """Returns how many lists were written for events, and how many in the background."""
    fresh, background = [one.score_fresh(SHARDS)], [one.score_background()]
    while fresh[-1].more or background[-1].more:
        fresh.append(one.score_fresh(SHARDS))
        background.append(one.score_background())
    return sum(each.lists for each in fresh), sum(each.lists for each in background)


def listed(store, user=None):
    document = Board(store).read([user or ""])[0 if user else 1]
    return document and [each["item_id"] for each in json.loads(document)["items"]]


def test_a_stored_list_is_the_one_that_the_live_model_gives(redis_store):
    apply(redis_store, crowd())
    recluster(redis_store, SETTINGS)
    assert drain(scorer(redis_store))[0] == 30
    document = json.loads(Board(redis_store).read(["u4"])[0])
    assert document.keys() == {"items", "snapshot", "updated_at"}
    assert document["snapshot"] == 1
    assert listed(redis_store, "u4") == [
        each.item_id for each in Advisor(redis_store, SETTINGS).recommend("u4", 5)
    ]
    assert len(listed(redis_store)) == 5
    assert Board(redis_store).backlog() == (0, None, False)


def test_a_user_with_no_ratings_left_has_no_list(redis_store):
    apply(redis_store, [*crowd(), rate("ann", "i1", 4)])
    drain(one := scorer(redis_store))
    assert listed(redis_store, "ann")
    apply(redis_store, [unrate("ann", "i1", 1), forget("u1", 9999)])
    one.score_fresh(SHARDS)
    assert (listed(redis_store, "ann"), listed(redis_store, "u1")) == (None, None)


def test_a_user_is_held_by_one_scorer_at_a_time(redis_store):
    apply(redis_store, [rate("ann", "a", 4)])
    board = Board(redis_store)
    held = [claim for claim in board.claim_fresh(SHARDS, 10) if claim.user_ids]
    apply(redis_store, [rate("ann", "b", 4)])
    assert not any(claim.user_ids for claim in board.claim_fresh(SHARDS, 10))
    assert board.release(held, {}) == [held[0].shard]
    assert scorer(redis_store).score_fresh(SHARDS).lists == 1


def test_a_stalled_scorers_users_go_to_another_and_its_late_list_is_refused(redis_store, monkeypatch):
    apply(redis_store, crowd())
    with monkeypatch.context() as patch:
        patch.setattr(board_module, "LEASE", 1)
        [deadline, *_] = [claim.deadline for claim in Board(redis_store).claim_fresh(SHARDS, 100)]
    time.sleep(0.01)
    assert drain(scorer(redis_store))[0] == 30
    assert not Board(redis_store).write({"u1": b"stale"}, b"stale", deadline)
    assert len(listed(redis_store, "u1")) == 5


def test_a_list_is_written_again_when_its_user_has_gone_quiet(redis_store):
    apply(redis_store, crowd())
    drain(one := scorer(redis_store))
    apply(redis_store, [rate("u0", "i1", 4, VISIT_GAP // 2)])
    assert drain(one) == (1, 0)
    apply(redis_store, [rate("u0", "i2", 4, VISIT_GAP + 1000)])
    assert drain(one) == (1, 29)
    assert drain(one) == (0, 0)


def test_model_time_moves_on_with_the_clock_and_never_passes_it(redis_store):
    apply(redis_store, crowd())
    follower = Follower(redis_store, SETTINGS)
    follower.catch_up()
    now = times.now()
    assert follower.running_time(now + 60_000) - follower.running_time(now + 1000) == 59_000
    apply(redis_store, [rate("ann", "i1", 4) | {"timestamp": now + 600_000}])
    follower.catch_up()
    assert follower.running_time(now) == now


def test_each_snapshot_has_every_list_swept_once(redis_store):
    apply(redis_store, crowd())
    drain(one := scorer(redis_store))
    recluster(redis_store, SETTINGS)
    assert drain(one) == (0, 30)
    assert drain(scorer(redis_store)) == (0, 0)


def test_a_sweep_is_not_lost_on_a_user_whom_another_scorer_holds(redis_store):
    apply(redis_store, crowd())
    drain(one := scorer(redis_store))
    apply(redis_store, [rate("u4", "i1", 5, 999)])
    board, [best, *_] = Board(redis_store), listed(redis_store, "u4")
    held = [claim for claim in board.claim_fresh(SHARDS, 10) if claim.user_ids]
    apply(redis_store, [describe(best, available=False)])
    drain(one)
    board.release(held, {"u4": times.now()})
    drain(one)
    assert best not in listed(redis_store, "u4")


def test_a_scorer_whose_rounds_are_slow_claims_fewer_users(redis_store, monkeypatch):
    apply(redis_store, [rate(user, "i", 4) for user in range(2500)])
    monkeypatch.setattr("clustknn.engine.score.ROUND_SECONDS", 0)
    one = scorer(redis_store)
    assert [one.score_fresh(SHARDS).lists for _ in range(5)] == [1024, 256, 64, 16, 16]


def test_a_shard_that_lost_its_log_voids_the_snapshot_even_once_it_has_moved_on(redis_store):
    apply(redis_store, crowd())
    info = recluster(redis_store, SETTINGS)
    assert not is_void(redis_store)
    for key in list(redis_store.server.scan(redis_store.namespace.key(shard_of(key_of("u1"), 16), "*"))):
        redis_store.server.client.delete(key)
    apply(redis_store, crowd())
    redis_store.trim(info)
    assert is_void(redis_store)
    recluster(redis_store, SETTINGS)
    assert not is_void(redis_store)


def test_a_snapshot_of_a_deleted_namespace_is_not_published(redis_store):
    snapshot = recluster(redis_store, SETTINGS) and redis_store.snapshot()
    redis_store.namespace.delete()
    assert not redis_store.publish(snapshot, replacing=0)
    assert list(redis_store.namespace.keys()) == []


def test_a_short_list_fills_up_when_new_items_come(redis_store):
    apply(redis_store, [rate("ann", "a", 4)])
    drain(one := scorer(redis_store))
    assert listed(redis_store, "ann") == []
    apply(redis_store, [rate("bob", "b", 4), describe("c")])
    drain(one)
    assert sorted(listed(redis_store, "ann")) == ["b", "c"]


def test_a_list_that_a_rollback_left_without_a_user_is_deleted(redis_store):
    board = Board(redis_store)
    assert board.write({"ghost": b'{"items": []}'}, b"", times.now() + 60_000)
    board.review_stored_lists()
    drain(scorer(redis_store))
    assert listed(redis_store, "ghost") is None


def test_the_number_of_keys_stays_flat_over_reclusters_and_reads_of_unknown_users(redis_store):
    apply(redis_store, crowd())
    one, advisor, counts = scorer(redis_store), Advisor(redis_store, SETTINGS), set()
    for round_number in range(50):
        recluster(redis_store, SETTINGS)
        drain(one)
        advisor.recommend_many([f"stranger{round_number}-{n}" for n in range(20)])
        chunks = redis_store.server.client.hlen(redis_store.namespace.key("meta", "snapshot"))
        counts.add((len(set(redis_store.namespace.keys())), chunks))
    assert len(counts) == 1


def test_a_forgotten_user_leaves_one_hashed_marker_and_nothing_else(redis_store):
    user, one = "erase-me-please", scorer(redis_store)
    apply(redis_store, crowd() + [rate(user, f"i{item}", 4, item) for item in range(35)])
    recluster(redis_store, SETTINGS)
    drain(one)
    assert user.encode() in every_byte(redis_store.server, redis_store.namespace.name)
    apply(redis_store, [forget(user, 9999)])
    drain(one)
    assert user.encode() not in every_byte(redis_store.server, redis_store.namespace.name)
    recluster(redis_store, SETTINGS)
    apply(redis_store, [rate(user, "i1", 5, 500)])
    left = every_byte(redis_store.server, redis_store.namespace.name)
    assert user.encode() not in left
    assert left.count(key_of(user).to_bytes(8, "little", signed=True)) == 2, (
        "the marker, and its entry in `keys`"
    )
