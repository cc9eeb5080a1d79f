"""The stack without Docker leaves nothing behind, and touches nothing that it did not start."""

import os
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import redis
from kafka import KafkaConsumer, KafkaProducer, TopicPartition
from kafka.admin import KafkaAdminClient, NewTopic

from local import Child, Redis, StackError, free_port, install
from local.process import HOST, is_free

ENV = {**os.environ, "PYTHONPATH": str(install.CHECKOUT / "deploy")}


def local(*arguments):
    command = [sys.executable, "-m", "local", *map(str, arguments)]
    return subprocess.run(command, env=ENV, capture_output=True, text=True)


def test_a_server_keeps_its_port_and_data_through_a_restart_from_another_thread(tmp_path):
    with Redis(tmp_path / "a folder é") as server:
        server.client().set("key", "value")
        with ThreadPoolExecutor(1) as thread:
            thread.submit(server.restart).result()
        assert server.client().get("key") == b"value"
        assert server.client().config_get("maxmemory-policy") == {"maxmemory-policy": "noeviction"}
    assert is_free(server.port)


def test_a_port_in_use_is_refused_without_a_word_to_its_owner(tmp_path):
    with socket.create_server((HOST, free_port())) as stranger:
        with pytest.raises(StackError, match="is in use"):
            Redis(tmp_path, stranger.getsockname()[1]).start()
        stranger.setblocking(False)
        with pytest.raises(BlockingIOError):
            stranger.accept()


def test_a_port_that_is_not_yet_in_use_is_not_handed_to_another_process():
    ours = free_port()
    script = (
        "import local, random, sys\n"
        "draws = map(int, sys.argv[1:])\n"
        "random.SystemRandom.randrange = lambda *_: next(draws, None) or random.randrange(15_000, 32_000)\n"
        "print(local.free_port())"
    )
    theirs = subprocess.check_output([sys.executable, "-c", script, str(ours)], env=ENV)
    assert int(theirs) != ours


def test_a_server_that_cannot_start_is_quoted(tmp_path):
    with pytest.raises(StackError, match="no-such-directive"):
        Redis(tmp_path, config={"no-such-directive": "1"}).start()


def test_servers_die_with_a_parent_that_is_killed(tmp_path):
    port = free_port()
    script = f"import local, pathlib\nwith local.Redis(pathlib.Path(), {port}): input('started\\n')"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], env=ENV, cwd=tmp_path, **pipes) as parent:
        parent.stdout.readline()
        assert not is_free(port)
        parent.kill()
    deadline = time.monotonic() + 30
    while not is_free(port) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert is_free(port)


def test_a_child_that_ignores_sigterm_is_killed(tmp_path):
    child = Child(["sh", "-c", "trap '' TERM; echo deaf; sleep 600"], tmp_path / "log")
    while "deaf" not in child.output():
        time.sleep(0.01)
    child.stop(patience=0.1)
    assert child.process.returncode == -9


def test_a_program_that_cannot_be_installed_is_named(tmp_path, monkeypatch):
    (tmp_path / "redis-server").write_text("#!/bin/sh\necho Redis server v=6.0.16 sha=0\n")
    (tmp_path / "redis-server").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(install, "STACK", tmp_path / "stack")
    with pytest.raises(StackError, match="Put redis-server 7 or later on PATH"):
        install.program.__wrapped__("redis-server")


def test_down_never_signals_a_pid_that_was_left_behind(tmp_path):
    bystander = Child(["sleep", "600"], tmp_path / "log")
    (tmp_path / "keeper.pid").write_text(str(bystander.process.pid))
    assert "Nothing" in local("down", "--folder", tmp_path).stdout
    assert bystander.running
    bystander.kill()


def test_up_and_down_keep_the_data(tmp_path):
    ports = {name: free_port(3) for name in ("kafka", "redis", "prometheus", "metrics")}
    up = ["up", "--folder", tmp_path, *(f"--{name}-port={port}" for name, port in ports.items())]
    bootstrap = f"{HOST}:{ports['kafka']}"
    try:
        assert bootstrap in local(*up).stdout
        assert "running already" in local(*up).stdout
        redis.Redis(HOST, ports["redis"]).set("key", "value")
        with closing(KafkaAdminClient(bootstrap_servers=bootstrap)) as admin:
            admin.create_topics([NewTopic("kept", 1, 1)])
        with closing(KafkaProducer(bootstrap_servers=bootstrap)) as producer:
            producer.send("kept", b"event").get(60)
        assert "Stopped" in local("down", "--folder", tmp_path).stdout
        assert all(map(is_free, ports.values()))

        assert bootstrap in local(*up).stdout
        assert redis.Redis(HOST, ports["redis"]).get("key") == b"value"
        with closing(KafkaConsumer(bootstrap_servers=bootstrap, auto_offset_reset="earliest")) as consumer:
            consumer.assign([TopicPartition("kept", 0)])
            assert next(consumer).value == b"event"
    finally:
        local("down", "--folder", tmp_path)
