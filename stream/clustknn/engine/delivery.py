"""Applying Kafka messages exactly once: each shard's offsets are committed together with its changes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np

from clustknn import times
from clustknn.engine import accuracy, ingest
from clustknn.engine.batch import Batch
from clustknn.engine.follower import Follower
from clustknn.engine.naming import NamedItems
from clustknn.errors import BadEvent
from clustknn.events import ItemEvent, UserEvent, parse
from clustknn.ids import key_of
from clustknn.model.merge import APPLIED
from clustknn.store.base import shard_of, shard_slices
from clustknn.store.redis.board import Board
from clustknn.store.redis.codec import Receipt
from clustknn.store.redis.store import Offsets, RedisStore, lowest


class Message(Protocol):
    @property
    def partition(self) -> int: ...
    @property
    def offset(self) -> int: ...
    @property
    def timestamp(self) -> int: ...
    @property
    def value(self) -> bytes | None: ...


class Span(NamedTuple):
    """All that one partition holds from offset `start` up to `end`. Offsets between may be unused."""

    start: int
    end: int
    messages: Sequence[Message]


Rejections = list[tuple[Message, BadEvent]]


@dataclass
class _Parsed:
    events: list[UserEvent] = field(default_factory=list)
    item_events: list[ItemEvent] = field(default_factory=list)
    messages: list[Message] = field(default_factory=list)
    """The message of each event, and then of each item event."""

    def shards(self, count: int) -> list[int]:
        """The shard of each message. It goes by the user, or else by the item."""
        ids = [event[0] for event in self.events] + [event.item_id for event in self.item_events]
        return [shard_of(key_of(each), count) for each in ids]

    def where(self, keep: Sequence[bool]) -> "_Parsed":
        return _Parsed(
            [event for event, kept in zip(self.events, keep, strict=False) if kept],
            [event for event, kept in zip(self.item_events, keep[len(self.events) :], strict=True) if kept],
            [message for message, kept in zip(self.messages, keep, strict=True) if kept],
        )


class Delivery:
    def __init__(
        self,
        follower: Follower,
        store: RedisStore,
        topic_id: str,
        reject: Callable[[Rejections], None],
        probe_share: float = 1,
    ) -> None:
        """`reject` must make its messages safe before it returns, since their offsets are then passed."""
        self.store = store
        self.follower = follower
        self.applied = self.unchanged = 0
        self._board = Board(store)
        self._named = NamedItems(store.shards)
        self._reject = reject
        self._probe_share = probe_share
        self._topic_id = topic_id
        self._offsets = store.offsets(topic_id)

    def resume_points(self) -> Offsets:
        self._offsets = self.store.offsets(self._topic_id)
        return lowest(self._offsets)

    def deliver(self, spans: Mapping[int, Span], waiting: int = 0) -> bool:
        """Returns whether every shard is now at the end of every span. If not, go to `resume_points`.

        `waiting` tells the worker how many messages are still to come.
        """
        parsed = self._parse(spans)
        while moves := self._moves(spans):
            if not self._commit(self._unapplied(parsed, spans), moves, waiting):
                self._offsets = self.store.offsets(self._topic_id)
        return all(own.get(p, 0) == span.end for own in self._offsets for p, span in spans.items())

    def _parse(self, spans: Mapping[int, Span]) -> _Parsed:
        parsed, item_messages, rejections = _Parsed(), [], []
        scale, clock, passed = self.store.charter.scale, times.now(), lowest(self._offsets)
        for partition, span in spans.items():
            for message in span.messages:
                try:
                    event = parse(message.value, scale, message.timestamp, clock)
                except BadEvent as error:
                    if message.offset >= passed.get(partition, 0):
                        rejections.append((message, error))
                    continue
                if isinstance(event, ItemEvent):
                    parsed.item_events.append(event)
                    item_messages.append(message)
                else:
                    parsed.events.append(event)
                    parsed.messages.append(message)
        parsed.messages += item_messages
        if rejections:
            self._reject(rejections)
        return parsed

    def _moves(self, spans: Mapping[int, Span]) -> dict[int, list[tuple[int, int, int]]]:
        """A shard takes a span only if its offset lies within it. Below it, messages would be skipped."""
        moves = {
            shard: [
                (p, at, span.end)
                for p, span in spans.items()
                if span.start <= (at := own.get(p, 0)) < span.end
            ]
            for shard, own in enumerate(self._offsets)
        }
        return {shard: own for shard, own in moves.items() if own}

    def _unapplied(self, parsed: _Parsed, spans: Mapping[int, Span]) -> _Parsed:
        if all(own.get(p, 0) == span.start for own in self._offsets for p, span in spans.items()):
            return parsed
        keep = [
            spans[message.partition].start <= self._offsets[shard].get(message.partition, 0) <= message.offset
            for shard, message in zip(parsed.shards(self.store.shards), parsed.messages, strict=True)
        ]
        return parsed.where(keep)

    def _commit(self, parsed: _Parsed, moves: Mapping[int, list[tuple[int, int, int]]], waiting: int) -> bool:
        batch = Batch.of_events(parsed.events, parsed.item_events)
        self.follower.catch_up()
        plan = ingest.plan(self.store, self.follower, batch, self._named)
        if plan.refused:
            self._reject([(parsed.messages[event], error) for event, error in plan.refused.items()])
        sent = [message.timestamp for message in parsed.messages[: len(parsed.events)]]
        sent_at = dict(zip(batch.users[::-1].tolist(), reversed(sent), strict=True))
        probes = self._probes(batch, plan, sent)
        receipts = {
            shard: Receipt(own, sent_at, probes.get(shard, b""), self._named.rests_on[shard], waiting)
            for shard, own in moves.items()
        }

        versions = self.store.commit_with(plan.commits, receipts, self._topic_id)
        named = {commit.shard: list(commit.entry.item_ids) for commit in plan.commits}
        answers = {}
        for shard, version in zip(moves, versions, strict=True):
            answers[shard] = version is not None
            if version is None:
                self._named.refused(shard)
            else:
                self._named.committed(shard, version, named.get(shard, []))
                self._offsets[shard].update({partition: end for partition, _, end in moves[shard]})
        self._count(parsed, plan, answers)
        return all(answers.values())

    def _probes(self, batch: Batch, plan: ingest.Plan, sent: list[int]) -> dict[int, bytes]:
        chosen = accuracy.sample(batch, plan, self._probe_share)
        if not len(chosen):
            return {}
        ages = times.now() - np.array([sent[event] for event in chosen.tolist()])
        probes = accuracy.probe(self.follower, self._board, batch, plan, chosen, ages)
        by_shard = shard_slices(batch.users[chosen], self.store.shards)
        return {shard: probes[own].tobytes() for shard, own in enumerate(by_shard)}

    def _count(self, parsed: _Parsed, plan: ingest.Plan, answers: Mapping[int, bool]) -> None:
        done = np.ones(len(plan.outcomes), np.bool_)
        if not all(answers.values()):
            done[:] = [answers[shard] for shard in parsed.shards(self.store.shards)]
        done[list(plan.refused)] = False
        applied = int(np.count_nonzero(plan.outcomes[done] == APPLIED))
        self.applied += applied
        self.unchanged += int(np.count_nonzero(done)) - applied
