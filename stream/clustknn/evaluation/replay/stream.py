"""A source laid out for replay: its events in order, which of them are scored, and what is known at each."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clustknn.datasets.table import RatingTable
from clustknn.errors import UserError
from clustknn.evaluation.errors import random_mae
from clustknn.evaluation.replay.order import in_time_order
from clustknn.model.live import VISIT_GAP

Positions = NDArray[np.int32]

WARM_UP = 0.2
FEWEST_SCORED, MOST_SCORED = 5_000, 25_000
"""Between these, a quarter of the events are scored by default. Asking costs far more than learning."""

UNTIMED_START = np.datetime64("2000-01-01", "ms")
"""Ratings that have no times are replayed one a second from here."""


class Events(NamedTuple):
    """Users and items are numbered from 0 as they first appear. Times are epoch milliseconds."""

    users: Positions
    items: Positions
    ratings: NDArray[np.float64]
    times: NDArray[np.int64]

    def take(self, rows: slice | NDArray[np.intp]) -> "Events":
        return Events(self.users[rows], self.items[rows], self.ratings[rows], self.times[rows])


class Visit(IntEnum):
    """How an event stands to its user's older ones: soon after one, after a gap, or with none."""

    MID_VISIT = 0
    RETURNING = 1
    FIRST_TIME = 2


class Question(NamedTuple):
    """All that a contender is told when it is asked: who, when, and that user's earlier events."""

    user: int
    time: int
    history: Events


class Stream:
    """`scored` holds the rows of the sample. It depends on the seed and the number of events alone."""

    def __init__(
        self, table: RatingTable, sample: int | None = None, seed: int = 0, limit: int | None = None
    ) -> None:
        self.table = table = in_time_order(table, seed, limit)
        if len(table) < 2:
            raise UserError(f"a replay needs at least 2 ratings, and has {len(table)}")
        times = UNTIMED_START + 1000 * np.arange(len(table)) if table.times is None else table.times
        self.events = Events(table.users, table.items, table.ratings, times.astype(np.int64))
        if self.events.times[0] == self.events.times[-1]:
            raise UserError("every rating has the same time, so none can be learnt before another is scored")

        self.random_mae = random_mae(table.ratings, table.scale)

        self.warm_up = max(1, int(WARM_UP * len(table)))
        sample = sample or min(max(FEWEST_SCORED, len(table) // 4), MOST_SCORED)
        lots = np.random.default_rng(seed).random(len(table) - self.warm_up)
        self.scored = self.warm_up + np.sort(np.argsort(lots)[:sample])

        self._by_user = np.argsort(table.users, kind="stable")
        self._user_starts = np.append(0, np.bincount(table.users).cumsum())
        self.visits = np.empty(len(table), np.int8)
        self.visits[self._by_user] = _visits(table.users[self._by_user], self.events.times[self._by_user])

    def __len__(self) -> int:
        return len(self.table)

    def known_at(self, row: int) -> int:
        """How many events are strictly older than this one. Those of its own millisecond stay hidden."""
        return int(self.events.times.searchsorted(self.events.times[row]))

    def question(self, row: int) -> Question:
        user = int(self.events.users[row])
        own = self._by_user[self._user_starts[user] : self._user_starts[user + 1]]
        history = self.events.take(own[: own.searchsorted(self.known_at(row))])
        return Question(user, int(self.events.times[row]), history)


def _visits(users: Positions, times: NDArray[np.int64]) -> NDArray[np.int8]:
    """The `Visit` of each event, given user by user. One user's events of one millisecond are all alike."""
    first, gaps = np.diff(users, prepend=-1) != 0, np.diff(times, prepend=0)
    visits = np.select([first, gaps < VISIT_GAP], [Visit.FIRST_TIME, Visit.MID_VISIT], Visit.RETURNING)
    moments = first | (gaps != 0)
    return np.asarray(visits[moments][moments.cumsum() - 1], np.int8)
