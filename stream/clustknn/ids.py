"""The one boundary where outside ids become keys."""

from collections.abc import Callable, Iterable, Sequence
from hashlib import blake2b
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clustknn import limits
from clustknn.errors import BadEvent

Id = str | int

_ID_TYPES = (str, int, np.integer)
_REMEMBERED = 1 << 18


def checked_id(value: object, field: str) -> str:
    """The id as text, so that `1` and `"1"` are one id."""
    if not isinstance(value, _ID_TYPES) or isinstance(value, bool):
        raise BadEvent(field, f"must be a string or an integer, not {type(value).__name__}")
    text = str(value)
    if not 0 < len(text.encode()) <= limits.ID_BYTES:
        raise BadEvent(field, f"must have 1 to {limits.ID_BYTES} bytes")
    return text


def _hash(text: str) -> int:
    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest(), "little", signed=True)


class _Memo(dict[Any, int]):
    """Starts afresh when it is full. On a large stream a hit costs half of one in `functools.lru_cache`."""

    def __init__(self, function: Callable[[Any], int]) -> None:
        self._function = function

    def __missing__(self, value: Any) -> int:
        key = self._function(value)
        if len(self) >= _REMEMBERED:
            self.clear()
        if len(str(value)) <= limits.ID_BYTES:  # A query may ask about a text of any length.
            self[value] = key
        return key


key_of: Callable[[str], int] = _Memo(_hash).__getitem__
"""A signed 64-bit hash. It is cryptographic, so nobody can pick an id that collides with another's."""

_checked_key = _Memo(lambda value: _hash(checked_id(value, "id"))).__getitem__


def keys_of(texts: Iterable[str]) -> NDArray[np.int64]:
    return np.fromiter(map(key_of, texts), np.int64)


def keyed(column: NDArray[Any], field: str) -> tuple[NDArray[np.int64], Sequence[Id]]:
    """Check a column of ids. Returns the key of each, and the ids as plain strings and integers."""
    values = column.tolist()
    # In a dictionary, 1.0 and True would pass for an equal 1.
    if column.dtype.kind not in "iuU" and not set(map(type, values)) <= {str, int}:
        values = [checked_id(value, field) for value in values]
    try:
        return np.fromiter(map(_checked_key, values), np.int64, len(values)), values
    except BadEvent as error:
        raise BadEvent(field, error.detail) from None
