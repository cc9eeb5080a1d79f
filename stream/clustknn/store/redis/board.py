"""The lists that readers get, and the queues of users whose list is due.

A shard has three sorted sets of user ids. `fresh`: the profile changed, by the time of the Kafka record.
`later`: due at a model time, because a visit ends or a sweep came by. `claimed`: held by a scorer, until a
deadline. One scorer at a time holds a user, and cannot write once its deadline has passed, so an older list
never replaces a newer one.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import msgpack

from clustknn.ids import key_of
from clustknn.store.base import shard_of
from clustknn.store.redis.store import RedisStore

LEASE = 8000
CLOCK_MARGIN = 2000
"""Writes stop this many milliseconds before a claim lapses, since a cluster's clocks differ."""


class Claim(NamedTuple):
    shard: int
    deadline: int
    user_ids: list[str]
    sent_at: list[int]
    """When each user's oldest waiting event reached Kafka. Empty in a background claim."""
    probes: list[bytes]
    more: bool


class Backlog(NamedTuple):
    users: int
    """Whose latest change is not in their list yet."""
    oldest: int | None
    sweeping: bool


class Board:
    def __init__(self, store: RedisStore) -> None:
        self.store = store
        self.namespace = store.namespace
        self.server = store.server

    def read(self, user_ids: Sequence[str]) -> list[bytes | None]:
        """Each user's stored list, and after them the trending list."""
        keys = [*map(self.namespace.list_key, user_ids), self.namespace.trending]
        return self.server.pipelined([("GET", key) for key in keys])

    def claim_fresh(self, shards: Iterable[int], limit: int) -> list[Claim]:
        """Claim users whose profile changed, and those that a dead scorer held."""
        return self._claim(list(shards), [LEASE, limit])

    def claim_background(self, limit: int, at: int, edition: str) -> list[Claim]:
        """Claim users who are due by model time `at`. A new `edition` of the model makes every user due."""
        return self._claim(list(range(self.store.shards)), [LEASE, limit, at, edition])

    def _claim(self, shards: list[int], arguments: list[int | str]) -> list[Claim]:
        names = "state", "users", "fresh", "later", "claimed", "probes"
        replies = self.server.run("claim", [(self.store.keys(shard, *names), arguments) for shard in shards])
        return [
            Claim(shard, deadline, [user_id.decode() for user_id in user_ids], sent_at, probes, bool(more))
            for shard, (deadline, user_ids, sent_at, probes, more) in zip(shards, replies, strict=True)
        ]

    def write(self, lists: Mapping[str, bytes], trending: bytes, deadline: int) -> bool:
        """Set lists, deleting those given as empty. Returns whether all were written in time."""
        keys = [self.namespace.trending, *map(self.namespace.list_key, lists)]
        values = [trending, *lists.values()]
        calls = [
            ([keys[n] for n in group], [deadline - CLOCK_MARGIN, *(values[n] for n in group)])
            for group in self.server.by_slot(keys)
        ]
        return all(self.server.run("write_lists", calls))

    def release(self, claims: Sequence[Claim], due_again: Mapping[str, int]) -> list[int]:
        """End claims whose lists are written. Returns the shards in which more users wait."""
        calls = [
            (
                self.store.keys(claim.shard, "fresh", "later", "claimed"),
                [claim.deadline, msgpack.packb([(user, due_again.get(user, 0)) for user in claim.user_ids])],
            )
            for claim in claims
        ]
        return [
            claim.shard for claim, more in zip(claims, self.server.run("release", calls), strict=True) if more
        ]

    def backlog(self) -> Backlog:
        names = "state", "fresh", "later", "claimed"
        replies = self.server.run(
            "read_backlog", [(self.store.keys(s, *names), ()) for s in range(self.store.shards)]
        )
        users, oldest, sweeping = zip(*replies, strict=True)
        return Backlog(sum(users), min(filter(None, oldest), default=None), any(sweeping))

    def review_stored_lists(self) -> None:
        """Make every stored list due. After a rollback, one may be there whose user is not."""
        prefix, commands = len(self.namespace.list_key("").encode()), []
        for key in self.server.scan(self.namespace.list_key("*")):
            shard = shard_of(key_of(key[prefix:].decode()), self.store.shards)
            commands.append(("ZADD", self.namespace.key(shard, "later"), 0, key[prefix:]))
            if len(commands) == 1000:
                self.server.pipelined(commands)
                commands.clear()
        self.server.pipelined(commands)
