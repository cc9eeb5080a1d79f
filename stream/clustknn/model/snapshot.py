"""A model's state as named arrays, and back. Blank cells are left out and integers are narrowed."""

import numpy as np
from scipy.sparse import csr_array

from clustknn.model.arrays import Arrays, Flags, narrowed, starts_of
from clustknn.model.centroids import ENTRY, Centroids
from clustknn.model.leanings import Leanings
from clustknn.model.openers import Openers
from clustknn.model.profiles import Records
from clustknn.model.sequels import Sequels
from clustknn.model.state import State
from clustknn.model.tables import Fitted
from clustknn.model.tally import COUNT, MEMBER, Tally
from clustknn.model.traits import Basis
from clustknn.scale import Scale

CROWD = 5
"""A model without members has no smaller cluster, and no sequel of an item that fewer have rated."""

_CELL_FIELDS = "cluster", "count", "ratings", "offsets"
_CELLS_AT_ONCE = 16_384


def save(state: State, members: bool) -> Arrays:
    state.refresh()
    tally, fitted, leanings = state.tally, state.fitted, state.leanings
    entries = tally.centroids.entries()
    if not members:
        shown = tally.cluster_sizes >= CROWD
        entries = _without_small_clusters(entries, shown)
        leanings = leanings._replace(lifts=np.where(shown, leanings.lifts, 1))
        sequels = fitted.sequels.among(tally.totals[:, COUNT] >= CROWD)
        fitted = fitted._replace(sequels=sequels, favourites=fitted.favourites * shown[:, None])
    return _save_tally(tally, entries, members) | _save_fitted(fitted) | _save_catalogue(state, leanings)


def load(scale: Scale, arrays: Arrays) -> State:
    state = State(_load_tally(scale, arrays), _load_fitted(arrays), arrays["reserve"].astype(np.int32))
    _load_catalogue(state, arrays)
    return state


def _without_small_clusters(entries: Records, shown: Flags) -> Records:
    """Add each other cluster's cells to the shown one that is nearest by cosine. With none near, they go."""
    if shown.all() or not shown.any():
        return entries.compress(shown[entries["cluster"]])
    items = int(entries["item"].max(initial=0)) + 1
    counts = csr_array((entries["count"], (entries["cluster"], entries["item"])), (len(shown), items))
    dots = (counts @ counts.T).toarray()
    nearness = dots * shown / np.sqrt(np.maximum(dots.diagonal(), 1))
    hosts = np.where(shown, np.arange(len(shown)), nearness.argmax(axis=1))
    moved = entries[(shown | (nearness.max(axis=1) > 0))[entries["cluster"]]]
    moved["cluster"] = hosts[moved["cluster"]]
    merged = Centroids(len(shown))
    merged.reserve(items)
    merged.add(moved)
    return merged.entries()


def _save_tally(tally: Tally, entries: Records, members: bool) -> Arrays:
    items, users = tally.items.end, tally.users.end if members else 1
    return {
        "time": np.array([tally.time]),
        "items": tally.items.keys[1:items].copy(),
        "totals": narrowed(tally.totals[:items]),
        "trends": tally.trends[:items].copy(),
        "users": tally.users.keys[1:users].copy(),
        "members": narrowed(tally.members[:users].view(np.int32)),
        "cluster_sizes": narrowed(tally.cluster_sizes),
        "cells": narrowed(np.bincount(entries["item"], minlength=items)),
        **{f"cell_{field}": narrowed(entries[field]) for field in _CELL_FIELDS},
    }


def _load_tally(scale: Scale, arrays: Arrays) -> Tally:
    tally = Tally(scale, len(arrays["cluster_sizes"]))
    tally.add_items(arrays["items"])
    tally.users.add(arrays["users"])
    items = tally.items.end
    tally.time, tally.cluster_sizes[:] = int(arrays["time"][0]), arrays["cluster_sizes"]
    tally.totals[:items], tally.trends[:items] = arrays["totals"], arrays["trends"]
    tally.overall, tally.members = tally.totals.sum(axis=0), arrays["members"].astype(np.int32).view(MEMBER)
    tally.centroids.expect(arrays["cells"].astype(np.int64))
    owners = np.arange(items, dtype=np.int32).repeat(arrays["cells"])
    for start in range(0, len(owners), _CELLS_AT_ONCE):
        own = slice(start, start + _CELLS_AT_ONCE)
        entries = np.empty(len(owners[own]), ENTRY)
        entries["item"] = owners[own]
        for field in _CELL_FIELDS:
            entries[field] = arrays[f"cell_{field}"][own]
        tally.centroids.add(entries)
    return tally


def _save_fitted(fitted: Fitted) -> Arrays:
    return {
        "basis": np.array(fitted.basis[:-1]),
        "axes": fitted.basis.axes,
        "sequels": narrowed(np.diff(fitted.sequels.starts)),
        "sequel_items": narrowed(fitted.sequels.items),
        "sequel_links": fitted.sequels.links.astype(np.uint8),
        "opener_strengths": fitted.openers.strengths,
        "opener_leaders": narrowed(fitted.openers.leaders),
        "favourites": narrowed(fitted.favourites),
        "shifts": fitted.shifts,
        "blend": fitted.blend,
        "weights": fitted.weights,
    }


def _load_fitted(arrays: Arrays) -> Fitted:
    mean, spread, fame = arrays["basis"].tolist()
    neighbours, links = arrays["sequel_items"].astype(np.int32), arrays["sequel_links"].astype(np.uint16)
    return Fitted(
        Basis(mean, spread, fame, arrays["axes"].copy()),
        Sequels(starts_of(arrays["sequels"]), neighbours, links),
        Openers(arrays["opener_strengths"].copy(), arrays["opener_leaders"].astype(np.int32)),
        arrays["favourites"].astype(np.int32),
        *(arrays[name].copy() for name in ("shifts", "blend", "weights")),
    )


def _save_catalogue(state: State, leanings: Leanings) -> Arrays:
    catalogue, items = state.catalogue, state.tally.items.end
    tagged = catalogue.matrix(items)
    return {
        "reserve": narrowed(state.reserve),
        "withdrawn": catalogue.withdrawn[:items].copy(),
        "tags": catalogue.tags.keys[1 : catalogue.tags.end].copy(),
        "tags_per_item": narrowed(np.diff(tagged.indptr)),
        "item_tags": narrowed(tagged.indices),
        "patience": np.array([state.patience]),
        **{f"tag_{field}": table for field, table in leanings._asdict().items()},
    }


def _load_catalogue(state: State, arrays: Arrays) -> None:
    catalogue, items = state.catalogue, state.tally.items.end
    catalogue.reserve(items)
    catalogue.tags.add(arrays["tags"])
    sizes, tags = arrays["tags_per_item"].astype(np.int64), catalogue.tags.keys[arrays["item_tags"]]
    catalogue.describe(np.arange(items, dtype=np.int32), sizes, tags, arrays["withdrawn"])
    state.leanings = Leanings(*(arrays[f"tag_{field}"].copy() for field in Leanings._fields))
    state.patience = int(arrays["patience"][0])
