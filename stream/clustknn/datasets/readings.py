"""A column that can be read in several ways, such as 1.234 or 01/02/2024.

Every way is tried on every row. One that fails on any row is out, so a single 4.5 or 31/01/2024 settles the
whole file. If two ways last to the end and differ, the file is ambiguous.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from clustknn.datasets.rows import File, fault, shown

Parser = Callable[[pl.Series], pl.Series]
"""From text to Float64, with null for what it cannot read."""


@dataclass(frozen=True)
class Rules:
    """What a column's values must be, and what to say of one that is not."""

    role: str
    flag: str
    ways: Mapping[str, Parser]
    low: float
    high: float
    unreadable: str
    outside: str


class Readings:
    def __init__(self, file: File, rules: Rules) -> None:
        self.file, self.rules = file, rules
        self.parts: dict[str, list[NDArray[np.float64]]] = {way: [] for way in rules.ways}
        self.disputes: dict[tuple[str, str], tuple[int, str]] = {}
        """For two ways, the first line and text that they read differently."""

    def add(self, block: pl.DataFrame) -> None:
        lines, texts = block["line"], block[self.rules.role]
        values = {way: self._parse(way, texts) for way in self.parts}
        reach = {way: self._reach(numbers) for way, numbers in values.items()}
        row = max(reach.values())
        if row < len(block):
            readable = any(np.isfinite(values[way][row]) for way in values if reach[way] == row)
            raise fault(self.file, lines[row], self._cause(texts[row], readable))
        self.parts = {way: parts for way, parts in self.parts.items() if reach[way] == row}
        for position, way in enumerate(self.parts):
            for other in list(self.parts)[:position]:
                if len(differing := np.flatnonzero(values[way] != values[other])):
                    self.disputes.setdefault(
                        (other, way), (lines[int(differing[0])], texts[int(differing[0])])
                    )
                else:
                    values[way] = values[other]
            self.parts[way].append(values[way])

    def settle(self) -> NDArray[np.float64]:
        for (one, other), (line, text) in self.disputes.items():
            if one in self.parts and other in self.parts:
                flag = self.rules.flag
                cause = f"the {self.rules.role} {shown(text)} can be read in two ways"
                raise fault(self.file, line, f"{cause}; add {flag} {one} or {flag} {other}")
        parts, self.parts = next(iter(self.parts.values())), {}
        return np.concatenate(parts)

    def _parse(self, way: str, texts: pl.Series) -> NDArray[np.float64]:
        """NaN stands for what cannot be read. A way that fails on the first row is spared the others."""
        parse = self.rules.ways[way]
        first = parse(texts[:1])
        return (first if first.has_nulls() else parse(texts)).to_numpy()

    def _reach(self, values: NDArray[np.float64]) -> int:
        """How many rows are good before the first that is not."""
        good = (self.rules.low <= values) & (values <= self.rules.high)
        return len(good) if good.all() else int(good.argmin())

    def _cause(self, text: str, readable: bool) -> str:
        problem = self.rules.outside if readable else self.rules.unreadable
        return f"the {self.rules.role} {shown(text)} {problem}"


def first_of(texts: pl.Series, *parsers: Parser) -> pl.Series:
    """Give each parser the rows that those before it could not read."""
    values = parsers[0](texts)
    for parse in parsers[1:]:
        if len(rest := values.is_null().arg_true()):
            values = values.scatter(rest, parse(texts.gather(rest)))
    return values


def numbers(texts: pl.Series, mark: str = ".", thousands: bool = True) -> pl.Series:
    """Numbers with this decimal mark. The other mark may stand between groups of three digits."""
    other = "," if mark == "." else "."
    if (marked := texts.str.contains(other, literal=True)).any():
        grouped = texts.str.contains(rf"^[+-]?[1-9]\d{{0,2}}([{other}]\d{{3}})+([{mark}]\d*)?$") & thousands
        texts = texts.str.replace_all(other, "", literal=True).set(marked & ~grouped, None)
    return (texts if mark == "." else texts.str.replace(mark, ".", literal=True)).cast(
        pl.Float64, strict=False
    )


def lenient_numbers(texts: pl.Series) -> pl.Series:
    """Numbers with either decimal mark, for columns in which 1.234 is not a likely value."""
    return first_of(texts, numbers, lambda rest: numbers(rest, mark=","))
