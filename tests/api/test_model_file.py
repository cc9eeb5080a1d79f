"""`clustknn export-model` and `clustknn segments`, from Redis and from a file."""

import csv
import io
import json
import zipfile

import numpy as np
import pytest
from typer.testing import CliRunner

from clustknn import Recommender
from clustknn.errors import UserError
from clustknn.ids import key_of
from clustknn_services import connect
from clustknn_services.cli.app import app
from tests.api import world
from tests.api.world import FAN, RATINGS, USERS, genres, ids, ids_of, succeeded
from tests.pipeline.harness import Pipeline

VISITOR = {"space-1": 5, "space-2": 4, "farce-1": 1}


def command(pipeline, *arguments):
    done = CliRunner().invoke(
        app, list(map(str, arguments)), env=pipeline.environment(), catch_exceptions=False
    )
    assert done.exit_code == 0, done.output
    return done.stdout


def contents(path):
    """All the bytes in a file, with every layer of packing undone."""
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    arrays = np.load(io.BytesIO(members.pop("snapshot")))
    return b"".join([*members.values(), *(array.tobytes() for array in arrays.values())])


def traces(path):
    """The users whose id or key is in the file."""
    data = contents(path)
    return {user for user in USERS if user.encode() in data or np.int64(key_of(user)).tobytes() in data}


@pytest.fixture
def source(tmp_path):
    with (tmp_path / "ratings.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("user_id", "item_id", "rating", "timestamp"), *RATINGS])
    return tmp_path / "ratings.csv"


@pytest.fixture
def serverless(tmp_path):
    return Pipeline("unused.invalid:1", f"unix://{tmp_path}/no-redis-here", tmp_path, clusters=9)


def test_the_file_from_redis_names_no_user_and_serves_a_visitor_as_the_api_does(pipeline, api, tmp_path):
    file = tmp_path / "shop.model"
    assert json.loads(command(pipeline, "export-model", file, "--json"))["bytes"] == file.stat().st_size
    assert zipfile.ZipFile(file).namelist() == ["snapshot", "manifest.json"]
    assert traces(file) == set()
    handheld = Recommender.load(file)
    live = succeeded(api.post("/recommendations", json={"ratings": VISITOR}))
    assert ids_of(handheld.recommend_for(VISITOR)) == ids(live)
    assert (handheld.ratings(FAN), handheld.fallback(FAN)) == ({}, "unknown_user")
    with pytest.raises(ValueError, match="has no profiles"):
        handheld.rate(FAN, "noir-1", 5)


def test_the_search_for_users_finds_them_in_a_full_save(rec, tmp_path):
    rec.save(tmp_path / "whole")
    assert traces(tmp_path / "whole") == USERS.keys()


def test_the_file_holds_no_cluster_whose_sums_are_a_few_peoples_profiles(tmp_path):
    learner = world.with_loner(clusters=30)
    learner.save(tmp_path / "model", profiles=False)
    sizes = learner.model.cluster_sizes()
    assert sizes.min() < 5
    summed = Recommender.load(tmp_path / "model").model.to_arrays()["cell_cluster"]
    assert len(set(summed.tolist())) == (sizes >= 5).sum()


def test_a_file_made_from_a_source_needs_no_servers(serverless, source, tmp_path):
    command(serverless, "export-model", tmp_path / "model", "--from", source)
    assert traces(tmp_path / "model") == set()
    assert genres(ids_of(Recommender.load(tmp_path / "model").recommend_for(VISITOR, 5))) == ["space"] * 5
    with pytest.raises(UserError, match="is the source"):
        command(serverless, "export-model", source, "--from", source)


def test_segments_from_redis_are_the_apis(pipeline, api):
    world.recluster(pipeline)
    segments = api.answer("/segments")["segments"]
    assert json.loads(command(pipeline, "segments", "--json"))["segments"] == segments
    shown = next(each for each in segments if each["tags"] and each["items"])
    heading = f"Segment {shown['segment']}: {shown['size']} users ({', '.join(shown['tags'])})"
    assert f"{heading}\n    {shown['items'][0]['title']}\n" in command(pipeline, "segments")


def test_segments_from_a_source_account_for_every_user(serverless, source):
    found = json.loads(command(serverless, "segments", "--from", source, "--clusters", 30, "--json"))
    assert (
        0 < found["users_in_small_clusters"] == len(USERS) - sum(each["size"] for each in found["segments"])
    )
    assert all(len(set(genres(ids(each)))) == 1 for each in found["segments"])


@pytest.mark.parametrize("arguments", [["segments"], ["export-model", "unwritten"]])
def test_before_the_first_snapshot_it_says_what_to_run(redis_server, tmp_path, arguments):
    empty = Pipeline("unused.invalid:1", redis_server.url, tmp_path)
    with connect.store(empty.settings, create=True), pytest.raises(UserError, match="recluster --once"):
        command(empty, *arguments)
