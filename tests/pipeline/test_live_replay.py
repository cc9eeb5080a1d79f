import pytest

from clustknn.datasets.sources import load
from clustknn_services.kafka.broker import connected

pytestmark = pytest.mark.timeout(600)


def test_live_figures_agree_with_those_in_process_and_nothing_is_left(pipeline):
    arguments = "replay", "synthetic", "--limit", 12_000
    live, offline = (
        pipeline.ask(*arguments, "--live", "--sample", 800),
        pipeline.ask(*arguments, "--sample", 3000),
    )
    assert live["events"] == offline["events"] == 12_000
    assert 700 < live["scored"] < 900
    # Three standard errors of the smaller sample.
    assert live["mae"] == pytest.approx(offline["mae"], abs=0.06)
    assert live["hit_rate"] == pytest.approx(offline["hit_rate"], abs=0.08)
    assert 0 < live["latency_p50"] <= live["latency_p99"]
    with connected(pipeline.settings) as broker:
        assert not [
            topic
            for topic in broker.admin.list_topics()
            if topic.startswith(("replay-", pipeline.settings.topic))
        ]
    assert pipeline.redis().keys("replay-*") + pipeline.redis().keys(f"{pipeline.settings.namespace}*") == []


def test_on_pure_noise_the_live_accuracy_shows_no_skill(pipeline):
    table = load("synthetic-noise")
    live = pipeline.ask("replay", "synthetic-noise", "--live", "--limit", 6000, "--sample", 800)
    # Knowing nothing, the best prediction is the mean, and a top 10 is 10 of the items not yet rated.
    assert live["rmse"] > 0.95 * table.ratings.std()
    chance = 10 / len(table.item_ids)
    assert live["hit_rate"] < chance + 4 * (chance / live["likes"]) ** 0.5
