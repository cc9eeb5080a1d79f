"""Kafka with SASL and TLS, and Redis with a password and TLS."""

import re
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from clustknn_services.kafka.broker import connected
from clustknn_services.outage import Outage
from clustknn_services.settings import Settings
from local import SecureKafka, SecureRedis
from tests.pipeline.harness import Pipeline

WRONG = "wr0ng-s3cret"


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    folder = tmp_path_factory.mktemp("secured")
    with SecureKafka(folder / "kafka") as kafka, SecureRedis(folder / "redis") as redis:
        security = {
            "kafka_security_protocol": "SASL_SSL",
            "kafka_sasl_mechanism": "SCRAM-SHA-512",
            "kafka_username": kafka.username,
            "kafka_password": kafka.password,
            "kafka_ca_file": kafka.ca_file,
        }
        with Pipeline(kafka.secure_bootstrap, redis.url, folder, **security) as pipeline:
            pipeline.secrets, pipeline.redis_server = (kafka.password, redis.password, WRONG), redis
            pipeline.run_child = pipeline.start("run")
            pipeline.wait_for_line(pipeline.run_child, "Reading partitions")
            yield pipeline


def test_the_pipeline_runs_and_shows_no_secret(secured):
    secured.ask("send", "synthetic", "--limit", 500, kafka_sasl_mechanism="PLAIN")
    assert secured.settle().ratings == 500
    assert len(secured.listed()) == 20
    shown = secured.run_child.output() + secured.run("status").stdout + secured.run("status", "--help").stdout
    assert not any(secret in shown for secret in secured.secrets)


def test_a_wrong_credential_or_certificate_gets_one_line_with_the_cause_and_no_secret(secured):
    redis = secured.redis_server
    for settings, cause in [
        ({"kafka_password": WRONG}, "Kafka .*(password|Authentication)"),
        ({"kafka_ca_file": redis.ca_file}, "Kafka .*certificate"),
        ({"redis_url": redis.url.replace(redis.password, WRONG)}, "refused the user or password"),
        ({"redis_url": redis.url.partition("?")[0]}, "Redis .*certificate"),
        ({"redis_url": redis.url.replace(redis.password, f"12/{WRONG}")}, "percent-encoded"),
        ({"redis_url": redis.url.replace("rediss:", "redis:")}, "begin rediss"),
        ({"redis_url": f"http://:{WRONG}@127.0.0.1:{redis.port}"}, "REDIS_URL must look like"),
    ]:
        done = secured.run("status", **settings)
        assert done.returncode == 2
        assert re.fullmatch(f"error: .*{cause}.*\n", done.stderr), done.stderr
        assert not any(secret in done.stderr for secret in secured.secrets)


def test_a_last_attempt_that_runs_out_of_time_does_not_hide_the_cause():
    def hang_up_once():
        """One connection left waiting fills the queue, so that later attempts get no answer."""
        with server.accept()[0] as first:
            first.recv(4096)
            filler.connect(server.getsockname())

    with (
        socket.create_server(("127.0.0.1", 0), backlog=0) as server,
        socket.socket() as filler,
        ThreadPoolExecutor() as thread,
    ):
        server.settimeout(30)
        thread.submit(hang_up_once)
        settings = Settings(kafka_bootstrap=f"127.0.0.1:{server.getsockname()[1]}")
        with pytest.raises(Outage, match="hung up"), connected(settings):
            pass
