"""The servers and the services of one demo, on free ports and with fresh state."""

import json
import os
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from kafka import KafkaProducer

from clustknn.scale import Scale
from local.install import StackError, last_lines
from local.kafka import Kafka
from local.process import HOST, Child, Server, free_port
from local.prometheus import JOBS, Prometheus
from local.redis import Redis

TOPIC, NAMESPACE = "ratings", "clustknn"


class System:
    """What is started here is stopped, last first, when `cleanup` closes."""

    def __init__(self, folder: Path, scale: Scale, cleanup: ExitStack) -> None:
        self.folder, self._cleanup = folder, cleanup
        self._metrics_port = free_port(len(JOBS))
        targets = {job: [f"{HOST}:{self._metrics_port + offset}"] for offset, job in enumerate(JOBS)}
        self.kafka, self.redis = Kafka(folder / "kafka"), Redis(folder / "redis")
        self.prometheus = Prometheus(folder / "prometheus", targets=targets, interval="500ms")
        self._children: dict[str, Child] = {}
        # The user's own settings may name a live system, so none is passed on but the data folder.
        self._env = {
            name: value
            for name, value in os.environ.items()
            if not name.upper().startswith("CLUSTKNN_") or name == "CLUSTKNN_DATA_DIR"
        } | {
            "CLUSTKNN_KAFKA_BOOTSTRAP": self.kafka.bootstrap,
            "CLUSTKNN_REDIS_URL": self.redis.url,
            "CLUSTKNN_SCALE": str(scale),
        }

    def start_server(self, server: Server) -> None:
        self._cleanup.callback(server.kill)  # nothing in it is worth a clean shutdown
        server.start()

    def start_service(self, job: str) -> None:
        self.clustknn(job, "--metrics-port", str(self._metrics_port + JOBS.index(job)))

    def stop_service(self, job: str) -> None:
        self._children.pop(job).stop()

    def is_ready(self, job: str) -> bool:
        """Whether the service has loaded its kernels and reached its servers."""
        return bool(self.prometheus.query(f'min(clustknn_server_up{{job="clustknn-{job}"}}) == 1'))

    def clustknn(self, command: str, *arguments: str) -> Child:
        """Start a command of the product."""
        line = [sys.executable, "-m", "clustknn_services", command, *arguments]
        child = self._children[command] = Child(line, self.folder / f"{command}.log", self._env)
        self._cleanup.callback(child.kill)
        return child

    def ask(self, command: str) -> Any:
        """Run a command to its end, and return the JSON object that it prints last."""
        child = self.clustknn(command, "--json")
        self.wait(lambda: not child.running, f"`clustknn {command}`")
        return json.loads(last_lines(child.output(), 1))

    def wait(self, done: Callable[[], bool], what: str, pause: float = 0.1, patience: float = 900) -> None:
        """Return once `done()`. Raise as soon as anything that we started has failed."""
        deadline = time.monotonic() + patience
        while not done():
            self._check()
            if time.monotonic() > deadline:
                raise StackError(f"Gave up on {what} after {patience:g} seconds.")
            time.sleep(pause)
        self._check()

    def _check(self) -> None:
        for name, child in self._children.items():
            if not child.running and (child.process.returncode or name in JOBS):
                raise StackError(f"`clustknn {name}` ended with:\n{last_lines(child.output())}")
        for server in (self.redis, self.prometheus, self.kafka):
            if not server.running:
                raise StackError(f"{type(server).__name__} ended with:\n{last_lines(server.log.read_text())}")

    def produce(self, event: dict[str, Any]) -> float:
        """Send one event, and return the time at which Kafka's record was made, in epoch seconds."""
        with closing(KafkaProducer(bootstrap_servers=self.kafka.bootstrap)) as producer:
            producer.partitions_for(TOPIC)
            return float(producer.send(TOPIC, json.dumps(event).encode()).get(60).timestamp / 1000)

    def stored_list(self, user: str) -> Any:
        """The JSON that any reader gets for this user."""
        with self.redis.client() as client:
            return json.loads(client.get(f"{NAMESPACE}:recs:{user}") or "null")
