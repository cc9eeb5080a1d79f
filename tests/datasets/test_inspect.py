import json

import pytest
from typer.testing import CliRunner

from clustknn.datasets.options import DEFAULTS
from clustknn.errors import UserError
from clustknn_services.cli.app import app
from clustknn_services.cli.source import read_source

RATINGS = "user,item,rating,date\na,x,2,2024-01-02\na,x,1,2024-01-01\nb,y,4,2024-01-03\n"


def inspect(*arguments):
    result = CliRunner().invoke(app, ["inspect", *map(str, arguments), "--json"], catch_exceptions=False)
    return json.loads(result.stdout), result.stderr


def test_facts(write):
    facts, said = inspect(write(RATINGS))
    assert facts == {
        "rows": 3,
        "users": 2,
        "items": 2,
        "ratings": 2,
        "mean": 3,
        "scale": [1, 4],
        "first_time": "2024-01-01T00:00:00.000Z",
        "last_time": "2024-01-03T00:00:00.000Z",
        "catalogue": 0,
        "synthetic": False,
    }
    assert "on the scale 1,4 (from the data" in said
    assert "taken as UTC" in said


def test_the_flag_beats_the_environment(write, monkeypatch):
    monkeypatch.setenv("CLUSTKNN_SCALE", "0,10")
    assert inspect(write(RATINGS))[0]["scale"] == [0, 10]
    assert inspect(write(RATINGS), "--scale", "1,5")[0]["scale"] == [1, 5]
    monkeypatch.setenv("CLUSTKNN_SCALE", "five")
    with pytest.raises(UserError, match="CLUSTKNN_SCALE: give the lowest"):
        inspect(write(RATINGS))


def test_reading_flags(write):
    flags = ["--no-header", "--no-quotes", "--delimiter", "tab", "--columns", "user=3,item=2,rating=1"]
    facts, _ = inspect(write('4\t"x\ta\n99\ty\ta\n'), *flags, "--not-rated", "99")
    assert (facts["rows"], facts["mean"]) == (1, 4)


def test_synthetic_is_labelled():
    facts, said = inspect("synthetic")
    assert facts["synthetic"]
    assert "synthetic (made-up) ratings" in said


def test_an_item_file(write):
    facts, _ = inspect(write("id,title\n1,One\n"))
    assert (facts["catalogue"], facts["ratings"], facts["mean"]) == (1, 0, None)


def test_nothing_is_learnt_without_a_scale(write):
    with pytest.raises(UserError, match=r"every rating in data\.csv is 1, .*--scale"):
        read_source(str(write("a,x,1\nb,y,1\n")), DEFAULTS)
