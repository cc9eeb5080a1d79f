"""Checking the sums that were kept up change by change against a count from scratch."""

from collections.abc import Iterable

import numpy as np

from clustknn.model.arrays import Ints
from clustknn.model.profiles import PLACEMENT, Profiles
from clustknn.model.tally import Tally


def recount(tally: Tally, pages: Iterable[Profiles]) -> Tally:
    """The same members in the same clusters, and the same items in the same positions."""
    fresh = Tally(tally.scale, tally.centroids.clusters)
    fresh.add_items(tally.items.keys[1 : tally.items.end])
    for page in pages:
        placements = tally.members_of(page.users)[["cluster", "offset"]].astype(PLACEMENT)
        placed = np.flatnonzero((placements["cluster"] >= 0) & (page.sizes > 0))
        fresh.count(page)
        fresh.place(page.take(placed), placements[placed])
    return fresh


def differences(ours: Tally, theirs: Tally) -> list[str]:
    found = []
    for (name, one), other in zip(_tables(ours).items(), _tables(theirs).values(), strict=True):
        if not np.array_equal(one, other):
            rows, times = np.unique(np.concatenate([one, other]), axis=0, return_counts=True)
            keys = np.unique(rows[times == 1, 0])
            found.append(f"{name}: {len(keys):,} differ, such as that of key {keys[0]}")
    return found


def _tables(tally: Tally) -> dict[str, Ints]:
    """Every integer sum but those that are zero, in sorted rows that begin with a key or a cluster."""
    keys, entries = tally.items.keys, tally.centroids.entries()
    rated = np.flatnonzero(tally.totals.any(axis=1))
    rated = rated[np.argsort(keys[rated])]
    entries = entries[np.lexsort((entries["cluster"], keys[entries["item"]]))]
    cells = [entries[field] for field in ("cluster", "count", "ratings", "offsets")]
    clusters = np.arange(tally.centroids.clusters)
    return {
        "item totals": np.column_stack([keys[rated], tally.totals[rated]]),
        "items' centroid sums": np.column_stack([keys[entries["item"]], *cells]),
        "cluster totals": np.column_stack([clusters, tally.cluster_sizes, tally.centroids.cells.totals.T]),
    }
