"""The live model: a snapshot with every later change folded in."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np

from clustknn.model import classic, features, neighbours, predictor, ranker, traits
from clustknn.model.arrays import Arrays, Doubles, Flags, Floats, Ints, Positions, grown, narrowed
from clustknn.model.candidates import CANDIDATES, Sources, nominate
from clustknn.model.centroids import ENTRY
from clustknn.model.histories import VISIT_GAP, Histories
from clustknn.model.leaders import Leaders
from clustknn.model.profiles import CHANGE, PLACEMENT, Keys, Profiles, Records
from clustknn.model.sequels import Sequels
from clustknn.model.tally import COUNT, HALF_LIVES, MEMBER, Tally
from clustknn.model.traits import Basis
from clustknn.scale import MILLI
from clustknn.settings import ModelSettings

__all__ = ["VISIT_GAP", "Lists", "Model"]


class Lists(NamedTuple):
    sizes: Ints
    items: Keys
    scores: Doubles
    predicted: Doubles


class Fitted(NamedTuple):
    basis: Basis
    sequels: Sequels
    favourites: Positions
    blend: Doubles
    head: ranker.Head


def changes_of(profiles: Profiles) -> Records:
    changes = np.empty(len(profiles.rows), CHANGE)
    changes["user"], changes["sign"] = np.repeat(profiles.users, profiles.sizes), 1
    for field in "item", "time", "rating":
        changes[field] = profiles.rows[field]
    return changes


class Model:
    def __init__(self, settings: ModelSettings, tally: Tally, fitted: Fitted) -> None:
        self.settings, self.tally, self.fitted = settings, tally, fitted
        self.leaders = Leaders()
        self.traits = np.zeros((0, traits.WIDTH), np.float32)
        self.slots = np.zeros(0, np.int32)
        self.barred = np.ones(1, np.bool_)
        self.tags: dict[int, Keys] = {}
        end = tally.items.end
        self.reserve = np.lexsort((tally.items.keys[:end], -tally.totals[:end, COUNT])).astype(np.int32)
        tally.touch(np.arange(1, end, dtype=np.int32))

    @classmethod
    def empty(cls, settings: ModelSettings) -> Self:
        tally = Tally(settings.scale, 0)
        fitted = Fitted(
            Basis.plain(tally),
            Sequels.none(),
            np.zeros((0, 1), np.int32),
            predictor.DEFAULT_BLEND,
            ranker.Head.default(),
        )
        return cls(settings, tally, fitted)

    @property
    def time(self) -> int:
        return self.tally.time

    def learn(self, changes: Records) -> None:
        self.tally.learn(changes)

    def place(self, profiles: Profiles, placements: Records) -> None:
        self.tally.place(profiles, placements)

    def placements(self, profiles: Profiles) -> tuple[Keys, Records]:
        members = self.tally.members[self.tally.users.find(profiles.users)]
        due = np.flatnonzero(profiles.sizes >= np.maximum(2 * members["placed_with"], 1))
        if not len(due) or not self.tally.centroids.clusters:
            return due[:0], np.zeros(0, PLACEMENT)
        return due, self.assign(profiles.take(due))

    def assign(self, profiles: Profiles) -> Records:
        histories = self._histories(profiles, 0)
        placements = np.zeros(len(profiles.users), PLACEMENT)
        placements["cluster"] = neighbours.cosines(histories, self.tally.centroids.cells)[:, 0].argmax(axis=1)
        placements["offset"] = self._tastes(histories).parts[:, predictor.USER] * self.fitted.basis.spread
        return placements

    def describe(self, item: int, tags: Keys, available: bool) -> None:
        items = self.tally.add_items(np.array([item]))
        self.barred = grown(self.barred, self.tally.items.end)
        self.barred[items], self.tags[item] = not available, tags
        self.tally.touch(items)

    def cluster_sizes(self) -> Ints:
        return self.tally.cluster_sizes.copy()

    def clusters_of(self, users: Keys) -> Ints:
        return self.tally.members["cluster"][self.tally.users.find(users)].astype(np.int64)

    def _refresh(self) -> None:
        tally = self.tally
        touched, end = tally.take_touched(), tally.items.end
        if not len(touched) and len(self.traits):
            return
        if end > len(self.reserve):
            self.reserve = np.append(self.reserve, np.arange(len(self.reserve), end, dtype=np.int32))
        self.leaders.update(tally, touched)
        if not len(self.traits):
            touched = self.reserve
        self.traits, self.slots, self.barred = (
            grown(self.traits, end),
            grown(self.slots, end),
            grown(self.barred, end),
        )
        if not tally.centroids.clusters:
            basis = Basis.plain(tally)
            if abs(basis.mean - self.fitted.basis.mean) > 0.01 * basis.spread:
                self.fitted, touched = self.fitted._replace(basis=basis), self.reserve
        traits.refresh(self.traits, touched, tally.centroids.cells, tally.totals, self.fitted.basis)

    def _histories(self, profiles: Profiles, at: int) -> Histories:
        self._refresh()
        return Histories.of(profiles, np.full(len(profiles.users), at, np.int64), self.tally)

    def _tastes(self, histories: Histories) -> predictor.Tastes:
        return predictor.fit_tastes(
            histories, self.traits, self.tally.centroids.cells, self.tally.totals, self.fitted.basis
        )

    def predict(self, profiles: Profiles, owners: Keys, items: Keys, at: int) -> Doubles:
        return self._predict(self._histories(profiles, at), owners, self.tally.items.find(items))

    def _predict(
        self, histories: Histories, owners: Ints, items: Positions, tastes: predictor.Tastes | None = None
    ) -> Doubles:
        cells, fitted = self.tally.centroids.cells, self.fitted
        if self.settings.algorithm == "clustknn-classic":
            means, similarities = classic.correlate(histories, cells, fitted.basis.mean)
            predicted = classic.predict(means, similarities, owners, items, cells, self.settings.neighbours)
            return np.clip(predicted / MILLI, *self.settings.scale)
        tastes = tastes or self._tastes(histories)
        parts = predictor.pair_parts(
            histories, tastes, owners, items, self.traits, fitted.sequels, self.slots
        )
        return (
            predictor.blend(parts, owners, tastes.regimes, fitted.blend, fitted.basis, self.tally.marks)
            / MILLI
        )

    def _barred(self, tag: int | None, exclude: Keys | None) -> Flags:
        barred = self.barred.copy() if tag is not None or exclude is not None else self.barred
        if tag is not None:
            tagged = self.tally.items.find(
                np.array([item for item, tags in self.tags.items() if tag in tags], np.int64)
            )
            barred[:] = True
            barred[tagged] = self.barred[tagged]
        if exclude is not None:
            barred[self.tally.items.find(exclude)] = True
        return barred

    def _features(
        self, histories: Histories, tastes: predictor.Tastes, barred: Flags, room: int
    ) -> tuple[Positions, Floats]:
        tally, fitted, cells = self.tally, self.fitted, self.tally.centroids.cells
        weights = neighbours.cosines(histories, cells)
        nearest = neighbours.weigh(weights, self.settings.neighbours)
        sources = Sources(fitted.sequels, self.leaders.items, fitted.favourites, self.reserve, barred)
        candidates = nominate(histories, nearest, sources, self.slots, room)
        table = np.empty((len(candidates), features.FEATURES, room), np.float32)
        decays = np.exp2((tally.epoch - tally.time) / HALF_LIVES)
        features.describe_items(
            table, candidates, tally.totals, tally.overall, tally.trends, decays, self.leaders.items
        )
        features.describe_clusters(table, candidates, weights, cells, tally.totals)
        features.describe_sequels(table, candidates, histories, fitted.sequels, self.slots)
        features.describe_appeal(table, candidates, tastes.vectors, self.traits)
        features.take_logs(table)
        return candidates, table

    def recommend(
        self, profiles: Profiles, n: int, at: int, tag: int | None = None, exclude: Keys | None = None
    ) -> Lists:
        histories = self._histories(profiles, at)
        barred, users = self._barred(tag, exclude), len(profiles.users)
        if not self.tally.centroids.clusters:
            return self.trending(profiles, n, at, tag, exclude)
        if self.settings.algorithm == "clustknn-classic":
            everything = np.arange(self.tally.items.end, dtype=np.int32)
            owners = np.zeros(len(everything), np.int64)
            return self._sorted(
                histories,
                n,
                barred,
                (self._predict(histories.part(slice(u, u + 1)), owners, everything) for u in range(users)),
            )
        lists = Lists(
            np.zeros(users, np.int64),
            np.zeros((users, n), np.int64),
            np.zeros((users, n)),
            np.zeros((users, n)),
        )
        for start in range(0, users, 16):
            which = slice(start, start + 16)
            part = histories.part(which)
            tastes = self._tastes(part)
            candidates, table = self._features(part, tastes, barred, max(CANDIDATES, n))
            scores = ranker.score(table, tastes.regimes, self.fitted.head)
            lists.sizes[which], items, lists.scores[which] = ranker.best(
                scores, candidates, self.tally.items.keys, n
            )
            lists.items[which] = self.tally.items.keys[items]
            lists.predicted[which] = self._predict(
                part, np.arange(len(items)).repeat(n), items.ravel(), tastes
            ).reshape(-1, n)
        return lists

    def trending(
        self, profiles: Profiles, n: int, at: int, tag: int | None = None, exclude: Keys | None = None
    ) -> Lists:
        histories = self._histories(profiles, at)
        heat = self.tally.trends[: self.tally.items.end, 2]
        return self._sorted(
            histories, n, self._barred(tag, exclude), [heat / max(heat.sum(), 1e-300)] * len(profiles.users)
        )

    def _sorted(self, histories: Histories, n: int, barred: Flags, scores: Iterable[Doubles]) -> Lists:
        users, keys = len(histories.first), self.tally.items.keys
        sizes, items, values = np.zeros(users, np.int64), np.zeros((users, n), np.int32), np.zeros((users, n))
        for user, row in enumerate(scores):
            allowed = ~barred[: len(row)]
            allowed[histories.items[histories.first[user] : histories.last[user]]] = False
            open_ = np.flatnonzero(allowed)
            top = open_[np.lexsort((keys[open_], -row[open_]))[:n]]
            sizes[user], items[user, : len(top)], values[user, : len(top)] = len(top), top, row[top]
        return Lists(
            sizes,
            keys[items],
            values,
            self._predict(histories, np.arange(users).repeat(n), items.ravel()).reshape(users, n),
        )

    def recount(self, pages: Iterable[Profiles]) -> "Model":
        tally = Tally(self.settings.scale, self.tally.centroids.clusters)
        tally.add_items(self.tally.items.keys[1 : self.tally.items.end])
        for page in pages:
            tally.learn(changes_of(page))
            members = self.tally.members[self.tally.users.find(page.users)]
            placed = np.flatnonzero(members["cluster"] >= 0)
            tally.place(page.take(placed), members[placed][["cluster", "offset"]].astype(PLACEMENT))
        return Model(self.settings, tally, self.fitted)

    def differences(self, other: "Model") -> list[str]:
        ours, theirs = self._sums(), other._sums()
        return [f"{name} differ" for name in ours if not np.array_equal(ours[name], theirs[name])]

    def _sums(self) -> Arrays:
        tally = self.tally
        keys, entries = tally.items.keys, tally.centroids.entries()
        rated = np.flatnonzero(tally.totals.any(axis=1))
        cells = np.column_stack([keys[entries["item"]], *(entries[name] for name in ENTRY.names[1:])])
        return {
            "item totals": np.column_stack([keys[rated], tally.totals[rated]])[np.argsort(keys[rated])],
            "centroid sums": cells[np.lexsort((cells[:, 1], cells[:, 0]))],
            "cluster totals": tally.centroids.cells.totals,
            "cluster sizes": tally.cluster_sizes,
        }

    def to_arrays(self, members: bool = True) -> Arrays:
        tally, fitted, end = self.tally, self.fitted, self.tally.items.end
        entries, users = tally.centroids.entries(), tally.users.end if members else 1
        return {
            "time": np.array([tally.time]),
            "items": tally.items.keys[1:end].copy(),
            "totals": narrowed(tally.totals[:end]),
            "trends": tally.trends[:end].copy(),
            "users": tally.users.keys[1:users].copy(),
            "members": tally.members[:users].view(np.int32).copy(),
            "cluster_sizes": self.cluster_sizes(),
            **{f"cell_{name}": narrowed(entries[name]) for name in ENTRY.names},
            "basis": np.array(fitted.basis[:3]),
            "axes": fitted.basis.axes,
            "favourites": fitted.favourites,
            "sequel_starts": fitted.sequels.starts,
            "sequel_items": fitted.sequels.items,
            "sequel_links": fitted.sequels.links,
            "blend": fitted.blend,
            "linear": fitted.head.linear,
            "barred": grown(self.barred, end)[:end].copy(),
            "tagged": np.array([item for item, tags in self.tags.items() for _ in tags], np.int64),
            "tags": np.concatenate([np.zeros(0, np.int64), *self.tags.values()]),
        }

    @classmethod
    def from_arrays(cls, settings: ModelSettings, arrays: Arrays) -> Self:
        a = {name: np.array(array) for name, array in arrays.items()}
        tally = Tally(settings.scale, len(a["cluster_sizes"]))
        tally.add_items(a["items"])
        tally.users.add(a["users"])
        end = tally.items.end
        tally.time, tally.totals[:end], tally.trends[:end] = int(a["time"][0]), a["totals"], a["trends"]
        tally.members, tally.cluster_sizes, tally.overall = (
            a["members"].view(MEMBER),
            a["cluster_sizes"],
            tally.totals.sum(axis=0),
        )
        entries = np.empty(len(a["cell_item"]), ENTRY)
        for name in ENTRY.names:
            entries[name] = a[f"cell_{name}"]
        tally.centroids.add(entries)
        sequels = Sequels(a["sequel_starts"], a["sequel_items"], a["sequel_links"])
        fitted = Fitted(
            Basis(*a["basis"].tolist(), a["axes"]),
            sequels,
            a["favourites"],
            a["blend"],
            ranker.Head(a["linear"]),
        )
        model = cls(settings, tally, fitted)
        model.barred = a["barred"]
        for item, tag in zip(a["tagged"].tolist(), a["tags"], strict=True):
            model.tags[item] = np.append(model.tags.get(item, np.zeros(0, np.int64)), tag)
        return model
