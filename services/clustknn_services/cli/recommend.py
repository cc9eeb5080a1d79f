"""The command that shows a user's list."""

import json
from typing import Annotated, Any

import typer
from rich.table import Table

from clustknn.datasets.options import ReadOptions
from clustknn.ids import checked_id, key_of
from clustknn_services.cli.common import AsJson, flags, out, print_json, printable
from clustknn_services.cli.source import read_source
from clustknn_services.settings import MODEL, REDIS, Settings

commands = typer.Typer()


@commands.command(epilog="Example: clustknn recommend 42 --from ml-100k")
@flags("settings", Settings, *REDIS, "scale", *MODEL, "top_n")
@flags("reading", ReadOptions, skip="scale")
def recommend(
    user: Annotated[str, typer.Argument(metavar="USER", show_default=False)],
    settings: Settings,
    reading: ReadOptions,
    source: Annotated[
        str | None,
        typer.Option("--from", metavar="SOURCE", help="Learn from these ratings, with no servers."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show a user's list from Redis, or from a file. A user who has none gets what is trending."""
    user = checked_id(user, "USER")
    found = _from_source(user, source, reading, settings) if source else _from_redis(user, settings)
    if as_json:
        return print_json({"user_id": user, **found})
    if found["fallback"]:
        out.print(f"User {user!r} has no list. This is what is trending.")
    table = Table("", "item", "title", "score", "predicted rating", box=None, header_style="bold")
    for rank, each in enumerate(found["items"], 1):
        numbers = f"{each['score']:.4f}", f"{each['predicted_rating']:.2f}"
        table.add_row(str(rank), printable(each["item_id"]), printable(each["title"] or ""), *numbers)
    return out.print(table)


def _from_redis(user: str, settings: Settings) -> dict[str, Any]:
    from clustknn.engine.catalogue import Description
    from clustknn.store.redis.board import Board
    from clustknn_services import connect

    with connect.store(settings) as store:
        own, trending = Board(store).read([user])
        found: dict[str, Any] = json.loads(own or trending or '{"items": []}')
        if "top_n" in settings.model_fields_set:
            del found["items"][settings.top_n :]
        descriptions = store.descriptions([key_of(each["item_id"]) for each in found["items"]])
    for each, packed in zip(found["items"], descriptions, strict=True):
        each["title"] = Description.unpack(packed).title if packed else None
    return {**found, "fallback": own is None}


def _from_source(user: str, source: str, reading: ReadOptions, settings: Settings) -> dict[str, Any]:
    from clustknn_services.cli.learn import learnt

    table = read_source(source, reading.model_copy(update={"scale": settings.scale}))
    recommender, titles = learnt(table, settings), {item.item_id: item.title for item in table.catalogue}
    items = [
        {**each._asdict(), "title": titles.get(each.item_id)}
        for each in recommender.recommend(user, settings.top_n)
    ]
    return {"items": items, "fallback": not recommender.ratings(user), "synthetic": table.synthetic}
