"""A connection to Kafka: its topics, their offsets, and clients for them."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, NamedTuple

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition, errors
from kafka.admin import OffsetSpec
from kafka.cluster import ClusterMetadata

from clustknn.errors import UserError
from clustknn_services.outage import Outage
from clustknn_services.settings import Settings

TIMEOUT_MS = 10_000

# A client would bring a deleted topic back, with the broker's limit on retention. Each client takes an
# option of this name, but does not pass it on.
ClusterMetadata.DEFAULT_CONFIG["allow_auto_create_topics"] = False

_REFUSALS = (
    errors.SaslAuthenticationFailedError,
    errors.UnsupportedSaslMechanismError,
    errors.TopicAuthorizationFailedError,
    errors.GroupAuthorizationFailedError,
    errors.ClusterAuthorizationFailedError,
    errors.InvalidTopicError,
    errors.PolicyViolationError,
)


class _LoggedFailure(logging.Handler):
    """Why a connection failed, the client only logs: all that it raises is a time-out.

    A refusal is kept, or else the first failure: the last attempt may only have run out of time.
    """

    error: Exception | None = None

    def emit(self, record: logging.LogRecord) -> None:
        for argument in record.args or ():
            if isinstance(argument, _REFUSALS if self.error else (errors.KafkaConnectionError, *_REFUSALS)):
                self.error = argument


_failure = _LoggedFailure()
logging.getLogger("kafka").addHandler(_failure)
logging.getLogger("kafka").propagate = False


class Extent(NamedTuple):
    """What a topic holds: for each partition, from its offset in `starts` up to that in `ends`."""

    id: str
    starts: dict[int, int]
    ends: dict[int, int]


class Broker:
    def __init__(self, settings: Settings, cleanup: ExitStack) -> None:
        self.settings = settings
        self._cleanup = cleanup
        self._options = {
            "bootstrap_servers": [server.strip() for server in settings.kafka_bootstrap.split(",")],
            "client_id": "clustknn",
            "bootstrap_timeout_ms": 3000,
            "request_timeout_ms": TIMEOUT_MS,
            "reconnect_backoff_max_ms": 1000,
            "security_protocol": settings.kafka_security_protocol,
            "ssl_cafile": settings.kafka_ca_file and str(settings.kafka_ca_file),
        }
        if settings.kafka_password:
            self._options["sasl_mechanism"] = settings.kafka_sasl_mechanism
            self._options["sasl_plain_username"] = settings.kafka_username
            self._options["sasl_plain_password"] = settings.kafka_password.get_secret_value()
        _failure.error = None
        try:
            self.admin = KafkaAdminClient(**self._options)
        except errors.KafkaTimeoutError as error:
            raise _cause_of(error) from None
        cleanup.callback(self.admin.close)

    def consumer(self, **options: Any) -> Any:
        """It never commits, skips or replays by itself, and it leaves out aborted transactions."""
        consumer = KafkaConsumer(
            **self._options,
            enable_auto_commit=False,
            auto_offset_reset="none",
            isolation_level="read_committed",
            metrics_enabled=False,
            **options,
        )
        self._cleanup.callback(consumer.close, autocommit=False, timeout_ms=2000)
        return consumer

    def producer(self, **options: Any) -> Any:
        producer = KafkaProducer(**self._options, metrics_enabled=False, max_block_ms=TIMEOUT_MS, **options)
        self._cleanup.callback(producer.close, timeout=0)
        return producer

    def create(self, topic: str, partitions: int, **configs: int) -> Extent:
        """Create a topic, if it is missing, with the broker's replication and no limit on retention."""
        if extent := self.extent(topic):
            return extent
        wanted = {
            "retention.ms": -1,
            "retention.bytes": -1,
            **{k.replace("_", "."): v for k, v in configs.items()},
        }
        request = {topic: {"num_partitions": partitions, "configs": {k: str(v) for k, v in wanted.items()}}}
        with suppress(errors.TopicAlreadyExistsError):
            self.admin.create_topics(request)
        self.admin.wait_for_topics([topic])
        if extent := self.extent(topic):
            return extent
        raise errors.UnknownTopicOrPartitionError(topic)

    def extent(self, topic: str) -> Extent | None:
        """`None` if there is no such topic. Asks again if the topic changed while its offsets were read."""
        while layout := self._layout(topic):
            topic_id, partitions = layout
            try:
                starts = self._offsets(partitions, OffsetSpec.EARLIEST)
                ends = self._offsets(partitions, OffsetSpec.LATEST)
            except errors.UnknownTopicOrPartitionError:
                if self._layout(topic) == layout:
                    raise
            else:
                if self._layout(topic) == layout:
                    return Extent(topic_id, starts, ends)
        return None

    def group_has_read(self) -> bool:
        """Whether this namespace's consumers have ever committed an offset of the topic to Kafka."""
        committed = self.admin.list_group_offsets(self.settings.namespace)[self.settings.namespace]
        return any(partition.topic == self.settings.topic for partition in committed)

    def _layout(self, topic: str) -> tuple[str, set[Any]] | None:
        """The topic's id and its partitions."""
        [found] = self.admin.describe_topics([topic])
        error = errors.for_code(found["error_code"])
        if error is errors.UnknownTopicOrPartitionError:
            return None
        if error is not errors.NoError:
            raise error(topic)
        partitions = {TopicPartition(topic, each["partition_index"]) for each in found["partitions"]}
        return str(found["topic_id"]), partitions

    def _offsets(self, partitions: set[Any], spec: Any) -> dict[int, int]:
        found = self.admin.list_partition_offsets(
            dict.fromkeys(partitions, spec), "read_committed", TIMEOUT_MS
        )
        return {partition.partition: answer.offset for partition, answer in sorted(found.items())}


def _cause_of(timeout: Exception) -> Any:
    if "disconnected" in str(_failure.error):
        # The client loses the broker's last answer when the broker closes the connection behind it.
        return errors.KafkaError("it hung up, as it does on a wrong user name, password or security protocol")
    return _failure.error or timeout


@contextmanager
def connected(settings: Settings) -> Iterator[Broker]:
    """Closes every client made within the block, and turns any failure of Kafka into an `Outage`."""
    try:
        with ExitStack() as cleanup:
            yield Broker(settings, cleanup)
    except _REFUSALS as error:
        raise UserError(f"Kafka at {settings.kafka_bootstrap} refused: {error}") from None
    except errors.KafkaError as error:
        raise Outage("Kafka", settings.kafka_bootstrap, error) from None
