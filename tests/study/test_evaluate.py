"""The `evaluate` command."""

import pytest

from clustknn.errors import UserError
from clustknn.evaluation.study.options import NAMES

FIGURES = (
    "mae",
    "rmse",
    "nmae",
    "eu",
    *(f"{name}_{n}" for n in (3, 10) for name in ("precision", "recall", "f1")),
)


def figures(printed):
    return {name: [result[key] for key in FIGURES] for name, result in printed["results"].items()}


def test_one_command_gives_the_whole_table(clustknn, ratings):
    results = clustknn("evaluate", ratings, "--json")["results"]
    assert tuple(results) == NAMES
    for result in results.values():
        assert result["nmae"] == pytest.approx(result["mae"] / 1.6)
        assert result["mae"] < result["rmse"]
        assert result["recall_3"] < result["recall_10"]
        assert min(result["fit_seconds"], result["predict_seconds"]) > 0


def test_the_printed_table_is_the_json(clustknn, ratings):
    result = clustknn("evaluate", ratings, "-a baseline --json")["results"]["baseline"]
    errors, lists = (
        line.split()
        for line in clustknn("evaluate", ratings, "-a baseline").splitlines()
        if "baseline" in line
    )
    assert [float(cell) for cell in errors[1:5] + lists[1:]] == pytest.approx(
        [result[key] for key in FIGURES], abs=0.005
    )


def test_neither_workers_nor_the_search_change_a_figure(clustknn, ratings):
    flags = "-a user-knn -a clustknn-classic --measure manhattan --missing mean --folds 2 --json "
    alone = figures(clustknn("evaluate", ratings, flags + "--workers 1"))
    for more in "--workers 3", "--search blocks --block-size 25 --workers 1", "--search voronoi":
        assert figures(clustknn("evaluate", ratings, flags + more)) == alone


def test_the_saving_of_voronoi_cells_is_reported(clustknn, ratings):
    flags = "-a user-knn --measure chebyshev --missing mean --search voronoi --neighbours 1 --folds 20"
    result = clustknn("evaluate", ratings, flags + " --json")["results"]["user-knn"]
    assert result["distances_saved"] > 0
    assert f"{result['distances_computed']:,}" in clustknn("evaluate", ratings, flags)


@pytest.mark.parametrize("algorithm", ["user-knn", "clustknn-classic"])
def test_every_choice_reaches_the_algorithm(clustknn, ratings, algorithm):
    choices = [
        "",
        *("--seed 1", "--neighbours 3", "--significance 200", "--observation-weights", "--cap"),
        *(
            "--min-item-ratings 30",
            "--missing mean",
            "--missing baseline",
            "--scoring vote",
            "--scoring inverse-square",
        ),
        *(
            "--scaling z-score",
            "--scaling min-max",
            "--scaling percentile",
            "--measure euclidean --scaling centre",
        ),
        *(f"--measure {name}" for name in ("cosine", "euclidean", "manhattan", "chebyshev", "canberra")),
        *("--measure minkowski", "--measure minkowski --power 4"),
        *("--measure mahalanobis", "--measure mahalanobis --regularisation 0.1"),
    ]
    printed = [
        clustknn("evaluate", ratings, f"-a {algorithm} --folds 2 --json {choice}") for choice in choices
    ]
    assert len({each["results"][algorithm]["mae"] for each in printed}) == len(choices)


def test_the_environment_gives_the_settings_that_no_flag_does(clustknn, ratings):
    flags = "-a clustknn-classic --folds 2 --json "
    three = figures(clustknn("evaluate", ratings, flags + "--clusters 3", CLUSTKNN_CLUSTERS="9"))
    assert figures(clustknn("evaluate", ratings, flags, CLUSTKNN_CLUSTERS="3")) == three
    assert figures(clustknn("evaluate", ratings, flags)) != three


def test_a_special_value_is_no_rating(clustknn, ratings, tmp_path):
    marked = tmp_path / "ratings.csv"
    marked.write_text(ratings.read_text() + "0,900,99\n1,900,99\n")
    flags = "-a user-knn --json"
    assert figures(clustknn("evaluate", marked, flags + " --not-rated 99")) == figures(
        clustknn("evaluate", ratings, flags)
    )


