"""Sparing Redis, and all who read its logs, the item ids that a shard already holds."""

import numpy as np

from clustknn.model.arrays import Flags, grown
from clustknn.model.index import KeyIndex
from clustknn.model.profiles import Keys


class NamedItems:
    """The items whose ids one consumer has committed, shard by shard.

    Redis can lose commits. So each commit to a shard rests on the consumer's last one there, and is refused
    if that is gone. After any refusal, nothing is taken to be known of the shard.
    """

    def __init__(self, shards: int) -> None:
        self.rests_on = [0] * shards
        self._items = KeyIndex()
        self._named = np.zeros((1, shards), np.bool_)

    def unnamed(self, shard: int, items: Keys) -> Flags:
        return np.asarray(~self._named[self._items.find(items), shard])

    def committed(self, shard: int, version: int, items: list[int]) -> None:
        self.rests_on[shard] = version
        if items:
            positions = self._items.add(np.array(items, np.int64))
            self._named = grown(self._named, self._items.end)
            self._named[positions, shard] = True

    def refused(self, shard: int) -> None:
        self.rests_on[shard], self._named[:, shard] = 0, False
