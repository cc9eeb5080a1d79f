"""Items that come and go, seen through the API and in the stored lists."""

from itertools import takewhile

import pytest

from clustknn.engine.catalogue import Description
from clustknn.ids import key_of
from tests.api import world
from tests.api.world import FAN, USERS, genres, ids
from tests.pipeline.harness import until


def item(item_id, **fields):
    return {"type": "item", "item_id": item_id, **fields}


def stored(pipeline):
    """Every fan's list, and last the trending one."""
    return [ids(document) for document in pipeline.lists(*USERS)]


def test_send_loads_an_item_file(pipeline, api, tmp_path):
    file = tmp_path / "items.csv"
    rows = [
        "id,title,tags,available",
        '007,"Amélie, again",sale|new,yes',
        "a/b c,Gone,sale,no",
        "8,Plain,new,",
    ]
    file.write_text("\n".join(rows), encoding="utf-8")
    assert pipeline.ask("send", file)["sent"] == 3
    pipeline.settle()
    assert api.listed(f"/users/{FAN}/recommendations", tag="sale") == ["007"]
    assert set(api.listed(f"/users/{FAN}/recommendations", tag="new")) == {"007", "8"}
    with pipeline.store() as store:
        [packed] = store.descriptions([key_of("007")])
    assert Description.unpack(packed)[:4] == ("007", "Amélie, again", ("sale", "new"), True)


def test_a_withdrawn_item_leaves_every_list_and_comes_back(pipeline, api):
    *personal, trending = stored(pipeline)
    shown = {each for segment in api.answer("/segments")["segments"] for each in ids(segment)}
    chosen = max(sorted(shown.intersection(trending)), key=lambda each: sum(each in own for own in personal))
    holders = [user for user, own in zip(USERS, personal, strict=True) if chosen in own[:10]]
    assert len(holders) >= 3
    paths = [f"/users/{user}/recommendations" for user in [*holders, "stranger"]]

    pipeline.produce(item(chosen, available=False))
    with pipeline.store() as store:
        until(lambda: not Description.unpack(*store.descriptions([key_of(chosen)])).available)
    # The very next answers, with no wait for the scorer or for a snapshot.
    for path in [*paths, "/items/noir-0/similar", "/items/space-0/similar"]:
        assert chosen not in api.listed(path, n=1000)
        assert len(api.listed(path, n=20)) == 20
    assert f'"{chosen}"' not in api.get("/segments").text
    until(lambda: not any(chosen in own for own in stored(pipeline)), seconds=30)
    assert {len(own) for own in stored(pipeline)} == {pipeline.settings.top_n}

    world.recluster(pipeline)
    assert not any(chosen in own for own in [*stored(pipeline), api.listed(paths[0], n=1000)])

    pipeline.produce(item(chosen, available=True))
    until(lambda: all(chosen in ids(own) for own in pipeline.lists(*holders)), seconds=30)
    assert chosen in api.listed(paths[0], n=20)


@pytest.fixture
def newcomers(pipeline):
    """Two items that nobody has rated: one with a tag, and one without."""
    pipeline.produce(item("new noir", tags=["noir"]), item("untagged"))
    pipeline.settle()
    yield
    pipeline.produce(item("new noir", available=False), item("untagged", available=False))
    pipeline.settle()


@pytest.mark.usefixtures("newcomers")
def test_a_tagged_item_with_no_ratings_reaches_those_who_like_its_tag(pipeline, api):
    def check(lists):
        """Each fan has 10 to 18 items of their genre left, so those fill the top five."""
        for genre, own in zip(USERS.values(), lists, strict=False):
            assert "untagged" not in own[:5]
            if genre == "noir":
                assert "new noir" in takewhile(lambda each: each != "untagged", own)
                assert set(genres(own[: own.index("new noir")])) <= {"noir"}
            else:
                assert "new noir" not in own[:5]

    check([api.listed(f"/users/{user}/recommendations", n=20) for user in USERS])
    world.recluster(pipeline)
    check(stored(pipeline))
