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


def read_source(source: str, reading: ReadOptions) -> "RatingTable":
    """Load with a progress bar, and say on standard error what was understood."""
    from clustknn.datasets.sources import load

    reading = _with_scale_from_environment(reading)
    with progress(f"Reading {source}") as advance:
        table = load(source, reading, advance)
    kind = "synthetic (made-up) ratings" if table.synthetic else "ratings"
    origin = "as given" if reading.scale else "from the data; --scale sets another"
    err.print(
        f"{table.name}: {len(table):,} {kind} by {len(table.user_ids):,} users of "
        f"{len(table.item_ids):,} items, on the scale {table.scale} ({origin})"
    )
    for note in table.notes:
        err.print(f"{table.name}: {note}")
    return table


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
    print_facts(_facts(read_source(source, reading)), as_json)


def _facts(table: "RatingTable") -> dict[str, Any]:
    standing = table.ratings[table.standing()]
    first, last = (None, None) if table.times is None else (f"{table.times.min()}Z", f"{table.times.max()}Z")
    return {
        "rows": len(table),
        "users": len(table.user_ids),
        "items": len(table.item_ids),
        "ratings": len(standing),
        "mean": round(float(standing.mean()), 9),
        "scale": list(table.scale),
        "first_time": first,
        "last_time": last,
        "catalogue": len(table.catalogue),
        "synthetic": table.synthetic,
    }
