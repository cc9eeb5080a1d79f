"""The centroids, as exact integer sums for each item and cluster.

An item's cells lie side by side in one pool. While few clusters have rated the item, it has a cell
for each of those alone. Once many have, it has a cell for every cluster, in order, so that loops
over it vectorise. Memory thus follows the ratings and not clusters times items.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clustknn.model.arrays import Ints, grown, starts_of
from clustknn.model.kernel import kernel
from clustknn.model.lanes import inlined, prefetch, prefetch_span
from clustknn.model.profiles import Records

ENTRY = np.dtype(
    [("item", "<i4"), ("cluster", "<i4"), ("count", "<i8"), ("ratings", "<i8"), ("offsets", "<i8")]
)
"""What to add to a cell: a number of ratings, their sum, and the sum of their raters' offsets."""

START, SIZE, ROOM = range(3)
"""Columns of `Cells.rows`."""

VOLUME, SQUARES, BREADTH, MEANS = range(4)
"""Rows of `Cells.totals`: over a cluster's items Σ count, Σ count², the number rated, and Σ mean rating."""

_DENSE_FROM = 8
"""An item gets a cell for every cluster rather than room for more than one in this many."""

_CELLS_AHEAD = 16


class Cells(NamedTuple):
    rows: Ints
    clusters: NDArray[np.uint16]
    counts: NDArray[np.int32]
    ratings: Ints
    excess: Ints
    """The sum of the ratings, each less its rater's offset."""
    totals: Ints


class Centroids:
    def __init__(self, clusters: int) -> None:
        self.clusters = clusters
        self.cells = Cells(
            rows=np.zeros((1, 3), np.int64),
            clusters=np.zeros(0, np.uint16),
            counts=np.zeros(0, np.int32),
            ratings=np.zeros(0, np.int64),
            excess=np.zeros(0, np.int64),
            totals=np.zeros((4, clusters), np.int64),
        )
        self._used = 0

    def reserve(self, items: int) -> None:
        self.cells = self.cells._replace(rows=grown(self.cells.rows, items))

    def expect(self, sizes: Ints) -> None:
        """Before any item has a cell, give each room for so many, which spares moving them as they grow."""
        rows = self.cells.rows
        dense = sizes * _DENSE_FROM > self.clusters
        rooms = np.where(dense, self.clusters, sizes)
        starts = starts_of(rooms)
        rows[: len(sizes)], self._used = np.column_stack([starts[:-1], rooms * dense, rooms]), int(starts[-1])
        # The spare half takes no memory until it is written to.
        self._grow(2 * self._used)
        _number(rows, self.cells.clusters)

    def add(self, entries: Records) -> None:
        done, self._used = _add(self.cells, self._used, entries)
        while done < len(entries):
            self._grow(self._used + self.clusters)
            more, self._used = _add(self.cells, self._used, entries[done:])
            done += more

    def counts_of(self, item: int) -> Ints:
        """How many ratings of the item each cluster has."""
        start, size, _ = self.cells.rows[item]
        counts = np.zeros(self.clusters, np.int64)
        counts[self.cells.clusters[start : start + size]] = self.cells.counts[start : start + size]
        return counts

    def entries(self) -> Records:
        """Every cell that is not blank, item by item."""
        return _entries(self.cells, self._used)

    def _grow(self, room: int) -> None:
        pools = {name: grown(getattr(self.cells, name), room) for name in Cells._fields[1:-1]}
        self.cells = self.cells._replace(**pools)


@kernel
def _number(rows: Ints, clusters: NDArray[np.uint16]) -> None:
    for item in range(len(rows)):
        for cluster in range(rows[item, SIZE]):
            clusters[rows[item, START] + cluster] = cluster


