"""Errors whose message is meant for the person who runs the program."""

from collections.abc import Callable
from typing import Self

from pydantic import ValidationError

EXIT_NEEDS_OPERATOR = 2
"""The exit status after a `UserError`. `clustknn run` does not restart a service that ends with it."""

REASONS = ("json", "type", "user_id", "item_id", "rating", "timestamp", "title", "tags", "available", "limit")


class UserError(ValueError):
    """Something that the user can put right. The message is one line and names the cause."""

    @classmethod
    def of(cls, error: ValidationError, spell: Callable[[str], str] = str) -> Self:
        """Name the first field at fault. Its value is left out, since it may be a secret."""
        fault = error.errors()[0]
        cause = fault["msg"].removeprefix("Value error, ")
        return cls(f"{spell(str(fault['loc'][0]))}: {cause}" if fault["loc"] else cause)


class BadEvent(UserError):
    """An event that breaks a rule. `reason` is one of `REASONS`, usually the field at fault."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(reason, detail)
        self.reason = reason
        self.detail = detail

    def __str__(self) -> str:
        return f"{self.reason}: {self.detail}"
