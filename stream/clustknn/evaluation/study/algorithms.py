"""The eight algorithms, behind one protocol."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from typing import NamedTuple, Protocol

import numpy as np

from clustknn.datasets.table import RatingTable
from clustknn.evaluation.knn.neighbourhood import Neighbourhood, Toolbox
from clustknn.evaluation.knn.ratings import Biases, Floats, Positions
from clustknn.evaluation.knn.weights import fit_neighbourhood
from clustknn.evaluation.study.diagnosis import PersonalityDiagnosis
from clustknn.evaluation.study.item_knn import ItemKnn
from clustknn.evaluation.study.options import CLASSIC_NEIGHBOURS, CLUSTERS, KNN_NEIGHBOURS, Name
from clustknn.evaluation.study.plsa import Plsa
from clustknn.evaluation.study.svd import Svd
from clustknn.ids import keys_of
from clustknn.recommender import Recommender
from clustknn.settings import Algorithm

UNTIMED = np.datetime64("2000-01-01", "ms")
"""When ratings that have no times are taken to be given. A fixed time keeps the figures repeatable."""


class Predictor(Protocol):
    def predict(self, users: Positions, items: Positions) -> Floats:
        """A rating on the scale for each pair of positions in the table's ids, in training or not."""


class Setup(NamedTuple):
    toolbox: Toolbox = Toolbox()
    clusters: int = CLUSTERS
    neighbours: int | None = None
    """By default, the number that is usual for the algorithm."""


class Live:
    """What the services compute, by the same code."""

    def __init__(self, train: RatingTable, algorithm: Algorithm, setup: Setup) -> None:
        self.user_ids, self.item_ids = train.user_ids, train.item_ids
        self.recommender = Recommender(
            train.scale,
            clusters=setup.clusters,
            seed=setup.toolbox.seed,
            algorithm=algorithm,
            neighbours=setup.neighbours or CLASSIC_NEIGHBOURS,
            recluster_interval=inf,
        )
        times = np.full(len(train), UNTIMED) if train.times is None else train.times
        self.recommender.rate_many(
            self.user_ids[train.users], self.item_ids[train.items], train.ratings, times
        )
        self.recommender.recluster()

    def predict(self, users: Positions, items: Positions) -> Floats:
        return self.recommender.predict_many(self.user_ids[users], self.item_ids[items])

    def clusters(self) -> Positions:
        """Each user's, or -1 for one who has no training ratings."""
        return self.recommender.model.clusters_of(keys_of(self.user_ids))


@dataclass(frozen=True)
class Nearest:
    neighbourhood: Neighbourhood
    k: int

    def predict(self, users: Positions, items: Positions) -> Floats:
        return self.neighbourhood.predict(users, items, self.k)


def _classic(train: RatingTable, setup: Setup) -> Predictor:
    """The services' own code, or with any other choice the toolbox on the same clusters."""
    live, options = Live(train, "clustknn-classic", setup), setup.toolbox.options
    if options.as_served and options.search == "exhaustive":
        return live
    k = setup.neighbours or CLASSIC_NEIGHBOURS
    return Nearest(fit_neighbourhood(train, setup.toolbox, k, live.clusters()), k)


def user_knn(train: RatingTable, setup: Setup) -> Nearest:
    k = setup.neighbours or KNN_NEIGHBOURS
    return Nearest(fit_neighbourhood(train, setup.toolbox, k), k)


FIT: dict[Name, Callable[[RatingTable, Setup], Predictor]] = {
    "clustknn": lambda train, setup: Live(train, "clustknn", setup),
    "clustknn-classic": _classic,
    "user-knn": user_knn,
    "item-knn": lambda train, setup: ItemKnn(train, setup.neighbours or KNN_NEIGHBOURS),
    "svd": lambda train, setup: Svd.fit(train, setup.toolbox.seed),
    "plsa": lambda train, setup: Plsa(train, setup.toolbox.seed),
    "personality-diagnosis": lambda train, _: PersonalityDiagnosis(train),
    "baseline": lambda train, _: Biases.fit(train),
}
