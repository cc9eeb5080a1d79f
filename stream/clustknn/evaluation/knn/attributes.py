"""What is known of users besides their ratings, for the mixed distance."""

from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.sparse import csr_array

from clustknn.datasets.table import UserAttributes
from clustknn.errors import UserError
from clustknn.evaluation.knn.ratings import Floats


class Attributes(NamedTuple):
    """A row for each user of a table. An unknown number is NaN; an unknown category is like no other."""

    numeric: Floats
    codes: NDArray[np.int64]

    @classmethod
    def of(cls, known: UserAttributes, user_ids: NDArray[np.object_]) -> Self:
        row_of = {user: row for row, user in enumerate(known.user_ids)}
        rows = np.array([row_of.get(user, -1) for user in user_ids])
        if (rows < 0).all():
            raise UserError("--measure mixed: none of the users who rate has attributes")
        numeric = np.empty((len(rows), len(known.numeric)))
        for column, numbers in enumerate(known.numeric.values()):
            numeric[:, column] = np.where(rows < 0, np.nan, numbers[rows])
        codes = np.empty((len(rows), len(known.categorical)), np.int64)
        for column, names in enumerate(known.categorical.values()):
            code, unknown = np.unique(names, return_inverse=True)[1], (rows < 0) | (names[rows] == "")
            codes[:, column] = np.where(unknown, -1 - np.arange(len(rows)), code[rows])
        return cls(numeric, codes)

    def observed(self) -> csr_array:
        known = ~np.isnan(self.numeric)
        return csr_array((self.numeric[known], known.nonzero()), shape=known.shape)


def read_attributes(path: Path, categorical: Collection[str] = ()) -> UserAttributes:
    """From a CSV file with a header and the user's id first. Columns of numbers are numeric unless named."""
    try:
        frame = pl.read_csv(path.read_bytes(), infer_schema=False)
    except (OSError, pl.exceptions.PolarsError) as error:
        raise UserError(f"cannot read {path} as CSV in UTF-8: {str(error).splitlines()[0]}") from None
    cells = frame.select(pl.all().fill_null("").str.strip_chars())
    ids, *columns = cells.filter(pl.any_horizontal(pl.all() != "")).get_columns()
    if not columns:
        raise UserError(f"{path} needs a column of user ids, then a comma and a column for each attribute")
    if ids.is_duplicated().any():
        raise UserError(f"{path} has more than one row for the user {ids.filter(ids.is_duplicated())[0]!r}")
    for name in set(categorical) - {column.name for column in columns}:
        raise UserError(f"--categorical: {path} has no attribute {name!r}")

    known = UserAttributes(ids.to_numpy(), {}, {})
    for column in columns:
        numbers = column.cast(pl.Float64, strict=False).to_numpy()
        if column.name not in categorical and (np.isfinite(numbers) | (column == "").to_numpy()).all():
            known.numeric[column.name] = numbers
        else:
            known.categorical[column.name] = column.to_numpy()
    return known
