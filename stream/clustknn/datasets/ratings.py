"""A file of ratings, held to the rules of events. One bad row refuses the file, so none is ever dropped."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl
from numpy.typing import NDArray

from clustknn.datasets.layout import Layout
from clustknn.datasets.options import ReadOptions
from clustknn.datasets.readings import Parser, Readings, Rules, lenient_numbers, numbers
from clustknn.datasets.table import RatingTable
from clustknn.datasets.times import time_rules
from clustknn.errors import UserError
from clustknn.limits import ID_BYTES
from clustknn.progress import OnProgress
from clustknn.scale import LARGEST_RATING, Scale


def read_ratings(layout: Layout, options: ReadOptions, progress: OnProgress | None = None) -> RatingTable:
    users, items = _Ids(), _Ids()
    ratings = Readings(layout.file, _rating_rules(layout, options))
    times = Readings(layout.file, time_rules(options)) if "time" in layout.columns else None
    last, left_out = None, 0
    for rows in layout.read(progress):
        block = _rated(rows, options.not_rated)
        left_out += len(rows) - len(block)
        if not len(block):
            continue
        users.add(checked_ids(layout, block, "user"))
        items.add(checked_ids(layout, block, "item"))
        ratings.add(block)
        if times:
            times.add(block)
        last = block.tail(1)
    if last is None:
        raise UserError(f"{layout.file.name} has no ratings")
    values = ratings.settle()
    _refuse_totals(layout, last, values)
    table = RatingTable(
        name=layout.file.name,
        user_ids=users.names(),
        item_ids=items.names(),
        users=users.codes(),
        items=items.codes(),
        ratings=values,
        times=times.settle().astype(np.int64).view("datetime64[ms]") if times else None,
        scale=options.scale or Scale(float(values.min()), float(values.max())),
    )
    omitted = [f"rows left out as not rated: {left_out:,}"] if options.not_rated else []
    return replace(
        table, notes=(*layout.notes, *omitted, *_id_notes(table), *_time_notes(table, last, options))
    )


def checked_ids(layout: Layout, block: pl.DataFrame, role: str) -> pl.Series:
    size = pl.col(role).str.len_bytes()
    layout.refuse(block.filter(size == 0), f"the row has no {role} id; mend or remove it")
    layout.refuse(block.filter(size > ID_BYTES), f"the {role} id is longer than {ID_BYTES} bytes")
    return block[role]


class _Ids:
    """Numbers ids in the order of their first appearance."""

    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}
        self._parts: list[NDArray[np.int32]] = []

    def add(self, ids: pl.Series) -> None:
        distinct = ids.unique(maintain_order=True)
        known = [self._numbers.setdefault(name, len(self._numbers)) for name in distinct.to_list()]
        self._parts.append(ids.replace_strict(distinct, known, return_dtype=pl.Int32).to_numpy())

    def names(self) -> NDArray[np.object_]:
        return np.array(list(self._numbers), object)

    def codes(self) -> NDArray[np.int32]:
        parts, self._parts = self._parts, []
        return np.concatenate(parts)


def _rated(rows: pl.DataFrame, markers: tuple[str, ...]) -> pl.DataFrame:
    """Without the rows whose rating is one of the markers, as text or as a number: 99 covers 99.00."""
    if not markers:
        return rows
    marked = lenient_numbers(rows["rating"]).is_in(lenient_numbers(pl.Series(markers)).drop_nulls().to_list())
    return rows.filter(~(rows["rating"].is_in(markers) | marked.fill_null(False)))


def _rating_rules(layout: Layout, options: ReadOptions) -> Rules:
    # Where commas part the columns, nobody writes a thousand as 1.000.
    thousands = layout.dialect.delimiter != "," or options.decimal == "comma"
    ways: dict[str, Parser] = {
        "point": partial(_rating, mark=".", thousands=True),
        "comma": partial(_rating, mark=",", thousands=thousands),
    }
    low, high = options.scale or (-LARGEST_RATING, LARGEST_RATING)
    return Rules(
        role="rating",
        flag="--decimal",
        ways={options.decimal: ways[options.decimal]} if options.decimal else ways,
        low=low,
        high=high,
        unreadable="is not a number, or has another decimal mark than the rest; "
        "if it stands for no rating, name it with --not-rated",
        outside=f"is off the scale {options.scale} (--scale)" if options.scale else f"is beyond ±{high:,}",
    )


def _rating(texts: pl.Series, mark: str, thousands: bool) -> pl.Series:
    return numbers(texts, mark, thousands).round(3)


def _refuse_totals(layout: Layout, last: pl.DataFrame, ratings: NDArray[np.float64]) -> None:
    labelled = any(re.fullmatch(r"(?i)(grand )?(totals?|sum):?", last[role][0]) for role in ("user", "item"))
    if labelled and np.isclose(ratings[-1], ratings[:-1].sum()):
        layout.refuse(last, "this is a row of totals, not a rating; remove it")


def _id_notes(table: RatingTable) -> Iterator[str]:
    """Warn of ids that a spreadsheet has dressed as numbers: 12.0, 1,031 or 9.78E+12."""
    dressed = re.compile(r"\d+\.0+|\d{1,3}(,\d{3})+|\d(\.\d+)?[Ee]\+\d+")
    for role, ids in (("user", table.user_ids), ("item", table.item_ids)):
        if example := next(filter(dressed.fullmatch, ids), None):
            yield f"ids are kept as text, so the {role} {example!r} will not match its plain number"


def _time_notes(table: RatingTable, last: pl.DataFrame, options: ReadOptions) -> Iterator[str]:
    if table.times is None:
        yield "no times, so the order of the rows is the order of events"
    elif table.times.min() < np.datetime64("1971"):
        yield "some times fall in 1970; if they are not epoch seconds, --date-format names their form"
    elif not re.fullmatch(r"[\d.]+|.*:.*(Z|UTC|[+-][\d:]+)", last["time"][0]):
        yield f"times that name no zone are taken as {options.timezone} (--timezone)"
