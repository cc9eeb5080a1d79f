import json
import re

import pytest

from clustknn.datasets.sources import load
from clustknn.ids import key_of
from clustknn.store.base import shard_of
from clustknn.store.redis.codec import pack_entry, unpack_entry
from tests.pipeline.harness import rating, until


@pytest.mark.timeout(600)
def test_ml_1m_goes_through_the_three_services(pipeline, movielens):
    _, worker, _ = pipeline.start_all()
    pipeline.wait_for_line(worker, "Watching")
    assert pipeline.ask("send", movielens("ml-1m"))["sent"] == 1_000_209
    pipeline.settle()
    status = pipeline.ask("status")
    assert (status["ratings"], status["users"], status["lag"]) == (1_000_209, 6040, 0)
    built_from = [
        int(count.replace(",", "")) for count in re.findall(r"Snapshot \d+: ([\d,]+)", worker.output())
    ]
    assert any(0 < count < 1_000_209 for count in built_from)
    assert pipeline.ask("verify")["ok"]

    table = load(str(movielens("ml-1m")))
    rated = set(zip(table.user_ids[table.users], table.item_ids[table.items], strict=True))
    for user, document in zip(table.user_ids, pipeline.lists(*table.user_ids), strict=False):
        scores = [each["score"] for each in document["items"] if (user, each["item_id"]) not in rated]
        assert len(scores) == 20
        assert scores == sorted(scores, reverse=True)


def test_verify_goes_red_on_a_delta_that_is_corrupted_in_redis(pipeline):
    pipeline.start("consumer")
    pipeline.ask("send", "synthetic", "--limit", 1000)
    until(lambda: pipeline.run("status", "--json").stdout.startswith('{"lag": 0'))
    pipeline.ask("recluster", "--once")
    pipeline.produce(rating("ann", "heat", 4))
    until(lambda: pipeline.ask("status")["lag"] == 0)
    assert pipeline.ask("verify")["ok"]

    with pipeline.store() as store:
        [log] = store.keys(shard_of(key_of("ann"), store.shards), "log")
        [(version, fields)] = store.server.client.xrange(log)
        entry = unpack_entry(fields[b"entry"])
        entry.changes["rating"] -= 1000
        store.server.client.delete(log)
        store.server.client.xadd(log, fields | {b"entry": pack_entry(entry)}, version)
    done = pipeline.run("verify", "--json")
    assert (done.returncode, json.loads(done.stdout)["ok"]) == (1, False)
