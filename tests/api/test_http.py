"""What the API answers, asked of a real process on real servers."""

import re
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest

from clustknn_services.api import shapes
from tests.api.world import FAN, ITEMS, START, USERS, genres, ids, rated_by, succeeded, title
from tests.pipeline.harness import rating

LIST = f"/users/{FAN}/recommendations"


def test_a_list_is_the_one_that_the_scorer_stored(api, pipeline):
    pipeline.produce(rating("twin", "space-1", 5, START))
    pipeline.settle()
    answer, (stored, _) = api.answer("/users/twin/recommendations", n=20), pipeline.lists("twin")
    assert answer.keys() == stored.keys() | {"fallback", "fallback_reason"}
    assert answer["items"] == [pytest.approx(each, abs=2e-3) for each in stored["items"]]
    assert answer["snapshot"] == stored["snapshot"] > 0
    assert (answer["fallback"], answer["fallback_reason"]) == (False, None)
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z", answer["updated_at"])


def test_a_list_follows_the_users_taste_and_holds_nothing_that_they_rated(api):
    assert genres(api.listed(LIST))[:5] == ["noir"] * 5
    assert ITEMS.keys() - set(api.listed(LIST, n=1000)) == rated_by(FAN).keys()


def test_pages_join_up_to_the_whole_list(api):
    pages = [api.listed(LIST, n=7, offset=offset) for offset in (0, 7, 14)]
    assert [item for page in pages for item in page] == api.listed(LIST, n=21)
    assert api.listed(LIST, offset=shapes.DEEPEST_OFFSET) == []


@pytest.mark.parametrize("path", [LIST, "/users/stranger/recommendations", "/items/noir-1/similar"])
def test_filters_apply_before_the_cut(api, path):
    tagged = api.listed(path, tag="farce", n=30)
    assert [ITEMS[item] for item in tagged] == ["farce"] * 30
    assert api.listed(path, tag="no such tag") == []
    best = api.listed(path)
    rest = api.listed(path, exclude=best)
    assert len(rest) == 10
    assert not set(best) & set(rest)
    assert api.listed(path, exclude=",".join(best)) == rest
    assert api.listed(path, tag="farce", exclude=tagged[:5], n=25) == tagged[5:]


def test_blank_parameters_are_not_set(api):
    assert ids(succeeded(api.get(f"{LIST}?n=&offset=&tag=&exclude="))) == api.listed(LIST)


def test_predictions_follow_taste(api):
    unrated = {ITEMS[item]: item for item in ITEMS if item not in rated_by(FAN)}
    liked, disliked = (api.answer(f"/users/{FAN}/predictions/{unrated[g]}") for g in ("noir", "farce"))
    assert (liked["user_id"], liked["item_id"], liked["fallback"]) == (FAN, unrated["noir"], False)
    assert 1 <= disliked["predicted_rating"] < liked["predicted_rating"] <= 5


@pytest.mark.parametrize(
    ("path", "reason"),
    [
        ("/users/stranger/recommendations", "unknown_user"),
        ("/users/stranger/predictions/noir-1", "unknown_user"),
        (f"/users/{FAN}/predictions/nothing", "unknown_item"),
        ("/items/nothing/similar", "unknown_item"),
    ],
)
def test_a_fallback_says_so_and_is_still_an_answer(api, path, reason):
    answer = api.answer(path)
    assert (answer["fallback"], answer["fallback_reason"]) == (True, reason)
    assert len(answer["items"]) == 10 if "items" in answer else 1 <= answer["predicted_rating"] <= 5


def test_an_explanation_names_the_users_own_ratings_and_segments_of_their_taste(api):
    best = next(each for each in api.answer(LIST)["items"] if each["item_id"] in ITEMS)
    answer = api.answer(f"/users/{FAN}/explanations/{best['item_id']}")
    assert (answer["title"], answer["fallback"]) == (title(best["item_id"]), False)
    assert answer["predicted_rating"] == pytest.approx(best["predicted_rating"], abs=2e-3)
    assert answer["ratings"]
    assert {each["item_id"]: each["rating"] for each in answer["ratings"]}.items() <= rated_by(FAN).items()
    segments = {each["segment"]: each for each in api.answer("/segments")["segments"]}
    leading = segments[next(each["segment"] for each in answer["segments"] if each["segment"] is not None)]
    assert leading["tags"] == ["noir"]
    assert set(genres(ids(leading))) == {"noir"}


