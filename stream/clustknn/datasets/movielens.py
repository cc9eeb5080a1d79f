"""The files that stand beside MovieLens's ratings: movies and, in the older sets, users.

MovieLens is the work of GroupLens Research (Harper and Konstan, 2015). Each set's README holds its terms.
"""

from itertools import compress

import numpy as np
import polars as pl

from clustknn.datasets.catalogue import read_items
from clustknn.datasets.layout import Layout
from clustknn.datasets.rows import Dialect, File, blocks, fault, folder_of, open_text
from clustknn.datasets.table import Item, UserAttributes
from clustknn.errors import UserError

MOVIES = {"u.data": "u.item", "ratings.dat": "movies.dat", "ratings.csv": "movies.csv"}
"""The ratings file of each layout, and its movies file: 100K; 1M and 10M; 20M and all later sets."""

USERS = {
    "u.user": ("|", ("id", "age", "gender", "occupation", "zip_code")),
    "users.dat": ("::", ("id", "gender", "age", "occupation", "zip_code")),
}

GENRES_100K = (
    *("Action", "Adventure", "Animation", "Children's", "Comedy", "Crime", "Documentary", "Drama", "Fantasy"),
    *("Film-Noir", "Horror", "Musical", "Mystery", "Romance", "Sci-Fi", "Thriller", "War", "Western"),
)


def is_movies_file(file: File) -> bool:
    """Anybody may have a movies.csv, so that one has to show MovieLens's header as well as its name."""
    if file.name not in MOVIES.values() or not file.is_file():
        return False
    with open_text(file, "latin-1") as text:
        return file.name != "movies.csv" or "movieId,title,genres" in text.readline()


def read_movies(file: File, encoding: str | None = None) -> list[Item]:
    if file.name == "u.item":
        rows = _rows(file, encoding or "latin-1", "|", 6 + len(GENRES_100K))["cells"].to_list()
        return [
            Item(row[0], row[1], tuple(compress(GENRES_100K, (flag == "1" for flag in row[6:]))))
            for row in rows
        ]
    if file.name == "movies.csv":
        dialect, start = Dialect(","), 2
    else:  # 10M has the file names of 1M, but is in UTF-8, and alone has tags.
        ten_million = (folder_of(file) / "tags.dat").is_file() or "10m" in folder_of(file).name.lower()
        dialect, start, encoding = (
            Dialect("::", quotes=False),
            1,
            encoding or ("utf-8" if ten_million else "latin-1"),
        )
    return read_items(
        Layout(file, encoding, dialect, start, width=3, columns={"item": 0, "title": 1, "tags": 2})
    )


def read_users(folder: File) -> UserAttributes | None:
    for name, (delimiter, fields) in USERS.items():
        if (file := folder / name).is_file():
            rows = _rows(file, "latin-1", delimiter, len(fields))
            columns = {field: rows["cells"].list.get(at) for at, field in enumerate(fields)}
            ids, ages = columns.pop("id"), columns.pop("age").cast(pl.Float64, strict=False)
            if ages.has_nulls():
                raise fault(file, rows.filter(ages.is_null())["line"][0], "the age is not a number")
            categories = {field: column.to_numpy() for field, column in columns.items()}
            return UserAttributes(ids.to_numpy(), {"age": np.array(ages)}, categories)
    return None


def _rows(file: File, encoding: str, delimiter: str, width: int) -> pl.DataFrame:
    parts = list(blocks(file, encoding, Dialect(delimiter, quotes=False)))
    if not parts:
        raise UserError(f"{file.name} has no rows")
    rows = pl.concat(parts)
    if len(odd := rows.filter(pl.col("cells").list.len() != width)):
        raise fault(file, odd["line"][0], f"MovieLens has {width} columns here, parted by {delimiter}")
    return rows
