#!/bin/sh
# Create .venv with Python 3.11 or later: one on PATH (or $PYTHON), else conda-forge's, else Debian's.
set -eu

from_path() {
    for python in ${PYTHON:-python3 python3.13 python3.12 python3.11}; do
        if "$python" -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            "$python" -m venv .venv
            return
        fi
    done
    return 1
}

from_conda() {
    conda=$(command -v micromamba || command -v mamba || command -v conda) || return
    echo "Installing Python from conda-forge ..." >&2
    "$conda" create --yes --quiet --override-channels --channel=conda-forge --prefix="$PWD/.stack/python" python=3.11 &&
        .stack/python/bin/python -m venv .venv
}

from_debian() {
    command -v apt-get >/dev/null && [ "$(id -u)" = 0 ] || return
    echo "Installing Python from the system's packages ..." >&2
    apt-get -qq update && DEBIAN_FRONTEND=noninteractive apt-get -qq install python3-venv >/dev/null && from_path
}

from_path || from_conda || from_debian || {
    echo "Put Python 3.11 or later on PATH, with its venv module (on Debian: sudo apt-get install python3-venv)." >&2
    exit 1
}
