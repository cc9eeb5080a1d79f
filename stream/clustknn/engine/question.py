"""One look at the live model, on behalf of some users."""

from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple, Self

import numpy as np

from clustknn.engine.batch import Batch, checked_rating
from clustknn.engine.follower import Follower
from clustknn.engine.lists import Recommendation, recommendations
from clustknn.errors import BadEvent, UserError
from clustknn.ids import Id, checked_id, key_of
from clustknn.model.profiles import Keys, Profiles
from clustknn.scale import MILLI

Fallback = Literal["unknown_user", "unknown_item", "no_clusters"]
"""Why an answer is a general one: the user has no ratings, the item has none, or no snapshot is built yet."""


class Question(NamedTuple):
    """Good until the follower next moves. All but `lists` take it that there is one user."""

    follower: Follower
    profiles: Profiles
    at: int

    @classmethod
    def of_visitor(cls, follower: Follower, ratings: Mapping[Id, float], at: int) -> Self:
        """For someone with no id, who has just given these ratings in this order."""
        if not hasattr(ratings, "items"):
            raise UserError("ratings must map each item to its rating")
        scale = follower.settings.scale
        latest = {checked_id(item, "item_id"): rating for item, rating in ratings.items()}
        for item, rating in latest.items():
            try:
                checked_rating(rating, scale)
            except BadEvent as error:
                raise BadEvent("rating", f"{error.detail}, for item {item!r}") from None
        rows = Batch.of_columns([0] * len(latest), list(latest), list(latest.values()), None, scale, 0).rows
        rows["time"] = at + np.arange(1 - len(rows), 1)
        return cls(follower, Profiles(np.zeros(1, np.int64), np.array([0, len(rows)]), rows), at)

    def lists(
        self, n: int, offset: int = 0, tag: str | None = None, exclude: Iterable[Id] = ()
    ) -> list[list[Recommendation]]:
        if isinstance(exclude, str):
            raise UserError("exclude must be a list of ids, not one string")
        if not isinstance(tag, str | None):
            raise UserError(f"tag must be one string, not {type(tag).__name__}")
        excluded = [key_of(checked_id(item, "exclude")) for item in exclude]
        catalogue = self.follower.catalogue
        width = min(checked_count(offset, "offset") + checked_count(n, "n"), len(catalogue.ids))
        found = self.follower.model.recommend(
            self.profiles,
            max(width, 1),
            self.at,
            tag=None if tag is None else key_of(tag),
            exclude=np.array(excluded, np.int64) if excluded else None,
        )
        return [items[offset:width] for items in recommendations(found, catalogue)]

    def ratings(self) -> dict[str, float]:
        ids = self.follower.catalogue.ids
        return {ids[item]: rating / MILLI for item, _, rating in self.profiles.rows.tolist()}

    def prediction(self, item: Id) -> float:
        owners, items = np.zeros(1, np.int64), one_key(item, "item_id")
        return float(self.follower.model.predict(self.profiles, owners, items, self.at)[0])

    def fallback(self, item: Id | None = None) -> Fallback | None:
        """Why the user's list, or the answer about `item`, is a general one; `None` if it is not."""
        asked_about = self.profiles.rows["item"] if item is None else one_key(item, "item_id")
        if not len(self.profiles.rows):
            return "unknown_user"
        if not any(item in self.follower.catalogue.ids for item in asked_about.tolist()):
            return "unknown_item"
        return None if len(self.follower.model.cluster_sizes()) else "no_clusters"


def one_key(value: Id, field: str) -> Keys:
    return np.array([key_of(checked_id(value, field))], np.int64)


def checked_count(value: object, name: str) -> int:
    if not isinstance(value, int | np.integer) or isinstance(value, bool) or value < 0:
        raise UserError(f"{name} must be a whole number, 0 or more")
    return int(value)
