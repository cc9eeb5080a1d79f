"""A replay as one HTML page."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from clustknn.evaluation.replay.baselines import ITEM_MEAN, OVERALL_MEAN, TRENDING
from clustknn.evaluation.replay.figures import ALL, Group, by_period
from clustknn.evaluation.replay.protocol import LIST_SIZE, NO_ITEM
from clustknn.evaluation.replay.result import Replay
from clustknn.evaluation.replay.stream import Positions, Visit
from clustknn.evaluation.replay.tables import HEADINGS, error_table, list_table, shown
from clustknn.evaluation.report import charts
from clustknn.evaluation.report.page import Chart, Listing, Page, Section, Table, Tile
from clustknn.model.live import VISIT_GAP

PERIODS = 10
HIT_RATE = f"hit rate@{LIST_SIZE}"


def page(replay: Replay) -> Page:
    table, everyone = replay.stream.table, replay.groups[ALL]
    periods = by_period(replay.stream, replay.answers, min(PERIODS, everyone.scored))
    sections = [_predictions(replay, periods)]
    if everyone.likes:
        sections = [_lists(replay, periods), *sections, _catalogue(replay), _samples(replay)]
    order = "in the file's order, as it has no times" if table.times is None else "in time order"
    subtitle = (
        f"{len(table):,} ratings by {len(table.user_ids):,} users of {len(table.item_ids):,} items, {order}. "
        f"The first fifth warms up. Of the rest, {everyone.scored:,} were scored before they were learnt."
    )
    return Page(f"Replay of {table.name}", subtitle, sections, _tiles(replay), table.synthetic)


def _tiles(replay: Replay) -> list[Tile]:
    methods = replay.groups[ALL].methods
    ours, mean, trending = methods[replay.settings.algorithm], methods[ITEM_MEAN], methods.get(TRENDING)
    tiles = [
        Tile("Mean absolute error", shown(ours.mae), f"{ITEM_MEAN}: {shown(mean.mae)}"),
        Tile("Root mean squared error", shown(ours.rmse), f"{ITEM_MEAN}: {shown(mean.rmse)}"),
    ]
    if trending:
        tiles[:0] = [
            Tile(HIT_RATE.capitalize(), shown(ours.hit_rate), f"{TRENDING}: {shown(trending.hit_rate)}"),
            Tile(f"nDCG@{LIST_SIZE}", shown(ours.ndcg), f"{TRENDING}: {shown(trending.ndcg)}"),
        ]
    return tiles


def _lists(replay: Replay, periods: list[Group]) -> Section:
    methods = replay.answers.lists

    def hit_rates(groups: list[Group]) -> dict[str, NDArray[np.float64]]:
        return {each: np.array([group.methods[each].hit_rate for group in groups], float) for each in methods}

    text = (
        f"Before each like, a rating of {replay.stream.table.scale.like:g} or more: was its item among the "
        f"user's top {LIST_SIZE}, chosen from the whole catalogue? A user is in mid-visit for "
        f"{VISIT_GAP // 60_000} minutes after a rating, and returning after that."
    )
    note = "Trending takes whichever half-life has had most hits so far with that kind of user."
    visits = hit_rates(list(replay.groups.values()))
    blocks: list[Chart | Table] = [
        _over_time(replay, "Hit rate over time", hit_rates(periods), HIT_RATE),
        charts.bars("Hit rate by kind of user", list(HEADINGS.values()), visits, HIT_RATE),
        Table(*list_table(replay.groups), note, replay.settings.algorithm),
    ]
    return Section("Did the list hold what they liked next?", text, blocks)


def _predictions(replay: Replay, periods: list[Group]) -> Section:
    predicted = {each: values for each, values in replay.answers.predictions.items() if each != OVERALL_MEAN}
    errors = {each: np.array([group.methods[each].mae for group in periods]) for each in predicted}
    scale = replay.stream.table.scale
    text = (
        f"Errors are in points of the scale, {scale.low:g} to {scale.high:g}. Unknown users and items count."
    )
    note = "NMAE is the mean absolute error over that of random guessing."
    blocks: list[Chart | Table] = [
        _over_time(replay, "Error over time", errors, "mean absolute error"),
        charts.deciles(replay.answers.scored.ratings, predicted),
        Table(*error_table(replay.groups), note, replay.settings.algorithm),
    ]
    return Section("How close were the predicted ratings?", text, blocks)


def _over_time(replay: Replay, title: str, series: Mapping[str, NDArray[np.float64]], label: str) -> Chart:
    stream = replay.stream
    periods = len(series[replay.settings.algorithm])
    ends = stream.scored[-(-np.arange(1, periods + 1) * len(stream.scored) // periods) - 1] + 1
    note = "A point stands for the scored events since the point before."
    if stream.table.times is not None:
        first, last = np.datetime_as_string(stream.table.times[stream.scored[[0, -1]]], "D")
        note += f" They run from {first} to {last}."
    return charts.lines(title, 100 * ends / len(stream), series, "% of the stream", label, note=note)


def _catalogue(replay: Replay) -> Section:
    answers, counts = replay.answers, np.bincount(replay.stream.events.items)
    # The share of items that are more popular. Items with equal counts get equal shares.
    ranks = np.sort(-counts).searchsorted(-counts) / len(counts)
    listed = {method: lists[lists != NO_ITEM] for method, lists in answers.lists.items()}
    listed = {method: items for method, items in listed.items() if len(items)}
    listed["actual likes"] = answers.scored.items[answers.liked]

    tops = np.array([1, 2, 5, 10, 20, 50, 100])
    shares = {method: (ranks[items, None] < tops / 100).mean(axis=0) for method, items in listed.items()}
    coverage = {method: len(np.unique(items)) / len(counts) for method, items in listed.items()}
    rows = [
        [method, *(f"{share:.1%}" for share in (coverage[method], *shares[method][np.isin(tops, (1, 10))]))]
        for method in listed
    ]
    columns = ["", "items ever listed", "places to the top 1%", "places to the top 10%"]
    x_label, y_label = "most rated % of the items", "share of list places"
    blocks: list[Chart | Table] = [
        charts.lines("Popularity bias", tops, shares, x_label, y_label, log_x=True, percent=True),
        charts.bars("Catalogue coverage", [""], coverage, "items ever listed", percent=True),
        Table("Coverage and popularity", columns, rows, highlight=replay.settings.algorithm),
    ]
    text = (
        "Lists that lean on best-sellers score easy hits and show nothing new. A method whose curve lies "
        "above that of the actual likes favours popular items more than the users themselves do."
    )
    return Section("How much of the catalogue do the lists use?", text, blocks)


def _samples(replay: Replay) -> Section:
    answers, stream = replay.answers, replay.stream
    titles = {item.item_id: item.title for item in stream.table.catalogue}

    def named(items: Positions) -> list[str]:
        return [titles.get(item_id) or item_id for item_id in stream.table.item_ids[items[items != NO_ITEM]]]

    def sample(visit: Visit, like: int) -> Listing:
        row = int(stream.scored[answers.liked][like])
        latest = stream.question(row).history.take(slice(None, -LIST_SIZE - 1, -1))
        rated = [
            f"{title} · {rating:g}" for title, rating in zip(named(latest.items), latest.ratings, strict=True)
        ]
        lists = [
            (method, named(answers.lists[method][like])) for method in (replay.settings.algorithm, TRENDING)
        ]
        [liked] = named(stream.events.items[[row]])
        title = f"A {HEADINGS[visit.name.lower()]} user, who next liked {liked}"
        return Listing(
            title, [("their latest ratings" if rated else "no ratings yet", rated), *lists], highlight=liked
        )

    random, visits = np.random.default_rng(replay.settings.seed), answers.visits[answers.liked]
    blocks = [
        sample(visit, random.choice(np.flatnonzero(visits == visit))) for visit in Visit if visit in visits
    ]
    text = "One like of each kind, drawn at random whether it was a hit or not, and the lists just before it."
    return Section("Sample lists", text, blocks)
