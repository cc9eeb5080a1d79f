import pytest

from tests.engine.rig import Stores


@pytest.fixture(params=["memory", "redis_server", "redis_cluster"])
def stores(request):
    """Makes empty stores, of each kind in turn."""
    with Stores(None if request.param == "memory" else request.getfixturevalue(request.param).url) as maker:
        yield maker


@pytest.fixture
def store(stores):
    return stores.new()


@pytest.fixture(params=["redis_server", "redis_cluster"])
def redis_stores(request):
    with Stores(request.getfixturevalue(request.param).url) as maker:
        yield maker


@pytest.fixture
def redis_store(redis_stores):
    return redis_stores.new()
