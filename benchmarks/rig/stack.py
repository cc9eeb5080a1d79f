"""Kafka, Redis and the service processes on loopback, with what each of them costs. Linux only."""

import json
import re
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil

from clustknn import times
from clustknn.datasets.table import RatingTable
from clustknn.store.redis.board import Board
from clustknn_services.kafka.broker import connected
from clustknn_services.kafka.sender import Outgoing, RatingMessages, item_messages
from clustknn_services.settings import Settings
from clustknn_services.status import Status, status
from local import Child, Kafka, Redis
from tests.pipeline.harness import Pipeline

LOOK_SECONDS = 0.2
"""Each look costs Redis a little, and that counts against the product."""
PATIENCE = 1200

_READY = {
    "consumer": "Reading partitions",
    "recluster": "Watching",
    "scorer": "Writing lists",
    "api": "Answering",
}
_ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"], "1")


def messages(table: RatingTable) -> Iterator[Outgoing]:
    """The very bytes that `clustknn send` produces."""
    return RatingMessages(table, table.times).of(np.arange(len(table)))


class _SingleThreaded(Pipeline):
    def environment(self, **settings: object) -> dict[str, str]:
        return super().environment(**settings) | _ONE_THREAD


class Stack:
    """Default settings, on servers of its own, so that their time and memory belong to one measurement."""

    def __init__(self, table: RatingTable, cleanup: ExitStack) -> None:
        folder = Path(cleanup.enter_context(TemporaryDirectory(prefix="clustknn-")))
        self.kafka, self.redis = Kafka(folder / "kafka"), Redis(folder / "redis")
        for server in self.kafka, self.redis:
            cleanup.callback(server.kill)
            server.start()
        partitions = Settings.model_fields["partitions"].default
        self.pipeline = cleanup.enter_context(
            _SingleThreaded(
                self.kafka.bootstrap, self.redis.url, folder, scale=table.scale, partitions=partitions
            )
        )
        self.settings = self.pipeline.settings
        self.services: dict[str, Child] = {}
        self._peaks: Counter[str] = Counter()
        self.start("consumer")
        self.store = cleanup.enter_context(self.pipeline.store())
        self.broker = cleanup.enter_context(connected(self.settings))
        self.producer = self.pipeline.producer()

    def start(self, name: str, **settings: object) -> None:
        self.services[name] = self.pipeline.start(name, **settings)
        self.wait(lambda: _READY[name] in self.services[name].output())

    def stop(self, name: str) -> None:
        self.peak_bytes()
        self.services.pop(name).stop()

    def process(self, name: str) -> psutil.Process:
        return psutil.Process(self._pids()[name])

    def send(self, outgoing: Iterable[Outgoing], keyed: bool = True) -> None:
        """As fast as librdkafka can, which is several times what a consumer takes."""
        produce, topic = self.producer.produce, self.settings.topic
        for count, (key, value) in enumerate(outgoing, 1):
            produce(topic, value, key if keyed else None)
            if count % 50_000 == 0:
                self.producer.flush()
        self.producer.flush()

    def warm_up(self, table: RatingTable) -> None:
        """Send the catalogue and these ratings, and start the worker. Returns once there is a snapshot."""
        self.send(item_messages(table.catalogue, times.now()))
        self.send(messages(table))
        self.drain()
        self.start("recluster")
        self.wait(lambda: self.status().snapshot)

    def status(self) -> Status:
        return status(self.store, self.broker)

    def wait(self, done: Callable[[], object]) -> None:
        deadline = time.monotonic() + PATIENCE
        while not done():
            if ended := [name for name, child in self.services.items() if not child.running]:
                raise RuntimeError(f"The {ended[0]} has ended.")
            if time.monotonic() > deadline:
                raise TimeoutError(f"The pipeline has not got there in {PATIENCE} s.")
            time.sleep(LOOK_SECONDS)

    def drain(self) -> None:
        """Wait until every message is applied and, if the scorer runs, in the lists."""
        self.wait(lambda: (now := self.status()).lag == 0 and not (now.pending and "scorer" in self.services))
        if refused := self.metric("consumer", "dead_letters_total"):
            raise RuntimeError(f"The consumer has refused {refused:.0f} messages.")

    def await_full_snapshot(self) -> None:
        """Wait until a snapshot holds every change, and the scorer has taken it up."""
        self.wait(lambda: self.status().changes_since_snapshot == 0)
        number, board = self.status().snapshot, Board(self.store)
        self.wait(lambda: json.loads(board.read([])[0])["snapshot"] >= number)

    def metric(self, service: str, name: str) -> float:
        return self.pipeline.metric(self.services[service], name)

    @contextmanager
    def cpu_seconds(self) -> Iterator[Counter[str]]:
        """On leaving, holds what each process used meanwhile. Redis's includes its rewriting of its log."""
        used: Counter[str] = Counter()
        used.subtract(self._cpu_so_far())
        yield used
        used.update(self._cpu_so_far())

    def peak_bytes(self) -> Counter[str]:
        """The most that each process, or an earlier one of its name, has ever held in memory."""
        for name, pid in self._pids().items():
            kilobytes = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]
            self._peaks[name] = max(self._peaks[name], int(kilobytes) * 1024)
        return self._peaks.copy()

    def _pids(self) -> dict[str, int]:
        services = {name: child.process.pid for name, child in self.services.items()}
        return services | {"Redis": self.redis.pid, "Kafka": self.kafka.pid}

    def _cpu_so_far(self) -> dict[str, float]:
        spent = {name: self.process(name).cpu_times() for name in self._pids()}
        return {name: t.user + t.system + t.children_user + t.children_system for name, t in spent.items()}


@contextmanager
def running(table: RatingTable) -> Iterator[Stack]:
    """An empty pipeline for this table's scale, with the consumer started."""
    with ExitStack() as cleanup:
        yield Stack(table, cleanup)
