"""A member of the consumer group, which reads from the offsets that Redis holds."""

import time
from collections.abc import Iterable
from typing import Any

from kafka import ConsumerRebalanceListener, OffsetAndMetadata, TopicPartition
from kafka.errors import CorruptRecordError
from kafka.structs import MemberState

from clustknn.engine.delivery import Span
from clustknn.errors import UserError
from clustknn.store.redis.store import Offsets
from clustknn_services.kafka.broker import Broker

BATCHING = {"max_poll_records": 150_000, "max_partition_fetch_bytes": 2 << 20, "fetch_max_bytes": 8 << 20}
"""A batch reads and writes each of its users' profiles once, so it should hold many events of each. In a
backlog, partitions take turns, four at a time. Fewer would suit events keyed by user, and more the rest."""
SESSION_MS = 7000
"""How long the partitions of a consumer that died stay unread."""
STALL_MS = 30_000
STUCK_SECONDS = 20


class Member(ConsumerRebalanceListener):  # type: ignore[misc]
    def __init__(self, broker: Broker) -> None:
        self._topic = broker.settings.topic
        self._consumer = broker.consumer(
            group_id=broker.settings.namespace,
            session_timeout_ms=SESSION_MS,
            heartbeat_interval_ms=1000,
            max_poll_interval_ms=STALL_MS,
            **BATCHING,
        )
        self._consumer.subscribe([self._topic], listener=self)
        self._stable_at = time.monotonic()
        self.positions: Offsets = {}
        """For each partition that is being read, where the next span starts."""

    def on_partitions_revoked(self, revoked: Iterable[Any]) -> None:
        self.positions = {}

    def on_partitions_assigned(self, assigned: Iterable[Any]) -> None:
        # This runs on the client's I/O thread, which must not wait for Redis. `go_to` does the rest.
        self.positions = {}
        for partition in assigned:
            self._consumer.seek(partition, 0)
            self._consumer.pause(partition)

    @property
    def stable(self) -> bool:
        """While it is not, poll again at once: the client drops a join that completes between two polls."""
        stable = self._consumer.group_metadata().state == MemberState.STABLE
        if stable:
            self._stable_at = time.monotonic()
        return bool(stable)

    @property
    def stuck(self) -> bool:
        return not self.stable and time.monotonic() - self._stable_at > STUCK_SECONDS

    @property
    def assigned(self) -> list[int]:
        return sorted(partition.partition for partition in self._consumer.assignment())

    def poll(self) -> dict[int, Span]:
        try:
            polled = self._consumer.poll(timeout_ms=250)
        except CorruptRecordError as error:
            raise UserError(
                f"The Kafka client cannot read the next record batch ({error}). It is at one of these "
                f"offsets, by partition: {self.positions}. If a restart does not help, delete the records up "
                "to the end of that batch with kafka-delete-records, and then run: "
                "clustknn consumer --resume-from earliest"
            ) from None
        return {tp.partition: self._span(tp.partition, got[-1].offset + 1, got) for tp, got in polled.items()}

    def skipped(self) -> dict[int, Span]:
        """Offsets that the client has passed with no message in them, such as a transaction's markers."""
        reached = {
            p: self._consumer.position(TopicPartition(self._topic, p), 1000) or 0 for p in self.positions
        }
        return {p: self._span(p, end, []) for p, end in reached.items() if end > self.positions[p]}

    def go_to(self, offsets: Offsets) -> None:
        for number in self.assigned:
            if self.positions.get(number) != (offset := offsets.get(number, 0)):
                self._consumer.seek(TopicPartition(self._topic, number), offset)
                self._consumer.resume(TopicPartition(self._topic, number))
                self.positions[number] = offset

    def pause(self) -> None:
        self._consumer.pause(*self._consumer.assignment())
        self.positions = {}

    def report(self) -> None:
        """Commit the offsets to Kafka too. Only lag tools read them."""
        offsets = {
            TopicPartition(self._topic, p): OffsetAndMetadata(at, "", -1) for p, at in self.positions.items()
        }
        if offsets:
            self._consumer.commit_async(offsets)

    def _span(self, partition: int, end: int, messages: list[Any]) -> Span:
        start, self.positions[partition] = self.positions[partition], end
        return Span(start, end, messages)
