"""The `tune` command."""

import shlex

import numpy as np
import pytest

from clustknn.errors import UserError
from clustknn.evaluation.knn.options import KnnChoices
from clustknn.evaluation.study.options import TuneOptions, TunePlan
from clustknn.evaluation.study.tuning import Candidate, Score, Tuning
from clustknn_services.settings import Settings

CLASSIC = "clustknn-classic"


def ranked(*candidates, **choices):
    """A tuning in which these candidates came out in this order."""
    plan = TunePlan.of([each.algorithm for each in candidates], TuneOptions(), KnnChoices(**choices))
    return Tuning(plan, None, dict.fromkeys(candidates, Score(0, 0)))


@pytest.mark.parametrize("algorithm", ["clustknn", CLASSIC])
def test_the_printed_settings_suit_the_services_and_give_the_tuned_error(
    clustknn, ratings, monkeypatch, algorithm
):
    flags = f"-a {algorithm} --clusters 2,12 --folds 3" + " --measure pearson" * (algorithm == CLASSIC)
    best = clustknn("tune", ratings, flags + " --json")["best"]
    assert best["clusters"] == 12
    for line in clustknn("tune", ratings, flags).splitlines():
        if line.startswith("export "):
            monkeypatch.setenv(*shlex.split(line)[1].split("="))
    settings = Settings()
    assert (settings.algorithm, settings.clusters) == (algorithm, 12)
    result = clustknn("evaluate", ratings, f"-a {algorithm} --folds 3 --json")["results"][algorithm]
    assert result["mae"] == pytest.approx(best["test_mae"], abs=1e-3)


def test_neighbours_are_tried_around_the_square_root_and_one_overfits(clustknn, ratings):
    printed = clustknn("tune", ratings, "-a user-knn --measure pearson --json")
    tried = {each["neighbours"]: each for each in printed["candidates"]}
    assert sorted(tried) == [1, 3, 6, 11, 22, 44]  # there are 120 users
    assert tried[1]["training_mae"] < 0.01 < printed["best"]["training_mae"]
    assert (
        tried[1]["test_mae"] > printed["best"]["test_mae"] == min(each["test_mae"] for each in tried.values())
    )


def test_likelihood_can_be_the_criterion(clustknn, ratings):
    printed = clustknn("tune", ratings, "--criterion likelihood --clusters 20 --folds 2 --json")
    likelihoods = [each["log_likelihood"] for each in printed["candidates"]]
    assert printed["best"]["log_likelihood"] == max(likelihoods) > np.log(1 / 5)


def test_a_measure_that_the_services_lack_is_named_and_not_pasted():
    tuning = ranked(Candidate(CLASSIC, 50, 7, "cosine"), Candidate(CLASSIC, 100, 10, "pearson"))
    assert tuning.settings() == {
        "CLUSTKNN_ALGORITHM": CLASSIC,
        "CLUSTKNN_CLUSTERS": "100",
        "CLUSTKNN_NEIGHBOURS": "10",
    }
    assert "is cosine, but the services take only pearson" in next(tuning.remarks())


@pytest.mark.parametrize(
    ("tuning", "remark"),
    [
        (ranked(Candidate("user-knn", None, 7, "pearson")), "do not run user-knn"),
        (ranked(Candidate(CLASSIC, 50, 7, "pearson"), scoring="vote"), "do not take the options"),
    ],
)
def test_what_the_services_cannot_run_gives_no_settings(tuning, remark):
    assert tuning.settings() == {}
    assert remark in next(tuning.remarks())


def test_only_the_usual_measures_that_suit_the_choices_are_tried():
    plan = TunePlan.of([], TuneOptions(), KnnChoices(search="voronoi", missing="mean"))
    assert [each.measure for each in plan.variants] == ["euclidean", "manhattan"]
    plan = TunePlan.of([], TuneOptions(measure="cosine,minkowski"), KnnChoices(power=4))
    assert [each.measure for each in plan.variants] == ["cosine", "minkowski"]
    assert plan.variants[1].power == 4


def test_the_report_plots_training_against_test_error(clustknn, ratings, tmp_path):
    report = tmp_path / "tuning.html"
    clustknn(
        "tune", ratings, f"-a clustknn -a {CLASSIC} -a user-knn --clusters 4,9 --folds 2 --report {report}"
    )
    page = report.read_text()
    assert page.count("<h3>Training and test error against clusters") == 2
    assert page.count("<h3>Training and test error against neighbours") == 2


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        ("-a svd", "'svd' is not one of clustknn, clustknn-classic, user-knn"),
        ("-a clustknn --neighbours 5", "--neighbours is ignored by clustknn"),
        ("-a clustknn --measure cosine", "--measure is ignored by clustknn"),
        ("-a user-knn --clusters 5", "--clusters is ignored by user-knn"),
        ("-a clustknn --criterion likelihood", "clustknn has none"),
        ("--measure cosine,euclidean --search voronoi --missing mean", "which cosine does not obey"),
        ("--search voronoi", "triangle inequality"),
        ("--power 4", "--power is ignored without --measure minkowski"),
        ("--clusters 5,0", "--clusters: .* greater than or equal to 1"),
        ("--measure jaccard", "--measure: .*'pearson'"),
    ],
)
def test_nonsense_is_refused_with_the_reason(clustknn, ratings, flags, reason):
    with pytest.raises(UserError, match=reason):
        clustknn("tune", ratings, flags)
