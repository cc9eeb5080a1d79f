"""Live accuracy: a sample of each batch, put to the model and the stored lists before it is committed."""

import json

import numpy as np
from numpy.typing import NDArray

from clustknn.engine.batch import Batch
from clustknn.engine.follower import Follower
from clustknn.engine.ingest import Plan
from clustknn.model.merge import APPLIED
from clustknn.model.profiles import FORGOTTEN, Keys, Records
from clustknn.scale import MILLI
from clustknn.store.redis.board import Board

PROBE = np.dtype([("error", "<f4"), ("like", "?"), ("rank", "i1"), ("trending_rank", "i1"), ("live", "?")])
"""One sampled rating. A rank is 1 to `CUTOFF`, or 0 for a miss. It names no user and no item."""

CUTOFF = 10
MOST_PER_BATCH = 32
LIVE_WITHIN = 5000
"""A record that is older than this many milliseconds is part of a backlog."""


def draws(batch: Batch) -> NDArray[np.float64]:
    """For each event, a number in [0, 1) that depends on its user, item and time, and never on its rating."""
    mixed = (batch.users ^ batch.rows["item"] * 3 ^ batch.rows["time"]).view(np.uint64)
    return np.asarray((mixed * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(11)) / 2.0**53, np.float64)


def sample(batch: Batch, plan: Plan, share: float) -> Keys:
    """The positions of the ratings to probe, in order of user."""
    drawn = draws(batch)
    eligible = (plan.outcomes[: len(drawn)] == APPLIED) & (batch.rows["rating"] > FORGOTTEN) & (drawn < share)
    chosen: Keys = eligible.nonzero()[0]
    if len(chosen) > MOST_PER_BATCH:
        chosen = chosen[drawn[chosen].argpartition(MOST_PER_BATCH)[:MOST_PER_BATCH]]
    return chosen[batch.users[chosen].argsort()]


def probe(follower: Follower, board: Board, batch: Batch, plan: Plan, chosen: Keys, ages: Keys) -> Records:
    """`ages` tells how many milliseconds each chosen event spent in Kafka."""
    users, rows, model = batch.users[chosen], batch.rows[chosen], follower.model
    profiles = plan.before.take(plan.before.users.searchsorted(users)).rated()
    at = int(rows["time"].max())
    probes = np.zeros(len(chosen), PROBE)
    predicted = model.predict(profiles, np.arange(len(chosen)), rows["item"].copy(), at)
    probes["error"] = predicted - rows["rating"] / MILLI
    probes["like"] = rows["rating"] >= round(model.settings.scale.like * MILLI)
    # After an earlier event of theirs in the same batch, a user would have seen another list.
    follows = (batch.users == users[:, None]) & (batch.rows["time"] < rows["time"][:, None])
    probes["live"] = (ages < LIVE_WITHIN) & ~follows.any(axis=1)

    if len(likes := probes["like"].nonzero()[0]):
        *lists, fallback = board.read([str(batch.user_ids[event]) for event in chosen[likes].tolist()])
        trending = model.trending(profiles.take(likes), CUTOFF, at)
        for n, (like, item) in enumerate(zip(likes, rows["item"][likes].tolist(), strict=True)):
            shown = json.loads(lists[n] or fallback or '{"items": []}')["items"][:CUTOFF]
            probes["rank"][like] = _rank(batch.item_ids[chosen[like]], [each["item_id"] for each in shown])
            probes["trending_rank"][like] = _rank(item, trending.items[n, : trending.sizes[n]].tolist())
    return probes


def _rank(item: object, ranked: list[object]) -> int:
    return ranked.index(item) + 1 if item in ranked else 0
