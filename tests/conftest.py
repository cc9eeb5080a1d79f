"""Fixtures that every test folder shares: public data sets, and real servers on loopback."""

import os
from pathlib import Path

import pytest

from local import Kafka, Redis, RedisCluster

# A developer's CLUSTKNN_REDIS_URL may name a live system, so no test may inherit it. This runs at
# import, ahead of test modules and session fixtures, and child processes get the same environment.
for name in [name for name in os.environ if name.upper().startswith("CLUSTKNN_")]:
    if name != "CLUSTKNN_DATA_DIR":
        del os.environ[name]


@pytest.fixture(scope="session")
def shared_data():
    """Look up a path under CLUSTKNN_DATA_DIR. Where it is absent the test skips, or fails in CI."""

    def find(name):
        root = os.environ.get("CLUSTKNN_DATA_DIR")
        if root and Path(root, name).exists():
            return Path(root, name).resolve()
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        return give_up(f"{name} is not under CLUSTKNN_DATA_DIR ({root or 'not set'})")

    return find


@pytest.fixture(scope="session")
def movielens(shared_data):
    """`movielens("ml-100k")` is that data set's folder."""
    return shared_data


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    """One broker for the whole run: give each test a topic of its own, and leave the broker running."""
    server = Kafka(tmp_path_factory.mktemp("kafka"))
    server.start()
    yield server
    server.kill()


@pytest.fixture(scope="session")
def redis_server(tmp_path_factory):
    """One Redis for the whole run: give each test a namespace of its own."""
    with Redis(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture(scope="session")
def redis_cluster(tmp_path_factory):
    """A Redis Cluster of three nodes, shared likewise."""
    with RedisCluster(tmp_path_factory.mktemp("redis-cluster")) as cluster:
        yield cluster
