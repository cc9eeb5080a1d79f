"""One Apache Kafka node that is both broker and controller."""

import base64
import json
import secrets
import uuid
from collections.abc import Mapping
from pathlib import Path

from local.certificate import Certificate
from local.install import kafka_jars, program, run
from local.process import HOST, Server, free_port

# A small heap, the simplest collector and the quick compiler alone: a short start matters most here.
JVM_FLAGS = ["-Xms128m", "-Xmx768m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"]

SINGLE_NODE = {
    "node.id": "1",
    "process.roles": "broker,controller",
    "controller.listener.names": "CONTROLLER",
    "auto.create.topics.enable": "false",
    "group.initial.rebalance.delay.ms": "0",
    "offsets.topic.num.partitions": "1",
    "offsets.topic.replication.factor": "1",
    "transaction.state.log.num.partitions": "1",
    "transaction.state.log.replication.factor": "1",
    "transaction.state.log.min.isr": "1",
    "share.coordinator.state.topic.replication.factor": "1",
    "share.coordinator.state.topic.min.isr": "1",
}

QUICK_AND_SMALL = {
    "log.cleaner.dedupe.buffer.size": str(4 << 20),
    # After a crash, the node may register again only when its old session has run out.
    "broker.heartbeat.interval.ms": "500",
    "broker.session.timeout.ms": "4000",
    "server.max.startup.time.ms": "120000",
}


class Kafka(Server):
    """`config` holds broker properties. Topics are not created by use."""

    ready_line = "Kafka Server started"

    def __init__(
        self, folder: Path, port: int | None = None, config: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(folder, port, config)
        self._listeners = {"PLAINTEXT": self.address, "CONTROLLER": f"{HOST}:{free_port()}"}
        self._format_options: list[str] = []

    @property
    def bootstrap(self) -> str:
        return self.address

    def _prepare(self) -> list[str | Path]:
        file = self.folder / "server.properties"
        # Java reads properties as Latin-1 with backslash escapes, and a folder's name may be in any script.
        lines = (f"{name}={_escaped(value)}\n" for name, value in self._properties().items())
        file.write_text("".join(lines))
        logging = f"-Dlog4j2.configurationFile={Path(__file__).with_name('log4j2.properties').as_uri()}"
        java: list[str | Path] = [program("java"), *JVM_FLAGS, logging, "-cp", kafka_jars() / "*"]
        if not (self.data / "meta.properties").exists():
            cluster = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
            options = ["--standalone", f"--cluster-id={cluster}", f"--config={file}", *self._format_options]
            run(*java, "kafka.tools.StorageTool", "format", *options)
        return [*java, "kafka.Kafka", file]

    def _properties(self) -> dict[str, str]:
        listeners = ",".join(f"{name}://{address}" for name, address in self._listeners.items())
        places = {
            "log.dirs": str(self.data),
            "listeners": listeners,
            "advertised.listeners": listeners,
            "listener.security.protocol.map": "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL",
            "controller.quorum.bootstrap.servers": self._listeners["CONTROLLER"],
        }
        return SINGLE_NODE | QUICK_AND_SMALL | places | self.config


class SecureKafka(Kafka):
    """Also listens at `secure_bootstrap` for SASL over TLS, with PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512."""

    def __init__(
        self, folder: Path, port: int | None = None, config: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(folder, port, config)
        self.username, self.password = "clustknn", secrets.token_hex(12)
        self.secure_bootstrap = self._listeners["SASL_SSL"] = f"{HOST}:{free_port()}"
        certificate = Certificate.create(self.folder)
        self.ca_file = certificate.file
        keystore = self.folder / "keystore.pem"
        keystore.write_text(certificate.key.read_text() + certificate.file.read_text())

        modules = "org.apache.kafka.common.security"
        plain = f'{modules}.plain.PlainLoginModule required user_{self.username}="{self.password}";'
        listener = {
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": str(keystore),
            "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
            "plain.sasl.jaas.config": plain,
        }
        for scram in ("SCRAM-SHA-256", "SCRAM-SHA-512"):
            listener[f"{scram.lower()}.sasl.jaas.config"] = f"{modules}.scram.ScramLoginModule required;"
            self._format_options.append(
                f"--add-scram={scram}=[name={self.username},password={self.password}]"
            )
        self.config = {
            f"listener.name.sasl_ssl.{name}": value for name, value in listener.items()
        } | self.config


def _escaped(value: str) -> str:
    return json.dumps(value)[1:-1]
