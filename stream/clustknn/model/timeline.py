"""When each rating of a sample was given, in the terms that sequels, openers and the rehearsal need."""

from typing import NamedTuple, Self

import numpy as np

from clustknn.model.arrays import Flags, Floats, Ints
from clustknn.model.histories import VISIT_GAP
from clustknn.model.kernel import kernel
from clustknn.model.profiles import Profiles, Records


class Timeline(NamedTuple):
    """For each row of some profiles, where it falls in its user's life and in the whole sample's."""

    moments: Ints
    """The first of the user's rows that have the same time. Only the rows before that one came earlier."""
    visits: Ints
    """The first row of the same visit."""
    debuts: Flags
    """Whether that is the user's first visit."""
    ages: Floats
    """The share of all the rows that are later, roughly: a clock that suits a history of any length."""

    @classmethod
    def of(cls, profiles: Profiles) -> Self:
        times = profiles.rows["time"]
        return cls(*_trace(profiles.starts, profiles.rows, np.sort(times[:: len(times) // 1024 + 1])))


@kernel
def _trace(starts: Ints, rows: Records, marks: Ints) -> tuple[Ints, Ints, Flags, Floats]:
    moments, visits = np.empty(len(rows), np.int64), np.empty(len(rows), np.int64)
    debuts, ages = np.empty(len(rows), np.bool_), np.empty(len(rows), np.float32)
    for user in range(len(starts) - 1):
        moment = visit = starts[user]
        passed = 0
        for row in range(starts[user], starts[user + 1]):
            time = rows[row]["time"]
            gap = time - rows[moment]["time"]
            moment, visit = row if gap else moment, row if gap >= VISIT_GAP else visit
            stride = len(marks)
            while stride and passed < len(marks) and marks[passed] <= time:
                if passed + stride <= len(marks) and marks[passed + stride - 1] <= time:
                    passed += stride
                else:
                    stride //= 2
            moments[row], visits[row], debuts[row] = moment, visit, visit == starts[user]
            ages[row] = 1 - passed / len(marks)
    return moments, visits, debuts, ages
