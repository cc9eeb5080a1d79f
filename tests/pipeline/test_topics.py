"""Topics that are deleted while in use, on a broker that creates topics by use, as Kafka does by default."""

import pytest
from kafka.admin import ConfigResource

from clustknn_services.kafka.broker import connected
from local import Kafka
from tests.pipeline.harness import until


@pytest.fixture(scope="module")
def kafka(tmp_path_factory):
    """In place of the shared broker, for `pipeline` too."""
    server = Kafka(tmp_path_factory.mktemp("kafka"), config={"auto.create.topics.enable": "true"})
    server.start()
    yield server
    server.kill()


@pytest.fixture
def broker(pipeline):
    with connected(pipeline.settings) as made:
        yield made


def delete(broker, topic):
    old = broker.admin.describe_topics([topic])[0]["topic_id"]
    broker.admin.delete_topics([topic])
    until(lambda: broker.admin.describe_topics([topic])[0]["topic_id"] != old)


def before_asking_for_offsets(broker, monkeypatch, act, answered=0):
    """Call `act` once, when that many requests for offsets have had their answer."""
    ask, turns = broker.admin.list_partition_offsets, iter([None] * answered + [act])

    def interrupted(*arguments):
        if turn := next(turns, None):
            turn()
        return ask(*arguments)

    monkeypatch.setattr(broker.admin, "list_partition_offsets", interrupted)


@pytest.mark.parametrize("answered", [0, 1])
def test_a_topic_deleted_while_its_offsets_are_read_is_missing(pipeline, broker, monkeypatch, answered):
    topic = pipeline.settings.topic
    broker.create(topic, 4)
    before_asking_for_offsets(broker, monkeypatch, lambda: delete(broker, topic), answered)
    assert broker.extent(topic) is None


@pytest.mark.parametrize("partitions", [2, 4])
def test_a_topic_replaced_while_its_offsets_are_read_is_the_new_one(
    pipeline, broker, monkeypatch, partitions
):
    topic, new = pipeline.settings.topic, []

    def replace():
        delete(broker, topic)
        new.append(broker.create(topic, partitions))

    broker.create(topic, 4)
    before_asking_for_offsets(broker, monkeypatch, replace)
    assert [broker.extent(topic)] == new


def test_the_consumer_does_not_bring_a_deleted_topic_back(pipeline, broker):
    pipeline.wait_for_line(consumer := pipeline.start("consumer"), "Reading partitions")
    delete(broker, pipeline.settings.topic)
    pipeline.wait_for_line(consumer, "offsets are void")
    until(lambda: not consumer.running)
    assert broker.extent(pipeline.settings.topic) is None


def test_a_deleted_dead_letter_topic_comes_back_with_unlimited_retention(pipeline, broker):
    topic = pipeline.settings.dead_letter_topic
    pipeline.wait_for_line(consumer := pipeline.start("consumer"), "Reading partitions")
    pipeline.produce(b"first", partition=0)
    pipeline.wait_for_line(consumer, "Dead letter from partition 0 offset 0")
    delete(broker, topic)
    pipeline.produce(b"second", partition=0)
    until(lambda: pipeline.metric(consumer, "dead_letters_total") >= 2, consumer.output)
    assert pipeline.dead_letters()[-1].value() == b"second"
    configs = broker.admin.describe_configs([ConfigResource("topic", topic)])
    assert configs["topic"][topic]["retention.ms"]["value"] == "-1"
