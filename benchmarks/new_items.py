"""How much tags help items that have few or no ratings: `python -m benchmarks.new_items`.

Some well-rated items of a data set are held out, and a recommender learns all the other ratings. The
held-out items are then described, their first ratings come in a few at a time, and it is judged on
their later ratings. The baseline is the same recommender, never told of any tag.
"""

import argparse
import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from benchmarks.rig.tables import markdown
from clustknn import Recommender
from clustknn.datasets.sources import load
from clustknn.datasets.table import RatingTable

HELD_ITEMS = 120
REVEALED = 0, 2, 10, 50
"""How many of each held-out item's ratings are known. It is judged on those after the last of these."""

LIST_SIZE = 10


def hold_out(table: RatingTable, seed: int) -> NDArray[np.int64]:
    """For each row, how many ratings of its item came before it; or -1 if the item is not held out."""
    eligible = np.flatnonzero(np.bincount(table.items) >= 2 * REVEALED[-1])
    turns = np.full(len(table), -1)
    for item in np.random.default_rng(seed).permutation(eligible)[:HELD_ITEMS]:
        rows = np.flatnonzero(table.items == item)
        turns[rows[np.argsort(table.times[rows], kind="stable")]] = np.arange(len(rows))
    return turns


def measure(table: RatingTable, turns: NDArray[np.int64], tagged: bool) -> Iterator[tuple[float, float]]:
    """For each of `REVEALED`: the MAE, and the share of a list of new items that its user will like."""
    users, items = table.user_ids[table.users], table.item_ids[table.items]
    recommender, held = Recommender(table.scale, recluster_interval=math.inf), set(items[turns >= 0])

    def learn(rows: NDArray[np.bool_]) -> None:
        recommender.rate_many(users[rows], items[rows], table.ratings[rows], table.times[rows])

    def describe(new: bool) -> None:
        # The old items are withdrawn, so that lists hold only new ones.
        for item in (item for item in table.catalogue if (item.item_id in held) == new):
            recommender.describe(item.item_id, tags=item.tags if tagged else None, available=new)

    describe(new=False)
    learn(turns < 0)
    recommender.recluster()
    describe(new=True)
    judged = turns >= REVEALED[-1]
    liked = judged & (table.ratings >= table.scale.like)
    likes, fans = set(zip(users[liked], items[liked], strict=True)), sorted(set(users[liked]))
    for known, more in zip((0, *REVEALED), REVEALED, strict=False):
        learn((turns >= known) & (turns < more))
        errors = recommender.predict_many(users[judged], items[judged]) - table.ratings[judged]
        lists = zip(fans, recommender.recommend_many(fans, LIST_SIZE), strict=True)
        hits = sum((fan, entry.item_id) in likes for fan, entries in lists for entry in entries)
        yield float(np.abs(errors).mean()), hits / (LIST_SIZE * len(fans))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.new_items", description=__doc__)
    parser.add_argument("source", nargs="?", default="ml-1m", help="a data set with times and tags")
    parser.add_argument("--seed", type=int, default=0, help="chooses the held-out items")
    arguments = parser.parse_args()
    table = load(arguments.source)
    turns = hold_out(table, arguments.seed)
    results = zip(REVEALED, measure(table, turns, True), measure(table, turns, False), strict=True)
    columns = (
        "ratings known",
        "MAE",
        "MAE, tag-blind",
        f"precision@{LIST_SIZE}",
        f"precision@{LIST_SIZE}, tag-blind",
    )
    rows = [
        (known, *(f"{figure:.3f}" for pair in zip(ours, blind, strict=True) for figure in pair))
        for known, ours, blind in results
    ]
    print(markdown(columns, rows))


if __name__ == "__main__":
    main()
