"""`make demo`, by the command that the Makefile runs."""

import os
import re
import signal
import socket
import subprocess
import sys

import pytest

from local import free_port
from local.install import CHECKOUT, STACK
from local.process import HOST, is_free

DEMO = [sys.executable, "-m", "local", "demo"]
ENV = {**os.environ, "PYTHONPATH": str(CHECKOUT / "deploy"), "PYTHONUNBUFFERED": "1"}
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}


def ports_in(output):
    """A line that is interrupted as it is printed may be printed again."""
    return {int(port) for port in re.findall(rf"✓ \w+ +{HOST}:(\d+)", output)}


def test_without_movielens_it_streams_synthetic_ratings_and_leaves_the_users_redis_alone(tmp_path):
    with socket.create_server((HOST, free_port())) as users_redis:
        env = ENV | {
            "CLUSTKNN_DATA_DIR": str(tmp_path),
            "CLUSTKNN_MOVIELENS_URL": tmp_path.as_uri(),
            "CLUSTKNN_REDIS_URL": f"redis://{HOST}:{users_redis.getsockname()[1]}",
            "CLUSTKNN_NAMESPACE": "shop",
        }
        done = subprocess.run([*DEMO, "--rate=5000"], env=env, **PIPES)
        users_redis.setblocking(False)
        with pytest.raises(BlockingIOError):
            users_redis.accept()

    assert done.returncode == 0, done.stdout
    assert "the ratings below are synthetic" in done.stdout
    assert re.search(r"Error +0\.\d{3} MAE", done.stdout)
    assert re.search(r"^ +\d+ .* new *$", done.stdout, re.MULTILINE), "no title entered the list"
    assert "✓ Verified" in done.stdout
    assert [is_free(port) for port in ports_in(done.stdout)] == [True] * 3


def test_ctrl_c_stops_everything_and_deletes_the_data():
    before, output = set(STACK.iterdir()), ""
    with subprocess.Popen([*DEMO, "--source=synthetic"], env=ENV, **PIPES) as demo:
        for line in demo.stdout:
            output += line
            if line.startswith("✓ Prometheus"):
                break
        demo.send_signal(signal.SIGINT)
        output += demo.stdout.read()
    assert "✓ Stopped" in output
    assert "Traceback" not in output
    assert [is_free(port) for port in ports_in(output)] == [True] * 2
    assert set(STACK.iterdir()) == before
