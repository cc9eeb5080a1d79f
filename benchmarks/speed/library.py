"""The library beside River, implicit, scikit-learn and Surprise.

Each side first does the work untimed or on a sample, gets its input ready-made in the form that it takes, and
runs as often as the other. The best run counts.
"""

import gc
import time
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import surprise
from implicit.cpu.als import AlternatingLeastSquares
from numpy.typing import NDArray
from river import optim, reco
from scipy import sparse
from sklearn.cluster import BisectingKMeans

from benchmarks.rig.events import rows_of, second_thoughts
from benchmarks.speed.results import Race, Row
from clustknn import Recommender
from clustknn.datasets.table import RatingTable
from clustknn.model.bisecting import bisect

CHUNK = 1000
ROUNDS = 500
CLUSTERS = 200
WARM_UP = slice(30_000)


def cpu_seconds(work: Callable[[], object]) -> float:
    """What exists already is hidden from the collector, so that nobody pays for the benchmark's own data."""
    gc.collect()
    gc.freeze()
    began = time.process_time()
    work()
    seconds = time.process_time() - began
    gc.unfreeze()
    return seconds


def _columns(table: RatingTable) -> tuple[NDArray, ...]:
    """Ids are strings, for every contender that takes ids."""
    return table.user_ids[table.users], table.item_ids[table.items], table.ratings, table.times


def _triples(table: RatingTable) -> list[tuple[str, str, float]]:
    return list(zip(*(column.tolist() for column in _columns(table)[:3]), strict=True))


def _matrix(table: RatingTable) -> sparse.csr_matrix:
    standing = rows_of(table, table.standing())
    return sparse.csr_matrix((standing.ratings, (standing.users, standing.items)), dtype=np.float32)


def _learnt(table: RatingTable) -> Recommender:
    recommender = Recommender(table.scale)
    recommender.rate_many(*_columns(table))
    recommender.recommend(table.user_ids[0])
    return recommender


def _river() -> reco.BiasedMF:
    """With ten factors, the fewest of any in the accuracy benchmark."""
    return reco.BiasedMF(10, bias_optimizer=optim.SGD(0.025), latent_optimizer=optim.SGD(0.05), seed=0)


def _teach(model: reco.BiasedMF, triples: list[tuple[str, str, float]]) -> None:
    learn_one = model.learn_one
    for user, item, rating in triples:
        learn_one(user, item, rating)


def _rate_in_chunks(table: RatingTable, size: int, reading: bool) -> float:
    columns, recommender = _columns(table), Recommender(table.scale)

    def work() -> None:
        for start in range(0, len(table), size):
            recommender.rate_many(*(column[start : start + size] for column in columns))
            if reading or start + size >= len(table):
                recommender.recommend(columns[0][start])

    return cpu_seconds(work)


def rate_many(table: RatingTable) -> Iterator[Row]:
    """A due snapshot is built at the next read, so each run ends with one. Reading all along builds most."""
    _teach(_river(), _triples(rows_of(table, WARM_UP)))
    _rate_in_chunks(rows_of(table, WARM_UP), CHUNK, reading=True)
    theirs = cpu_seconds(partial(_teach, _river(), _triples(table)))
    for how, size, reading in (
        ("in one call", len(table), False),
        (f"{CHUNK:,} rows a call", CHUNK, False),
        (f"{CHUNK:,} rows a call and a list after each", CHUNK, True),
    ):
        race = Race(_rate_in_chunks(table, size, reading), theirs, len(table), "events")
        yield race.row(f"`rate_many`, {how}, re-clusters included", "River BiasedMF `learn_one`", 3, 15)


def recommend_many(table: RatingTable) -> Iterator[Row]:
    """Ten items for every user, each of whom has changed a rating since their last list."""
    recommender, matrix = _learnt(table), _matrix(table)
    matrix.data[:] = 1
    als = AlternatingLeastSquares(64, iterations=3, num_threads=1, random_state=0)
    als.fit(matrix, show_progress=False)
    users, ours, theirs = np.arange(matrix.shape[0]), [], []
    for turn in range(1, 6):
        recommender.rate_many(*_columns(second_thoughts(table, turn)))
        ours.append(cpu_seconds(lambda: recommender.recommend_many(table.user_ids, 10)))
        theirs.append(cpu_seconds(lambda: als.recommend(users, matrix, N=10, recalculate_user=True)))
    yield Race(min(ours), min(theirs), len(users), "lists").row(
        "`recommend_many`, from changed profiles, predicted ratings included",
        "implicit ALS, 64 factors, `recalculate_user`, in one batch",
        2,
        5,
    )


