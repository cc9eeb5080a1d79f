import pytest

from local import Redis
from tests.pipeline.harness import Pipeline


@pytest.fixture
def pipeline(kafka, redis_server, tmp_path):
    """With no service started."""
    with Pipeline(kafka.bootstrap, redis_server.url, tmp_path) as made:
        yield made


@pytest.fixture
def own_redis(tmp_path):
    """One that the test may stop or reconfigure."""
    with Redis(tmp_path / "redis") as server:
        yield server
