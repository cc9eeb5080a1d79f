"""Time each command as a user runs it, start-up included, on a small source and a large one."""

import argparse
import sys
import time
from collections.abc import Iterator

from benchmarks.rig.events import timed_source
from benchmarks.rig.stack import running
from benchmarks.rig.tables import figure, machine, markdown


def timings(source: str) -> Iterator[tuple[str, float]]:
    table = timed_source(source)
    with running(table) as stack:
        folder = stack.pipeline.folder
        names = {
            "SOURCE": source,
            "USER": table.user_ids[0],
            "CSV": folder / "out.csv",
            "ZIP": folder / "out.zip",
        }

        def timed(*lines: str) -> Iterator[tuple[str, float]]:
            for line in lines:
                began = time.monotonic()
                done = stack.pipeline.run(*(names.get(word, word) for word in line.split()))
                if done.returncode:
                    raise RuntimeError(f"clustknn {line}: {done.stderr}")
                yield line, time.monotonic() - began

        yield from timed("--help", "inspect SOURCE", "recommend USER --from SOURCE", "replay SOURCE")
        yield from timed("evaluate SOURCE", "send SOURCE")
        stack.drain()
        yield from timed("recluster --once")
        stack.start("scorer")
        stack.drain()
        stack.stop("scorer")
        stack.stop("consumer")
        yield from timed("status", "recommend USER", "segments", "verify", "export CSV", "export-model ZIP")
        yield from timed("backup ZIP", "reset --yes", "restore ZIP")


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.commands", description=__doc__)
    parser.add_argument("--sources", nargs="+", default=["ml-latest-small", "ml-1m"], metavar="SOURCE")
    sources, conditions, rows = parser.parse_args().sources, machine(), {}
    for source in sources:
        for line, seconds in timings(source):
            print(f"{source}, {line}: {figure(seconds)} s", file=sys.stderr)
            rows.setdefault(f"`{line}`", []).append(figure(seconds))
    print(f"{conditions}. Seconds on the clock, with the kernels compiled.\n")
    print(markdown(["`clustknn`", *sources], ([line, *seconds] for line, seconds in rows.items())))


if __name__ == "__main__":
    main()
