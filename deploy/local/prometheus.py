"""Prometheus with the rules that docker-compose.yml gives it."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

from local.install import CHECKOUT, program
from local.process import Server

RULES = CHECKOUT / "deploy" / "prometheus" / "rules"
JOBS = ("consumer", "recluster", "scorer")  # in the order of their metrics ports


class Sample(NamedTuple):
    labels: dict[str, str]
    value: float


class Prometheus(Server):
    """Scrapes `targets`, which maps each of JOBS to its `host:port` addresses.

    `config` holds command-line flags without their dashes.
    """

    ready_line = "Server is ready to receive web requests"

    def __init__(
        self,
        folder: Path,
        port: int | None = None,
        config: Mapping[str, str] | None = None,
        *,
        targets: Mapping[str, Sequence[str]],
        interval: str = "1s",
    ) -> None:
        super().__init__(folder, port, config)
        self.targets, self.interval = targets, interval

    @property
    def url(self) -> str:
        return f"http://{self.address}"

    def query(self, expression: str) -> list[Sample]:
        """The present value of a PromQL expression that yields a vector."""
        direct = build_opener(ProxyHandler({}))
        with direct.open(f"{self.url}/api/v1/query?{urlencode({'query': expression})}", timeout=30) as reply:
            return [
                Sample(row["metric"], float(row["value"][1])) for row in json.load(reply)["data"]["result"]
            ]

    def _prepare(self) -> list[str | Path]:
        jobs = [
            {"job_name": f"clustknn-{job}", "static_configs": [{"targets": list(addresses)}]}
            for job, addresses in self.targets.items()
        ]
        settings = {
            "global": {"scrape_interval": self.interval, "evaluation_interval": self.interval},
            "rule_files": [str(RULES / "*.yml")],
            "scrape_configs": jobs,
        }
        file = self.folder / "prometheus.yml"
        file.write_text(json.dumps(settings, indent=2, ensure_ascii=False))  # JSON is YAML
        flags = {"config.file": file, "storage.tsdb.path": self.data, "web.listen-address": self.address}
        return [
            program("prometheus"),
            *(f"--{name}={value}" for name, value in (flags | self.config).items()),
        ]
