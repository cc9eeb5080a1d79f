"""Child processes that cannot outlive their parent, and servers built on them."""

import os
import random
import signal
import socket
import subprocess
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import ClassVar, Self

from local.install import StackError, last_lines

HOST = "127.0.0.1"
_claims = ExitStack()


def free_port(count: int = 1) -> int:
    """The first of `count` free ports in a row.

    They lie below the range that outgoing connections use, so that none is taken during a restart.
    While this process lives it holds the UDP ports of those numbers, so that no call, in any process,
    hands them out again.
    """
    while True:
        first = random.SystemRandom().randrange(15_000, 32_000)
        ports = range(first, first + count)
        if all(_claim(port) and is_free(port) for port in ports):
            return first


def _claim(port: int) -> bool:
    claim = _claims.enter_context(socket.socket(type=socket.SOCK_DGRAM))
    try:
        claim.bind((HOST, port))
    except OSError:
        return False
    return True


def is_free(port: int) -> bool:
    try:
        socket.create_server((HOST, port)).close()
    except OSError:
        return False
    return True


class Child:
    """A process that appends its output to `log`, and dies with us even if we get SIGKILL.

    It shares a process group with a shell that waits on a pipe from us. However we end, the pipe closes
    and the shell kills the group. Ctrl-C does not reach that group, so we choose the order of stopping.
    """

    def __init__(
        self, command: Sequence[str | Path], log: Path, env: Mapping[str, str] | None = None
    ) -> None:
        self._log = log
        self._guard = subprocess.Popen(
            ["/bin/sh", "-c", "read _; kill -s KILL 0"], stdin=subprocess.PIPE, process_group=0
        )
        with log.open("ab") as output:
            self._log_start = output.tell()
            self.process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env=env,
                process_group=self._guard.pid,
            )

    @property
    def running(self) -> bool:
        return self.process.poll() is None

    def output(self) -> str:
        """What this process has printed so far."""
        return self._log.read_bytes()[self._log_start :].decode(errors="replace")

    def stop(self, patience: float = 30) -> None:
        """Send SIGTERM, and kill whatever is left after `patience` seconds."""
        try:
            self.process.terminate()
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(patience)
        finally:
            self.kill()

    def kill(self) -> None:
        """Send SIGKILL to the process and to all that it started."""
        if self._guard.returncode is None:  # until the guard is reaped, the group's number is ours
            os.killpg(self._guard.pid, signal.SIGKILL)
            self._guard.communicate()
        self.process.wait()


class Server(ABC):
    """A server that keeps its port and its data from one start to the next.

    It counts as started when its own output says so. A port that answers might be a stranger's.
    `config` is laid over the defaults, and may be changed between starts.
    """

    ready_line: ClassVar[str]

    def __init__(
        self, folder: Path, port: int | None = None, config: Mapping[str, str] | None = None
    ) -> None:
        self.folder = folder.resolve()
        self.data = self.folder / "data"
        self.log = self.folder / "server.log"
        self.port = port or free_port()
        self.config = dict(config or {})
        self._child: Child | None = None
        self.data.mkdir(parents=True, exist_ok=True)

    @abstractmethod
    def _prepare(self) -> Sequence[str | Path]:
        """Write the server's files, and return the command that runs it."""

    @property
    def address(self) -> str:
        return f"{HOST}:{self.port}"

    @property
    def running(self) -> bool:
        return self._child is not None and self._child.running

    @property
    def pid(self) -> int:
        if self._child is None:
            raise StackError(f"{type(self).__name__} has not been started.")
        return self._child.process.pid

    def start(self, patience: float = 120) -> None:
        """Return once the server takes requests."""
        if not is_free(self.port):
            raise StackError(f"{type(self).__name__} cannot start: port {self.port} is in use.")
        self.kill()
        self._child = Child(self._prepare(), self.log)
        try:
            self._await_ready(self._child, time.monotonic() + patience)
        except BaseException:
            self.kill()
            raise

    def stop(self) -> None:
        """Shut down cleanly."""
        if self._child:
            self._child.stop()

    def kill(self) -> None:
        """End at once, as in a crash."""
        if self._child:
            self._child.kill()

    def restart(self) -> None:
        self.stop()
        self.start()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _await_ready(self, child: Child, deadline: float) -> None:
        while self.ready_line not in child.output():
            if not child.running or time.monotonic() > deadline:
                ending = last_lines(child.output())
                raise StackError(f"{type(self).__name__} did not start. {self.log} ends:\n{ending}")
            time.sleep(0.02)
