"""Find the programs that the stack needs, and install those that are missing.

A program on PATH is used if it is new enough. Otherwise it comes from conda-forge, if micromamba,
mamba or conda is present, or else from the system's Debian packages. Both go under `.stack/`.
"""

import fcntl
import hashlib
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
STACK = CHECKOUT / ".stack"


class StackError(Exception):
    """A program could not be installed or started. The message says why."""


@dataclass(frozen=True)
class Source:
    """Where a program comes from, and the oldest major version that will do."""

    conda: str | None
    debian: str | None
    oldest: int = 0
    relocatable: bool = True  # whether Debian's build runs from any folder


SOURCES = {
    "java": Source("openjdk>=17", "default-jre-headless", oldest=17, relocatable=False),
    "mvn": Source("maven", "maven", relocatable=False),
    "redis-server": Source("redis-server", "redis-server", oldest=7),
    "redis-cli": Source("redis-server", "redis-tools"),
    "prometheus": Source("prometheus", "prometheus", oldest=2),
    "promtool": Source(None, "^prom(etheus|tool)$"),  # newer releases split it off
    "openssl": Source("openssl", "openssl"),
    "docker-compose": Source("docker-compose", None, oldest=2),
    "kcat": Source(None, "kcat"),
    "curl": Source("curl", "curl"),
}


@cache
def program(name: str) -> Path:
    """The path of one of the programs in SOURCES, installed first if need be."""
    if found := _find(name):
        return found
    failures = []
    with _install_lock():
        for install in (_from_conda, _from_debian):
            try:
                if not _find(name):
                    install(name)
            except StackError as error:
                failures.append(str(error))
    if found := _find(name):
        return found
    version = f" {SOURCES[name].oldest} or later" if SOURCES[name].oldest else ""
    raise StackError("\n".join([f"Put {name}{version} on PATH: it could not be installed.", *failures]))


def kafka_jars() -> Path:
    """The folder of jars that pom.xml names, fetched by Maven whenever that file has changed."""
    pom = Path(__file__).with_name("pom.xml")
    folder = STACK / f"kafka-{hashlib.sha256(pom.read_bytes()).hexdigest()[:8]}"
    if folder.exists():
        return folder
    maven, java_home = program("mvn"), program("java").resolve().parents[1]
    with _install_lock():
        if not folder.exists():
            _say("Fetching Apache Kafka with Maven")
            partial = folder.with_suffix(".partial")
            shutil.rmtree(partial, ignore_errors=True)
            options = [f"-Dmaven.repo.local={STACK / 'maven'}", f"-DoutputDirectory={partial}"]
            # macOS's /usr/bin/java is a launcher with no JDK above it; Maven finds the JDK itself there.
            env = {"JAVA_HOME": str(java_home)} if (java_home / "release").exists() else {}
            run(maven, "-B", "-q", "-f", pom, "validate", *options, env=env)
            partial.rename(folder)
    return folder


def run(*command: str | Path, env: Mapping[str, str] | None = None) -> str:
    """Run a command to its end and return what it printed."""
    done = subprocess.run(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        env={**os.environ, **(env or {})},
    )
    if done.returncode:
        raise StackError(f"{Path(command[0]).name} failed:\n{last_lines(done.stdout)}")
    return done.stdout


def last_lines(text: str, count: int = 15) -> str:
    return "\n".join(text.splitlines()[-count:])


def _find(name: str) -> Path | None:
    folders = [*os.get_exec_path(), str(STACK / "bin")]
    paths = (Path(folder, name).absolute() for folder in folders)
    return next((path for path in paths if shutil.which(path) and _new_enough(path)), None)


def _new_enough(path: Path) -> bool:
    if not (oldest := SOURCES[path.name].oldest):
        return True
    try:
        major = re.search(r"(?:^openjdk |^java |version,? v?|v=)(\d+)", run(path, "--version"), re.MULTILINE)
    except StackError:
        return False
    return major is None or int(major[1]) >= oldest  # some builds leave their version blank


def _from_conda(name: str) -> None:
    package = SOURCES[name].conda
    conda = shutil.which("micromamba") or shutil.which("mamba") or shutil.which("conda")
    if not package or not conda:
        return
    _say(f"Installing {name} from conda-forge")
    prefix = STACK / "conda"
    verb = "install" if (prefix / "conda-meta").exists() else "create"
    options = ["--yes", "--quiet", "--override-channels", "--channel=conda-forge", f"--prefix={prefix}"]
    run(conda, verb, *options, package)
    for tool in (tool for tool, source in SOURCES.items() if source.conda == package):
        _shortcut(tool).symlink_to(Path("..", "conda", "bin", tool))


def _from_debian(name: str) -> None:
    source = SOURCES[name]
    if not source.debian or not shutil.which("apt-get"):
        return
    _say(f"Installing {name} from the system's packages")
    if source.relocatable:
        _unpack_debian(name, source.debian)
    elif os.geteuid() == 0:
        run("apt-get", "update")
        quiet = {"DEBIAN_FRONTEND": "noninteractive"}
        run("apt-get", "install", "--yes", "--no-install-recommends", source.debian, env=quiet)
    else:
        raise StackError(f"This would do it: sudo apt-get install {source.debian}")


def _unpack_debian(name: str, package: str) -> None:
    """Unpack a package and the libraries that it lacks. Installing it would start a system service."""
    state, root = STACK / "apt", STACK / "debian"
    shutil.rmtree(state, ignore_errors=True)
    for folder in ("lists", "archives"):
        (state / folder / "partial").mkdir(parents=True)
    private = [f"-oDir::State::Lists={state}/lists", f"-oDir::Cache={state}", "-oDebug::NoLocking=1"]
    run("apt-get", *private, "update")
    run("apt-get", *private, "install", "--yes", "--download-only", "--no-install-recommends", package)
    for archive in state.glob("archives/*.deb"):
        run("dpkg-deb", "--extract", archive, root)
    shutil.rmtree(state)
    libraries = shlex.quote(f"{root}/usr/lib/{sysconfig.get_config_var('MULTIARCH')}")
    binary = shlex.quote(f"{root}/usr/bin/{name}")
    script = _shortcut(name)
    script.write_text(f'#!/bin/sh\nLD_LIBRARY_PATH={libraries} exec {binary} "$@"\n')
    script.chmod(0o755)


def _shortcut(name: str) -> Path:
    """The vacant place for a program in `.stack/bin`."""
    path = STACK / "bin" / name
    path.parent.mkdir(exist_ok=True)
    path.unlink(missing_ok=True)
    return path


@contextmanager
def _install_lock() -> Iterator[None]:
    STACK.mkdir(exist_ok=True)
    with (STACK / "install.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _say(message: str) -> None:
    print(f"{message} ...", file=sys.stderr, flush=True)
