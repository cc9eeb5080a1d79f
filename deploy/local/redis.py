"""Redis: alone, behind a password and TLS, or as a cluster of three."""

import secrets
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlencode

import redis

from local.certificate import Certificate
from local.install import StackError, program
from local.process import HOST, Server, free_port

DURABLE = {"appendonly": "yes", "maxmemory-policy": "noeviction", "rdbcompression": "no"}
SLOTS = 16_384


class Redis(Server):
    """`config` holds redis.conf directives, such as `{"appendonly": "no"}`."""

    ready_line = "Ready to accept connections"

    @property
    def url(self) -> str:
        return f"redis://{self.address}/0"

    def client(self) -> redis.Redis:
        return redis.Redis.from_url(self.url)

    def _prepare(self) -> list[str | Path]:
        places = {"bind": HOST, "port": str(self.port), "dir": str(self.data)}
        directives = DURABLE | {"save": ""} | places | self.config
        flags = (word for name, value in directives.items() for word in (f"--{name}", value))
        return [program("redis-server"), *flags]


class SecureRedis(Redis):
    """Speaks TLS only, and asks for `password`. `url` holds both that and `ca_file`."""

    def __init__(
        self, folder: Path, port: int | None = None, config: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(folder, port, config)
        certificate = Certificate.create(self.folder)
        self.password, self.ca_file = secrets.token_hex(12), certificate.file
        self.config = {
            "port": "0",
            "tls-port": str(self.port),
            "tls-cert-file": str(certificate.file),
            "tls-key-file": str(certificate.key),
            "tls-auth-clients": "no",
            "requirepass": self.password,
        } | self.config

    @property
    def url(self) -> str:
        return f"rediss://:{self.password}@{self.address}/0?{urlencode({'ssl_ca_certs': self.ca_file})}"


class RedisCluster:
    """Three primaries that share the slots equally. Each of `nodes` can be stopped and started alone."""

    def __init__(self, folder: Path, config: Mapping[str, str] | None = None) -> None:
        self.folder = folder
        self.nodes = [Redis(folder / f"node-{number}", config=config) for number in range(3)]
        for node in self.nodes:
            node.config |= {"cluster-enabled": "yes", "cluster-port": str(free_port())}

    @property
    def url(self) -> str:
        return self.nodes[0].url

    def start(self, patience: float = 60) -> None:
        """Return once every node serves its slots and knows the others'."""
        for node in self.nodes:
            node.start()
        if not _cluster(self.nodes[0], "SLOTS"):
            self._form()
        deadline = time.monotonic() + patience
        while any(_cluster(node, "INFO")["cluster_state"] != "ok" for node in self.nodes):
            if time.monotonic() > deadline:
                raise StackError(f"The Redis nodes did not form a cluster. Their logs are in {self.folder}.")
            time.sleep(0.05)

    def stop(self) -> None:
        for node in self.nodes:
            node.stop()

    def kill(self) -> None:
        for node in self.nodes:
            node.kill()

    def restart(self) -> None:
        self.stop()
        self.start()

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _form(self) -> None:
        count = len(self.nodes)
        for number, node in enumerate(self.nodes):
            _cluster(node, "ADDSLOTSRANGE", SLOTS * number // count, SLOTS * (number + 1) // count - 1)
            _cluster(node, "SET-CONFIG-EPOCH", number + 1)
        for number, node in enumerate(self.nodes):
            for other in self.nodes[:number]:
                _cluster(node, "MEET", HOST, other.port, other.config["cluster-port"])


def _cluster(node: Redis, command: str, *arguments: str | int) -> Any:
    with node.client() as client:
        return client.execute_command(f"CLUSTER {command}", *arguments)
