"""Lists, catalogue rules, explanations, segments and snapshots, through the model's own methods."""

import numpy as np
import pytest

from clustknn.model.build import build
from clustknn.model.candidates import CANDIDATES
from clustknn.model.live import Model
from clustknn.model.snapshot import CROWD
from tests.model.world import STRANGER, keys, shop


def lists_of(model, world, n=10):
    return model.recommend(world.profiles(STRANGER, *range(120)), n, world.now)


def assert_same(one, other, **tolerance):
    assert one.items.tolist() == other.items.tolist()
    np.testing.assert_allclose([one.scores, one.predicted], [other.scores, other.predicted], **tolerance)


def test_lists_follow_taste(settled):
    genres = lists_of(settled.model, settled).items[1:] % 3
    assert (genres == np.arange(120)[:, None] % 3).mean() > 0.9


def test_a_list_is_the_same_alone_as_in_a_batch_and_predicts_as_predict_does(settled):
    lists = lists_of(settled.model, settled)
    for user in 0, 31, 119:
        assert settled.recommend(user) == lists.items[user + 1].tolist()
        np.testing.assert_allclose(
            settled.predict(user, *lists.items[user + 1]), lists.predicted[user + 1], atol=1e-6
        )


def test_predictions_for_many_users_equal_those_for_each(settled):
    users = np.arange(2500) % 120
    owners = np.arange(0, 2500, 7).repeat(2)
    together = settled.model.predict(settled.profiles(*users), owners, owners % 400, settled.now)
    assert together.tolist() == [settled.predict(users[owner], owner % 400)[0] for owner in owners]


@pytest.mark.parametrize("n", [1, CANDIDATES, 300, 376, 1000])
def test_a_list_of_any_length_is_full_and_in_order(settled, n):
    lists = settled.model.recommend(settled.profiles(0), n, settled.now)
    items = set(lists.items[0, : lists.sizes[0]])
    assert len(items) == lists.sizes[0] == min(n, 400 - 24)
    assert not items & set(settled.ratings[0])
    assert (np.diff(lists.scores[0]) <= 0).all()


def test_trending_is_a_strangers_list_less_ones_own(settled):
    expected = [item for item in settled.recommend(STRANGER, 40) if item not in settled.ratings[0]][:5]
    assert settled.model.trending(settled.profiles(0), 5, settled.now).items[0].tolist() == expected


@pytest.mark.parametrize("algorithm", ["clustknn", "clustknn-classic"])
def test_filters_and_withdrawals_apply_before_the_cut(algorithm):
    world = shop(items=600, algorithm=algorithm)
    for item in range(590, 600):
        world.describe(item, [item % 3, 77])
    world.describe(590, [77], available=False)
    world.describe(591, [0])
    best = world.recommend(STRANGER)
    world.describe(best[0], available=False)
    for _ in range(2):
        assert sorted(world.recommend(STRANGER, tag=77, exclude=keys(592, 12345))) == [*range(593, 600)]
        assert world.recommend(STRANGER, tag=78) == []
        assert len({*world.recommend(STRANGER, exclude=keys(*best[1:])), *best}) == 20
        world.recluster()
    world.describe(best[0])
    assert best[0] in world.recommend(STRANGER, 600)


def test_a_read_sees_a_new_item_take_off_in_a_large_catalogue():
    world = shop(users=120, items=900)
    world.recommend(STRANGER)
    for user in range(100):
        world.rate(user, 5000, 5)
    assert world.recommend(STRANGER, 1) == [5000]


@pytest.mark.parametrize("snapshot", [False, True])
def test_a_new_item_is_judged_by_its_tags_until_ratings_come(snapshot):
    world = shop(users=120)
    for genre in range(3):
        world.describe(1000 + genre, [genre, 9 + genre])
    if snapshot:
        world.recluster()
    for user in range(3):
        assert next(item for item in world.recommend(user, 99) if item >= 1000) == 1000 + user
        assert np.argmax(world.predict(user, 1000, 1001, 1002)) == user
    for user in range(3, 120):
        world.rate(user, 1000, 5 if user % 3 == 1 else 1)
    assert world.predict(0, 1000)[0] < 2.5 < 3.5 < world.predict(1, 1000)[0]


def test_tags_that_come_after_the_snapshot_count_at_once():
    world = shop()
    world.descriptions.clear()
    world.recluster()
    for item in *range(90), 999, 1000:
        world.describe(item, [item % 3])
    liked, disliked = world.predict(0, 999, 1000)
    assert liked > disliked + 1


