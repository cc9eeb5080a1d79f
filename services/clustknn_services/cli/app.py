"""The entry point: gathers the commands, and turns a user's mistake into one line."""

import importlib
import pkgutil
import sys

import typer

from clustknn.errors import UserError
from clustknn_services import cli
from clustknn_services.cli.common import err

app = typer.Typer(
    help="A streaming recommender: ratings in on Kafka, fresh top-N lists out in Redis.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for found in pkgutil.iter_modules(cli.__path__):
    if found.name != "app" and hasattr(
        m := importlib.import_module(f"{cli.__name__}.{found.name}"), "commands"
    ):
        app.add_typer(m.commands)


@app.callback()
def _root() -> None:
    pass


def main() -> None:
    try:
        app(prog_name="clustknn")
    except UserError as error:
        err.print(f"error: {error}")
        sys.exit(2)
    except OSError as error:
        err.print(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
        sys.exit(2)
