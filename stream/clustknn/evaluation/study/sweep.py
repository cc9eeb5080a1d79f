"""The paper's figures 3 and 5: what the number of clusters does. First fold, default options."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from clustknn.evaluation.knn.neighbourhood import Toolbox
from clustknn.evaluation.knn.ratings import Positions
from clustknn.evaluation.knn.search import Exhaustive, Space
from clustknn.evaluation.knn.workers import IN_THIS_THREAD, Workers
from clustknn.evaluation.study.algorithms import Live, Setup, user_knn
from clustknn.evaluation.study.bench import Bench
from clustknn.evaluation.study.crossval import Accuracy
from clustknn.progress import OnProgress

NEAREST = 20


class Step(NamedTuple):
    clusters: int
    default: Accuracy
    classic: Accuracy
    inside: float
    """The share of users' nearest neighbours who are in the same cluster."""
    by_chance: float
    """That share, were neighbours drawn at random."""


@dataclass(frozen=True)
class Sweep:
    steps: list[Step]
    bound: Accuracy
    """User k-NN's, which classic ClustKNN becomes when each user has a cluster."""


def sweep(bench: Bench, workers: Workers = IN_THIS_THREAD, progress: OnProgress | None = None) -> Sweep:
    bench = replace(bench, toolbox=Toolbox(seed=bench.toolbox.seed))
    ((bound, links),) = bench.run(_bound, [0], workers, None)
    return Sweep(
        bench.run(_step, [(count, links) for count in bench.cluster_counts()], workers, progress), bound
    )


def nearest_users(space: Space, n: int = NEAREST) -> Positions:
    """Two rows: a user, and one of the `n` other users nearest to them."""
    users = np.arange(space.points.shape[0])
    everyone = replace(space, holders=csr_array(np.ones((1, len(users)))))
    links = []
    for batch, found, _ in Exhaustive(everyone).nearest(users, np.zeros_like(users), n + 1):
        others = np.isfinite(found.distances) & (found.entries != batch.queries[:, None])
        rows, places = (others & (others.cumsum(1) <= n)).nonzero()
        links.append((batch.queries[rows], found.entries[rows, places]))
    return np.hstack(links)


def _bound(bench: Bench, fold: int) -> tuple[Accuracy, Positions]:
    train, test = bench.folds.split(fold)
    model = user_knn(train, Setup(bench.toolbox))
    accuracy = Accuracy.of(bench.folds, test, model.predict(test.users, test.items))
    return accuracy, nearest_users(model.neighbourhood.space)


def _step(bench: Bench, task: tuple[int, Positions]) -> Step:
    (count, links), (train, test) = task, bench.folds.split(0)
    setup = Setup(bench.toolbox, count)
    models = Live(train, "clustknn", setup), Live(train, "clustknn-classic", setup)
    default, classic = (
        Accuracy.of(bench.folds, test, model.predict(test.users, test.items)) for model in models
    )
    clusters = models[1].clusters()
    inside = np.count_nonzero(clusters[links[0]] == clusters[links[1]]) / max(links.shape[1], 1)
    sizes = np.bincount(clusters[clusters >= 0])
    by_chance = (sizes * (sizes - 1)).sum() / max(sizes.sum() * (sizes.sum() - 1), 1)
    return Step(count, default, classic, float(inside), float(by_chance))
