import json
import os

import pytest

from local import StackError, program
from local.install import CHECKOUT, run

REQUIRED = {"CLUSTKNN_SCALE": "1,5", "CLUSTKNN_API_TOKEN": "a-token-for-tests-only", "GRAFANA_PASSWORD": "x"}


@pytest.fixture(scope="session")
def tool():
    """Find a program that only tests need. Where it cannot be had the test skips, or fails in CI."""

    def find(name):
        try:
            return program(name)
        except StackError as error:
            if os.environ.get("CI") == "true":
                raise
            pytest.skip(str(error))

    return find


@pytest.fixture(scope="session")
def read_compose(tool):
    """The Compose file's services as Compose understands them, whatever the developer's .env holds."""

    def read(**changes):
        options = ["--file", CHECKOUT / "docker-compose.yml", "--env-file", os.devnull]
        env = REQUIRED | {"REDIS_MAXMEMORY": ""} | changes
        return json.loads(run(tool("docker-compose"), *options, "config", "--format=json", env=env))[
            "services"
        ]

    return read


@pytest.fixture(scope="session")
def compose(read_compose):
    return read_compose()


@pytest.fixture(scope="session")
def dashboard():
    return json.loads((CHECKOUT / "deploy/grafana/dashboards/clustknn.json").read_text())
