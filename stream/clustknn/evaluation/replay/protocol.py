"""The stream protocol: every contender learns the same events and is asked the same questions."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from clustknn.evaluation.replay.stream import Events, Positions, Question, Stream
from clustknn.progress import OnProgress

LIST_SIZE = 10
NO_ITEM = -1
"""Fills a list that is too short."""

LARGEST_BATCH = 100_000


class Contender(Protocol):
    """Answers by the name of a method, so that methods can share what they learn. By default it has none."""

    def learn(self, events: Events) -> None: ...

    def predict(self, question: Question, item: int) -> Mapping[str, float]:
        return {}

    def rank(self, question: Question) -> Mapping[str, Positions]:
        """At most `LIST_SIZE` items that the user has not rated, best first."""
        return {}


@dataclass(frozen=True)
class Answers:
    """`predictions` has an entry for each scored event, `lists` a row for each that is `liked`."""

    scored: Events
    visits: NDArray[np.int8]
    liked: NDArray[np.bool_]
    predictions: Mapping[str, NDArray[np.float64]]
    lists: Mapping[str, Positions]

    def found(self, method: str) -> NDArray[np.bool_]:
        """For each like and each place in its list, whether the liked item stands there."""
        return np.equal(self.lists[method], self.scored.items[self.liked, None])


def ask(stream: Stream, contenders: Sequence[Contender], progress: OnProgress | None = None) -> Answers:
    """Teach the contenders all that is older than each scored event, and then ask them about it."""
    scored = stream.events.take(stream.scored)
    liked = scored.ratings >= stream.table.scale.like
    like_numbers = liked.cumsum() - 1
    predictions = defaultdict[str, NDArray[np.float64]](lambda: np.full(len(liked), np.nan))
    lists = defaultdict[str, Positions](lambda: np.full((liked.sum(), LIST_SIZE), NO_ITEM, np.int32))
    learnt = 0

    for number, row in enumerate(stream.scored.tolist()):
        known = stream.known_at(row)
        while learnt < known:
            batch = stream.events.take(slice(learnt, min(known, learnt + LARGEST_BATCH)))
            for contender in contenders:
                contender.learn(batch)
            learnt += len(batch.times)
            if progress:
                progress(learnt, len(stream))

        question = stream.question(row)
        for contender in contenders:
            for method, rating in contender.predict(question, int(scored.items[number])).items():
                predictions[method][number] = rating
            if liked[number]:
                for method, items in contender.rank(question).items():
                    lists[method][like_numbers[number], : len(items)] = items

    return Answers(scored, stream.visits[stream.scored], liked, dict(predictions), dict(lists))
