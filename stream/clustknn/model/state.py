"""All that a model holds: live sums, tables that its snapshot fixed, and what is derived from the two."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np

from clustknn.model import leanings, median, placement, predictor, ranker, traits
from clustknn.model.arrays import Doubles, Flags, Floats, Positions, grown
from clustknn.model.catalogue import Catalogue
from clustknn.model.histories import Histories
from clustknn.model.lanes import WIDTH
from clustknn.model.leaders import Leaders
from clustknn.model.leanings import Leanings
from clustknn.model.openers import Openers
from clustknn.model.profiles import Keys, Profiles, Records
from clustknn.model.selection import leading
from clustknn.model.sequels import Sequels
from clustknn.model.tally import COUNT, HALF_LIVES, Tally
from clustknn.model.traits import Basis
from clustknn.settings import Algorithm

Description = tuple[int, Keys, bool]
"""An item, its tags, and whether it is available."""

_PATIENCE = 0.1
"""As a share of the ratings of all tagged items."""

_DRIFT = 0.01
"""As a share of the ratings' spread."""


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


class State:
    """Writes only mark the items that they touch. The next read works out again what follows from those."""

    def __init__(self, tally: Tally, fitted: Fitted, reserve: Positions | None = None) -> None:
        self.tally, self.fitted = tally, fitted
        self.catalogue = Catalogue()
        self.leanings = Leanings.none(tally.centroids.clusters)
        self.patience = 0
        """`leanings` are counted again once items with more ratings than this have been described."""
        self.leaders = Leaders()
        self.traits = np.zeros((0, WIDTH), np.float32)
        self.decays = np.ones(len(HALF_LIVES))
        """What turns the stored trends into trends as of the model's time."""
        self.slots = np.zeros(0, np.int32)
        """Room for kernels to mark items in. They leave it all zeros."""
        end = tally.items.end
        self._reserve = (
            leading(tally.totals[:end, COUNT], tally.items.keys, end) if reserve is None else reserve
        )

    @property
    def reserve(self) -> Positions:
        """Every item: by its count of ratings when this state was made, and then those that came since."""
        return self._reserve[: self.tally.items.end]

    def describe(self, descriptions: Iterable[Description]) -> None:
        latest = {item: (tags, available) for item, tags, available in descriptions}
        tags = [tags for tags, _ in latest.values()]
        items = self.tally.add_items(np.array(list(latest), np.int64))
        self.catalogue.reserve(self.tally.items.end)
        sizes = np.array([len(run) for run in tags], np.int64)
        withdrawn = np.array([not available for _, available in latest.values()], np.bool_)
        self.patience -= int(self.tally.totals[items, COUNT] @ (sizes + self.catalogue.runs[items, 1] > 0))
        self.catalogue.describe(items, sizes, np.concatenate([sizes[:0], *tags]), withdrawn)
        self.tally.touch(items)

    def assign(self, profiles: Profiles, algorithm: Algorithm) -> Records:
        """A placement for each of these users, all of whom have ratings."""
        tally, (mean, spread, _, _) = self.tally, self.fitted.basis
        items, presence = tally.items.find(profiles.rows["item"]), placement.PRESENCE[algorithm]
        placements = placement.offsets(profiles.starts, profiles.rows, items, tally.totals, mean)
        placement.choose_clusters(placements, profiles, items, tally.centroids.cells, presence, mean, spread)
        return placements

    def histories(self, profiles: Profiles, at: int) -> Histories:
        self.refresh()
        return Histories.of(profiles, at, self.tally)

    def barred(self, tag: int | None, exclude: Keys | None) -> Flags:
        """The items that a list with these filters must not hold."""
        barred = withdrawn = self.catalogue.withdrawn
        if tag is not None:
            tagged, barred = self.catalogue.tagged(tag), np.ones_like(withdrawn)
            barred[tagged] = withdrawn[tagged]
        if exclude is not None:
            barred = barred.copy()
            barred[self.tally.items.find(exclude)] = True
        return barred

    def refresh(self) -> None:
        tally, unread = self.tally, not len(self.traits)
        if not (tally.queued or unread):
            return
        touched = tally.take_touched()
        if tally.items.end > len(self.traits):
            self._make_room(tally.items.end)
        self.leaders.update(tally, touched)
        self.decays = np.exp2((tally.epoch - tally.time) / HALF_LIVES)
        recount = self.patience < 0
        items = self.reserve if self._follow_mean() or recount or unread else touched
        traits.refresh(self.traits, items, tally.centroids.cells, tally.totals, self.fitted.basis)
        if recount:
            self.leanings = Leanings.of(tally, self.catalogue, self.traits)
            tagged = np.flatnonzero(self.catalogue.runs[:, 1])
            self.patience = max(int(_PATIENCE * tally.totals[tagged, COUNT].sum()), 0)
        leanings.lean(
            self.traits, items, tally.totals, self.catalogue.runs, self.catalogue.pool, self.leanings
        )

    def _make_room(self, items: int) -> None:
        self.traits, self.slots = grown(self.traits, items), grown(self.slots, items)
        self.catalogue.reserve(len(self.traits))
        self._reserve = np.append(
            self._reserve, np.arange(len(self._reserve), len(self.traits), dtype=np.int32)
        )

    def _follow_mean(self) -> bool:
        """Before the first snapshot nothing has fixed the mean rating. Says whether it has just moved."""
        if self.tally.centroids.clusters:
            return False
        basis = Basis.plain(self.tally)
        drifted = abs(basis.mean - self.fitted.basis.mean) > _DRIFT * basis.spread
        if drifted:
            self.fitted = self.fitted._replace(basis=basis)
        return drifted
