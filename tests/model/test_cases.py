"""Small inputs of the kinds that have broken other recommenders, before and after a snapshot."""

import random

import numpy as np
import pytest

from tests.model.world import DAY, START, STRANGER, World, shop

ALGORITHMS = pytest.mark.parametrize("algorithm", ["clustknn", "clustknn-classic"])


@pytest.fixture(params=["before a snapshot", "after a snapshot"])
def settle(request):
    return World.recluster if request.param.startswith("after") else lambda world: world


def world_of(profiles, **settings):
    world = World(**settings)
    for user, ratings in enumerate(profiles):
        for item, rating in ratings.items():
            world.rate(user, item, rating)
    return world


def test_a_re_rating_counts_once():
    world = world_of([{1: 5}]).recluster()
    world.rate(0, 1, 1)
    assert world.state.tally.centroids.entries()[["count", "ratings"]].tolist() == [(1, 1000)]


@ALGORITHMS
def test_constant_raters_get_finite_scores(algorithm, settle):
    world = settle(
        world_of([dict.fromkeys(range(user, user + 4), 3.3) for user in range(12)], algorithm=algorithm)
    )
    lists = world.model.recommend(world.profiles(), 3, world.now)
    assert np.isfinite(lists.scores).all()
    np.testing.assert_allclose(lists.predicted, 3.3, atol=0.02)


@ALGORITHMS
def test_zero_is_a_rating(algorithm, settle):
    crowd = [{1: 0, 2: 10, 3: 0, 4: 10}] * 20
    world = settle(world_of([{1: 0, 2: 10}, *crowd], scale=(0, 10), algorithm=algorithm))
    low, high = world.predict(0, 3, 4)
    assert low < 2 < 8 < high
    assert world.recommend(0) == [4, 3]


@ALGORITHMS
def test_neighbours_of_opposite_similarity_give_a_prediction_on_the_scale(algorithm):
    world = world_of([{1: 5, 2: 1, 3: 3}, {1: 1, 2: 5, 3: 3}], algorithm=algorithm).recluster()
    world.ratings[9] = {1: (START, 5000), 2: (START, 1000)}
    assert world.predict(9, 3) == pytest.approx([3], abs=0.2)


@pytest.mark.parametrize("lone_is_newest", [False, True])
def test_a_lone_five_ranks_below_a_hundred_good_ratings(settle, lone_is_newest):
    many = [{2: 5 if user % 5 < 3 else 4} for user in range(100)]
    world = settle(world_of([{3: 4}, *many, {1: 5}] if lone_is_newest else [{3: 4}, {1: 5}, *many]))
    assert world.recommend(0) == [2, 1]
    assert world.recommend(STRANGER)[0] == 2


@ALGORITHMS
@pytest.mark.parametrize("each", [2, 5, 40])
def test_groups_of_opposite_taste_get_different_lists(algorithm, each):
    sides = [{item: 5 if item % 2 == side else 1 for item in range(10)} for side in (0, 1)]
    chance = random.Random(0)
    shuffled = [dict(chance.sample(list(side.items()), 10)) for side in sides * each]
    world = world_of(shuffled, algorithm=algorithm).recluster()
    for side in 0, 1:
        for item in range(4):
            world.rate(1000 + side, item, sides[side][item])
    assert [{item % 2 for item in world.recommend(1000 + side, 3)} for side in (0, 1)] == [{0}, {1}]


def test_a_user_alone_in_a_cluster_learns_nothing_from_their_own_centroid():
    world = world_of([{item: 1 + item % 5 for item in range(10)}, {20: 3}]).recluster()
    tastes = world.reading(0).tastes
    assert world.model.cluster_sizes().tolist() == [1, 1]
    np.testing.assert_allclose(tastes.vectors, 0, atol=0.01)


@ALGORITHMS
def test_lists_are_full_and_hold_nothing_rated(algorithm, settle):
    crowd = [{1: 5, 2: 5, 3: 3, 4: 2, 5: 1}] * 3
    world = settle(world_of([{1: 5, 2: 5}, *crowd], algorithm=algorithm))
    assert sorted(world.recommend(0, 3)) == [3, 4, 5]
    assert world.recommend(1, 10) == []


@ALGORITHMS
@pytest.mark.parametrize("profile", [{1: 4, 2: 2}, {1: 4}])
@pytest.mark.parametrize("users", [1, 4, 15])
def test_identical_users_leave_no_cluster_empty(algorithm, profile, users):
    sizes = world_of([profile] * users, algorithm=algorithm, clusters=3).recluster().model.cluster_sizes()
    assert (len(sizes), sizes.sum(), sizes.all()) == ({1: 1, 4: 2, 15: 3}[users], users, True)


@ALGORITHMS
def test_a_model_of_nothing_answers(algorithm, settle):
    world = settle(World(algorithm=algorithm))
    assert world.recommend(STRANGER) == []
    assert world.predict(STRANGER, 1) == [3]
    assert world.model.segments(1) == world.model.explain(world.profiles(STRANGER), 1, START).items == []


@ALGORITHMS
@pytest.mark.parametrize("scale", [(0, 1), (-10, 10), (0, 1_000_000)])
def test_the_scale_changes_nothing_but_the_units(algorithm, scale):
    stars, other = shop(algorithm=algorithm), shop(algorithm=algorithm, scale=scale)
    expected = np.interp(stars.predict(0, *range(90)), (1, 5), (0, 1))
    np.testing.assert_allclose(np.interp(other.predict(0, *range(90)), scale, (0, 1)), expected, atol=0.01)
    assert other.recommend(0, 3) == stars.recommend(0, 3)


def test_the_order_in_which_history_arrives_does_not_change_trending():
    events = [
        (user, item, 1 + (user + item) % 5, START + user * item * DAY // 9)
        for user in range(30)
        for item in range(user % 7, 20, 3)
    ]
    lists = []
    for order in events, events[::-1]:
        world = World()
        for event in order:
            world.rate(*event)
        lists += [world.model.trending(world.profiles(STRANGER), 20, START).items.tolist()]
        lists += [world.recluster().model.trending(world.profiles(STRANGER), 20, START).items.tolist()]
    assert lists[:2] == lists[2:]
