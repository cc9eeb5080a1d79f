"""Producing a table of ratings, or single messages, to the topic."""

import json
import time
from collections.abc import Iterable, Iterator
from typing import Any
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from clustknn.datasets.table import Item, RatingTable
from clustknn.progress import OnProgress
from clustknn.times import SECONDS_BELOW
from clustknn_services.kafka.broker import Broker

IN_FLIGHT = 20_000
"""The client's queue has no bound of its own."""

Outgoing = tuple[bytes, bytes]
"""A key and a value."""


class Sender:
    def __init__(self, broker: Broker) -> None:
        self._topic = broker.settings.topic
        self._partitions = len(broker.create(self._topic, broker.settings.partitions).ends)
        self._producer = broker.producer(batch_size=256 * 1024, linger_ms=2)

    def send(
        self,
        messages: Iterable[Outgoing],
        total: int = 0,
        rate: float | None = None,
        progress: OnProgress | None = None,
    ) -> None:
        """Returns once Kafka has every message. Those with one key keep their order."""
        began, pending = time.monotonic(), []
        confirm_every = min(IN_FLIGHT, max(int(rate or IN_FLIGHT), 1))
        for count, (key, value) in enumerate(messages):
            if rate and (early := began + count / rate - time.monotonic()) > 0:
                time.sleep(early)
            pending.append(
                self._producer.send(self._topic, value, key, partition=crc32(key) % self._partitions)
            )
            if len(pending) == confirm_every:
                self._confirm(pending)
                if progress:
                    progress(count + 1, total)
        self._confirm(pending)

    def _confirm(self, pending: list[Any]) -> None:
        self._producer.flush()
        for sent in pending:
            if not sent.succeeded():
                sent.get()
        pending.clear()


class RatingMessages:
    """The events for rows of a table. Each carries its own time, so that retention goes by the sending."""

    def __init__(self, table: RatingTable, times: NDArray[np.datetime64]) -> None:
        self._table, self._times = table, times.astype(np.int64)
        self._keys = [user_id.encode() for user_id in table.user_ids]
        self._users, self._items = (
            list(map(json.dumps, table.user_ids)),
            list(map(json.dumps, table.item_ids)),
        )

    def of(self, rows: NDArray[np.int64]) -> Iterator[Outgoing]:
        columns = self._table.users, self._table.items, self._table.ratings, self._times
        for start in range(0, len(rows), IN_FLIGHT):
            part = rows[start : start + IN_FLIGHT]
            for user, item, rating, millis in zip(
                *(column[part].tolist() for column in columns), strict=True
            ):
                ids = f'"user_id":{self._users[user]},"item_id":{self._items[item]}'
                yield (
                    self._keys[user],
                    f'{{{ids},"rating":{rating},"timestamp":{timestamp(millis)}}}'.encode(),
                )


def item_messages(items: Iterable[Item], millis: int) -> Iterator[Outgoing]:
    for item in items:
        given = {name: value for name, value in item._asdict().items() if value is not None}
        event = {"type": "item", **given, "timestamp": timestamp(millis)}
        yield item.item_id.encode(), json.dumps(event, ensure_ascii=False).encode()


def timestamp(millis: int) -> float:
    """Before March 1973 a number of milliseconds would be read as seconds."""
    return millis if millis >= SECONDS_BELOW else millis / 1000
