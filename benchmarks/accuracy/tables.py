"""The kept figures as Markdown tables."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from benchmarks.accuracy.runs import Run
from clustknn.evaluation.replay.figures import ALL

OURS, ALS, EASE, DECAYED = "clustknn", "implicit ALS", "EASE", "EASE with a decayed profile"
RIVER, TRENDING = "River BiasedMF", "trending"
RANKERS = (OURS, DECAYED, EASE, ALS, TRENDING, "popularity", "clustknn-classic")
PREDICTORS = (OURS, RIVER, "clustknn-classic", "item mean", "overall mean")

TARGETS = (  # source, users, figure, the method that it is divided by, the bound, the goal beyond it
    ("ml-1m", ALL, "hit_rate", None, 0.215, 0.28),
    ("ml-1m", ALL, "hit_rate", ALS, 2, None),
    ("ml-1m", ALL, "hit_rate", EASE, 2, None),
    ("ml-1m", ALL, "hit_rate", DECAYED, 1.1, None),
    ("ml-1m", "returning", "hit_rate", TRENDING, 1.1, 1.5),
    ("ml-100k", ALL, "hit_rate", None, 0.185, 0.23),
    ("ml-latest-small", ALL, "hit_rate", TRENDING, 1.3, 2),
    ("synthetic-fashion", ALL, "hit_rate", TRENDING, 0.97, 1),
    ("ml-1m", ALL, "mae", RIVER, 1, None),
    ("ml-1m", ALL, "rmse", RIVER, 1, None),
    ("ml-1m", ALL, "mae", None, None, 0.675),
)
LABELS = {"hit_rate": "hit rate@10", "ndcg": "nDCG", "mae": "MAE", "rmse": "RMSE"}
ERRORS = ("mae", "rmse")


@dataclass(frozen=True)
class Results:
    runs: Mapping[str, Sequence[Run]]
    """By source."""

    def best(self, source: str, users: str, figure: str, method: str) -> tuple[float, str] | None:
        """A method's best figure over its grid, chosen in hindsight, and the settings that gave it."""
        grid = [
            (value, name.partition(", ")[2])
            for run in self.runs.get(source, ())
            for name, figures in run.groups[users].methods.items()
            if name.partition(", ")[0] == method and (value := getattr(figures, figure)) is not None
        ]
        return (min if figure in ERRORS else max)(grid, default=None)

    def cell(self, source: str, users: str, figures: Sequence[str], method: str) -> str:
        bests = [self.best(source, users, figure, method) for figure in figures]
        return " / ".join(f"{best[0]:.3f}" for best in bests if best) or "not run"

    def table(self, users: str, figures: Sequence[str], methods: Iterable[str]) -> list[list[str]]:
        rows = [
            [method, *(self.cell(each, users, figures, method) for each in self.runs)] for method in methods
        ]
        counted = "scored" if figures[0] in ERRORS else "likes"
        counts = [f"{getattr(runs[0].groups[users], counted):,}" for runs in self.runs.values()]
        return [[" / ".join(map(LABELS.get, figures)), *self.runs], *rows, ["events scored", *counts]]

    def ablation(self, methods: Sequence[str]) -> list[list[str]]:
        def cell(source: str, method: str) -> str:
            return " / ".join(self.cell(source, users, ["hit_rate"], method) for users in (ALL, "returning"))

        rows = [[method, *(cell(source, method) for source in self.runs)] for method in (OURS, *methods)]
        return [["hit rate@10: all / returning", *self.runs], *rows]

    def targets(self) -> Iterator[list[str]]:
        yield ["source", "measure", "result", "target", "goal"]
        for source, users, figure, rival, *bounds in TARGETS:
            ours = self.best(source, users, figure, OURS)
            divisor = self.best(source, users, figure, rival) if rival else (1.0, "")
            if ours and divisor:
                value = ours[0] / divisor[0]
                name = (
                    LABELS[figure] + ("" if users == ALL else f", {users}") + (f" ÷ {rival}" if rival else "")
                )
                yield [source, name, f"{value:.4g}", *(_verdict(figure, value, bound) for bound in bounds)]

    def settings(self) -> Iterator[list[str]]:
        yield ["", *self.runs]
        for method in (DECAYED, EASE, ALS, TRENDING, RIVER):
            bests = [
                self.best(each, ALL, "mae" if method == RIVER else "hit_rate", method) for each in self.runs
            ]
            yield [method, *(best[1] if best else "not run" for best in bests)]


def markdown(results: Results, ablations: Sequence[str]) -> str:
    tables = {
        "Lists, all users": results.table(ALL, ["hit_rate", "ndcg"], RANKERS),
        "Lists, returning users": results.table("returning", ["hit_rate", "ndcg"], RANKERS),
        "Predicted ratings": results.table(ALL, ERRORS, PREDICTORS),
        "Without each signal": results.ablation(ablations),
        "Targets": results.targets(),
        "The settings that won for all users": results.settings(),
    }
    return "\n\n".join(f"### {title}\n\n{_rendered(*rows)}" for title, rows in tables.items())


def _verdict(figure: str, value: float, bound: float | None) -> str:
    if bound is None:
        return ""
    met = value < bound if figure in ERRORS else value >= bound
    return f"{bound:g}: {'met' if met else '**missed**'}"


def _rendered(header: Sequence[str], *rows: Sequence[str]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))
