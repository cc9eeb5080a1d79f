"""The report's page, and the command that writes it."""

import json
import subprocess
import sys
from html.parser import HTMLParser

import pytest

from clustknn.datasets.table import Item
from clustknn.errors import UserError
from clustknn.evaluation import report
from clustknn.evaluation.replay.report import page
from clustknn.evaluation.replay.result import replay
from clustknn.evaluation.replay.stream import Stream
from clustknn.evaluation.report import charts
from clustknn.evaluation.report.page import Page, Section
from clustknn.settings import ModelSettings

MARKUP = r'<blink>Tom & "Jerry"</blink> $\nosuch$ {{ 7 * 7 }}'


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.texts = [], [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name.endswith(("href", "src"))]

    def handle_data(self, data):
        self.texts.append(data)


def report_of(table):
    return Parsed(page(replay(Stream(table), ModelSettings(scale=table.scale))).html())


def run(*arguments):
    command = [sys.executable, "-m", "clustknn_services", "replay", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_text_in_a_chart_stays_text():
    chart = charts.lines(MARKUP, [1, 10], {MARKUP: [1, 2]}, MARKUP, MARKUP, log_x=True, note=MARKUP)
    parsed = Parsed(Page("title", "subtitle", [Section("section", "text", [chart])]).html())
    assert parsed.texts.count(MARKUP) == 5
    assert "blink" not in parsed.tags


def test_titles_stay_text(table_of):
    rows = [(f"u{n % 9}", f"i{n % 14}", 5, n) for n in range(100)]
    parsed = report_of(table_of(rows, catalogue=[Item(f"i{n}", MARKUP) for n in range(14)]))
    assert MARKUP in parsed.texts
    assert "blink" not in parsed.tags


@pytest.mark.parametrize(("rating", "charts_drawn"), [(1, 2), (5, 6)])
def test_two_ratings_make_a_report_with_or_without_a_like(table_of, rating, charts_drawn):
    parsed = report_of(table_of([("ann", "heat", 3, 0), ("ann", "up", rating, 1)]))
    assert parsed.tags.count("svg") == charts_drawn


@pytest.mark.parametrize(("name", "cause"), [("absent/r.html", "no folder"), ("ratings.csv", "end in .html")])
def test_a_bad_path_is_refused(tmp_path, name, cause):
    with pytest.raises(UserError, match=cause):
        report.check_ready(tmp_path / name)


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(UserError, match=r"clustknn\[report\]"):
        report.check_ready(tmp_path / "r.html")


def test_the_command_prints_json_and_writes_one_self_contained_page(tmp_path):
    done = run("synthetic", "--limit", 3000, "--sample", 400, "--json", "--report", tmp_path / "r.html")
    result = json.loads(done.stdout)
    assert (result["events"], result["scored"], result["synthetic"]) == (3000, 400, True)
    assert 0 < result["ndcg"] < result["hit_rate"] < 1
    assert 0 < result["mae"] < result["rmse"]
    assert {"clustknn-classic", "popularity", "trending"} < set(result["groups"]["returning"]["methods"])

    parsed = Parsed((tmp_path / "r.html").read_text(encoding="utf-8"))
    assert f"{result['hit_rate']:.3f}" in parsed.texts
    assert any(text.startswith("Synthetic data") for text in parsed.texts)
    assert all(link.startswith("#") for link in parsed.links)
    assert "script" not in parsed.tags


def test_the_command_states_the_order_of_a_file_with_no_times(tmp_path):
    rows = "".join(f"u{n % 9},i{n % 14},{1 + n % 5}\n" for n in range(100))
    (tmp_path / "r.csv").write_text("user,item,rating\n" + rows)
    done = run(tmp_path / "r.csv")
    assert done.returncode == 0
    assert "file's order" in done.stderr
    assert "trending" in done.stdout
