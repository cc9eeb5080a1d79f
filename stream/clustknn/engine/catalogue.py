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
    descriptions: dict[int, Description] = field(default_factory=dict)

    @classmethod
    def unpack(cls, packed: bytes) -> Self:
        ids, descriptions = msgpack.unpackb(packed, use_list=False, strict_map_key=False)
        return cls(ids, {item: Description(*fields) for item, fields in descriptions.items()})

    def pack(self) -> bytes:
        return bytes(msgpack.packb((self.ids, self.descriptions)))

    def add(self, description: Description) -> int:
        item = key_of(description.item_id)
        self.ids[item], self.descriptions[item] = description.item_id, description
        return item

    def description(self, item_id: str) -> Description:
        return self.descriptions.get(key_of(item_id)) or Description(item_id)

    def for_model(self) -> Iterator[tuple[int, Keys, bool]]:
        for item, description in self.descriptions.items():
            yield item, keys_of(description.tags), description.available
