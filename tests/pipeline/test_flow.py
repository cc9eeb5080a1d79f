"""Events in on Kafka, lists out in Redis. The tests share one running pipeline on each kind of Redis."""

import json
import subprocess
from urllib.parse import urlsplit

import pytest
from kafka.admin import NewPartitions

from clustknn.ids import key_of
from clustknn_services.kafka.broker import connected
from local import program
from tests.engine.rig import every_byte
from tests.oracle import read_export
from tests.pipeline.harness import Pipeline, rating, until


@pytest.fixture(scope="module", params=["redis_server", "redis_cluster"])
def running(request, kafka, tmp_path_factory):
    url, folder = request.getfixturevalue(request.param).url, tmp_path_factory.mktemp("flow")
    with Pipeline(kafka.bootstrap, url, folder, recluster_interval=1) as pipeline:
        pipeline.consumer, pipeline.worker, pipeline.scorer = pipeline.start_all()
        pipeline.second_consumer = pipeline.start("consumer")
        pipeline.wait_for_line(pipeline.second_consumer, "Reading partitions")
        pipeline.ask("send", "synthetic", "--limit", 4000)
        until(lambda: pipeline.settle(sweeps=True).snapshot)
        yield pipeline


def ratings_of(pipeline, user):
    pipeline.settle()
    pipeline.ask("export", path := pipeline.folder / "export.csv")
    return {item: value for (owner, item), value in read_export(path).items() if owner == user}


def test_a_rating_from_an_independent_client_changes_what_redis_cli_gets(running):
    url = urlsplit(running.settings.redis_url.get_secret_value())
    command = [
        program("redis-cli"),
        "-c",
        "-p",
        str(url.port),
        "GET",
        f"{running.settings.namespace}:recs:42x",
    ]

    def get():
        text = subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
        return text and [each["item_id"] for each in json.loads(text)["items"]]

    assert not get()
    running.produce(rating("42x", running.listed()[0], 5))
    first = until(get)
    running.produce(rating("42x", first[0], 5))
    until(lambda: first[0] not in get())
    assert len(first) == len(get()) == 20


def test_bad_messages_harm_only_themselves(running):
    bad = [b"{", b"[]", b"", None, b'{"user_id": "b", "item_id": "c", "rating": NaN}', b"\xff" * 900_000]
    earlier = len(running.dead_letters())
    running.produce(rating("b", "first", 4), *bad, rating("b", "second", 4), b"last", partition=2)
    assert ratings_of(running, "b").keys() == {"first", "second"}
    letters = running.dead_letters()[earlier:]
    assert [letter.value() for letter in letters] == [*bad, b"last"]
    headers = [dict(letter.headers()) for letter in letters]
    assert [each["reason"] for each in headers] == [b"json"] * 4 + [b"rating", b"limit", b"json"]
    assert {each["source_partition"] for each in headers} == {b"2"}
    first = int(headers[0]["source_offset"])
    assert [int(each["source_offset"]) - first for each in headers] == [0, 1, 2, 3, 4, 5, 7]


def test_one_users_events_on_partitions_of_two_consumers_make_one_profile(running):
    producer = running.producer()
    for n in range(400):
        event = rating("split", f"i{n % 50}", 1 + n % 3, 1000 + n)
        producer.produce(running.settings.topic, json.dumps(event), partition=n % 4)
        if n % 8 == 0:
            producer.flush()
    producer.flush()
    assert ratings_of(running, "split") == {
        f"i{n % 50}": (1 + n % 3, (1000 + n) * 1000) for n in range(350, 400)
    }
    assert running.ask("verify")["ok"]


def test_all_four_codecs_are_read_and_the_record_time_counts(running):
    codecs = "gzip", "snappy", "lz4", "zstd"
    for codec in codecs:
        producer = running.producer(**{"compression.codec": codec})
        event = rating("codecs", codec, 4) | {"compressible": "x" * 5000}
        producer.produce(running.settings.topic, json.dumps(event), timestamp=1_700_000_000_123)
        producer.flush()
    assert ratings_of(running, "codecs") == dict.fromkeys(codecs, (4, 1_700_000_000_123))


