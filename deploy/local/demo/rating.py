"""The demo's last scene: one new rating, and what it does to one user's list."""

import json
import time
from itertools import zip_longest
from typing import Any

import numpy as np
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from clustknn.datasets.table import RatingTable
from clustknn_services.cli.common import printable
from local.demo.system import NAMESPACE, System

SHOWN = 10


def show_a_new_rating(system: System, table: RatingTable, console: Console) -> None:
    titles = {item.item_id: item.title for item in table.catalogue if item.title}
    user = int(np.bincount(table.users).argmin())  # the shorter a profile, the more one rating tells
    user_id = table.user_ids[user]
    _hold_the_snapshot(system, user_id)
    before = _item_ids(system.stored_list(user_id))
    item_id = _well_liked_item(table, user, before)

    event: dict[str, Any] = {"user_id": user_id, "item_id": item_id, "rating": table.scale.high}
    if table.times is not None:  # a second after the stream's end, so that the calendar changes nothing
        event["timestamp"] = int(table.times.max().astype("datetime64[s]").astype(int)) + 1
    title = titles.get(item_id, f"item {item_id}")
    console.print("\n" + printable(f"User {user_id} rates {title}: {table.scale.high:g}"), style="bold")
    console.print(f"  {json.dumps(event)}", style="dim")

    stale = system.stored_list(user_id)
    sent = system.produce(event)
    system.wait(lambda: system.stored_list(user_id) != stale, "the new list", pause=0.002)
    took = time.time() - sent
    console.print(printable(f"  GET {NAMESPACE}:recs:{user_id}"), style="dim")
    console.print(_side_by_side(before, _item_ids(system.stored_list(user_id)), titles, took))


def _hold_the_snapshot(system: System, user_id: str) -> None:
    """A new snapshot changes every list, which would pass for the rating's effect."""
    system.stop_service("recluster")
    last = system.ask("status")["snapshot"]
    system.wait(lambda: system.stored_list(user_id)["snapshot"] == last, "the last snapshot's list")


def _well_liked_item(table: RatingTable, user: int, listed: list[str]) -> str:
    """One neither rated nor listed, so that any change in the list comes from the model."""
    likes = np.bincount(table.items[table.ratings >= table.scale.like], minlength=len(table.item_ids))
    likes[np.isin(table.item_ids, listed)] = -1
    likes[table.items[table.users == user]] = -2
    return str(table.item_ids[likes.argmax()])


def _item_ids(stored: Any) -> list[str]:
    return [entry["item_id"] for entry in stored["items"][:SHOWN]]


def _side_by_side(before: list[str], after: list[str], titles: dict[str, str], took: float) -> Table:
    table = Table(box=box.SIMPLE_HEAD)
    table.add_column(justify="right", style="dim", min_width=2)
    for heading in ("Before", f"{took * 1000:,.0f} ms later"):
        table.add_column(heading, no_wrap=True, max_width=32)
    table.add_column(min_width=3)
    for rank, (old, new) in enumerate(zip_longest(before, after, fillvalue="")):
        move, colour = _move(new, rank, before)
        names = [printable(titles.get(item, item)) for item in (old, new)]
        table.add_row(str(rank + 1), Text(names[0], "dim"), Text(names[1], colour), Text(move, colour))
    return table


def _move(item: str, rank: int, before: list[str]) -> tuple[str, str]:
    """How an item came to its rank, and the colour to say it in."""
    if item not in before:
        return "new" if item else "", "bold green"
    rise = before.index(item) - rank
    return f"{rise:+}" if rise else "", "green" if rise > 0 else ""
