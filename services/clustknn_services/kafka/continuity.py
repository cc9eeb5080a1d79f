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


def check(broker: Broker, store: RedisStore) -> Extent:
    name, bound = broker.settings.topic, store.namespace.topic()
    if bound is None:
        raise NoNamespace(f"Namespace {store.namespace.name} was deleted while in use.")
    offsets, extent = lowest(store.offsets(bound.id)), broker.extent(name)
    problem = break_in(bound, name, extent, offsets)
    if problem or extent is None:
        raise UserError(problem)
    return extent


def establish(broker: Broker, store: RedisStore, resume_from: ResumeFrom | None) -> None:
    """Tie a new namespace to the topic, creating that if need be, or accept a break if told to."""
    settings, bound = broker.settings, store.namespace.topic()
    if bound and not resume_from:
        return
    topic_id = broker.create(settings.topic, settings.partitions).id
    offsets = lowest(store.offsets(topic_id))
    extent, replaced = (
        broker.create(settings.topic, settings.partitions),
        bool(bound and bound.id != topic_id),
    )
    skipping = list(extent.starts) if replaced else _gaps(extent, offsets)
    # A namespace that is new may begin where the topic does. One that Redis lost has a real gap.
    if skipping and (resume_from or not broker.group_has_read()):
        targets = {p: (extent.ends if resume_from == "latest" else extent.starts)[p] for p in skipping}
        log.warning("Reading %s from these offsets, and nothing before them: %s", settings.topic, targets)
        store.move_offsets(topic_id, targets)
    if bound is None or replaced:
        store.namespace.bind(Topic(name=settings.topic, id=topic_id, interrupted=replaced))


def _gaps(extent: Extent, offsets: Offsets) -> list[int]:
    return [p for p, start in extent.starts.items() if not start <= offsets.get(p, 0) <= extent.ends[p]]
