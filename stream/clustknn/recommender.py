"""The whole engine in one process, with no servers."""

import time
from collections.abc import Iterable
from typing import Self

from pydantic import ValidationError

from clustknn import limits, times
from clustknn.engine import archive, ingest, recluster, saving
from clustknn.engine.advisor import Advisor
from clustknn.engine.batch import Batch, Column, checked_rating
from clustknn.engine.lists import Recommendation
from clustknn.errors import UserError
from clustknn.events import ItemEvent, UserEvent, item_event
from clustknn.files import FilePath
from clustknn.ids import Id, checked_id
from clustknn.model.profiles import FORGOTTEN, ROW, UNRATED
from clustknn.settings import RECLUSTER_INTERVAL, Algorithm, ModelSettings
from clustknn.store.memory import MemoryStore
from clustknn.times import Timestamp

__all__ = ["Recommendation", "Recommender"]

_MOST_HELD = 4096


class Recommender(Advisor):
    """Learns from ratings as they come, and answers at any time.

    >>> rec = Recommender(scale=(1, 5))
    >>> rec.rate_many(["ann", "bob", "bob"], ["heat", "heat", "up"], [5, 4, 5])
    >>> [each.item_id for each in rec.recommend("ann")]
    ['up']

    A read sees every earlier write. A bad argument raises `ValueError` and applies nothing. Users are
    clustered anew when the ratings have grown by a tenth, or `recluster_interval` seconds have passed with
    any change; `math.inf` leaves growth alone to decide, which makes a run repeatable. A bulk load does
    that before it returns; smaller writes leave it to the next question, since nothing else could tell.
    """

    def __init__(
        self,
        scale: tuple[float, float],
        clusters: int = 200,
        seed: int = 0,
        *,
        algorithm: Algorithm = "clustknn",
        neighbours: int = 20,
        recluster_interval: float = RECLUSTER_INTERVAL,
        without: Iterable[str] = (),
    ) -> None:
        given = {
            "scale": scale,
            "clusters": clusters,
            "seed": seed,
            "algorithm": algorithm,
            "neighbours": neighbours,
        }
        try:
            settings = ModelSettings.model_validate({**given, "without": without})
        except ValidationError as error:
            raise UserError.of(error) from None
        if settings.without and algorithm == "clustknn-classic":
            raise UserError("without: clustknn-classic has no signals to leave out")
        if not (isinstance(recluster_interval, int | float) and recluster_interval > 0):
            raise UserError("recluster_interval must be a number of seconds above 0")
        super().__init__(MemoryStore(), settings)
        self._interval = recluster_interval
        self._clustered_at = time.monotonic()
        self._held: list[UserEvent] = []
        self._held_items: list[ItemEvent] = []
        self._longest_profile = 0
        self._room = 0
        self._forgot_at = 0
        self._due = self._model_only = False

    def rate(self, user: Id, item: Id, rating: float, timestamp: Timestamp | None = None) -> None:
        """Set the user's rating of the item. For one user and item the newest timestamp wins."""
        value = checked_rating(rating, self.settings.scale)
        self._hold((checked_id(user, "user_id"), checked_id(item, "item_id"), value, self._time(timestamp)))

    def unrate(self, user: Id, item: Id, timestamp: Timestamp | None = None) -> None:
        self._hold((checked_id(user, "user_id"), checked_id(item, "item_id"), UNRATED, self._time(timestamp)))

    def forget(self, user: Id, timestamp: Timestamp | None = None) -> None:
        """Erase everything that the user did up to this time."""
        moment = times.now() if timestamp is None else self._time(timestamp)
        self._hold((checked_id(user, "user_id"), None, FORGOTTEN, moment))
        self._forgot_at = moment

    def describe(
        self,
        item: Id,
        title: str | None = None,
        tags: Iterable[str] | None = None,
        available: bool | None = None,
        timestamp: Timestamp | None = None,
    ) -> None:
        """Set the given fields of an item. One that is not `available` is in no list."""
        tags = list(tags) if isinstance(tags, Iterable) and not isinstance(tags, str) else tags
        fields = {
            "item_id": checked_id(item, "item_id"),
            "title": title,
            "tags": tags,
            "available": available,
        }
        self._hold(item_event(fields, self._time(timestamp)))

    def rate_many(
        self, users: Column, items: Column, ratings: Column, timestamps: Column | None = None
    ) -> None:
        """`rate` for each row of these columns: lists, NumPy arrays, or columns of a data frame."""
        batch = Batch.of_columns(users, items, ratings, timestamps, self.settings.scale, self._now())
        with self._lock:
            self._apply_held()
            self._apply(batch)

    def recluster(self) -> None:
        """Cluster the users anew, and refit the weights."""
        with self._lock:
            self._refuse_if_model_only()
            self._apply_held(may_recluster=False)
            recluster.recluster(self._store, self.settings)
            self._clustered_at, self._due = time.monotonic(), False

    def save(self, path: FilePath, profiles: bool = True) -> None:
        """Write one file, with no pickle in it. Without `profiles` it serves visitors only."""
        with self._lock:
            self._settle()
            self._follower.catch_up()
            saving.save(self._follower, path, profiles and not self._model_only, self._interval)

    @classmethod
    def load(cls, path: FilePath) -> Self:
        """Open a saved recommender, a model file, or a backup of the services."""
        with archive.read(path) as source:
            manifest = source.manifest
            loaded = cls(
                **dict(manifest.settings),
                recluster_interval=manifest.recluster_interval or RECLUSTER_INTERVAL,
            )
            saving.load(source, loaded._store)
        loaded._model_only = manifest.pages is None
        packed = loaded._store.profiles(loaded._store.users()).packed
        loaded._longest_profile = max(map(len, packed), default=0) // ROW.itemsize
        if manifest.snapshot is None:
            loaded.recluster()
        return loaded

    def _now(self) -> int:
        if times.now() == self._forgot_at:
            # In the same millisecond, a rating would count as one that came before, and be erased.
            time.sleep(0.001)
        return times.now()

    def _time(self, timestamp: Timestamp | None) -> int:
        return (
            self._now() if timestamp is None else times.checked_time(times.to_millis(timestamp), times.now())
        )

    def _hold(self, event: UserEvent | ItemEvent) -> None:
        """Single events are gathered into batches, but only while none of them could pass a limit."""
        with self._lock:
            if isinstance(event, ItemEvent):
                self._held_items.append(event)
            else:
                self._held.append(event)
            if len(self._held) + len(self._held_items) >= self._room:
                self._apply_held()

    def _settle(self) -> None:
        self._apply_held()
        if self._due:
            self.recluster()

    def _apply_held(self, may_recluster: bool = True) -> None:
        if self._held or self._held_items:
            batch = Batch.of_events(self._held, self._held_items)
            self._held, self._held_items = [], []
            self._apply(batch, may_recluster)

    def _apply(self, batch: Batch, may_recluster: bool = True) -> None:
        self._refuse_if_model_only()
        self._follower.catch_up()
        plan = ingest.plan(self._store, self._follower, batch)
        for error in plan.refused.values():
            raise error
        self._store.commit(plan.commits)

        items = len(self._follower.catalogue.ids) + len(batch.item_events)
        for commit in plan.commits:
            items += len(commit.entry.item_ids)
            for write in commit.profiles:
                self._longest_profile = max(self._longest_profile, len(write.after) // ROW.itemsize)
        self._room = min(
            _MOST_HELD, limits.ITEMS_PER_USER - self._longest_profile, limits.CATALOGUE_ITEMS - items
        )
        info, states = self._follower.info, self._store.states()
        changes = recluster.changes_since(info, states)
        self._due = recluster.is_due(info, changes, time.monotonic() - self._clustered_at, self._interval)
        bulk = 2 * len(batch.rows) > states[0].ratings
        if may_recluster and self._due and (bulk or changes >= recluster.MOST_CHANGES):
            self.recluster()

    def _refuse_if_model_only(self) -> None:
        if self._model_only:
            raise UserError("This was loaded from a model file, which has no profiles. Use `recommend_for`.")
