"""Ratings and times: each is read in the one way that fits the whole file, and obeys the rules of events."""

import pytest

from clustknn.datasets import rows
from clustknn.datasets.options import ReadOptions
from clustknn.datasets.sources import load
from clustknn.times import now, to_millis


def rated(*ratings):
    return "user;item;rating\n" + "".join(f"u;i;{rating}\n" for rating in ratings)


def timed(*times):
    return "user;item;rating;time\n" + "".join(f"u;i;4;{time}\n" for time in times)


@pytest.mark.parametrize(
    ("texts", "options", "values"),
    [
        (["0", "-2.5", "+3", ".5", "1e1", "3.3"], {}, [0, -2.5, 3, 0.5, 10, 3.3]),
        (["3.14159"], {}, [3.142]),
        (["1.234", "4.5"], {}, [1.234, 4.5]),
        (["1,234", "4,5"], {}, [1.234, 4.5]),
        (["1.234", "4,5"], {}, [1234, 4.5]),
        (["0,125"], {}, [0.125]),
        (["1,234"], {"decimal": "point"}, [1234]),
        (["1,234"], {"decimal": "comma"}, [1.234]),
        (["1,234"], {"scale": "1,5"}, [1.234]),
        (["5.0004"], {"scale": "1,5"}, [5]),
    ],
)
def test_ratings(read, texts, options, values):
    assert [row[2] for row in read(rated(*texts), **options)] == values


@pytest.mark.parametrize("text", ["", "NaN", "inf", "true", "null", "4 stars", "4,5", "1.2.3"])
def test_what_is_not_a_rating(refusal, text):
    assert f"line 3: the rating {text!r} is not a number" in refusal(rated("3.5", text))


@pytest.mark.parametrize("text", ["1.234", "1,234"])
def test_an_ambiguous_number(refusal, text):
    assert refusal(rated("4", text)) == (
        f"data.csv, line 3: the rating {text!r} can be read in two ways; "
        "add --decimal point or --decimal comma"
    )


def test_a_point_is_decimal_where_commas_part_the_columns(read):
    assert read("user,item,rating\nu,i,1.234\n")[0][2] == 1.234


def test_scale(write, refusal):
    assert load(write(rated(2, 4))).scale == (2, 4)
    assert load(write(rated(2, 4)), ReadOptions(scale="0,10")).scale == (0, 10)
    assert "line 3: the rating '6' is off the scale 1,5" in refusal(rated(5, 6), scale="1,5")
    assert "line 2: the rating '1e9' is beyond" in refusal(rated("1e9"))


def test_unrated_rows_are_counted_and_stay_off_the_scale(write):
    table = load(write(rated(-10, "99.00", "n/a", "", 10)), ReadOptions(not_rated="99,n/a,"))
    assert (table.ratings.tolist(), table.scale) == ([-10, 10], (-10, 10))
    assert "rows left out as not rated: 3" in table.notes


