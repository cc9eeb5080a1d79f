"""A topic and a namespace of their own, with real service processes on them."""

import functools
import itertools
import json
import os
import re
import secrets
import subprocess
import sys
import time
import urllib.request
from contextlib import ExitStack

import redis
from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition
from prometheus_client.parser import text_string_to_metric_families

from clustknn.store.redis.board import Board
from clustknn.store.redis.namespace import NoNamespace
from clustknn_services import connect
from clustknn_services.kafka.broker import connected
from clustknn_services.outage import Outage
from clustknn_services.settings import Settings
from clustknn_services.status import status
from local import Child

COMMAND = [sys.executable, "-m", "clustknn_services"]
PATIENCE = 180
"""Seconds. Long enough for a first run to compile its kernels on a busy machine."""


def until(check, what="", seconds=PATIENCE):
    """Wait for `check()` to give something true, and return that."""
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, (
            f"Gave up waiting for {what() if callable(what) else what or check}"
        )
        time.sleep(0.05)
    return result


@functools.cache
def compile_once():
    """Or, on a first run, every service would compile the same kernels at the same time."""
    script = "from clustknn_services.service import Settings, warm_up; warm_up(Settings())"
    subprocess.run([sys.executable, "-c", script], check=True)


def rating(user, item, value, timestamp=None):
    return {"user_id": user, "item_id": item, "rating": value, "timestamp": timestamp}


class Pipeline:
    def __init__(self, kafka_bootstrap, redis_url, folder, **settings):
        name = f"t{secrets.token_hex(4)}"
        own = {"topic": name, "namespace": name, "scale": "1,5", "metrics_port": 0, "partitions": 4}
        self.settings = Settings(kafka_bootstrap=kafka_bootstrap, redis_url=redis_url, **own | settings)
        self.folder = folder
        self.children = []
        self._numbers = itertools.count()
        self._producer = None

    def __enter__(self):
        compile_once()
        return self

    def __exit__(self, kind, *_):
        for child in self.children:
            child.kill()
            if kind:
                print(child.output()[-4000:])

    def environment(self, **settings):
        """For a child process. A setting of `None` is left unset."""
        return os.environ | Settings(**dict(self.settings) | settings).environment()

    def start(self, *arguments, command=COMMAND, **settings):
        log = self.folder / f"{self.settings.namespace}-{arguments[0]}-{next(self._numbers)}.log"
        self.children.append(Child([*command, *arguments], log, self.environment(**settings)))
        return self.children[-1]

    def start_all(self, **settings):
        """The consumer, the worker and the scorer, once the topic exists."""
        children = [self.start(name, **settings) for name in ("consumer", "recluster", "scorer")]
        self.wait_for_line(children[0], "Reading partitions")
        return children

    def wait_for_line(self, child, pattern):
        def found():
            running, match = child.running, re.search(pattern, child.output())
            assert match or running, f"It ended without saying {pattern!r}:\n{child.output()}"
            return match

        return until(found, lambda: f"{pattern!r} in:\n{child.output()}")

    def run(self, *arguments, **settings):
        command = [*COMMAND, *map(str, arguments)]
        return subprocess.run(command, env=self.environment(**settings), capture_output=True, text=True)

    def ask(self, *arguments, **settings):
        """The `--json` answer of a command that must succeed."""
        done = self.run(*arguments, "--json", **settings)
        assert done.returncode == 0, done.stdout + done.stderr
        return json.loads(done.stdout)

    def create_topic(self):
        with connected(self.settings) as broker:
            broker.create(self.settings.topic, self.settings.partitions)

    def producer(self, **config):
        """An independent client, librdkafka, which spreads unkeyed messages over the partitions."""
        usual = {"enable.idempotence": True, "sticky.partitioning.linger.ms": 0, "log_level": 0}
        return Producer({"bootstrap.servers": self.settings.kafka_bootstrap} | usual | config)

    def produce(self, *messages, **where):
        """Dictionaries as JSON, and anything else as it is. `where` may name a partition or a record time."""
        self._producer = self._producer or self.producer()
        failures = []
        for message in messages:
            value = json.dumps(message) if isinstance(message, dict) else message
            self._producer.produce(
                self.settings.topic, value, on_delivery=lambda e, _: failures.append(e), **where
            )
            self._producer.poll(0)
        assert self._producer.flush(PATIENCE) == 0
        assert not any(failures)

    def dead_letters(self):
        """Every record of the dead-letter topic, read by the independent client."""
        reader = Consumer({"bootstrap.servers": self.settings.kafka_bootstrap, "group.id": "unused"})
        partition = TopicPartition(self.settings.dead_letter_topic, 0, OFFSET_BEGINNING)
        _, count = reader.get_watermark_offsets(partition, timeout=30)
        reader.assign([partition])
        records = reader.consume(count, timeout=30) if count else []
        reader.close()
        return records

    def store(self):
        return connect.store(self.settings)

    def settle(self, sweeps=False):
        """Wait until every message so far is applied and in the lists. Returns the status."""
        last = None

        def idle():
            nonlocal last
            try:
                with ExitStack() as opened:
                    store, broker = (
                        opened.enter_context(self.store()),
                        opened.enter_context(connected(self.settings)),
                    )
                    for _ in range(20):
                        last = status(store, broker)
                        if last.lag == last.pending == 0 and not (sweeps and last.sweeping):
                            return last
                        time.sleep(0.05)
            except (Outage, NoNamespace) as error:
                last = error
            return None

        return until(idle, lambda: f"an idle pipeline; last: {last}")

    def redis(self):
        with connect.namespace(self.settings) as namespace:
            kind = redis.RedisCluster if namespace.server.is_cluster else redis.Redis
        return kind.from_url(self.settings.redis_url.get_secret_value())

    def lists(self, *users):
        """The stored documents of these users, `None` where there is none, and last the trending one."""
        with self.store() as store:
            return [
                document and json.loads(document) for document in Board(store).read(list(map(str, users)))
            ]

    def listed(self, user=None):
        """The item ids of a user's stored list, or of the trending one."""
        document = self.lists(user)[-1 if user is None else 0]
        return document and [each["item_id"] for each in document["items"]]

    def metrics_address(self, child):
        return self.wait_for_line(child, r"Metrics on http://(\S+?)/metrics")[1]

    def metric(self, child, name, **labels):
        """The sum of a child's samples that have this name and these labels."""
        with urllib.request.urlopen(f"http://{self.metrics_address(child)}/metrics", timeout=30) as page:
            families = list(text_string_to_metric_families(page.read().decode()))
        samples = [s for family in families for s in family.samples if s.name == f"clustknn_{name}"]
        assert samples, f"no metric {name}"
        return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())
