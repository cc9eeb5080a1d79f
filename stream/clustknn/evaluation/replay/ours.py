"""`Recommender` as a contender, used through its public methods just as an application would use it."""

import math
from collections.abc import Mapping

import numpy as np

from clustknn.evaluation.replay.protocol import LIST_SIZE, Contender
from clustknn.evaluation.replay.stream import Events, Positions, Question, Stream
from clustknn.recommender import Recommender
from clustknn.settings import ModelSettings


class Ours(Contender):
    """Re-clusters by growth alone, so that a replay can be repeated.

    An item's tags are given with its first rating: a catalogue file would betray the items still to come.
    """

    def __init__(self, stream: Stream, settings: ModelSettings, method: str) -> None:
        self.table = table = stream.table
        self.method = method
        self.recommender = Recommender(**dict(settings), recluster_interval=math.inf)
        self.positions = {item_id: position for position, item_id in enumerate(table.item_ids)}
        self.tags = {item.item_id: item.tags for item in table.catalogue if item.tags}
        self.described = 0

    def learn(self, events: Events) -> None:
        times = events.times.view("datetime64[ms]")
        known = max(self.described, events.items.max() + 1)
        for item_id in self.table.item_ids[self.described : known]:
            if item_id in self.tags:
                self.recommender.describe(item_id, tags=self.tags[item_id], timestamp=times[0])
        self.described = known
        users, items = self.table.user_ids[events.users], self.table.item_ids[events.items]
        self.recommender.rate_many(users, items, events.ratings, times)

    def predict(self, question: Question, item: int) -> Mapping[str, float]:
        user, at = self.table.user_ids[question.user], np.datetime64(question.time, "ms")
        return {self.method: self.recommender.predict(user, self.table.item_ids[item], at=at)}

    def rank(self, question: Question) -> Mapping[str, Positions]:
        user, at = self.table.user_ids[question.user], np.datetime64(question.time, "ms")
        listed = self.recommender.recommend(user, LIST_SIZE, at=at)
        return {self.method: np.array([self.positions[each.item_id] for each in listed], np.int32)}