@pytest.mark.parametrize(
    "kinds", ["", "--categorical group,noise", "--cap --scaling percentile --learn-weights"]
)
def test_users_are_compared_by_a_file_of_their_attributes(clustknn, tmp_path, kinds):
    ratings, users = tmp_path / "ratings.csv", tmp_path / "users.csv"
    rows = (f"{user},{item},{1 + 4 * ((user + item) % 2)}\n" for user in range(40) for item in range(10))
    ratings.write_text("user,item,rating\n" + "".join(rows))
    users.write_text(
        "id,group,noise,blank\n" + "".join(f"{user},{user % 2},{user // 20},\n" for user in range(40))
    )
    flags = f"-a user-knn --measure mixed --attributes {users} --scoring vote --neighbours 3 --json {kinds}"
    assert clustknn("evaluate", ratings, flags)["results"]["user-knn"]["mae"] == 0


def test_the_report_has_the_papers_figures(clustknn, ratings, tmp_path):
    source, report = tmp_path / "<b>&.csv", tmp_path / "study.html"
    source.write_text(ratings.read_text())
    flags = f"-a user-knn --measure euclidean --missing mean --search voronoi --json --report {report}"
    mae = clustknn("evaluate", source, flags)["results"]["user-knn"]["mae"]
    page = report.read_text()
    for part in (
        "by decile",
        "Precision, recall and F1",
        "Error against the number",
        "own cluster",
        "saved",
        f"{mae:.4f}",
    ):
        assert part in page
    assert "&lt;b&gt;&amp;" in page
    assert "<b>" not in page


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        ("-a knn", "'knn' is not one of clustknn, "),
        ("-a svd --clusters 5", r"--clusters \(CLUSTKNN_CLUSTERS\) is ignored by svd"),
        ("-a clustknn --neighbours 20", "--neighbours .* is ignored by clustknn"),
        ("-a item-knn -a plsa --measure cosine", "--measure is ignored by item-knn, plsa"),
        ("--search voronoi --missing mean", "triangle inequality, which pearson does not obey"),
        ("--search voronoi --measure euclidean", "add --missing mean"),
        ("--measure mahalanobis --missing co-rated", "needs whole rows"),
        ("--measure mahalanobis --learn-weights", "--learn-weights is ignored"),
        ("--measure minkowski --power 0.5", "--power: .* greater than or equal to 1"),
        ("--measure minkowski --power nan", "--power: .* finite"),
        ("--power 2", "--power is ignored without --measure minkowski"),
        ("--regularisation 0.1", "--regularisation is ignored without --measure mahalanobis"),
        ("--cells 4", "--cells is ignored without --search voronoi"),
        ("--block-size 40", "--block-size is ignored without --search blocks"),
        ("--scaling centre", "pearson, which centres by itself"),
        ("--missing mean --significance 5", "--significance counts co-rated items"),
        ("--measure mixed", "centroids lack: use --algorithm user-knn"),
        ("-a user-knn --measure mixed --missing mean", "--missing is about ratings"),
        ("-a user-knn --measure mixed --scaling centre", "takes off a mean rating"),
        ("-a user-knn --measure mixed", "has no user attributes"),
        ("--attributes users.csv", "--attributes is ignored without --measure mixed"),
        ("-a user-knn --measure mixed --categorical zip", "--categorical is ignored without --attributes"),
        ("-a user-knn --measure mixed --attributes nowhere.csv", "cannot read nowhere.csv"),
        ("--dask tcp://127.0.0.1:port", "cannot reach a scheduler at tcp://127.0.0.1:port"),
        ("--folds 1", "--folds: .* greater than or equal to 2"),
        ("--workers 2 --dask tcp://127.0.0.1:0", "--workers is ignored with --dask"),
        ("--report nowhere/study.html", "there is no folder nowhere"),
    ],
)
def test_nonsense_is_refused_with_the_reason(clustknn, ratings, flags, reason):
    with pytest.raises(UserError, match=reason):
        clustknn("evaluate", ratings, flags)


def test_accuracy_on_movielens_100k_holds(clustknn, movielens):
    limits = {"clustknn": 0.725, "clustknn-classic": 0.745, "user-knn": 0.735, "item-knn": 0.74, "svd": 0.735}
    limits |= {"plsa": 0.755, "personality-diagnosis": 0.82, "baseline": 0.75}
    results = clustknn("evaluate", movielens("ml-100k"), "--json --workers 1")["results"]
    assert {name: each["mae"] for name, each in results.items() if each["mae"] > limits[name]} == {}


def test_movielens_users_can_be_compared_by_their_attributes(clustknn, movielens):
    printed = clustknn(
        "evaluate", movielens("ml-100k"), "-a user-knn --measure mixed --search voronoi --json"
    )
    assert printed["results"]["user-knn"]["mae"] < 0.77
