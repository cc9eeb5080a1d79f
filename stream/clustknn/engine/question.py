"""One look at the live model, on behalf of some users."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from clustknn.engine.batch import Batch, checked_rating
from clustknn.engine.catalogue import Description
from clustknn.engine.follower import Follower
from clustknn.engine.lists import Recommendation, recommendations
from clustknn.errors import BadEvent, UserError
from clustknn.ids import Id, checked_id, key_of
from clustknn.model.candidates import CANDIDATES
from clustknn.model.profiles import Keys, Profiles
from clustknn.scale import MILLI

Ratings = Mapping[Any, float]
"""By item id. With `Id` as the key, a type checker would refuse a `dict[str, float]`."""

Fallback = Literal["unknown_user", "unknown_item", "no_clusters"]
"""Why an answer is a general one."""

_FIRST_TIER = 2 * CANDIDATES // 3
"""The rest of the model's candidates are likely to be worse than some items that were not among them."""


class Question(NamedTuple):
    """Good until the follower next moves. All but `lists` take it that there is one user."""

    follower: Follower
    profiles: Profiles
    at: int

    @classmethod
    def of_visitor(cls, follower: Follower, ratings: Ratings, at: int) -> Self:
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
        tag_key = None if tag is None else key_of(tag)
        width = _count(offset, "offset") + _count(n, "n")
        lists = self._best(self.profiles, min(width, _FIRST_TIER), tag_key, excluded)
        if width > _FIRST_TIER:
            for user, items in enumerate(lists):
                self._deepen(items, self.profiles.take(np.array([user])), width, tag_key, excluded)
        for items in lists:
            del items[width:], items[:offset]
        return lists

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
        if not any(self.knows(asked_about)):
            return "unknown_item"
        return None if len(self.follower.model.cluster_sizes()) else "no_clusters"

    def knows(self, items: Keys) -> Iterator[bool]:
        """Whether the model has anything to go on for each item: a rating, or a tag."""
        described = self.follower.catalogue.descriptions
        for item, count in zip(items, self.follower.model.rating_counts(items), strict=True):
            yield bool(count > 0 or (item in described and Description.unpack(described[item]).tags))

    def _best(
        self, profiles: Profiles, n: int, tag: int | None, excluded: list[int]
    ) -> list[list[Recommendation]]:
        model, catalogue = self.follower.model, self.follower.catalogue
        n = max(min(n, len(catalogue.ids)), 1)
        found = model.recommend(profiles, n, self.at, tag, np.array(excluded, np.int64) if excluded else None)
        return recommendations(found, catalogue)

    def _deepen(
        self, items: list[Recommendation], profile: Profiles, width: int, tag: int | None, excluded: list[int]
    ) -> None:
        """Add tiers of fixed sizes, each the best of what is left, scaled so that scores keep falling.

        Asked for a longer list, the model would weigh more candidates and so reorder the pages before.
        """
        full = _FIRST_TIER
        while len(items) == full < width:
            listed = [key_of(each.item_id) for each in items]
            [tier] = self._best(profile, 7 * full, tag, excluded + listed)
            last = items[-1].score
            scale = last / tier[0].score if tier and tier[0].score > last else 1
            items += [Recommendation(item, min(score * scale, last), rating) for item, score, rating in tier]
            full *= 8


def one_key(value: Id, field: str) -> Keys:
    return np.array([key_of(checked_id(value, field))], np.int64)


def _count(value: object, name: str) -> int:
    if not isinstance(value, int | np.integer) or isinstance(value, bool) or value < 0:
        raise UserError(f"{name} must be a whole number, 0 or more")
    return int(value)
