"""A namespace: the names of its keys, and what is fixed when it is created."""

import json
import secrets
from collections.abc import Iterable, Iterator
from itertools import islice

from pydantic import BaseModel, Field

from clustknn.errors import UserError
from clustknn.scale import Scale
from clustknn.store.redis.server import Server

FORMAT = 1
SHARDS = 16


class NoNamespace(UserError):
    """The namespace is not there, or is no longer the one that was opened."""


class Charter(BaseModel, frozen=True):
    format: int = FORMAT
    id: str = Field(default_factory=lambda: secrets.token_hex(8))
    scale: Scale
    shards: int = SHARDS
    closed: bool = False
    """While the namespace is being restored or deleted."""


class Topic(BaseModel, frozen=True):
    """The topic that the stored offsets belong to."""

    name: str
    id: str
    interrupted: bool = False
    """The state also holds events of an earlier topic."""


class Namespace:
    def __init__(self, server: Server, name: str) -> None:
        self.server = server
        self.name = name
        self.meta = self.key("meta", "meta")
        self.trending = f"{name}:trending"
        self.wake_channel = f"{name}:wake"

    def key(self, tag: int | str, name: str) -> str:
        return f"{self.name}:{{{tag}}}:{name}"

    def list_key(self, user_id: str) -> str:
        return f"{self.name}:recs:{user_id}"

    def charter(self) -> Charter | None:
        stored = self.server.client.hget(self.meta, "charter")
        if stored and (found := json.loads(stored)["format"]) > FORMAT:
            raise UserError(
                f"Namespace {self.name} has format {found}, from a newer release than this one, which reads "
                f"{FORMAT}. Install that release, or set another NAMESPACE."
            )
        return Charter.model_validate_json(stored) if stored else None

    def existing(self, scale: Scale | None = None) -> Charter:
        charter = self.charter()
        if charter is None:
            raise NoNamespace(
                f"Redis at {self.server.address} has no namespace {self.name}. "
                "A service creates it when given the rating scale, as in: clustknn run --scale 1,5"
            )
        if charter.closed:
            raise NoNamespace(
                f"Namespace {self.name} is being restored or reset. "
                "If that was cut short, run: clustknn reset --yes"
            )
        if scale is not None and scale != charter.scale:
            raise UserError(
                f"Namespace {self.name} has the scale {charter.scale}, not {scale}. Unset SCALE to keep it, "
                "or run `clustknn reset --yes` to rebuild from Kafka on the new scale."
            )
        return charter

    def create(self, charter: Charter) -> bool:
        """Does nothing if the namespace exists."""
        return bool(self.server.client.hsetnx(self.meta, "charter", charter.model_dump_json()))

    def amend(self, charter: Charter) -> None:
        self.server.client.hset(self.meta, "charter", charter.model_dump_json())

    def topic(self) -> Topic | None:
        stored = self.server.client.hget(self.meta, "topic")
        return Topic.model_validate_json(stored) if stored else None

    def bind(self, topic: Topic) -> None:
        self.server.client.hset(self.meta, "topic", topic.model_dump_json())

    def resent_letters(self) -> set[str]:
        """The ids of the dead letters that have been sent again."""
        return {letter.decode() for letter in self.server.client.smembers(self.key("meta", "resent"))}

    def note_resent(self, letter_ids: Iterable[str]) -> None:
        self.server.pipelined([("SADD", self.key("meta", "resent"), letter) for letter in letter_ids])

    def keys(self) -> Iterator[bytes]:
        for pattern in (self.key("*", "*"), self.list_key("*"), self.trending):
            yield from self.server.scan(pattern)

    def delete(self) -> int:
        """Returns the number of keys. Closing first keeps services from building on a part of the state."""
        deleted = int(self.server.client.exists(self.meta))
        self.server.run("close", [([self.meta], [Charter(scale=Scale(0, 1), closed=True).model_dump_json()])])
        while True:
            keys, before = (key for key in self.keys() if key != self.meta.encode()), deleted
            while page := list(islice(keys, 1000)):
                deleted += sum(self.server.pipelined([("UNLINK", key) for key in page]))
            if deleted == before:
                self.server.client.unlink(self.meta)
                return deleted
