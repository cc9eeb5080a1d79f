"""Lists as people get them: with ids in place of keys, and as the JSON that Redis and the API serve."""

import gc
from collections.abc import Iterable
from itertools import repeat
from typing import Any, NamedTuple

from clustknn.engine.catalogue import Catalogue
from clustknn.model.live import Lists


class Recommendation(NamedTuple):
    item_id: str
    score: float
    """Orders the list: higher is likelier to be the next item that the user likes."""
    predicted_rating: float


def recommendations(lists: Lists, catalogue: Catalogue) -> list[list[Recommendation]]:
    # All lists in one pass, with no Python call for each item. An unused cell has no id and is cut off.
    ids = map(catalogue.ids.get, lists.items.ravel().tolist())
    fields = zip(ids, lists.scores.ravel().tolist(), lists.predicted.ravel().tolist(), strict=True)
    width = lists.items.shape[1]
    # So many new tuples would set off searches of the whole heap for cycles, and they can be in none.
    # Only a thread that will turn the collector on again may turn it off, or two could leave it off for good.
    if enabled := gc.isenabled():
        gc.disable()
    try:
        cells: list[Any] = list(map(tuple.__new__, repeat(Recommendation), fields))
        return [cells[user * width : user * width + size] for user, size in enumerate(lists.sizes.tolist())]
    finally:
        if enabled:
            gc.enable()


def rounded(lists: Lists) -> Lists:
    """Shorter numbers, for JSON."""
    return lists._replace(scores=lists.scores.round(7), predicted=lists.predicted.round(3))


def document(items: Iterable[Recommendation], snapshot: int, updated_at: str) -> dict[str, Any]:
    listed = [{"item_id": item, "score": score, "predicted_rating": rating} for item, score, rating in items]
    return {"items": listed, "snapshot": snapshot, "updated_at": updated_at}
