"""All that scoring reads, in a form that a kernel takes as one argument."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numba.typed import List

from clustknn.model import leanings, median, predictor, ranker, traits
from clustknn.model.arrays import Doubles, Flags, Floats, Ints, Positions
from clustknn.model.centroids import Cells
from clustknn.model.kernel import composed, kernel
from clustknn.model.leanings import Leanings
from clustknn.model.openers import Openers
from clustknn.model.profiles import Records
from clustknn.model.sequels import Sequels
from clustknn.model.tally import COUNT, Tally
from clustknn.model.traits import Basis


class Fitted(NamedTuple):
    """What stays as it is until the next snapshot."""

    basis: Basis
    sequels: Sequels
    openers: Openers
    favourites: Positions
    shifts: Doubles
    blend: Doubles
    weights: Floats

    @classmethod
    def plain(cls, tally: Tally) -> Self:
        favourites = np.zeros((tally.centroids.clusters, 0), np.int32)
        tables = Basis.plain(tally), Sequels.none(), Openers.none(), favourites, np.zeros(median.KNOTS)
        return cls(
            *tables, predictor.DEFAULT_BLEND.copy(), ranker.default_weights(max(tally.overall[COUNT], 0))
        )


class Tables(NamedTuple):
    """The arrays of a `State`, good until it is next written to."""

    item_slots: Positions
    item_keys: Ints
    user_slots: Positions
    user_keys: Ints
    members: Records
    marks: Ints
    totals: Ints
    overall: Ints
    trends: Doubles
    cells: Cells
    runs: Ints
    pool: Positions
    leanings: Leanings
    leaders: Positions
    reserve: Positions
    fitted: Fitted
    traits: Floats
    """Read these through `traits_for`."""
    fresh: Flags
    slots: Positions
    """Room for kernels to mark items in. They leave it all zeros."""


class View(NamedTuple):
    tables: Tables
    box: Sequence[Tables]
    """The same, `boxed`."""


@kernel
def boxed(tables: Tables) -> Sequence[Tables]:
    """A list of one, in numba's own form. A kernel takes that at once, where it would convert 40 arrays."""
    box: list[Tables] = List()
    box.append(tables)
    return box


@composed
def traits_for(tables: Tables, items: Positions) -> Floats:
    """The table of traits, up to date for these items. The others wait until someone asks about them."""
    stale = _take_stale(tables.fresh, items)
    traits.refresh(tables.traits, stale, tables.cells, tables.totals, tables.fitted.basis)
    leanings.lean(tables.traits, stale, tables.totals, tables.runs, tables.pool, tables.leanings)
    return tables.traits


@kernel
def _take_stale(fresh: Flags, items: Positions) -> Positions:
    stale, size = np.empty(len(items), np.int32), 0
    for item in items:
        if not fresh[np.uint32(item)]:
            fresh[item], stale[size] = True, item
            size += 1
    return stale[:size]
