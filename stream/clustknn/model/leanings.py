"""Each cluster's taste for each tag, which stands in for an item's ratings until it has its own."""

from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from clustknn.model.arrays import Floats, Ints, Positions
from clustknn.model.catalogue import Catalogue
from clustknn.model.centroids import VOLUME
from clustknn.model.kernel import kernel
from clustknn.model.lanes import WIDTH, add, inlined
from clustknn.model.tally import COUNT, Tally
from clustknn.model.traits import BIAS, FAME, ITEM_DOUBT, ONE

_MOST_CELLS = 400_000
"""Only the most rated tags have leanings: as many as give this many pairs of a tag and a cluster."""

_TAG_DOUBT = 50.0
_LIFT_DOUBT = 10.0
_AXIS_DOUBT = 20.0


class Leanings(NamedTuple):
    rows: Positions
    """Each tag's row in the two tables. Row 0 is for tags of which nothing is known."""
    traits: Floats
    """The mean traits of the tag's items, over their ratings; shrunk."""
    lifts: Floats
    """How many times more than chance each cluster rates the tag's items."""

    @classmethod
    def none(cls, clusters: int) -> Self:
        return cls(
            np.zeros(1, np.int32), np.zeros((1, WIDTH), np.float32), np.ones((1, clusters), np.float32)
        )

    @classmethod
    def of(cls, tally: Tally, catalogue: Catalogue, traits: Floats) -> Self:
        """`traits` are the items' own, from their ratings alone."""
        end, k = tally.items.end, tally.centroids.clusters
        counts = np.maximum(tally.totals[:end, COUNT], 0)
        tagged = catalogue.matrix(end).T.tocsr()
        uses = tagged @ counts
        kept = np.lexsort((catalogue.tags.keys[: len(uses)], -uses))[: _MOST_CELLS // max(k, WIDTH)]
        kept = np.append(0, kept[uses[kept] > 0])
        rows = np.zeros(len(uses), np.int32)
        rows[kept], tagged = np.arange(len(kept)), tagged[kept]

        # Weighed by ratings, all items' biases average to 0, so a tag that says nothing adds nothing.
        means = (tagged @ (traits[:end] * counts[:, None])) / (uses[kept] + _TAG_DOUBT)[:, None]
        means[:, [ONE, FAME]] = 0
        entries = tally.centroids.entries()
        cells = csr_array((np.maximum(entries["count"], 0), (entries["item"], entries["cluster"])), (end, k))
        seen = (tagged @ cells).toarray()
        volumes = np.maximum(tally.centroids.cells.totals[VOLUME], 0)
        chance = np.outer(seen.sum(axis=1), volumes / max(volumes.sum(), 1))
        lifts = (seen + _LIFT_DOUBT) / (chance + _LIFT_DOUBT)
        return cls(rows, means.astype(np.float32), lifts.astype(np.float32))


@kernel
def lean(
    traits: Floats, items: Positions, totals: Ints, runs: Ints, pool: Positions, leanings: Leanings
) -> None:
    """Add to these items' traits the mean of their tags', times doubt / (ratings + doubt)."""
    for item in items:
        count, known = max(totals[item, COUNT], 0), _known_tags(leanings, runs, pool, item)
        for entry in range(runs[item, 0], runs[item, 0] + runs[item, 1] if known else 0):
            row, bias = _row_of(leanings, pool[entry]), traits[item, BIAS]
            add(traits, item, _AXIS_DOUBT / (count + _AXIS_DOUBT) / known, leanings.traits, row)
            traits[item, BIAS] = bias + leanings.traits[row, BIAS] * ITEM_DOUBT / (count + ITEM_DOUBT) / known


@inlined
def tag_lift(leanings: Leanings, runs: Ints, pool: Positions, item: int, shares: Floats) -> float:
    """The mean lift of the item's tags in a mix of clusters, whose `shares` add up to 1."""
    excess = np.float32(0)
    for entry in range(runs[item, 0], runs[item, 0] + runs[item, 1]):
        row = _row_of(leanings, pool[entry])
        for cluster in range(len(shares)):
            excess += shares[cluster] * (leanings.lifts[row, cluster] - np.float32(1))
    return 1 + float(excess) / max(_known_tags(leanings, runs, pool, item), 1)


@inlined
def _row_of(leanings: Leanings, tag: int) -> int:
    return int(leanings.rows[tag]) if tag < len(leanings.rows) else 0


@inlined
def _known_tags(leanings: Leanings, runs: Ints, pool: Positions, item: int) -> int:
    """Tags that have no leanings are left out of a mean, which they would only dilute."""
    known = 0
    for entry in range(runs[item, 0], runs[item, 0] + runs[item, 1]):
        known += _row_of(leanings, pool[entry]) > 0
    return known
