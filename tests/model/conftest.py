import pytest

from tests.model.world import shop


@pytest.fixture(scope="module")
def settled():
    """A shop with dense and sparse centroid rows, for tests that only read."""
    return shop(users=120, items=400, clusters=24, neighbours=4)
