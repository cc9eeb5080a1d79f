import json
import threading

import pytest

from clustknn_services.kafka.broker import connected
from local import free_port
from tests.oracle import read_export
from tests.pipeline.harness import Pipeline, rating, until


def exported(pipeline, **settings):
    pipeline.ask("export", path := pipeline.folder / "export.csv", **settings)
    return read_export(path)


@pytest.mark.parametrize(
    ("text", "cause"),
    [("user,item,rating,time\n1,1,4,100\n1,2,9,200\n", "line 3"), ("user,item,rating\n1,1,4\n", "--as-of")],
)
def test_send_refuses_a_file_before_it_sends_any_of_it(pipeline, text, cause):
    (path := pipeline.folder / "ratings.csv").write_text(text)
    done = pipeline.run("send", path)
    assert done.returncode == 2
    assert cause in done.stderr.splitlines()[-1]
    with connected(pipeline.settings) as broker:
        assert broker.extent(pipeline.settings.topic) is None


def test_send_takes_the_namespaces_scale_and_a_time_for_a_file_without(pipeline):
    (path := pipeline.folder / "ratings.csv").write_text('user;item;rating\n007;"a""b";1,5\n007;"a""b";4,5\n')
    assert "--scale" in pipeline.run("send", path, "--as-of", "1971-02-03", scale=None).stderr
    pipeline.start_all()
    assert pipeline.ask("send", path, "--as-of", "1971-02-03", scale=None)["sent"] == 2
    pipeline.settle()
    assert exported(pipeline) == {("007", 'a"b'): (4.5, 34_387_200_000)}


def test_a_backup_taken_in_mid_stream_and_restored_arrives_at_the_same_state(pipeline, request):
    pipeline.start_all()
    finished = threading.Event()
    request.addfinalizer(finished.set)

    def stream():
        for n in range(0, 10**6, 20):
            pipeline.produce(*(rating(m % 97, m % 89, 1 + m % 5, 1000 + m) for m in range(n, n + 20)))
            pipeline.produce({"type": "forget", "user_id": n % 97, "timestamp": 990 + n})
            if finished.wait(0.02):
                return

    (thread := threading.Thread(target=stream)).start()
    until(lambda: pipeline.ask("status")["ratings"] > 200)
    pipeline.ask("backup", path := pipeline.folder / "backup")
    copy = {
        "namespace": f"{pipeline.settings.namespace}-copy",
        "topic": pipeline.settings.topic,
        "scale": None,
    }
    with Pipeline(
        pipeline.settings.kafka_bootstrap, pipeline.settings.redis_url, pipeline.folder, **copy
    ) as restored:
        (cut := pipeline.folder / "cut").write_bytes(path.read_bytes()[:-30])
        assert "cut off or damaged" in restored.run("restore", cut).stderr
        assert restored.ask("reset")["keys"] == 0
        restored.ask("restore", path)
        finished.set()
        thread.join()
        assert restored.ask("status")["lag"] > 0
        restored.start_all()
        assert restored.settle().users == pipeline.settle().users
        assert exported(restored) == exported(pipeline)
        assert restored.ask("verify")["ok"]
        assert all(restored.lists(*{user for user, _ in exported(restored)}))


def test_reset_says_what_would_go_and_then_deletes_this_namespace_alone(pipeline):
    children = pipeline.start_all()
    pipeline.produce(rating("ann", "heat", 5))
    pipeline.settle()
    for child in children:
        child.stop()
    client, name = pipeline.redis(), pipeline.settings.namespace
    client.mset(neighbours := {f"{name}2:recs:ann": "x", f"{name}:someone-elses": "x"})
    done = pipeline.run("reset")
    assert "Kafka can rebuild it" in done.stdout
    assert pipeline.listed("ann") == []
    pipeline.ask("reset", "--yes")
    assert {key.decode() for key in client.keys(f"{name}*")} == neighbours.keys()


def test_recommend_from_a_file_needs_no_servers(tmp_path):
    (path := tmp_path / "ratings.csv").write_text(
        "user,item,rating\nann,heat,5\nbob,heat,4\nbob,up,5\nbob,x,1\n"
    )
    found = Pipeline(f"127.0.0.1:{free_port()}", f"redis://127.0.0.1:{free_port()}", tmp_path).ask(
        "recommend", "ann", "--from", path
    )
    assert ([each["item_id"] for each in found["items"]], found["fallback"]) == (["up", "x"], False)


def test_schema_prints_json(pipeline):
    assert json.loads(pipeline.run("schema").stdout)["$defs"].keys() == {"Rating", "Unrate", "Forget", "Item"}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["status"], "has no namespace"),
        (["scorer", "--top-n", "0"], "--top-n"),
        (["run", "--scale", "5"], "such as 1,5"),
        (["status", "--kafka-password", "x"], "SASL_SSL"),
        (["status", "--kafka-bootstrap", "127.0.0.1:abc"], "HOST:PORT"),
        (["restore", "no-such-file"], "no-such-file: No such file"),
    ],
)
def test_a_mistake_gets_one_line(pipeline, arguments, cause):
    done = pipeline.run(*arguments)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert cause in done.stderr
