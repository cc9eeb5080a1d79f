"""Many random faults under traffic, and then how soon a killed consumer's partitions flow again.

python -m benchmarks.soak [--faults 200] [--seed 0] [--cluster]
"""

import argparse
import itertools
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from tests.faults.audit import Damage, weather
from tests.faults.storm import FAULTS, ON_A_CLUSTER, Storm
from tests.pipeline.harness import rating


def failover_seconds(storm: Storm, number: int) -> float:
    """From a kill -9 until a new event on every partition is in the lists, with no restart to help."""
    storm.services["consumer"].kill()
    killed = time.monotonic()
    for partition in range(storm.pipeline.settings.partitions):
        storm.pipeline.produce(rating(f"failover{number}", partition, 3), partition=partition)
    storm.pipeline.settle()
    seconds = time.monotonic() - killed
    storm.start("consumer")
    storm.recovered()
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cluster", action="store_true")
    arguments = parser.parse_args()
    began, done = time.monotonic(), Counter[str]()

    def report(fault: Callable[[Storm], None]) -> None:
        done[name := fault.__name__] += 1
        print(f"{done.total():4} {time.monotonic() - began:6.0f} s  {name}", file=sys.stderr)

    with (
        tempfile.TemporaryDirectory() as folder,
        Storm(Path(folder), arguments.seed, arguments.cluster) as storm,
    ):
        kinds = ON_A_CLUSTER if arguments.cluster else FAULTS
        faults = list(itertools.islice(itertools.cycle(kinds), arguments.faults))
        storm.draw.shuffle(faults)
        damage = weather(storm, faults, report)
        failovers = [failover_seconds(storm, number) for number in range(3)]
        print(f"{done.total()} faults in {time.monotonic() - began:.0f} s, {storm.traffic.sent:,} messages")
        print(*(f"  {count:3} {name}" for name, count in sorted(done.items())), sep="\n")
        print(*(f"{name}: {count}" for name, count in damage._asdict().items()), sep="\n")
        print("A killed consumer's partitions flowed again after", ", ".join(f"{s:.1f} s" for s in failovers))
        if damage != Damage():
            sys.exit(1)


if __name__ == "__main__":
    main()
