"""From a SOURCE, as the commands take it, to its ratings, its items or its users."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from clustknn.datasets import download, movielens, synthetic
from clustknn.datasets.catalogue import read_items
from clustknn.datasets.columns import ITEMS, RATINGS
from clustknn.datasets.head import Head
from clustknn.datasets.options import DEFAULTS, ReadOptions
from clustknn.datasets.ratings import read_ratings
from clustknn.datasets.rows import File, folder_of
from clustknn.datasets.table import Item, RatingTable, UserAttributes
from clustknn.errors import UserError
from clustknn.progress import OnProgress


def load(
    source: str | Path,
    options: ReadOptions = DEFAULTS,
    progress: OnProgress | None = None,
    *,
    allow_items: bool = False,
) -> RatingTable:
    """Read a ratings file, a MovieLens folder, zip or name, or the name of a synthetic stream.

    An item file is refused, unless `allow_items` is set: it then gives a catalogue and no ratings.
    """
    if isinstance(source, str) and source in synthetic.STREAMS:
        return _synthetic(source, options)
    name = Path(source).resolve().name
    with _opened(source, progress) as file:
        if _holds_items(file, options):
            if not allow_items:
                raise UserError(
                    f"{name} describes items and has no ratings; if it does have some, "
                    "name their columns with --columns user=NAME,item=NAME,rating=NAME"
                )
            return RatingTable.of_items(name, _items(file, options))
        table = read_ratings(Head(file, options).layout(RATINGS), options, progress)
        return replace(table, name=name, catalogue=_movies_beside(file, options))


def is_item_file(source: str | Path, options: ReadOptions = DEFAULTS) -> bool:
    """Whether the source's header shows that it describes items, and holds no ratings."""
    if not Path(source).is_file():
        return False
    with _opened(source) as file:
        return _holds_items(file, options)


def load_catalogue(source: str | Path, options: ReadOptions = DEFAULTS) -> list[Item]:
    """Read an item file."""
    with _opened(source) as file:
        return _items(file, options)


def load_user_attributes(source: str | Path) -> UserAttributes:
    """Read the age, gender, occupation and zip code of the users of MovieLens 100K or 1M."""
    if source not in synthetic.STREAMS:
        with _opened(source) as file:
            if attributes := movielens.read_users(folder_of(file)):
                return attributes
    raise UserError(f"{source} has no user attributes: they come in a u.user or users.dat beside the ratings")


def _synthetic(name: str, options: ReadOptions) -> RatingTable:
    for option, value in options:
        if option != "scale" and value != getattr(DEFAULTS, option):
            raise UserError(f"--{option.replace('_', '-')} is for files, and {name} is generated")
    users, items, ratings, habits = synthetic.STREAMS[name]
    table = synthetic.generate(users, items, ratings, habits=habits)
    scale = options.scale or table.scale
    if scale.low > table.scale.low or scale.high < table.scale.high:
        raise UserError(
            f"{name} has ratings on the scale {table.scale}, some of which are off {scale} (--scale)"
        )
    return replace(table, name=name, scale=scale)


@contextmanager
def _opened(source: str | Path, progress: OnProgress | None = None) -> Iterator[File]:
    """The one file to read for a source. An archive stays open for as long as it is in use."""
    path = Path(source)
    try:
        if source in download.CHECKSUMS and not path.exists():
            path = download.fetch(str(source), progress)
        if path.is_dir():
            yield _ratings_among([*path.glob("*"), *path.glob("*/*")], path)
        elif not path.is_file():
            names = ", ".join([*download.CHECKSUMS, *synthetic.STREAMS])
            raise UserError(f"{source} is not a file or a folder, nor one of {names}")
        elif path.suffix.lower() == ".zip":
            with zipfile.ZipFile(path) as archive:
                members = [name for name in archive.namelist() if not name.startswith("__MACOSX/")]
                files: list[File] = [
                    zipfile.Path(archive, name) for name in members if not name.endswith("/")
                ]
                yield files[0] if len(files) == 1 else _ratings_among(files, path)
        else:
            yield path
    except (OSError, zipfile.BadZipFile) as error:
        raise UserError(f"cannot read {source}: {error}") from None


def _ratings_among(files: list[File], place: Path) -> File:
    """The MovieLens ratings file that lies least deep."""
    found = [file for file in files if file.name in movielens.MOVIES]
    if not found:
        raise UserError(f"{place} holds none of {', '.join(movielens.MOVIES)}; give the ratings file itself")
    depth = min(len(Path(str(file)).parts) for file in found)
    found = [file for file in found if len(Path(str(file)).parts) == depth]
    if len(found) > 1:
        raise UserError(
            f"{place} holds several sets of ratings ({', '.join(sorted(map(str, found)))}); give one"
        )
    return found[0]


def _holds_items(file: File, options: ReadOptions) -> bool:
    return movielens.is_movies_file(file) or Head(file, options).holds_items()


def _items(file: File, options: ReadOptions) -> list[Item]:
    if movielens.is_movies_file(file) and not options.columns:
        return movielens.read_movies(file, options.encoding)
    return read_items(Head(file, options).layout(ITEMS))


def _movies_beside(ratings: File, options: ReadOptions) -> list[Item]:
    name = movielens.MOVIES.get(ratings.name)
    if name and movielens.is_movies_file(folder_of(ratings) / name):
        return movielens.read_movies(folder_of(ratings) / name, options.encoding)
    return []
