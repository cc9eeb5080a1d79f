"""`Advisor`'s answers as the API gives them, each from one look at the live model."""

from typing import Any

from clustknn import times
from clustknn.engine import insight
from clustknn.engine.advisor import Advisor
from clustknn.engine.question import Question, Ratings, one_key
from clustknn.errors import BadEvent
from clustknn.ids import key_of, keys_of
from clustknn_services.api.shapes import MOST_EXCLUDED, Page

Document = dict[str, Any]

SEGMENTS_KEPT = 10_000
"""Milliseconds."""


class Answers(Advisor):
    _segments: tuple[tuple[int, ...], Document] | None = None

    def catch_up(self) -> None:
        self._follower.catch_up()

    def user_list(self, user: str, page: Page) -> Document:
        with self._lock:
            return self._list(self._about(one_key(user, "user_id")), page)

    def visitor_list(self, ratings: Ratings, page: Page) -> Document:
        with self._lock:
            question = self._about_visitor(ratings)
            known = question.knows(keys_of(ratings))
            unknown = [item for item, is_known in zip(ratings, known, strict=True) if not is_known]
            return {**self._list(question, page), "unknown_items": unknown}

    def similar_list(self, item: str, page: Page) -> Document:
        with self._lock:
            return self._list(self._about_visitor(self._liking(item)), page)

    def prediction(self, user: str, item: str) -> Document:
        with self._lock:
            return self._pair(self._about(one_key(user, "user_id")), user, item)

    def explanation(self, user: str, item: str) -> Document:
        with self._lock:
            question = self._about(one_key(user, "user_id"))
            pair = self._pair(question, user, item)
            return vars(insight.explanation(question, item)) | pair

    def segment_list(self) -> Document:
        """Kept for a few seconds, since it takes as long as dozens of lists, and those wait meanwhile."""
        with self._lock:
            follower = self._current()
            edition = follower.snapshot_id, follower.withdrawals, times.now() // SEGMENTS_KEPT
            if self._segments is None or self._segments[0] != edition:
                self._segments = edition, {"segments": insight.segments(follower)} | self._stamp()
            return self._segments[1]

    def _model_time(self) -> int:
        return self._follower.running_time(times.now())

    def _list(self, question: Question, page: Page) -> Document:
        [found] = question.lists(page.n, page.offset, page.tag, self._excluded(page.exclude))
        items = [
            {"item_id": item, "score": round(score, 7), "predicted_rating": round(rating, 3)}
            for item, score, rating in found
        ]
        return {"items": items} | self._basis(question)

    def _pair(self, question: Question, user: str, item: str) -> Document:
        predicted = round(question.prediction(item), 3)
        return {"user_id": user, "item_id": item, "predicted_rating": predicted} | self._basis(question, item)

    def _excluded(self, values: list[str]) -> list[str]:
        """Commas separate ids, but for a value that is itself the id of an item."""
        ids = self._follower.catalogue.ids
        parts = ([value] if key_of(value) in ids else value.split(",") for value in values)
        excluded = [item for part in parts for item in part if item]
        if len(excluded) > MOST_EXCLUDED:
            raise BadEvent("exclude", f"may name at most {MOST_EXCLUDED:,} items")
        return excluded

    def _basis(self, question: Question, item: str | None = None) -> Document:
        reason = question.fallback(item)
        return {"fallback": reason is not None, "fallback_reason": reason} | self._stamp()

    def _stamp(self) -> Document:
        return {"snapshot": self._follower.snapshot_number, "updated_at": times.rfc3339(times.now())}
