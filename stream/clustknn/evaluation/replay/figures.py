"""From the answers to accuracy figures."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from clustknn.evaluation.errors import rating_errors
from clustknn.evaluation.replay.protocol import LIST_SIZE, Answers
from clustknn.evaluation.replay.stream import Stream, Visit

ALL = "all"
GAINS = 1 / np.log2(np.arange(LIST_SIZE) + 2)
"""With one relevant item, nDCG is 1 / log2(1 + its rank), and 0 where it is not listed."""


@dataclass(frozen=True)
class Figures:
    """One method on some events. `None` where there are no such events, or it gives no such answers."""

    mae: float | None = None
    rmse: float | None = None
    nmae: float | None = None
    hit_rate: float | None = None
    ndcg: float | None = None


@dataclass(frozen=True)
class Group:
    """Every method on the same scored events."""

    scored: int
    likes: int
    methods: dict[str, Figures]


def by_visit(stream: Stream, answers: Answers) -> dict[str, Group]:
    """The figures on all scored events, and for each kind of visit."""
    parts = {visit.name.lower(): answers.visits == visit for visit in Visit}
    parts = {ALL: np.ones_like(answers.liked), **parts}
    return {name: measure(stream, answers, chosen) for name, chosen in parts.items()}


def by_period(stream: Stream, answers: Answers, periods: int) -> list[Group]:
    """The figures on successive equal shares of the scored events."""
    period = np.arange(len(stream.scored)) * periods // len(stream.scored)
    return [measure(stream, answers, period == each) for each in range(periods)]


def measure(stream: Stream, answers: Answers, chosen: NDArray[np.bool_]) -> Group:
    """The figures on the chosen ones of the scored events."""
    likes = chosen[answers.liked]
    methods = {}
    for method in {**answers.predictions, **answers.lists}:
        values: dict[str, float] = {}
        if method in answers.predictions and chosen.any():
            actual, predicted = answers.scored.ratings[chosen], answers.predictions[method][chosen]
            values |= rating_errors(actual, predicted, stream.random_mae)._asdict()
        if method in answers.lists and likes.any():
            shares = answers.found(method)[likes].mean(axis=0)
            values |= {"hit_rate": float(shares.sum()), "ndcg": float(shares @ GAINS)}
        methods[method] = Figures(**values)
    return Group(int(chosen.sum()), int(likes.sum()), methods)
