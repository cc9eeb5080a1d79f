"""`replay`: how well the recommender would have done on a history of ratings."""

import signal
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.table import Column, Table

from clustknn.datasets.options import ReadOptions
from clustknn.errors import UserError
from clustknn.evaluation.report import check_ready
from clustknn_services.cli.common import AsJson, err, flags, out, print_facts, print_json, progress
from clustknn_services.cli.source import Source, read_source
from clustknn_services.settings import KAFKA, MODEL, Settings

if TYPE_CHECKING:
    from clustknn.evaluation.replay.result import Replay
    from clustknn.evaluation.replay.stream import Stream

commands = typer.Typer()

Report = Annotated[Path | None, typer.Option(metavar="FILE.html", help="Also write a report with charts.")]
Limit = Annotated[int | None, typer.Option(min=1, metavar="N", help="Use only the oldest N ratings.")]
Sample = Annotated[
    int | None,
    typer.Option(min=1, metavar="N", help="Score N ratings. By default a quarter, from 5,000 to 25,000."),
]
Live = Annotated[
    bool,
    typer.Option(
        "--live",
        help="Go through Kafka and Redis, in a topic and namespace of its own. Scores about 2,000.",
    ),
]


@commands.command(epilog="Example: clustknn replay ml-100k --report replay.html")
@flags("reading", ReadOptions)
@flags("settings", Settings, *MODEL, "redis_url", *KAFKA, skip="topic")
def replay(
    source: Source,
    settings: Settings,
    reading: ReadOptions,
    report: Report = None,
    limit: Limit = None,
    sample: Sample = None,
    live: Live = False,
    as_json: AsJson = False,
) -> None:
    """Go through ratings in time order, and score each prediction and list before its rating is learnt."""
    if report and live:
        raise UserError("--report draws on the replay in process, so it does not go with --live.")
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

    stream = Stream(table, sample, settings.seed, limit)
    if live:
        _replay_live(stream, settings, sample, as_json)
        return
    with progress("Replaying") as advance:
        result = run(stream, settings.for_model(table.scale), advance)
    if as_json:
        print_json(result.summary())
    else:
        _print(result)
    if report:
        from clustknn.evaluation.replay.report import page

        page(result).write(report)
        err.print(f"Wrote {report}")


def _replay_live(stream: "Stream", settings: Settings, sample: int | None, as_json: bool) -> None:
    from clustknn_services import live_replay

    # Being terminated must remove the topic and the namespace, as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with progress("Replaying through Kafka") as advance:
        figures = live_replay.replay(stream, settings, sample, advance)
    print_facts(
        {"source": stream.table.name, "synthetic": stream.table.synthetic, **figures._asdict()}, as_json
    )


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
