"""The API as a process: who may reach it, and what it does when Redis is not there."""

import asyncio
import json
import os
import signal
import socket
import subprocess
import sys

import pytest

from clustknn.engine import ingest
from clustknn.engine.batch import Batch
from clustknn.engine.follower import Follower
from clustknn.errors import UserError
from clustknn_services import connect
from clustknn_services.api import access
from clustknn_services.api.answers import Answers
from clustknn_services.api.desk import Desk
from clustknn_services.api.shapes import Page
from clustknn_services.settings import Settings
from local import SecureRedis
from tests.api.world import Client, ids
from tests.pipeline.harness import Pipeline, until

TOKEN = "a-token-for-tests-only"
LIST = "/users/ann/recommendations"


def create_namespace(pipeline, other_item):
    """In which ann has rated one item, and there is one other."""
    with connect.store(pipeline.settings, create=True) as store:
        follower = Follower(store, pipeline.settings.for_model(store.charter.scale))
        batch = Batch.of_columns(
            ["ann", "bob"], ["heat", other_item], [5, 5], [1, 2], store.charter.scale, 2000
        )
        assert all(store.commit(ingest.plan(store, follower, batch).commits))


@pytest.fixture(scope="module")
def redis(tmp_path_factory):
    with SecureRedis(tmp_path_factory.mktemp("secure")) as server:
        yield server


@pytest.fixture(scope="module")
def alone(redis, tmp_path_factory):
    """Settings for an API with a token, and no other service."""
    settings = {"api_port": 0, "api_token": TOKEN, "log_format": "json"}
    with Pipeline("unused.invalid:1", redis.url, tmp_path_factory.mktemp("alone"), **settings) as pipeline:
        yield pipeline


def test_a_life_with_faults_in_it(alone, redis):
    redis.stop()
    child = alone.start("api")
    api, bodies = Client(alone, child), []
    api.event_hooks["response"] = [lambda response: bodies.append(response.read().decode())]

    def unavailable(cause):
        until(lambda: cause in api.get(LIST).text, lambda: api.get(LIST).text)
        for response in api.get(LIST), api.get("/readyz"):
            assert (response.status_code, response.headers["Retry-After"]) == (503, "1")
        assert api.get("/healthz").status_code == 200

    def lists(item):
        api.wait_until_ready()
        assert api.listed(LIST) == [item]

    assert api.get("/healthz").status_code == 200
    assert api.get(LIST).status_code == 401
    api.headers["Authorization"] = f"Bearer {TOKEN}"
    unavailable(f"Redis at {redis.address} is not available")

    redis.start()
    unavailable("has no namespace")
    assert redis.client().dbsize() == 0
    create_namespace(alone, "up")
    lists("up")
    assert api.answer(LIST)["fallback_reason"] == "no_clusters"

    redis.stop()
    assert api.get(LIST).status_code == 503
    unavailable("is not available")
    redis.start()
    lists("up")

    os.kill(redis.pid, signal.SIGSTOP)
    try:
        assert "Redis is not responding" in api.get(LIST).json()["detail"]
        assert api.get("/healthz").status_code == 200
    finally:
        os.kill(redis.pid, signal.SIGCONT)
    lists("up")

    with connect.namespace(alone.settings) as namespace:
        namespace.delete()
    unavailable("has no namespace")
    create_namespace(alone, "alien")
    lists("alien")

    check_the_token(api)
    check_a_request_under_way_outlives_sigterm(api, child)
    api.close()
    lines = [json.loads(line) for line in child.output().splitlines()]
    assert {line["service"] for line in lines} == {"api"}
    assert {line["level"] for line in lines} == {"info", "warning"}
    assert lines[-1]["message"] == "Stopped."
    for secret in TOKEN, redis.password:
        assert secret not in child.output() + "".join(bodies)


