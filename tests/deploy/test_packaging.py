"""Installed from a wheel or a git URL, clustknn runs outside the checkout, with no servers and no extras."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from local.install import CHECKOUT, run

PACKAGES = {"clustknn": "stream", "clustknn_services": "services"}


def commit_working_tree(folder):
    """Of the checkout's files, those that the image is built from, and .gitignore, which the build obeys."""
    folder.mkdir()
    allowed = re.findall(r"^!(.+)$", (CHECKOUT / ".dockerignore").read_text(), re.MULTILINE)
    for name in (".gitignore", *allowed):
        if (CHECKOUT / name).is_dir():
            shutil.copytree(CHECKOUT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
        else:
            shutil.copy(CHECKOUT / name, folder)
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--message=Sources"]):
        run(*git, *command)


def files(package):
    found = filter(Path.is_file, package.rglob("*"))
    return {file.relative_to(package) for file in found if "__pycache__" not in file.parts}


def replay(venv, repository):
    """Check that every file of the sources is installed, then run the installed command."""
    for package, root in PACKAGES.items():
        (installed,) = venv.glob(f"lib/*/site-packages/{package}")
        assert files(installed) == files(repository / root / package)
        # numba knows a source by its time and size, so with equal times two installs share one compilation.
        for source in installed.rglob("*.py"):
            os.utime(source, (1e9, 1e9))
    command = [venv / "bin/clustknn", "replay", "synthetic", "--limit=3000", "--json"]
    env = os.environ | {"PYTHONPATH": "", "NUMBA_CACHE_DIR": str(venv / "kernels")}
    return json.loads(subprocess.run(command, cwd=venv, env=env, stdout=subprocess.PIPE, check=True).stdout)


@pytest.mark.timeout(600)
def test_the_wheel_and_a_git_url_each_replay_the_synthetic_stream(tmp_path):
    repository, venv = tmp_path / "repository", tmp_path / "venv"
    commit_working_tree(repository)
    run(sys.executable, "-m", "venv", venv)
    pip = venv / "bin/pip"
    run(pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, repository)
    (wheel,) = tmp_path.glob("clustknn-*.whl")

    run(pip, "install", "--no-compile", "--constraint", CHECKOUT / "constraints.txt", wheel)
    from_wheel = replay(venv, repository)
    run(pip, "uninstall", "--yes", "clustknn")
    run(pip, "install", "--no-compile", f"git+{repository.as_uri()}")
    from_git = replay(venv, repository)

    assert from_wheel["events"] == from_git["events"] == 3000
    assert 0 < from_wheel["mae"] < 1
    assert from_git["mae"] == pytest.approx(from_wheel["mae"], abs=1e-3)
