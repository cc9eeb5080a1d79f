"""The one boundary where outside ids become keys."""

from collections.abc import Iterable, Sequence
from hashlib import blake2b
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clustknn import limits
from clustknn.errors import BadEvent

Id = str | int


def checked_id(value: object, field: str) -> str:
    """The id as text, so that `1` and `"1"` are one id."""
    if not isinstance(value, str | int | np.integer) or isinstance(value, bool):
        raise BadEvent(field, f"must be a string or an integer, not {type(value).__name__}")
    text = str(value)
    if not 0 < len(text.encode()) <= limits.ID_BYTES:
        raise BadEvent(field, f"must have 1 to {limits.ID_BYTES} bytes")
    return text


def key_of(text: str) -> int:
    """A signed 64-bit hash. It is cryptographic, so nobody can pick an id that collides with another's."""
    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest(), "little", signed=True)


def keys_of(texts: Iterable[str]) -> NDArray[np.int64]:
    return np.fromiter(map(key_of, texts), np.int64)


def keyed(values: Sequence[Any] | NDArray[Any], field: str) -> tuple[NDArray[np.int64], dict[int, str]]:
    """Check a column of ids. Returns the key of each, and the id of each distinct key."""
    if isinstance(values, np.ndarray):
        values = values.tolist()
    # One value of each type, because 1.0 and True would hide behind an equal 1 in the dictionary below.
    for value in dict(zip(map(type, values), values, strict=True)).values():
        checked_id(value, field)
    texts = {value: checked_id(value, field) for value in dict.fromkeys(values)}
    keys = {value: key_of(text) for value, text in texts.items()}
    column = np.fromiter(map(keys.__getitem__, values), np.int64, len(values))
    return column, dict(zip(keys.values(), texts.values(), strict=True))
