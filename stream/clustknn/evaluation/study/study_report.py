"""The page that `evaluate --report` writes."""

from collections.abc import Callable

import numpy as np

from clustknn.evaluation.knn.ratings import nearest_level
from clustknn.evaluation.report import charts
from clustknn.evaluation.report.page import Chart, Page, Section, Table, Tile
from clustknn.evaluation.study.crossval import Accuracy, Study
from clustknn.evaluation.study.metrics import LONGEST_LIST
from clustknn.evaluation.study.sweep import NEAREST, Sweep
from clustknn.evaluation.study.tables import lists_grid, ratings_grid, search_grid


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
    first, (_, test) = study.plan.algorithms[0], study.bench.folds.split(0)
    predicted = {str(name): result.predicted for name, result in study.results.items()}
    levels = study.bench.folds.levels
    note = (
        "NMAE is MAE over that of a random guess. EU is expected utility, where more is better, with ratings "
        f"rounded to {len(levels)} levels. Times are for one fold."
    )
    by_level = charts.lines(
        "Error by actual rating",
        given := np.unique(bins := levels[nearest_level(test.ratings, levels)]),
        {
            name: [np.abs(each - test.ratings)[bins == level].mean() for level in given]
            for name, each in predicted.items()
        },
        "actual rating",
        "MAE",
        note="Expected utility weighs every level alike, however rare it is.",
    )
    return Section(
        "Predicting ratings",
        "The table holds means over the folds. The charts show the first fold.",
        [Table(*ratings_grid(study), note, first), charts.deciles(test.ratings, predicted), by_level],
    )


def _lists(study: Study) -> Section:
    first, lengths = study.plan.algorithms[0], np.arange(1, LONGEST_LIST + 1)
    lists = {str(name): result.accuracy.lists for name, result in study.results.items()}
    curves = dict(zip(("precision", "recall", "F1"), lists[first], strict=True))
    precision = {name: each.precision for name, each in lists.items()}
    like = study.bench.folds.table.scale.like
    text = (
        f"Each user's test items are ranked by predicted rating, and those rated {like:g} "
        "or more are relevant. To judge lists over the whole catalogue, use the replay command."
    )
    blocks: list[Chart | Table] = [
        Table(*lists_grid(study), highlight=first),
        charts.lines(
            f"Precision, recall and F1 of {first}",
            lengths,
            curves,
            "length of the list, N",
            "mean over users",
        ),
        charts.lines("Precision of each algorithm", lengths, precision, "length of the list, N", "precision"),
    ]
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
