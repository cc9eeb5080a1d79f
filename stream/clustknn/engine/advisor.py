"""Answering questions from a store's live model, by id."""

import threading
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from clustknn.engine import insight, saving
from clustknn.engine.batch import Column, column
from clustknn.engine.follower import Follower
from clustknn.engine.lists import Recommendation
from clustknn.engine.question import Fallback, Question, Ratings, one_key
from clustknn.errors import UserError
from clustknn.files import FilePath
from clustknn.ids import Id, checked_id, keyed
from clustknn.model.live import Model
from clustknn.model.profiles import Keys, Profiles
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
        with self._lock:
            return self._current().model

    def ratings(self, user: Id) -> dict[str, float]:
        """The user's current ratings, oldest first."""
        with self._lock:
            return self._about(one_key(user, "user_id")).ratings()

    def predict(self, user: Id, item: Id, at: Timestamp | None = None) -> float:
        """The rating that the user is expected to give, on the scale, for any user and any item."""
        with self._lock:
            return self._about(one_key(user, "user_id"), at).prediction(item)

    def predict_many(self, users: Column, items: Column, at: Timestamp | None = None) -> NDArray[np.float64]:
        """One prediction for each pair."""
        user_keys, _ = keyed(column(users, "users"), "user_id")
        item_keys, _ = keyed(column(items, "items"), "item_id")
        if len(user_keys) != len(item_keys):
            raise UserError("users and items must be equally long")
        distinct, owners = np.unique(user_keys, return_inverse=True)
        order, predicted = owners.argsort(kind="stable"), np.empty(len(owners))
        with self._lock:
            follower, profiles, moment = self._about(distinct, at)
            predicted[order] = follower.model.predict(profiles, owners[order], item_keys[order], moment)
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
        """The best `n` after the first `offset`, of the items with `tag`, less the rated and excluded."""
        with self._lock:
            return self._about(one_key(user, "user_id"), at).lists(n, offset, tag, exclude)[0]

    def recommend_many(
        self, users: Column, n: int = 10, at: Timestamp | None = None
    ) -> list[list[Recommendation]]:
        """One list for each user."""
        distinct, owners = np.unique(keyed(column(users, "users"), "user_id")[0], return_inverse=True)
        with self._lock:
            found = self._about(distinct, at).lists(n)
        own = [found[owner] for owner in owners.tolist()]
        return own if len(own) == len(found) else list(map(list.copy, own))

    def recommend_for(
        self,
        ratings: Ratings,
        n: int = 10,
        *,
        offset: int = 0,
        tag: str | None = None,
        exclude: Iterable[Id] = (),
    ) -> list[Recommendation]:
        """A list for a visitor with no id, who just gave these ratings in this order. Nothing is kept."""
        with self._lock:
            return self._about_visitor(ratings).lists(n, offset, tag, exclude)[0]

    def similar(
        self, item: Id, n: int = 10, *, offset: int = 0, tag: str | None = None, exclude: Iterable[Id] = ()
    ) -> list[Recommendation]:
        """The list of a visitor who liked only this item."""
        return self.recommend_for(self._liking(item), n, offset=offset, tag=tag, exclude=exclude)

    def explain(self, user: Id, item: Id, at: Timestamp | None = None) -> insight.Explanation:
        """Which signals, which of the user's ratings and which segments give the item its score."""
        with self._lock:
            return insight.explanation(self._about(one_key(user, "user_id"), at), checked_id(item, "item_id"))

    def segments(self) -> list[insight.Segment]:
        """The clusters, largest first, but for those so small that they would show one person's ratings."""
        with self._lock:
            return insight.segments(self._current())

    def fallback(self, user: Id | None = None, item: Id | None = None) -> Fallback | None:
        """Why answers about this user, this item or the two are general ones; `None` if they are not."""
        with self._lock:
            if user is not None:
                return self._about(one_key(user, "user_id")).fallback(item)
            if item is not None:
                return self._about_visitor(self._liking(item)).fallback(item)
        raise UserError("give a user, an item or both")

    def export_model(self, path: FilePath) -> None:
        """Write the model with no profiles in it."""
        with self._lock:
            saving.save(self._current(), path, profiles=False)

    def _settle(self) -> None:
        """Make every earlier write visible in the store."""

    def _model_time(self) -> int:
        return self._follower.model.time

    def _liking(self, item: Id) -> Ratings:
        return {checked_id(item, "item_id"): self.settings.scale.high}

    def _current(self) -> Follower:
        """This and the two below give views of the live model, which last only while the lock is held."""
        self._settle()
        self._follower.catch_up()
        return self._follower

    def _about(self, users: Keys, at: Timestamp | None = None) -> Question:
        self._settle()
        # Profiles first, so that the model knows every item in them.
        profiles = Profiles.unpack(users, self._store.profiles(users).packed).rated()
        self._follower.catch_up()
        return Question(self._follower, profiles, self._model_time() if at is None else to_millis(at))

    def _about_visitor(self, ratings: Ratings) -> Question:
        return Question.of_visitor(self._current(), ratings, self._model_time())
