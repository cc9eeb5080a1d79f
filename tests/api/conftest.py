"""A running pipeline with the API on it. Tests add users to it, so each module gets its own."""

import pytest

from tests.api import world
from tests.pipeline.harness import Pipeline


@pytest.fixture(scope="module")
def pipeline(kafka, redis_server, tmp_path_factory):
    """Its snapshot holds the whole of `world`, and no worker runs, so no other comes between two requests."""
    folder = tmp_path_factory.mktemp("api")
    with Pipeline(kafka.bootstrap, redis_server.url, folder, clusters=9, api_port=0) as running:
        consumer = running.start("consumer")
        running.wait_for_line(consumer, "Reading partitions")
        running.start("scorer")
        running.produce(*world.events())
        running.settle()
        world.recluster(running)
        yield running


@pytest.fixture(scope="module")
def api(pipeline):
    with world.Client(pipeline, pipeline.start("api")) as client:
        client.wait_until_ready()
        yield client


@pytest.fixture(scope="session")
def rec():
    """For reading only."""
    return world.recommender()
