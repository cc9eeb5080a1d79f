"""Each cluster's taste for each tag, which stands in for an item's ratings until it has its own."""

from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from clustknn.model.arrays import Floats, Ints, Positions
from clustknn.model.catalogue import Catalogue
from clustknn.model.centroids import VOLUME
from clustknn.model.kernel import kernel
from clustknn.model.lanes import WIDTH
from clustknn.model.tally import COUNT, Tally
from clustknn.model.traits import BIAS, FIRST_AXIS, ITEM_DOUBT

_MOST_CELLS = 400_000
"""Only the most rated tags have leanings: as many as give this many pairs of a tag and a cluster."""

_TAG_DOUBT = 2.0
_LIFT_DOUBT = 10.0
_AXIS_DOUBT = 20.0


class Leanings(NamedTuple):
    rows: Positions
    """Each tag's row in the two tables. Row 0 is for tags of which nothing is known."""
    traits: Floats
    """The mean traits of the tag's items, those with few ratings counting for less."""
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

        trust = counts / (counts + ITEM_DOUBT)
        means = (tagged @ traits[:end]) / (tagged @ trust + _TAG_DOUBT)[:, None]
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
    rows, tag_traits, _ = leanings
    for item in items:
        start, size, count = runs[item, 0], runs[item, 1], max(totals[item, COUNT], 0)
        for tag in pool[start : start + size]:
            row = rows[tag] if tag < len(rows) else 0
            traits[item, BIAS] += tag_traits[row, BIAS] * ITEM_DOUBT / (count + ITEM_DOUBT) / size
            share = np.float32(_AXIS_DOUBT / (count + _AXIS_DOUBT) / size)
            for trait in range(FIRST_AXIS, WIDTH):
                traits[item, trait] += share * tag_traits[row, trait]
