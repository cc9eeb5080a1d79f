"""Seeded streams of made-up ratings, with the structure that real ones have.

Users belong to taste groups and rate in visits. Each choice is the sequel of the item before it, or an item
in fashion at that moment, or one from the group's taste; popularity has a long tail throughout. A rating is

    3.4 + the item's quality + the user's bias + the group's liking for the item + noise

rounded to 1..5. Nobody rates an item twice, and every event falls in 2024 or just after it.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clustknn.datasets.table import Item, RatingTable
from clustknn.errors import UserError
from clustknn.progress import OnProgress
from clustknn.scale import Scale

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]

START = np.datetime64("2024-01-01", "ms")
YEAR = 365 * 24 * 3600 * 1000
BLOCK = 250_000
"""About this many ratings are made at a time, so that scratch memory does not follow the stream's size."""

GENRES = "Action Comedy Crime Documentary Drama Family Fantasy History Horror Music Romance Space".split()  # noqa: SIM905
ADJECTIVES = "Amber Broken Distant Electric Frozen Hidden Hollow Last Paper Quiet Restless Wild".split()  # noqa: SIM905
NOUNS = "Atlas Bridge Canyon Engine Garden Harbour Island Lantern Orchard River Signal Tower Winter".split()  # noqa: SIM905
PARTS = ("", " II", " III", " IV")


@dataclass(frozen=True)
class Habits:
    """How the made-up users behave."""

    groups: int = 12
    taste: float = 1.0
    """How much groups, users and items differ. At 0 nothing about a rating can be learnt."""
    skew: float = 0.9
    """The item of rank r has a popularity of (r + 5) ** -skew."""
    sequels: float = 0.3
    """The chance that a choice within a visit is the sequel of the one before."""
    fashion: float = 0.2
    """The chance that any other choice follows fashion."""
    visit: float = 8.0
    """The mean number of ratings in a visit."""


ORDINARY = Habits()
FASHION = Habits(taste=0.5, sequels=0.02, fashion=0.9, visit=1.5)
NOISE = Habits(taste=0.0, skew=0.0, sequels=0.0, fashion=0.0)


class Recipe(NamedTuple):
    users: int
    items: int
    ratings: int
    habits: Habits


STREAMS = {
    "synthetic": Recipe(800, 600, 30_000, ORDINARY),
    "synthetic-fashion": Recipe(20_000, 2_000, 44_000, FASHION),
    "synthetic-noise": Recipe(800, 600, 30_000, NOISE),
}


