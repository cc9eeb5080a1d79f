"""What is known of items apart from their ratings: their tags, and whether they may be listed."""

import numpy as np
from scipy.sparse import csr_array

from clustknn.model.arrays import Flags, Ints, Positions, grown, spans, starts_of
from clustknn.model.index import UNKNOWN, KeyIndex


class Catalogue:
    """Item `i` has the tags `pool[runs[i, 0]:][:runs[i, 1]]`, as positions in `tags`."""

    def __init__(self) -> None:
        self.withdrawn: Flags = np.ones(1, np.bool_)
        """True also of the unknown item, so that no list can hold it."""
        self.tags = KeyIndex()
        self.runs = np.zeros((1, 2), np.int64)
        self.pool = np.zeros(0, np.int32)
        self._owners = np.zeros(0, np.int32)
        self._used = 0

    def reserve(self, items: int) -> None:
        self.withdrawn, self.runs = grown(self.withdrawn, items), grown(self.runs, items)

    def describe(self, items: Positions, sizes: Ints, tags: Ints, withdrawn: Flags) -> None:
        """Replace the descriptions of distinct items, whose tags come end to end."""
        self._owners[spans(self.runs[items, 0], self.runs[items, 1])] = UNKNOWN
        start, self._used = self._used, self._used + len(tags)
        self.pool, self._owners = grown(self.pool, self._used), grown(self._owners, self._used)
        self.pool[start : self._used], self._owners[start : self._used] = (
            self.tags.add(tags),
            items.repeat(sizes),
        )
        self.runs[items, 0], self.runs[items, 1] = start + starts_of(sizes)[:-1], sizes
        self.withdrawn[items] = withdrawn

    def tagged(self, tag: int) -> Positions:
        """The items that have the tag, and perhaps the unknown item."""
        return self._owners.compress(self.pool == self.tags.find(np.array([tag]))[0])

    def matrix(self, items: int) -> csr_array:
        """Ones where each of the first so many items has a tag."""
        starts, sizes = self.runs[:items].T
        columns = self.pool[spans(starts, sizes)]
        return csr_array(
            (np.ones(len(columns), np.float32), columns, starts_of(sizes)), (items, self.tags.end)
        )
