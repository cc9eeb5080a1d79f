"""Sums that are kept up change by change equal a count from scratch."""

import random
from collections import Counter

import numpy as np
import pytest

from clustknn.model.centroids import SIZE
from clustknn.model.leaders import DEPTH
from clustknn.model.profiles import CHANGE
from clustknn.model.tally import HALF_LIVES
from tests.model.world import DAY, START, World, shop


@pytest.fixture(scope="module", params=[0, 1])
def churned(request):
    """A shop after a snapshot and many ratings, re-ratings and removals, some late and some by new users."""
    world, chance = (
        shop(users=120, items=300, each=10, clusters=24, seed=request.param),
        random.Random(request.param),
    )
    for step in range(1500):
        user = chance.randrange(150)
        own = list(world.ratings[user])
        item = chance.choice(own) if own and chance.random() < 0.4 else int(500 ** chance.random())
        rating = chance.choice([None, 1, 2.5, 3.333, 5])
        world.rate(user, item, rating, START + step * DAY // 10 - chance.randrange(3 * DAY))
        if step % 7 == 0:
            world.recommend(user)
    return world


def test_centroids_equal_a_plain_count(churned):
    tally = churned.state.tally
    kept = {
        (tally.items.keys[item], cluster): sums for item, cluster, *sums in tally.centroids.entries().tolist()
    }
    assert kept == {
        cell: [len(rows), *map(sum, zip(*rows, strict=True))] for cell, rows in churned.cells().items()
    }
    assert {1, tally.centroids.clusters} < set(tally.centroids.cells.rows[:, SIZE])


def test_cluster_sizes_count_the_members_who_have_ratings(churned):
    sizes = Counter(churned.member(user)[0] for user, rated in churned.ratings.items() if rated)
    assert churned.model.cluster_sizes().tolist() == [sizes[cluster] for cluster in range(24)]


def test_a_recount_in_pages_finds_no_difference(churned):
    users = sorted(churned.ratings, reverse=True)
    pages = (churned.profiles(*users[start::3]) for start in range(3))
    assert churned.model.differences(churned.model.recount(pages)) == []


def test_trends_are_decayed_sums_of_warmth(churned):
    expected = np.zeros_like(churned.trends)
    for rated in churned.ratings.values():
        for item, (time, rating) in rated.items():
            expected[churned.position(item)] += (
                (rating - 1000) / 4000 * 2 ** ((time - churned.model.time) / HALF_LIVES)
            )
    np.testing.assert_allclose(churned.trends, expected, atol=1e-9)


@pytest.mark.parametrize("items", [40, 330, 900])
def test_leader_boards_are_the_head_of_a_full_sort(items):
    world, chance = World(), random.Random(items)
    for step in range(2500):
        rating = None if step > 1200 and chance.random() < 0.8 else chance.choice([1, 3, 5])
        world.rate(chance.randrange(2), chance.randrange(items), rating, START + step * DAY // 100)
        if chance.random() < 0.1:
            tally = world.state.tally
            for board, values in zip(
                world.state.leaders.items, tally.trends[1 : tally.items.end].T, strict=True
            ):
                expected = 1 + np.lexsort((tally.items.keys[1 : tally.items.end], -values))[:DEPTH]
                assert board[: len(expected)].tolist() == expected.tolist()


def test_a_change_that_no_profile_holds_is_a_difference():
    world = shop(users=12, each=5)
    item, time, rating = world.history(3)[0]
    world.model.learn(np.array([(3, item, time, rating, -1), (3, item, time, rating + 1, 1)], CHANGE))
    found = world.model.differences(world.model.recount([world.profiles()]))
    assert found[:2] == [
        f"{name}: 1 differ, such as that of key {item}" for name in ("item totals", "items' centroid sums")
    ]


def test_a_user_is_placed_at_once_and_again_at_each_doubling():
    world, placed_at = shop(), []
    for size, item in enumerate(range(1, 28, 3), start=1):
        world.ratings[500][item] = world.now, 5000
        if len(world.model.placements(world.profiles(500))[0]):
            placed_at.append(size)
        del world.ratings[500][item]
        world.rate(500, item, 5)
    assert placed_at == [1, 2, 4, 8]
    assert {user % 3 for user in range(60) if world.member(user)[0] == world.member(500)[0]} == {1}


def test_answers_stay_finite_while_counts_are_negative():
    world = shop()
    gone = [(user, *row, -1) for user in range(60) for row in world.history(user)]
    world.model.learn(np.array([*gone, *gone[:700], (7, 999, START, 5000, -1)], CHANGE))
    lists = world.model.recommend(world.profiles(), 10, world.now)
    assert np.isfinite(lists.scores).all()
    assert ((lists.predicted >= 1) & (lists.predicted <= 5)).all()
