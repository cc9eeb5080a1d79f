"""How far the pipeline has got."""

from typing import NamedTuple

from clustknn import times
from clustknn.engine.recluster import changes_since
from clustknn.store.redis.board import Board
from clustknn.store.redis.store import RedisStore, lowest
from clustknn_services.kafka.broker import Broker
from clustknn_services.kafka.continuity import break_in


class Status(NamedTuple):
    lag: int
    """Messages that are not yet applied."""
    pending: int
    """Users whose latest change is not yet in their list."""
    sweeping: bool
    users: int
    ratings: int
    scale: list[float]
    snapshot: int
    snapshot_age: float | None
    changes_since_snapshot: int
    problem: str | None


def status(store: RedisStore, broker: Broker) -> Status:
    """Each stage is read before the next, so an event that is under way shows in at least one."""
    bound, offsets = store.namespace.topic(), lowest(store.offsets())
    extent = broker.extent(broker.settings.topic)
    backlog, info, states = Board(store).backlog(), store.snapshot_info(), store.states()
    if extent and not bound:
        offsets = extent.starts
    return Status(
        lag=sum(max(end - offsets.get(p, 0), 0) for p, end in extent.ends.items()) if extent else 0,
        pending=backlog.users,
        sweeping=backlog.sweeping,
        users=sum(state.users for state in states),
        ratings=sum(state.ratings for state in states),
        scale=list(store.charter.scale),
        snapshot=info.number if info else 0,
        snapshot_age=(times.now() - info.built_at) / 1000 if info else None,
        changes_since_snapshot=changes_since(info, states),
        problem=break_in(bound, broker.settings.topic, extent, offsets) if bound else None,
    )
