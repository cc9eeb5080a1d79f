"""A file's layout, worked out from its first rows. What they leave in doubt is refused."""

import csv
import re
from collections.abc import Container, Iterable, Iterator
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
"""How a file from `clustknn export` begins. Its ids keep their spaces, and may be guarded."""


class Head:
    """The first rows of a file, split by each delimiter that it might have."""

    def __init__(self, file: File, options: ReadOptions) -> None:
        self.file, self.options = file, options
        skipped = options.skip_lines or 0
        with open_text(file, options.encoding) as text:
            lines = list(islice(text, skipped, skipped + HEAD_LINES))
        self.exported = bool(EXPORT.match("".join(lines)))
        delimiters = [options.delimiter] if options.delimiter else DELIMITERS
        self.splits = {delimiter: self._split(lines, delimiter, skipped + 1) for delimiter in delimiters}
        if not any(self.splits.values()):
            raise UserError(f"{file.name} has no rows")

    def holds_items(self) -> bool:
        """Whether it describes items, and has no column of users or ratings."""
        chosen = {role for role, column in self.options.columns.items() if column}
        if chosen - {"item"}:
            return chosen <= ITEMS.names.keys()
        for _, row in self._possible_headers():
            if matches(row.cells, RATINGS, self.options.columns).keys() & {"user", "rating"}:
                return False
            if {"item"} < matches(row.cells, ITEMS, self.options.columns).keys():
                return True
        return False

    def layout(self, kind: Kind) -> Layout:
        for role, column in self.options.columns.items():
            if column and role not in kind.names:
                raise UserError(f"--columns: this kind of file has no {role}, only {', '.join(kind.names)}")
            if not column and role in kind.required:
                raise UserError(f"--columns: this kind of file cannot do without its {role}")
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
        keep_spaces = self.exported if self.options.keep_spaces is None else self.options.keep_spaces
        return Dialect(delimiter, self.options.quotes, keep_spaces, guarded=self.exported)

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
        enough = max(2, len(kind.required))
        return sum(width >= enough for width in widths), sum(width > 1 for width in widths)

    def _named(self, row: Row, kind: Kind) -> set[Role]:
        """The roles that a row fills by name, as opposed to a number in --columns."""
        chosen = self.options.columns
        return {role for role in matches(row.cells, kind, chosen) if not chosen.get(role, "").isdecimal()}

    def _possible_headers(self) -> Iterator[tuple[str, Row]]:
        """Rows of several cells. Words parted by spaces are prose if they hold another delimiter."""
        for delimiter, rows in self.splits.items():
            for row in rows:
                prose = delimiter == " " and any(other in "".join(row.cells) for other in DELIMITERS[:-1])
                if len(row.cells) > 1 and not prose:
                    yield delimiter, row

    def _header(self, kind: Kind) -> tuple[str, Row] | None:
        for delimiter, row in self._possible_headers():
            found = matches(row.cells, kind, self.options.columns)
            complete = len(found) > 1 and found.keys() >= set(kind.required)
            if complete and self._named(row, kind) and not _has_number(row, found.get("rating", [])):
                return delimiter, row
        return None

    def _is_data(self, row: Row) -> bool:
        """Whether a row has a number where a rating would be, and is not a data frame's 0,1,2."""
        columns = range(len(row.cells))
        places = matches([""] * len(columns), RATINGS, self.options.columns).get("rating", columns)
        return len(columns) >= 3 and _has_number(row, places) and row.cells != list(map(str, columns))

    def _no_header(self, kind: Kind, delimiter: str) -> UserError:
        row = max(self.splits[delimiter], key=lambda row: len(self._named(row, kind)))
        if len(row.cells) > 1 and self._named(row, kind):
            return self._lacking(kind, row)
        cause = f"{_listed(row)} is neither a known header nor plainly data"
        others = "or settle it with --header, --no-header, --skip-lines or --delimiter"
        return fault(
            self.file, row.line, f"{cause}; name the columns with {_naming(kind.required)}, {others}"
        )

    def _lacking(self, kind: Kind, row: Row) -> UserError:
        missing = self._missing(kind, row)
        cause = f"no {' or '.join(missing)} column among {_listed(row)}"
        return fault(self.file, row.line, f"{cause}; say which with {_naming(missing)}")

    def _missing(self, kind: Kind, row: Row) -> list[Role]:
        found = matches(row.cells, kind, self.options.columns)
        wanted = [role for role in kind.names if role in kind.required or self.options.columns.get(role)]
        return [role for role in wanted if role not in found]

    def _under_header(self, kind: Kind, delimiter: str, header: Row) -> Layout:
        columns = self._columns(kind, header)
        note = "columns " + ", ".join(f"{role}={shown(header.cells[at])}" for role, at in columns.items())
        if unused := [name for at, name in enumerate(header.cells) if name and at not in columns.values()]:
            note += f"; not used: {', '.join(map(shown, unused))}"
        notes = (note, *self._title_notes(delimiter, header, columns))
        start = header.line + 1 + sum(name.count("\n") for name in header.cells)
        dialect = self._dialect(delimiter)
        return Layout(self.file, self.options.encoding, dialect, start, len(header.cells), columns, notes)

    def _columns(self, kind: Kind, header: Row) -> dict[Role, int]:
        if self._missing(kind, header):
            raise self._lacking(kind, header)
        found = matches(header.cells, kind, self.options.columns)
        for role, places in found.items():
            if len(places) > 1:
                rivals = " or ".join(f"{shown(header.cells[at])} (column {at + 1})" for at in places)
                cause = f"the {role} may be {rivals}; choose, as in {_numbering({role: places[0]})}"
                raise fault(self.file, header.line, cause)
        return {role: places[0] for role, places in found.items()}

    def _title_notes(self, delimiter: str, header: Row, columns: dict[Role, int]) -> list[str]:
        """Own up to passing over what stands above the header, which must not look like a rating."""
        above = [row for row in self.splits[delimiter] if row.line < header.line]
        for row in above:
            if len(row.cells) == len(header.cells) and _has_number(row, [columns.get("rating")]):
                cause = f"this looks like data, but the header is on line {header.line}"
                raise fault(self.file, row.line, f"{cause}; --skip-lines {header.line - 1} leaves it out")
        return [f"what stands above the header on line {header.line} is taken as a title"] if above else []

    def _by_position(self, kind: Kind, delimiter: str) -> Layout:
        rows, chosen = self.splits[delimiter], self.options.columns
        start, width = rows[0].line, len(rows[0].cells)
        usual = dict(zip(kind.names, range(max(width, len(kind.required))), strict=False))
        if any(chosen.values()):
            nameless = Row(start, [""] * width)
            columns = {role: places[0] for role, places in matches(nameless.cells, kind, chosen).items()}
            doubt = "--columns must number each column" if self._missing(kind, nameless) else None
        else:
            columns = {role: at for role, at in usual.items() if role not in chosen}
            doubt = _order_in_doubt(rows, columns, self.options) if kind is RATINGS else None
        if doubt:
            cause = f"there is no header, and {doubt}; give the order, as in {_numbering(usual)}"
            raise fault(self.file, start, cause)
        notes = (f"no header; read as {_numbering(columns)}",)
        return Layout(
            self.file, self.options.encoding, self._dialect(delimiter), start, width, columns, notes
        )


