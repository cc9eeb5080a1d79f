"""Backups, saved recommenders and exports."""

import csv
import json
import os
import zipfile

import pytest

from clustknn import Recommender
from clustknn.datasets.sources import load
from clustknn.engine import archive, scan
from clustknn.engine.backup import back_up, restore
from clustknn.engine.export import export
from clustknn.engine.verify import verify
from clustknn.errors import UserError
from clustknn.store.memory import MemoryStore
from clustknn.store.redis.namespace import NoNamespace, Topic
from clustknn.store.redis.store import lowest
from tests.engine.rig import SETTINGS, apply, crowd, describe, forget, rate, stored_ratings, unrate

EVENTS = [*crowd(), unrate("u0", "i0", 999), forget("u1", 999), describe("i2", title="Two", available=False)]


@pytest.fixture
def backup(redis_store, tmp_path):
    apply(redis_store, EVENTS)
    redis_store.move_offsets("x", {0: 7, 3: 9})
    redis_store.namespace.note_resent(["x/0/5"])
    redis_store.namespace.bind(Topic(name="ratings", id="x"))
    back_up(redis_store, SETTINGS, tmp_path / "backup")
    return tmp_path / "backup"


def test_a_restore_has_the_profiles_markers_catalogue_and_offsets(redis_stores, redis_store, backup):
    with archive.read(backup) as source:
        restored = restore(namespace := redis_stores.namespace(), source, SETTINGS)
    apply(restored, [rate("u0", "i0", 5, 5), rate("u1", "i9", 5, 5)])
    assert stored_ratings(restored) == stored_ratings(redis_store)
    assert scan.catalogue(restored) == scan.catalogue(redis_store)
    assert (restored.offsets(), namespace.topic()) == (redis_store.offsets(), redis_store.namespace.topic())
    assert verify(restored, SETTINGS) == verify(redis_store, SETTINGS)
    assert (lowest(restored.offsets()), namespace.resent_letters()) == ({0: 7, 3: 9}, {"x/0/5"})
    assert not namespace.existing().closed


def test_a_restore_needs_an_empty_namespace(redis_store, backup):
    with archive.read(backup) as source, pytest.raises(UserError, match="not empty"):
        restore(redis_store.namespace, source, SETTINGS)


def test_a_restore_that_is_cut_short_leaves_the_namespace_closed(redis_stores, backup):
    def interrupt(*_):
        raise KeyboardInterrupt

    with archive.read(backup) as source, pytest.raises(KeyboardInterrupt):
        restore(namespace := redis_stores.namespace(), source, SETTINGS, interrupt)
    with pytest.raises(NoNamespace, match="reset --yes"):
        namespace.existing()


@pytest.mark.parametrize("write", [export, lambda store, *rest: back_up(store, SETTINGS, *rest)])
def test_a_reset_during_an_export_or_a_backup_leaves_no_file(redis_store, tmp_path, write):
    apply(redis_store, EVENTS)
    with pytest.raises(NoNamespace):
        write(redis_store, tmp_path / "file", lambda *_: redis_store.namespace.delete())
    assert list(tmp_path.iterdir()) == []


def test_a_link_is_written_through_and_a_pipe_is_refused(tmp_path):
    (tmp_path / "link").symlink_to("target")
    export(MemoryStore(), tmp_path / "link")
    assert (tmp_path / "target").read_text().startswith("user_id")
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(UserError, match="not an ordinary file"):
        export(MemoryStore(), tmp_path / "pipe")


def test_a_backup_opens_as_a_recommender(redis_store, backup):
    expected = {
        item: value for (user, item), (value, _) in stored_ratings(redis_store).items() if user == "u2"
    }
    assert Recommender.load(backup).ratings("u2") == expected


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    table, path = load("synthetic"), tmp_path_factory.mktemp("saved") / "model"
    rec = Recommender(table.scale, clusters=10, recluster_interval=float("inf"))
    columns = table.user_ids[table.users], table.item_ids[table.items], table.ratings, table.times
    for rows in slice(3000), slice(3000, 3200):
        rec.rate_many(*(column[rows] for column in columns))
    rec.describe(table.item_ids[0], available=False)
    rec.save(path)
    return rec, path, [column[3200:4000] for column in columns]


def test_a_loaded_recommender_answers_and_learns_as_the_original(saved):
    rec, path, more = saved
    loaded, users = Recommender.load(path), list(dict.fromkeys(more[0]))
    for _ in range(2):
        for ours, theirs in zip(loaded.recommend_many(users), rec.recommend_many(users), strict=True):
            assert [each.item_id for each in ours] == [each.item_id for each in theirs]
        assert loaded.predict_many(*more[:2]) == pytest.approx(rec.predict_many(*more[:2]), abs=1e-4)
        loaded.rate_many(*more)
        rec.rate_many(*more)


def test_a_cut_off_or_damaged_file_is_refused_or_reads_the_same(saved, tmp_path):
    whole, path = saved[1].read_bytes(), tmp_path / "copy"
    for length in 0, 10, len(whole) // 2, len(whole) - 1:
        path.write_bytes(whole[:length])
        with pytest.raises(UserError, match="cut off or damaged"):
            Recommender.load(path)

    def contents(file):
        with archive.read(file) as source:
            source.fill(store := MemoryStore())
            return source.manifest, source.snapshot(), store.profiles(store.users()).packed

    expected, refused = contents(saved[1]), 0
    for at in [*range(0, len(whole), len(whole) // 40), *range(len(whole) - 250, len(whole), 3)]:
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 0x11]) + whole[at + 1 :])
        try:
            assert contents(path) == expected
        except UserError:
            refused += 1
    assert refused >= 40


def test_a_file_from_a_newer_release_says_so(tmp_path):
    with zipfile.ZipFile(tmp_path / "new", "w") as file:
        file.writestr("manifest.json", json.dumps({"format": archive.FORMAT + 1}))
    with pytest.raises(UserError, match="newer release"):
        Recommender.load(tmp_path / "new")


def test_a_failed_save_leaves_the_earlier_file(saved, tmp_path, monkeypatch):
    (path := tmp_path / "model").write_text("earlier")
    monkeypatch.setattr(scan, "catalogue", lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        saved[0].save(path)
    assert (path.read_text(), list(tmp_path.iterdir())) == ("earlier", [path])


def test_an_export_holds_no_formula_and_reads_back_the_same(tmp_path):
    ids = ["=cmd()", "+1", "@a", "-x", "-5", "'=quoted", "'plain", 'a,"b"', "line\nbreak", "007", "日本"]
    apply(store := MemoryStore(), [rate(each, each, 2.125, 123) for each in ids] + [rate(1, 1, 5)])
    path = tmp_path / "out.csv"
    assert export(store, path) == len(ids) + 1
    with path.open(newline="", encoding="utf-8") as file:
        assert {row[0] for row in csv.reader(file) if row[0][0] in "=+-@"} == {"-5"}
    table = load(str(path))
    pairs = zip(table.user_ids[table.users], table.item_ids[table.items], strict=True)
    values = zip(table.ratings.tolist(), table.times.astype("int64").tolist(), strict=True)
    assert dict(zip(pairs, values, strict=True)) == stored_ratings(store)
