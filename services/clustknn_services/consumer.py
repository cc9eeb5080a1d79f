"""The consumer: from Kafka to profiles and deltas in Redis."""

from kafka.errors import LogTruncationError, OffsetOutOfRangeError

from clustknn.engine.delivery import Delivery, Rejections, Span
from clustknn.engine.follower import Follower
from clustknn.engine.recluster import LOG_CAP
from clustknn.errors import UserError
from clustknn.store.redis.store import RedisStore
from clustknn_services import connect
from clustknn_services.kafka import continuity
from clustknn_services.kafka.broker import Broker, connected
from clustknn_services.kafka.dead_letters import Postbox
from clustknn_services.kafka.member import Member
from clustknn_services.logs import log
from clustknn_services.metrics import ConsumerMetrics
from clustknn_services.service import Every, Service


def serve(service: Service, resume_from: continuity.ResumeFrom | None) -> None:
    metrics = ConsumerMetrics(service.registry)

    def session() -> None:
        nonlocal resume_from
        settings = service.settings
        with connect.namespace(settings) as namespace:
            if settings.scale is None and namespace.charter() is None:
                raise UserError(f"SCALE is needed to create namespace {namespace.name}, as in: --scale 1,5")
        with connect.store(settings, create=True) as store, connected(settings) as broker:
            continuity.establish(broker, store, resume_from)
            resume_from = None
            try:
                _Session(service, metrics, store, broker).run()
            except (OffsetOutOfRangeError, LogTruncationError):
                log.warning("Kafka does not have the offset that was asked for. Checking why.")
                service.stop.wait(0.5)
            finally:
                metrics.set_lag({})

    service.run(session)


class _Session:
    def __init__(self, service: Service, metrics: ConsumerMetrics, store: RedisStore, broker: Broker) -> None:
        self.service, self.metrics, self.store, self.broker = service, metrics, store, broker
        self.extent = continuity.check(broker, store)
        self.postbox = Postbox(broker, self.extent.id)
        follower = Follower(store, service.settings.for_model(store.charter.scale))
        follower.catch_up()
        self.delivery = Delivery(
            follower, store, self.extent.id, self._reject, service.settings.accuracy_sample
        )
        self.member = Member(broker)
        self.paused = False
        self.warning = Every(1)
        self.reading: list[int] = []

    def run(self) -> None:
        """Returns to be started anew when the topic has changed, or the group cannot be joined."""
        self.service.ready(f"Consuming {self.service.settings.topic} into {self.store.namespace.name}.")
        topic, chores = self._topic(), Every(1)
        while not self.service.stop.requested and self._topic() == topic and not self.member.stuck:
            self._deliver(self.member.poll())  # unnamed, so that it is freed before the next is read
            if self.member.stable and (chores.due() or self._newly_assigned()):
                self._chores()
        if self.member.stable:
            self.member.report()

    def _topic(self) -> tuple[str, int]:
        return self.extent.id, len(self.extent.ends)

    def _newly_assigned(self) -> bool:
        return not self.paused and not self.member.positions and bool(self.member.assigned)

    def _deliver(self, spans: dict[int, Span]) -> None:
        if not spans:
            return
        delivery = self.delivery
        delivery.applied = delivery.unchanged = 0
        waiting = sum(max(self.extent.ends.get(p, 0) - at, 0) for p, at in self.member.positions.items())
        try:
            with self.metrics.batch_seconds.time():
                in_step = delivery.deliver(spans, waiting)
        finally:
            self.metrics.events.labels("applied").inc(delivery.applied)
            self.metrics.events.labels("unchanged").inc(delivery.unchanged)
        if not in_step:
            self.member.go_to(delivery.resume_points())

    def _reject(self, rejections: Rejections) -> None:
        self.postbox.post(rejections)
        for _, error in rejections:
            self.metrics.events.labels("dead_letter").inc()
            self.metrics.dead_letters.labels(error.reason).inc()
        if not self.warning.due():
            return
        message, error = rejections[0]
        others = f", and {len(rejections) - 1} more" if len(rejections) > 1 else ""
        log.warning(
            "Dead letter from partition %d offset %d (%s)%s.",
            message.partition,
            message.offset,
            error,
            others,
        )

    def _chores(self) -> None:
        """Look for what no message tells: a rollback, a changed topic, a log over its cap."""
        self._deliver(self.member.skipped())
        self.delivery.follower.catch_up()
        self.store.server.check_memory()
        offsets = self.delivery.resume_points()
        self.extent = continuity.check(self.broker, self.store)
        self._pause(sum(state.changes - state.trimmed_changes for state in self.store.states()) > LOG_CAP)
        if not self.paused:
            self.member.go_to(offsets)
            self.member.report()
        if self.reading != (assigned := self.member.assigned):
            self.reading = assigned
            log.info("Reading partitions %s.", assigned)
        self.metrics.set_lag({p: self.extent.ends.get(p, 0) - offsets.get(p, 0) for p in assigned})

    def _pause(self, paused: bool) -> None:
        if paused and not self.paused:
            log.warning("Pausing until a snapshot lets the log be trimmed. Is `clustknn recluster` running?")
        if paused:
            self.member.pause()
        self.paused = paused
        self.metrics.paused.set(paused)
