"""Measurements of the product, each run from the checkout as `python -m benchmarks.NAME`."""

import sys
from pathlib import Path

# `local`, which starts the servers, is part of the checkout and of no installed package.
sys.path.append(str(Path(__file__).resolve().parents[1] / "deploy"))
