"""The live model: the current snapshot with the log folded in."""

import numpy as np

from clustknn.engine.catalogue import Catalogue, Description
from clustknn.engine.snapshot import Contents
from clustknn.model.live import Model
from clustknn.settings import ModelSettings
from clustknn.store.base import Logged, LogPage, SnapshotInfo, Store


class Follower:
    """Every process that needs the model keeps one of these, and all of them arrive at the same sums."""

    model: Model
    catalogue: Catalogue
    info: SnapshotInfo | None
    positions: list[int]
    void: bool
    """A log does not connect to the snapshot, so the model stands still there until the next snapshot."""
    withdrawals: int
    """Identifies the changes of availability since the snapshot."""

    def __init__(self, store: Store, settings: ModelSettings) -> None:
        self.store = store
        self.settings = settings
        self._newest = self._newest_version = 0
        self._just_loaded = True
        self._load()

    @property
    def snapshot_id(self) -> int:
        return self.info.id if self.info else 0

    @property
    def snapshot_number(self) -> int:
        return self.info.number if self.info else 0

    def catch_up(self) -> None:
        """Fold in at least all that was committed before this call."""
        targets: list[int] = []
        while True:
            snapshot_id, pages = self.store.read_log(self.positions)
            if snapshot_id != self.snapshot_id:
                self._load()
                continue
            heads = [page.head for page in pages]
            connected = [] if heads == self.positions else list(map(self._fold, range(len(pages)), pages))
            if heads == self.positions:  # already, or by that folding
                self.void = self._just_loaded = False
                return
            if not all(connected) and not self._just_loaded:
                # The store went back in time, and took this model's past with it.
                self._load()
                continue
            self.void = not all(connected)
            targets = list(map(min, heads, targets or heads))
            if all(at >= to or not ok for at, to, ok in zip(self.positions, targets, connected, strict=True)):
                self._just_loaded = self.void
                return

    def running_time(self, clock: int) -> int:
        """Model time in a service: it moves on with the clock while no events come, and never passes it."""
        quiet = max(clock - self._newest_version // 1000, 0)
        return min(self.model.time + quiet, clock)

    def _load(self) -> None:
        snapshot = self.store.snapshot()
        self.info = snapshot.info if snapshot else None
        self.positions = list(snapshot.info.positions) if snapshot else [0] * self.store.shards
        # Even with a snapshot, so that the old model's memory is free before the new one needs it.
        self.model, self.catalogue, self._ahead = Contents(Model.empty(self.settings), Catalogue(), {})
        if snapshot:
            self.model, self.catalogue, self._ahead = Contents.unpack(snapshot.payload, self.settings)
        self._ahead_to = max(self._ahead.values(), default=0)
        self.void, self.withdrawals, self._just_loaded = False, 0, True
        self._note_time(max(self.positions))

    def _fold(self, shard: int, page: LogPage) -> bool:
        """Returns whether the page connects to what came before."""
        for logged in page.entries:
            if logged.previous != self.positions[shard]:
                return False
            self._apply(logged)
            self.positions[shard] = logged.version
        return bool(page.entries) or page.head == self.positions[shard]

    def _apply(self, logged: Logged) -> None:
        changes, item_ids, descriptions, placed = logged.entry
        self.catalogue.ids.update(item_ids)
        if descriptions:
            self._describe(descriptions, logged.version)
        if logged.version <= self._ahead_to:
            counted = np.array([self._ahead.get(user, 0) for user in changes["user"].tolist()])
            changes = changes[counted < logged.version]
        self.model.learn(changes)
        if placed and placed.snapshot_id == self.snapshot_id:
            self.model.place(placed.profiles, placed.placements)
        self._note_time(logged.version)

    def _describe(self, packed: list[bytes], version: int) -> None:
        descriptions = list(map(Description.unpack, packed))
        for description, each in zip(descriptions, packed, strict=True):
            if description.available != self.catalogue.description(description.item_id).available:
                self.withdrawals += version
            self.catalogue.add(description.item_id, each)
        self.model.describe_many(map(Description.for_model, descriptions))

    def _note_time(self, version: int) -> None:
        if self.model.time != self._newest:
            self._newest, self._newest_version = self.model.time, version
