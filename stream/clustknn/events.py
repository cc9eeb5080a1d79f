"""The four kinds of event: their JSON form, and the checks that every event passes."""

from typing import Annotated, Any, Literal, NamedTuple, NotRequired

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError, with_config
from typing_extensions import TypedDict

from clustknn import limits
from clustknn.errors import BadEvent
from clustknn.ids import checked_id
from clustknn.model.profiles import FORGOTTEN, UNRATED
from clustknn.scale import MILLI, Scale
from clustknn.times import SECONDS_BELOW, checked_time, to_millis

UserEvent = tuple[str, str | None, int, int]
"""User id, item id (none in a `forget`), thousandths or a marker, and time. A bare tuple is the cheapest."""


class ItemEvent(NamedTuple):
    """`None` stands for a field that the event leaves as it is."""

    item_id: str
    time: int
    title: str | None = None
    tags: list[str] | None = None
    available: bool | None = None


Event = UserEvent | ItemEvent

_Id = Annotated[
    Annotated[str, Field(min_length=1, max_length=limits.ID_BYTES)] | int,
    Field(union_mode="left_to_right", description=f"At most {limits.ID_BYTES} bytes. 1 and '1' are one id."),
]
_Timestamp = Annotated[
    int | float | str | None,
    Field(
        union_mode="left_to_right",
        description="Epoch seconds, epoch milliseconds or RFC 3339. By default, the Kafka record's time.",
    ),
]
_Title = Annotated[str, Field(max_length=limits.TITLE_CHARACTERS)]
_Tag = Annotated[str, Field(min_length=1, max_length=limits.TAG_CHARACTERS)]
_strict = with_config(ConfigDict(strict=True, allow_inf_nan=False))


@_strict
class Rating(TypedDict):
    """Sets a user's rating of an item."""

    type: NotRequired[Literal["rating"]]
    user_id: _Id
    item_id: _Id
    rating: float
    timestamp: NotRequired[_Timestamp]


@_strict
class Unrate(TypedDict):
    """Removes a user's rating of an item."""

    type: Literal["unrate"]
    user_id: _Id
    item_id: _Id
    timestamp: NotRequired[_Timestamp]


@_strict
class Forget(TypedDict):
    """Erases everything that a user did up to this time."""

    type: Literal["forget"]
    user_id: _Id
    timestamp: NotRequired[_Timestamp]


@_strict
class Item(TypedDict):
    """Describes an item. The newest value wins, field by field."""

    type: Literal["item"]
    item_id: _Id
    title: NotRequired[_Title | None]
    tags: NotRequired[Annotated[list[_Tag], Field(max_length=limits.TAGS_PER_ITEM, fail_fast=True)] | None]
    available: NotRequired[bool | None]
    timestamp: NotRequired[_Timestamp]


_SURELY_SHORT = limits.ID_BYTES // 4
"""Text of this length is within the limit in any script, which spares most ids the full check."""

_RATING = TypeAdapter(Rating).validator
_OTHER: Any = TypeAdapter(Annotated[Unrate | Forget | Item, Field(discriminator="type")]).validator


def json_schema() -> dict[str, Any]:
    schema = TypeAdapter(Rating | Unrate | Forget | Item).json_schema()
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "clustknn event", **schema}


def parse(message: bytes | None, scale: Scale, record_time: int, clock: int) -> Event:
    """Read one message, or raise `BadEvent`."""
    if not message:
        raise BadEvent("json", "the message is empty")
    if len(message) > limits.MESSAGE_BYTES:
        raise BadEvent("limit", f"the message is over {limits.MESSAGE_BYTES:,} bytes")
    try:
        fields = _RATING.validate_json(message)
    except ValidationError as error:
        return _parse_other(message, error, record_time, clock)
    user_id, item_id = str(fields["user_id"]), str(fields["item_id"])
    if len(user_id) + len(item_id) > _SURELY_SHORT:
        user_id, item_id = checked_id(user_id, "user_id"), checked_id(item_id, "item_id")
    return (
        user_id,
        item_id,
        thousandths(fields["rating"], scale),
        _time(fields.get("timestamp"), record_time, clock),
    )


def item_event(fields: dict[str, Any], time: int) -> ItemEvent:
    """Check an `item` event that comes from Python."""
    try:
        return _item_event(_OTHER.validate_python({"type": "item", **fields}), time)
    except ValidationError as error:
        raise _bad_event(error, depth=1) from None


def thousandths(rating: float, scale: Scale) -> int:
    if not scale.low - 0.0005 < rating < scale.high + 0.0005:
        raise BadEvent("rating", f"{str(rating).removesuffix('.0')[:24]} is off the scale {scale}")
    return round(rating * MILLI)


def _parse_other(message: bytes, as_rating: ValidationError, record_time: int, clock: int) -> Event:
    if as_rating.errors()[0]["loc"] != ("type",):
        raise _bad_event(as_rating, depth=0) from None
    try:
        fields = _OTHER.validate_json(message)
    except ValidationError as error:
        if not error.errors()[0]["loc"]:
            raise BadEvent("type", "must be rating, unrate, forget or item") from None
        raise _bad_event(error, depth=1) from None
    time = _time(fields.get("timestamp"), record_time, clock)
    if fields["type"] == "item":
        return _item_event(fields, time)
    if fields["type"] == "forget":
        return checked_id(fields["user_id"], "user_id"), None, FORGOTTEN, time
    return checked_id(fields["user_id"], "user_id"), checked_id(fields["item_id"], "item_id"), UNRATED, time


def _item_event(fields: Item, time: int) -> ItemEvent:
    item_id = checked_id(fields["item_id"], "item_id")
    return ItemEvent(item_id, time, fields.get("title"), fields.get("tags"), fields.get("available"))


def _time(value: float | str | None, record_time: int, clock: int) -> int:
    if type(value) is int:
        return checked_time(value * 1000 if value < SECONDS_BELOW else value, clock)
    return checked_time(record_time if value is None else to_millis(value), clock)


def _bad_event(error: ValidationError, depth: int) -> BadEvent:
    fault = error.errors()[0]
    field = str(fault["loc"][depth]) if len(fault["loc"]) > depth else "json"
    return BadEvent(field, fault["msg"])
