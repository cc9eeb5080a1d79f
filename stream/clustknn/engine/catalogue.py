"""What is known of items beyond their ratings: ids, titles, tags and availability."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import msgpack

from clustknn.events import ItemEvent
from clustknn.ids import key_of, keys_of
from clustknn.model.profiles import Keys

_FIELDS = ("title", "tags", "available")


class Description(NamedTuple):
    item_id: str
    title: str | None = None
    tags: tuple[str, ...] = ()
    available: bool = True
    times: tuple[int, ...] = (0, 0, 0)
    """When the title, the tags and the availability were each set."""

    @classmethod
    def unpack(cls, packed: bytes) -> Self:
        return cls(*msgpack.unpackb(packed, use_list=False))

    def pack(self) -> bytes:
        return bytes(msgpack.packb(self))

    def for_model(self) -> tuple[int, Keys, bool]:
        return key_of(self.item_id), keys_of(self.tags), self.available

    def updated(self, event: ItemEvent) -> Self:
        """The newest value wins, field by field."""
        tags = None if event.tags is None else tuple(dict.fromkeys(event.tags))
        values: dict[str, Any] = {}
        times = list(self.times)
        for place, value in enumerate((event.title, tags, event.available)):
            if value is not None and event.time >= times[place]:
                values[_FIELDS[place]], times[place] = value, event.time
        return self._replace(**values, times=tuple(times))


@dataclass
class Catalogue:
    ids: dict[int, str] = field(default_factory=dict)
    descriptions: dict[int, bytes] = field(default_factory=dict)
    """Left packed, since few are ever looked at and every service loads all with each snapshot."""

    @classmethod
    def unpack(cls, packed: bytes) -> Self:
        return cls(*msgpack.unpackb(packed, strict_map_key=False))

    def pack(self) -> bytes:
        return bytes(msgpack.packb((self.ids, self.descriptions)))

    def add(self, item_id: str, packed: bytes) -> None:
        item = key_of(item_id)
        self.ids[item], self.descriptions[item] = item_id, packed

    def description(self, item_id: str) -> Description:
        packed = self.descriptions.get(key_of(item_id))
        return Description.unpack(packed) if packed else Description(item_id)

    def described(self) -> Iterator[Description]:
        return map(Description.unpack, self.descriptions.values())
