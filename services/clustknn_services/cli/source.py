"""The SOURCE argument that several commands take, and `inspect`, which shows how one is read."""

import os
from typing import TYPE_CHECKING, Annotated, Any

import typer
from pydantic import ValidationError

from clustknn.datasets.options import ReadOptions
from clustknn.errors import UserError
from clustknn_services.cli.common import AsJson, err, flags, print_facts, progress

if TYPE_CHECKING:
    from clustknn.datasets.table import RatingTable

commands = typer.Typer()

SOURCE_HELP = "A ratings file, a MovieLens folder or zip, a MovieLens name such as ml-100k, or synthetic."
Source = Annotated[str, typer.Argument(metavar="SOURCE", help=SOURCE_HELP)]


def read_source(source: str, reading: ReadOptions, *, allow_items: bool = False) -> "RatingTable":
    """Load a source to learn from. With `allow_items`, an item file gives a catalogue and no ratings."""
    table = _load_aloud(source, reading, allow_items)
    if len(table) and not table.scale.span:
        only = f"{table.scale.low:g}"
        raise UserError(
            f"every rating in {table.name} is {only}, which shows no scale; give one with --scale"
        )
    return table


def _load_aloud(source: str, reading: ReadOptions, allow_items: bool) -> "RatingTable":
    """Load with a progress bar, and say on standard error what was understood."""
    from clustknn.datasets.sources import load

    reading = _with_scale_from_environment(reading)
    with progress(f"Reading {source}") as advance:
        table = load(source, reading, advance, allow_items=allow_items)
    for line in (_summary(table, reading), *table.notes):
        err.print(f"{table.name}: {line}")
    return table


def _summary(table: "RatingTable", reading: ReadOptions) -> str:
    if not len(table):
        return f"{len(table.catalogue):,} items and no ratings"
    kind = "synthetic (made-up) ratings" if table.synthetic else "ratings"
    origin = "as given" if reading.scale else "from the data; --scale sets another"
    counts = f"{len(table):,} {kind} by {len(table.user_ids):,} users of {len(table.item_ids):,} items"
    return f"{counts}, on the scale {table.scale} ({origin})"


def _with_scale_from_environment(reading: ReadOptions) -> ReadOptions:
    scale = os.environ.get("CLUSTKNN_SCALE")
    if reading.scale or not scale:
        return reading
    try:
        return ReadOptions.model_validate(dict(reading) | {"scale": scale})
    except ValidationError as error:
        raise UserError.of(error, lambda _: "CLUSTKNN_SCALE") from None


@commands.command(epilog="Example: clustknn inspect ratings.csv --columns user=Customer,item=SKU")
@flags("reading", ReadOptions)
def inspect(source: Source, reading: ReadOptions, as_json: AsJson = False) -> None:
    """Show what the reader understands of a source."""
    print_facts(_facts(_load_aloud(source, reading, allow_items=True)), as_json)


def _facts(table: "RatingTable") -> dict[str, Any]:
    standing = table.ratings[table.standing()]
    times = table.times if len(table) else None
    return {
        "rows": len(table),
        "users": len(table.user_ids),
        "items": len(table.item_ids),
        "ratings": len(standing),
        "mean": round(float(standing.mean()), 9) if len(table) else None,
        "scale": list(table.scale) if len(table) else None,
        "first_time": None if times is None else f"{times.min()}Z",
        "last_time": None if times is None else f"{times.max()}Z",
        "catalogue": len(table.catalogue),
        "synthetic": table.synthetic,
    }
