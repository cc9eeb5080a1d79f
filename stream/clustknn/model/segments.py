"""The clusters as customer segments."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from clustknn.model.arrays import Doubles, Ints
from clustknn.model.centroids import VOLUME
from clustknn.model.state import State
from clustknn.model.tally import COUNT

FEWEST_RATERS = 3
"""A segment has at least this many members, and shows no item that fewer of them have rated."""

_ITEMS, _TAGS = 10, 5


class Segment(NamedTuple):
    cluster: int
    size: int
    items: list[int]
    """The keys of the items that its members rate most beyond chance, of those that they rate well."""
    tags: list[int]
    """The keys of the tags whose items they rate most beyond chance."""


def segments(state: State, min_size: int) -> list[Segment]:
    tally, sizes = state.tally, state.tally.cluster_sizes
    end, entries, volumes = tally.items.end, tally.centroids.entries(), tally.centroids.cells.totals[VOLUME]
    shares, counts = volumes / max(volumes.sum(), 1), tally.totals[:end, COUNT]
    tagged = state.catalogue.matrix(end).T.tocsr()
    tag_counts = tagged @ counts
    cells = entries["cluster"], entries["item"]
    rated = csr_array((entries["count"], cells), (len(sizes), end))
    excess = csr_array((entries["ratings"] - entries["count"] * state.fitted.basis.mean, cells), rated.shape)
    found = []
    for cluster in np.argsort(-sizes, kind="stable")[
        : (sizes >= max(min_size, FEWEST_RATERS)).sum()
    ].tolist():
        seen, liked = rated[[cluster]].toarray()[0], excess[[cluster]].toarray()[0] >= 0
        shared = seen >= FEWEST_RATERS
        shown = shared & liked & ~state.catalogue.withdrawn[:end]
        items = _distinctive(tally.items.keys, seen * shown, counts * shares[cluster], _ITEMS)
        tag_seen = (tagged @ seen) * (tagged @ shared > 0)
        tags = _distinctive(state.catalogue.tags.keys, tag_seen, tag_counts * shares[cluster], _TAGS)
        found.append(Segment(cluster, int(sizes[cluster]), items, tags))
    return found


def _distinctive(keys: Ints, seen: Doubles, chance: Doubles, most: int) -> list[int]:
    """By Poisson deviance, which asks both for many times chance and for enough ratings to be sure."""
    above = np.flatnonzero((seen > chance) & (chance > 0))
    deviance = seen[above] * np.log(seen[above] / chance[above]) - seen[above] + chance[above]
    return [int(key) for key in keys[above[np.lexsort((keys[above], -deviance))[:most]]]]
