"""Send large synthetic streams through the real pipeline, and print targets and sizing figures."""

import argparse
import sys
from typing import NamedTuple

from benchmarks.rig.events import timed_source
from benchmarks.rig.tables import machine, markdown
from benchmarks.scale import tables
from benchmarks.scale.run import run
from clustknn.datasets.synthetic import generate


class Case(NamedTuple):
    users: int
    items: int
    ratings: int
    judge: tables.Judge


CASES = {
    "10m": Case(60_000, 30_000, 10_000_000, tables.cost_per_event),
    "25m": Case(160_000, 60_000, 25_000_000, tables.memory_per_rating),
    "wide": Case(1_000_000, 500_000, 5_000_000, tables.cost_per_list),
}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.scale", description=__doc__)
    parser.add_argument(
        "--only", nargs="+", default=CASES, choices=CASES, metavar="CASE", help=", ".join(CASES)
    )
    parser.add_argument("--shrink", type=int, default=1, metavar="N", help="divide every size by N, up to 50")
    parser.add_argument("--beside", default="ml-1m", metavar="SOURCE", help="the targets are for ml-1m")
    arguments = parser.parse_args()
    if not 1 <= arguments.shrink <= 50:
        parser.error("--shrink takes 1 to 50")

    conditions, source = machine(), timed_source(arguments.beside)
    reference = run(source.name, source)
    runs, verdicts = {source.name: reference}, []
    for name in arguments.only:
        *sizes, judge = CASES[name]
        label = f"synthetic {name}" + (f" / {arguments.shrink}" if arguments.shrink > 1 else "")
        runs[label] = run(label, generate(*(size // arguments.shrink for size in sizes)))
        for measure, found, target in judge(runs[label], reference):
            print(f"{label}, {measure}: {found}", file=sys.stderr)
            verdicts.append((label, measure, found, target))
    print(f"Beside {source.name}. {conditions}. One consumer, one worker, one scorer.\n")
    print(markdown(["stream", "measure", "found", "target"], verdicts), tables.sizing(runs), sep="\n\n")


if __name__ == "__main__":
    main()
