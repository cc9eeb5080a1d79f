"""Servers that outlast the command that started them: `make up` and `make down`.

They are the children of one detached keeper process, which holds a lock on a file with its pid in it.
The lock goes when the keeper does, so a pid that was left behind is never signalled.
"""

import fcntl
import os
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from local.install import StackError, last_lines
from local.process import Server

READY = "Every server is ready."


def keeper(folder: Path) -> int | None:
    """The pid of the folder's keeper, if one is running."""
    try:
        with (folder / "keeper.pid").open() as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return int(file.read())
    except FileNotFoundError:
        pass
    return None


def keep(folder: Path, servers: Sequence[Server]) -> None:
    """Be the keeper: run the servers until we are interrupted, or one of them ends."""
    with (folder / "keeper.pid").open("a") as file, ExitStack() as running:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise StackError(f"The servers in {folder} are running already.") from None
        file.truncate(0)
        print(os.getpid(), file=file, flush=True)
        for server in servers:
            running.enter_context(server)
        print(READY, flush=True)
        while all(server.running for server in servers):
            time.sleep(1)
        raise StackError(f"A server has ended, so the others are stopped too. Their logs are in {folder}.")


def detach(folder: Path, arguments: Sequence[str]) -> None:
    """Run `python -m local ARGUMENTS` as the keeper, and return once its servers are ready."""
    log = folder / "keeper.log"
    with log.open("w") as output:
        process = subprocess.Popen(
            [sys.executable, "-m", "local", *arguments],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        while READY not in log.read_text():
            if process.poll() is not None:
                raise StackError(last_lines(log.read_text(), 20).removeprefix("error: "))
            time.sleep(0.1)
    except KeyboardInterrupt:
        process.terminate()
        raise


def dismiss(folder: Path) -> bool:
    """Stop the keeper and wait for its servers to end. False if there was none."""
    if (pid := keeper(folder)) is None:
        return False
    os.kill(pid, signal.SIGTERM)
    while keeper(folder):
        time.sleep(0.1)
    return True
