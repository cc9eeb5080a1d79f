"""An exact search that skips the points which the triangle inequality rules out.

Each point p lies in the cell of its nearest centre c. For a query q whose own nearest centre is b,

    max(|d(q, c) - d(p, c)|, (d(q, c) - d(q, b)) / 2)  ≤  d(q, p)  ≤  d(q, c) + d(p, c).

The k holders with the least upper bound are measured first. The farthest of them gives a radius, and of
the rest only those whose lower bound is within it are measured.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from clustknn.evaluation.knn.measures import Parts, Singles
from clustknn.evaluation.knn.ratings import Positions
from clustknn.evaluation.knn.search import Batch, Found, Space
from clustknn.model.kernel import kernel

SLACK = 1e-4
"""The share by which a bound gives way, so that rounding never rules out a true neighbour."""


class Voronoi:
    def __init__(self, space: Space, cells: int | None, seed: int) -> None:
        size = space.points.shape[0]
        self.space = space
        self.centres = space.points[
            np.random.default_rng(seed).permutation(size)[: cells or round(size**0.5)]
        ]
        to_centres = space.measure.between(space.points, self.centres)
        self.cell, self.depth = to_centres.argmin(1), to_centres.min(1)

    def nearest(self, queries: Positions, items: Positions, k: int) -> Iterator[Found]:
        building = len(self.cell) * self.centres.shape[0]
        for batch in self.space.batches(queries, items):
            found = self._search(batch, k)
            yield found._replace(computed=found.computed + building)
            building = 0

    def _search(self, batch: Batch, k: int) -> Found:
        space, queries = self.space, self.space.queries[batch.queries]
        to_centres = space.measure.between(queries, self.centres)
        to_cell = to_centres.take(self.cell, 1)
        upper = to_cell + self.depth
        lower = np.maximum(np.abs(to_cell - self.depth), (to_cell - to_centres.min(1, keepdims=True)) / 2)
        lower -= SLACK * upper

        likely = space.select(batch, upper, k)
        pairs, places = np.isfinite(likely.distances).nonzero()
        first = np.zeros(upper.shape, np.bool_)
        first[batch.rows[pairs], space.holders.indices[likely.entries[pairs, places]]] = True
        distances = space.measure.between(queries, space.points, first)

        radii = space.select(batch, distances, k).distances[:, -1].copy()
        rest = _within(space.holder_parts, batch.rows, batch.items, lower, radii) & ~first
        distances = np.minimum(distances, space.measure.between(queries, space.points, rest))
        return Found(
            batch, space.select(batch, distances, k), int(to_centres.size + first.sum() + rest.sum())
        )


@kernel
def _within(
    holder_parts: Parts, rows: Positions, items: Positions, lower: Singles, radii: Singles
) -> NDArray[np.bool_]:
    starts, holders, _ = holder_parts
    wanted = np.zeros(lower.shape, np.bool_)
    for pair in range(len(rows)):
        for entry in range(starts[items[pair]], starts[items[pair] + 1]):
            if lower[rows[pair], holders[entry]] <= radii[pair]:
                wanted[rows[pair], holders[entry]] = True
    return wanted
