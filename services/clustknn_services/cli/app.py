"""The entry point: gathers the commands, and turns a user's mistake into one line."""

import sys

import typer

from clustknn.errors import EXIT_NEEDS_OPERATOR, UserError
from clustknn_services.cli import api, events, model, recommend, replay, services, source, state, study
from clustknn_services.cli.common import err

app = typer.Typer(
    help="A streaming recommender: ratings in on Kafka, fresh top-N lists out in Redis.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"max_content_width": 120},
)
for module in services, api, events, recommend, state, replay, study, model, source:
    app.add_typer(module.commands)


def main() -> None:
    try:
        app(prog_name="clustknn")
    except UserError as error:
        err.print(f"error: {error}")
        sys.exit(EXIT_NEEDS_OPERATOR)
    except OSError as error:
        err.print(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
        sys.exit(EXIT_NEEDS_OPERATOR)
