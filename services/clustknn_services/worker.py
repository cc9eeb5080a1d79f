"""The re-cluster worker: builds a snapshot whenever one is due."""

import os
import statistics

from clustknn import times
from clustknn.engine import recluster
from clustknn.progress import OnProgress
from clustknn.store.base import ShardState, SnapshotInfo
from clustknn.store.redis.board import Board
from clustknn.store.redis.store import RedisStore
from clustknn_services import connect
from clustknn_services.logs import log
from clustknn_services.metrics import WorkerMetrics
from clustknn_services.service import Service
from clustknn_services.settings import Settings

LOOK_SECONDS = 0.5
NICENESS = 10


def serve(service: Service) -> None:
    metrics, settings, started = WorkerMetrics(service.registry), service.settings, times.now()

    def session() -> None:
        # On a shared machine, fresh lists come before a fresh snapshot.
        os.nice(max(NICENESS - os.nice(0), 0))
        with connect.store(settings, create=True) as store:
            service.ready(f"Watching {store.namespace.name}.")
            while not service.stop.requested:
                info, states = store.snapshot_info(), store.states()
                age = (times.now() - (info.built_at if info else started)) / 1000
                _measure(metrics, store, info, states, age)
                changes = recluster.changes_since(info, states)
                metrics.log_changes.set(changes)
                waiting = min(state.waiting for state in states)
                # Resting as long as a build takes keeps fast growth from spending a whole core on snapshots.
                rested = info is None or age >= info.build_seconds
                due = rested and recluster.is_due(info, changes, age, settings.recluster_interval, waiting)
                if due or recluster.is_void(store):
                    with service.stop.at_once():
                        rebuild(store, settings)
                elif info and [state.trimmed_to for state in states] != info.positions:
                    store.trim(info)
                service.stop.wait(LOOK_SECONDS)

    service.run(session)


def rebuild(store: RedisStore, settings: Settings, progress: OnProgress | None = None) -> SnapshotInfo | None:
    if void := recluster.is_void(store):
        log.warning("Redis restarted or went back in time. Rebuilding the snapshot and every list.")
    # Before the first snapshot, nothing would have shown a rollback.
    if void or not store.snapshot_info():
        Board(store).review_stored_lists()
    info = recluster.recluster(store, settings.for_model(store.charter.scale), progress)
    if info:
        sizes = info.cluster_sizes
        log.info(
            f"Snapshot {info.number}: {info.ratings:,} ratings, {sum(sizes):,} users "
            f"in {len(sizes)} clusters, built in {info.build_seconds:.2f} s."
        )
    return info


def _measure(
    metrics: WorkerMetrics, store: RedisStore, info: SnapshotInfo | None, states: list[ShardState], age: float
) -> None:
    metrics.snapshot_age.set(age)
    metrics.users.set(sum(state.users for state in states))
    metrics.ratings.set(sum(state.ratings for state in states))
    for node, memory in store.server.memory().items():
        metrics.memory.labels(node).set(memory.used)
        metrics.memory_limit.labels(node).set(memory.limit)
    if info:
        metrics.snapshot_number.set(info.number)
        metrics.build_seconds.set(info.build_seconds)
        metrics.clusters.set(len(info.cluster_sizes))
        sizes = info.cluster_sizes or [0]
        for stat, size in ("min", min(sizes)), ("median", statistics.median(sizes)), ("max", max(sizes)):
            metrics.cluster_size.labels(stat).set(size)
