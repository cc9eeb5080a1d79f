"""The demo's two streams: history, quickly, and then the newest ratings at the pace of a busy site.

Lists are judged on the second alone. In the first, a whole visit arrives in one batch, before any list
could have answered it.
"""

import csv
import math
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from rich.console import Console
from rich.live import Live

from clustknn.datasets.table import RatingTable
from local.demo.figures import Figures, Rows, panel
from local.demo.system import System

HISTORY_SECONDS = 10
LIVE_RATINGS = 2000


def stream(system: System, source: str, table: RatingTable, rate: float, console: Console) -> None:
    order = np.arange(len(table)) if table.times is None else table.times.argsort(kind="stable")
    history, newest = np.split(order, [max(len(table) - LIVE_RATINGS, len(table) // 2)])
    untimed = ["--as-of=now"] if table.times is None else []
    loaded = len(table.catalogue) + len(history)

    titles = f" and {len(table.catalogue):,} titles" if table.catalogue else ""
    console.print(f"\nHistory: {len(history):,} ratings{titles}", style="bold")
    quickly = max(len(history) / HISTORY_SECONDS, rate)
    system.clustknn("send", f"--rate={quickly}", f"--limit={len(history)}", *untimed, "--", source)
    _watch(system, range(loaded), Figures.volume, console)

    console.print(f"\nLive: the newest {len(newest):,} ratings, {rate:,g} a second", style="bold")
    _write(table, newest, system.folder / "newest.csv")
    system.clustknn("send", f"--rate={rate}", *untimed, str(system.folder / "newest.csv"))
    _watch(system, range(loaded, loaded + len(newest)), lambda now: now.volume() | now.quality(), console)


def _watch(system: System, events: range, rows: Callable[[Figures], Rows], console: Console) -> None:
    """Show the figures until these events, counted from the topic's first, are in every list."""
    began = time.monotonic()
    with Live(console=console, auto_refresh=False) as live:

        def all_applied() -> bool:
            figures = Figures.read(system.prometheus, time.monotonic() - began)
            shown = rows(figures)
            if figures.events >= events.stop:
                del shown["Ingest"]  # what stays on the screen should not say 0 a second
            live.update(panel(figures.events - events.start, len(events), shown), refresh=True)
            return figures.events >= events.stop and figures.lag == figures.backlog == 0

        system.wait(all_applied, "the stream", pause=0.5, patience=math.inf)
        system.wait(lambda: _at_rest(system) and all_applied(), "the last lists")
    if not console.is_terminal:
        console.line()  # there, a live display prints its last state without ending the line


def _at_rest(system: System) -> bool:
    status = system.ask("status")
    return not (status["lag"] or status["pending"] or status["sweeping"])


def _write(table: RatingTable, rows: NDArray[np.intp], path: Path) -> None:
    columns = {
        "user_id": table.user_ids[table.users[rows]],
        "item_id": table.item_ids[table.items[rows]],
        "rating": table.ratings[rows],
    }
    if table.times is not None:
        columns["timestamp"] = np.datetime_as_string(table.times[rows], timezone="UTC")
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([list(columns), *zip(*columns.values(), strict=True)])
