"""The scorer: from changed profiles to lists in Redis."""

from contextlib import closing
from typing import Any

from clustknn import times
from clustknn.engine.follower import Follower
from clustknn.engine.score import FRESH_PER_SHARD, Scored, Scorer
from clustknn.store.redis.board import Board
from clustknn_services import connect
from clustknn_services.metrics import ScorerMetrics
from clustknn_services.service import Every, Service

LOOK_SECONDS = 0.5
"""How often every shard is looked at, wake-up call or not."""
BACKGROUND_SECONDS = 0.05
"""How often background work gets a turn between fresh events, unless those are piling up."""


def serve(service: Service) -> None:
    metrics, settings = ScorerMetrics(service.registry), service.settings

    def session() -> None:
        with (
            connect.store(settings, create=True) as store,
            closing(store.server.subscribe(store.namespace.wake_channel)) as calls,
        ):
            follower = Follower(store, settings.for_model(store.charter.scale))
            follower.catch_up()
            service.ready(f"Writing lists of {settings.top_n} to {store.namespace.name}.")
            _score(service, metrics, Scorer(Board(store), follower, settings.top_n), calls)

    service.run(session)


def _score(service: Service, metrics: ScorerMetrics, scorer: Scorer, calls: Any) -> None:
    look, turn = Every(LOOK_SECONDS), Every(BACKGROUND_SECONDS)
    woken: set[int] = set()
    background = False
    while not service.stop.requested:
        woken |= _woken(calls, wait=0 if woken or background else LOOK_SECONDS)
        if look.due():
            woken.update(range(scorer.board.store.shards))
            _measure(metrics, scorer)
        fresh = 0
        if woken:
            scored = _count(metrics, "event", scorer.score_fresh(woken))
            woken, fresh = scored.more, scored.lists
        if not fresh or (fresh < FRESH_PER_SHARD and turn.due()):
            background = bool(_count(metrics, "refresh", scorer.score_background()).more)
        else:
            # Model time has moved, so visits may have ended.
            background = background or turn.due()


def _woken(calls: Any, wait: float) -> set[int]:
    """The shards that consumers have committed to."""
    shards = set()
    while message := calls.get_message(timeout=wait):
        wait = 0
        if message["type"] == "message":
            shards.add(int(message["data"]))
    return shards


def _count(metrics: ScorerMetrics, cause: str, scored: Scored) -> Scored:
    metrics.lists.labels(cause).inc(scored.lists)
    metrics.add_probes(scored.probes)
    for latency in scored.latencies:
        metrics.latency.observe(latency)
    return scored


def _measure(metrics: ScorerMetrics, scorer: Scorer) -> None:
    backlog, users = scorer.board.backlog(), sum(state.users for state in scorer.board.store.states())
    metrics.backlog.set(backlog.users)
    metrics.backlog_age.set(max(times.now() - backlog.oldest, 0) / 1000 if backlog.oldest else 0)
    metrics.unplaced.set(max(users - int(scorer.follower.model.cluster_sizes().sum()), 0))
