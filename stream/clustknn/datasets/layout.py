"""Where a file's data begins, how its rows are split, and which column holds what."""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from clustknn.datasets.options import Role
from clustknn.datasets.rows import Dialect, File, blocks, fault
from clustknn.progress import OnProgress


@dataclass(frozen=True)
class Layout:
    file: File
    encoding: str | None
    dialect: Dialect
    start: int
    """The first line that can hold data."""
    width: int
    columns: dict[Role, int]
    notes: tuple[str, ...] = ()

    def read(self, progress: OnProgress | None = None) -> Iterator[pl.DataFrame]:
        """Frames with `line` and a column of text for each role. A cell that a row lacks is empty."""
        cells = pl.col("cells")
        for block in blocks(self.file, self.encoding, self.dialect, self.start, progress):
            self.refuse(
                block.filter(cells.list.len() == 1, pl.lit(self.width > 1)),
                f"the row has one cell, and the table has {self.width} columns; mend or remove it",
            )
            wide = block.filter(cells.list.len() > self.width)
            self.refuse(
                wide.filter(cells.list.slice(self.width).list.join("") != ""),
                f"the row has more than the table's {self.width} columns; "
                f"a value that holds {self.dialect.delimiter!r} needs quotes around it",
            )
            if len(block):
                yield block.select("line", *map(self._text, self.columns))

    def _text(self, role: Role) -> pl.Expr:
        text = pl.col("cells").list.get(self.columns[role], null_on_oob=True).fill_null("").alias(role)
        if role not in ("user", "item"):
            return text.str.strip_chars() if self.dialect.keep_spaces else text
        return text.str.replace(r"^'('*[=+\-@\t\r])", "$1") if self.dialect.guarded else text

    def refuse(self, rows: pl.DataFrame, cause: str) -> None:
        """Stop at the first of these rows, if there is one."""
        if len(rows):
            raise fault(self.file, rows["line"][0], cause)