def test_an_aborted_transaction_is_left_out_and_leaves_no_lag(running):
    producer = running.producer(**{"transactional.id": running.settings.topic})
    producer.init_transactions(60)
    for item, end in ("kept", producer.commit_transaction), ("dropped", producer.abort_transaction):
        producer.begin_transaction()
        producer.produce(running.settings.topic, json.dumps(rating("txn", item, 4)), partition=1)
        producer.flush()
        end()
    assert until(lambda: ratings_of(running, "txn")).keys() == {"kept"}


def test_dead_letters_are_listed_and_once_mended_are_sent_with_their_first_time(running):
    running.produce(rating("mend", "a", 40), rating("mend", "b", "x"), timestamp=1_600_000_000_000)
    running.settle()
    listing = running.ask("dead-letters")
    ours = [letter for letter in listing["dead_letters"] if "mend" in letter["message"]]
    assert [letter["reason"] for letter in ours] == ["rating", "rating"]
    for letter in ours:
        letter["message"] = letter["message"].replace("40", "4")
    (path := running.folder / "letters.json").write_text(json.dumps(listing))
    assert running.ask("dead-letters", "--resend", "--mended", path)["resent"] == 1
    assert ratings_of(running, "mend") == {"a": (4, 1_600_000_000_000)}
    again = running.ask("dead-letters", "--resend", "--mended", path)
    assert (again["resent"], len(again["dead_letters"])) == (0, len(listing["dead_letters"]) - 1)


def test_on_a_quiet_system_a_forgotten_user_leaves_no_trace(running):
    user, key = "please-erase-me", key_of("please-erase-me").to_bytes(8, "little", signed=True)
    running.produce(*(rating(user, item, 5, 1000) for item in running.listed()))
    until(lambda: running.settle().changes_since_snapshot == 0)
    with running.store() as store:

        def traces():
            held = every_byte(store.server, running.settings.namespace)
            return held.count(user.encode()), held.count(key)

        assert min(traces()) >= 2
        running.produce({"type": "forget", "user_id": user})
        # The marker, and its entry in the set of keys.
        until(lambda: traces() == (0, 2), traces)


def test_a_user_with_50000_ratings_gets_a_list_and_so_do_others(running):
    running.produce(
        *(rating("heavy", f"h{n}", 1 + n % 5, 1000 + n) for n in range(50_000)), rating("light", "h1", 5)
    )
    running.settle()
    assert len(running.listed("heavy")) == len(running.listed("light")) == 20
    running.produce({"type": "forget", "user_id": "heavy"})
    running.settle()
    assert running.listed("heavy") is None


def test_partitions_that_are_added_are_picked_up(running):
    with connected(running.settings) as broker:
        broker.admin.create_partitions({running.settings.topic: NewPartitions(6)})
        until(lambda: len(broker.extent(running.settings.topic).ends) == 6)
    producer = running.producer()
    for partition in 4, 5:
        producer.produce(
            running.settings.topic, json.dumps(rating("added", partition, 4)), partition=partition
        )
    producer.flush()
    assert ratings_of(running, "added").keys() == {"4", "5"}


def test_each_service_exports_its_metrics(running):
    consumers = running.consumer, running.second_consumer
    assert sum(running.metric(each, "events_total", outcome="applied") for each in consumers) >= 4000
    assert sum(running.metric(each, "batch_seconds_count") for each in consumers) > 0
    until(lambda: running.metric(running.worker, "ratings") == running.settle().ratings)
    assert running.metric(running.worker, "cluster_size", stat="max") > 0
    assert running.metric(running.worker, "snapshot_build_seconds") > 0
    written = running.metric(running.scorer, "lists_written_total", cause="event")
    assert 0 < written <= running.metric(running.scorer, "list_latency_seconds_count")
    assert running.metric(running.scorer, "predictions_total") > 0


def test_recommend_shows_titles_and_says_when_it_falls_back(running):
    stranger = running.ask("recommend", "stranger")
    assert stranger["fallback"]
    assert len(stranger["items"]) == 20
    assert stranger["items"][0].keys() == {"item_id", "score", "predicted_rating", "title"}
    assert "has no list" in running.run("recommend", "stranger").stdout
