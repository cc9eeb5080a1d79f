"""Cross-validation: the paper's tables 3 and 4, for any ratings."""

from dataclasses import dataclass
from itertools import product
from time import perf_counter
from typing import NamedTuple

import numpy as np

from clustknn.datasets.table import RatingTable, UserAttributes
from clustknn.evaluation.errors import RatingErrors, random_mae, rating_errors
from clustknn.evaluation.knn.neighbourhood import Effort
from clustknn.evaluation.knn.ratings import Floats
from clustknn.evaluation.knn.workers import IN_THIS_THREAD, Workers
from clustknn.evaluation.study.algorithms import FIT, Nearest, Setup
from clustknn.evaluation.study.bench import Bench
from clustknn.evaluation.study.folds import Folds
from clustknn.evaluation.study.metrics import TopN, expected_utility, top_n
from clustknn.evaluation.study.options import Name, StudyPlan
from clustknn.progress import OnProgress

LIST_LENGTHS = (3, 10)


class Accuracy(NamedTuple):
    errors: RatingErrors
    eu: float
    lists: TopN

    @classmethod
    def of(cls, folds: Folds, test: RatingTable, predicted: Floats) -> "Accuracy":
        errors = rating_errors(test.ratings, predicted, random_mae(folds.table.ratings, test.scale))
        return cls(errors, expected_utility(test.ratings, predicted, folds.levels), top_n(test, predicted))


class Result(NamedTuple):
    """One algorithm's, on one fold or over all of them."""

    accuracy: Accuracy
    fit_seconds: float
    predict_seconds: float
    effort: Effort
    predicted: Floats
    """For the first fold's test ratings."""

    def facts(self) -> dict[str, float]:
        errors, eu, lists = self.accuracy
        facts = errors._asdict() | {"eu": eu}
        for n, (name, curve) in product(LIST_LENGTHS, lists._asdict().items()):
            facts[f"{name}_{n}"] = float(curve[n - 1])
        facts |= {"fit_seconds": self.fit_seconds, "predict_seconds": self.predict_seconds}
        if self.effort.exhaustive:
            computed, exhaustive = self.effort
            facts |= {"distances_computed": computed, "distances_saved": exhaustive - computed}
        return facts


@dataclass(frozen=True)
class Study:
    plan: StudyPlan
    bench: Bench
    results: dict[Name, Result]


def evaluate(
    table: RatingTable,
    plan: StudyPlan,
    attributes: UserAttributes | None = None,
    workers: Workers = IN_THIS_THREAD,
    progress: OnProgress | None = None,
) -> Study:
    """`attributes` are for the mixed distance."""
    bench, count = Bench.of(table, plan.options, plan.knn, attributes), plan.options.folds
    tasks = [(plan, name, fold) for name in plan.algorithms for fold in range(count)]
    done = bench.run(_trial, tasks, workers, progress)
    results = {name: _pooled(done[n * count : (n + 1) * count]) for n, name in enumerate(plan.algorithms)}
    return Study(plan, bench, results)


def _trial(bench: Bench, task: tuple[StudyPlan, Name, int]) -> Result:
    plan, name, fold = task
    train, test = bench.folds.split(fold)
    started = perf_counter()
    predictor = FIT[name](train, Setup(bench.toolbox, plan.options.clusters, plan.options.neighbours))
    fitted = perf_counter()
    predicted = predictor.predict(test.users, test.items)
    seconds = fitted - started, perf_counter() - fitted
    effort = predictor.neighbourhood.effort if isinstance(predictor, Nearest) else Effort()
    return Result(
        Accuracy.of(bench.folds, test, predicted), *seconds, effort, np.empty(0) if fold else predicted
    )


def _pooled(folds: list[Result]) -> Result:
    """Accuracy is the mean. Time is the median, which leaves out the first loading of compiled code."""
    errors, eu, lists = (
        np.mean(each, axis=0) for each in zip(*(fold.accuracy for fold in folds), strict=True)
    )
    fit, predict = np.median([(fold.fit_seconds, fold.predict_seconds) for fold in folds], axis=0).tolist()
    effort = Effort(*np.sum([fold.effort for fold in folds], axis=0).tolist())
    return Result(
        Accuracy(RatingErrors(*errors.tolist()), float(eu), TopN(*lists)),
        fit,
        predict,
        effort,
        folds[0].predicted,
    )