@pytest.mark.parametrize(
    ("path", "reason"),
    [("stranger/explanations/noir-1", "unknown_user"), (f"{FAN}/explanations/nothing", "unknown_item")],
)
def test_no_reasons_are_made_up_for_a_fallback(api, path, reason):
    answer = api.answer(f"/users/{path}")
    assert (answer["fallback_reason"], answer["ratings"], answer["segments"]) == (reason, [], [])


def test_a_visitor_gets_a_list_and_leaves_no_trace(api, pipeline):
    pipeline.settle(sweeps=True)
    with pipeline.store() as store:
        before = store.states(), store.users().tolist()
        body = {"ratings": {"nothing": 3, "space-1": 5, "space-2": 4.5}}
        answer = succeeded(api.post("/recommendations", json=body))
        api.answer("/users/another stranger/recommendations")
        assert (store.states(), store.users().tolist()) == before
    assert genres(ids(answer))[:5] == ["space"] * 5
    assert not body["ratings"].keys() & ids(answer)
    assert (answer["fallback"], answer["unknown_items"]) == (False, ["nothing"])


@pytest.mark.parametrize(("ratings", "reason"), [({}, "unknown_user"), ({"nothing": 5}, "unknown_item")])
def test_a_visitor_who_shows_no_taste_gets_a_fallback(api, ratings, reason):
    answer = succeeded(api.post("/recommendations", json={"ratings": ratings}))
    assert (len(answer["items"]), answer["fallback_reason"]) == (10, reason)


def test_similar_is_the_list_of_a_visitor_who_liked_only_that_item(api):
    visitor = succeeded(api.post("/recommendations", json={"ratings": {"farce-3": 5}}))
    assert api.listed("/items/farce-3/similar") == ids(visitor)


ODD_IDS = [
    *("a/b", "/", "a//b/", "two words ", "a+b", "100%", "%2F", "%252F", "a?b#c&d=e", "a,b", "line\nbreak"),
    *("映画", "فيلم", "🎬", "é" * 128, "01", "../..", "<b>"),
    *("x/recommendations", "recommendations", "x/predictions/y", "predictions", "explanations", "x/similar"),
]


def test_any_id_works_as_a_user_as_an_item_and_in_exclude(api, pipeline):
    pipeline.produce(*(rating(odd, odd, 3, START) for odd in ODD_IDS))
    pipeline.settle()
    everything = set(api.listed("/users/stranger/recommendations", n=1000))
    for odd in ODD_IDS:
        part = quote(odd, safe="")
        for path in f"/users/{part}/recommendations", f"/items/{part}/similar":
            answer = api.answer(path, n=1000)
            assert (everything - set(ids(answer)), answer["fallback"]) == ({odd}, False)
        for verb in "predictions", "explanations":
            answer = api.answer(f"/users/{part}/{verb}/{part}")
            assert (answer["user_id"], answer["item_id"], answer["fallback"]) == (odd, odd, False)
        assert everything - set(api.listed("/users/stranger/recommendations", n=1000, exclude=odd)) == {odd}
    assert api.answer("/users/1/recommendations")["fallback"]
    # Some proxies decode slashes on the way.
    assert not api.answer("/users/x/recommendations/recommendations")["fallback"]


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        (f"{LIST}?n=0", "n: Input should be greater than or equal to 1"),
        (f"{LIST}?n=1001", "n: Input should be less than or equal to 1000"),
        (f"{LIST}?n=ten", "n: Input should be a valid integer"),
        (f"{LIST}?offset=-1", "offset: Input should be greater than or equal to 0"),
        (f"{LIST}?offset=10001", "offset: Input should be less than or equal to 10000"),
        (f"{LIST}?limit=5", "limit: Extra inputs are not permitted"),
        (f"{LIST}?tag={'x' * 257}", "tag: String should have at most 256 characters"),
        (f"{LIST}?exclude={'x' * 257}", "exclude: must have 1 to 256 bytes"),
        (f"{LIST}?exclude={'x,' * 1001}", "exclude: may name at most 1,000 items"),
        (f"/users/{'é' * 129}/recommendations", "user_id: must have 1 to 256 bytes"),
        ("/users//recommendations", "user_id: must have 1 to 256 bytes"),
        ("/users/caf%E9/recommendations", "user_id: must be percent-encoded UTF-8"),
        (f"/users/{FAN}/predictions/", "item_id: must have 1 to 256 bytes"),
        (f"/items/{'x' * 257}/similar", "item_id: must have 1 to 256 bytes"),
    ],
    ids=lambda text: text[-40:],
)
def test_a_bad_query_is_told_its_cause(api, path, cause):
    response = api.get(path)
    assert response.status_code == 422
    assert response.json()["detail"].startswith(cause)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("", "body: Invalid JSON"),
        ("{", "body: Invalid JSON"),
        ("[" * 100_000, "body: Invalid JSON"),
        (b'{"ratings": {"caf\xe9": 4}}', "body: Invalid JSON"),
        ('{"ratings": {"\\ud800": 4}}', "body: Invalid JSON"),
        ("[]", "body: Input should be an object"),
        ("{}", "ratings: Field required"),
        ('{"ratings": {}, "user_id": 1}', "user_id: Extra inputs are not permitted"),
        ('{"ratings": {"a": 4, "b": 6}}', "rating: 6 is off the scale 1,5, for item 'b'"),
        ('{"ratings": {"a": true}}', "ratings.a: Input should be a valid number"),
        ('{"ratings": {"a": "4"}}', "ratings.a: Input should be a valid number"),
        ('{"ratings": {"a": NaN}}', "ratings.a: Input should be a finite number"),
        ('{"ratings": {"": 4}}', "item_id: must have 1 to 256 bytes"),
    ],
    ids=lambda text: str(text[:40]),
)
def test_a_bad_body_is_told_its_cause(api, body, cause):
    response = api.post("/recommendations", content=body)
    assert response.status_code == 422
    assert response.json()["detail"].startswith(cause)


