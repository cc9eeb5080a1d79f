"""MovieLens's layouts, filled with made-up rows; then the real sets, and downloads from a local server."""

import hashlib
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from clustknn.datasets import download
from clustknn.datasets.sources import is_item_file, load, load_catalogue, load_user_attributes
from clustknn.datasets.table import Item
from clustknn.errors import UserError

RATINGS = "1,10,4,900000000\n2,10,5,900000060\n2,20,1,900000120\n"
TITLE = '"Café" Nights, The (1999)'
MOVIES = [Item("10", TITLE, ("Action", "Western")), Item("20", "Blank: Part 2", ())]
MOVIES_DAT = f"10::{TITLE}::Action|Western\n20::Blank: Part 2::(no genres listed)\n"
LAYOUTS = {
    "ml-100k": {
        "u.data": RATINGS.replace(",", "\t"),
        "u.item": f"10|{TITLE}||||0|1{'|0' * 16}|1\n20|Blank: Part 2||||1{'|0' * 18}\n".encode("latin-1"),
        "u.user": "1|25|F|poet|01234\n2|50|M|cook|V5K\n",
    },
    "ml-1m": {
        "ratings.dat": RATINGS.replace(",", "::"),
        "movies.dat": MOVIES_DAT.encode("latin-1"),
        "users.dat": "1::F::25::poet::01234\n2::M::50::cook::V5K\n",
    },
    "ml-10M100K": {"ratings.dat": RATINGS.replace(",", "::"), "movies.dat": MOVIES_DAT, "tags.dat": ""},
    "ml-25m": {
        "ratings.csv": "userId,movieId,rating,timestamp\n" + RATINGS,
        "movies.csv": 'movieId,title,genres\n10,"""Café"" Nights, The (1999)",Action|Western\n'
        "20,Blank: Part 2,(no genres listed)\n",
    },
}


@pytest.fixture
def make(write, tmp_path):
    """A layout as its ratings file, its folder, the folder above that, or a zip."""

    def make(layout, form):
        files = [write(content, f"sets/{layout}/{name}") for name, content in LAYOUTS[layout].items()]
        if form == "zip":
            return shutil.make_archive(tmp_path / layout, "zip", tmp_path / "sets")
        return {"file": files[0], "folder": files[0].parent, "outer folder": tmp_path / "sets"}[form]

    return make


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("form", ["file", "folder", "outer folder", "zip"])
def test_layouts(make, layout, form):
    table = load(make(layout, form))
    assert table.user_ids[table.users].tolist() == ["1", "2", "2"]
    assert table.item_ids[table.items].tolist() == ["10", "10", "20"]
    assert table.ratings.tolist() == [4, 5, 1]
    assert str(table.times[1]) == "1998-07-09T16:01:00.000"
    assert (table.catalogue, table.synthetic) == (MOVIES, False)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_movies_file_is_an_item_file(make, layout):
    path = make(layout, "folder") / list(LAYOUTS[layout])[1]
    assert is_item_file(path)
    assert load_catalogue(path) == MOVIES


@pytest.mark.parametrize(("layout", "form"), [("ml-100k", "folder"), ("ml-1m", "zip")])
def test_user_attributes(make, layout, form):
    ids, numeric, categorical = load_user_attributes(make(layout, form))
    assert (ids.tolist(), numeric["age"].tolist()) == (["1", "2"], [25, 50])
    assert {name: values.tolist() for name, values in categorical.items()} == {
        "gender": ["F", "M"],
        "occupation": ["poet", "cook"],
        "zip_code": ["01234", "V5K"],
    }


def test_sources_without_user_attributes(make):
    for source in ("synthetic", make("ml-25m", "folder")):
        with pytest.raises(UserError, match="has no user attributes"):
            load_user_attributes(source)


def test_somebody_elses_movies_file_is_left_alone(write):
    write("nothing,of,ours\n", "movies.csv")
    assert load(write(RATINGS, "ratings.csv")).catalogue == []


def test_sources_that_cannot_be_read(make, write, tmp_path):
    make("ml-1m", "folder")
    for source, message in [
        (make("ml-100k", "outer folder"), "several sets of ratings"),
        (write("", "other/notes.txt").parent, "holds none of u.data"),
        (write("PK", "cut.zip"), "cannot read .*cut.zip"),
        (tmp_path / "absent.csv", "is not a file or a folder, nor one of ml-100k"),
    ]:
        with pytest.raises(UserError, match=message):
            load(source)


@pytest.mark.parametrize(
    ("name", "counts", "scale"),
    [
        ("ml-100k", (100_000, 943, 1682, 1682), (1, 5)),
        ("ml-1m", (1_000_209, 6040, 3706, 3883), (1, 5)),
        ("ml-latest-small", (100_836, 610, 9724, 9742), (0.5, 5)),
    ],
)
def test_real_sets(movielens, name, counts, scale):
    table = load(movielens(name))
    assert (len(table), len(table.user_ids), len(table.item_ids), len(table.catalogue)) == counts
    assert table.scale == scale
    assert set(table.item_ids) <= {item.item_id for item in table.catalogue}
    assert any("é" in item.title for item in table.catalogue)


class TestDownload:
    @pytest.fixture(autouse=True)
    def server(self, make, tmp_path, monkeypatch):
        self.archive, self.cache = tmp_path / "ml-1m.zip", tmp_path / "cache"
        make("ml-1m", "zip")
        self.md5 = hashlib.md5(self.archive.read_bytes()).hexdigest()
        monkeypatch.setitem(download.CHECKSUMS, "ml-1m", self.md5)
        handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
        with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
            monkeypatch.setenv("CLUSTKNN_MOVIELENS_URL", f"http://127.0.0.1:{server.server_port}")
            monkeypatch.setenv("CLUSTKNN_DATA_DIR", str(self.cache))
            monkeypatch.setenv("no_proxy", "127.0.0.1")
            threading.Thread(target=server.serve_forever, args=[0.01]).start()
            yield
            server.shutdown()

    def test_a_set_is_fetched_once(self):
        steps, size = [], self.archive.stat().st_size
        assert load("ml-1m", progress=lambda *step: steps.append(step)).catalogue == MOVIES
        assert steps[0] == (size, size)
        assert [path.name for path in self.cache.iterdir()] == ["ml-1m"]
        self.archive.unlink()
        assert len(load("ml-1m")) == 3

    def test_a_damaged_download_leaves_nothing(self):
        self.archive.write_bytes(self.archive.read_bytes()[:-1])
        with pytest.raises(UserError, match=f"its MD5 is .*, not {self.md5}"):
            load("ml-1m")
        assert list(self.cache.iterdir()) == []

    def test_an_interrupted_download_leaves_nothing(self):
        def interrupt(done, total):
            raise KeyboardInterrupt

        with pytest.raises(KeyboardInterrupt):
            load("ml-1m", progress=interrupt)
        assert list(self.cache.iterdir()) == []

    def test_a_missing_archive(self):
        with pytest.raises(UserError, match=r"cannot download ml-25m\.zip .*404"):
            load("ml-25m")

    def test_the_changing_set_is_checked_against_its_published_sum(self, write):
        self.archive.rename(self.archive.with_name("ml-latest.zip"))
        write(f"MD5 (ml-latest.zip) = {'0' * 32}\n", "ml-latest.zip.md5")
        with pytest.raises(UserError, match="its MD5 is"):
            load("ml-latest")
        write(f"{self.md5}  ml-latest.zip\n", "ml-latest.zip.md5")
        assert len(load("ml-latest")) == 3
