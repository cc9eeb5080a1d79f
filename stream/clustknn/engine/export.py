"""Writing the current ratings as CSV."""

import csv
import io
import re

import numpy as np

from clustknn.engine import scan
from clustknn.files import FilePath, replacing
from clustknn.progress import OnProgress
from clustknn.scale import MILLI
from clustknn.store.base import Store

_FORMULA = re.compile(r"(?!-\d+\Z)'*[=+\-@\t\r]")


def export(store: Store, path: FilePath, progress: OnProgress | None = None) -> int:
    """Returns the number of ratings written."""
    item_ids: dict[int, str] = {}
    written, confirm = 0, scan.watch(store)
    with replacing(path) as file:
        text = io.TextIOWrapper(file, encoding="utf-8", newline="")
        writer = csv.writer(text)
        writer.writerow(["user_id", "item_id", "rating", "timestamp"])
        for profiles, stored in scan.pages(store, store.users(), progress):
            rated = profiles.rated()
            items = rated.rows["item"].tolist()
            if not item_ids.keys() >= set(items):
                item_ids = {item: _as_text(item_id) for item, item_id in scan.catalogue(store).ids.items()}
            users = np.array([_as_text(user_id or "") for user_id in stored.ids], object).repeat(rated.sizes)
            moments = np.datetime_as_string(rated.rows["time"].astype("datetime64[ms]"), timezone="UTC")
            ratings = (rated.rows["rating"] / MILLI).tolist()
            writer.writerows(zip(users, map(item_ids.get, items), ratings, moments.tolist(), strict=True))
            written += len(items)
        text.detach()
        confirm()
    return written


def _as_text(value: str) -> str:
    """An apostrophe keeps a spreadsheet from running an id as a formula. Our reader takes it off again."""
    return f"'{value}" if _FORMULA.match(value) else value
