"""A seeded stream of every kind of message, sent unkeyed by an independent client until told to stop."""

import json
import random
import threading

from tests.oracle import Oracle
from tests.pipeline.harness import until

START = 1_600_000_000_000
USERS, ITEMS = 200, 150
PER_SECOND = 300


class Traffic(threading.Thread):
    def __init__(self, pipeline, seed):
        super().__init__(daemon=True)
        self.oracle, self.bad, self.sent, self.users = Oracle(), set(), 0, set()
        self._pipeline, self._draw = pipeline, random.Random(seed)
        self._producer = pipeline.producer(
            **{"reconnect.backoff.max.ms": 500, "topic.metadata.refresh.interval.ms": 1000}
        )
        self._finished, self._reports = threading.Event(), []

    def run(self):
        while not self._finished.wait(10 / PER_SECOND):
            for _ in range(10):
                self._next()
            self._producer.poll(0)

    def flows(self):
        """Wait until Kafka takes another message, so that no fault strikes a system at rest."""
        delivered = len(self._reports)
        until(lambda: len(self._reports) > delivered, "the test's own producer")

    def stop(self):
        self._finished.set()

    def finish(self):
        self.stop()
        self.join()
        assert self._producer.flush(120) == 0
        assert not any(self._reports)

    def _next(self):
        draw = self._draw
        # Times are shuffled over about a thousand messages, and no two messages have the same.
        time = START + (self.sent + draw.randrange(1000)) * 1000 + self.sent % 1000
        user, item, kind = f"u{draw.randrange(USERS)}", draw.randrange(ITEMS), draw.random()
        rating = {"user_id": user, "item_id": item, "rating": draw.randint(2, 10) / 2, "timestamp": time}
        if kind < 0.35:
            # Nothing ever replaces these, so the loss of any one shows at the end.
            self._send(rating | {"user_id": f"w{self.sent // ITEMS}", "item_id": self.sent % ITEMS})
        elif kind < 0.45:
            # Of two values in one millisecond the later wins, so applying the first again shows.
            tied, partition = (
                rating | {"user_id": f"t{self.sent // ITEMS}", "item_id": self.sent % ITEMS},
                item % 4,
            )
            self._send(tied | {"rating": 1}, partition=partition)
            self._send(tied | {"rating": 5}, partition=partition)
        elif kind < 0.85:
            for _ in range(1 + (draw.random() < 0.1)):
                self._send(rating)
        elif kind < 0.97:
            self._send({"type": "unrate", "user_id": user, "item_id": item, "timestamp": time})
        elif kind < 0.98:
            self._send({"type": "forget", "user_id": user, "timestamp": time})
        else:
            self.bad.add(message := f'{{"user_id": {self.sent}, "item_id": 1, "rating": 99}}'.encode())
            self._produce(message)

    def _send(self, event, **where):
        self.oracle.apply(event)
        self.users.add(event["user_id"])
        self._produce(json.dumps(event), **where)

    def _produce(self, message, **where):
        self.sent += 1
        topic = self._pipeline.settings.topic
        self._producer.produce(
            topic, message, on_delivery=lambda error, _: self._reports.append(error), **where
        )