@kernel
def _add(cells: Cells, used: int, entries: Records) -> tuple[int, int]:
    """Stops early when the pool is nearly full: returns the entries done, and the cells in use."""
    rows, clusters, counts, ratings, excess, totals = cells
    k = totals.shape[1]
    for n in range(len(entries)):
        entry, coming = entries[n], entries[min(n + _CELLS_AHEAD, len(entries) - 1)]
        prefetch(ratings, prefetch_cell(cells, coming["item"], coming["cluster"]))
        item, cluster = entry["item"], entry["cluster"]
        cell = find_cell(rows, clusters, k, item, cluster)
        if cell < 0:
            if used + k > len(counts):
                return n, used
            used = _open_cell(cells, used, item, cluster)
            cell = find_cell(rows, clusters, k, item, cluster)
        for sign in (-1, 1):
            count = np.int64(counts[cell])
            totals[VOLUME, cluster] += sign * count
            totals[SQUARES, cluster] += sign * count * count
            if count > 0:
                totals[BREADTH, cluster] += sign
                totals[MEANS, cluster] += sign * np.int64(np.rint(ratings[cell] / count))
            if sign < 0:
                counts[cell] += entry["count"]
                ratings[cell] += entry["ratings"]
                excess[cell] += entry["ratings"] - entry["offsets"]
    return len(entries), used


@inlined
def _open_cell(cells: Cells, used: int, item: int, cluster: int) -> int:
    """Give `item` a cell for `cluster`, moving its row to the end of the pool if it has no room."""
    rows, clusters, counts, ratings, excess, totals = cells
    k = totals.shape[1]
    start, size = rows[item, START], rows[item, SIZE]
    if size == rows[item, ROOM]:
        room = max(2 * size, 1)
        dense = room * _DENSE_FROM > k
        for n in range(size):
            moved = used + (np.int64(clusters[start + n]) if dense else n)
            clusters[moved], counts[moved] = clusters[start + n], counts[start + n]
            ratings[moved], excess[moved] = ratings[start + n], excess[start + n]
        rows[item, START] = start = used
        if dense:
            for n in range(k):
                clusters[start + n] = n
            rows[item, SIZE] = rows[item, ROOM] = k
            return int(used + k)
        rows[item, ROOM] = room
        used += room
    clusters[start + size] = cluster
    rows[item, SIZE] += 1
    return used


@kernel
def _entries(cells: Cells, used: int) -> Records:
    rows, clusters, counts, ratings, excess, _ = cells
    entries = np.empty(used, ENTRY)
    size = 0
    for item in range(len(rows)):
        for cell in cells_of(rows, item):
            entry = entries[size]
            entry["item"], entry["cluster"], entry["count"] = item, clusters[cell], counts[cell]
            entry["ratings"], entry["offsets"] = ratings[cell], ratings[cell] - excess[cell]
            size += counts[cell] != 0 or ratings[cell] != 0 or excess[cell] != 0
    return entries[:size]


@inlined
def cells_of(rows: Ints, item: int) -> range:
    """Where the item's cells are in the pool. Unsigned, they need no test for a negative index."""
    return range(np.uint64(rows[item, START]), np.uint64(rows[item, START] + rows[item, SIZE]))


@inlined
def prefetch_cell(cells: Cells, item: int, cluster: int) -> int:
    """Its count and excess. Returns its place, which is only near for an item that lacks some cells."""
    cell = cells.rows[item, START] + min(cluster, cells.rows[item, SIZE])
    prefetch(cells.counts, cell)
    prefetch(cells.excess, cell)
    return int(cell)


@inlined
def prefetch_item(pool: NDArray[Any], rows: Ints, item: int) -> None:
    prefetch_span(pool, rows[item, START], rows[item, START] + rows[item, SIZE])


@inlined
def find_cell(rows: Ints, clusters: NDArray[np.uint16], k: int, item: int, cluster: int) -> int:
    """Where the cell is in the pool, or -1."""
    start, size = rows[item, START], rows[item, SIZE]
    if size == k:
        return int(start + cluster)
    for cell in range(start, start + size):
        if clusters[cell] == cluster:
            return cell
    return -1
