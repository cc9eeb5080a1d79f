"""What a user may tell the reader. Everything is optional: a file that leaves no doubt needs none of it."""

import codecs
from typing import Annotated, Any, Literal, get_args
from zoneinfo import available_timezones

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator

from clustknn.settings import CheckedScale

Role = Literal["user", "item", "rating", "time", "title", "tags", "available"]


def _split_columns(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    pairs = [pair.partition("=") for pair in value.split(",")]
    columns = {role.strip().lower(): column.strip() for role, equals, column in pairs if equals}
    if len(columns) < len(pairs) or not columns.keys() <= set(get_args(Role)):
        roles = ", ".join(get_args(Role))
        raise ValueError(f"give ROLE=COLUMN pairs, such as user=Customer,item=2; the roles are {roles}")
    return columns


def _split_list(value: Any) -> Any:
    return [part.strip() for part in value.split(",")] if isinstance(value, str) else value


class ReadOptions(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    columns: Annotated[dict[Role, str], BeforeValidator(_split_columns)] = Field(
        default_factory=dict,
        description="Which column is which, by name or number: user=Customer,item=2. time= means none.",
    )
    delimiter: str | None = Field(None, description="What separates columns: a character, tab, space or ::.")
    header: bool | None = Field(None, description="Whether the first row names the columns.")
    skip_lines: int | None = Field(None, ge=0, description="How many lines stand above the table.")
    quotes: bool = Field(True, description="Whether a cell may be wrapped in double quotes (the default).")
    keep_spaces: bool | None = Field(None, description="Whether spaces around an id are part of it.")
    decimal: Literal["point", "comma"] | None = Field(None, description="The decimal mark: point or comma.")
    not_rated: Annotated[tuple[str, ...], BeforeValidator(_split_list)] = Field(
        default_factory=tuple,
        description="Values that stand for no rating, such as 99,n/a. Such rows are left out, and counted.",
    )
    date_format: str | None = Field(
        None, description="day-first, month-first, epoch, spreadsheet, or a pattern such as '%d.%m.%y %H:%M'."
    )
    timezone: str = Field("UTC", description="The zone of times that name none, such as Europe/Paris.")
    encoding: str | None = Field(None, description="The text encoding where it is not UTF-8, such as cp1252.")
    scale: CheckedScale | None = Field(
        None, description="The lowest and highest rating, such as 1,5. By default, the file's range."
    )

    @field_validator("delimiter")
    @classmethod
    def _spell_delimiter(cls, value: str | None) -> str | None:
        value = {"tab": "\t", "\\t": "\t", "space": " "}.get(value or "", value)
        if value not in (None, "::") and (len(value.encode()) != 1 or value in '"\r\n'):
            raise ValueError("give one ASCII character, tab, space or ::")
        return value

    @field_validator("date_format")
    @classmethod
    def _check_date_format(cls, value: str | None) -> str | None:
        if value not in (None, "day-first", "month-first", "epoch", "spreadsheet") and "%" not in value:
            raise ValueError("give day-first, month-first, epoch, spreadsheet, or a pattern such as %d.%m.%y")
        return value

    @field_validator("timezone")
    @classmethod
    def _check_timezone(cls, value: str) -> str:
        if value != "UTC" and value not in available_timezones():
            raise ValueError("give a zone's name, such as UTC or Europe/Paris")
        return value

    @field_validator("encoding")
    @classmethod
    def _check_encoding(cls, value: str | None) -> str | None:
        if value is None:
            return None
        try:
            "".encode(value)
        except LookupError:
            raise ValueError("give a text encoding, such as utf-8, cp1252 or utf-16") from None
        return codecs.lookup(value).name


DEFAULTS = ReadOptions()
