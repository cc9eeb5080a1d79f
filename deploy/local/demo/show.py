"""The demo from start to end."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from rich.console import Console
from rich.status import Status
from rich.text import Text

from clustknn.datasets.sources import load
from clustknn.datasets.table import RatingTable
from clustknn.errors import UserError
from local.demo.rating import show_a_new_rating
from local.demo.stream import stream
from local.demo.system import System
from local.install import STACK, StackError
from local.prometheus import JOBS

console = Console(markup=False, emoji=False, highlight=False)


def show(source: str | None, rate: float) -> None:
    console.print(Text.assemble(("\nclustknn", "bold"), ": ratings in on Kafka, fresh lists out in Redis\n"))
    source, table = _read(source)
    with _throwaway_system(table) as system:
        _start(system)
        stream(system, source, table, rate, console)
        show_a_new_rating(system, table, console)
        with _step("Recounting every centroid sum from the profiles"):
            system.ask("verify")
        _tick("Verified", "the incremental sums equal a recount")
    console.print("\nNext, with your own ratings: .venv/bin/clustknn replay FILE")


def _read(source: str | None) -> tuple[str, RatingTable]:
    """The source that was asked for, else MovieLens 100K, else the synthetic stream."""
    name = source or "ml-100k"
    try:
        with _step(f"Reading {name}"):
            table = load(name)
    except UserError as error:
        if source:
            raise
        console.print(f"! {error}", style="dim")
        console.print(
            "! MovieLens cannot be had, so the ratings below are synthetic (made up).", style="yellow"
        )
        return _read("synthetic")
    if not table.scale.span:
        raise UserError(f"every rating in {table.name} is the same, so there is no taste to learn")
    kind = "synthetic ratings" if table.synthetic else "ratings"
    _tick(
        table.name, f"{len(table):,} {kind} by {len(table.user_ids):,} users of {len(table.item_ids):,} items"
    )
    return name, table


@contextmanager
def _throwaway_system(table: RatingTable) -> Iterator[System]:
    """However the demo ends, its processes do too. Their files stay only if one of them failed."""
    folder = Path(tempfile.mkdtemp(prefix="demo-", dir=STACK))
    try:
        with ExitStack() as cleanup:
            yield System(folder, table.scale, cleanup)
    except StackError as error:
        kept = folder.rename(folder.with_name(f"failed-{folder.name}"))
        raise StackError(f"{error}\nEverything is stopped. The logs are in {kept}.") from None
    finally:
        if folder.exists():
            shutil.rmtree(folder)
            _tick("Stopped", "every process has ended, and its data is deleted")


def _start(system: System) -> None:
    # The scorer goes ahead alone, so that the kernels are compiled once, while Kafka starts.
    system.start_service("scorer")
    for server in (system.redis, system.prometheus, system.kafka):
        with _step(f"Starting {type(server).__name__}"):
            system.start_server(server)
        _tick(type(server).__name__, server.address)
    with _step("Starting the services. A first run compiles their kernels: a minute or two"):
        system.wait(lambda: system.is_ready("scorer"), "the scorer")
        system.start_service("consumer")
        system.start_service("recluster")
        system.wait(lambda: all(map(system.is_ready, JOBS)), "the services")
    _tick("Services", "consumer, re-cluster worker and scorer")


def _step(doing: str) -> Status:
    if not console.is_terminal:
        console.print(f"  {doing} ...")
    return console.status(Text(doing))


def _tick(name: str, detail: str) -> None:
    console.print(Text.assemble(("✓ ", "green"), (f"{name:<10}  ", "bold"), detail))
