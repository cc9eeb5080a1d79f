"""One self-contained HTML page. `page` and `charts` need the `report` extra: call `check_ready` first."""

import os
from importlib.util import find_spec
from pathlib import Path

from clustknn.errors import UserError


def check_ready(path: Path) -> None:
    """Refuse now, rather than after the long work, a report that could not be written."""
    for library in ("jinja2", "matplotlib"):
        if find_spec(library) is None:
            raise UserError(f"a report needs {library}: install the `report` extra, clustknn[report]")
    if path.suffix.lower() not in (".html", ".htm"):
        raise UserError(f"cannot write the report to {path}: its name must end in .html")
    if path.is_dir():
        raise UserError(f"cannot write the report to {path}: it is a folder")
    if not path.parent.is_dir():
        raise UserError(f"cannot write the report to {path}: there is no folder {path.parent}")
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise UserError(f"cannot write the report to {path}: permission denied")
