"""The API's abilities as methods of `Recommender`."""

from itertools import pairwise

import pytest

from clustknn import Recommender
from clustknn.datasets.synthetic import generate
from tests.api import world
from tests.api.world import FAN, GENRES, ITEMS, START, USERS, genres, ids_of, rated_by, title

LATER = START + 10**6


def test_filters_apply_before_the_cut(rec):
    everything = ids_of(rec.recommend(FAN, n=1000))
    assert set(everything) == ITEMS.keys() - rated_by(FAN).keys()
    assert ids_of(rec.recommend(FAN, 5, offset=3)) == everything[3:8]
    assert ids_of(rec.recommend(FAN, 5, exclude=everything[:3])) == everything[3:8]
    assert ids_of(rec.recommend(FAN, 30, tag="farce")) == [i for i in everything if ITEMS[i] == "farce"][:30]


@pytest.mark.parametrize("algorithm", ["clustknn", "clustknn-classic"])
def test_pages_join_up_to_the_whole_of_a_large_catalogue(algorithm):
    table, learner = generate(200, 1500, 12_000), Recommender((1, 5), clusters=10, algorithm=algorithm)
    learner.rate_many(table.user_ids[table.users], table.item_ids[table.items], table.ratings, table.times)
    whole = learner.recommend("u1", n=10**6)
    assert sorted([*ids_of(whole), *learner.ratings("u1")]) == sorted(table.item_ids)
    assert len(whole) > 1100
    assert all(first.score >= second.score for first, second in pairwise(whole))
    pages = [learner.recommend("u1", n=90, offset=offset) for offset in range(0, 1600, 90)]
    assert [item for page in pages for item in ids_of(page)] == ids_of(whole)
    assert ids_of(learner.recommend_many(["u2", "u1"], n=300)[1]) == ids_of(whole[:300])


@pytest.mark.parametrize("genre", GENRES)
def test_a_visitor_and_similar_follow_taste(rec, genre):
    liked = f"{genre}-0"
    assert genres(ids_of(rec.recommend_for({liked: 5, f"{genre}-1": 4}, n=5))) == [genre] * 5
    assert rec.similar(liked) == rec.recommend_for({liked: 5})
    assert genres(ids_of(rec.similar(liked))).count(genre) >= 8
    assert liked not in ids_of(rec.similar(liked, n=1000))


def test_fallback_gives_the_reason(rec):
    assert [rec.fallback(FAN), rec.fallback(FAN, "noir-1"), rec.fallback(item="noir-1")] == [None] * 3
    assert rec.fallback("stranger") == rec.fallback("stranger", "noir-1") == "unknown_user"
    assert rec.fallback(FAN, "nothing") == rec.fallback(item="nothing") == "unknown_item"
    young = Recommender((1, 5))
    young.rate("ann", "heat", 5)
    assert (young.fallback("ann"), young.segments()) == ("no_clusters", [])
    young.describe("titled", title="Only a title")
    young.describe("tagged", tags=["noir"])
    assert (young.fallback(item="titled"), young.fallback(item="tagged")) == ("unknown_item", "no_clusters")
    young.forget("ann")
    assert young.fallback("ann") == "unknown_user"


@pytest.mark.parametrize(
    ("ask", "cause"),
    [
        (lambda rec: rec.recommend(FAN, n=-1), "n must be a whole number"),
        (lambda rec: rec.recommend(FAN, offset=1.5), "offset must be a whole number"),
        (lambda rec: rec.recommend(FAN, exclude="noir-1"), "exclude must be a list of ids"),
        (lambda rec: rec.recommend(FAN, tag=["noir"]), "tag must be one string"),
        (lambda rec: rec.recommend_for(["noir-1"]), "ratings must map each item"),
        (lambda rec: rec.recommend_for({"noir-1": 0}), "0 is off the scale 1,5, for item 'noir-1'"),
        (lambda rec: rec.similar(None), "item_id: must be a string or an integer"),
        (lambda rec: rec.explain(FAN, ""), "item_id: must have 1 to 256 bytes"),
        (lambda rec: rec.fallback(), "give a user, an item or both"),
    ],
)
def test_a_bad_argument_is_a_value_error_that_names_it(rec, ask, cause):
    with pytest.raises(ValueError, match=cause):
        ask(rec)


@pytest.mark.parametrize("algorithm", ["clustknn", "clustknn-classic"])
def test_an_explanation_is_about_the_item_as_it_is_listed(algorithm):
    learner = world.recommender(algorithm=algorithm)
    [best] = learner.recommend(FAN, 1)
    why = learner.explain(FAN, best.item_id)
    assert (why.item_id, why.title) == (best.item_id, title(best.item_id))
    assert why.predicted_rating == pytest.approx(best.predicted_rating, abs=1e-4)
    assert sum(map(abs, why.signals.values())) == pytest.approx(1)
    assert {each.item_id: each.rating for each in why.ratings}.items() <= rated_by(FAN).items()
    for shares in [each.share for each in why.ratings], [each.share for each in why.segments]:
        assert shares == sorted(shares, reverse=True)
        assert 0 < sum(shares) <= 1.001


def test_the_rating_that_an_explanation_names_is_the_one_that_holds_the_item_up():
    learner = world.recommender()
    learner.rate_many(["two minds"] * 2, ["noir-0", "space-0"], [5, 5], [LATER, LATER + 1])

    def rank(item):
        return ids_of(learner.recommend("two minds", n=1000)).index(item)

    best = {genre: learner.recommend("two minds", 1, tag=genre)[0].item_id for genre in ("noir", "space")}
    for genre, item in best.items():
        assert learner.explain("two minds", item).ratings[0].item_id == f"{genre}-0"
    before = rank(best["noir"])
    learner.describe("space-0", available=False)
    assert "space-0" not in ids_of(learner.explain("two minds", best["space"]).ratings)
    learner.unrate("two minds", "noir-0", LATER + 2)
    assert rank(best["noir"]) > before + 10


def test_segments_show_each_taste(rec):
    segments = rec.segments()
    sizes = [each.size for each in segments]
    assert sizes == sorted(sizes, reverse=True)
    assert 0.9 * len(USERS) <= sum(sizes) <= len(USERS)
    assert {tuple(each.tags) for each in segments} == {(genre,) for genre in GENRES}
    for each in segments:
        assert set(genres(ids_of(each.items))) == set(each.tags)
        assert all(item.title == title(item.item_id) for item in each.items)


def test_no_segment_shows_one_persons_ratings():
    learner = world.with_loner(clusters=30)
    sizes, segments = learner.model.cluster_sizes(), learner.segments()
    assert sizes.min() < 5
    assert sorted(each.size for each in segments) == sorted(sizes[sizes >= 5].tolist())
    assert "secret" not in repr(segments)
    named = {each.segment for user in USERS for each in learner.explain(user, "noir-0").segments}
    assert None in named
    assert named - {None} <= {each.segment for each in segments}
