"""Sending dead letters again, once they pass."""

import json
from collections.abc import Mapping
from typing import NamedTuple

from clustknn import times
from clustknn.errors import BadEvent
from clustknn.events import parse
from clustknn.store.redis.store import RedisStore
from clustknn_services.kafka.broker import Broker
from clustknn_services.kafka.dead_letters import Letter, letters
from clustknn_services.kafka.sender import Sender, timestamp


class Resent(NamedTuple):
    sent: int
    still_refused: list[Letter]


def letter_id(letter: Letter) -> str:
    return f"{letter.topic_id}/{letter.partition}/{letter.offset}"


def waiting(broker: Broker, store: RedisStore) -> list[Letter]:
    """The letters that have not been sent again."""
    resent = store.namespace.resent_letters()
    return [letter for letter in letters(broker) if letter_id(letter) not in resent]


def resend(broker: Broker, store: RedisStore, mended: Mapping[str, bytes]) -> Resent:
    """Send each waiting letter that now passes, with the text in `mended` where that has its id."""
    passing, refused = {}, []
    for letter in waiting(broker, store):
        message = mended.get(letter_id(letter), letter.value) or b""
        try:
            parse(message, store.charter.scale, letter.record_time, times.now())
        except BadEvent as error:
            refused.append(letter._replace(reason=error.reason, detail=error.detail, value=message))
        else:
            passing[letter_id(letter)] = letter.key or b"", _timed(message, letter.record_time)
    if passing:
        Sender(broker).send(passing.values())
        store.namespace.note_resent(passing)
    return Resent(len(passing), refused)


def _timed(message: bytes, record_time: int) -> bytes:
    """An event that took its time from the Kafka record must not take it from the new one."""
    event = json.loads(message)
    if event.get("timestamp") is not None:
        return message
    return json.dumps({**event, "timestamp": timestamp(record_time)}, ensure_ascii=False).encode()
