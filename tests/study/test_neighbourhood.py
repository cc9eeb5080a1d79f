"""Predictions from neighbours: by hand, against Surprise, and against the services' classic ClustKNN."""

import numpy as np
import pytest
import surprise

from clustknn.evaluation.knn.attributes import Attributes
from clustknn.evaluation.knn.neighbourhood import Neighbourhood, Toolbox
from clustknn.evaluation.knn.options import KnnOptions
from clustknn.evaluation.knn.ratings import Biases, hold_out
from clustknn.evaluation.knn.scoring import Opinions
from clustknn.evaluation.knn.weights import learn_weights
from clustknn.evaluation.study.algorithms import FIT, Live, Setup
from tests.study.tables import GAP, gaps, table_of, tastes

# By the first item, which alone is common enough to count, the others are at 1, 2, 2 and 4 from user 0.
LINE = [[1, GAP, GAP], [2, 5, GAP], [3, 2, 1], [3, 2, GAP], [5, 5, GAP]]
ON_THE_LINE = {"measure": "manhattan", "significance": 0, "min_item_ratings": 5}


def estimate(grid, k, clusters=None, **options):
    model = Neighbourhood(table_of(grid), Toolbox(KnnOptions(**options)), clusters)
    return model.estimate(np.array([0]), np.array([1]), k)[0]


def test_inverse_square_scoring_with_and_without_observation_weights():
    options = {**ON_THE_LINE, "scoring": "inverse-square"}
    assert estimate(LINE, 2, **options) == pytest.approx((5 + 2 / 4) / (1 + 1 / 4))
    weighted = estimate(LINE, 2, **options, observation_weights=True)
    assert weighted == pytest.approx((2 * 5 + 3 * 2 / 4) / (2 + 3 / 4))


def test_a_centroid_weighs_as_much_as_its_members_who_rated_the_item():
    options = {**ON_THE_LINE, "scoring": "inverse-square", "observation_weights": True}
    assert estimate(LINE, 2, np.array([0, 1, 2, 2, 3]), **options) == pytest.approx(
        (5 + 2 * 2 / 4) / (1 + 2 / 4)
    )


def test_an_exact_match_takes_all_the_weight():
    assert estimate(
        [*LINE, [1, 4, GAP]], 3, **ON_THE_LINE | {"min_item_ratings": 6}, scoring="inverse-square"
    ) == pytest.approx(4)


def test_the_majority_wins_a_vote():
    assert [estimate(LINE, k, **ON_THE_LINE, scoring="vote") for k in (1, 3)] == [5, 2]


def test_a_tied_vote_goes_to_the_most_central_level():
    assert Opinions(np.array([[1.0, 4, 5]]), np.ones((1, 3))).majority(np.arange(1.0, 6)).tolist() == [4]


def test_shares_of_the_vote_are_smoothed_towards_the_prior():
    opinions = Opinions(np.array([[0.0, 1, 1], [0, 0, 0]]), np.array([[1.0, 1, 1], [0, 0, 0]]))
    shares = opinions.shares(np.array([0.0, 1]), prior=np.array([0.25, 0.75]))
    np.testing.assert_allclose(shares, [[1.5 / 5, 3.5 / 5], [0.25, 0.75]])


def test_a_neighbour_of_opposite_taste_is_not_heard():
    assert estimate([[1, GAP, 5], [2, 5, 4], [4, 1, 2]], 2) == pytest.approx(3 + 5 - 11 / 3)


def test_with_no_neighbour_the_baseline_answers():
    table, pair = table_of([[4, GAP], [GAP, 1]]), (np.array([0]), np.array([1]))
    assert Neighbourhood(table, Toolbox()).predict(*pair, 5) == Biases.fit(table).predict(*pair)


@pytest.mark.parametrize("measure", ["cosine", "pearson"])
def test_user_knn_equals_surprises(measure, tmp_path):
    """Surprise centres Pearson on the co-rated items only. The paper's is its cosine on centred ratings."""
    grid = tastes(60, 40, whole=False)
    means = np.nanmean(grid, 1) if measure == "pearson" else np.zeros(60)
    table, file = table_of(grid - means[:, None]), tmp_path / "ratings.txt"
    np.savetxt(file, np.column_stack((table.users, table.items, table.ratings)), "%d %d %.12f")
    theirs = surprise.KNNWithMeans(k=7, sim_options={"name": "cosine"}, verbose=False)
    theirs.fit(surprise.Dataset.load_from_file(str(file), surprise.Reader()).build_full_trainset())
    expected = [
        means[u] + theirs.predict(str(u), str(i), clip=False).est for u, i in zip(*gaps(grid), strict=True)
    ]

    ours = Neighbourhood(table_of(grid), Toolbox(KnnOptions(measure=measure, significance=0)))
    np.testing.assert_allclose(ours.estimate(*gaps(grid), 7), expected, atol=1e-5)


def test_the_toolbox_on_the_same_clusters_equals_the_services():
    grid = np.pad(tastes(200, 60, known=0.3, whole=False), (0, 1), constant_values=GAP)
    table, setup = table_of(grid), Setup(clusters=20, neighbours=5)
    served = FIT["clustknn-classic"](table, setup)
    assert isinstance(served, Live)
    blocks = Toolbox(KnnOptions(search="blocks", block_size=10))
    tooled = FIT["clustknn-classic"](table, setup._replace(toolbox=blocks))
    assert not isinstance(tooled, Live)
    # The services round to thousandths, which now and then swaps two centroids that are all but equally near.
    assert np.mean(np.abs(tooled.predict(*gaps(grid)) - served.predict(*gaps(grid))) < 2e-3) > 0.998


@pytest.mark.parametrize(
    "options", [{}, {"measure": "euclidean"}, {"measure": "manhattan", "missing": "mean"}], ids=str
)
def test_learnt_weights_favour_the_items_that_tell_tastes_apart(options):
    noise = np.random.default_rng(0).integers(1, 6, (300, 20))
    table = table_of(np.hstack((tastes(300, 20, known=0.8), noise)))
    train, test = hold_out(table, 0.1, seed=1)
    weighted = Toolbox(KnnOptions(**options, learn_weights=True))
    weights = learn_weights(train, weighted, 15)
    assert weights[:20].mean() > 1.5 * weights[20:].mean()

    def error(toolbox):
        misses = (
            FIT["user-knn"](train, Setup(toolbox, neighbours=15)).predict(test.users, test.items)
            - test.ratings
        )
        return np.abs(misses[test.items < 20]).mean()

    assert error(weighted) < error(Toolbox(KnnOptions(**options)))


def test_learnt_weights_favour_the_attribute_that_matters():
    random = np.random.default_rng(0)
    codes = random.integers(0, 4, (200, 3))
    grid = random.integers(1, 6, (4, 30))[codes[:, 1]]
    attributes = Attributes(random.normal(size=(200, 1)), codes)
    toolbox = Toolbox(KnnOptions(measure="mixed", learn_weights=True), attributes=attributes)
    assert learn_weights(table_of(grid), toolbox, 20).argmax() == 2
