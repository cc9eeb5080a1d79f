"""Why an item scores as it does for a user, worked out by the code that scores it."""

from typing import NamedTuple

import numpy as np

from clustknn.model import ranker
from clustknn.model.arrays import Doubles, Flags, Ints, Positions
from clustknn.model.candidates import CANDIDATES
from clustknn.model.histories import Histories
from clustknn.model.index import UNKNOWN
from clustknn.model.predictor import RECALLED
from clustknn.model.scorers import ClassicScorer, Scorer
from clustknn.model.scoring import Reading, candidates_for, features_of
from clustknn.model.tables import Tables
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


def explain(scorer: Scorer, histories: Histories, key: int, withdrawn: Flags) -> Explanation:
    item = scorer.tally.items.find(np.array([key]))
    votes = scorer.votes(histories, int(item[0]))
    clusters = _largest_shares(np.arange(len(votes)), votes)
    if isinstance(scorer, ClassicScorer):
        return Explanation({"clusters": 1.0}, _rated_items(scorer, histories, item), clusters)
    reading = scorer.read(histories)
    rivals = candidates_for(scorer.tables, reading, histories, withdrawn, CANDIDATES)[0]
    rivals = rivals[(rivals != UNKNOWN) & (rivals != item)]
    field = np.append(item, rivals[:: len(rivals) // _RIVALS + 1])
    return Explanation(
        _signals(scorer.tables, reading, field), _rated_items(scorer, histories, field), clusters
    )


def _signals(tables: Tables, reading: Reading, field: Positions) -> dict[Signal, float]:
    """`field` is the item and then its rivals."""
    table = features_of(tables, reading, field[None])[0]
    effects = tables.fitted.weights[reading.tastes.regimes[0]] * (table[:, :1] - table).mean(axis=1)
    sums = {signal: float(effects[columns].sum()) for signal, columns in ranker.COLUMNS.items()}
    total = sum(map(abs, sums.values())) or 1.0
    return {signal: effect / total for signal, effect in sums.items()}


def _rated_items(scorer: Scorer, histories: Histories, field: Positions) -> list[tuple[int, float]]:
    """The item's lead as things are, less its lead with each recent rating's item made an unknown one."""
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
    scores = scorer.scores(variants, np.tile(field, (size + 1, 1)))
    leads = scores[:, 0] - (scores[:, 1:].mean(axis=1) if len(field) > 1 else 0)
    return _largest_shares(rows["item"], leads[0] - leads[1:])


def _largest_shares(names: Ints, amounts: Doubles) -> list[tuple[int, float]]:
    names, amounts = names[amounts > 0], amounts[amounts > 0]
    largest = np.lexsort((names, -amounts))[:_SHOWN]
    return list(zip(names[largest].tolist(), (amounts[largest] / amounts.sum()).tolist(), strict=True))
