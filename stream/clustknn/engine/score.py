"""The scoring step: claim users whose list is due, write their lists, release them."""

import logging
import time
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from pydantic_core import to_json

from clustknn import times
from clustknn.engine import lists
from clustknn.engine.accuracy import PROBE
from clustknn.engine.follower import Follower
from clustknn.ids import key_of
from clustknn.model.live import VISIT_GAP, Lists
from clustknn.model.profiles import Profiles, Records
from clustknn.store.redis.board import Board, Claim

FRESH_PER_SHARD = 64
BACKGROUND_PER_SHARD = 8
"""Few, because a fresh event may have to wait for them."""

ROUND_SECONDS = 1.0

SMALL_CATALOGUE = 1000
"""Up to this size a list may be short for want of items, so every new item calls for a sweep."""

_NOBODY = Profiles.unpack(np.zeros(1, np.int64), [b""])


class Scored(NamedTuple):
    lists: int
    latencies: list[float]
    """Seconds from the Kafka record to the written list, for the users whose profile had changed."""
    probes: Records
    more: set[int]
    """The shards in which more such work waits."""


class Scorer:
    def __init__(self, board: Board, follower: Follower, top_n: int) -> None:
        self.board = board
        self.follower = follower
        self.top_n = top_n
        self._per_shard = FRESH_PER_SHARD
        self._trending_for: tuple[int, ...] = (0, *[0] * board.store.shards)

    def score_fresh(self, shards: Iterable[int]) -> Scored:
        return self._timed(self.board.claim_fresh(shards, self._per_shard))

    def score_background(self) -> Scored:
        """Rewrite some lists whose user has gone quiet, or that an older model wrote."""
        follower = self.follower
        items = min(len(follower.catalogue.ids), SMALL_CATALOGUE)
        edition = f"{follower.snapshot_id}:{follower.withdrawals}:{items}"
        at = follower.running_time(times.now())
        return self._timed(
            self.board.claim_background(min(self._per_shard, BACKGROUND_PER_SHARD), at, edition)
        )

    def _timed(self, claims: Sequence[Claim]) -> Scored:
        """Claim fewer users when lists are slow to make, or no round might ever meet its deadline."""
        began = time.monotonic()
        scored = self._score(claims)
        seconds = time.monotonic() - began
        if seconds > ROUND_SECONDS:
            self._per_shard = max(self._per_shard // 4, 1)
        elif seconds < ROUND_SECONDS / 4 and scored.more:
            self._per_shard = min(self._per_shard * 2, FRESH_PER_SHARD)
        return scored

    def _score(self, claims: Sequence[Claim]) -> Scored:
        probes = np.frombuffer(b"".join(probe for claim in claims for probe in claim.probes), PROBE)
        more = {claim.shard for claim in claims if claim.more}
        user_ids = {key_of(user_id): user_id for claim in claims for user_id in claim.user_ids}
        users = np.array(sorted(user_ids), np.int64)
        profiles = Profiles.unpack(users, self.board.store.profiles(users).packed).rated()
        self.follower.catch_up()
        state = self.follower.snapshot_id, *self.follower.positions
        if not user_ids and state == self._trending_for:
            return Scored(0, [], probes, more)

        at = self.follower.running_time(times.now())
        rated = profiles.take(profiles.sizes.nonzero()[0])
        rated_ids = [user_ids[user] for user in rated.users.tolist()]
        documents = dict.fromkeys(user_ids.values(), b"")
        documents.update(
            zip(rated_ids, self._json(self.follower.model.recommend(rated, self.top_n, at)), strict=True)
        )
        [trending] = self._json(self.follower.model.trending(_NOBODY, self.top_n, at))
        if not self.board.write(documents, trending, min(claim.deadline for claim in claims)):
            logging.getLogger("clustknn").warning("Some lists came after their deadline, and are due again.")
            return Scored(0, [], probes, more)
        written_at, self._trending_for = times.now(), state

        visit_ends = (rated.rows["time"][rated.starts[1:] - 1] + VISIT_GAP).tolist()
        due_again = {user_id: end for user_id, end in zip(rated_ids, visit_ends, strict=True) if end > at}
        waiting = self.board.release([claim for claim in claims if claim.user_ids], due_again)
        latencies = [max(written_at - sent_at, 0) / 1000 for claim in claims for sent_at in claim.sent_at]
        return Scored(len(rated_ids), latencies, probes, more.union(waiting))

    def _json(self, found: Lists) -> list[bytes]:
        snapshot, updated_at = self.follower.snapshot_number, times.rfc3339(times.now())
        every = lists.recommendations(lists.rounded(found), self.follower.catalogue)
        return [to_json(lists.document(items, snapshot, updated_at)) for items in every]