def generate(
    users: int,
    items: int,
    ratings: int,
    seed: int = 0,
    habits: Habits = ORDINARY,
    progress: OnProgress | None = None,
) -> RatingTable:
    """Make exactly `ratings` ratings by exactly `users` users, in time order, from a catalogue of `items`."""
    if not 0 < users <= ratings <= users * (items // 2):
        raise UserError("a synthetic user has at least one rating, and rates at most half of the items")
    world = _World(np.random.default_rng(seed), items, habits)
    counts = _activity(world.random, users, ratings, most=items // 2)
    ends = np.cumsum(counts)
    chosen, stars, times = (
        np.empty(ratings, np.int32),
        np.empty(ratings, np.int8),
        np.empty(ratings, np.int64),
    )
    for block in np.split(np.arange(users), np.flatnonzero(np.diff(ends // BLOCK)) + 1):
        rows = slice(ends[block[0]] - counts[block[0]], ends[block[-1]])
        chosen[rows], stars[rows], times[rows] = world.events(counts[block])
        if progress:
            progress(int(rows.stop), ratings)

    order = np.argsort(times, kind="stable")
    times.sort()
    times += START.astype(np.int64)
    catalogue = world.catalogue()
    rated = np.zeros(items, bool)
    rated[chosen] = True
    return RatingTable(
        name="synthetic",
        user_ids=np.array([f"u{user + 1}" for user in range(users)], object),
        item_ids=np.array([item.item_id for item in catalogue], object)[rated],
        users=np.repeat(np.arange(users, dtype=np.int32), counts)[order],
        items=(np.cumsum(rated, dtype=np.int32) - 1)[chosen[order]],
        ratings=stars[order].astype(np.float64),
        times=times.view("datetime64[ms]"),
        scale=Scale(1.0, 5.0),
        catalogue=catalogue,
        synthetic=True,
    )


def _activity(random: np.random.Generator, users: int, ratings: int, most: int) -> Ints:
    """Share the ratings out log-normally, from 1 to `most` for each user."""
    keenness = random.lognormal(0.0, 1.0, users)
    counts = np.ones(users, np.int64)
    while left := ratings - int(counts.sum()):
        shares = keenness * (counts < most)
        counts = np.minimum(counts + random.multinomial(left, shares / shares.sum()), most)
    return counts


def _cumulative(weights: Floats) -> Floats:
    sums: Floats = np.cumsum(weights, axis=-1)
    return np.divide(sums, sums[..., -1:])


def _steps_since(starts: NDArray[np.bool_]) -> Ints:
    """For each row, how far back the latest start is."""
    rows = np.arange(len(starts))
    return rows - np.maximum.accumulate(rows * starts)


class _World:
    """The catalogue and the taste groups. Item i + 1 is the sequel of item i."""

    def __init__(self, random: np.random.Generator, items: int, habits: Habits) -> None:
        self.random, self.size, self.habits = random, items, habits
        series = np.arange(items) // len(PARTS)
        self.genres = random.integers(len(GENRES), size=(2, series[-1] + 1))[:, series]
        for_genre = random.normal(size=(habits.groups, len(GENRES)))
        liking = 0.8 * for_genre[:, self.genres[0]] + 0.4 * for_genre[:, self.genres[1]]
        liking = habits.taste * (liking + random.normal(0.0, 0.5, liking.shape))
        self.expected = 3.4 + habits.taste * random.normal(0.0, 0.4, items) + 0.5 * liking

        popularity = (random.permutation(items) + 5.0) ** -habits.skew
        # Group g's distribution fills (g, g + 1], so that one search serves users of every group.
        self.by_taste = (_cumulative(popularity * np.exp(liking)) + np.arange(habits.groups)[:, None]).ravel()
        self.release_order = random.permutation(items)
        self.releases = _cumulative(popularity[self.release_order])

    def events(self, counts: Ints) -> tuple[Ints, Floats, Ints]:
        """The items, ratings and times of new users with these numbers of ratings, user by user."""
        owners = np.repeat(np.arange(len(counts)), counts)
        groups = self.random.integers(self.habits.groups, size=len(counts))[owners]
        opens_visit = (np.diff(owners, prepend=-1) > 0) | self._chance(1 / self.habits.visit, len(owners))
        times = self._times(owners, opens_visit)
        items = self._choices(owners, groups, times, opens_visit)
        biases = self.habits.taste * self.random.normal(0.0, 0.35, len(counts))
        stars = self.random.normal(self.expected[groups, items] + biases[owners], 0.7)
        return items, np.clip(np.rint(stars), 1, 5), times

    def catalogue(self) -> list[Item]:
        return [
            Item(f"i{item + 1}", _title(item), tuple(dict.fromkeys(GENRES[genre] for genre in genres)))
            for item, genres in enumerate(self.genres.T.tolist())
        ]

    def _chance(self, probability: float, size: int) -> NDArray[np.bool_]:
        return self.random.random(size) < probability

    def _times(self, owners: Ints, opens_visit: NDArray[np.bool_]) -> Ints:
        """Visits fall between the user's joining and the year's end; their ratings, 5 to 90 seconds apart."""
        joined = self.random.random(owners[-1] + 1) ** 2
        visitors = owners[opens_visit]
        starts = np.sort(visitors + self.random.uniform(joined[visitors], 1.0)) - visitors
        clock = np.cumsum(self.random.integers(5_000, 90_000, len(owners)))
        times: Ints = ((starts * YEAR).astype(np.int64) - clock[opens_visit])[np.cumsum(opens_visit) - 1]
        return times + clock

    def _choices(self, owners: Ints, groups: Ints, times: Ints, opens_visit: NDArray[np.bool_]) -> Ints:
        """Settle the first item of each run of sequels, then the second, and so on. Repeats are redrawn."""
        steps = _steps_since(opens_visit | ~self._chance(self.habits.sequels, len(owners))) % len(PARTS)
        items = np.empty(len(owners), np.int64)
        taken = np.array([np.iinfo(np.int64).max])
        for step in range(len(PARTS)):
            rows, attempt = np.flatnonzero(steps == step), 0
            while len(rows):
                if step and not attempt:
                    items[rows] = (items[rows - 1] + 1) % self.size
                elif attempt < 6:
                    items[rows] = self._draw(groups[rows], times[rows])
                else:  # These users have used up what they like.
                    items[rows] = self.random.integers(self.size, size=len(rows))
                pairs, first = np.unique(owners[rows] * self.size + items[rows], return_index=True)
                places = np.searchsorted(taken, pairs)
                new = taken[places] != pairs
                taken = np.insert(taken, places[new], pairs[new])
                rows, attempt = np.delete(rows, first[new]), attempt + 1
        return items

    def _draw(self, groups: Ints, times: Ints) -> Ints:
        """Choose by taste, or by fashion: an item whose release was, on average, a week ago."""
        items = np.searchsorted(self.by_taste, groups + self.random.random(len(groups))) % self.size
        rows = np.flatnonzero(self._chance(self.habits.fashion, len(groups)))
        released = (times[rows] / YEAR - self.random.exponential(7 / 365, len(rows))) % 1.0
        items[rows] = self.release_order[np.searchsorted(self.releases, released)]
        return items


def _title(item: int) -> str:
    series, part = divmod(item, len(PARTS))
    name = f"The {ADJECTIVES[series % len(ADJECTIVES)]} {NOUNS[series % len(NOUNS)]}{PARTS[part]}"
    remake = series // (len(ADJECTIVES) * len(NOUNS))
    return f"{name} (remake {remake})" if remake else name
