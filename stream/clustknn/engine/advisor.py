"""Answering questions from a store's live model, by id."""

import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

import numpy as np
from numpy.typing import NDArray

from clustknn.engine.batch import Batch, Column, column
from clustknn.engine.follower import Follower
from clustknn.engine.lists import Recommendation, recommendations
from clustknn.errors import UserError
from clustknn.ids import Id, checked_id, key_of, keyed
from clustknn.model.live import Model
from clustknn.model.profiles import Keys, Profiles
from clustknn.scale import MILLI
from clustknn.settings import ModelSettings
from clustknn.store.base import Store
from clustknn.times import Timestamp, to_millis


class Advisor:
    """The read-only half of `Recommender`, which the HTTP API uses on Redis.

    `at` is the time of a question, by default model time. It tells a user in mid-visit from one who returns.
    """

    def __init__(self, store: Store, settings: ModelSettings) -> None:
        self.settings = settings
        self._store = store
        self._follower = Follower(store, settings)
        self._lock = threading.RLock()

    @property
    def model(self) -> Model:
        with self._reading(np.empty(0, np.int64)):
            return self._follower.model

    def ratings(self, user: Id) -> dict[str, float]:
        """The user's current ratings, oldest first."""
        with self._reading(_key(user, "user_id")) as profile:
            ids = self._follower.catalogue.ids
            return {ids[item]: rating / MILLI for item, _, rating in profile.rows.tolist()}

    def predict(self, user: Id, item: Id, at: Timestamp | None = None) -> float:
        """The rating that the user is expected to give, on the scale, for any user and any item."""
        items = _key(item, "item_id")
        with self._reading(_key(user, "user_id")) as profile:
            return float(self._follower.model.predict(profile, np.zeros(1, np.int64), items, self._at(at))[0])

    def predict_many(self, users: Column, items: Column, at: Timestamp | None = None) -> NDArray[np.float64]:
        """One prediction for each pair."""
        user_keys, _ = keyed(column(users, "users"), "user_id")
        item_keys, _ = keyed(column(items, "items"), "item_id")
        if len(user_keys) != len(item_keys):
            raise UserError("users and items must be equally long")
        distinct, owners = np.unique(user_keys, return_inverse=True)
        order, predicted = owners.argsort(kind="stable"), np.empty(len(owners))
        with self._reading(distinct) as profiles:
            predicted[order] = self._follower.model.predict(
                profiles, owners[order], item_keys[order], self._at(at)
            )
        return predicted

    def recommend(
        self,
        user: Id,
        n: int = 10,
        at: Timestamp | None = None,
        *,
        offset: int = 0,
        tag: str | None = None,
        exclude: Iterable[Id] = (),
    ) -> list[Recommendation]:
        """The best `n` items after the first `offset`, of those with `tag`, but for the rated and excluded."""
        with self._reading(_key(user, "user_id")) as profile:
            return self._lists(profile, n, at, offset, tag, exclude)[0]

    def recommend_many(
        self, users: Column, n: int = 10, at: Timestamp | None = None
    ) -> list[list[Recommendation]]:
        """One list for each user."""
        distinct, owners = np.unique(keyed(column(users, "users"), "user_id")[0], return_inverse=True)
        with self._reading(distinct) as profiles:
            found = self._lists(profiles, n, at)
        return [found[owner].copy() for owner in owners.tolist()]

    def recommend_for(
        self,
        ratings: Mapping[Id, float],
        n: int = 10,
        *,
        offset: int = 0,
        tag: str | None = None,
        exclude: Iterable[Id] = (),
    ) -> list[Recommendation]:
        """A list for a visitor with no id, who has just given these ratings in this order. Nothing is kept."""
        with self._reading(np.empty(0, np.int64)):
            return self._lists(self._visitor(ratings), n, None, offset, tag, exclude)[0]

    def similar(
        self, item: Id, n: int = 10, *, offset: int = 0, tag: str | None = None, exclude: Iterable[Id] = ()
    ) -> list[Recommendation]:
        """The list of a visitor who liked only this item."""
        ratings: dict[Id, float] = {checked_id(item, "item_id"): self.settings.scale.high}
        return self.recommend_for(ratings, n, offset=offset, tag=tag, exclude=exclude)

    def _settle(self) -> None:
        """Make every earlier write visible in the store."""

    def _model_time(self) -> int:
        return self._follower.model.time

    @contextmanager
    def _reading(self, users: Keys) -> Iterator[Profiles]:
        with self._lock:
            self._settle()
            # Profiles first, so that the model knows every item in them.
            profiles = Profiles.unpack(users, self._store.profiles(users).packed).rated()
            self._follower.catch_up()
            yield profiles

    def _at(self, at: Timestamp | None) -> int:
        return self._model_time() if at is None else to_millis(at)

    def _visitor(self, ratings: Mapping[Id, float]) -> Profiles:
        latest = {checked_id(item, "item_id"): rating for item, rating in ratings.items()}
        visit = Batch.of_columns(
            [0] * len(latest), list(latest), list(latest.values()), None, self.settings.scale, 0
        )
        visit.rows["time"] = self._model_time() + np.arange(1 - len(latest), 1)
        return Profiles(np.zeros(1, np.int64), np.array([0, len(latest)]), visit.rows)

    def _lists(
        self,
        profiles: Profiles,
        n: int,
        at: Timestamp | None,
        offset: int = 0,
        tag: str | None = None,
        exclude: Iterable[Id] = (),
    ) -> list[list[Recommendation]]:
        if isinstance(exclude, str):
            raise UserError("exclude must be a list of ids, not one string")
        excluded = [key_of(checked_id(item, "exclude")) for item in exclude]
        catalogue = self._follower.catalogue
        width = min(_count(offset, "offset") + _count(n, "n"), len(catalogue.ids))
        found = self._follower.model.recommend(
            profiles,
            max(width, 1),
            self._at(at),
            tag=None if tag is None else key_of(str(tag)),
            exclude=np.array(excluded, np.int64) if excluded else None,
        )
        return [items[offset:width] for items in recommendations(found, catalogue)]


def _key(value: Id, field: str) -> Keys:
    return np.array([key_of(checked_id(value, field))], np.int64)


def _count(value: object, name: str) -> int:
    if not isinstance(value, int | np.integer) or isinstance(value, bool) or value < 0:
        raise UserError(f"{name} must be a whole number, 0 or more")
    return int(value)
