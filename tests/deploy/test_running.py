"""The Compose file's commands and settings as ordinary processes, under a real Prometheus."""

import math
import re
import subprocess
import sys
from types import SimpleNamespace
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import Request, urlopen

import pytest
import yaml

from clustknn_services.service import METRICS_PORTS
from clustknn_services.settings import Settings
from local import Prometheus, Redis, free_port, program
from local.install import run
from local.kafka import SINGLE_NODE
from local.process import HOST
from local.prometheus import JOBS, RULES
from tests.pipeline.harness import Pipeline, until

REPLICAS = {"consumer": 2, "recluster": 1, "scorer": 2, "api": 1}
RATINGS = 6000
# What a container is told of its network. These alone are changed to run here.
ADDRESSES = {
    "kafka_bootstrap": "kafka:19092",
    "redis_url": "redis://redis:6379/0",
    "metrics_host": "0.0.0.0",
    "api_host": "0.0.0.0",
}


def settings_of(service):
    given = {name.removeprefix("CLUSTKNN_").lower(): value for name, value in service["environment"].items()}
    assert given.keys() <= Settings.model_fields.keys()
    assert all(value == ADDRESSES.get(name, value) for name, value in given.items())
    return {name: value for name, value in given.items() if value is not None and name not in ADDRESSES}


@pytest.fixture(scope="module")
def system(compose, kafka, tmp_path_factory):
    """After a stream with one bad message in it, and a scrape that has seen all of it."""
    folder = tmp_path_factory.mktemp("compose")
    _, *flags = compose["redis"]["command"]
    directives = {name.removeprefix("--"): value for name, value in zip(flags[::2], flags[1::2], strict=True)}
    ports = {name: [free_port() for _ in range(count)] for name, count in REPLICAS.items()}
    targets = {job: [f"{HOST}:{port}" for port in ports[job]] for job in JOBS}
    with (
        Redis(folder / "redis", config=directives) as redis,
        Prometheus(folder / "prometheus", targets=targets, interval="500ms") as prometheus,
        Pipeline(kafka.bootstrap, redis.url, folder) as pipeline,
    ):
        for name in REPLICAS:
            for port in ports[name]:
                own = {"api_port" if name == "api" else "metrics_port": port}
                child = pipeline.start(*compose[name]["command"], **settings_of(compose[name]), **own)
                if len(pipeline.children) == 1:  # alone at first, so that kernels are compiled once
                    pipeline.wait_for_line(child, "Reading partitions")
        until(lambda: prometheus.query("count(min by (instance) (clustknn_server_up) == 1) == 5"))
        until(lambda: prometheus.query("count(count by (instance) (clustknn_consumer_lag)) == 2"))
        pipeline.produce("{")
        pipeline.ask("send", "synthetic", "--limit", RATINGS, "--rate", 1500)
        pipeline.settle()
        until(
            lambda: prometheus.query(
                f"clustknn_ratings == {pipeline.settle().ratings} and clustknn_clusters > 0"
            )
        )
        yield SimpleNamespace(redis=redis, prometheus=prometheus, pipeline=pipeline, ports=ports)


def panel_queries(dashboard):
    return {
        (panel["title"], target["legendFormat"]): target["expr"].replace("$__rate_interval", "5m")
        for panel in dashboard["panels"]
        for target in panel.get("targets", [])
    }


def test_every_panel_has_data_with_the_labels_that_its_legend_names(system, dashboard):
    def blank():
        found = {key: system.prometheus.query(query) for key, query in panel_queries(dashboard).items()}
        return [
            key
            for key, samples in found.items()
            if not samples or not all(drawable(s, key[1]) for s in samples)
        ]

    def drawable(sample, legend):
        return math.isfinite(sample.value) and set(re.findall(r"{{(\w+)}}", legend)) <= sample.labels.keys()

    until(lambda: not blank(), blank, seconds=30)


def test_the_panels_count_each_thing_once_across_replicas(system, dashboard):
    status, queries = system.pipeline.settle(), panel_queries(dashboard)
    expected = {
        ("Replicas running", "consumer"): 2,
        ("Replicas running", "scorer"): 2,
        ("Lag", "all partitions"): 0,
        ("Size", "users"): status.users,
        ("Size", "ratings"): status.ratings,
        ("Dead letters since the consumers started", "{{reason}}"): 1,
    }

    def shown():
        return {
            key: sum(sample.value for sample in system.prometheus.query(queries[key])) for key in expected
        }

    until(lambda: shown() == expected, shown, seconds=30)


def test_the_rules_name_only_metrics_that_exist_and_only_the_dead_letter_alerts(system):
    rules = [
        rule for file in RULES.iterdir() for rule in yaml.safe_load(file.read_text())["groups"][0]["rules"]
    ]
    names = {name for rule in rules for name in re.findall(r"[\w:]*clustknn[_:][\w:]+", rule["expr"])}
    until(lambda: all(map(system.prometheus.query, names)), f"all of {names}", seconds=30)
    firing = until(lambda: system.prometheus.query('ALERTS{alertstate="firing"}'), seconds=30)
    assert [alert.labels["alertname"] for alert in firing] == ["ClustknnDeadLetters"]


@pytest.mark.parametrize("name", REPLICAS)
def test_a_health_check_names_the_default_port_and_passes(system, compose, name):
    _, _, *check, url = compose[name]["healthcheck"]["test"]
    default = (METRICS_PORTS | {"api": Settings().api_port})[name]
    assert urlsplit(url).netloc == f"{HOST}:{default}"
    here = url.replace(f":{default}", f":{system.ports[name][0]}")
    until(lambda: subprocess.run([sys.executable, *check, here]).returncode == 0, here)


def test_the_health_check_of_redis_passes(system, compose):
    _, client, *arguments = compose["redis"]["healthcheck"]["test"]
    assert run(program(client), "-p", str(system.redis.port), *arguments) == "PONG\n"


def test_the_api_asks_for_the_token(system, compose):
    url = f"http://{HOST}:{system.ports['api'][0]}/segments"
    with pytest.raises(HTTPError, match="401"):
        urlopen(url)
    token = compose["api"]["environment"]["CLUSTKNN_API_TOKEN"]
    assert urlopen(Request(url, headers={"Authorization": f"Bearer {token}"})).status == 200


def test_kafka_has_the_settings_of_the_broker_that_the_tests_use(compose):
    given = {
        name.removeprefix("KAFKA_").lower().replace("_", "."): value
        for name, value in compose["kafka"]["environment"].items()
    }
    assert SINGLE_NODE.items() <= given.items()
    assert given.keys() - SINGLE_NODE.keys() == {
        "listeners",
        "advertised.listeners",
        "listener.security.protocol.map",
        "inter.broker.listener.name",
        "controller.quorum.voters",
        "log.dirs",
    }
    assert f"INTERNAL://{ADDRESSES['kafka_bootstrap']}" in given["advertised.listeners"]
