"""One stream through the real pipeline, and all that it cost."""

import sys
import time
from collections import Counter
from typing import NamedTuple

import numpy as np

from benchmarks.rig import costs, latency
from benchmarks.rig.costs import Cost
from benchmarks.rig.events import rows_of, second_thoughts
from benchmarks.rig.stack import Stack, messages, running
from clustknn.datasets.table import RatingTable
from clustknn.store.base import SnapshotInfo

WARM_UP = 0.05
LATENCY_SECONDS = 10
SAMPLED_LISTS = 2000


class Memory(NamedTuple):
    """Redis's own count of bytes, with the change log trimmed."""

    used: int
    lists: float
    by_kind: Counter[str]
    """The private keys, by the last part of their names."""

    @property
    def state(self) -> float:
        """All but lists and the snapshot, so Redis's own overhead is in it."""
        return self.used - self.lists - self.by_kind["snapshot"]


class Run(NamedTuple):
    users: int
    items: int
    ratings: int
    events: Cost
    snapshots: int
    """How many were built while the events were measured."""
    lists: Cost
    latency: latency.Latency
    snapshot: SnapshotInfo
    memory: Memory
    peak_bytes: Counter[str]


def run(name: str, table: RatingTable) -> Run:
    """`table` is in time order. The scorer joins after the backlog, whose lists would be replaced at once."""
    began, first = time.monotonic(), round(WARM_UP * len(table))
    last = len(table) - min(latency.events_for(LATENCY_SECONDS), len(table) // 4)

    def say(step: str) -> None:
        print(f"{name}, {time.monotonic() - began:.0f} s: {step}", file=sys.stderr)

    with running(table) as stack:
        say("warming up")
        stack.warm_up(rows_of(table, slice(first)))
        say("the stream")
        before = stack.status().snapshot
        events = costs.of_events(stack, messages(rows_of(table, slice(first, last))), last - first)
        snapshots = stack.status().snapshot - before
        stack.stop("recluster")
        say("a list for every user")
        stack.start("scorer")
        stack.drain()
        say("a steady pace")
        steady = latency.measure(stack, rows_of(table, slice(last, None)))
        say("lists from changed profiles")
        lists = costs.of_lists(stack, table)
        say("a snapshot of everything")
        _snapshot_everything(stack, table)
        status, items = stack.status(), len(table.catalogue) or len(table.item_ids)
        return Run(
            users=status.users,
            items=items,
            ratings=status.ratings,
            events=events,
            snapshots=snapshots,
            lists=lists,
            latency=steady,
            snapshot=stack.store.snapshot_info(),
            memory=_memory(stack, table),
            peak_bytes=stack.peak_bytes(),
        )


def _snapshot_everything(stack: Stack, table: RatingTable) -> None:
    """A service holds most as it swaps one model for the next, so each must do that at the full size."""
    stack.start("recluster", recluster_interval=1)
    stack.await_full_snapshot()
    stack.wait(lambda: all(state.changes == state.trimmed_changes for state in stack.store.states()))
    stack.stop("recluster")
    stack.send(messages(rows_of(second_thoughts(table, costs.MOST_ROUNDS + 1), slice(100))))
    stack.drain()


def _memory(stack: Stack, table: RatingTable) -> Memory:
    redis, namespace, by_kind = stack.redis.client(), stack.store.namespace, Counter[str]()
    for key in redis.scan_iter(namespace.key("*", "*"), count=10_000):
        by_kind[key.decode().rpartition(":")[2]] += redis.memory_usage(key, samples=0) or 0
    sample = np.random.default_rng(0).permutation(table.user_ids)[:SAMPLED_LISTS]
    lists = np.mean([redis.memory_usage(namespace.list_key(user)) for user in sample]) * len(table.user_ids)
    return Memory(redis.info("memory")["used_memory"], float(lists), by_kind)
