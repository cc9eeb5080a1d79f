"""A replay's figures as rows of text, for the terminal and for the report."""

from collections.abc import Mapping
from typing import NamedTuple

from clustknn.evaluation.replay.figures import ALL, Group
from clustknn.evaluation.replay.protocol import LIST_SIZE

HEADINGS = {ALL: "all", "mid_visit": "mid-visit", "returning": "returning", "first_time": "first-time"}


class Grid(NamedTuple):
    title: str
    columns: list[str]
    rows: list[list[str]]


def shown(figure: float | None) -> str:
    return "-" if figure is None else f"{figure:.3f}"


def list_table(groups: Mapping[str, Group]) -> Grid:
    rows = [
        [method, *(shown(group.methods[method].hit_rate) for group in groups.values()), shown(overall.ndcg)]
        for method, overall in groups[ALL].methods.items()
        if overall.hit_rate is not None
    ]
    rows.append(["likes scored", *(f"{group.likes:,}" for group in groups.values()), ""])
    return Grid(f"Hit rate@{LIST_SIZE}, higher is better", ["", *HEADINGS.values(), "nDCG"], rows)


def error_table(groups: Mapping[str, Group]) -> Grid:
    rows = [
        [
            method,
            *map(shown, (*(group.methods[method].mae for group in groups.values()), each.rmse, each.nmae)),
        ]
        for method, each in groups[ALL].methods.items()
        if each.mae is not None
    ]
    rows.append(["ratings scored", *(f"{group.scored:,}" for group in groups.values()), "", ""])
    return Grid("Mean absolute error, lower is better", ["", *HEADINGS.values(), "RMSE", "NMAE"], rows)
