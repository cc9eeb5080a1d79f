"""The engine's steps on a store, with no service around them."""

import json
import secrets
from itertools import chain

from clustknn import times
from clustknn.engine import ingest, scan
from clustknn.engine.batch import Batch
from clustknn.engine.follower import Follower
from clustknn.events import ItemEvent, parse
from clustknn.scale import Scale
from clustknn.settings import ModelSettings
from clustknn.store.memory import MemoryStore
from clustknn.store.redis.namespace import Charter, Namespace
from clustknn.store.redis.server import Server
from clustknn.store.redis.store import RedisStore

SCALE = Scale(1, 5)
SETTINGS = ModelSettings(scale=SCALE, clusters=4)
START = 1_600_000_000_000


class Stores:
    def __init__(self, redis_url):
        self.server = redis_url and Server(redis_url)
        self._made = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for namespace in self._made:
            namespace.delete()
        if self.server:
            self.server.close()

    def namespace(self):
        self._made.append(Namespace(self.server, f"t{secrets.token_hex(4)}"))
        return self._made[-1]

    def new(self):
        if not self.server:
            return MemoryStore()
        namespace = self.namespace()
        namespace.create(Charter(scale=SCALE))
        return RedisStore(namespace, namespace.existing())


def rate(user, item, value, time=0):
    return {"user_id": user, "item_id": item, "rating": value, "timestamp": START + time}


def unrate(user, item, time=0):
    return {"type": "unrate", "user_id": user, "item_id": item, "timestamp": START + time}


def forget(user, time=0):
    return {"type": "forget", "user_id": user, "timestamp": START + time}


def describe(item, time=0, **fields):
    return {"type": "item", "item_id": item, "timestamp": START + time, **fields}


def crowd(users=30, items=40):
    """A few hundred ratings, of a third of the items each."""
    pairs = [(user, item) for user in range(users) for item in range(user % 3, items, 3)]
    return [rate(f"u{u}", f"i{i}", 1 + (u * u + i) % 5, n) for n, (u, i) in enumerate(pairs)]


def planned(store, events, follower=None):
    parsed = [parse(json.dumps(event).encode(), SCALE, START, times.now()) for event in events]
    of_items = [event for event in parsed if isinstance(event, ItemEvent)]
    batch = Batch.of_events([event for event in parsed if not isinstance(event, ItemEvent)], of_items)
    follower = follower or Follower(store, SETTINGS)
    follower.catch_up()
    return ingest.plan(store, follower, batch)


def apply(store, events, follower=None):
    assert all(store.commit(planned(store, events, follower).commits))


def stored_ratings(store):
    """In the form of `Oracle.ratings`."""
    found, ids = {}, scan.catalogue(store).ids
    for profiles, stored in scan.pages(store, store.users()):
        rated = profiles.rated()
        for n, user_id in enumerate(stored.ids):
            rows = rated.rows[rated.starts[n] : rated.starts[n + 1]].tolist()
            assert rows == sorted(rows, key=lambda row: (row[1], row[0]))
            assert bool(rows) == (user_id is not None)
            found.update({(user_id, ids[item]): (rating / 1000, time) for item, time, rating in rows})
    return found


def contents(client, key):
    """The commands, less the key, that would create it as it is."""
    readers = {
        b"string": lambda: [("SET", client.get(key) or b"")],
        b"hash": lambda: [("HSET", *pair) for pair in client.hgetall(key).items()],
        b"set": lambda: [("SADD", member) for member in client.smembers(key)],
        b"zset": lambda: [
            ("ZADD", score, member) for member, score in client.zrange(key, 0, -1, withscores=True)
        ],
        b"list": lambda: [("RPUSH", member) for member in client.lrange(key, 0, -1)],
        b"stream": lambda: [("XADD", name, *chain(*fields.items())) for name, fields in client.xrange(key)],
        b"none": list,
    }
    return readers[client.type(key)]()


def every_byte(server, namespace):
    """All that Redis holds under a namespace: the names of its keys, and their contents."""
    parts = [
        part for key in server.scan(f"{namespace}*") for part in chain([key], *contents(server.client, key))
    ]
    return b"\n".join(part for part in parts if isinstance(part, bytes))
