"""The service processes, between a real Kafka and a real Redis."""

import gc
import time
from collections.abc import Iterator
from statistics import fmean

from kafka import TopicPartition

from benchmarks.rig import costs, latency
from benchmarks.rig.events import rows_of, shuffled
from benchmarks.rig.stack import Stack, messages, running
from benchmarks.rig.tables import Target, figure
from benchmarks.speed.library import cpu_seconds
from benchmarks.speed.results import Race, Row
from clustknn.datasets.table import RatingTable
from clustknn_services.kafka.member import BATCHING

ROWS = ("consumer", "scorer", "latency", "idle")
WARM_UP = 0.05
LATENCY_SECONDS = 30
RECLUSTER_SECONDS = 5
"""By growth alone, no snapshot would fall due in so short a stream."""
IDLE_SECONDS = 10


def rows(table: RatingTable, wanted: set[str]) -> Iterator[Row]:
    """The stream's start warms up, its bulk comes as a backlog, and its end at a steady pace."""
    first = round(WARM_UP * len(table))
    last = len(table) - min(latency.events_for(LATENCY_SECONDS), len(table) // 4)
    for in_order in (True, False) if {"consumer", "latency"} & wanted else (True,):
        stream, order = (table, "in time order") if in_order else (shuffled(table), "shuffled")
        with running(table) as stack:
            stack.warm_up(rows_of(stream, slice(first)))
            # Keys would undo some of the shuffle: a partition's batch would hold an eighth of the users.
            consumer = _consumer(stack, rows_of(stream, slice(first, last)), order, in_order)
            if "consumer" in wanted:
                yield from consumer
            stack.stop("recluster")
            if wanted == {"consumer"}:
                continue
            stack.start("scorer")
            stack.start("recluster", recluster_interval=RECLUSTER_SECONDS)
            _settle(stack)
            if "latency" in wanted:
                yield from _latency(stack, rows_of(stream, slice(last, None)), order)
            if "idle" in wanted and in_order:
                yield from _idle(stack)
            if "scorer" in wanted and in_order:
                yield _scorer(stack, table)


def _settle(stack: Stack) -> None:
    stack.drain()
    stack.await_full_snapshot()
    # A sweep begins a moment after the scorer has the snapshot.
    time.sleep(1)
    stack.wait(lambda: not stack.status().sweeping)


def _consumer(stack: Stack, table: RatingTable, order: str, in_order: bool) -> list[Row]:
    starts, snapshot = stack.broker.extent(stack.settings.topic).ends, stack.status().snapshot
    cost = costs.of_events(stack, list(messages(table)), len(table), keyed=in_order)
    snapshots = stack.status().snapshot - snapshot
    stack.process("recluster").suspend()
    _bare_poll(stack, starts, len(table) // 10)
    race = Race(cost.seconds["consumer"], _bare_poll(stack, starts, len(table)), len(table), "events")
    stack.process("recluster").resume()
    targets = (0.5, 0.75) if in_order else (0.35, 0.5)
    return [
        race.row(f"consumer, {order}, over {snapshots} snapshots", "a bare kafka-python poll loop", *targets),
        Row("Redis meanwhile", f"{figure(cost.rate('Redis'))} events/s"),
    ]


def _bare_poll(stack: Stack, starts: dict[int, int], count: int) -> float:
    """The same records with the same client settings. It decodes nothing, and never looks for garbage."""
    consumer = stack.broker.consumer(**BATCHING)
    partitions = {TopicPartition(stack.settings.topic, number): start for number, start in starts.items()}
    consumer.assign(list(partitions))
    consumer.end_offsets(list(partitions))
    for partition, start in partitions.items():
        consumer.seek(partition, start)

    def poll() -> None:
        left = count
        while left > 0:
            left -= sum(map(len, consumer.poll(timeout_ms=250).values()))

    gc.disable()
    seconds = cpu_seconds(poll)
    gc.enable()
    consumer.close()
    return seconds


def _latency(stack: Stack, table: RatingTable, order: str) -> Iterator[Row]:
    found = latency.measure(stack, table)
    p50, p99, reclustered = found.percentile(50), found.percentile(99), found.snapshots > 0
    yield Row(
        f"event to list at {latency.RATE:,} events a second, {order}, over {found.snapshots} snapshots",
        f"p50 {figure(p50)} ms, p99 {figure(p99)} ms",
        must=Target("p50 25 ms, p99 150 ms", reclustered and p50 <= 25 and p99 <= 150),
        goal=Target("p99 25 ms", reclustered and p99 <= 25),
    )
    means = f"{figure(fmean(found.milliseconds))} ms seen from outside, {figure(found.reported_mean)} ms"
    yield Row("its mean", f"{means} by the scorer's own metric")
    shares = (f"{name} {seconds / found.seconds:.0%}" for name, seconds in found.cpu_seconds.items())
    yield Row("shares of a core meanwhile", ", ".join(shares))


def _idle(stack: Stack) -> Iterator[Row]:
    stack.start("api", api_port=0)
    _settle(stack)
    with stack.cpu_seconds() as seconds:
        time.sleep(IDLE_SECONDS)
    for name in stack.services:
        share = seconds[name] / IDLE_SECONDS
        yield Row(f"idle `{name}`", f"{share:.1%} of a core", must=Target("under 2%", share < 0.02))
    stack.stop("api")


def _scorer(stack: Stack, table: RatingTable) -> Row:
    stack.stop("recluster")
    cost = costs.of_lists(stack, table)
    return Row(
        f"scorer, lists of {stack.settings.top_n} from changed profiles",
        f"{figure(cost.rate('scorer'))} lists/s; Redis meanwhile {figure(cost.rate('Redis'))}",
    )
