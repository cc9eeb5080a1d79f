"""The page that `tune --report` writes."""

from collections.abc import Iterator, Mapping

import numpy as np

from clustknn.evaluation.report import charts
from clustknn.evaluation.report.page import Chart, Page, Section, Table, Tile
from clustknn.evaluation.study.tables import tuning_grid
from clustknn.evaluation.study.tuning import Candidate, Score, Tuning, square_root_rule

Curve = Mapping[int, float | None]


def tuning_page(tuning: Tuning) -> Page:
    folds, best = tuning.bench.folds, tuning.best
    tiles = [Tile("Test MAE", f"{tuning.scores[best].test_mae:.3f}", "of the best candidate")]
    tiles += [Tile(name.capitalize(), str(value)) for name, value in best._asdict().items() if value]
    tables = [Table(*tuning_grid(tuning), note="Each figure is a mean over the folds.")]
    if settings := tuning.settings():
        tables.insert(0, Table("Settings for the services", ["name", "value"], list(settings.items())))
    sections = [Section("What to use", " ".join(tuning.remarks()), tables)]
    sections += [_section(tuning, tuning.best_of(algorithm)) for algorithm in tuning.plan.algorithms]
    return Page(f"Tuning on {folds.table.name}", str(folds), sections, tiles, folds.table.synthetic)


def _section(tuning: Tuning, best: Candidate) -> Section:
    blocks = [*_by_clusters(tuning, best)] if best.clusters else []
    blocks += _by_neighbours(tuning, best) if best.neighbours else []
    text = (
        "Each chart varies one setting, and keeps the others at their best. Where training error falls and "
        "test error does not, the model is memorising."
    )
    return Section(best.algorithm, text, blocks)


def _by_clusters(tuning: Tuning, best: Candidate) -> Iterator[Chart]:
    scores: dict[int, Score] = {}
    for each, score in tuning.scores.items():
        if each.clusters and (each.algorithm, each.measure) == (best.algorithm, best.measure):
            scores.setdefault(each.clusters, score)
    note = "Each point has its own best number of neighbours." if best.neighbours else ""
    yield _chart("Training and test error", "clusters", "MAE", _errors(scores), note)
    if not best.neighbours:
        yield _chart("Test error alone", "clusters", "MAE", {"test": _errors(scores)["test"]})


def _by_neighbours(tuning: Tuning, best: Candidate) -> Iterator[Chart]:
    by_measure: dict[str, dict[int, Score]] = {}
    for each, score in tuning.scores.items():
        if each.neighbours and (each.algorithm, each.clusters) == (best.algorithm, best.clusters):
            by_measure.setdefault(str(each.measure), {})[each.neighbours] = score
    scores = by_measure[str(best.measure)]
    root = square_root_rule(best.clusters or len(tuning.bench.folds.table.user_ids))
    yield _chart(
        "Training and test error", "neighbours", "MAE", _errors(scores), f"The square-root rule gives {root}."
    )
    likelihood = {k: score.log_likelihood for k, score in scores.items()}
    yield _chart("Likelihood", "neighbours", "mean log likelihood", {"test": likelihood})
    errors = {measure: _errors(each)["test"] for measure, each in by_measure.items()}
    yield _chart("Each measure's test error", "neighbours", "MAE", errors)


def _errors(scores: dict[int, Score]) -> dict[str, Curve]:
    return {
        "test": {x: score.test_mae for x, score in scores.items()},
        "training": {x: score.training_mae for x, score in scores.items()},
    }


def _chart(what: str, setting: str, label: str, curves: dict[str, Curve], note: str = "") -> Chart:
    x = sorted(next(iter(curves.values())))
    series = {name: np.array([curve[each] for each in x], float) for name, curve in curves.items()}
    return charts.lines(f"{what} against {setting}", x, series, setting, label, log_x=True, note=note)
