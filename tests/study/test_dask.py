"""Folds, trials and blocks on a real Dask scheduler, with a worker in another process."""

import socket
import sys

import pytest
from distributed import Client, LocalCluster, get_task_stream

from clustknn.errors import UserError
from clustknn.evaluation.knn import workers

ON_LOOPBACK = {
    "host": "127.0.0.1",
    "dashboard_address": "127.0.0.1:0",
    "scheduler_kwargs": {"dashboard": False},
}


@pytest.fixture(scope="module")
def client():
    with LocalCluster(n_workers=1, threads_per_worker=2, **ON_LOOPBACK) as cluster, Client(cluster) as client:
        yield client


def without_times(printed):
    if isinstance(printed, dict):
        return {key: without_times(value) for key, value in printed.items() if not key.endswith("_seconds")}
    return printed


@pytest.mark.parametrize(
    ("command", "flags", "tasks"),
    [
        ("evaluate", "-a clustknn -a user-knn -a svd", 2 * 3),
        ("evaluate", "-a user-knn --search blocks --block-size 60", 2 * 2 * 2),
        ("tune", "-a clustknn-classic --clusters 4,9", 2 * 2),
    ],
)
def test_a_cluster_does_the_work_and_gives_the_same_figures(clustknn, ratings, client, command, flags, tasks):
    flags += " --folds 2 --json"
    with get_task_stream(client) as stream:
        remote = clustknn(command, ratings, f"{flags} --dask {client.scheduler.address}")
    assert len(stream.data) == tasks
    assert without_times(remote) == without_times(clustknn(command, ratings, flags))


def test_a_refusal_on_a_worker_reaches_the_user(clustknn, ratings, client):
    with pytest.raises(UserError, match="no item has 5,000 ratings"):
        clustknn(
            "evaluate", ratings, f"-a user-knn --min-item-ratings 5000 --dask {client.scheduler.address}"
        )


def test_a_scheduler_that_is_absent_or_has_no_workers_is_named(clustknn, ratings, monkeypatch):
    monkeypatch.setattr(workers, "PATIENCE", 5)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(UserError, match="cannot reach a scheduler"):
            clustknn("evaluate", ratings, f"--dask tcp://127.0.0.1:{closed.getsockname()[1]}")
    with LocalCluster(n_workers=0, **ON_LOOPBACK) as idle, pytest.raises(UserError, match="has no workers"):
        clustknn("evaluate", ratings, f"--dask {idle.scheduler_address}")


def test_without_dask_the_extra_is_named(clustknn, ratings, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(UserError, match=r"clustknn\[dask\]"):
        clustknn("evaluate", ratings, "--dask tcp://127.0.0.1:0")
