"""Run contenders, keep their figures, and print all that is kept as Markdown tables."""

import argparse
import time
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks.accuracy.peers import Als, Ease, River
from benchmarks.accuracy.runs import Course, Maker
from benchmarks.accuracy.tables import Results, markdown
from clustknn.evaluation.replay.baselines import Counts, Means
from clustknn.evaluation.replay.ours import Ours
from clustknn.settings import SIGNALS, ModelSettings
from clustknn_services.cli.common import err, progress

SOURCES = ("ml-1m", "ml-100k", "ml-latest-small", "synthetic-fashion")


def ours(method: str, **settings: object) -> Maker:
    return lambda stream: [Ours(stream, ModelSettings(scale=stream.table.scale, **settings), method)]


ABLATIONS = {f"without {signal}": ours(f"without {signal}", without={signal}) for signal in SIGNALS}
CONTENDERS: dict[str, Maker] = {
    "clustknn": ours("clustknn"),
    "classic": ours("clustknn-classic", algorithm="clustknn-classic"),
    "baselines": lambda stream: [Counts(stream), Means(stream)],
    "river": lambda stream: [River(stream)],
    "ease": lambda stream: [Ease(stream)],
    "als": lambda stream: [Als(stream)],
}
EVERY_RUN = CONTENDERS | ABLATIONS


def main() -> None:
    choices = [*CONTENDERS, "ablation"]
    parser = argparse.ArgumentParser("python -m benchmarks.accuracy", description=__doc__)
    parser.add_argument("--sources", nargs="+", default=SOURCES, metavar="SOURCE")
    parser.add_argument("--run", nargs="*", default=choices, choices=choices, help="by default, all")
    parser.add_argument("--folder", type=Path, default=Path("build/accuracy"), help="where figures are kept")
    arguments = parser.parse_args()
    chosen = [name for each in arguments.run for name in (ABLATIONS if each == "ablation" else [each])]

    runs = {}
    for source in arguments.sources:
        course = Course(source, arguments.folder)
        for name in chosen:
            started = time.process_time()
            with threadpool_limits(1), progress(f"{source}, {name}") as advance:
                course.run(name, EVERY_RUN[name], advance)
            err.print(f"{source}, {name}: {time.process_time() - started:.0f} CPU-seconds")
        if kept := [run for name in EVERY_RUN if (run := course.kept(name))]:
            runs[source] = kept
    print(markdown(Results(runs), list(ABLATIONS)))


if __name__ == "__main__":
    main()
