"""The range that ratings are given on."""

from typing import NamedTuple

MILLI = 1000
"""Ratings are stored in thousandths, so that their sums are exact integers."""

LARGEST_RATING = 1_000_000


class Scale(NamedTuple):
    low: float
    high: float

    @property
    def span(self) -> float:
        return self.high - self.low

    @property
    def like(self) -> float:
        """The lowest rating that counts as a like: three quarters of the way up, so 4 of 1 to 5."""
        return round(self.low + 0.75 * self.span, 3)

    def __str__(self) -> str:
        return f"{self.low:.10g},{self.high:.10g}"
