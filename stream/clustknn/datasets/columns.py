"""Which column plays which role, by the names that people give them."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from clustknn.datasets.options import Role

_USERS = "user customer member reviewer rater visitor account client person reader"
_ITEMS = "item movie product film book article content song track game anime business recipe video"


def _ids(nouns: str) -> str:
    return " ".join(f"{noun}id" for noun in nouns.split())


Names = Mapping[Role, tuple[str, ...]]
"""For each role, groups of names. A name from an earlier group wins: `movie_id` over `movie`."""


class Kind(NamedTuple):
    """A kind of file."""

    required: tuple[Role, ...]
    names: Names


RATINGS = Kind(
    required=("user", "item", "rating"),
    names={
        "user": ("userid", f"{_ids(_USERS)} uid", "user", _USERS, "username"),
        "item": ("itemid", f"{_ids(_ITEMS)} iid sku asin isbn", "item", _ITEMS),
        "rating": (
            "rating",
            "ratings stars star starrating userrating bookrating score overall",
            "rate vote value",
        ),
        "time": (
            "timestamp",
            "datetime ratedat ratedon ts unixtime unixreviewtime epoch eventtime timestampms",
            "date time ratingdate ratingtime daterated reviewdate reviewtime",
            "createdat created",
        ),
    },
)
ITEMS = Kind(
    required=("item",),
    names={
        "item": (*RATINGS.names["item"][:2], "id", *RATINGS.names["item"][2:]),
        "title": ("title", "name itemname itemtitle productname producttitle movietitle booktitle"),
        "tags": ("tags tag", "genres genre categories category keywords labels"),
        "available": ("available isavailable", "availability instock active"),
    },
)


def matches(header: list[str], kind: Kind, chosen: Mapping[Role, str]) -> dict[Role, list[int]]:
    """For each role that the header can fill, the columns that fit it best. More than one is a doubt."""
    found = {role: _chosen(header, chosen[role]) for role in kind.names if role in chosen}
    taken = {column for columns in found.values() for column in columns}
    plain = {column: _plain(name) for column, name in enumerate(header) if column not in taken}
    for role in kind.names.keys() - chosen.keys():
        fits = ([at for at, name in plain.items() if name in group.split()] for group in kind.names[role])
        found[role] = next(filter(None, fits), [])
    return {role: found[role] for role in kind.names if found[role]}


def _chosen(header: list[str], wanted: str) -> list[int]:
    if wanted.isdecimal():
        return [int(wanted) - 1] if 0 < int(wanted) <= len(header) else []
    return [at for at, name in enumerate(header) if wanted and name.casefold() == wanted.casefold()]


def _plain(name: str) -> str:
    """`User ID`, `user_id:token` and `userId (text)` are all `userid`."""
    return re.sub(r"[(\[:].*|[\W_]", "", name.casefold())
