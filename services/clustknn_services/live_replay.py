"""Replaying a history through Kafka and the real services, in a topic and a namespace of its own.

History runs far faster than it happened, so before each rating that the consumer will sample, the replay
waits for the lists to catch up. That is the stream protocol, and makes the figures comparable with it.
"""

import re
import secrets
import tempfile
import time
import urllib.request
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from kafka.errors import KafkaError
from prometheus_client.parser import text_string_to_metric_families

from clustknn import times
from clustknn.engine import accuracy
from clustknn.engine.batch import Batch
from clustknn.errors import UserError
from clustknn.evaluation.replay.stream import Stream
from clustknn.progress import OnProgress
from clustknn.store.redis.board import Board
from clustknn.store.redis.store import RedisStore, lowest
from clustknn_services import connect, supervisor
from clustknn_services.kafka.broker import Broker, connected
from clustknn_services.kafka.sender import Outgoing, RatingMessages, Sender, item_messages
from clustknn_services.metrics import SECONDS
from clustknn_services.service import warm_up
from clustknn_services.settings import Settings

SAMPLE = 2000
PATIENCE_SECONDS = 120

Totals = defaultdict[tuple[str, str], float]
"""The scorer's counters, by name and by the list or the bucket that they count."""


class LiveFigures(NamedTuple):
    events: int
    scored: int
    likes: int
    mae: float | None
    rmse: float | None
    hit_rate: float | None
    ndcg: float | None
    trending_hit_rate: float | None
    latency_p50: float | None
    latency_p99: float | None


def replay(stream: Stream, settings: Settings, sample: int | None, progress: OnProgress) -> LiveFigures:
    name, scale = f"replay-{secrets.token_hex(6)}", stream.table.scale
    share = min((sample or SAMPLE) / (len(stream) - stream.warm_up), 1)
    # One partition keeps the events in order, so that none can be learnt before an earlier one is scored.
    own = {"namespace": name, "topic": name, "partitions": 1, "scale": scale, "accuracy_sample": share}
    settings = settings.model_copy(update={**own, "metrics_host": "127.0.0.1", "metrics_port": 0})
    stops, messages = _stops(stream, share), _Messages(stream)
    with _pipeline(settings) as pipeline:
        pipeline.send(messages.between(0, stops[0]))
        before = pipeline.totals()
        for start, end in pairwise([*stops, len(stream)]):
            pipeline.send(messages.between(start, end))
            progress(end, len(stream))
        gained = {name: total - before[name] for name, total in pipeline.totals().items()}
    return _figures(len(stream), Totals(float, gained))


def _stops(stream: Stream, share: float) -> list[int]:
    """How many events are older than the end of the warm-up, and than each sampled rating after it."""
    table, moments = stream.table, stream.events.times.view("datetime64[ms]")
    users, items = table.user_ids[table.users], table.item_ids[table.items]
    batch = Batch.of_columns(users, items, table.ratings, moments, table.scale, times.now())
    sampled = np.flatnonzero(accuracy.draws(batch) < share)
    return sorted({stream.known_at(row) for row in [stream.warm_up, *sampled[sampled >= stream.warm_up]]})


class _Messages:
    """An item is described with its first rating, since the catalogue would betray those still to come."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self._ratings = RatingMessages(stream.table, stream.events.times.view("datetime64[ms]"))
        self._catalogue = {item.item_id: item for item in stream.table.catalogue}
        self._seen = np.append(0, np.maximum.accumulate(stream.events.items) + 1)

    def between(self, start: int, end: int) -> list[Outgoing]:
        new = self._stream.table.item_ids[self._seen[start] : self._seen[end]]
        items = item_messages(filter(None, map(self._catalogue.get, new)), times.now())
        return list(chain(self._ratings.of(np.arange(start, end)), items))


class _Pipeline:
    def __init__(self, store: RedisStore, broker: Broker, children: supervisor.Children, log: Path) -> None:
        self._store, self._sender, self._children, self._log = store, Sender(broker), children, log
        self._sent = 0

    def send(self, messages: list[Outgoing]) -> None:
        """Returns once the messages are in the lists."""
        self._sender.send(messages)
        self._sent += len(messages)
        seen, deadline = None, 0.0
        while any(state := self._outstanding()):
            if state != seen:
                seen, deadline = state, time.monotonic() + PATIENCE_SECONDS
            self._wait(deadline)

    def _outstanding(self) -> tuple[int, int]:
        return self._sent - lowest(self._store.offsets()).get(0, 0), Board(self._store).backlog().users

    def totals(self) -> Totals:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (found := re.search(r"scorer.*Metrics on (http://\S+/metrics)", self._log.read_text())):
            self._wait(deadline)
        # The scorer counts a batch just after it has released its users.
        time.sleep(0.2)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(found[1], timeout=30) as page:
            families = text_string_to_metric_families(page.read().decode())
        totals = Totals(float)
        for sample in chain.from_iterable(family.samples for family in families):
            name = sample.name.removeprefix("clustknn_").removesuffix("_total")
            totals[name, sample.labels.get("list") or sample.labels.get("le", "")] += sample.value
        return totals

    def _wait(self, deadline: float) -> None:
        if self._children.ended() or time.monotonic() > deadline:
            last = " / ".join(self._log.read_text().splitlines()[-3:])
            raise UserError(f"The replay's services have stopped making progress. Their last lines: {last}")
        time.sleep(0.002)


@contextmanager
def _pipeline(settings: Settings) -> Iterator[_Pipeline]:
    with connected(settings) as broker, connect.store(settings, create=True) as store, ExitStack() as cleanup:
        cleanup.callback(store.namespace.delete)
        cleanup.callback(_remove_topics, broker)
        warm_up(settings)
        log = cleanup.enter_context(tempfile.NamedTemporaryFile("ab"))
        yield _Pipeline(
            store, broker, cleanup.enter_context(supervisor.started(settings, log)), Path(log.name)
        )


def _remove_topics(broker: Broker) -> None:
    broker.admin.delete_topics([broker.settings.topic, broker.settings.dead_letter_topic], raise_errors=False)
    with suppress(KafkaError):  # Kafka drops an empty group by itself in time
        broker.admin.delete_groups([broker.settings.namespace])


def _figures(events: int, totals: Totals) -> LiveFigures:
    scored, likes = totals["predictions", ""], totals["likes", ""]

    def mean(name: str, count: float, label: str = "") -> float | None:
        return totals[name, label] / count if count else None

    squared = mean("prediction_squared_error", scored)
    below = [0, *(totals["list_latency_seconds_bucket", str(float(bound))] for bound in SECONDS)]
    p50, p99 = np.interp([0.5 * below[-1], 0.99 * below[-1]], below, [0, *SECONDS]).tolist()
    return LiveFigures(
        events=events,
        scored=int(scored),
        likes=int(likes),
        mae=mean("prediction_absolute_error", scored),
        rmse=squared and squared**0.5,
        hit_rate=mean("hits", likes, "personal"),
        ndcg=mean("discounted_gain", likes),
        trending_hit_rate=mean("hits", likes, "trending"),
        latency_p50=p50 if below[-1] else None,
        latency_p99=p99 if below[-1] else None,
    )
