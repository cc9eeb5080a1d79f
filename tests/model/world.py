"""Drives a model as the engine does, and keeps its ratings in a plain dictionary for the oracles."""

import random
from collections import defaultdict

import numpy as np

from clustknn.model.build import build
from clustknn.model.live import Model
from clustknn.model.profiles import CHANGE, ROW, Profiles
from clustknn.model.scorers import Scorer
from clustknn.model.tables import traits_for
from clustknn.model.tally import HALF_LIVES
from clustknn.settings import ModelSettings

START = 1_700_000_000_000
MINUTE = 60_000
DAY = 24 * 60 * MINUTE
STRANGER = -1


def keys(*values):
    return np.array(values, np.int64)


class World:
    """Users, items and tags are their own keys. `ratings[user][item]` is (time, thousandths)."""

    def __init__(self, scale=(1, 5), **settings):
        self.settings = ModelSettings(scale=scale, **settings)
        self.model = Model.empty(self.settings)
        self.ratings = defaultdict(dict)
        self.descriptions = {}
        self.now = START

    @property
    def state(self):
        self.model.state.refresh()
        return self.model.state

    @property
    def traits(self):
        return traits_for(self.state.view().tables, self.state.reserve)

    @property
    def trends(self):
        """As of the model's time."""
        return self.state.tally.trends * np.exp2((self.state.tally.epoch - self.model.time) / HALF_LIVES)

    def reading(self, user, at=None):
        scorer = Scorer(self.state, self.settings.neighbours)
        return scorer.read(scorer.histories(self.profiles(user), self.now if at is None else at))

    def rate(self, user, item, rating, time=None):
        """A rating of `None` removes the one that stands. Without a time, a minute passes."""
        self.now = self.now + MINUTE if time is None else time
        changes = [(user, item, *self.ratings[user].pop(item), -1)] if item in self.ratings[user] else []
        if rating is not None:
            self.ratings[user][item] = self.now, round(rating * 1000)
            changes.append((user, item, *self.ratings[user][item], 1))
        profile = self.profiles(user)
        due, placements = self.model.placements(profile)
        self.model.learn(np.array(changes, CHANGE))
        self.model.place(profile.take(due), placements)

    def describe(self, item, tags=(), available=True):
        self.descriptions[item] = item, keys(*tags), available
        self.model.describe(*self.descriptions[item])

    def history(self, user):
        """The user's (item, time, thousandths), oldest first."""
        rows = [(item, *rated) for item, rated in self.ratings.get(user, {}).items()]
        return sorted(rows, key=lambda row: (row[1], row[0]))

    def profiles(self, *users):
        users = users or sorted(self.ratings)
        return Profiles.unpack(keys(*users), [np.array(self.history(user), ROW).tobytes() for user in users])

    def recluster(self):
        built = build(self.settings, self.profiles(), descriptions=self.descriptions.values())
        self.model = Model.from_arrays(self.settings, built.to_arrays())
        return self

    def predict(self, user, *items):
        return self.model.predict(
            self.profiles(user), keys(*[0] * len(items)), keys(*items), self.now
        ).tolist()

    def recommend(self, user, n=10, **filters):
        lists = self.model.recommend(self.profiles(user), n, self.now, **filters)
        return lists.items[0, : lists.sizes[0]].tolist()

    def position(self, item):
        return int(self.model.state.tally.items.find(keys(item))[0])

    def member(self, user):
        """The user's cluster and offset."""
        return tuple(self.model.state.tally.members_of(keys(user))[0].tolist()[:2])

    def cells(self):
        """For each (item, cluster), its members' (thousandths, offset)."""
        cells = defaultdict(list)
        for user, rated in self.ratings.items():
            cluster, offset = self.member(user)
            for item, (_, rating) in rated.items() if cluster >= 0 else ():
                cells[item, cluster].append((rating, offset))
        return dict(cells)


def shop(users=60, items=90, each=24, seed=0, **settings):
    """Item i is of genre i % 3, which is also its tag. User u mostly rates genre u % 3, and likes only that.

    Low-numbered items are the more popular. Each user comes on two days, and gives some ratings at once.
    """
    world, chance, events = World(**{"clusters": 12} | settings), random.Random(seed), []
    low, span = world.settings.scale.low, world.settings.scale.span
    for user in range(users):
        odds = {item: (6 if item % 3 == user % 3 else 1) / (item + 6) for item in range(items)}
        time = START + chance.randrange(20 * DAY)
        for n, item in enumerate(sorted(odds, key=lambda item: chance.expovariate(odds[item]))[:each]):
            time += 9 * DAY if n == each // 2 else chance.choice((0, MINUTE, MINUTE))
            warmth = chance.choice((0.75, 1) if item % 3 == user % 3 else (0, 0.25))
            events.append((time, user, item, low + span * warmth))
    for time, user, item, rating in sorted(events):
        world.rate(user, item, rating, time)
    for item in range(items):
        world.describe(item, [item % 3])
    return world.recluster()
