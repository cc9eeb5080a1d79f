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
_RIVALS = 48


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
    votes = scorer.votes(int(item[0]))
    clusters = _largest_shares(np.arange(len(votes)), votes)
    if isinstance(scorer, ClassicScorer):
        return Explanation({"clusters": 1.0}, _rated_items(scorer, item), clusters)
    rivals = scorer.candidates(scorer.state.catalogue.withdrawn)[0]
    rivals = rivals[(rivals != UNKNOWN) & (rivals != item)]
    field = np.append(item, rivals[:: len(rivals) // _RIVALS + 1])
    return Explanation(_signals(scorer, field), _rated_items(scorer, field), clusters)


def _signals(scorer: Scorer, field: Positions) -> dict[Signal, float]:
    """`field` is the item and then its rivals."""
    table = scorer.features(field[None])[0]
    effects = scorer.fitted.weights[scorer.tastes.regimes[0]] * (table[:, :1] - table).mean(axis=1)
    sums = {signal: float(effects[columns].sum()) for signal, columns in ranker.COLUMNS.items()}
    total = sum(map(abs, sums.values())) or 1.0
    return {signal: effect / total for signal, effect in sums.items()}


def _rated_items(scorer: Scorer | ClassicScorer, field: Positions) -> list[tuple[int, float]]:
    """The item's lead as things are, less its lead with each recent rating's item made an unknown one."""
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
    scores = type(scorer)(scorer.state, variants, scorer.neighbours).scores(np.tile(field, (size + 1, 1)))
    leads = scores[:, 0] - (scores[:, 1:].mean(axis=1) if len(field) > 1 else 0)
    return _largest_shares(rows["item"], leads[0] - leads[1:])


def _largest_shares(names: Ints, amounts: Doubles) -> list[tuple[int, float]]:
    names, amounts = names[amounts > 0], amounts[amounts > 0]
    largest = np.lexsort((names, -amounts))[:_SHOWN]
    return list(zip(names[largest].tolist(), (amounts[largest] / amounts.sum()).tolist(), strict=True))
