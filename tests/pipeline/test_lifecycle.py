"""Starting, waiting and stopping."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

from local import Kafka, Redis
from tests.pipeline.harness import Pipeline, rating, until


def test_services_wait_for_each_server_and_say_which_and_stop_cleanly(tmp_path):
    kafka, redis = Kafka(tmp_path / "kafka"), Redis(tmp_path / "redis")
    with Pipeline(kafka.bootstrap, redis.url, tmp_path, log_format="json") as pipeline:
        consumer, worker, scorer = children = [
            pipeline.start(name) for name in ("consumer", "recluster", "scorer")
        ]
        for child in children:
            pipeline.wait_for_line(child, f"Waiting for Redis.*{redis.port}")
        assert pipeline.metric(scorer, "server_up", server="redis") == 0
        worker.stop()
        with redis:
            pipeline.wait_for_line(consumer, f"Waiting for Kafka.*{kafka.port}")
            with kafka:
                pipeline.wait_for_line(consumer, "Reading partitions")
                assert pipeline.metric(consumer, "server_up") == 2
                pipeline.produce(rating("ann", "a", 5), rating("bob", "b", 5))
                until(lambda: pipeline.listed("ann") == ["b"])
                scorer.stop()
                kafka.kill()
                consumer.stop()
        for child in children:
            lines = list(map(json.loads, child.output().splitlines()))
            assert (child.process.returncode, lines[-1]["message"]) == (0, "Stopped.")


def test_events_that_arrive_while_redis_is_down_apply_when_it_is_back(kafka, own_redis, tmp_path):
    with Pipeline(kafka.bootstrap, own_redis.url, tmp_path) as pipeline:
        consumer, *_ = pipeline.start_all()
        own_redis.stop()
        pipeline.produce(*(rating("ann", item, 4) for item in "abc"))
        pipeline.wait_for_line(consumer, "Waiting for Redis")
        own_redis.start()
        assert pipeline.settle().ratings == 3

        own_redis.client().flushall()
        until(lambda: pipeline.settle().ratings == 3 and pipeline.listed("ann") is not None)


def children_of(pid):
    """Service name: process id."""
    table = subprocess.run(
        ["ps", "-A", "-ww", "-o", "ppid=,pid=,args="], capture_output=True, text=True
    ).stdout
    rows = [line.split() for line in table.splitlines() if line.endswith("--supervised")]
    return {row[-2]: int(row[1]) for row in rows if int(row[0]) == pid}


def test_run_restarts_a_service_that_dies_and_its_services_end_with_it(pipeline):
    run = pipeline.start("run")
    pipeline.wait_for_line(run, "Reading partitions")
    os.kill(children_of(run.process.pid)["scorer"], signal.SIGKILL)
    pipeline.wait_for_line(run, "scorer ended with status -9")
    pipeline.produce(rating("ann", "a", 5))
    assert pipeline.settle().ratings == 1
    os.kill(run.process.pid, signal.SIGKILL)
    until(lambda: run.output().count("Stopped.") == 3, run.output)


def test_run_stops_with_the_cause_when_there_is_no_scale(pipeline):
    done = pipeline.run("run", scale=None)
    assert done.returncode == 2
    assert "SCALE is needed" in done.stderr
    assert "Traceback" not in done.stderr


def test_help_has_an_example_for_every_command_and_loads_no_heavy_library():
    script = """
import sys
from typer.main import get_command
from clustknn_services.cli.app import app
commands = get_command(app).commands
assert len(commands) >= 19 and all("Example" in command.epilog for command in commands.values()), commands
assert not {"numba", "scipy", "polars", "kafka", "redis"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], check=True, cwd=Path(__file__).parent)
