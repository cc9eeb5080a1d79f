"""Checked events in columns, which is how the engine takes them."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from clustknn.errors import BadEvent, UserError
from clustknn.events import ItemEvent, UserEvent, thousandths
from clustknn.ids import key_of, keyed, one_of_each_type
from clustknn.model.profiles import ROW, Keys, Records
from clustknn.scale import MILLI, Scale
from clustknn.times import NUMBERS, checked_times

Column = Any
"""A list, a NumPy array, or a column of a data frame."""


class Batch(NamedTuple):
    """Event `e` is `rows[e]` of `users[e]`, in order of arrival. Item events are numbered after those."""

    users: Keys
    rows: Records
    user_ids: dict[int, str]
    item_ids: dict[int, str]
    item_events: Sequence[ItemEvent] = ()

    @classmethod
    def of_events(cls, events: Sequence[UserEvent], item_events: Sequence[ItemEvent] = ()) -> Self:
        user_ids, item_ids, ratings, times = zip(*events, strict=True) if events else ((), (), (), ())
        user_keys = {user_id: key_of(user_id) for user_id in set(user_ids)}
        item_keys = {item_id: key_of(item_id) if item_id else 0 for item_id in set(item_ids)}
        users = np.fromiter(map(user_keys.__getitem__, user_ids), np.int64, len(events))
        rows = _rows(list(map(item_keys.__getitem__, item_ids)), times, ratings)
        item_keys.pop(None, None)
        return cls(users, rows, _inverse(user_keys), _inverse(item_keys), item_events)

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
        for value in one_of_each_type(values):
            checked_rating(value, scale)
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


def _inverse(keys: dict[Any, int]) -> dict[int, str]:
    return dict(zip(keys.values(), keys, strict=True))
