"""The clusters as customer segments."""

from typing import NamedTuple

import numpy as np

from clustknn.model.arrays import Doubles, Ints, starts_of
from clustknn.model.centroids import VOLUME
from clustknn.model.selection import leading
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
    entries, volumes = tally.centroids.entries(), tally.centroids.cells.totals[VOLUME]
    shares, counts = volumes / max(volumes.sum(), 1), tally.totals[: tally.items.end, COUNT]
    tags_of = state.catalogue.matrix(len(counts))
    tag_counts = counts @ tags_of
    entries = entries[np.argsort(entries["cluster"].astype(np.uint16), kind="stable")]
    bounds = starts_of(np.bincount(entries["cluster"], minlength=len(sizes)))
    found = []
    for cluster in np.argsort(-sizes, kind="stable")[
        : (sizes >= max(min_size, FEWEST_RATERS)).sum()
    ].tolist():
        cells = entries[bounds[cluster] : bounds[cluster + 1]]
        items, seen = cells["item"], cells["count"]
        shared, liked = seen >= FEWEST_RATERS, cells["ratings"] >= seen * state.fitted.basis.mean
        shown = seen * (shared & liked & ~state.catalogue.withdrawn[items])
        best_items = _distinctive(tally.items.keys[items], shown, counts[items] * shares[cluster], _ITEMS)
        tag_seen = (seen @ tags_of[items]) * (shared @ tags_of[items] > 0)
        best_tags = _distinctive(state.catalogue.tags.keys, tag_seen, tag_counts * shares[cluster], _TAGS)
        found.append(Segment(cluster, int(sizes[cluster]), best_items, best_tags))
    return found


def _distinctive(keys: Ints, seen: Doubles, chance: Doubles, most: int) -> list[int]:
    """By Poisson deviance, which asks both for many times chance and for enough ratings to be sure."""
    above = np.flatnonzero((seen > chance) & (chance > 0))
    deviance = seen[above] * np.log(seen[above] / chance[above]) - seen[above] + chance[above]
    return [int(key) for key in keys[above][leading(deviance, keys[above], most)]]