def _naming(roles: Iterable[Role]) -> str:
    return "--columns " + ",".join(f"{role}=NAME" for role in roles)


def _numbering(columns: dict[Role, int]) -> str:
    return "--columns " + ",".join(f"{role}={at + 1}" for role, at in columns.items())


def _listed(row: Row) -> str:
    return ", ".join(map(shown, row.cells[:20]))


def _has_number(row: Row, places: Container[int | None]) -> bool:
    return any(NUMBER.fullmatch(cell) for at, cell in enumerate(row.cells) if at in places)


def _order_in_doubt(rows: list[Row], columns: dict[Role, int], options: ReadOptions) -> str | None:
    """What speaks against the usual order: user, item, rating, time."""
    width = len(rows[0].cells)
    if width not in (3, 4):
        return f"there are {width} columns rather than 3 or 4"
    user, item, rating, *rest = zip(*(row.cells for row in rows if len(row.cells) == width), strict=True)
    if any(re.fullmatch(r"-?\d{1,3}[.,]\d{1,2}", cell) for cell in user + item):
        return "a column of ids holds what looks like ratings"
    if sum(bool(NUMBER.fullmatch(cell)) for cell in rating) < len(rating) / 2:
        return "column 3 does not hold numbers"
    if not options.scale and any(cell.isdecimal() and float(cell) > 100 for cell in rating):
        return "column 3 has numbers that look too large for ratings"
    if "time" in columns and all(re.fullmatch(r"\d{1,2}([.,]\d*)?", cell) for cell in rest[0]):
        return "column 4 has numbers that look too small for times"
    return None
