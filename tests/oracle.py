"""What a stream of events should leave behind, worked out with plain dictionaries."""

import csv
from datetime import datetime


class Oracle:
    """Takes events as dictionaries, with timestamps in milliseconds."""

    def __init__(self):
        self._latest = {}
        self._forgotten = {}

    def apply(self, event):
        user, time = str(event["user_id"]), event["timestamp"]
        if event.get("type") == "forget":
            self._forgotten[user] = max(time, self._forgotten.get(user, 0))
        elif time >= self._latest.get(pair := (user, str(event["item_id"])), (None, 0))[1]:
            self._latest[pair] = event.get("rating"), time

    def ratings(self):
        """(user, item): (rating, time)"""
        return {
            (user, item): (rating, time)
            for (user, item), (rating, time) in self._latest.items()
            if rating is not None and time > self._forgotten.get(user, 0)
        }


def read_export(path):
    """A file from `clustknn export`, in the form of `Oracle.ratings`."""
    with path.open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    found = {
        (row["user_id"], row["item_id"]): (
            float(row["rating"]),
            round(datetime.fromisoformat(row["timestamp"]).timestamp() * 1000),
        )
        for row in rows
    }
    assert len(found) == len(rows), "a pair is there twice"
    return found
