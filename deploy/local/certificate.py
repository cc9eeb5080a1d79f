"""A throwaway TLS certificate for servers on loopback."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from local.install import program, run
from local.process import HOST


@dataclass(frozen=True)
class Certificate:
    """It is signed by its own key, so clients give `file` as their certificate authority."""

    file: Path
    key: Path

    @classmethod
    def create(cls, folder: Path) -> Self:
        made = cls(folder / "certificate.pem", folder / "key.pem")
        request = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "7"]
        names = ["-subj", "/CN=localhost", "-addext", f"subjectAltName=IP:{HOST},DNS:localhost"]
        run(program("openssl"), *request, *names, "-keyout", made.key, "-out", made.file)
        return made
