"""Offsets and changes move together, whatever a consumer believes."""

import json
from typing import NamedTuple

import pytest

from clustknn import limits, times
from clustknn.engine.delivery import Delivery, Span
from clustknn.engine.follower import Follower
from clustknn.engine.recluster import recluster
from clustknn.engine.verify import verify
from tests.engine.rig import SETTINGS, START, crowd, describe, forget, rate, stored_ratings


class Message(NamedTuple):
    partition: int
    offset: int
    timestamp: int
    value: bytes


def span(events, start=0, end=None, partition=0):
    """Offsets `start` to `end` of a partition that holds `events`."""
    end = len(events) if end is None else end
    values = [event if isinstance(event, bytes) else json.dumps(event).encode() for event in events]
    return {
        partition: Span(
            start, end, [Message(partition, n, times.now(), values[n]) for n in range(start, end)]
        )
    }


def consumer(store, rejected=None, topic_id="t"):
    return Delivery(Follower(store, SETTINGS), store, topic_id, ([] if rejected is None else rejected).extend)


# In one millisecond the later arrival wins, so applying the first again would show.
TIED = [rate("ann", "heat", 5), rate("ann", "heat", 1)]


def test_a_consumer_that_stalled_and_wakes_changes_nothing(redis_store):
    stalled, heir = consumer(redis_store), consumer(redis_store)
    assert heir.deliver(span(TIED))
    assert not stalled.deliver(span(TIED, 0, 1))
    assert stored_ratings(redis_store) == {("ann", "heat"): (1, START)}
    assert (heir.applied, stalled.applied, stalled.resume_points()) == (2, 0, {0: 2})


def test_a_span_that_overlaps_the_stored_offset_is_applied_from_there(redis_store):
    events = [*crowd(), describe("i1", title="One")]
    first, second = consumer(redis_store), consumer(redis_store)
    first.deliver(span(events, 0, 100))
    assert second.deliver(span(events))
    assert (first.applied + second.applied, second.unchanged) == (len(events), 0)


def test_a_span_beyond_the_stored_offset_is_not_applied(redis_store):
    delivery = consumer(redis_store)
    assert not delivery.deliver(span(crowd(), 50))
    assert stored_ratings(redis_store) == {}


def test_a_batch_that_reached_only_some_shards_is_completed(redis_store, monkeypatch):
    commit = redis_store.commit_with

    def crash(commits, receipts, topic_id):
        commit(commits, dict(list(receipts.items())[:8]), topic_id)
        raise ConnectionError

    with monkeypatch.context() as patch, pytest.raises(ConnectionError):  # noqa: PT012
        patch.setattr(redis_store, "commit_with", crash)
        consumer(redis_store).deliver(span(crowd()))
    done, heir = len(stored_ratings(redis_store)), consumer(redis_store)
    assert 0 < done < len(crowd())
    assert heir.resume_points() == {0: 0}
    assert heir.deliver(span(crowd()))
    assert (heir.applied, heir.unchanged) == (len(crowd()) - done, 0)
    assert verify(redis_store, SETTINGS) == ([], 30, len(crowd()))


def test_two_consumers_that_race_for_one_user_both_land(redis_store, monkeypatch):
    one, other = consumer(redis_store), consumer(redis_store)
    commit = redis_store.commit_with

    def overtaken(*arguments):
        monkeypatch.undo()
        other.deliver(span([rate("ann", "up", 2, 1), rate("ann", "heat", 3, 3)], partition=1))
        return commit(*arguments)

    monkeypatch.setattr(redis_store, "commit_with", overtaken)
    assert one.deliver(span([rate("ann", "heat", 5, 2), rate("ann", "jaws", 4, 4)]))
    assert {item: value for (_, item), (value, _) in stored_ratings(redis_store).items()} == {
        "up": 2,
        "heat": 3,
        "jaws": 4,
    }
    assert verify(redis_store, SETTINGS).differences == []


def test_every_shard_says_how_many_messages_wait_even_if_it_did_not_change(redis_store):
    delivery = consumer(redis_store)
    for start, waiting in (0, 1), (1, 0):
        delivery.deliver(span(TIED, start, start + 1), waiting)
        assert {state.waiting for state in redis_store.states()} == {waiting}


