"""Delimited text as rows of cells, a block at a time, each row with the number of the line it starts on."""

import csv
import io
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import IO, NamedTuple, cast

import numpy as np
import polars as pl

from clustknn.errors import UserError
from clustknn.progress import OnProgress

File = Path | zipfile.Path

BLOCK = 4_000_000
"""Characters split at a time. Only one block is ever held as text."""

UNIT_SEPARATOR = "\x1f"
"""Stands in for `::`, since the csv module takes a delimiter of one character."""


class Dialect(NamedTuple):
    delimiter: str
    quotes: bool = True
    keep_spaces: bool = False
    guarded: bool = False
    """Whether an apostrophe was put before each id that a spreadsheet would run as a formula."""


class Row(NamedTuple):
    line: int
    cells: list[str]


def fault(file: File, line: int, cause: str) -> UserError:
    return UserError(f"{file.name}, line {line}: {cause}")


def folder_of(file: File) -> File:
    return cast(File, file.parent)  # The type stubs make a zipfile.Path's parent a plain PathLike.


def shown(text: str) -> str:
    """A user's text, fit for a message of one line."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


@contextmanager
def open_text(file: File, encoding: str | None) -> Iterator["io.TextIOWrapper[IO[bytes]]"]:
    encoding = encoding or "utf-8"
    try:
        with io.TextIOWrapper(
            file.open("rb"), "utf-8-sig" if encoding == "utf-8" else encoding, newline=""
        ) as text:
            yield text
    except UnicodeError as error:
        raise UserError(
            f"{file.name} is not {encoding} text ({error}); save it as UTF-8 CSV, "
            "or name its encoding, as in --encoding cp1252 or --encoding utf-16"
        ) from None
    except (OSError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:  # RuntimeError: an encrypted zip
        raise UserError(f"cannot read {file.name}: {error}") from None


def records(lines: Iterable[str], dialect: Dialect, first: int, strict: bool) -> Iterator[tuple[Row, int]]:
    """Each row by the csv module's rules, with the number of the line after it."""
    delimiter = dialect.delimiter.replace("::", UNIT_SEPARATOR)
    replaced = delimiter != dialect.delimiter
    reader = csv.reader(
        (line.replace("::", delimiter) for line in lines) if replaced else lines,
        delimiter=delimiter,
        quoting=csv.QUOTE_MINIMAL if dialect.quotes else csv.QUOTE_NONE,
        skipinitialspace=delimiter == " " or not dialect.keep_spaces,
        strict=strict,
    )
    line = first
    for cells in reader:
        row = Row(line, [cell.replace(delimiter, "::") for cell in cells] if replaced else cells)
        line = first + reader.line_num
        yield row, line


def blocks(
    file: File, encoding: str | None, dialect: Dialect, start: int = 1, progress: OnProgress | None = None
) -> Iterator[pl.DataFrame]:
    """Frames of `line` and `cells`, from line `start` on, without the rows that are blank."""
    size = file.stat().st_size if isinstance(file, Path) else file.root.getinfo(file.at).file_size
    with open_text(file, encoding) as text:
        line = 1 + sum(1 for _ in islice(text, start - 1))
        while lines := text.readlines(BLOCK):
            series = pl.Series(lines)
            if dialect.quotes and series.str.contains('"', literal=True).any():
                block, line = _split_quoted(file, chain(lines, text), dialect, line, line + len(lines))
            else:
                block, line = _split_plain(series, dialect, line), line + len(lines)
            if not dialect.keep_spaces:
                block = block.with_columns(pl.col("cells").list.eval(pl.element().str.strip_chars()))
            yield block.filter(pl.col("cells").list.join("").str.contains(r"\S"))
            if progress:
                progress(text.buffer.tell(), size)


def _split_plain(lines: pl.Series, dialect: Dialect, first: int) -> pl.DataFrame:
    """Without quotes a line is a row, and the whole block is split in one call."""
    lines = lines.str.strip_chars_end("\r\n")
    cells = lines.str.extract_all("[^ ]+") if dialect.delimiter == " " else lines.str.split(dialect.delimiter)
    return pl.DataFrame({"line": np.arange(first, first + len(lines)), "cells": cells})


def _split_quoted(
    file: File, lines: Iterable[str], dialect: Dialect, line: int, stop: int
) -> tuple[pl.DataFrame, int]:
    """Split up to line `stop`, or beyond it to finish a quoted cell. Also give the line to go on from."""
    numbers: list[int] = []
    cells: list[str] = []
    try:
        for row, line in records(lines, dialect, line, strict=True):  # noqa: B020
            numbers += [row.line] * len(row.cells)
            cells += row.cells
            if line >= stop:
                break
    except csv.Error as error:
        cause = (
            f"a quoted cell does not end as it should ({error}); if quotes are plain text, add --no-quotes"
        )
        raise fault(file, line, cause) from None
    flat = pl.DataFrame({"line": numbers, "cells": cells}, {"line": pl.Int64, "cells": pl.String})
    return flat.group_by("line", maintain_order=True).agg("cells"), line