def test_a_disliked_item_does_not_bring_in_its_kind():
    world = shop(users=120)
    world.ratings[STRANGER] = {1: (world.now, 5000), 4: (world.now, 4000), 5: (world.now, 1000)}
    assert {item % 3 for item in world.recommend(STRANGER, 5)} == {1}


def test_a_heavy_user_gets_a_full_list_of_what_is_left(settled):
    profile = {item: (settled.now + item, 4000) for item in range(5, 50_000)}
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(settled.ratings, 9999, profile)
        assert sorted(settled.recommend(9999)) == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("algorithm", ["clustknn", "clustknn-classic"])
def test_an_explanation_names_the_users_own_segments(algorithm):
    world = shop(users=120, algorithm=algorithm)
    why = world.model.explain(world.profiles(0), world.recommend(0)[0], world.now)
    assert sum(map(abs, why.signals.values())) == pytest.approx(1)
    assert why.signals["clusters"] > 0
    assert why.items
    assert {item for item, _ in why.items} <= set(world.ratings[0])
    assert {user % 3 for user in range(120) if world.member(user)[0] == why.clusters[0][0]} == {0}


def test_an_explanation_credits_the_one_rating_that_bears_on_the_item(settled):
    visitor = dict.fromkeys((1, 7777, 8888), (settled.now, 5000))
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(settled.ratings, 9999, visitor)
        assert settled.model.explain(settled.profiles(9999), 4, settled.now).items == [(1, 1.0)]


def test_segments_show_their_genre_and_nothing_that_few_have_rated():
    world = shop(users=120, clusters=6)
    segments, cells = world.model.segments(1), world.cells()
    assert [segment.size for segment in segments] == sorted(world.model.cluster_sizes(), reverse=True)
    for segment in segments:
        assert {item % 3 for item in segment.items} == set(segment.tags)
        assert len(segment.tags) == 1
        assert min(len(cells[item, segment.cluster]) for item in segment.items) >= 3
    assert world.model.segments(121) == []


def test_a_model_survives_its_arrays_exactly():
    world = shop(users=120, items=400)
    for user in range(100, 140):
        world.rate(user, 380 + user % 30, 5)
    loaded = Model.from_arrays(world.settings, world.model.to_arrays())
    assert loaded.differences(world.model) == []
    assert_same(lists_of(loaded, world), lists_of(world.model, world), rtol=0)


def test_a_model_without_members_has_no_user_and_no_small_cluster(settled):
    portable = Model.from_arrays(settled.settings, settled.model.to_arrays(members=False))
    sizes = settled.model.cluster_sizes()
    assert (portable.clusters_of(np.arange(120)) == -1).all()
    assert sizes.min() < CROWD
    assert portable.state.tally.centroids.entries()["count"].sum() == 120 * 24
    assert set(portable.state.tally.centroids.entries()["cluster"]) == set(np.flatnonzero(sizes >= CROWD))
    assert (lists_of(portable, settled).items[1:] % 3 == np.arange(120)[:, None] % 3).mean() > 0.8


def test_a_build_from_a_sample_places_and_counts_everyone_else_in_any_order(settled):
    others = [settled.profiles(*range(50 + n, 120, 4), -1 - n) for n in range(4)]
    built, reversely = (
        build(settled.settings, settled.profiles(*range(50)), iter(order)) for order in (others, others[::-1])
    )
    assert built.differences(reversely) == []
    assert built.cluster_sizes().sum() == 120
    assert built.differences(built.recount([settled.profiles(*range(120))])) == []
    clusters = built.clusters_of(np.arange(120))
    genres = {cluster: user % 3 for user, cluster in enumerate(clusters[:50])}
    assert np.mean([genres[clusters[user]] == user % 3 for user in range(50, 120)]) > 0.95


def test_reads_leave_no_trace(settled):
    before = settled.model.to_arrays()
    settled.predict(STRANGER, 5555)
    settled.recommend(STRANGER, tag=5555, exclude=keys(5555))
    settled.model.explain(settled.profiles(0), 5555, settled.now)
    settled.model.placements(settled.profiles())
    assert all(np.array_equal(array, before[name]) for name, array in settled.model.to_arrays().items())
    assert not settled.state.view().tables.slots.any()
