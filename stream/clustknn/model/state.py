"""All that a model holds: live sums, tables that its snapshot fixed, and what is derived from the two."""

from collections.abc import Iterable
from operator import is_

import numpy as np

from clustknn.model import placement, traits
from clustknn.model.arrays import Flags, Positions, grown
from clustknn.model.catalogue import Catalogue
from clustknn.model.lanes import WIDTH
from clustknn.model.leaders import Leaders
from clustknn.model.leanings import Leanings
from clustknn.model.profiles import Keys, Profiles, Records
from clustknn.model.selection import leading
from clustknn.model.tables import Fitted, Tables, View, boxed
from clustknn.model.tally import COUNT, Tally
from clustknn.model.traits import Basis
from clustknn.settings import Algorithm

Description = tuple[int, Keys, bool]
"""An item, its tags, and whether it is available."""

_PATIENCE = 0.1
"""As a share of the ratings of all tagged items."""

_DRIFT = 0.01
"""As a share of the ratings' spread."""


class State:
    """Writes only mark the items that they touch. Reads work out again what follows from those."""

    def __init__(self, tally: Tally, fitted: Fitted, reserve: Positions | None = None) -> None:
        self.tally, self.fitted = tally, fitted
        self.catalogue = Catalogue()
        self.leanings = Leanings.none(tally.centroids.clusters)
        self.patience = 0
        """`leanings` are counted again once items with more ratings than this have been described."""
        self.leaders = Leaders()
        self._traits = np.zeros((0, WIDTH), np.float32)
        self._fresh = np.zeros(0, np.bool_)
        self._slots = np.zeros(0, np.int32)
        self._view: View | None = None
        end = tally.items.end
        self.reserve = self._ranked = (
            leading(tally.totals[:end, COUNT], tally.items.keys, end) if reserve is None else reserve
        )
        """Every item, as of the last `refresh`: the most rated of the snapshot first, the newer ones last."""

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

    def view(self) -> View:
        """Brought up to date. It is boxed anew only when an array has been replaced."""
        self.refresh()
        tally, items, users, catalogue = self.tally, self.tally.items, self.tally.users, self.catalogue
        parts = (
            items.slots, items.keys, users.slots, users.keys, tally.members, tally.marks, tally.totals,
            tally.overall, tally.trends, tally.centroids.cells, catalogue.runs, catalogue.pool, self.leanings,
            self.leaders.items, self.reserve, self.fitted, self._traits, self._fresh, self._slots,
        )  # fmt: skip
        if self._view is None or not all(map(is_, parts, self._view.tables)):
            tables = Tables(*parts)
            self._view = View(tables, boxed(tables))
        return self._view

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
        tally = self.tally
        if tally.items.end > len(self._traits):
            self._make_room(tally.items.end)
        elif not tally.queued:
            return
        if len(self.reserve) < tally.items.end:
            self.reserve = self._ranked[: tally.items.end]
        touched = tally.take_touched()
        self._fresh.put(touched, False)
        self.leaders.update(tally, touched)
        if self._follow_mean() or self.patience < 0:
            self._fresh[:] = False
        if self.patience < 0:
            traits.refresh(self._traits, self.reserve, tally.centroids.cells, tally.totals, self.fitted.basis)
            self.leanings = Leanings.of(tally, self.catalogue, self._traits)
            tagged = np.flatnonzero(self.catalogue.runs[:, 1])
            self.patience = max(int(_PATIENCE * tally.totals[tagged, COUNT].sum()), 0)

    def _make_room(self, items: int) -> None:
        self._traits = grown(self._traits, items)
        room = len(self._traits)
        self._fresh, self._slots = grown(self._fresh, room), grown(self._slots, room)
        self.catalogue.reserve(room)
        self._ranked = np.append(self._ranked, np.arange(len(self._ranked), room, dtype=np.int32))

    def _follow_mean(self) -> bool:
        """Before the first snapshot nothing has fixed the mean rating. Says whether it has just moved."""
        if self.tally.centroids.clusters:
            return False
        basis = Basis.plain(self.tally)
        drifted = abs(basis.mean - self.fitted.basis.mean) > _DRIFT * basis.spread
        if drifted:
            self.fitted = self.fitted._replace(basis=basis)
        return drifted
