"""One contender on one stream, and the file in which its figures are kept."""

import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from clustknn.datasets.sources import load
from clustknn.evaluation.replay.figures import ALL, Group, measure
from clustknn.evaluation.replay.protocol import Contender, ask
from clustknn.evaluation.replay.stream import Stream, Visit
from clustknn.progress import OnProgress

Maker = Callable[[Stream], Sequence[Contender]]

RETURNS = 12_000


class Run(BaseModel):
    fingerprint: str
    groups: dict[str, Group]


class Course:
    """The stream of `clustknn replay`, with more of the events at which a user returns.

    They are too few in the usual sample to tell methods apart. The figures on all users leave the extra out.
    """

    def __init__(self, source: str, folder: Path) -> None:
        self.stream = stream = Stream(load(source))
        usual = stream.scored
        returns = stream.warm_up + np.flatnonzero(stream.visits[stream.warm_up :] == Visit.RETURNING)
        stream.scored = np.union1d(usual, np.random.default_rng(0).permutation(returns)[:RETURNS])
        returning = stream.visits[stream.scored] == Visit.RETURNING
        self.parts = {ALL: np.isin(stream.scored, usual), "returning": returning}
        self.fingerprint = hashlib.sha256(b"".join((*stream.events, stream.scored))).hexdigest()
        self.folder = folder / stream.table.name

    def run(self, name: str, make: Maker, progress: OnProgress) -> None:
        answers = ask(self.stream, make(self.stream), progress)
        groups = {part: measure(self.stream, answers, chosen) for part, chosen in self.parts.items()}
        run = Run(fingerprint=self.fingerprint, groups=groups)
        self.folder.mkdir(parents=True, exist_ok=True)
        (self.folder / f"{name}.json").write_text(run.model_dump_json(indent=1), encoding="utf-8")

    def kept(self, name: str) -> Run | None:
        """The last run of this contender, provided that it was on these very events."""
        path = self.folder / f"{name}.json"
        run = Run.model_validate_json(path.read_bytes()) if path.exists() else None
        return run if run and run.fingerprint == self.fingerprint else None