@pytest.mark.parametrize(
    ("text", "options", "moment"),
    [
        ("1706706000", {}, "2024-01-31T13:00:00Z"),
        ("1706706000.25", {}, "2024-01-31T13:00:00.250Z"),
        ("1706706000123", {}, "2024-01-31T13:00:00.123Z"),
        ("1", {}, "1970-01-01T00:00:01Z"),
        ("100000000000", {}, "1973-03-03T09:46:40Z"),
        ("2024-01-31T13:00:00.123999Z", {}, "2024-01-31T13:00:00.123Z"),
        ("2024-01-31t13:00:00z", {}, "2024-01-31T13:00:00Z"),
        ("2024-01-31T13:00:00-03:30", {"timezone": "Asia/Tokyo"}, "2024-01-31T16:30:00Z"),
        ("2024-01-31 13:00:00.5 -0330", {}, "2024-01-31T16:30:00.500Z"),
        ("2024-01-31 13:00:00+01", {}, "2024-01-31T12:00:00Z"),
        ("2024-01-31 13:00:00 UTC", {"timezone": "Asia/Tokyo"}, "2024-01-31T13:00:00Z"),
        ("2024-01-31T13:00", {}, "2024-01-31T13:00:00Z"),
        ("2024-07-31 13:00", {"timezone": "Europe/Paris"}, "2024-07-31T11:00:00Z"),
        ("2024-01-02", {}, "2024-01-02T00:00:00Z"),
        ("2024/1/2", {}, "2024-01-02T00:00:00Z"),
        ("31.01.2024 9:05", {}, "2024-01-31T09:05:00Z"),
        ("1/31/2024 12:05 AM", {}, "2024-01-31T00:05:00Z"),
        ("1/31/2024, 1:05:09 pm", {}, "2024-01-31T13:05:09Z"),
        ("03/03/2024", {}, "2024-03-03T00:00:00Z"),
        ("2 Jan 2024", {}, "2024-01-02T00:00:00Z"),
        ("August 2, 2024", {}, "2024-08-02T00:00:00Z"),
        ("01/02/2024", {"date_format": "day-first"}, "2024-02-01T00:00:00Z"),
        ("01/02/24", {"date_format": "month-first"}, "2024-01-02T00:00:00Z"),
        ("45322.5", {"date_format": "spreadsheet"}, "2024-01-31T12:00:00Z"),
        ("45322", {"date_format": "epoch"}, "1970-01-01T12:35:22Z"),
        ("20240131", {"date_format": "%Y%m%d"}, "2024-01-31T00:00:00Z"),
        ("24.01.31 13h00 +0100", {"date_format": "%y.%m.%d %Hh%M %z"}, "2024-01-31T12:00:00Z"),
    ],
)
def test_times(read, text, options, moment):
    assert read(timed(text), **options)[0][3] == to_millis(moment)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("01/02/2024", "add --date-format day-first or --date-format month-first"),
        ("45322", "add --date-format epoch or --date-format spreadsheet"),
        ("20240131", "add --date-format epoch or --date-format %Y%m%d"),
        ("24-01-31", "--date-format names the form"),
        ("24-01-31T13:00:00Z", "--date-format names the form"),
        ("2023-02-29", "is not a time"),
        ("2024-01-31 25:00", "is not a time"),
        ("2024-01-31 13:00 EST", "is not a time"),
        ("", "--columns time="),
        ("0", "is not between 1970 and an hour from now"),
        ("1969-12-31", "is not between"),
        ("1706706000123456", "is not between"),
    ],
)
def test_refused_times(refusal, text, cause):
    message = refusal(timed(text))
    assert f"line 2: the time {text!r}" in message
    assert cause in message


def test_an_hour_ahead_is_the_limit(read, refusal):
    soon = now() + 59 * 60_000
    assert read(timed(soon))[0][3] == soon
    assert "an hour from now" in refusal(timed(now() + 61 * 60_000))


@pytest.mark.parametrize("text", ["2024-03-31 02:30", "2024-10-27 02:30"])
def test_an_hour_that_the_clocks_skip_or_repeat(refusal, text):
    assert "skipped or repeated" in refusal(timed(text), timezone="Europe/Paris")


@pytest.mark.parametrize("pattern", ["%Q", "%H", "%"])
def test_a_bad_pattern(refusal, pattern):
    assert "--date-format" in refusal(timed("12"), date_format=pattern)


@pytest.mark.parametrize("block", [1, rows.BLOCK])
def test_any_row_settles_the_whole_file(read, refusal, monkeypatch, block):
    monkeypatch.setattr(rows, "BLOCK", block)
    assert read(timed("01/02/2024", "13/02/2024"))[0][3] == to_millis("2024-02-01T00:00:00Z")
    assert read(timed("01/02/2024", "01/13/2024"))[0][3] == to_millis("2024-01-02T00:00:00Z")
    assert "line 3: the time '01/02/2024' can be" in refusal(timed("01/01/2024", "01/02/2024", "01/03/2024"))
    assert "line 3: the time '01/13/2024' is not" in refusal(timed("13/01/2024", "01/13/2024"))


def test_the_newest_rating_of_a_pair_stands(write):
    text = "user,item,rating,time\na,x,1,3\na,x,2,2\nb,x,3,5\nb,x,4,5\na,y,5,1\n"
    assert load(write(text)).standing().tolist() == [0, 3, 4]
    assert load(write(text), ReadOptions(columns="time=")).standing().tolist() == [1, 3, 4]
