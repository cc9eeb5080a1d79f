"""Logs on standard error, as plain lines or as JSON."""

import json
import logging

from clustknn.times import rfc3339

log = logging.getLogger("clustknn")


class _Formatter(logging.Formatter):
    def __init__(self, service: str, as_json: bool) -> None:
        super().__init__()
        self.service = service
        self.as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        time, level, message = (
            rfc3339(int(record.created * 1000)),
            record.levelname.lower(),
            super().format(record),
        )
        if self.as_json:
            return json.dumps({"time": time, "level": level, "service": self.service, "message": message})
        return f"{time} {level:<7} {self.service}: {message}"


def configure(service: str, log_format: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(service, as_json=log_format == "json"))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    log.setLevel(logging.INFO)
