"""Checked events in columns, which is how the engine takes them."""

from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from clustknn.errors import BadEvent, UserError
from clustknn.events import ItemEvent, UserEvent, thousandths
from clustknn.ids import Id, key_of, keyed, keys_of
from clustknn.model.profiles import ROW, Keys, Records
from clustknn.scale import MILLI, Scale
from clustknn.times import NUMBERS, checked_times

Column = Any
"""A list, a NumPy array, or a column of a data frame."""


class Batch(NamedTuple):
    """Event `e` is `rows[e]` of `users[e]`, in order of arrival. Item events are numbered after those."""

    users: Keys
    rows: Records
    user_ids: Sequence[Id]
    item_ids: Sequence[Id | None]
    item_events: Sequence[ItemEvent] = ()

    @classmethod
    def of_events(cls, events: Sequence[UserEvent], item_events: Sequence[ItemEvent] = ()) -> Self:
        fields: list[Any] = list(chain.from_iterable(events))
        user_ids, item_ids, ratings, times = fields[::4], fields[1::4], fields[2::4], fields[3::4]
        items = [key_of(item_id) if item_id else 0 for item_id in item_ids]
        return cls(keys_of(user_ids), _rows(items, times, ratings), user_ids, item_ids, item_events)

    @classmethod
    def of_columns(
        cls, users: Column, items: Column, ratings: Column, times: Column | None, scale: Scale, clock: int
    ) -> Self:
        """Check ratings that come from Python. Where times are missing, `clock` counts."""
        user_keys, user_ids = keyed(column(users, "users"), "user_id")
        item_keys, item_ids = keyed(column(items, "items"), "item_id")
        values = checked_ratings(column(ratings, "ratings"), scale)
        millis = (
            np.full(len(values), clock) if times is None else checked_times(column(times, "times"), clock)
        )
        if len({len(user_keys), len(item_keys), len(values), len(millis)}) > 1:
            raise UserError("users, items, ratings and timestamps must be equally long")
        return cls(user_keys, _rows(item_keys, millis, values), user_ids, item_ids)


def column(values: Column, name: str) -> NDArray[Any]:
    """A list becomes an array of objects, since NumPy would otherwise turn `True` into 1 and 1 into "1"."""
    array = np.asarray(values) if hasattr(values, "dtype") else np.asarray(values, dtype=object)
    if array.ndim != 1:
        raise UserError(f"{name} must be a list or a one-dimensional array")
    return array


def checked_rating(value: object, scale: Scale) -> int:
    if not isinstance(value, NUMBERS) or isinstance(value, bool):
        raise BadEvent("rating", f"must be a number, not {type(value).__name__}")
    return thousandths(value.item() if isinstance(value, np.generic) else value, scale)


def checked_ratings(values: NDArray[Any], scale: Scale) -> NDArray[np.int32]:
    if values.dtype.kind not in "iuf":
        for kind in set(map(type, values)):
            checked_rating(next(value for value in values if type(value) is kind), scale)
    if len(values):
        checked_rating(values.min(), scale)
        checked_rating(values.max(), scale)
    numbers = values.astype(np.float64)
    if np.isnan(numbers).any():
        checked_rating(np.nan, scale)
    return np.rint(numbers * MILLI).astype(np.int32)


def _rows(items: Column, times: Column, ratings: Column) -> Records:
    rows = np.empty(len(items), ROW)
    rows["item"], rows["time"], rows["rating"] = items, times, ratings
    return rows
