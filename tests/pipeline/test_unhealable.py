"""What cannot be healed stops the service, with the cause and the way on."""

import json

import pytest
from kafka import TopicPartition

from clustknn.store.redis.namespace import FORMAT
from clustknn_services.kafka.broker import connected
from tests.pipeline.harness import Pipeline, rating, until


def ends_with(child, *phrases):
    until(lambda: not child.running, child.output)
    assert child.process.returncode == 2
    last = child.output().splitlines()[-1]
    assert all(phrase in last for phrase in phrases), child.output()


def caught_up(pipeline):
    """The number of ratings, once the consumer has applied all. No scorer need run."""
    return until(lambda: (status := pipeline.ask("status"))["lag"] == 0 and not status["problem"] and status)[
        "ratings"
    ]


def consuming(pipeline, *arguments):
    pipeline.wait_for_line(consumer := pipeline.start("consumer", *arguments), "Reading partitions")
    return consumer


def drop_before(pipeline, offset):
    with connected(pipeline.settings) as broker:
        broker.admin.delete_records({TopicPartition(pipeline.settings.topic, 0): offset})


@pytest.mark.parametrize(("choice", "ratings"), [("earliest", 5), ("latest", 3)])
def test_offsets_that_kafka_no_longer_holds(pipeline, choice, ratings):
    consumer = consuming(pipeline)
    pipeline.produce(rating("ann", 0, 4), rating("ann", 1, 4), partition=0)
    assert caught_up(pipeline) == 2
    consumer.stop()
    pipeline.produce(*(rating("ann", item, 4) for item in range(2, 8)), partition=0)
    pipeline.produce(rating("bob", 0, 4), partition=1)
    drop_before(pipeline, 6)
    ends_with(pipeline.start("consumer"), "no longer holds", "offset 2", "6 to 8", "--resume-from")
    assert pipeline.ask("reset")["rebuildable"] is False
    consuming(pipeline, "--resume-from", choice)
    assert caught_up(pipeline) == ratings


def test_a_new_namespace_starts_where_the_topic_does_but_a_lost_one_stops(pipeline):
    pipeline.create_topic()
    pipeline.produce(*(rating("ann", item, 4) for item in range(5)), partition=0)
    drop_before(pipeline, 3)
    consumer = consuming(pipeline)
    assert caught_up(pipeline) == 2
    pipeline.ask("reset", "--yes")
    ends_with(consumer, "no longer holds", "--resume-from")


def test_a_topic_that_was_created_anew(pipeline):
    consumer = consuming(pipeline)
    pipeline.produce(rating("ann", "old", 4), partition=0)
    assert caught_up(pipeline) == 1
    with connected(pipeline.settings) as broker:
        broker.admin.delete_topics([pipeline.settings.topic])
        until(lambda: not broker.extent(pipeline.settings.topic))
    ends_with(consumer, "was deleted", "--resume-from")
    pipeline.create_topic()
    pipeline.produce(rating("ann", "new", 4), rating("ann", "newer", 4), partition=0)
    ends_with(pipeline.start("consumer"), "created anew", "--resume-from")
    consuming(pipeline, "--resume-from", "earliest")
    assert caught_up(pipeline) == 3


def test_a_changed_scale_another_topic_and_a_newer_format(pipeline):
    consuming(pipeline).stop()
    ends_with(pipeline.start("scorer", scale="0,10"), "scale 1,5, not 0,10", "reset --yes")
    ends_with(pipeline.start("consumer", topic="other"), f"built from topic {pipeline.settings.topic}")
    with pipeline.store() as store:
        store.server.client.hset(store.namespace.meta, "charter", json.dumps({"format": FORMAT + 1}))
    ends_with(pipeline.start("recluster"), "newer release")


def test_an_eviction_policy_that_could_drop_state(kafka, own_redis, tmp_path):
    with Pipeline(kafka.bootstrap, own_redis.url, tmp_path) as pipeline:
        consumer = consuming(pipeline)
        own_redis.client().config_set("maxmemory-policy", "allkeys-lru")
        ends_with(consumer, "allkeys-lru", "CONFIG SET maxmemory-policy noeviction")


def test_a_redis_user_who_lacks_a_right(kafka, own_redis, tmp_path):
    own_redis.client().execute_command("ACL SETUSER shop on >secret ~* +@all")
    with Pipeline(kafka.bootstrap, own_redis.url.replace("//", "//shop:secret@"), tmp_path) as pipeline:
        ends_with(pipeline.start("scorer"), "refused", "channels")


def test_a_record_that_the_client_cannot_parse(pipeline):
    class Latin1(str):
        def encode(self, *_):
            return str.encode(self, "latin-1")

    pipeline.create_topic()
    with connected(pipeline.settings) as broker:
        broker.producer().send(pipeline.settings.topic, b"{}", headers=[(Latin1("café"), b"")]).get(30)
    ends_with(pipeline.start("consumer"), "cannot read the next record batch", "kafka-delete-records")