def test_a_body_is_bounded_whether_or_not_it_gives_its_length(api):
    largest = b'{"ratings": {}}'.ljust(shapes.BODY_BYTES)
    assert api.post("/recommendations", content=largest).status_code == 200
    for content in largest + b" ", iter([largest, b" "]):
        response = api.post("/recommendations", content=content)
        assert (response.status_code, response.json()) == (
            413,
            {"detail": "The body is over 1,048,576 bytes."},
        )
    response = api.post(
        "/recommendations", json={"ratings": dict.fromkeys(range(shapes.MOST_RATINGS + 1), 4)}
    )
    assert response.status_code == 422
    assert "at most 10000" in response.json()["detail"]


def test_it_is_read_only(api):
    assert {api.request(verb, LIST).status_code for verb in ("POST", "PUT", "DELETE")} == {405}
    assert api.get("/users").status_code == 404


def test_without_a_token_it_answers_only_to_this_machines_names(api):
    for host, status in {"LOCALHOST:80": 200, "[::1]:80": 200, "[::1]": 200, "shop.example": 403}.items():
        assert api.get(LIST, headers={"Host": host}).status_code == status


def test_requests_at_the_same_time_each_get_their_own_answer(api):
    paths = [f"/users/{user}/recommendations" for user in USERS]
    before = list(map(api.listed, paths))
    with ThreadPoolExecutor(16) as threads:
        together = list(threads.map(api.listed, paths))
    for path, earlier, answer in zip(paths, before, together, strict=True):
        assert answer in (earlier, api.listed(path))  # a visit may end meanwhile, which changes a list


def test_the_docs_page_describes_every_route_and_loads_nothing_from_elsewhere(api):
    assert api.answer("/openapi.json")["paths"].keys() == {
        "/users/{user_id}/recommendations",
        "/users/{user_id}/predictions/{item_id}",
        "/users/{user_id}/explanations/{item_id}",
        "/items/{item_id}/similar",
        "/segments",
        "/recommendations",
        "/healthz",
        "/readyz",
    }
    assets = re.findall(r'(?:src|href)="([^"]+)"', api.get("/docs").text)
    assert len(assets) == 3
    assert all(re.match(r"/\w", asset) and api.get(asset).status_code == 200 for asset in assets)


def test_metrics_count_requests_by_route_and_show_no_id(api):
    api.answer(LIST)
    page = api.get("/metrics").text
    assert re.search(r'clustknn_api_requests_total{route="recommendations",status="200"} [1-9]', page)
    assert 'clustknn_server_up{server="redis"} 1.0' in page
    assert "noir" not in page
