import random
import sys

import pytest

from tests.faults.audit import Damage, weather
from tests.faults.storm import FAULTS, ON_A_CLUSTER, Storm

pytestmark = pytest.mark.timeout(600)

WITHOUT_THE_OFFSET_CHECK = """
import hashlib
from clustknn.engine.naming import NamedItems
from clustknn.store.redis import server
from clustknn_services.cli.app import main

# A commit that rests on an earlier one would notice a rollback too.
NamedItems.committed = lambda *_: None
real = server.script
source = real("commit").source.replace("~= move[2] then return", "== nil then return")
assert source != real("commit").source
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


def test_without_the_offset_check_events_are_lost(tmp_path):
    with Storm(tmp_path, seed=1, consumer_command=[sys.executable, "-c", WITHOUT_THE_OFFSET_CHECK]) as storm:
        assert weather(storm, [Storm.put_redis_back_unseen] * 3).lost > 0
