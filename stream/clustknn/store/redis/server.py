"""A connection to one Redis or to a Redis Cluster."""

import functools
import hashlib
from collections.abc import Iterator, Sequence
from importlib import resources
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import redis
from redis.backoff import NoBackoff
from redis.crc import key_slot
from redis.exceptions import (
    AuthenticationError,
    NoScriptError,
    OutOfMemoryError,
    RedisClusterException,
    RedisError,
)
from redis.retry import Retry

from clustknn.errors import UserError

REDIS_ERRORS = (RedisError, RedisClusterException)

Call = tuple[Sequence[str], Sequence[Any]]
"""The keys and the arguments for one run of a script."""


class Script(NamedTuple):
    source: str
    digest: str


class Memory(NamedTuple):
    used: int
    limit: int
    policy: str


class Server:
    def __init__(self, url: str) -> None:
        self.address = address_of(url)
        # A command that timed out may have run, so whether to send it again is for the caller to decide.
        options: dict[str, Any] = {"protocol": 2, "socket_timeout": 10, "retry": Retry(NoBackoff(), 0)}
        self._first: Any = redis.Redis.from_url(url, **options)
        try:
            self.is_cluster = bool(self._first.info("cluster").get("cluster_enabled"))
        except AuthenticationError:
            raise UserError(f"Redis at {self.address} refused the user or password in REDIS_URL") from None
        except TypeError:
            raise UserError(
                "REDIS_URL has an unknown option. Those for TLS need it to begin rediss://"
            ) from None
        self.client: Any = redis.RedisCluster.from_url(url, **options) if self.is_cluster else self._first

    def close(self) -> None:
        self.client.close()
        self._first.close()

    def pipelined(self, commands: Sequence[Sequence[Any]], raise_on_error: bool = True) -> list[Any]:
        pipeline = self.client.pipeline(transaction=False)
        for command in commands:
            pipeline.execute_command(*command)
        return list(pipeline.execute(raise_on_error=raise_on_error))

    def run(self, name: str, calls: Sequence[Call]) -> list[Any]:
        """Run one of the Lua scripts once for each call, all in one round trip."""
        source, digest = script(name)
        replies = self.pipelined(
            [("EVALSHA", digest, len(keys), *keys, *rest) for keys, rest in calls], False
        )
        for number, (keys, rest) in enumerate(calls):
            if isinstance(replies[number], NoScriptError):
                # Its traceback is in a cycle, which would keep all that our callers hold in memory.
                replies[number].__traceback__ = None
                replies[number] = self.client.eval(source, len(keys), *keys, *rest)
            elif isinstance(replies[number], Exception):
                raise replies[number]
        return replies

    def by_slot(self, keys: Sequence[str]) -> list[list[int]]:
        """The positions of `keys`, in groups that one script may touch."""
        if not self.is_cluster:
            return [list(range(len(keys)))]
        groups: dict[int, list[int]] = {}
        for position, key in enumerate(keys):
            groups.setdefault(key_slot(key.encode()), []).append(position)
        return list(groups.values())

    def scan(self, pattern: str) -> Iterator[bytes]:
        yield from self.client.scan_iter(pattern, count=5000)

    def subscribe(self, channel: str) -> Any:
        """A cluster passes each published message to every node, so any one node will do."""
        subscription = self._first.pubsub()
        subscription.subscribe(channel)
        return subscription

    def run_ids(self) -> list[str]:
        return sorted(str(info["run_id"]) for info in self._info("server").values())

    def memory(self) -> dict[str, Memory]:
        return {
            node: Memory(info["used_memory"], info.get("maxmemory", 0), info["maxmemory_policy"])
            for node, info in self._info("memory").items()
        }

    def check_memory(self) -> None:
        """Refuse a node that is full, or that could evict: no key of ours expires, so by `allkeys` only."""
        for node, memory in self.memory().items():
            if memory.policy.startswith("allkeys"):
                raise UserError(
                    f"Redis at {node} has maxmemory-policy {memory.policy}, which could drop state. "
                    "Run: redis-cli CONFIG SET maxmemory-policy noeviction"
                )
            if 0 < memory.limit < memory.used:
                raise OutOfMemoryError(f"{node} is at its maxmemory. Raise that.")

    def _info(self, section: str) -> dict[str, dict[str, Any]]:
        if not self.is_cluster:
            return {self.address: self.client.info(section)}
        nodes = self.client.get_primaries()
        return {node.name: self.client.get_redis_connection(node).info(section) for node in nodes}


def address_of(url: str) -> str:
    """Where the server is, without the password."""
    try:
        parts = urlsplit(url)
        redis.connection.parse_url(url)
        if url.count("@") == parts.netloc.count("@") + parts.query.count("@") and (
            parts.hostname or parts.path
        ):
            return f"{parts.hostname}:{parts.port or 6379}" if parts.hostname else parts.path
    except ValueError:
        pass
    raise UserError("REDIS_URL must look like redis://:PASSWORD@HOST:6379/0, with PASSWORD percent-encoded")


@functools.cache
def script(name: str) -> Script:
    source = (resources.files(__package__) / "scripts" / f"{name}.lua").read_text(encoding="utf-8")
    return Script(source, hashlib.sha1(source.encode(), usedforsecurity=False).hexdigest())