def rate_then_recommend(table: RatingTable) -> Iterator[Row]:
    """The stream's last events. River ranks the items that the user has not rated, found beforehand."""
    past, last = rows_of(table, slice(-ROUNDS)), rows_of(table, slice(-ROUNDS, None))
    recommender, river, matrix = _learnt(past), _river(), _matrix(table)
    # The cost of ranking depends on River having factors for every user and item, not on what they are.
    firsts = [np.unique(column, return_index=True)[1] for column in (table.users, table.items)]
    _teach(river, _triples(rows_of(table, np.union1d(*firsts))))
    unrated = [set(np.delete(table.item_ids, matrix[user].indices)) for user in last.users]
    events = list(zip(_triples(last), last.times.astype(np.int64).tolist(), unrated, strict=True))

    def ours(part: slice) -> None:
        for (user, item, rating), timestamp, _ in events[part]:
            recommender.rate(user, item, rating, timestamp / 1000)
            recommender.recommend(user, 10)

    def theirs(part: slice) -> None:
        for (user, item, rating), _, items in events[part]:
            river.learn_one(user, item, rating)
            river.rank(user, items)

    size = ROUNDS // 5
    parts = [slice(start, start + size) for start in range(0, ROUNDS, size)]
    runs = np.array([[cpu_seconds(partial(side, part)) for side in (ours, theirs)] for part in parts])
    # The parts are different events, so all count but the first, which warms up.
    yield Race(*runs[1:].sum(axis=0), ROUNDS - size, "rounds").row(
        "one `rate`, then one `recommend`", "River `learn_one`, then `rank`", 20, 50
    )


def inertia(matrix: sparse.csr_matrix, labels: NDArray[np.integer]) -> float:
    """The sum of squared distances to the clusters' means: Σ |x|² - Σ |S|² / n, for n rows of sum S."""
    _, clusters, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    rows = matrix.astype(np.float64)
    sums = sparse.csr_array((np.ones(len(labels)), (clusters, np.arange(len(labels))))) @ rows
    return float(rows.power(2).sum() - (sums.power(2).sum(axis=1) / sizes).sum())


def bisecting(table: RatingTable) -> Iterator[Row]:
    """On mean-centred rows of unit length. scikit-learn gets the best time and inertia of its two rules."""
    matrix = _matrix(table)
    sizes, starts = np.diff(matrix.indptr), matrix.indptr[:-1]
    matrix.data -= np.repeat(np.add.reduceat(matrix.data, starts) / sizes, sizes)
    matrix.data /= np.repeat(np.sqrt(np.add.reduceat(matrix.data**2, starts)) + 1e-9, sizes)

    def measured(cluster: Callable[[], NDArray[np.integer]]) -> tuple[float, float]:
        labels = cluster()
        return min(cpu_seconds(cluster) for _ in range(3)), inertia(matrix, labels)

    def scikit(rule: str) -> NDArray[np.integer]:
        return BisectingKMeans(CLUSTERS, bisecting_strategy=rule, random_state=0).fit(matrix).labels_

    peers = [measured(partial(scikit, rule)) for rule in ("biggest_inertia", "largest_cluster")]
    theirs, their_inertia = np.min(peers, axis=0)
    ours, our_inertia = measured(partial(bisect, sparse.csr_array(matrix), CLUSTERS, 0))
    yield Race(ours, theirs).row(
        f"bisecting k-means, k={CLUSTERS}, one trial a split, inertia {our_inertia:,.1f}",
        f"scikit-learn `BisectingKMeans`, likewise, inertia {their_inertia:,.1f}",
        2,
        5,
        fair=our_inertia <= their_inertia,
    )


def snapshot(table: RatingTable) -> Iterator[Row]:
    recommender = _learnt(table)
    reader = surprise.Reader(rating_scale=table.scale)
    trainset = surprise.Dataset(reader).construct_trainset([(*each, None) for each in _triples(table)])
    ours = min(cpu_seconds(recommender.recluster) for _ in range(2))
    theirs = min(cpu_seconds(lambda: surprise.SVD(random_state=0).fit(trainset)) for _ in range(2))
    yield Race(ours, theirs).row("a whole snapshot, weights included", "Surprise SVD `fit`", 2, 10)
