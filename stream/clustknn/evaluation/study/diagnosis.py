"""Personality diagnosis (Pennock, Horvitz, Lawrence and Giles, 2000)."""

import numpy as np

from clustknn.datasets.table import RatingTable
from clustknn.evaluation.knn.measures import Parts, parts
from clustknn.evaluation.knn.ratings import Biases, Floats, Positions, matrix
from clustknn.model.kernel import kernel

NOISE = 0.625
"""The deviation of a rating from the true one, as a share of the scale: its authors' 2.5 on 1 to 5."""
ANSWERS = 9
"""The evenly spaced ratings that may be predicted: half stars on 1 to 5."""
_STEPS = 40
"""Neighbours' ratings are tallied to the nearest of this many steps of the scale."""


class PersonalityDiagnosis:
    """Each user is taken to be one of the others, seen through Gaussian noise g(d) = exp(-d² / 2 NOISE²).

    The chance that the user is v is in proportion to Π g(own rating - v's) over the items that they share.
    The prediction is the x that maximises Σ chance(v) g(x - v's rating) over those v who rated the item.
    """

    def __init__(self, train: RatingTable) -> None:
        self.biases = Biases.fit(train)
        heights = matrix(train, (train.ratings - train.scale.low) / train.scale.span).astype(np.float32)
        self.by_user, self.by_item = parts(heights), parts(heights.tocsc())

    def predict(self, users: Positions, items: Positions) -> Floats:
        order, answers = np.argsort(users, kind="stable"), np.linspace(0, 1, ANSWERS)
        bumps = np.exp(-np.square(np.linspace(0, 1, _STEPS + 1)[:, None] - answers) / (2 * NOISE**2))
        posterior, scale = np.empty((len(users), ANSWERS)), self.biases.scale
        pairs = users[order].astype(np.int64), items[order].astype(np.int64)
        posterior[order] = _posterior(self.by_user, self.by_item, len(self.biases.users), *pairs, bumps)
        best = scale.low + scale.span * answers[posterior.argmax(1)]
        return self.biases.complete(np.where(posterior.any(1), best, np.nan), users, items)


@kernel
def _posterior(
    by_user: Parts, by_item: Parts, everyone: int, users: Positions, items: Positions, bumps: Floats
) -> Floats:
    """Of each answer for each pair, up to a factor. One user's pairs stand together."""
    (user_starts, rated, own), (item_starts, raters, theirs) = by_user, by_item
    posterior, misfit, tally = np.zeros((len(users), ANSWERS)), np.zeros(everyone), np.zeros(_STEPS + 1)
    for pair in range(len(users)):
        if pair == 0 or users[pair] != users[pair - 1]:
            misfit[:] = 0
            for entry in range(user_starts[users[pair]], user_starts[users[pair] + 1]):
                for other in range(item_starts[rated[entry]], item_starts[rated[entry] + 1]):
                    misfit[raters[other]] += (own[entry] - theirs[other]) ** 2 / (2 * NOISE**2)
        first, last, least = item_starts[items[pair]], item_starts[items[pair] + 1], np.inf
        for other in range(first, last):
            least = min(least, misfit[raters[other]])  # taken off, so that the chances do not underflow
        tally[:] = 0
        for other in range(first, last):
            tally[int(theirs[other] * _STEPS + 0.5)] += np.exp(least - misfit[raters[other]])
        for step in range(_STEPS + 1):
            for answer in range(ANSWERS):
                posterior[pair, answer] += tally[step] * bumps[step, answer]
    return posterior
