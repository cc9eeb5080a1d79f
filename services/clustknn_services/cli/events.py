"""The commands that deal in events: their schema, sending them, and those that were refused."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from pydantic import BaseModel, ValidationError

from clustknn import times
from clustknn.datasets.options import ReadOptions
from clustknn.errors import BadEvent, UserError
from clustknn.scale import Scale
from clustknn_services.cli.common import AsJson, flags, out, print_facts, print_json, progress
from clustknn_services.cli.source import Source, read_source
from clustknn_services.outage import Outage
from clustknn_services.settings import KAFKA, REDIS, Settings

if TYPE_CHECKING:
    from clustknn_services.kafka.dead_letters import Letter

commands = typer.Typer()


@commands.command(epilog="Example: clustknn schema > event.schema.json")
def schema(as_json: Annotated[bool, typer.Option("--json", hidden=True)] = True) -> None:
    """Print the JSON Schema of events."""
    from clustknn.events import json_schema

    print(json.dumps(json_schema(), indent=2))


@commands.command(epilog="Example: clustknn send ml-100k --rate 1000")
@flags("settings", Settings, *KAFKA, "partitions", *REDIS, "scale")
@flags("reading", ReadOptions, skip="scale")
def send(
    source: Source,
    settings: Settings,
    reading: ReadOptions,
    rate: Annotated[
        float | None, typer.Option(min=0.001, help="Ratings a second; else at full speed.")
    ] = None,
    limit: Annotated[int | None, typer.Option(min=0, help="Send only this many of the earliest.")] = None,
    as_of: Annotated[
        str | None,
        typer.Option(help="The time for a file without times: RFC 3339, a date, epoch seconds or now."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Produce a file of ratings or of items to the topic, in time order. The whole file is checked first."""
    import numpy as np

    from clustknn.datasets.sources import is_item_file
    from clustknn_services.kafka.broker import connected
    from clustknn_services.kafka.sender import RatingMessages, Sender, item_messages

    scale = None if is_item_file(source, reading) else _scale(settings)
    table = read_source(source, reading.model_copy(update={"scale": scale}), allow_items=True)
    if table.times is None and len(table) and as_of is None:
        raise UserError(
            f"{table.name} has no times, and the newest rating wins. Give one with --as-of, such as now."
        )
    if table.times is not None and len(table) and as_of is not None:
        raise UserError(f"{table.name} has times of its own, so --as-of would be ignored.")
    moment = times.now() if as_of is None else _moment(as_of)
    moments = np.full(len(table), moment, "datetime64[ms]") if table.times is None else table.times
    rows = moments.argsort(kind="stable")[:limit]
    items = table.catalogue if len(table) else table.catalogue[:limit]

    with connected(settings) as broker, progress("Sending") as advance:
        sender = Sender(broker)
        sender.send(item_messages(items, moment), len(items), None if len(table) else rate, advance)
        sender.send(RatingMessages(table, moments).of(rows), len(rows), rate, advance)
    facts = {
        "sent": len(rows) if len(table) else len(items),
        "ratings": len(rows),
        "items_described": len(items),
    }
    print_facts({**facts, "topic": settings.topic, "synthetic": table.synthetic}, as_json)


def _scale(settings: Settings) -> Scale:
    """The namespace's, which a given scale must match. With one given, Redis need not be up."""
    from clustknn.store.redis.namespace import NoNamespace
    from clustknn_services import connect

    try:
        with connect.store(settings) as store:
            return store.charter.scale
    except (Outage, NoNamespace) as error:
        if settings.scale is None:
            raise UserError(f"Give --scale, such as 1,5, to check the ratings against. {error}") from None
        return settings.scale


def _moment(text: str) -> int:
    if text == "now":
        return times.now()
    value = float(text) if text.replace(".", "", 1).isdecimal() else text + "T00:00:00Z" * (len(text) == 10)
    try:
        return times.checked_time(times.to_millis(value), times.now())
    except BadEvent as error:
        raise UserError(f"--as-of {error.detail}") from None


class _Mended(BaseModel):
    id: str
    message: str


class _Listing(BaseModel):
    dead_letters: list[_Mended]


@commands.command("dead-letters", epilog="Example: clustknn dead-letters --resend")
@flags("settings", Settings, *KAFKA, *REDIS)
def dead_letters(
    settings: Settings,
    resend: Annotated[bool, typer.Option("--resend", help="Send again those that now pass.")] = False,
    mended: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="With --resend: the --json listing, its messages corrected."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List the refused messages with their reasons, or send them again with their original event time."""
    from clustknn_services import connect
    from clustknn_services import resend as letters
    from clustknn_services.kafka.broker import connected

    if mended and not resend:
        raise UserError("--mended goes with --resend.")
    corrected = _corrections(mended) if mended else {}
    with connect.store(settings) as store, connected(settings) as broker:
        sent, waiting = (
            letters.resend(broker, store, corrected) if resend else (0, letters.waiting(broker, store))
        )
    shown = [{"id": letters.letter_id(letter), **_shown(letter)} for letter in waiting]
    if as_json:
        return print_json({"resent": sent, "dead_letters": shown})
    for each in shown:
        out.print(
            f"partition {each['partition']} offset {each['offset']}  {each['reason']}: {each['detail']}"
        )
        out.print(f"    {each['message'][:200]!r}")
    return out.print(
        f"{sent:,} sent again, {len(shown):,} still refused." if resend else f"{len(shown):,} in all."
    )


def _shown(letter: "Letter") -> dict[str, Any]:
    where = {"partition": letter.partition, "offset": letter.offset, "record_time": letter.record_time}
    message = (letter.value or b"").decode(errors="backslashreplace")
    return {**where, "reason": letter.reason, "detail": letter.detail, "message": message}


def _corrections(path: Path) -> dict[str, bytes]:
    try:
        listing = _Listing.model_validate_json(path.read_text(encoding="utf-8-sig"))
    except (ValidationError, UnicodeDecodeError):
        raise UserError(f"{path} is not a listing from `clustknn dead-letters --json`, in UTF-8.") from None
    return {letter.id: letter.message.encode() for letter in listing.dead_letters}
