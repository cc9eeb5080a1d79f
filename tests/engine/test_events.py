import json

import jsonschema
import pytest

from clustknn import limits
from clustknn.errors import REASONS, BadEvent
from clustknn.events import ItemEvent, json_schema, parse
from clustknn.model.profiles import FORGOTTEN, UNRATED
from clustknn.scale import Scale

RECORD_TIME, CLOCK = 1_700_000_000_123, 1_700_000_100_000
GOOD = {"user_id": "u", "item_id": "i", "rating": 4}


def read(message):
    message = json.dumps(message).encode() if isinstance(message, dict) else message
    return parse(message, Scale(1, 5), RECORD_TIME, CLOCK)


ACCEPTED = [
    (GOOD, ("u", "i", 4000, RECORD_TIME)),
    (GOOD | {"type": "rating", "timestamp": None, "other": [1]}, ("u", "i", 4000, RECORD_TIME)),
    (GOOD | {"user_id": 1, "item_id": "01", "rating": 3.3333}, ("1", "01", 3333, RECORD_TIME)),
    (GOOD | {"user_id": "é" * 128}, ("é" * 128, "i", 4000, RECORD_TIME)),
    (GOOD | {"timestamp": 978300760}, ("u", "i", 4000, 978300760000)),
    (GOOD | {"timestamp": 978300760.001}, ("u", "i", 4000, 978300760001)),
    (GOOD | {"timestamp": 978300760123}, ("u", "i", 4000, 978300760123)),
    (GOOD | {"timestamp": "2000-12-31T23:12:40.123456+01:00"}, ("u", "i", 4000, 978300760123)),
    (GOOD | {"timestamp": CLOCK + 3_600_000}, ("u", "i", 4000, CLOCK + 3_600_000)),
    ({"type": "unrate", "user_id": 1, "item_id": 2}, ("1", "2", UNRATED, RECORD_TIME)),
    ({"type": "forget", "user_id": 1, "timestamp": 5}, ("1", None, FORGOTTEN, 5000)),
    ({"type": "item", "item_id": 2, "tags": ["a"], "title": None}, ItemEvent("2", RECORD_TIME, tags=["a"])),
]


@pytest.mark.parametrize(("message", "event"), ACCEPTED)
def test_a_good_message_is_read_and_passes_the_schema(message, event):
    assert read(message) == event
    jsonschema.validate(message, json_schema())


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        *((text, "json") for text in (None, b"", b"{", b"[]", b"null", b"\xff", b'{"a":1},{"a":2}')),
        (b'{"user_id":1,"item_id":1,"rating":4,"x":' + b"[" * 5000 + b"]" * 5000 + b"}", "json"),
        (b'{"user_id":"\\ud800","item_id":1,"rating":4}', "json"),
        (GOOD | {"padding": "x" * limits.MESSAGE_BYTES}, "limit"),
        *((GOOD | {"type": kind}, "type") for kind in ("click", 3, None, [], "Rating")),
        *((GOOD | {"user_id": bad}, "user_id") for bad in ("", None, True, 1.0, [], "é" * 129, 10**300)),
        ({"user_id": "u", "rating": 4}, "item_id"),
        ({"type": "unrate", "user_id": "u"}, "item_id"),
        ({"type": "forget"}, "user_id"),
        *((GOOD | {"rating": bad}, "rating") for bad in (True, None, "4", 0, 5.001, 1e308, 10**400)),
        *((GOOD | {"rating": float(bad)}, "rating") for bad in ("nan", "inf")),
        *(
            (GOOD | {"timestamp": bad}, "timestamp")
            for bad in (0, -5, 0.0001, True, CLOCK + 3_600_001, 1e300)
        ),
        *(
            (GOOD | {"timestamp": bad}, "timestamp")
            for bad in ("", "2001-01-01T10:00:00", "0001-01-01T00:00Z")
        ),
        ({"type": "item", "item_id": 1, "tags": "drama"}, "tags"),
        ({"type": "item", "item_id": 1, "tags": ["a"] * (limits.TAGS_PER_ITEM + 1)}, "tags"),
        ({"type": "item", "item_id": 1, "title": "x" * (limits.TITLE_CHARACTERS + 1)}, "title"),
        ({"type": "item", "item_id": 1, "available": "no"}, "available"),
    ],
    ids=lambda value: str(value)[-40:],
)
def test_a_bad_message_is_refused_with_its_reason(message, reason):
    with pytest.raises(BadEvent) as caught:
        read(message)
    assert caught.value.reason == reason
    assert reason in REASONS


def test_nesting_is_refused_just_past_the_stated_limit():
    def nested(depth):
        return json.dumps(GOOD | {"x": "@"}).replace('"@"', "[" * depth + "]" * depth).encode()

    assert read(nested(limits.NESTING))
    with pytest.raises(BadEvent, match="recursion limit"):
        read(nested(limits.NESTING + 1))


def test_a_record_time_is_held_to_the_same_rules():
    with pytest.raises(BadEvent, match="timestamp"):
        parse(json.dumps(GOOD).encode(), Scale(1, 5), -1, CLOCK)


def test_the_schema_refuses_a_message_with_no_rating():
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"user_id": 1, "item_id": 2}, json_schema())
