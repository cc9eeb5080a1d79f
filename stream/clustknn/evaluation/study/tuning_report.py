"""The page that `tune --report` writes."""

from collections.abc import Iterator

from clustknn.evaluation.report import charts
from clustknn.evaluation.report.page import Chart, Page, Section, Table, Tile
from clustknn.evaluation.study.tables import tuning_grid
from clustknn.evaluation.study.tuning import Candidate, Score, Tuning, square_root_rule


def tuning_page(tuning: Tuning) -> Page:
    folds, best = tuning.bench.folds, tuning.best
    tiles = [Tile("Test MAE of the best", f"{tuning.scores[best].test_mae:.3f}", best.algorithm)]
    tiles += [Tile(name.capitalize(), str(value), "of the best") for name, value in _settings(best).items()]
    tables = [Table(*tuning_grid(tuning))]
    if settings := tuning.settings():
        tables.insert(0, Table("Settings for the services", ["name", "value"], list(settings.items())))
    text = " ".join(["Each figure is a mean over the folds.", *tuning.remarks()])
    sections = [Section("What to use", text, tables)]
    for algorithm in tuning.plan.algorithms:
        text = (
            "Each chart varies one setting, and keeps the others at their best. Where training error falls "
            "and test error does not, the model is memorising."
        )
        sections.append(Section(algorithm, text, list(_charts(tuning, tuning.best_of(algorithm)))))
    return Page(f"Tuning on {folds.table.name}", str(folds), sections, tiles, folds.table.synthetic)


def _settings(candidate: Candidate) -> dict[str, int | str]:
    return {name: value for name, value in candidate._asdict().items() if name != "algorithm" and value}


def _charts(tuning: Tuning, best: Candidate) -> Iterator[Chart]:
    tried = [each for each in tuning.scores if each.algorithm == best.algorithm]
    if best.clusters:
        note = "Each point has its own best number of neighbours." if best.neighbours else ""
        by_clusters = {
            each.clusters or 0: tuning.scores[each]
            for each in reversed(tried)
            if each.measure == best.measure
        }
        yield _errors("clusters", by_clusters, note)
    if not best.neighbours:
        return
    root = square_root_rule(best.clusters or len(tuning.bench.folds.table.user_ids))
    by_neighbours = {
        each.neighbours or 0: tuning.scores[each]
        for each in tried
        if each._replace(neighbours=best.neighbours) == best
    }
    yield _errors("neighbours", by_neighbours, f"The square-root rule suggests {root}.")
    ks = sorted(by_neighbours)
    likelihood = {"test": [by_neighbours[k].log_likelihood or 0 for k in ks]}
    yield charts.lines(
        "Likelihood against neighbours", ks, likelihood, "neighbours", "mean log likelihood", log_x=True
    )
    by_measure = {
        variant.measure: [
            tuning.scores[best._replace(neighbours=k, measure=variant.measure)].test_mae for k in ks
        ]
        for variant in tuning.plan.variants
    }
    yield charts.lines("Test error of each measure", ks, {**by_measure}, "neighbours", "MAE", log_x=True)


def _errors(setting: str, scores: dict[int, Score], note: str) -> Chart:
    x = sorted(scores)
    series = {
        "test": [scores[each].test_mae for each in x],
        "training": [scores[each].training_mae for each in x],
    }
    return charts.lines(
        f"Training and test error against {setting}", x, series, setting, "MAE", log_x=True, note=note
    )
