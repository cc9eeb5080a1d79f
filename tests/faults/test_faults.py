import random
import sys

import pytest

from tests.faults.audit import Damage, weather
from tests.faults.storm import FAULTS, ON_A_CLUSTER, Storm

pytestmark = pytest.mark.timeout(600)

WITHOUT_THE_ROLLBACK_CHECKS = """
import hashlib
from clustknn.store.redis import server
from clustknn_services.cli.app import main

real = server.script
source = real("commit").source
for check, blunted in ("~= move[2] then", "== nil then"), ("rests_on ~= '0'", "false"):
    assert source.count(check) == 1
    source = source.replace(check, blunted)
blind = server.Script(source, hashlib.sha1(source.encode()).hexdigest())
server.script = lambda name: blind if name == "commit" else real(name)
main()
"""


@pytest.mark.parametrize("faults", [FAULTS, ON_A_CLUSTER], ids=["one_redis", "cluster"])
def test_nothing_is_lost_or_doubled(tmp_path, faults):
    with Storm(tmp_path, seed=1, cluster=faults is ON_A_CLUSTER) as storm:
        assert weather(storm, random.Random(1).sample(faults, len(faults))) == Damage()
        assert storm.traffic.sent > 3000
        assert storm.traffic.bad


def test_without_the_checks_of_offsets_and_of_the_last_commit_events_are_lost(tmp_path):
    with Storm(
        tmp_path, seed=1, consumer_command=[sys.executable, "-c", WITHOUT_THE_ROLLBACK_CHECKS]
    ) as storm:
        assert weather(storm, [Storm.put_redis_back_unseen] * 3).lost > 0
