"""The blocks that a report is made of. Every string in them is shown as text, never read as markup."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import jinja2
from markupsafe import Markup

from clustknn.errors import UserError


@dataclass(frozen=True)
class Tile:
    """A headline figure."""

    label: str
    value: str
    note: str = ""


@dataclass(frozen=True)
class Chart:
    """Made by the functions of `charts`."""

    title: str
    svg: Markup
    note: str = ""


@dataclass(frozen=True)
class Table:
    """The first column names the row. The row named `highlight` stands out."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""
    highlight: str | None = None


@dataclass(frozen=True)
class Listing:
    """Short lists side by side, each under its heading. An entry equal to `highlight` stands out."""

    title: str
    lists: Sequence[tuple[str, Sequence[str]]]
    note: str = ""
    highlight: str | None = None


@dataclass(frozen=True)
class Section:
    """Charts sit two to a row; tables and listings take the whole width."""

    title: str
    text: str
    blocks: Sequence[Chart | Table | Listing]


@dataclass(frozen=True)
class Page:
    title: str
    subtitle: str
    sections: Sequence[Section]
    tiles: Sequence[Tile] = ()
    synthetic: bool = False

    def html(self) -> str:
        environment = jinja2.Environment(
            loader=jinja2.PackageLoader(__package__, "."),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        environment.tests["chart"] = lambda block: isinstance(block, Chart)
        environment.tests["table"] = lambda block: isinstance(block, Table)
        return environment.get_template("page.html").render(page=self)

    def write(self, path: Path) -> None:
        try:
            path.write_text(self.html(), encoding="utf-8", errors="replace")
        except OSError as error:
            raise UserError(f"cannot write the report to {path}: {error.strerror}") from None
