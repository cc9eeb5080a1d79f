"""Results as rows of text, the same on the terminal and in a report."""

from typing import NamedTuple

from clustknn.evaluation.study.crossval import LIST_LENGTHS, Study
from clustknn.evaluation.study.tuning import Candidate, Tuning

SHOWN = 10


class Grid(NamedTuple):
    title: str
    columns: list[str]
    rows: list[list[str]]


def ratings_grid(study: Study) -> Grid:
    formats = {"MAE": ".4f", "RMSE": ".4f", "NMAE": ".4f", "EU": ".2f"}
    columns = {name: (name.lower(), spec) for name, spec in formats.items()}
    times = {f"{step} (s)": (f"{step}_seconds", ".2f") for step in ("fit", "predict")}
    return _grid("Predicted ratings", study, columns | times)


def lists_grid(study: Study) -> Grid:
    names = {"prec.": "precision", "recall": "recall", "F1": "f1"}
    columns = {f"{short}@{n}": (f"{name}_{n}", ".4f") for n in LIST_LENGTHS for short, name in names.items()}
    return _grid("Top-N of each user's test items", study, columns)


def search_grid(study: Study) -> Grid:
    """It has no rows where the search was not Voronoi's, since no other saves any."""
    efforts = {name: result.effort for name, result in study.results.items() if result.effort.exhaustive}
    rows = [
        [name, f"{exhaustive:,}", f"{computed:,}", f"{1 - computed / exhaustive:.1%}"]
        for name, (computed, exhaustive) in efforts.items()
        if study.plan.knn.search == "voronoi"
    ]
    return Grid("Distances, over all folds", ["algorithm", "exhaustive", "computed", "saved"], rows)


def tuning_grid(tuning: Tuning) -> Grid:
    """The best few, and the best of each algorithm and measure, however poor."""
    leaders: dict[tuple[str, str | None], Candidate] = {}
    for each in tuning.scores:
        leaders.setdefault((each.algorithm, each.measure), each)
    rows = [
        [*("-" if value is None else str(value) for value in candidate), *(_figure(value) for value in score)]
        for place, (candidate, score) in enumerate(tuning.scores.items())
        if place < SHOWN or candidate in leaders.values()
    ]
    columns = [*Candidate._fields, "train MAE", "test MAE", "log lik."]
    return Grid(
        f"The best of {len(tuning.scores)} candidates, by {tuning.plan.options.criterion}", columns, rows
    )


def _figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.4f}"


def _grid(title: str, study: Study, columns: dict[str, tuple[str, str]]) -> Grid:
    facts = {name: result.facts() for name, result in study.results.items()}
    rows = [
        [name, *(format(each[key], spec) for key, spec in columns.values())] for name, each in facts.items()
    ]
    return Grid(title, ["algorithm", *columns], rows)
