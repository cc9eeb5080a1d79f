"""The commands behind the Makefile's targets."""

import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

from clustknn.errors import UserError
from local import background
from local.install import SOURCES, STACK, StackError, kafka_jars, program
from local.kafka import Kafka
from local.process import HOST
from local.prometheus import JOBS, Prometheus
from local.redis import Redis

Folder = Annotated[Path, typer.Option(help="Where the servers keep their data and logs.")]

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


@app.command()
def install() -> None:
    """Install what the tests need."""
    _install_servers()
    for name in SOURCES:
        try:
            program(name)
        except StackError as error:
            print(f"warning: some tests cannot run. {error}", file=sys.stderr)


@app.command()
def up(
    folder: Folder = STACK / "up",
    kafka_port: int = 9092,
    redis_port: int = 6379,
    prometheus_port: int = 9090,
    metrics_port: Annotated[int, typer.Option(help="Prometheus scrapes this port and the next two.")] = 9401,
    foreground: Annotated[bool, typer.Option("--foreground", help="Stay until Ctrl-C.")] = False,
) -> None:
    """Start Kafka, Redis and Prometheus on loopback."""
    if background.keeper(folder):
        print("The servers are running already. `make down` stops them.")
        return
    _install_servers()
    targets = {job: [f"{HOST}:{metrics_port + offset}"] for offset, job in enumerate(JOBS)}
    kafka, redis = Kafka(folder / "kafka", kafka_port), Redis(folder / "redis", redis_port)
    prometheus = Prometheus(folder / "prometheus", prometheus_port, targets=targets, interval="5s")
    if foreground:
        background.keep(folder, [redis, prometheus, kafka])
        return
    background.detach(folder, [*sys.argv[1:], "--foreground"])
    print(f"Kafka       {kafka.bootstrap}")
    print(f"Redis       {redis.url}")
    print(f"Prometheus  {prometheus.url}/api/v1/query?query=up")
    print(f"Their data and logs are in {folder}. `make down` stops them.")


@app.command()
def down(folder: Folder = STACK / "up") -> None:
    """Stop what `up` started."""
    stopped = background.dismiss(folder)
    print(
        f"Stopped. The data stays in {folder}." if stopped else "Nothing that `make up` started is running."
    )


@app.command()
def demo(
    source: Annotated[
        str | None, typer.Option(help="What `clustknn send` takes; ml-100k by default.")
    ] = None,
    rate: Annotated[float, typer.Option(min=1, help="Ratings a second, once the history is in.")] = 100,
) -> None:
    """Stream ratings through a throwaway stack, and watch a list change."""
    from local.demo.show import show

    _install_servers()
    show(source, rate)


def _install_servers() -> None:
    program("redis-server")
    program("prometheus")
    kafka_jars()


if __name__ == "__main__":
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)  # tidy up as for Ctrl-C
    try:
        app(prog_name="python -m local")
    except (StackError, UserError) as error:
        sys.exit(f"error: {error}")
