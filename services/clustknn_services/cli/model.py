"""The commands that show the model: as customer segments, and as a file for visitors."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from clustknn.datasets.options import ReadOptions
from clustknn.errors import UserError
from clustknn_services.cli.common import AsJson, flags, out, print_facts, print_json, printable
from clustknn_services.cli.source import read_source
from clustknn_services.settings import MODEL, REDIS, Settings

if TYPE_CHECKING:
    from clustknn.engine.advisor import Advisor

commands = typer.Typer()

From = Annotated[
    str | None, typer.Option("--from", metavar="SOURCE", help="Learn from these ratings, with no servers.")
]
SHOWN_ITEMS = 5


@commands.command(epilog="Example: clustknn segments --from ml-100k --clusters 12")
@flags("settings", Settings, *REDIS, "scale", *MODEL)
@flags("reading", ReadOptions, skip="scale")
def segments(settings: Settings, reading: ReadOptions, source: From = None, as_json: AsJson = False) -> None:
    """Show the clusters as customer segments: the size of each, and the items and tags that set it apart."""
    from clustknn.model.snapshot import CROWD

    with _advisor(source, reading, settings) as (advisor, synthetic):
        found, sizes = advisor.segments(), advisor.model.cluster_sizes()
    hidden = int(sizes[sizes < CROWD].sum())
    if as_json:
        facts = {"users_in_small_clusters": hidden, "synthetic": synthetic}
        return print_json({"segments": list(map(asdict, found)), **facts})
    for each in found:
        heading = f"Segment {each.segment}: {each.size:,} users"
        out.print(printable(f"{heading} ({', '.join(each.tags)})" if each.tags else heading), style="bold")
        for item in each.items[:SHOWN_ITEMS]:
            out.print("    " + printable(item.title or item.item_id))
    return out.print(
        f"{len(found):,} segments. Not shown: {hidden:,} users in clusters of fewer than {CROWD}."
    )


@commands.command("export-model", epilog="Example: clustknn export-model films.model --from ml-100k")
@flags("settings", Settings, *REDIS, "scale", *MODEL)
@flags("reading", ReadOptions, skip="scale")
def export_model(
    file: Annotated[Path, typer.Argument(metavar="FILE", dir_okay=False, show_default=False)],
    settings: Settings,
    reading: ReadOptions,
    source: From = None,
    as_json: AsJson = False,
) -> None:
    """Write the model with no profiles in it. `Recommender.load` opens it, to serve visitors anywhere."""
    if source and file.exists() and Path(source).exists() and file.samefile(source):
        raise UserError(f"{file} is the source, and would be overwritten.")
    with _advisor(source, reading, settings) as (advisor, synthetic):
        advisor.export_model(file)
    print_facts({"file": str(file), "bytes": file.stat().st_size, "synthetic": synthetic}, as_json)


@contextmanager
def _advisor(
    source: str | None, reading: ReadOptions, settings: Settings
) -> Iterator[tuple["Advisor", bool]]:
    """On a model that has clusters, and whether it was learnt from a synthetic source."""
    from clustknn.engine.advisor import Advisor
    from clustknn_services import connect
    from clustknn_services.cli.learn import learnt

    if source is not None:
        table = read_source(source, reading.model_copy(update={"scale": settings.scale}))
        recommender = learnt(table, settings)
        if not len(recommender.model.cluster_sizes()):
            recommender.recluster()
        yield recommender, table.synthetic
        return
    with connect.store(settings) as store:
        if store.snapshot_info() is None:
            raise UserError(f"{settings.namespace} has no clusters yet. Run: clustknn recluster --once")
        yield Advisor(store, settings.for_model(store.charter.scale)), False
