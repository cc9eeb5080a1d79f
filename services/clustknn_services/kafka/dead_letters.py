"""The topic of refused messages: writing it, and reading it back."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from kafka import TopicPartition, errors

from clustknn.engine.delivery import Rejections
from clustknn.errors import BadEvent
from clustknn_services.kafka.broker import TIMEOUT_MS, Broker

LARGEST_LETTER = 64 * 1024 * 1024
"""Far above what a topic usually takes, since a message that was compressed may be large."""


class Letter(NamedTuple):
    topic_id: str
    partition: int
    offset: int
    record_time: int
    reason: str
    detail: str
    key: bytes | None
    value: bytes | None


class Postbox:
    def __init__(self, broker: Broker, topic_id: str) -> None:
        self._topic, self._topic_id = broker.settings.dead_letter_topic, topic_id
        broker.create(self._topic, partitions=1, max_message_bytes=LARGEST_LETTER)
        self._producer = broker.producer(max_request_size=LARGEST_LETTER, delivery_timeout_ms=2 * TIMEOUT_MS)

    def post(self, rejections: Rejections) -> None:
        """Returns only once Kafka has every letter."""
        fitting = [self._send(message, error, whole=True) for message, error in rejections]
        for sent, (message, error) in zip(fitting, rejections, strict=True):
            try:
                if sent:
                    sent.get(2 * TIMEOUT_MS / 1000)
                    continue
            except errors.MessageSizeTooLargeError:
                pass
            self._send(message, error, whole=False).get(2 * TIMEOUT_MS / 1000)

    def _send(self, message: Any, error: BadEvent, whole: bool) -> Any:
        """A message that the topic cannot take whole gets a letter that only says where it is."""
        headers = {
            "reason": error.reason,
            "detail": error.detail if whole else f"{error.detail} (too large to copy)",
            "source_partition": message.partition,
            "source_offset": message.offset,
            "source_topic_id": self._topic_id,
            "source_timestamp": message.timestamp,
        }
        key, value = (message.key, message.value) if whole else (None, None)
        try:
            # The client refuses a record with neither a key nor a value.
            key = b"" if key is None and value is None else key
            return self._producer.send(
                self._topic, value, key, [(k, str(v).encode()) for k, v in headers.items()]
            )
        except errors.MessageSizeTooLargeError:
            return None


def letters(broker: Broker) -> Iterator[Letter]:
    """Every letter so far, once: a consumer that crashed may have posted some twice."""
    topic = broker.settings.dead_letter_topic
    extent = broker.extent(topic)
    if extent is None:
        return
    consumer, seen = broker.consumer(), set()
    for number, end in extent.ends.items():
        partition = TopicPartition(topic, number)
        consumer.assign([partition])
        consumer.seek(partition, extent.starts[number])
        while (position := consumer.position(partition)) < end:
            records = consumer.poll(TIMEOUT_MS).get(partition, [])
            if consumer.position(partition) == position:
                raise errors.KafkaTimeoutError(f"no answer for {topic}")
            for letter in filter(None, map(_letter, records)):
                if letter[:3] not in seen:
                    seen.add(letter[:3])
                    yield letter


def _letter(record: Any) -> Letter | None:
    """`None` for a record that some other program put in the topic."""
    headers = {name: (value or b"").decode(errors="replace") for name, value in record.headers}
    if "source_topic_id" not in headers:
        return None
    numbers = (int(headers[f"source_{name}"]) for name in ("partition", "offset", "timestamp"))
    partition, offset, record_time = numbers
    topic_id, reason, detail = headers["source_topic_id"], headers["reason"], headers["detail"]
    return Letter(topic_id, partition, offset, record_time, reason, detail, record.key or None, record.value)
