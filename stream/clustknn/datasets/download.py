"""MovieLens by name. A set is fetched once, and appears in the data folder whole or not at all."""

import hashlib
import os
import re
import shutil
import zipfile
from http.client import HTTPException
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from urllib.request import urlopen

from platformdirs import user_cache_path

from clustknn.datasets.movielens import MOVIES, USERS
from clustknn.errors import UserError
from clustknn.progress import OnProgress

GROUPLENS = "https://files.grouplens.org/datasets/movielens"
TIMEOUT = 20

CHECKSUMS: dict[str, str | None] = {
    "ml-100k": "0e33842e24a9c977be4e0107933c0723",
    "ml-1m": "c4d9eecfca2ab87c1945afe126590906",
    "ml-10m": "ce571fd55effeba0271552578f2648bd",
    "ml-20m": "cd245b17a1ae2cc31bb14903e1204af3",
    "ml-25m": "6b51fb2759a8657d3bfcbfc42b592ada",
    "ml-32m": "d472be332d4daa821edc399621853b57",
    "ml-latest-small": "31a303aabbc519bd33d025e44d6c2570",
    "ml-latest": None,
}
"""The MD5 of each archive. ml-latest is replaced now and then, so its sum is read from the file beside it."""


def data_dir() -> Path:
    return Path(os.environ.get("CLUSTKNN_DATA_DIR") or user_cache_path("clustknn")).expanduser()


def fetch(name: str, progress: OnProgress | None = None) -> Path:
    """The folder of a MovieLens set, which is downloaded first if it is not there."""
    folder = data_dir() / name
    if folder.is_dir():
        return folder
    url = f"{(os.environ.get('CLUSTKNN_MOVIELENS_URL') or GROUPLENS).rstrip('/')}/{name}.zip"
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=f".{name}-", dir=folder.parent) as scratch:
            archive, unpacked = Path(scratch, "archive.zip"), Path(scratch, name)
            expected = CHECKSUMS[name] or _published_checksum(url)
            if (found := _download(url, archive, progress)) != expected:
                raise ValueError(f"its MD5 is {found}, not {expected}, so it is cut short or has changed")
            _unpack(archive, unpacked)
            unpacked.rename(folder)
    except (OSError, HTTPException, ValueError, zipfile.BadZipFile) as error:
        if not folder.is_dir():  # Another process may have got there first.
            raise UserError(
                f"cannot download {name}.zip into {folder.parent} (CLUSTKNN_DATA_DIR): {error}; "
                f"try again, or get it from {GROUPLENS}/{name}.zip and give its path"
            ) from None
    return folder


def _published_checksum(url: str) -> str:
    with urlopen(f"{url}.md5", timeout=TIMEOUT) as response:
        found = re.search(rb"\b[0-9a-f]{32}\b", response.read(1000).lower())
    if not found:
        raise ValueError("the .md5 file beside it holds no checksum")
    return found[0].decode()


def _download(url: str, target: Path, progress: OnProgress | None) -> str:
    """Save the URL's content, and give its MD5."""
    digest = hashlib.md5(usedforsecurity=False)
    with urlopen(url, timeout=TIMEOUT) as response, target.open("wb") as file:
        total = int(response.headers.get("Content-Length", 0))
        while chunk := response.read(1 << 18):
            file.write(chunk)
            digest.update(chunk)
            if progress and total:
                progress(file.tell(), total)
    return digest.hexdigest()


def _unpack(archive: Path, folder: Path) -> None:
    """Keep the files that we read, and the README with its terms. Paths inside the archive are not used."""
    folder.mkdir()
    with zipfile.ZipFile(archive) as members:
        for member in members.namelist():
            name = PurePosixPath(member).name
            if name in {*MOVIES, *MOVIES.values(), *USERS, "README", "README.txt", "README.html"}:
                with members.open(member) as packed, (folder / name).open("wb") as file:
                    shutil.copyfileobj(packed, file)
