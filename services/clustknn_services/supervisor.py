"""Running the three services as child processes."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from clustknn.errors import EXIT_NEEDS_OPERATOR, UserError
from clustknn_services import logs
from clustknn_services.logs import log
from clustknn_services.service import METRICS_PORTS, Stop, reported, warm_up
from clustknn_services.settings import Settings

GRACE_SECONDS = 15
RESTART_SECONDS = 1


class Children:
    def __init__(self, settings: Settings, output: IO[bytes] | None) -> None:
        self._settings, self._output = settings, output
        self.processes: dict[str, subprocess.Popen[bytes]] = {}

    def start(self, name: str) -> None:
        settings = self._settings
        if settings.metrics_port:
            port = settings.metrics_port + list(METRICS_PORTS).index(name)
            settings = settings.model_copy(update={"metrics_port": port})
        # Settings go by the environment, where other users of the machine cannot read the secrets.
        self.processes[name] = subprocess.Popen(
            [sys.executable, "-P", "-m", "clustknn_services", name, "--supervised"],
            env=os.environ | settings.environment(),
            stdin=subprocess.PIPE,
            stderr=self._output,
        )

    def ended(self) -> dict[str, int]:
        return {
            name: code for name, process in self.processes.items() if (code := process.poll()) is not None
        }

    def stop(self) -> None:
        for process in self.processes.values():
            process.terminate()
        deadline = time.monotonic() + GRACE_SECONDS
        for process in self.processes.values():
            try:
                process.communicate(timeout=max(deadline - time.monotonic(), 0))
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()


@contextmanager
def started(settings: Settings, output: IO[bytes] | None = None) -> Iterator[Children]:
    children = Children(settings, output)
    try:
        for name in METRICS_PORTS:
            children.start(name)
        yield children
    finally:
        children.stop()


def supervise(settings: Settings) -> None:
    """Restart a service that dies. Stop them all for a fault that a restart would not cure."""
    logs.configure("run", settings.log_format)
    stop = Stop()
    with reported():
        with stop.at_once():
            # Once here, or each child would compile the same kernels.
            warm_up(settings)
        with started(settings) as children:
            while not stop.wait(RESTART_SECONDS):
                for name, code in children.ended().items():
                    if code == EXIT_NEEDS_OPERATOR:
                        raise UserError(f"Stopping, because {name} cannot go on. Its last line says why.")
                    log.warning("%s ended with status %d. Starting it again.", name, code)
                    children.start(name)
    log.info("Stopped.")
