"""The services' settings: a flag, else CLUSTKNN_<NAME>, else the default."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, FilePath, SecretStr, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from clustknn.scale import Scale
from clustknn.settings import RECLUSTER_INTERVAL, Algorithm, CheckedScale, ModelSettings

_PREFIX = "CLUSTKNN_"
_NAME = r"^[A-Za-z0-9._-]{1,200}$"
_SECONDS = {"s": 1, "m": 60, "h": 3600}
_MODEL = ModelSettings.model_fields


def _seconds(value: Any) -> Any:
    if isinstance(value, str) and value[-1:] in _SECONDS and value[:-1].replace(".", "", 1).isdecimal():
        return float(value[:-1]) * _SECONDS[value[-1]]
    return value


def _brokers(value: str) -> str:
    if not all(
        re.fullmatch(r"([\w.-]+|\[[\da-fA-F:]+\])(:\d{1,5})?", each.strip()) for each in value.split(",")
    ):
        raise ValueError("give HOST:PORT, or several separated by commas")
    return value


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=_PREFIX, env_ignore_empty=True, frozen=True)

    redis_url: SecretStr = Field(
        default_factory=lambda: SecretStr("redis://127.0.0.1:6379/0"),
        description="One Redis, or any node of a cluster; rediss:// for TLS.  [default: redis://127.0.0.1:6379/0]",
    )
    namespace: str = Field(
        "clustknn", pattern=_NAME, description="Begins each Redis key; the consumer group."
    )

    kafka_bootstrap: Annotated[str, AfterValidator(_brokers)] = Field(
        "127.0.0.1:9092", description="Kafka brokers, separated by commas."
    )
    topic: str = Field("ratings", pattern=_NAME, description="The topic of events.")
    partitions: int = Field(8, ge=1, description="For a topic that has to be created.")
    kafka_security_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] = Field(
        "PLAINTEXT", description="PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL."
    )
    kafka_sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = Field(
        "PLAIN", description="PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512."
    )
    kafka_username: str | None = Field(None, description="For SASL.")
    kafka_password: SecretStr | None = Field(None, description="For SASL. Safer in the environment.")
    kafka_ca_file: FilePath | None = Field(
        None, description="Certificates to trust, in place of the system's."
    )

    scale: Annotated[CheckedScale | None, NoDecode] = Field(
        None, description="The lowest and highest rating, such as 1,5. Needed to create a namespace."
    )
    algorithm: Algorithm = Field(_MODEL["algorithm"].default, description="clustknn or clustknn-classic.")
    clusters: int = Field(
        _MODEL["clusters"].default, ge=1, le=10_000, description="Fewer while users are few."
    )
    neighbours: int = Field(
        _MODEL["neighbours"].default, ge=1, description="The nearest clusters that count."
    )
    seed: int = Field(_MODEL["seed"].default, ge=0, lt=2**32, description="Makes clustering repeatable.")
    top_n: int = Field(20, ge=1, le=1000, description="The length of a stored list.")
    recluster_interval: Annotated[float, BeforeValidator(_seconds)] = Field(
        RECLUSTER_INTERVAL, gt=0, description="The longest that a change waits for a snapshot: 600, 10m, 1h."
    )
    accuracy_sample: float = Field(1.0, ge=0, le=1, description="The share of ratings open to live accuracy.")

    metrics_host: str = Field("127.0.0.1", description="The address that serves /metrics.")
    metrics_port: int | None = Field(
        None,
        ge=0,
        le=65533,
        description="By default 9401 (consumer), 9402 (worker), 9403 (scorer); 0 picks one.",
    )
    log_format: Literal["text", "json"] = Field("text", description="text or json.")
    api_host: str = Field("127.0.0.1", description="The API's address. Any but loopback needs a token.")
    api_port: int = Field(8080, ge=0, le=65535, description="The API's port; 0 picks one.")
    api_token: SecretStr | None = Field(None, description="The bearer token that API requests must carry.")

    @model_validator(mode="after")
    def _security_is_used(self) -> Self:
        """Credentials that were silently ignored would leave someone believing the link to be protected."""
        protocol = self.kafka_security_protocol
        credentials = [self.kafka_username, self.kafka_password]
        if protocol.startswith("SASL") and not all(credentials):
            raise ValueError(f"{protocol} needs KAFKA_USERNAME and KAFKA_PASSWORD")
        if any(credentials) and not protocol.startswith("SASL"):
            raise ValueError("KAFKA_USERNAME and KAFKA_PASSWORD need KAFKA_SECURITY_PROTOCOL=SASL_SSL")
        if self.kafka_ca_file and not protocol.endswith("SSL"):
            raise ValueError("KAFKA_CA_FILE needs KAFKA_SECURITY_PROTOCOL=SSL or SASL_SSL")
        return self

    @property
    def dead_letter_topic(self) -> str:
        return f"{self.topic}.dead-letter"

    def for_model(self, scale: Scale) -> ModelSettings:
        return ModelSettings(scale=scale, **{name: getattr(self, name) for name in MODEL})

    def environment(self) -> dict[str, str]:
        """The variables that give another process these settings."""
        values: dict[str, str | float | Path | SecretStr | None] = dict(self)
        return {
            _PREFIX + name.upper(): value.get_secret_value() if isinstance(value, SecretStr) else str(value)
            for name, value in values.items()
            if value is not None
        }


REDIS = ("redis_url", "namespace")
KAFKA = ("topic", *(name for name in Settings.model_fields if name.startswith("kafka_")))
MODEL = ("algorithm", "clusters", "neighbours", "seed")
SERVICE = (*REDIS, "scale", *MODEL, "metrics_host", "metrics_port", "log_format")
