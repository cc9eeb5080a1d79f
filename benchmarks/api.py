"""The time that the HTTP API takes to give a list, on servers that this starts and stops itself.

The load is open loop. Requests for random users fall due at random (Poisson) times, and latency counts from
when each was due, so a stalled server hides nothing. It runs twice: on a quiet pipeline, and while the
source's last ratings flow through Kafka and the three services.
"""

import argparse
import json
import secrets
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from typing import NamedTuple
from urllib.parse import quote

import numpy as np

from benchmarks.rig.events import rows_of, timed_source
from benchmarks.rig.stack import Stack, messages, running
from benchmarks.rig.tables import Target, figure, machine, markdown
from clustknn.datasets.table import RatingTable

LIST_LENGTH = 20
CONNECTIONS = 32
TARGET_MILLISECONDS = 10
COLUMNS = (
    "events a second",
    "requests",
    "p50, ms",
    "p99, ms",
    "most, ms",
    "API CPU, ms",
    "Redis CPU, ms",
    "p99",
)


class Api(NamedTuple):
    port: int
    token: str

    @classmethod
    def start(cls, stack: Stack) -> "Api":
        token = secrets.token_hex(16)
        child = stack.services["api"] = stack.pipeline.start("api", api_port=0, api_token=token)
        stack.wait(lambda: "Answering from" in child.output())
        return cls(int(stack.pipeline.wait_for_line(child, r"API on http://\S+:(\d+)")[1]), token)

    def ask(self, users: np.ndarray, due: np.ndarray) -> list[float]:
        """On one connection. Returns each request's milliseconds. Each must get a full, personal list."""
        milliseconds, headers = [], {"Authorization": f"Bearer {self.token}"}
        with closing(HTTPConnection("127.0.0.1", self.port)) as link:
            link.connect()
            for user, moment in zip(users, due.tolist(), strict=True):
                path = f"/users/{quote(user, safe='')}/recommendations?n={LIST_LENGTH}"
                time.sleep(max(moment - time.monotonic(), 0))
                link.request("GET", path, headers=headers)
                body = link.getresponse().read()
                milliseconds.append(1000 * (time.monotonic() - moment))
                answer = json.loads(body)
                if len(answer.get("items", ())) != LIST_LENGTH or answer["fallback"]:
                    raise RuntimeError(f"{path} was answered with {body!r}")
        return milliseconds


def produce(stack: Stack, events: RatingTable, due: np.ndarray) -> None:
    for (key, value), moment in zip(messages(events), due.tolist(), strict=True):
        time.sleep(max(moment - time.monotonic(), 0))
        stack.producer.produce(stack.settings.topic, value, key)
        stack.producer.poll(0)


def measure(stack: Stack, api: Api, users: np.ndarray, events: RatingTable, seconds: float) -> list[object]:
    """One request for each of `users`, and `events` beside them. Returns a row of the table."""
    chance, began = np.random.default_rng(0), time.monotonic() + 0.5
    due = began + np.sort(chance.uniform(0, seconds, len(users)))
    with stack.cpu_seconds() as cpu, ThreadPoolExecutor(CONNECTIONS) as threads:
        links = [
            threads.submit(api.ask, users[n::CONNECTIONS], due[n::CONNECTIONS]) for n in range(CONNECTIONS)
        ]
        produce(stack, events, began + np.linspace(0, seconds, len(events)))
        milliseconds = np.concatenate([link.result() for link in links])
    p50, p99, most = np.percentile(milliseconds, [50, 99, 100], method="higher")
    costs = (1000 * cpu[process] / len(users) for process in ("api", "Redis"))
    target = Target(f"under {TARGET_MILLISECONDS} ms", p99 < TARGET_MILLISECONDS)
    return [*map(figure, (len(events) / seconds, len(users), p50, p99, most, *costs)), target]


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.api", description=__doc__)
    parser.add_argument("--source", default="ml-1m")
    parser.add_argument("--rate", type=float, default=200, help="requests a second")
    parser.add_argument("--events", type=float, default=100, help="ratings a second in the second run")
    parser.add_argument("--seconds", type=float, default=30, help="of each run")
    given, hardware = parser.parse_args(), machine()

    table = timed_source(given.source)
    split = len(table) - round(given.events * given.seconds)
    if split < len(table) / 2:
        parser.error(f"{given.source} has too few ratings for so many --events and --seconds")
    history, live = rows_of(table, slice(split)), rows_of(table, slice(split, None))
    known = table.user_ids[np.unique(history.users)]
    users = np.random.default_rng(0).choice(known, round(given.rate * given.seconds))
    with running(table) as stack:
        stack.warm_up(history)
        stack.start("scorer")
        api = Api.start(stack)
        stack.pipeline.settle(sweeps=True)
        rows = [
            measure(stack, api, users, events, given.seconds) for events in (rows_of(live, slice(0)), live)
        ]
    print(f"Lists of {LIST_LENGTH} at {given.rate:g} requests a second, on {given.source}; {hardware}.")
    print("CPU is each process's whole time, divided by the requests.\n")
    print(markdown(COLUMNS, rows))


if __name__ == "__main__":
    main()
