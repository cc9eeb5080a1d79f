"""The page that `evaluate --report` writes."""

from collections.abc import Callable

import numpy as np

from clustknn.evaluation.knn.ratings import Floats, means, nearest_level
from clustknn.evaluation.report import charts
from clustknn.evaluation.report.page import Chart, Page, Section, Table, Tile
from clustknn.evaluation.study.crossval import Accuracy, Study
from clustknn.evaluation.study.metrics import LONGEST_LIST
from clustknn.evaluation.study.sweep import NEAREST, Sweep
from clustknn.evaluation.study.tables import lists_grid, ratings_grid, search_grid

LENGTHS = np.array([1, 2, 3, 5, 7, 10, 15, LONGEST_LIST])


def study_page(study: Study, sweep: Sweep) -> Page:
    folds = study.bench.folds
    sections = [_ratings(study), _lists(study), _clusters(sweep)]
    if (search := search_grid(study)).rows:
        text = (
            "Voronoi cells find the same neighbours as an exhaustive search. Building the cells is counted."
        )
        sections.append(Section("Search", text, [Table(*search)]))
    return Page(
        f"Cross-validation on {folds.table.name}", str(folds), sections, _tiles(study), folds.table.synthetic
    )


def _tiles(study: Study) -> list[Tile]:
    facts = {name: result.facts() for name, result in study.results.items()}
    tiles = []
    for label, key, best in (
        ("Lowest MAE", "mae", min),
        ("Lowest RMSE", "rmse", min),
        ("Highest precision@3", "precision_3", max),
        ("Highest F1@10", "f1_10", max),
    ):
        value, name = best((each[key], name) for name, each in facts.items())
        tiles.append(Tile(label, f"{value:.3f}", name))
    return tiles


def _ratings(study: Study) -> Section:
    (_, test), levels = study.bench.folds.split(0), study.bench.folds.levels
    predicted = {str(name): result.predicted for name, result in study.results.items()}
    note = (
        "NMAE is MAE over that of a random guess. EU is expected utility, where more is better, with ratings "
        f"rounded to {len(levels)} levels. Times are for one fold."
    )
    blocks: list[Chart | Table] = [
        Table(*ratings_grid(study), note, study.plan.algorithms[0]),
        charts.deciles(test.ratings, predicted),
        _error_by_level(test.ratings, predicted, levels),
    ]
    text = "The table holds means over the folds. The charts show the first fold."
    return Section("Predicting ratings", text, blocks)


def _error_by_level(actual: Floats, predicted: dict[str, Floats], levels: Floats) -> Chart:
    given, groups = np.unique(nearest_level(actual, levels), return_inverse=True)
    errors = {name: means(groups, np.abs(each - actual), len(given)) for name, each in predicted.items()}
    note = "Expected utility weighs every level alike, however rare it is."
    return charts.lines("Error by actual rating", levels[given], errors, "actual rating", "MAE", note=note)


def _lists(study: Study) -> Section:
    def against_length(title: str, curves: dict[str, Floats]) -> Chart:
        drawn = {name: curve[LENGTHS - 1] for name, curve in curves.items()}
        return charts.lines(title, LENGTHS, drawn, "length of the list, N", "mean over users", log_x=True)

    first, like = study.plan.algorithms[0], study.bench.folds.table.scale.like
    lists = {str(name): result.accuracy.lists for name, result in study.results.items()}
    precision, recall, f1 = lists[first]
    blocks: list[Chart | Table] = [
        Table(*lists_grid(study), highlight=first),
        against_length(
            f"Precision, recall and F1 of {first}", {"precision": precision, "recall": recall, "F1": f1}
        ),
        against_length("Precision of each algorithm", {name: each.precision for name, each in lists.items()}),
    ]
    text = (
        f"Each user's test items are ranked by predicted rating, and those rated {like:g} or more are "
        "relevant. To judge lists over the whole catalogue, use the replay command."
    )
    return Section("Ranking test items", text, blocks)


def _clusters(sweep: Sweep) -> Section:
    counts = [step.clusters for step in sweep.steps]

    def against_clusters(title: str, label: str, figure: Callable[[Accuracy], float]) -> Chart:
        series = {
            "clustknn": [figure(step.default) for step in sweep.steps],
            "clustknn-classic": [figure(step.classic) for step in sweep.steps],
        }
        bound = {"user-knn": figure(sweep.bound)}
        return charts.lines(title, counts, series, "clusters, k", label, levels=bound, log_x=True)

    shares = {
        "measured": [step.inside for step in sweep.steps],
        "by chance": [step.by_chance for step in sweep.steps],
    }
    inside = charts.lines(
        f"A user's {NEAREST} nearest neighbours inside their own cluster",
        counts,
        shares,
        "clusters, k",
        "share of the neighbours",
        log_x=True,
        percent=True,
        note="The rest are in other clusters, which is why ClustKNN consults every centroid.",
    )
    text = (
        "The first fold, with default options. Classic ClustKNN approximates user k-NN with k centroids in "
        "place of all the users, so user k-NN is drawn as its bound."
    )
    blocks = [
        against_clusters("Error against the number of clusters", "NMAE", lambda each: each.errors.nmae),
        against_clusters("Expected utility against the number of clusters", "EU", lambda each: each.eu),
        against_clusters(
            "Precision@3 against the number of clusters", "precision", lambda each: each.lists.precision[2]
        ),
        inside,
    ]
    return Section("How many clusters", text, blocks)
