"""Time the product beside its peers, and print the table as Markdown. Run it on an idle machine."""

import argparse
import sys
from collections.abc import Collection, Iterator

from threadpoolctl import threadpool_limits

from benchmarks.rig.events import timed_source
from benchmarks.rig.tables import machine, markdown
from benchmarks.speed import library, pipeline
from benchmarks.speed.results import COLUMNS, Row
from clustknn.datasets.table import RatingTable

IN_PROCESS = {
    "rate-many": library.rate_many,
    "recommend-many": library.recommend_many,
    "rate-recommend": library.rate_then_recommend,
    "bisecting": library.bisecting,
    "snapshot": library.snapshot,
}
ROWS = [*IN_PROCESS, *pipeline.ROWS]


def measure(table: RatingTable, wanted: Collection[str]) -> Iterator[Row]:
    for name, rows in IN_PROCESS.items():
        if name in wanted:
            yield from rows(table)
    if services := {*wanted} & {*pipeline.ROWS}:
        yield from pipeline.rows(table, services)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.speed", description=__doc__)
    parser.add_argument("--only", nargs="+", default=ROWS, choices=ROWS, metavar="ROW", help=", ".join(ROWS))
    parser.add_argument("--source", default="ml-1m", help="ratings with times; the targets are for ml-1m")
    arguments = parser.parse_args()
    conditions, table, rows = machine(), timed_source(arguments.source), []
    with threadpool_limits(1):
        for row in measure(table, arguments.only):
            print(f"{row.work}: {row.ours} {row.ratio}", file=sys.stderr)
            rows.append(row)
    print(f"{table.name}, {len(table):,} ratings. {conditions}.")
    print("One thread each. Every second is one of CPU time, but for latency and the pace of its events.\n")
    print(markdown(COLUMNS, rows))


if __name__ == "__main__":
    main()
