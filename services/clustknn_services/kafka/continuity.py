"""Whether the stored offsets still lead into the topic, and what to do where they do not."""

from typing import Literal

from clustknn.errors import UserError
from clustknn.store.redis.namespace import NoNamespace, Topic
from clustknn.store.redis.store import Offsets, RedisStore, lowest
from clustknn_services.kafka.broker import Broker, Extent
from clustknn_services.logs import log

ResumeFrom = Literal["earliest", "latest"]

_WAY_OUT = (
    "To keep the state and read on from what Kafka has, run once: clustknn consumer --resume-from earliest"
)


def break_in(bound: Topic, name: str, extent: Extent | None, offsets: Offsets) -> str | None:
    """What keeps the consumers from going on, if anything. `offsets` must have been read before `extent`."""
    if bound.name != name:
        return f"This namespace was built from topic {bound.name}, not {name}. {_WAY_OUT}"
    if extent is None or extent.id != bound.id:
        fate = "deleted and created anew" if extent else "deleted"
        return f"Topic {name} was {fate}, so the stored offsets are void. {_WAY_OUT}"
    for partition in _gaps(extent, offsets):
        held = f"{extent.starts[partition]} to {extent.ends[partition]}"
        return (
            f"Kafka no longer holds the next event of {name} partition {partition}: the state is at offset "
            f"{offsets.get(partition, 0)}, and Kafka has {held}. "
            f"Restore a backup that is within that range, or accept the gap. {_WAY_OUT}"
        )
    return None


def check(broker: Broker, store: RedisStore, offsets: Offsets) -> Extent:
    name = broker.settings.topic
    bound, extent = store.namespace.topic(), broker.extent(name)
    if bound is None:
        raise NoNamespace(f"Namespace {store.namespace.name} was deleted while in use.")
    problem = break_in(bound, name, extent, offsets)
    if problem or extent is None:
        raise UserError(problem)
    return extent


def establish(broker: Broker, store: RedisStore, resume_from: ResumeFrom | None) -> None:
    """Tie a new namespace to the topic, creating that if need be, or accept a break if told to."""
    settings, bound = broker.settings, store.namespace.topic()
    if bound and not resume_from:
        return
    stored = store.offsets()
    extent = broker.create(settings.topic, settings.partitions)
    offsets, replaced = lowest(stored), bound is not None and bound.id != extent.id
    chosen = extent.ends if resume_from == "latest" else extent.starts
    if replaced:
        targets = dict.fromkeys(offsets, 0) | chosen
    elif (gaps := _gaps(extent, offsets)) and (resume_from or not broker.group_has_read()):
        # A namespace that is new may begin where the topic does. One that Redis lost has a real gap.
        targets = {partition: chosen[partition] for partition in gaps}
    else:
        targets = {}
    if targets:
        log.warning("Reading %s from these offsets, and nothing before them: %s", settings.topic, targets)
    while not store.move_offsets(stored, targets):
        stored = store.offsets()
    if bound is None or replaced:
        store.namespace.bind(Topic(name=settings.topic, id=extent.id, interrupted=replaced))


def _gaps(extent: Extent, offsets: Offsets) -> list[int]:
    return [p for p, start in extent.starts.items() if not start <= offsets.get(p, 0) <= extent.ends[p]]
