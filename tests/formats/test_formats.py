"""What a release stored must open, whole, in every later one."""

import gzip

import msgpack
import pytest

from clustknn import Recommender
from clustknn.engine import archive, scan
from clustknn.engine.advisor import Advisor
from clustknn.engine.backup import restore
from clustknn.engine.verify import verify
from clustknn.store.redis.board import Board
from clustknn.store.redis.store import RedisStore, lowest
from tests.engine.rig import SETTINGS, Stores, apply, rate, stored_ratings
from tests.formats.make import AFTER_SNAPSHOT, BEFORE_SNAPSHOT, HERE, OFFSETS
from tests.oracle import Oracle


@pytest.fixture
def namespace(redis_server):
    with Stores(redis_server.url) as stores:
        yield stores.namespace()


def assert_whole(store, advisor):
    oracle = Oracle()
    for event in BEFORE_SNAPSHOT + AFTER_SNAPSHOT:
        if "user_id" in event:
            oracle.apply(event)
    assert stored_ratings(store) == oracle.ratings()
    assert verify(store, SETTINGS).differences == []
    assert scan.catalogue(store).description("i0")[1:3] == ("Zéro", ("a", "b"))
    listed = [each.item_id for each in advisor.recommend("late", 200)]
    assert sorted(listed) == sorted(f"i{item}" for item in range(110) if item not in (3, 4))
    apply(store, [rate("u1", "i1", 5, 8999), rate("u0", "i0", 5, 9001)])
    assert stored_ratings(store) == oracle.ratings(), "the markers keep late events out"


def test_redis_state(namespace):
    keys = msgpack.unpackb(gzip.decompress((HERE / "redis-1.msgpack.gz").read_bytes()))
    for key, commands in keys.items():
        namespace.server.pipelined([(verb, namespace.name.encode() + key, *rest) for verb, *rest in commands])
    store = RedisStore(namespace, namespace.existing())
    assert (lowest(store.offsets()), Board(store).backlog().users) == (OFFSETS, 2)
    assert_whole(store, Advisor(store, SETTINGS))


def test_backup(namespace):
    with archive.read(HERE / "backup-1.zip") as source:
        store = restore(namespace, source, SETTINGS)
    assert (lowest(store.offsets()), namespace.topic().id) == (OFFSETS, "example")
    assert_whole(store, Advisor(store, SETTINGS))


def test_saved_recommender():
    recommender = Recommender.load(HERE / "recommender-1.zip")
    assert_whole(recommender._store, recommender)


def test_model_file():
    assert len(Recommender.load(HERE / "model-1.zip").recommend_for({"i3": 5}, n=200)) == 108
