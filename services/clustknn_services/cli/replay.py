"""`replay`: how well the recommender would have done on a history of ratings."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.table import Column, Table

from clustknn.datasets.options import ReadOptions
from clustknn.evaluation.report import check_ready
from clustknn_services.cli.common import AsJson, err, flags, out, print_json, progress
from clustknn_services.cli.source import Source, read_source
from clustknn_services.settings import MODEL, Settings

if TYPE_CHECKING:
    from clustknn.evaluation.replay.result import Replay

commands = typer.Typer()

Report = Annotated[Path | None, typer.Option(metavar="FILE.html", help="Also write a report with charts.")]
Limit = Annotated[int | None, typer.Option(min=1, metavar="N", help="Use only the oldest N ratings.")]
Sample = Annotated[
    int | None,
    typer.Option(min=1, metavar="N", help="Score N ratings. By default a quarter, from 5,000 to 25,000."),
]


@commands.command(epilog="Example: clustknn replay ml-100k --report replay.html")
@flags("reading", ReadOptions)
@flags("settings", Settings, *MODEL)
def replay(
    source: Source,
    settings: Settings,
    reading: ReadOptions,
    report: Report = None,
    limit: Limit = None,
    sample: Sample = None,
    as_json: AsJson = False,
) -> None:
    """Go through ratings in time order, and score each prediction and list before its rating is learnt."""
    if report:
        check_ready(report)
    table = read_source(source, reading)
    if table.times is None:
        err.print(
            f"{table.name} has no times, so its rows are replayed in the file's order, one a second. "
            "If they did not happen in that order, use `clustknn evaluate`."
        )

    from clustknn.evaluation.replay.result import replay as run
    from clustknn.evaluation.replay.stream import Stream

    with progress("Replaying") as advance:
        result = run(Stream(table, sample, settings.seed, limit), settings.for_model(table.scale), advance)
    if as_json:
        print_json(result.summary())
    else:
        _print(result)
    if report:
        from clustknn.evaluation.replay.report import page

        page(result).write(report)
        err.print(f"Wrote {report}")


def _print(result: "Replay") -> None:
    from clustknn.evaluation.replay.tables import error_table, list_table

    table = result.stream.table
    kind = "synthetic (made-up) ratings" if table.synthetic else "ratings"
    out.print(f"{table.name}: {len(table):,} {kind} replayed; a like is {table.scale.like:g} or more")
    for title, (first, *others), rows in (list_table(result.groups), error_table(result.groups)):
        grid = Table(first, *(Column(name, justify="right") for name in others), box=None, pad_edge=False)
        for row in rows:
            grid.add_row(*row, style="bold" if row[0] == result.settings.algorithm else None)
        out.print(f"\n{title}")
        out.print(grid)
