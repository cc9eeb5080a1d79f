"""Where folds, tuning trials and search blocks run: local threads, or a Dask cluster."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, TypeVar

from clustknn.errors import UserError

Shared = TypeVar("Shared")
Task = TypeVar("Task")
Result = TypeVar("Result")

PATIENCE = 10
"""Seconds to wait for a Dask scheduler, and then for its first worker."""


@dataclass(frozen=True)
class _Parcel(Generic[Result]):
    """Dask takes plain containers apart, and named tuples within them come back as bare ones."""

    contents: Result


def _run(function: Callable[[Shared, Task], Result], task: Task, shared: Shared) -> _Parcel[Result]:
    return _Parcel(function(shared, task))


def _as_it_is(shared: Any) -> Any:
    return shared


@dataclass(frozen=True)
class Workers:
    """Any executor will do. Without one, tasks run in the calling thread."""

    executor: Executor | None = None
    send: Callable[[Any], Any] = _as_it_is
    """Delivers what all tasks need, once, and returns what to pass them in its place."""

    def map(
        self, function: Callable[[Shared, Task], Result], shared: Shared, tasks: Iterable[Task]
    ) -> Iterator[Result]:
        """`function(shared, task)` for each task, in order."""
        if self.executor is None:
            yield from (function(shared, task) for task in tasks)
            return
        sent = self.send(shared)
        futures = deque(self.executor.submit(partial(_run, function, task), sent) for task in tasks)
        try:
            while futures:
                yield futures.popleft().result().contents
        finally:
            for future in futures:
                future.cancel()


IN_THIS_THREAD = Workers()


@contextmanager
def local_workers(count: int) -> Iterator[Workers]:
    """Threads are enough, since the kernels and BLAS release the interpreter's lock."""
    executor = ThreadPoolExecutor(count)
    try:
        yield Workers(executor)
    finally:
        executor.shutdown(cancel_futures=True)


@contextmanager
def dask_workers(address: str) -> Iterator[Workers]:
    """The workers of the scheduler at `address`, each of which needs clustknn installed."""
    try:
        from distributed import Client
        from distributed.comm.addressing import get_address_host_port
    except ImportError:
        raise UserError("--dask needs Dask: install the `dask` extra, clustknn[dask]") from None
    try:
        get_address_host_port(address)  # a client that is given a malformed address hangs as it closes
        client = Client(address, timeout=PATIENCE, set_as_default=False)
    except (OSError, ValueError, NotImplementedError) as error:
        raise UserError(f"--dask: cannot reach a scheduler at {address}: {error}") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=PATIENCE)
        except TimeoutError:
            raise UserError(f"--dask: the scheduler at {address} has no workers") from None
        yield Workers(client.get_executor(pure=False), partial(_scatter, client))


def _scatter(client: Any, shared: Any) -> Any:
    return client.scatter([shared], hash=False)[0]
