"""What every service does alike: logs, metrics, a clean stop, and waiting for servers."""

import gc
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from clustknn.errors import EXIT_NEEDS_OPERATOR, UserError
from clustknn_services import logs, metrics
from clustknn_services.logs import log
from clustknn_services.outage import Outage
from clustknn_services.settings import Settings

METRICS_PORTS = {"consumer": 9401, "recluster": 9402, "scorer": 9403}
RETRY_SECONDS = 0.5
REMINDER_SECONDS = 30


class Stop:
    """Set by SIGTERM or SIGINT."""

    def __init__(self) -> None:
        self.requested = self._at_once = False
        for number in signal.SIGTERM, signal.SIGINT:
            signal.signal(number, self._request)

    def wait(self, seconds: float) -> bool:
        """Sleep, unless asked to stop. Returns whether the service should stop."""
        deadline = time.monotonic() + seconds
        while not self.requested and (left := deadline - time.monotonic()) > 0:
            time.sleep(min(left, 0.1))
        return self.requested

    @contextmanager
    def at_once(self) -> Iterator[None]:
        """For long work that leaves nothing to tidy: a request ends the process there and then."""
        self._at_once = True
        if self.requested:
            self._request()
        try:
            yield
        finally:
            self._at_once = False

    def _request(self, *_: object) -> None:
        self.requested = True
        if self._at_once:
            log.info("Stopped.")
            os._exit(0)


class Every:
    """True at the first look, and then once in each period."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._next = 0.0

    def due(self) -> bool:
        if (now := time.monotonic()) < self._next:
            return False
        self._next = now + self._seconds
        return True


class Service:
    def __init__(self, name: str, settings: Settings, supervised: bool) -> None:
        self.settings = settings
        self.stop = Stop()
        self.registry = metrics.registry()
        self._name = name
        self._up = metrics.server_up(self.registry, ["Redis", "Kafka"] if name == "consumer" else ["Redis"])
        self._waiting_for = ""
        self._reminder = Every(REMINDER_SECONDS)
        logs.configure(name, settings.log_format)
        if supervised:
            threading.Thread(target=_stop_with_supervisor, daemon=True).start()

    def run(self, session: Callable[[], None]) -> None:
        """Call `session` until asked to stop. It holds no state of its own, so it may end at any time."""
        with reported():
            port = (
                METRICS_PORTS[self._name]
                if self.settings.metrics_port is None
                else self.settings.metrics_port
            )
            metrics.serve(self.registry, self.settings.metrics_host, port)
            self.keep_running(session)

    def keep_running(self, session: Callable[[], None]) -> None:
        """`run`, for a service that serves its metrics itself."""
        with self.stop.at_once():
            warm_up(self.settings)
        while not self.stop.requested:
            self._try(session)
            gc.collect()  # An exception's cycles may hold the session's whole model.
        log.info("Stopped.")

    def ready(self, message: str) -> None:
        """For a session to call once it has reached its servers."""
        self._waiting_for = ""
        for gauge in self._up.values():
            gauge.set(1)
        log.info(message)

    def _try(self, session: Callable[[], None]) -> None:
        from clustknn.store.redis.namespace import NoNamespace

        try:
            session()
        except (Outage, NoNamespace) as error:
            waiting_for = error.server if isinstance(error, Outage) else "the namespace"
            for server, gauge in self._up.items():
                if server == waiting_for or server == "Redis":
                    gauge.set(server != waiting_for)
            if self._reminder.due() or waiting_for != self._waiting_for:
                log.warning("Waiting for %s. %s", waiting_for, error)
            self._waiting_for = waiting_for
            self.stop.wait(RETRY_SECONDS)


@contextmanager
def reported() -> Iterator[None]:
    """Log what ends the process, so that it comes in the format of the other lines."""
    try:
        yield
    except UserError as error:
        log.error("%s", error)
        sys.exit(EXIT_NEEDS_OPERATOR)
    except Exception:
        log.exception("Crashed.")
        sys.exit(1)


def warm_up(settings: Settings) -> None:
    """Load or compile the kernels now, so that no event has to wait for them."""
    from clustknn.recommender import Recommender

    model = Recommender((0, 4), algorithm=settings.algorithm)
    for first in 0, 60:
        pairs = [(user, item) for user in range(first, first + 60) for item in range(user % 7, 40, 3)]
        users, items = zip(*pairs, strict=True)
        model.recommend(first)
        model.rate_many(users, items, [(user + item) % 5 for user, item in pairs], range(1, len(pairs) + 1))
        model.rate_many([-1] * 8, range(first, first + 8), [4] * 8)
        model.describe(0, tags=["tag"])
        model.predict(first, 0)
        model.recommend(first)
    # Batches are many small objects that die young. Looking among them for cycles would find none.
    gc.freeze()
    gc.set_threshold(100_000, 10, 10)


def _stop_with_supervisor() -> None:
    """The supervisor holds the other end of standard input, so that closes however the supervisor dies."""
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)
