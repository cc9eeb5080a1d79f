"""A file's layout, worked out from its first rows. What they leave in doubt is refused."""

import csv
import re
from contextlib import suppress
from itertools import islice

from clustknn.datasets.columns import ITEMS, RATINGS, Kind, matches
from clustknn.datasets.layout import Layout
from clustknn.datasets.options import ReadOptions, Role
from clustknn.datasets.rows import Dialect, File, Row, fault, open_text, records, shown
from clustknn.errors import UserError

DELIMITERS = ("\t", "::", ";", ",", "|", " ")
"""In the order of trust: a comma or a space is often part of a value, and a tab hardly ever."""

HEAD_LINES = 200
NUMBER = re.compile(r"[+-]?[.,]?\d[\d.,]*(e[+-]?\d+)?", re.IGNORECASE)
EXPORT = re.compile(
    r"user_id,item_id,rating,timestamp\r?\n.*?,\d{4}-\d\d-\d\dT[\d:]{8}\.\d{3}Z\r?\n", re.DOTALL
)
"""How a file from `clustknn export` begins. Its ids are exact, spaces and all."""


class Head:
    """The first rows of a file, split by each delimiter that it might have."""

    def __init__(self, file: File, options: ReadOptions) -> None:
        self.file, self.options = file, options
        skipped = options.skip_lines or 0
        with open_text(file, options.encoding) as text:
            lines = list(islice(text, skipped, skipped + HEAD_LINES))
        exported = bool(EXPORT.match("".join(lines)))
        self.keep_spaces = exported if options.keep_spaces is None else options.keep_spaces
        delimiters = [options.delimiter] if options.delimiter else DELIMITERS
        self.splits = {delimiter: self._split(lines, delimiter, skipped + 1) for delimiter in delimiters}
        if not any(self.splits.values()):
            raise UserError(f"{file.name} has no rows")

    def holds_items(self) -> bool:
        """Whether it describes items, and has no column of users or ratings."""
        chosen = {role for role, column in self.options.columns.items() if column}
        if chosen - {"item"}:
            return chosen <= ITEMS.names.keys()
        for rows in self.splits.values():
            for row in rows:
                if matches(row.cells, RATINGS, self.options.columns).keys() & {"user", "rating"}:
                    return False
                if {"item"} < matches(row.cells, ITEMS, self.options.columns).keys():
                    return True
        return False

    def layout(self, kind: Kind) -> Layout:
        chosen = self.options.columns
        for role, column in chosen.items():
            if (role not in kind.names) if column else (role in kind.required):
                raise UserError(
                    f"--columns {role}={column}: this file needs {', '.join(kind.required)}, "
                    f"and takes only {', '.join(kind.names)}"
                )
        if self.options.header is not False and (header := self._header(kind)):
            return self._under_header(kind, *header)
        delimiter = max(self.splits, key=lambda each: self._regularity(each, kind))
        rows = self.splits[delimiter]
        if self.options.header:
            return self._under_header(kind, delimiter, rows[0])
        if self.options.header is None and not self._is_data(rows[0]):
            raise self._no_header(kind, delimiter)
        return self._by_position(kind, delimiter)

    def _dialect(self, delimiter: str) -> Dialect:
        return Dialect(delimiter, self.options.quotes, self.keep_spaces)

    def _split(self, lines: list[str], delimiter: str, first: int) -> list[Row]:
        rows = []
        with suppress(csv.Error):  # A wrong delimiter can make one cell of everything.
            for row, _ in records(lines, self._dialect(delimiter), first, strict=False):
                cells = [cell.strip() for cell in row.cells]
                while cells and not cells[-1]:
                    cells.pop()
                rows.append(Row(row.line, cells))
        return [row for row in rows if row.cells]

    def _regularity(self, delimiter: str, kind: Kind) -> tuple[int, int]:
        """How many rows have cells enough; failing that, how many are split at all."""
        widths = [len(row.cells) for row in self.splits[delimiter]]
        return sum(width >= max(2, len(kind.required)) for width in widths), sum(
            width > 1 for width in widths
        )

    def _named(self, row: Row, kind: Kind) -> set[Role]:
        """The roles that a row fills by name, as opposed to a number in --columns."""
        chosen = self.options.columns
        return {role for role in matches(row.cells, kind, chosen) if not chosen.get(role, "").isdecimal()}

    def _header(self, kind: Kind) -> tuple[str, Row] | None:
        for delimiter, rows in self.splits.items():
            for row in rows:
                found = matches(row.cells, kind, self.options.columns)
                complete = len(found) > 1 and found.keys() >= set(kind.required)
                if complete and self._named(row, kind) and not _has_number(row, found.get("rating", [])):
                    return delimiter, row
        return None

    def _is_data(self, row: Row) -> bool:
        """Whether a row has a number where a rating would be, and is not a data frame's 0,1,2."""
        rating = self.options.columns.get("rating", "")
        places = [int(rating) - 1] if rating.isdecimal() else list(range(len(row.cells)))
        numbered = row.cells == [str(at) for at in range(len(row.cells))]
        return len(row.cells) >= 3 and _has_number(row, places) and not numbered

    def _no_header(self, kind: Kind, delimiter: str) -> UserError:
        row = max(self.splits[delimiter], key=lambda row: len(self._named(row, kind)))
        if self._named(row, kind):
            return self._lacking(kind, row)
        example = ",".join(f"{role}=NAME" for role in kind.required)
        return fault(
            self.file,
            row.line,
            f"{_listed(row)} is neither a known header nor plainly data; name the columns with "
            f"--columns {example}, or settle it with --header, --no-header, --skip-lines or --delimiter",
        )

    def _lacking(self, kind: Kind, row: Row) -> UserError:
        missing = self._missing(kind, row)
        cause = f"no {' or '.join(missing)} column among {_listed(row)}"
        return fault(
            self.file,
            row.line,
            f"{cause}; say which with --columns {','.join(f'{role}=NAME' for role in missing)}",
        )

    def _missing(self, kind: Kind, row: Row) -> list[Role]:
        found = matches(row.cells, kind, self.options.columns)
        wanted = [role for role in kind.names if role in kind.required or self.options.columns.get(role)]
        return [role for role in wanted if role not in found]

    def _under_header(self, kind: Kind, delimiter: str, header: Row) -> Layout:
        if self._missing(kind, header):
            raise self._lacking(kind, header)
        found = matches(header.cells, kind, self.options.columns)
        for role, places in found.items():
            if len(places) > 1:
                rivals = " or ".join(f"{shown(header.cells[at])} (column {at + 1})" for at in places)
                raise fault(
                    self.file,
                    header.line,
                    f"the {role} may be {rivals}; choose, as in --columns {role}={places[0] + 1}",
                )
        columns = {role: places[0] for role, places in found.items()}
        notes = ["columns " + ", ".join(f"{role}={shown(header.cells[at])}" for role, at in columns.items())]
        if unused := [name for at, name in enumerate(header.cells) if name and at not in columns.values()]:
            notes[0] += f"; not used: {', '.join(map(shown, unused))}"
        above = [row for row in self.splits[delimiter] if row.line < header.line]
        for row in above:
            if len(row.cells) == len(header.cells) and _has_number(row, found.get("rating", [])):
                cause = f"this looks like data, but the header is on line {header.line}"
                raise fault(self.file, row.line, f"{cause}; --skip-lines {header.line - 1} leaves it out")
        if above:
            notes.append(f"what stands above the header on line {header.line} is taken as a title")
        start = header.line + 1 + sum(name.count("\n") for name in header.cells)
        return Layout(
            self.file,
            self.options.encoding,
            self._dialect(delimiter),
            start,
            len(header.cells),
            columns,
            tuple(notes),
        )

    def _by_position(self, kind: Kind, delimiter: str) -> Layout:
        rows, chosen = self.splits[delimiter], self.options.columns
        width = len(rows[0].cells)
        usual: dict[Role, int] = dict(zip(kind.names, range(width), strict=False))
        example = ",".join(f"{role}={at + 1}" for role, at in usual.items())
        if any(chosen.values()):
            found = matches([""] * width, kind, chosen)
            columns = {role: places[0] for role, places in found.items()}
            doubt = "--columns must number each column" if self._missing(kind, Row(0, [""] * width)) else None
        else:
            columns = {role: at for role, at in usual.items() if role not in chosen}
            doubt = _order_in_doubt(rows, columns, self.options) if kind is RATINGS else None
        if doubt:
            raise fault(
                self.file,
                rows[0].line,
                f"there is no header, and {doubt}; give the order, as in --columns {example}",
            )
        note = "no header; read as --columns " + ",".join(f"{role}={at + 1}" for role, at in columns.items())
        return Layout(
            self.file, self.options.encoding, self._dialect(delimiter), rows[0].line, width, columns, (note,)
        )


def _listed(row: Row) -> str:
    return ", ".join(map(shown, row.cells[:20]))


def _has_number(row: Row, places: list[int]) -> bool:
    return any(NUMBER.fullmatch(cell) for at, cell in enumerate(row.cells) if at in places)


def _order_in_doubt(rows: list[Row], columns: dict[Role, int], options: ReadOptions) -> str | None:
    """What speaks against the usual order: user, item, rating, time."""
    width = len(rows[0].cells)
    if width not in (3, 4):
        return f"there are {width} columns rather than 3 or 4"
    user, item, rating, *rest = zip(*(row.cells for row in rows if len(row.cells) == width), strict=True)
    if any(re.fullmatch(r"-?\d{1,3}[.,]\d{1,2}", cell) for cell in user + item):
        return "a column of ids holds what looks like ratings"
    if not NUMBER.fullmatch(rating[0]):
        return f"column 3 holds {shown(rating[0])}, which is no rating"
    if not options.scale and any(cell.isdecimal() and float(cell) > 100 for cell in rating):
        return "column 3 has numbers that look too large for ratings"
    if "time" in columns and all(re.fullmatch(r"\d{1,2}([.,]\d*)?", cell) for cell in rest[0]):
        return "column 4 has numbers that look too small for times"
    return None
