"""Write an example of each stored format, from synthetic data: PYTHONPATH=deploy python -m tests.formats.make

Examples are named by their format. Those of a released format must stay as they are.
"""

import gzip
import tempfile
from pathlib import Path

import msgpack

from clustknn import Recommender
from clustknn.engine import archive
from clustknn.engine.backup import back_up
from clustknn.engine.follower import Follower
from clustknn.engine.recluster import recluster
from clustknn.engine.score import Scorer
from clustknn.store.redis import namespace
from clustknn.store.redis.board import Board
from local import Redis
from tests.engine.rig import SETTINGS, Stores, apply, contents, crowd, describe, forget, rate, unrate

HERE = Path(__file__).parent
BEFORE_SNAPSHOT = [
    *crowd(users=30, items=110),
    forget("u1", 9000),
    describe("i0", title="Zéro", tags=["a", "b"]),
]
AFTER_SNAPSHOT = [rate("late", "i3", 4.5, 9001), unrate("u0", "i0", 9002), describe("i4", available=False)]
OFFSETS = {0: 700, 1: 412}


def main():
    with tempfile.TemporaryDirectory() as folder, Redis(Path(folder)) as redis, Stores(redis.url) as stores:
        store = stores.new()
        apply(store, BEFORE_SNAPSHOT)
        recluster(store, SETTINGS)
        Scorer(Board(store), Follower(store, SETTINGS), top_n=3).score_fresh(range(store.shards))
        apply(store, AFTER_SNAPSHOT)
        store.move_offsets("example", OFFSETS)
        store.namespace.bind(namespace.Topic(name="ratings", id="example"))

        prefix = len(store.namespace.name)
        keys = {key[prefix:]: contents(store.server.client, key) for key in set(store.namespace.keys())}
        (HERE / f"redis-{namespace.FORMAT}.msgpack.gz").write_bytes(
            gzip.compress(msgpack.packb(keys), mtime=0)
        )
        back_up(store, SETTINGS, backup := HERE / f"backup-{archive.FORMAT}.zip")

    recommender = Recommender.load(backup)
    recommender.save(HERE / f"recommender-{archive.FORMAT}.zip")
    recommender.save(HERE / f"model-{archive.FORMAT}.zip", profiles=False)


if __name__ == "__main__":
    main()
