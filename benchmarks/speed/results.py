"""The rows of the speed table."""

from typing import NamedTuple

from benchmarks.rig.tables import Target, figure

COLUMNS = ("work", "clustknn", "beside", "its figure", "ratio", "must reach", "goal")


class Row(NamedTuple):
    work: str
    ours: str
    peer: str = ""
    theirs: str = ""
    ratio: str = ""
    must: Target | str = ""
    goal: Target | str = ""


class Race(NamedTuple):
    """The same work done by the product and by a peer, in CPU-seconds."""

    ours: float
    theirs: float
    count: int = 1
    unit: str = ""
    """What `count` counts. Without it the figures are times, and with it rates."""

    def row(self, work: str, peer: str, must: float, goal: float, fair: bool = True) -> Row:
        """Unless `fair`, the product's result was the worse one, and no speed meets a target."""
        ratio = self.theirs / self.ours
        targets = (Target(f"{least:g}x", fair and ratio >= least) for least in (must, goal))
        return Row(work, self._text(self.ours), peer, self._text(self.theirs), f"{figure(ratio)}x", *targets)

    def _text(self, seconds: float) -> str:
        return f"{figure(self.count / seconds)} {self.unit}/s" if self.unit else f"{figure(seconds)} s"
