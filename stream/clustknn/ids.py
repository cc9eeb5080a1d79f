"""The one boundary where outside ids become keys."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from hashlib import blake2b
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clustknn import limits
from clustknn.errors import BadEvent

Id = str | int

_ID_TYPES = (str, int, np.integer)
_REMEMBERED = 1 << 16


def checked_id(value: object, field: str) -> str:
    """The id as text, so that `1` and `"1"` are one id."""
    if not isinstance(value, _ID_TYPES) or isinstance(value, bool):
        raise BadEvent(field, f"must be a string or an integer, not {type(value).__name__}")
    text = str(value)
    if not 0 < len(text.encode()) <= limits.ID_BYTES:
        raise BadEvent(field, f"must have 1 to {limits.ID_BYTES} bytes")
    return text


@lru_cache(maxsize=_REMEMBERED)
def key_of(text: str) -> int:
    """A signed 64-bit hash. It is cryptographic, so nobody can pick an id that collides with another's."""
    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest(), "little", signed=True)


def keys_of(texts: Iterable[str]) -> NDArray[np.int64]:
    return np.fromiter(map(key_of, texts), np.int64)


def one_of_each_type(values: Sequence[Any] | NDArray[Any]) -> list[Any]:
    return [next(value for value in values if type(value) is kind) for kind in set(map(type, values))]


def keyed(values: Sequence[Any] | NDArray[Any], field: str) -> tuple[NDArray[np.int64], dict[int, str]]:
    """Check a column of ids. Returns the key of each, and the id of each distinct key."""
    if isinstance(values, np.ndarray):
        values = values.tolist()
    # 1.0 and True would hide behind an equal 1 in the dictionary below.
    for value in one_of_each_type(values):
        checked_id(value, field)
    distinct = dict.fromkeys(values)
    found = list(map(_key_and_text, distinct, repeat(field)))
    keys = {value: key for value, (key, _) in zip(distinct, found, strict=True)}
    return np.fromiter(map(keys.__getitem__, values), np.int64, len(values)), dict(found)


@lru_cache(maxsize=_REMEMBERED)
def _key_and_text(value: Id, field: str) -> tuple[int, str]:
    text = checked_id(value, field)
    return key_of(text), text
