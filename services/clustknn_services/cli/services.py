"""The commands that run services."""

from typing import Annotated, Literal

import typer

from clustknn.errors import UserError
from clustknn_services.cli.common import AsJson, flags, print_facts, progress
from clustknn_services.settings import KAFKA, SERVICE, Settings

commands = typer.Typer()

Supervised = Annotated[bool, typer.Option(hidden=True)]
_CONSUMER = (*KAFKA, "partitions", "accuracy_sample")


@commands.command(epilog="Example: clustknn run --scale 1,5")
@flags("settings", Settings, *SERVICE, *_CONSUMER, "recluster_interval", "top_n")
def run(settings: Settings) -> None:
    """Run the consumer, the re-cluster worker and the scorer, and restart any that dies.

    They serve metrics on --metrics-port and the two ports after it.
    """
    from clustknn_services.supervisor import supervise

    supervise(settings)


@commands.command(epilog="Example: clustknn consumer --scale 1,5")
@flags("settings", Settings, *SERVICE, *_CONSUMER)
def consumer(
    settings: Settings,
    resume_from: Annotated[
        Literal["earliest", "latest"] | None,
        typer.Option(help="Accept, once, that Kafka no longer holds the next events, and go on from here."),
    ] = None,
    supervised: Supervised = False,
) -> None:
    """Apply the topic's events to the profiles and centroid sums in Redis."""
    from clustknn_services.service import Service

    service = Service("consumer", settings, supervised)
    from clustknn_services.consumer import serve

    serve(service, resume_from)


@commands.command(epilog="Example: clustknn recluster --once")
@flags("settings", Settings, *SERVICE, "recluster_interval")
def recluster(
    settings: Settings,
    once: Annotated[bool, typer.Option("--once", help="Build one snapshot now, and exit.")] = False,
    as_json: AsJson = False,
    supervised: Supervised = False,
) -> None:
    """Cluster the users anew and refit the weights, whenever enough has changed."""
    from clustknn_services.service import Service

    if once:
        return _recluster_once(settings, as_json)
    if as_json:
        raise UserError("--json goes with --once. For logs in JSON, use --log-format json.")
    service = Service("recluster", settings, supervised)
    from clustknn_services.worker import serve

    return serve(service)


@commands.command(epilog="Example: clustknn scorer --top-n 50")
@flags("settings", Settings, *SERVICE, "top_n")
def scorer(settings: Settings, supervised: Supervised = False) -> None:
    """Write a fresh list for every user whose profile changes."""
    from clustknn_services.service import Service

    service = Service("scorer", settings, supervised)
    from clustknn_services.scorer import serve

    serve(service)


def _recluster_once(settings: Settings, as_json: bool) -> None:
    from clustknn_services import connect
    from clustknn_services.worker import rebuild

    with connect.store(settings) as store, progress("Clustering") as advance:
        # A build is lost only to another that was published meanwhile, or to a restart of Redis.
        while not (info := rebuild(store, settings, advance)):
            pass
    facts = {"snapshot": info.number, "ratings": info.ratings, "clusters": len(info.cluster_sizes)}
    print_facts({**facts, "build_seconds": info.build_seconds}, as_json)
