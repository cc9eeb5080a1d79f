"""The time from an event to its list, taken from outside the product.

In a steady stream, every twentieth event is a marker: some user rates the first item of their stored list.
A list holds nothing that its user has rated, so the marker has arrived once a GET finds that item gone.
The clock runs from when the marker was due to be produced, so a stalled sender hides nothing.
"""

import json
import math
import time
from collections import Counter, deque
from collections.abc import Iterator
from itertools import count, islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic_core import from_json

from benchmarks.rig.stack import Stack, messages
from clustknn.datasets.table import RatingTable
from clustknn_services.kafka.sender import Outgoing

RATE = 1000
MARKER_EVERY = 20
PATIENCE = 30
"""Seconds. A marker that takes longer counts as never arriving."""


class Latency(NamedTuple):
    milliseconds: list[float]
    reported_mean: float
    """In milliseconds, by the scorer's own histogram, as a check on the markers."""
    seconds: float
    snapshots: int
    """How many were published meanwhile."""
    cpu_seconds: Counter[str]

    def percentile(self, percent: float) -> float:
        return float(np.percentile(self.milliseconds, percent, method="higher"))


class _Marker(NamedTuple):
    item: str
    due: float


class _Markers:
    def __init__(self, stack: Stack, table: RatingTable) -> None:
        self.milliseconds: list[float] = []
        self.waiting: dict[str, _Marker] = {}
        self._redis, self._key = stack.redis.client(), stack.store.namespace.list_key
        self._like = table.scale.high
        some = np.random.default_rng(0).permutation(table.user_ids)[:10_000]
        self._free = deque(user for user in some if self._redis.exists(self._key(user)))
        self._next_look = 0.0

    def new(self, due: float, timestamp: float) -> Iterator[Outgoing]:
        """One marker, unless every user has one under way."""
        if self._free:
            user = self._free.popleft()
            item = _items(self._redis.get(self._key(user)))[0]
            self.waiting[user] = _Marker(item, due)
            event = {"user_id": user, "item_id": item, "rating": self._like, "timestamp": timestamp}
            yield user.encode(), json.dumps(event).encode()

    def look(self) -> None:
        """At the oldest few alone, so that watching a backlog does not add to it."""
        if not self.waiting or time.monotonic() < self._next_look:
            return
        users = list(islice(self.waiting, 16))
        documents, now = self._redis.mget(map(self._key, users)), time.monotonic()
        # A sender that has fallen behind gets the time between two looks to catch up.
        self._next_look = now + 0.5 / RATE
        for user, document in zip(users, documents, strict=True):
            if self.waiting[user].item not in _items(document):
                self.milliseconds.append(1000 * (now - self.waiting.pop(user).due))
                self._free.append(user)


def _items(document: bytes) -> list[str]:
    return [each["item_id"] for each in from_json(document)["items"]]


def events_for(seconds: float) -> int:
    """How many of a table's ratings fill this long a stream, beside the markers."""
    return round(seconds * RATE * (1 - 1 / MARKER_EVERY))


def measure(stack: Stack, table: RatingTable) -> Latency:
    """Send `table` at `RATE`, with no batching in the producer. Lists are looked at once a millisecond."""
    markers, producer = _Markers(stack, table), stack.pipeline.producer(**{"linger.ms": 0})
    (key, value), *stream = messages(table)
    # The first message waits for the producer's id and connection, which a steady stream has had for long.
    producer.produce(stack.settings.topic, value, key)
    producer.flush()
    snapshot, reported = stack.status().snapshot, _reported(stack)
    with stack.cpu_seconds() as cpu_seconds:
        began = time.monotonic()
        for key, value in _paced(stream, markers, began):
            producer.produce(stack.settings.topic, value, key)
            producer.poll(0)
            markers.look()
        ended = time.monotonic()
    while markers.waiting and time.monotonic() < ended + PATIENCE:
        time.sleep(1 / RATE)
        markers.look()
    producer.flush()
    lost = [math.inf] * len(markers.waiting)
    total, lists = _reported(stack) - reported
    snapshots = stack.status().snapshot - snapshot
    return Latency(markers.milliseconds + lost, 1000 * total / lists, ended - began, snapshots, cpu_seconds)


def _reported(stack: Stack) -> NDArray[np.float64]:
    return np.array([stack.metric("scorer", f"list_latency_seconds_{part}") for part in ("sum", "count")])


def _paced(stream: list[Outgoing], markers: _Markers, began: float) -> Iterator[Outgoing]:
    slots = (began + slot / RATE for slot in count())

    def next_slot() -> float:
        due = next(slots)
        if (early := due - time.monotonic()) > 0:
            time.sleep(early)
        return due

    for number, (key, value) in enumerate(stream):
        if number % (MARKER_EVERY - 1) == 0:
            yield from markers.new(next_slot(), from_json(value)["timestamp"])
        next_slot()
        yield key, value
