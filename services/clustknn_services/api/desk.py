"""Where requests wait for the one thread that may touch the model.

That thread can stall on Redis, or spend seconds loading a snapshot, and HTTP is still answered meanwhile.
"""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from clustknn.errors import BadEvent, UserError
from clustknn.store.redis.server import REDIS_ERRORS
from clustknn_services.api.answers import Answers

PATIENCE_SECONDS = 5

T = TypeVar("T")


class Unavailable(Exception):
    """There is no model to ask just now. The message says why."""


class Desk:
    def __init__(self) -> None:
        self.closed_for: str | None = "The API is starting."
        self._waiting: SimpleQueue[tuple[Callable[[Answers], Any], Future[Any]]] = SimpleQueue()
        self._interrupted: Future[Any] | None = None

    async def ask(self, query: Callable[[Answers], T]) -> T:
        """For the HTTP thread. A query that has not begun when patience runs out is never run."""
        if cause := self.closed_for:
            raise Unavailable(cause)
        reply: Future[T] = Future()
        self._waiting.put((query, reply))
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                return await asyncio.wrap_future(reply)
        except TimeoutError:
            raise Unavailable(
                f"No answer in {PATIENCE_SECONDS} seconds: Redis is not responding, or the API is overloaded."
            ) from None

    def answer(self, answers: Answers, wait: float) -> bool:
        """Run the next query, if one comes in time. A failure of Redis is raised, and `close` must follow."""
        try:
            query, reply = self._waiting.get(timeout=wait)
        except Empty:
            return False
        if reply.set_running_or_notify_cancel():
            try:
                reply.set_result(query(answers))
            except Exception as error:
                if isinstance(error, (*REDIS_ERRORS, UserError)) and not isinstance(error, BadEvent):
                    self._interrupted = reply
                    raise
                reply.set_exception(error)
        return True

    def close(self, cause: str) -> None:
        """Turn away all who wait, and all who come until `closed_for` is cleared."""
        self.closed_for = cause
        if self._interrupted:
            self._interrupted.set_exception(Unavailable(cause))
            self._interrupted = None
        while not self._waiting.empty():
            _, reply = self._waiting.get()
            if reply.set_running_or_notify_cancel():
                reply.set_exception(Unavailable(cause))
