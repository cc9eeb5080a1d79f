"""A weight for each feature, learnt on validation data.

Take a tenth of the training ratings away. With X the users' centred features, R their residuals from
the baseline and V the residuals that were taken away, the relevance of feature f is

    Σ over items i of (VᵀX)[i, f] (RᵀX)[i, f] / Σ over users u of X[u, f]²,

which is high when users who agree on f also agree on ratings that the model has not seen. The weights are
a power of the relevance. A second tenth chooses that power by MAE, and 0, for equal weights, is a candidate.
"""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array

from clustknn.datasets.table import RatingTable
from clustknn.errors import UserError
from clustknn.evaluation.knn.attributes import Attributes
from clustknn.evaluation.knn.neighbourhood import Neighbourhood, Toolbox
from clustknn.evaluation.knn.ratings import Biases, Floats, Positions, hold_out, matrix, means, with_values

POWERS = (0, 0.25, 0.5, 1, 2)
FLOOR = 0.1
"""Added to each relevance, whose mean is 1, so that no feature is lost."""
COLUMNS = 256
"""Features whose relevance is worked out at one time."""
FEWEST_RATINGS = 20


def fit_neighbourhood(
    train: RatingTable, toolbox: Toolbox, k: int, clusters: Positions | None = None
) -> Neighbourhood:
    """With weights learnt for `k` neighbours, if the options ask for them."""
    weights = learn_weights(train, toolbox, k, clusters) if toolbox.options.learn_weights else None
    return Neighbourhood(train, toolbox, clusters, weights)


def learn_weights(train: RatingTable, toolbox: Toolbox, k: int, clusters: Positions | None = None) -> Floats:
    if len(train) < FEWEST_RATINGS:
        raise UserError(f"--learn-weights needs {FEWEST_RATINGS} training ratings to set some aside")
    rest, check = hold_out(train, 0.1, toolbox.seed)
    attributes = toolbox.attributes if toolbox.options.measure == "mixed" else None
    scores = FLOOR + relevance(*hold_out(rest, 0.1, toolbox.seed), attributes)

    def error(weights: Floats) -> float:
        trial = Neighbourhood(rest, toolbox, clusters, weights)
        return float(np.abs(trial.predict(check.users, check.items, k) - check.ratings).mean())

    return min((scores**power / np.mean(scores**power) for power in POWERS), key=error)


def relevance(train: RatingTable, validation: RatingTable, attributes: Attributes | None) -> Floats:
    """Of each item, or of each attribute if there are any. The mean is 1, or all are 0."""
    biases = Biases.fit(train)
    seen, unseen = (matrix(part, biases.residuals(part)) for part in (train, validation))
    if attributes is None:
        scores = _alignment(seen, unseen, seen)
    else:
        scores = np.array([_alignment(seen, unseen, columns).mean() for columns in _encoded(attributes)])
    scores = np.maximum(scores, 0)
    return np.asarray(scores / (scores.mean() or 1))


def _alignment(seen: csr_array, unseen: csr_array, features: csr_array) -> Floats:
    parts = (features[:, first : first + COLUMNS] for first in range(0, features.shape[1], COLUMNS))
    left, right = unseen.T.tocsr(), seen.T.tocsr()
    agreement = np.concatenate([((left @ part) * (right @ part)).sum(axis=0) for part in parts])
    return np.asarray(agreement / np.maximum((features * features).sum(axis=0), 1e-12))


def _encoded(attributes: Attributes) -> Iterator[csr_array]:
    """A centred column for each number, and for each category a column for each of its values."""
    numbers = attributes.observed()
    average = means(numbers.indices, numbers.data, numbers.shape[1])
    numbers = with_values(numbers, numbers.data - average[numbers.indices])
    yield from (numbers[:, [column]] for column in range(numbers.shape[1]))
    for codes in attributes.codes.T:
        values = np.unique(codes, return_inverse=True)[1]
        yield csr_array((np.ones(len(codes)), (np.arange(len(codes)), values)))
