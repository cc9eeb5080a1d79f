"""For a query and an item, the k nearest points among those that have the item.

Every search breaks ties by the lower point, so all three find the same neighbours.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from clustknn.evaluation.knn.measures import Measure, Parts, Rows, Singles, parts
from clustknn.evaluation.knn.ratings import Positions
from clustknn.evaluation.knn.workers import Workers
from clustknn.model.kernel import kernel

BATCH_CELLS = 2_000_000
"""Distances that are held at one time."""


class Batch(NamedTuple):
    """Some queries, and every pair that asks about one of them."""

    queries: Positions
    pairs: Positions
    """Where these pairs stand among all that were asked."""
    rows: NDArray[np.int64]
    """Each pair's query, as a position in `queries`."""
    items: NDArray[np.int64]


class Neighbours(NamedTuple):
    """Pairs by k, nearest first. A place that nobody fills is infinitely far."""

    entries: NDArray[np.int64]
    """Positions among the stored values of `Space.holders`."""
    distances: Singles


class Found(NamedTuple):
    batch: Batch
    neighbours: Neighbours
    computed: int
    """How many distances it took."""


@dataclass(frozen=True)
class Space:
    measure: Measure
    queries: Rows
    points: Rows
    holders: csr_array
    """Items by points, with a stored value where the point has the item."""

    @cached_property
    def holder_parts(self) -> Parts:
        return parts(self.holders)

    def batches(self, queries: Positions, items: Positions, size: int | None = None) -> list[Batch]:
        size = size or max(1, BATCH_CELLS // self.points.shape[0])
        order = np.argsort(queries, kind="stable")
        distinct, rows = np.unique(queries[order], return_inverse=True)
        batches = []
        for first in range(0, len(distinct), size):
            part = slice(*np.searchsorted(rows, (first, first + size)))
            asked = items[order[part]].astype(np.int64)
            batches.append(Batch(distinct[first : first + size], order[part], rows[part] - first, asked))
        return batches

    def select(self, batch: Batch, distances: Singles, k: int, first: int = 0) -> Neighbours:
        """Choose by `distances`, whose columns are the points from `first` on."""
        shape = len(batch.pairs), min(k, self.points.shape[0])
        found = Neighbours(np.zeros(shape, np.int64), np.full(shape, np.inf, np.float32))
        beyond = 1.0 if self.measure.is_correlation else np.inf
        _select(self.holder_parts, batch.rows, batch.items, distances, first, beyond, *found)
        return found


class Search(Protocol):
    def nearest(self, queries: Positions, items: Positions, k: int) -> Iterator[Found]: ...


@dataclass(frozen=True)
class Exhaustive:
    space: Space

    def nearest(self, queries: Positions, items: Positions, k: int) -> Iterator[Found]:
        space = self.space
        for batch in space.batches(queries, items):
            distances = space.measure.between(space.queries[batch.queries], space.points)
            yield Found(batch, space.select(batch, distances, k), distances.size)


@dataclass(frozen=True)
class Blocks:
    """Map each block of queries and block of points to its own neighbours, then merge along the points."""

    space: Space
    size: int
    workers: Workers

    def nearest(self, queries: Positions, items: Positions, k: int) -> Iterator[Found]:
        points = self.space.points.shape[0]
        batches = self.space.batches(queries, items, self.size)
        blocks = [slice(first, first + self.size) for first in range(0, points, self.size)]
        mapped = self.workers.map(
            _search_block, self.space, [(batch, block, k) for batch in batches for block in blocks]
        )
        for batch in batches:
            best = next(mapped)
            for more in islice(mapped, len(blocks) - 1):
                best = _merge(best, more)
            yield Found(batch, best, len(batch.queries) * points)


def _search_block(space: Space, block: tuple[Batch, slice, int]) -> Neighbours:
    batch, part, k = block
    distances = space.measure.between(space.queries[batch.queries], space.points[part])
    return space.select(batch, distances, k, part.start)


def _merge(earlier: Neighbours, later: Neighbours) -> Neighbours:
    entries, distances = (
        np.hstack((earlier.entries, later.entries)),
        np.hstack((earlier.distances, later.distances)),
    )
    best = np.argsort(distances, axis=1, kind="stable")[:, : earlier.entries.shape[1]]
    return Neighbours(np.take_along_axis(entries, best, 1), np.take_along_axis(distances, best, 1))


@kernel
def _select(
    holder_parts: Parts,
    rows: Positions,
    items: Positions,
    distances: Singles,
    first: int,
    beyond: float,
    entries: Positions,
    nearest: Singles,
) -> None:
    """Insert each holder that is nearer than `beyond` into its pair's sorted list."""
    (starts, holders, _), k = holder_parts, entries.shape[1]
    for pair in range(len(rows)):
        row, best, who = distances[rows[pair]], nearest[pair], entries[pair]
        size, worst = 0, beyond
        for entry in range(starts[items[pair]], starts[items[pair] + 1]):
            column = holders[entry] - first
            if 0 <= column < len(row) and row[column] < worst:
                place = min(size, k - 1)
                while place > 0 and best[place - 1] > row[column]:
                    best[place], who[place] = best[place - 1], who[place - 1]
                    place -= 1
                best[place], who[place] = row[column], entry
                size += 1
                if size >= k:
                    worst = best[k - 1]