def _logged_ids(store):
    _, pages = store.read_log([0] * store.shards)
    return [list(logged.entry.item_ids.values()) for page in pages for logged in page.entries]


def test_a_consumer_names_an_item_once_in_each_shard(redis_store):
    events = [rate("ann", "heat", 5, 1), rate("ann", "heat", 4, 2), rate("bob", "heat", 3, 3)]
    delivery = consumer(redis_store)
    for n in range(3):
        assert delivery.deliver(span(events, n, n + 1))
    assert sorted(_logged_ids(redis_store)) == [[], ["heat"], ["heat"]]


@pytest.mark.parametrize("others_went_on", [False, True])
def test_an_id_that_redis_lost_is_committed_again(redis_store, others_went_on):
    delivery, client = consumer(redis_store), redis_store.server.client
    delivery.deliver(span([rate("ann", "up", 2)], partition=2))
    saved = {key: client.dump(key) for key in set(redis_store.namespace.keys())}
    delivery.deliver(span([rate("ann", "heat", 5, 1)]))
    for key in set(redis_store.namespace.keys()):
        client.delete(key)
    for key, value in saved.items():
        client.restore(key, 0, value)
    if others_went_on:
        consumer(redis_store).deliver(span([rate("ann", "jaws", 1)], partition=3))

    # Another partition, so that no offset shows what was lost.
    assert delivery.deliver(span([rate("ann", "heat", 4, 2)], partition=1))
    assert "heat" in set(redis_store.item_ids())
    assert stored_ratings(redis_store)["ann", "heat"] == (4, START + 2)


def test_a_consumer_goes_on_after_its_last_commit_is_trimmed_away(redis_store):
    idle, events = consumer(redis_store), [rate("ann", "heat", 5, 1), rate("ann", "heat", 4, 2)]
    idle.deliver(span(events, 0, 1))
    consumer(redis_store).deliver(span([rate("ann", "up", 2)], partition=1))
    recluster(redis_store, SETTINGS)
    assert idle.deliver(span(events, 1))
    assert (idle.applied, verify(redis_store, SETTINGS)) == (2, ([], 1, 2))


def test_a_consumer_that_is_still_on_an_old_topic_cannot_move_the_new_ones_offsets(redis_store):
    new = consumer(redis_store, topic_id="new")
    assert consumer(redis_store, topic_id="old").deliver(span(crowd()))
    assert new.deliver(span(TIED))
    assert new.applied == 2


def test_no_offset_passes_a_bad_message_until_its_letter_is_safe(redis_store):
    def refuse(_):
        raise ConnectionError

    with pytest.raises(ConnectionError):
        Delivery(Follower(redis_store, SETTINGS), redis_store, "t", refuse).deliver(span([*TIED, b"{"]))
    assert not any(redis_store.offsets("t"))


def test_ratings_past_a_users_limit_are_refused_and_the_rest_applied(redis_store, monkeypatch):
    monkeypatch.setattr(limits, "ITEMS_PER_USER", 3)
    events = [rate("ann", item, 3, item) for item in range(5)] + [rate("ann", 0, 5, 9), rate("bob", 4, 1)]
    delivery = consumer(redis_store, rejected := [])
    delivery.deliver(span(events))
    assert [(message.offset, error.reason) for message, error in rejected] == [(3, "limit"), (4, "limit")]
    assert (len(stored_ratings(redis_store)), delivery.applied, delivery.unchanged) == (4, 5, 0)
    delivery.deliver(span([*events, forget("ann", 99)], len(events)))
    assert list(stored_ratings(redis_store)) == [("bob", "4")]


def test_items_past_the_catalogues_limit_are_refused(redis_store, monkeypatch):
    monkeypatch.setattr(limits, "CATALOGUE_ITEMS", 2)
    events = [
        rate("ann", "a", 3),
        rate("ann", "b", 3),
        rate("ann", "c", 3),
        describe("d"),
        rate("bob", "a", 3),
    ]
    consumer(redis_store, rejected := []).deliver(span(events))
    assert sorted(message.offset for message, _ in rejected) == [2, 3]
    assert stored_ratings(redis_store).keys() == {("ann", "a"), ("ann", "b"), ("bob", "a")}
