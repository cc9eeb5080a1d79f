"""Event times, which are kept as epoch milliseconds."""

import time
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clustknn.errors import BadEvent

Timestamp = float | str | datetime | np.datetime64

SECONDS_BELOW = 10**11
"""A smaller number is in seconds and a larger one in milliseconds: as seconds, it is the year 5138."""

NUMBERS = (int, float, np.integer, np.floating)
MOST_AHEAD = 60 * 60 * 1000

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)


def now() -> int:
    return time.time_ns() // 1_000_000


def to_millis(value: object) -> int:
    """Read epoch seconds, epoch milliseconds, RFC 3339 text, a `datetime` with a zone or a `datetime64`."""
    if isinstance(value, NUMBERS) and not isinstance(value, bool):
        if not 0 < value < 1e18:
            raise BadEvent("timestamp", "must be a finite time after the start of 1970")
        return round(float(value) * 1000 if value < SECONDS_BELOW else value)
    if isinstance(value, np.datetime64):
        return int(value.astype("datetime64[ms]").astype(np.int64))
    if isinstance(value, str):
        try:
            value = datetime.fromisoformat(value.upper())
        except ValueError:
            raise BadEvent("timestamp", "as text, must be RFC 3339, such as 2001-01-31T12:00:00Z") from None
    if not isinstance(value, datetime):
        raise BadEvent("timestamp", f"must be a number or RFC 3339 text, not {type(value).__name__}")
    if value.tzinfo is None:
        raise BadEvent("timestamp", "has no time zone")
    return (value - _EPOCH) // _MILLISECOND


def checked_time(millis: int, clock: int) -> int:
    if millis <= 0:
        raise BadEvent("timestamp", "must be a finite time after the start of 1970")
    if millis > clock + MOST_AHEAD:
        raise BadEvent("timestamp", "is more than an hour ahead of the clock")
    return millis


def checked_times(values: NDArray[Any], clock: int) -> NDArray[np.int64]:
    """`to_millis` and `checked_time` for a column, in which `None` stands for the clock."""
    if values.dtype.kind == "M":
        millis = values.astype("datetime64[ms]").astype(np.int64)
    elif values.dtype.kind in "iuf":
        to_millis(values.min(initial=1))
        to_millis(values.max(initial=1))
        numbers = values.astype(np.float64)
        millis = np.rint(np.where(numbers < SECONDS_BELOW, numbers * 1000, numbers)).astype(np.int64)
    else:
        millis = np.array([clock if value is None else to_millis(value) for value in values], np.int64)
    checked_time(millis.min(initial=1), clock)
    checked_time(millis.max(initial=1), clock)
    return millis


def rfc3339(millis: int) -> str:
    return (_EPOCH + millis * _MILLISECOND).isoformat(timespec="milliseconds").replace("+00:00", "Z")
