"""Everything that the services export to Prometheus."""

import math
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from itertools import product

import numpy as np
from numpy.typing import NDArray
from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    disable_created_metrics,
    start_http_server,
)

from clustknn.errors import REASONS, UserError
from clustknn_services.logs import log

SECONDS = (
    0.001,
    0.0025,
    0.005,
    0.0075,
    0.01,
    0.015,
    0.025,
    0.05,
    0.075,
    0.1,
    0.15,
    0.25,
    0.5,
    1,
    2.5,
    5,
    15,
    60,
    300,
)
RECENT_PROBES = 2000


def registry() -> CollectorRegistry:
    disable_created_metrics()  # type: ignore[no-untyped-call]
    created = CollectorRegistry()
    ProcessCollector(namespace="clustknn", registry=created)
    return created


def serve(registry: CollectorRegistry, host: str, port: int) -> None:
    try:
        server, _ = start_http_server(port, host, registry)
    except OSError as error:
        raise UserError(
            f"Cannot serve metrics on {host}:{port}: {error.strerror}. Set METRICS_PORT."
        ) from None
    log.info("Metrics on http://%s:%d/metrics", host, server.server_port)


def server_up(registry: CollectorRegistry, servers: Iterable[str]) -> dict[str, Gauge]:
    up = _Metrics(registry).gauge("server_up", "0 while the service waits for this server.", "server")
    return {server: up.labels(server.lower()) for server in servers}


class _Metrics:
    def __init__(self, registry: CollectorRegistry) -> None:
        self._registry = registry

    def gauge(self, name: str, text: str, *labels: str) -> Gauge:
        return Gauge(name, text, labels, namespace="clustknn", registry=self._registry)

    def histogram(self, name: str, text: str) -> Histogram:
        return Histogram(name, text, namespace="clustknn", registry=self._registry, buckets=SECONDS)

    def counter(self, name: str, text: str, **labels: Sequence[str]) -> Counter:
        """Every series starts at 0, or `rate()` would miss its first events."""
        counter = Counter(name, text, list(labels), namespace="clustknn", registry=self._registry)
        for values in product(*labels.values()):
            counter.labels(*values)
        return counter


class ConsumerMetrics(_Metrics):
    def __init__(self, registry: CollectorRegistry) -> None:
        super().__init__(registry)
        self.events = self.counter(
            "events", "Messages handled.", outcome=["applied", "unchanged", "dead_letter"]
        )
        self.dead_letters = self.counter("dead_letters", "Messages refused.", reason=REASONS)
        self.lag = self.gauge("consumer_lag", "Messages not yet applied.", "partition")
        self.batch_seconds = self.histogram("batch_seconds", "From a batch's arrival to its commit.")
        self.paused = self.gauge(
            "consumer_paused", "1 while the log is over its cap, for want of a snapshot."
        )

    def set_lag(self, lags: Mapping[int, int]) -> None:
        self.lag.clear()
        for partition, lag in lags.items():
            self.lag.labels(partition).set(lag)


class WorkerMetrics(_Metrics):
    def __init__(self, registry: CollectorRegistry) -> None:
        super().__init__(registry)
        self.snapshot_age = self.gauge("snapshot_age_seconds", "Since the snapshot, or the start if none.")
        self.snapshot_number = self.gauge("snapshot_number", "The current snapshot; 0 before the first.")
        self.build_seconds = self.gauge("snapshot_build_seconds", "What the current snapshot took to build.")
        self.clusters = self.gauge("clusters", "In the current snapshot.")
        self.cluster_size = self.gauge("cluster_size", "Users in a cluster.", "stat")
        self.users = self.gauge("users", "Users with a rating.")
        self.ratings = self.gauge("ratings", "Current ratings.")
        self.log_changes = self.gauge("log_changes", "Changes since the snapshot.")
        self.memory = self.gauge("redis_memory_bytes", "Memory that Redis uses.", "node")
        self.memory_limit = self.gauge("redis_memory_limit_bytes", "Its maxmemory; 0 for none.", "node")


class ScorerMetrics(_Metrics):
    def __init__(self, registry: CollectorRegistry) -> None:
        super().__init__(registry)
        self.lists = self.counter("lists_written", "Lists written.", cause=["event", "refresh"])
        self.backlog = self.gauge("scorer_backlog", "Users whose latest change is not in their list yet.")
        self.backlog_age = self.gauge(
            "scorer_backlog_age_seconds", "How long the oldest of those has waited."
        )
        self.unplaced = self.gauge("unplaced_users", "Users who are in no cluster.")
        self.latency = self.histogram("list_latency_seconds", "From the Kafka record to the written list.")

        pace = ["live", "backlog"]
        self._predictions = self.counter(
            "predictions", "Ratings predicted before they were learnt.", pace=pace
        )
        self._absolute = self.counter("prediction_absolute_error", "Sum of their absolute errors.", pace=pace)
        self._squared = self.counter("prediction_squared_error", "Sum of their squared errors.", pace=pace)
        self._likes = self.counter("likes", "Those that were likes.", pace=pace)
        self._hits = self.counter(
            "hits", "Likes that were in the top 10.", pace=pace, list=["personal", "trending"]
        )
        self._gain = self.counter("discounted_gain", "Sum of 1 / log2(1 + rank) over hits.", pace=pace)

        self._errors: deque[float] = deque(maxlen=RECENT_PROBES)
        self._found: deque[bool] = deque(maxlen=RECENT_PROBES)
        latest = f"over this scorer's latest {RECENT_PROBES:,} live samples."
        self.gauge("live_mae", f"MAE {latest}").set_function(lambda: _mean(np.abs(self._errors.copy())))
        self.gauge("live_rmse", f"RMSE {latest}").set_function(
            lambda: _mean(np.square(self._errors.copy())) ** 0.5
        )
        self.gauge("live_hit_rate", f"Hit rate {latest}").set_function(
            lambda: _mean(np.array(self._found.copy()))
        )

    def add_probes(self, probes: NDArray[np.void]) -> None:
        for error, like, rank, trending_rank, live in probes.tolist():
            pace = "live" if live else "backlog"
            self._predictions.labels(pace).inc()
            self._absolute.labels(pace).inc(abs(error))
            self._squared.labels(pace).inc(error**2)
            if like:
                self._likes.labels(pace).inc()
                self._hits.labels(pace, "personal").inc(rank > 0)
                self._hits.labels(pace, "trending").inc(trending_rank > 0)
                self._gain.labels(pace).inc(1 / math.log2(1 + rank) if rank else 0)
            if live:
                self._errors.append(error)
            if live and like:
                self._found.append(rank > 0)


def _mean(values: NDArray[np.float64]) -> float:
    return float(values.mean()) if len(values) else math.nan
