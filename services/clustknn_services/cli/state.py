"""The commands that look at, copy or delete what Redis holds."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from clustknn_services.cli.common import AsJson, flags, out, print_facts, print_json, progress
from clustknn_services.outage import Outage
from clustknn_services.settings import KAFKA, MODEL, REDIS, Settings

if TYPE_CHECKING:
    from clustknn.store.redis.namespace import Namespace

commands = typer.Typer()

File = Annotated[Path, typer.Argument(metavar="FILE", dir_okay=False, show_default=False)]


@commands.command(epilog="Example: clustknn status --json")
@flags("settings", Settings, *REDIS, *KAFKA)
def status(settings: Settings, as_json: AsJson = False) -> None:
    """Show the lag, the counts and the snapshot's age."""
    from clustknn_services import connect
    from clustknn_services.kafka.broker import connected
    from clustknn_services.status import status

    with connect.store(settings) as store, connected(settings) as broker:
        print_facts(status(store, broker)._asdict(), as_json)


@commands.command(epilog="Example: clustknn verify")
@flags("settings", Settings, *REDIS)
def verify(settings: Settings, as_json: AsJson = False) -> None:
    """Recount the centroid sums from the profiles; exit with 1 if they differ. Services may be running."""
    from clustknn.engine.verify import verify
    from clustknn_services import connect

    with connect.store(settings) as store, progress("Recounting") as advance:
        verdict = verify(store, settings.for_model(store.charter.scale), advance)
    print_facts({"ok": not verdict.differences, **verdict._asdict()}, as_json)
    raise typer.Exit(1 if verdict.differences else 0)


@commands.command(epilog="Example: clustknn export ratings.csv")
@flags("settings", Settings, *REDIS)
def export(file: File, settings: Settings, as_json: AsJson = False) -> None:
    """Write the current ratings as CSV: user_id, item_id, rating, timestamp."""
    from clustknn.engine.export import export
    from clustknn_services import connect

    with connect.store(settings) as store, progress("Exporting") as advance:
        written = export(store, file, advance)
    print_facts({"ratings": written, "file": str(file)}, as_json)


@commands.command(epilog="Example: clustknn backup shop.backup")
@flags("settings", Settings, *REDIS, *MODEL)
def backup(file: File, settings: Settings, as_json: AsJson = False) -> None:
    """Save the whole state, with its Kafka offsets. Services may be running."""
    from clustknn.engine.backup import back_up
    from clustknn_services import connect

    with connect.store(settings) as store, progress("Backing up") as advance:
        back_up(store, settings.for_model(store.charter.scale), file, advance)
    print_facts({"file": str(file), "bytes": file.stat().st_size}, as_json)


@commands.command(epilog="Example: clustknn restore shop.backup --namespace shop2")
@flags("settings", Settings, *REDIS, *MODEL)
def restore(file: File, settings: Settings, as_json: AsJson = False) -> None:
    """Put a backup into an empty namespace. Consumers then resume from its offsets."""
    from clustknn.engine import archive, backup
    from clustknn_services import connect

    with (
        archive.read(file) as source,
        connect.namespace(settings) as namespace,
        progress("Restoring") as advance,
    ):
        namespace.server.check_memory()
        model = settings.for_model(source.manifest.settings.scale)
        states = backup.restore(namespace, source, model, advance).states()
    print_facts({"users": sum(s.users for s in states), "ratings": sum(s.ratings for s in states)}, as_json)


@commands.command(epilog="Example: clustknn reset --yes")
@flags("settings", Settings, *REDIS, *KAFKA)
def reset(
    settings: Settings,
    yes: Annotated[bool, typer.Option("--yes", help="Really delete.")] = False,
    as_json: AsJson = False,
) -> None:
    """Delete this namespace from Redis, and nothing else. Without --yes, say what would go."""
    from clustknn_services import connect

    with connect.namespace(settings) as namespace:
        if yes:
            return print_facts({"namespace": namespace.name, "deleted_keys": namespace.delete()}, as_json)
        keys = len(set(namespace.keys()))
        rebuildable, outlook = _outlook(namespace, settings)
    if as_json:
        return print_json(
            {"namespace": namespace.name, "keys": keys, "rebuildable": rebuildable, "deleted_keys": 0}
        )
    out.print(
        f"This would delete all {keys:,} keys of namespace {namespace.name}: its profiles, model and lists."
    )
    return out.print(f"{outlook}\nNothing was deleted. To go ahead, add --yes.")


def _outlook(namespace: "Namespace", settings: Settings) -> tuple[bool | None, str]:
    """Whether Kafka could rebuild the namespace."""
    from clustknn_services.kafka.broker import connected

    topic = namespace.topic()
    if topic is None:
        return None, "It has not read from Kafka, so Kafka cannot be counted on to rebuild it."
    try:
        with connected(settings) as broker:
            extent = broker.extent(topic.name)
    except Outage as outage:
        return None, f"Whether Kafka can rebuild it is unknown. {outage}"
    if extent and extent.id == topic.id and not topic.interrupted and not any(extent.starts.values()):
        return True, f"Kafka can rebuild it: topic {topic.name} still begins with its first event."
    return (
        False,
        f"Kafka cannot rebuild it: topic {topic.name} no longer holds every event. Take a backup first.",
    )
