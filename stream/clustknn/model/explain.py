"""Why an item scores as it does for a user, worked out by the code that scores it."""

from typing import NamedTuple

import numpy as np

from clustknn.model import ranker
from clustknn.model.arrays import Doubles, Ints, Positions
from clustknn.model.index import UNKNOWN
from clustknn.model.predictor import RECALLED
from clustknn.model.scoring import ClassicScorer, Scorer
from clustknn.settings import Signal

_SHOWN = 10


class Explanation(NamedTuple):
    signals: dict[Signal, float]
    """How far each signal lifts the item above the user's average candidate, or holds it below. The
    shares' sizes add up to 1, unless nothing sets the item apart."""
    items: list[tuple[int, float]]
    """The keys of the user's rated items that raise the score most, each with its share of all such rises."""
    clusters: list[tuple[int, float]]
    """The user's nearest clusters that have rated the item, each with its share of their weighted votes."""


def explain(scorer: Scorer | ClassicScorer, key: int) -> Explanation:
    item = scorer.state.tally.items.find(np.array([key]))
    signals: dict[Signal, float] = _signals(scorer, item) if isinstance(scorer, Scorer) else {"clusters": 1.0}
    votes = scorer.votes(int(item[0]))
    return Explanation(signals, _rated_items(scorer, item), _largest_shares(np.arange(len(votes)), votes))


def _signals(scorer: Scorer, item: Positions) -> dict[Signal, float]:
    rivals = scorer.candidates(scorer.state.catalogue.withdrawn)[0]
    table = scorer.features(np.append(item, rivals[(rivals != UNKNOWN) & (rivals != item)])[None])[0]
    effects = scorer.fitted.weights[scorer.tastes.regimes[0]] * (table[:, :1] - table).mean(axis=1)
    sums = {signal: float(effects[columns].sum()) for signal, columns in ranker.COLUMNS.items()}
    total = sum(map(abs, sums.values())) or 1.0
    return {signal: effect / total for signal, effect in sums.items()}


def _rated_items(scorer: Scorer | ClassicScorer, item: Positions) -> list[tuple[int, float]]:
    """Score the item once as things are, and once with each recent rating's item made an unknown one."""
    histories = scorer.histories
    recent = slice(max(histories.first[0], histories.last[0] - RECALLED), histories.last[0])
    rows, size = histories.rows[recent], recent.stop - recent.start
    items = np.tile(histories.items[recent], (size + 1, 1))
    np.fill_diagonal(items[1:], UNKNOWN)
    first = np.arange(size + 1) * size
    variants = histories._replace(
        rows=np.tile(rows, size + 1),
        items=items.ravel(),
        first=first,
        last=first + size,
        at=histories.at.repeat(size + 1),
        members=histories.members.repeat(size + 1),
    )
    scores = type(scorer)(scorer.state, variants, scorer.neighbours).scores(np.tile(item, (size + 1, 1)))[
        :, 0
    ]
    return _largest_shares(rows["item"], scores[0] - scores[1:])


def _largest_shares(names: Ints, amounts: Doubles) -> list[tuple[int, float]]:
    names, amounts = names[amounts > 0], amounts[amounts > 0]
    largest = np.lexsort((names, -amounts))[:_SHOWN]
    return list(zip(names[largest].tolist(), (amounts[largest] / amounts.sum()).tolist(), strict=True))
