"""The CPU time that the pipeline spends on an event and on a list."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from benchmarks.rig.events import rows_of, second_thoughts
from benchmarks.rig.stack import Stack, messages
from clustknn.datasets.table import RatingTable
from clustknn_services.kafka.sender import Outgoing

LISTS = 30_000
MOST_ROUNDS = 5


class Cost(NamedTuple):
    count: int
    seconds: Counter[str]
    """Of CPU, by process."""

    def micros(self, *processes: str) -> float:
        """What these processes together spent on each one."""
        return 1e6 * sum(self.seconds[name] for name in processes) / self.count

    def rate(self, process: str) -> float:
        return 1e6 / self.micros(process)


def of_events(stack: Stack, outgoing: Iterable[Outgoing], count: int, keyed: bool = True) -> Cost:
    """From the first message produced to the last one applied."""
    with stack.cpu_seconds() as seconds:
        stack.send(outgoing, keyed)
        stack.drain()
    return Cost(count, seconds)


def of_lists(stack: Stack, table: RatingTable) -> Cost:
    """Users of `table` change a rating while the scorer is held, and it then folds that in and rescores them.

    A sweep may be under way as well. Its lists are the same work, and count alike.
    """
    stack.drain()
    lists, seconds = 0, Counter[str]()
    for turn in range(1, MOST_ROUNDS + 1):
        changes = rows_of(second_thoughts(table, turn), slice(LISTS))
        lists -= round(stack.metric("scorer", "lists_written_total"))
        stack.process("scorer").suspend()
        stack.send(messages(changes))
        stack.wait(lambda: stack.status().lag == 0)
        with stack.cpu_seconds() as spent:
            stack.process("scorer").resume()
            stack.drain()
        lists += round(stack.metric("scorer", "lists_written_total"))
        seconds += spent
        if lists >= LISTS:
            break
    return Cost(lists, seconds)
