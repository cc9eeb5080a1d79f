"""The scale targets, and the figures by which to size a deployment."""

from collections.abc import Callable, Iterator

from benchmarks.rig.latency import RATE
from benchmarks.rig.tables import Target, figure, markdown
from benchmarks.scale.run import Run

SERVICES = ("consumer", "recluster", "scorer")
PROCESSES = (*SERVICES, "Redis", "Kafka")

Verdict = tuple[str, str, Target]
Judge = Callable[[Run, Run], Iterator[Verdict]]
"""Takes a run and the one that it is compared with."""


def cost_per_event(run: Run, reference: Run) -> Iterator[Verdict]:
    for processes in ("consumer",), ("consumer", "recluster", "Redis"):
        costs = run.events.micros(*processes), reference.events.micros(*processes)
        yield _compared(f"CPU an event: {', '.join(processes)}", *costs, most=1.5)


def memory_per_rating(run: Run, _: Run) -> Iterator[Verdict]:
    yield from _peaks(run, SERVICES, gigabytes=2)
    size = run.memory.state / run.ratings
    yield "Redis, lists and snapshot apart", f"{figure(size)} bytes a rating", Target("under 40", size < 40)


def cost_per_list(run: Run, reference: Run) -> Iterator[Verdict]:
    yield _compared(
        "CPU a list: scorer", run.lists.micros("scorer"), reference.lists.micros("scorer"), most=3
    )
    yield from _peaks(run, PROCESSES, gigabytes=4)


def _compared(measure: str, cost: float, reference: float, most: float) -> Verdict:
    text = f"{figure(cost)} µs against {figure(reference)} µs, {cost / reference:.2f}x"
    return measure, text, Target(f"at most {most:g}x", cost <= most * reference)


def _peaks(run: Run, processes: tuple[str, ...], gigabytes: int) -> Iterator[Verdict]:
    for name in processes:
        peak = run.peak_bytes[name] / 1e9
        yield f"peak memory: {name}", f"{figure(peak)} GB", Target(f"under {gigabytes} GB", peak < gigabytes)


def sizing(runs: dict[str, Run]) -> str:
    columns = [dict(_figures(run)) for run in runs.values()]
    return markdown(["", *runs], ([name, *(column[name] for column in columns)] for name in columns[0]))


def _figures(run: Run) -> Iterator[tuple[str, str]]:
    yield from (("users", f"{run.users:,}"), ("items", f"{run.items:,}"), ("ratings", f"{run.ratings:,}"))
    for name in "consumer", "recluster", "Redis", "Kafka":
        yield f"CPU an event in a backlog, µs: {name}", figure(run.events.micros(name))
    yield "snapshots during the backlog", str(run.snapshots)
    for name in "scorer", "Redis":
        yield f"CPU a list in a backlog, µs: {name}", figure(run.lists.micros(name))
    yield from _steady(run)
    yield "snapshot, MB", figure(run.memory.by_kind["snapshot"] / 1e6)
    yield "its build, seconds on the clock", figure(run.snapshot.build_seconds)
    yield from _redis(run)
    for name in PROCESSES:
        yield f"peak memory, MB: {name}", figure(run.peak_bytes[name] / 1e6)


def _steady(run: Run) -> Iterator[tuple[str, str]]:
    pace = f"at {RATE:,} events a second"
    for name in "consumer", "scorer", "Redis":
        yield f"share of a core {pace}: {name}", f"{run.latency.cpu_seconds[name] / run.latency.seconds:.0%}"
    for percent in 50, 99:
        yield f"event to list {pace}, no re-cluster, ms: p{percent}", figure(run.latency.percentile(percent))


def _redis(run: Run) -> Iterator[tuple[str, str]]:
    def share(count: int, *kinds: str) -> str:
        return figure(sum(run.memory.by_kind[kind] for kind in kinds) / count)

    yield "Redis, MB in all", figure(run.memory.used / 1e6)
    yield "Redis, bytes a rating: all but lists and snapshot", figure(run.memory.state / run.ratings)
    yield "Redis, bytes a rating: profiles", share(run.ratings, "profiles")
    yield (
        "Redis, bytes a user: key, id and queues",
        share(run.users, "keys", "users", "fresh", "later", "claimed"),
    )
    yield "Redis, bytes a user: list", figure(run.memory.lists / run.users)
    yield "Redis, bytes an item: id and description", share(run.items, "items", "descriptions")