def check_the_token(api):
    del api.headers["Authorization"]
    for header in (
        "",
        "Bearer",
        TOKEN,
        f"Basic {TOKEN}",
        f"Bearer {TOKEN[:-1]}",
        f"Bearer {TOKEN}x",
        "Bearer é",
    ):
        response = api.get(LIST, headers={"Authorization": header.encode()})
        assert (response.status_code, response.headers["WWW-Authenticate"]) == (401, "Bearer")
    paths = api.answer("/openapi.json")["paths"]
    for path, verbs in [*paths.items(), ("/metrics", ["get"])]:
        expected = 200 if path in ("/healthz", "/readyz") else 401
        assert {api.request(verb, path).status_code for verb in verbs} == {expected}
    assert paths["/recommendations"]["post"]["security"] == [{"token": []}]
    assert (
        api.get(LIST, headers={"Authorization": f"bearer {TOKEN}", "Host": "shop.example"}).status_code == 200
    )


def check_a_request_under_way_outlives_sigterm(api, child):
    address, body = (api.base_url.host, api.base_url.port), b'{"ratings": {}}'
    head = f"POST /recommendations HTTP/1.1\r\nHost: api\r\nAuthorization: Bearer {TOKEN}\r\n"

    def refuses_new_connections():
        with socket.socket() as probe:
            return probe.connect_ex(address)

    with socket.create_connection(address) as link:
        link.sendall(f"{head}Content-Length: {len(body)}\r\nExpect: 100-continue\r\n\r\n".encode())
        assert link.recv(4096).startswith(b"HTTP/1.1 100")
        child.process.terminate()
        until(refuses_new_connections)
        link.sendall(body)
        assert link.recv(4096).startswith(b"HTTP/1.1 200")
    assert child.process.wait(60) == 0


def test_it_answers_from_a_redis_cluster(redis_cluster, tmp_path):
    pipeline = Pipeline("unused.invalid:1", redis_cluster.url, tmp_path)
    create_namespace(pipeline, "up")
    with pipeline.store() as store:
        answers = Answers(store, pipeline.settings.for_model(store.charter.scale))
        assert ids(answers.user_list("ann", Page())) == ["up"]


def test_it_refuses_to_start_beyond_loopback_without_a_token(alone):
    done = alone.run("api", "--api-host", "0.0.0.0", api_token=None)
    assert done.returncode == 2
    [line] = done.stderr.splitlines()
    assert "0.0.0.0 is not a loopback address, so the API needs CLUSTKNN_API_TOKEN" in line


@pytest.mark.parametrize("host", ["0", "::"])
def test_other_spellings_of_every_address_need_a_token_too(host):
    with pytest.raises(UserError, match="not a loopback address"):
        access.listen(Settings(api_host=host, api_port=0))


@pytest.mark.parametrize("given", [{}, {"api_host": "localhost"}])
def test_it_binds_loopback_and_says_so_if_the_port_is_taken(given):
    with access.listen(Settings(api_port=0, **given)) as listener:
        host, port = listener.getsockname()
        assert host == "127.0.0.1"
        with pytest.raises(UserError, match=f"Cannot serve the API on .*:{port}: Address already in use"):
            access.listen(Settings(api_port=port, **given))


@pytest.mark.parametrize("token", ["", "two words", "from-a-file\n"])
def test_a_token_that_no_request_could_carry_is_refused(token):
    with pytest.raises(UserError, match="API_TOKEN must be printable ASCII"):
        access.gate(Settings(api_token=token))


def test_a_fault_in_one_query_fails_that_request_alone():
    desk = Desk()
    desk.closed_for = None

    async def two_requests():
        asked = [asyncio.create_task(desk.ask(query)) for query in (lambda _: 1 / 0, lambda _: "fine")]
        await asyncio.sleep(0)
        assert [desk.answer(None, wait=0) for _ in range(3)] == [True, True, False]
        return await asyncio.gather(*asked, return_exceptions=True)

    first, second = asyncio.run(two_requests())
    assert (type(first), second) == (ZeroDivisionError, "fine")


def test_without_the_extra_it_names_what_to_install(alone):
    code = "import sys; sys.modules['fastapi'] = None; from clustknn_services.cli.app import main; main()"
    command = [sys.executable, "-c", code, "api"]
    done = subprocess.run(command, env=alone.environment(), capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (
        2,
        "error: the API needs fastapi: install the `api` extra, clustknn[api]\n",
    )
