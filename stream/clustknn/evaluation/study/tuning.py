"""Choosing clusters, neighbours and measure by cross-validation."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import sqrt
from typing import Any, NamedTuple

import numpy as np

from clustknn.datasets.table import RatingTable, UserAttributes
from clustknn.evaluation.knn.neighbourhood import Neighbourhood
from clustknn.evaluation.knn.options import MeasureName
from clustknn.evaluation.knn.ratings import Floats, nearest_level, subset
from clustknn.evaluation.knn.weights import fit_neighbourhood
from clustknn.evaluation.knn.workers import IN_THIS_THREAD, Workers
from clustknn.evaluation.study.algorithms import Live, Setup
from clustknn.evaluation.study.bench import Bench
from clustknn.evaluation.study.options import CLUSTERED, Name, TunePlan
from clustknn.progress import OnProgress

TEST_SAMPLE, TRAINING_SAMPLE = 50_000, 10_000
"""The most ratings of a fold that a candidate is scored on. All candidates get the same ones."""


class Candidate(NamedTuple):
    """`None` stands for a setting that the algorithm does not have."""

    algorithm: Name
    clusters: int | None
    neighbours: int | None = None
    measure: MeasureName | None = None


class Score(NamedTuple):
    training_mae: float
    test_mae: float
    log_likelihood: float | None = None
    """The mean, over test ratings, of the log of the share of the neighbours' votes that each got."""


@dataclass(frozen=True)
class Tuning:
    plan: TunePlan
    bench: Bench
    scores: dict[Candidate, Score]
    """Best first."""

    @property
    def best(self) -> Candidate:
        return next(iter(self.scores))

    def best_of(self, algorithm: Name) -> Candidate:
        return next(each for each in self.scores if each.algorithm == algorithm)

    @property
    def best_served(self) -> Candidate | None:
        """The best of those that the services can run."""
        served = {None} | {variant.measure for variant in self.plan.variants if variant.as_served}
        return next(
            (each for each in self.scores if each.algorithm in CLUSTERED and each.measure in served), None
        )

    def settings(self) -> dict[str, str]:
        """The environment that makes the services run `best_served`."""
        if (served := self.best_served) is None:
            return {}
        values = {"ALGORITHM": served.algorithm, "CLUSTERS": served.clusters, "NEIGHBOURS": served.neighbours}
        return {f"CLUSTKNN_{name}": str(value) for name, value in values.items() if value is not None}

    def remarks(self) -> Iterator[str]:
        """What to know before using `settings`."""
        if self.best.algorithm not in CLUSTERED:
            yield f"The services do not run {self.best.algorithm}, which did best."
        if "clustknn-classic" in self.plan.algorithms:
            measure = self.best_of("clustknn-classic").measure
            if measure != "pearson":
                yield f"Classic ClustKNN's best measure is {measure}, but the services take only pearson."
            elif not any(variant.as_served for variant in self.plan.variants):
                yield "The services do not take the options that were given for clustknn-classic."
        if self.best_served is None:
            yield "Nothing that was tried can run in the services, so there are no settings to paste."
        else:
            yield "These settings are tuned for predicted ratings. Check their lists with clustknn replay."

    def facts(self) -> dict[str, Any]:
        rows = {candidate: candidate._asdict() | score._asdict() for candidate, score in self.scores.items()}
        return {
            "criterion": self.plan.options.criterion,
            "best": rows[self.best],
            "best_of": {name: rows[self.best_of(name)] for name in self.plan.algorithms},
            "settings": self.settings(),
            "remarks": list(self.remarks()),
            "candidates": list(rows.values()),
        }


def square_root_rule(candidates: int) -> int:
    return round(sqrt(candidates))


def tune(
    table: RatingTable,
    plan: TunePlan,
    attributes: UserAttributes | None = None,
    workers: Workers = IN_THIS_THREAD,
    progress: OnProgress | None = None,
) -> Tuning:
    bench = Bench.of(table, plan.options, plan.variants[0], attributes)
    counts = sorted(set(plan.options.clusters or bench.cluster_counts()))
    tasks = [
        (plan, Candidate(name, count), fold)
        for name in plan.algorithms
        for count in (counts if name in CLUSTERED else [None])
        for fold in range(plan.options.folds)
    ]
    folds = defaultdict(list)
    for scores in bench.run(_trial, tasks, workers, progress):
        for candidate, score in scores.items():
            folds[candidate].append(score)
    means = {candidate: Score(*np.mean(scores, axis=0).tolist()) for candidate, scores in folds.items()}
    by_error = plan.options.criterion == "error"
    ranked = sorted(
        means.items(), key=lambda each: each[1].test_mae if by_error else -(each[1].log_likelihood or 0)
    )
    return Tuning(plan, bench, dict(ranked))


class _Sample(NamedTuple):
    """Some test ratings, then some training ones."""

    table: RatingTable
    tested: int

    def maes(self, predicted: Floats) -> list[float]:
        misses = np.abs(predicted - self.table.ratings)
        return [misses[self.tested :].mean(), misses[: self.tested].mean()]


def _trial(bench: Bench, task: tuple[TunePlan, Candidate, int]) -> dict[Candidate, list[float]]:
    """Cluster once, search once for each measure, and score every number of neighbours from that search."""
    plan, base, fold = task
    train, _ = bench.folds.split(fold)
    training, test = bench.folds.rows(fold)
    rows = np.append(test[:TEST_SAMPLE], training[:TRAINING_SAMPLE])
    sample = _Sample(subset(bench.folds.table, rows), min(len(test), TEST_SAMPLE))
    if base.algorithm == "clustknn" and base.clusters:
        live = Live(train, "clustknn", Setup(bench.toolbox, base.clusters))
        return {base: sample.maes(live.predict(sample.table.users, sample.table.items))}

    clusters = (
        Live(train, "clustknn-classic", Setup(bench.toolbox, base.clusters)).clusters()
        if base.clusters
        else None
    )
    ks = sorted(set(plan.options.neighbours or _around_the_root(base.clusters or len(train.user_ids))))
    scores = {}
    for variant in plan.variants:
        model = fit_neighbourhood(train, replace(bench.toolbox, options=variant), ks[len(ks) // 2], clusters)
        for k, score in zip(ks, _by_neighbours(model, train, sample, ks), strict=True):
            scores[base._replace(neighbours=k, measure=variant.measure)] = score
    return scores


def _around_the_root(candidates: int) -> list[int]:
    """One neighbour, to show overfitting, then from a quarter of the root to four times it."""
    root = square_root_rule(candidates)
    return [1, *(min(max(round(root * 2.0**step), 1), candidates) for step in range(-2, 3))]


def _by_neighbours(
    model: Neighbourhood, train: RatingTable, sample: _Sample, ks: list[int]
) -> Iterator[list[float]]:
    users, items, grid = sample.table.users, sample.table.items, model.levels
    prior = (np.bincount(nearest_level(train.ratings, grid), minlength=len(grid)) + 1) / (
        len(train) + len(grid)
    )
    actual = nearest_level(sample.table.ratings, grid)
    estimates, chances = np.empty((2, len(ks), len(users)))
    for pairs, opinions in model.opinions(users, items, max(ks)):
        for row, k in enumerate(ks):
            estimates[row, pairs] = model.score(opinions.first(k))
            chances[row, pairs] = opinions.first(k).shares(grid, prior)[np.arange(len(pairs)), actual[pairs]]
    for estimate, chance in zip(estimates, chances, strict=True):
        predicted = model.fallback.complete(estimate, users, items)
        yield [*sample.maes(predicted), np.log(chance[: sample.tested]).mean()]
