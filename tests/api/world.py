"""A small made-up shop, in which each user likes one of three genres and dislikes the other two."""

import random

import httpx

from clustknn import Recommender
from clustknn_services.worker import rebuild
from tests.pipeline.harness import rating, until

GENRES = ("noir", "space", "farce")
ITEMS = {f"{genre}-{number}": genre for genre in GENRES for number in range(40)}
USERS = {f"fan of {genre} no. {number}": genre for genre in GENRES for number in range(40)}
FAN = "fan of noir no. 0"
SECRETS = [f"secret-{number}" for number in range(12)]
START = 1_700_000_000


def _ratings():
    chance, rows = random.Random(0), []
    for user, genre in USERS.items():
        liked = chance.sample([item for item in ITEMS if ITEMS[item] == genre], chance.randint(22, 30))
        disliked = chance.sample([item for item in ITEMS if ITEMS[item] != genre], 4)
        rows += [(user, item, chance.randint(4, 5)) for item in liked]
        rows += [(user, item, chance.randint(1, 2)) for item in disliked]
    chance.shuffle(rows)
    return [(*row, START + 60 * step) for step, row in enumerate(rows)]


RATINGS = _ratings()


def rated_by(user):
    return {item: value for who, item, value, _ in RATINGS if who == user}


def genres(items):
    """Of those items that belong to the shop. Tests add others."""
    return [ITEMS[item] for item in items if item in ITEMS]


def title(item):
    return f"Café {item}"


def recommender(**settings):
    learner = Recommender((1, 5), **{"clusters": 9} | settings)
    for item, genre in ITEMS.items():
        learner.describe(item, title(item), [genre], timestamp=START)
    learner.rate_many(*zip(*RATINGS, strict=True))
    learner.recluster()
    return learner


def with_loner(**settings):
    """The shop, and one user who has rated only items that nobody else has."""
    learner = recommender(**settings)
    for item in SECRETS:
        learner.describe(item, tags=["secret"], timestamp=START)
        learner.rate("loner", item, 5, START)
    learner.recluster()
    return learner


def events():
    items = [{"type": "item", "item_id": i, "title": title(i), "tags": [ITEMS[i]]} for i in ITEMS]
    return items + [rating(*row) for row in RATINGS]


def recluster(pipeline):
    """Publish a snapshot, and wait until every fan's stored list comes from it."""
    with pipeline.store() as store:
        number = rebuild(store, pipeline.settings).number
    until(lambda: {stored["snapshot"] for stored in pipeline.lists(*USERS)} == {number})


class Client(httpx.Client):
    """Of one API process."""

    def __init__(self, pipeline, child):
        port = pipeline.wait_for_line(child, r"API on http://\S+:(\d+)")[1]
        super().__init__(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=60)

    def wait_until_ready(self):
        until(lambda: self.get("/readyz").status_code == 200, lambda: self.get("/readyz").text)

    def answer(self, path, **query):
        return succeeded(self.get(path, params=query))

    def listed(self, path, **query):
        return ids(self.answer(path, **query))


def succeeded(response):
    assert response.status_code == 200, response.text
    return response.json()


def ids(document):
    return [each["item_id"] for each in document["items"]]


def ids_of(found):
    return [each.item_id for each in found]
