"""What a shop could do with no recommender. Any method worth running must beat these."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clustknn.evaluation.replay.protocol import LIST_SIZE, NO_ITEM, Answers, Contender
from clustknn.evaluation.replay.stream import Events, Positions, Question, Stream, Visit
from clustknn.model.kernel import kernel

POPULARITY, TRENDING, ITEM_MEAN, OVERALL_MEAN = "popularity", "trending", "item mean", "overall mean"

HOUR = 3_600_000
PRIOR_RATINGS = 5


class Trend(NamedTuple):
    """A count of likes or of ratings. Its half-life is in hours, or in events, which suit a changing pace."""

    counted: str
    half_life: float
    unit: str


TRENDS = {
    f"{TRENDING}, on {counted}, half-life {half_life:,} {unit}": Trend(counted, half_life, unit)
    for counted in ("likes", "ratings")
    for unit, powers in (("hours", range(6, -1, -1)), ("events", range(8, 2, -1)))
    for half_life in (4**power for power in powers)
}


class Means(Contender):
    """The mean of all ratings, and the item's own mean, shrunk towards it as if by five more ratings."""

    def __init__(self, stream: Stream) -> None:
        self.sums, self.counts = np.zeros((2, len(stream.table.item_ids)))
        self.middle = sum(stream.table.scale) / 2
        self.total, self.learnt = 0.0, 0

    def learn(self, events: Events) -> None:
        np.add.at(self.sums, events.items, events.ratings)
        np.add.at(self.counts, events.items, 1.0)
        self.total += events.ratings.sum()
        self.learnt += len(events.ratings)

    def predict(self, question: Question, item: int) -> Mapping[str, float]:
        mean = self.total / self.learnt if self.learnt else self.middle
        own = (self.sums[item] + PRIOR_RATINGS * mean) / (self.counts[item] + PRIOR_RATINGS)
        return {ITEM_MEAN: own, OVERALL_MEAN: mean}


class Counts(Contender):
    """Items by all their likes so far, which is popularity, and by each of `TRENDS`.

    A score is log Σ 2^(time / half-life), which ranks as the decayed count does and never needs decaying.
    """

    def __init__(self, stream: Stream) -> None:
        self.methods = {POPULARITY: Trend("likes", math.inf, "events"), **TRENDS}
        counted, half_lives, units = map(np.array, zip(*self.methods.values(), strict=True))
        self.lowest = np.where(counted == "likes", stream.table.scale.like, -np.inf)
        self.rates = np.stack([(units == "hours") / HOUR, units == "events"]) * math.log(2) / half_lives
        self.scores = np.full((len(self.methods), len(stream.table.item_ids)), -np.inf)
        self.learnt = 0

    def learn(self, events: Events) -> None:
        _count(self.scores, self.lowest, self.rates, events.items, events.ratings, events.times, self.learnt)
        self.learnt += len(events.items)

    def rank(self, question: Question) -> Mapping[str, Positions]:
        return dict(zip(self.methods, best_unrated(self.scores, question.history.items), strict=True))


def with_one_trending(answers: Answers) -> Answers:
    """Answer each like with the trend that had most hits on older likes of the same kind of visit.

    So trending is tuned to the source and to the visitor, as our own weights are, and sees no future.
    """
    if not answers.liked.any():
        return answers
    hits = np.array([answers.found(method).any(axis=1) for method in TRENDS])
    visits, times = answers.visits[answers.liked], answers.scored.times[answers.liked]
    leaders = np.zeros(len(times), np.intp)
    for visit in Visit:
        likes = np.flatnonzero(visits == visit)
        hits_so_far = np.pad(hits[:, likes].cumsum(axis=1), ((0, 0), (1, 0)))
        leaders[likes] = hits_so_far[:, times[likes].searchsorted(times[likes])].argmax(axis=0)
    trending = np.choose(leaders[:, None], [answers.lists[method] for method in TRENDS])
    others = {method: lists for method, lists in answers.lists.items() if method not in TRENDS}
    return replace(answers, lists={**others, TRENDING: trending})


@kernel
def _count(
    scores: NDArray[np.float64],
    lowest: NDArray[np.float64],
    rates: NDArray[np.float64],
    items: Positions,
    ratings: NDArray[np.float64],
    times: NDArray[np.int64],
    learnt: int,
) -> None:
    for row in range(len(scores)):
        per_millisecond, per_event = rates[0, row], rates[1, row]
        for event in range(len(items)):
            if ratings[event] >= lowest[row]:
                weight = per_millisecond * times[event] + per_event * (learnt + event)
                scores[row, items[event]] = np.logaddexp(scores[row, items[event]], weight)


@kernel
def best_unrated(scores: NDArray[np.float64], rated: Positions) -> Positions:
    """For each row of scores, the list of the best items not rated. One at minus infinity is never listed."""
    excluded = np.zeros(scores.shape[1], np.bool_)
    for item in rated:
        excluded[item] = True
    lists = np.full((len(scores), LIST_SIZE), NO_ITEM, np.int32)
    for row in range(len(scores)):
        best = np.full(LIST_SIZE, -np.inf)
        for item, score in enumerate(scores[row]):
            if score > best[-1] and not excluded[item]:
                place = LIST_SIZE - 1
                while place and score > best[place - 1]:
                    best[place], lists[row, place] = best[place - 1], lists[row, place - 1]
                    place -= 1
                best[place], lists[row, place] = score, item
    return lists
