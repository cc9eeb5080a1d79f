"""Other people's methods, each over a grid of settings. A method is named `peer, settings`."""

from collections.abc import Iterator, Mapping

import numpy as np
from implicit.cpu.als import AlternatingLeastSquares
from numpy.typing import NDArray
from river import optim, reco
from scipy import linalg, sparse

from clustknn.evaluation.replay.baselines import best_unrated
from clustknn.evaluation.replay.protocol import Contender
from clustknn.evaluation.replay.stream import Events, Positions, Question, Stream

Scores = NDArray[np.float32]


class River(Contender):
    """BiasedMF, which learns every event as it comes."""

    GRID = (  # factors, learning rate of the biases, of the factors, L2 on the factors
        (10, 0.025, 0.05, 0.0),
        (10, 0.015, 0.05, 0.0),
        (10, 0.008, 0.05, 0.0),
        (10, 0.04, 0.025, 0.0),
        (40, 0.015, 0.035, 0.01),
        (40, 0.015, 0.05, 0.03),
        (100, 0.015, 0.05, 0.06),
    )

    def __init__(self, stream: Stream) -> None:
        self.scale = stream.table.scale
        self.models = {
            f"River BiasedMF, {factors} factors, rates {bias_rate} and {rate}, L2 {l2}": reco.BiasedMF(
                n_factors=factors,
                bias_optimizer=optim.SGD(bias_rate),
                latent_optimizer=optim.SGD(rate),
                latent_initializer=optim.initializers.Normal(sigma=0.1, seed=0),
                l2_latent=l2,
            )
            for factors, bias_rate, rate, l2 in self.GRID
        }

    def learn(self, events: Events) -> None:
        rows = list(zip(events.users.tolist(), events.items.tolist(), events.ratings.tolist(), strict=True))
        for model in self.models.values():
            for user, item, rating in rows:
                model.learn_one(user, item, rating)

    def predict(self, question: Question, item: int) -> Mapping[str, float]:
        return {
            method: np.clip(model.predict_one(question.user, item), *self.scale)
            for method, model in self.models.items()
        }


class Refitted(Contender):
    """A batch method on a 0/1 matrix of users by items, of all ratings or of likes alone.

    It is fitted anew whenever the ratings have grown by a tenth, which is when clustknn re-clusters, and is
    asked with the user's current profile. A user of whom it knows nothing gets the most liked items.
    """

    def __init__(self, stream: Stream) -> None:
        self.lowest = {"ratings": stream.table.scale.low, "likes": stream.table.scale.like}
        self.likes = np.zeros(len(stream.table.item_ids))
        self.batches: list[Events] = []
        self.learnt = self.fitted = self.items = 0

    def fit(self, feedback: str, matrix: sparse.csr_matrix) -> None:
        raise NotImplementedError

    def score(self, feedback: str, profile: Positions) -> Iterator[tuple[str, Scores]]:
        """Each method's score for every item of the last fit. The profile is oldest first."""
        raise NotImplementedError

    def learn(self, events: Events) -> None:
        self.batches.append(events)
        self.learnt += len(events.items)
        np.add.at(self.likes, events.items, events.ratings >= self.lowest["likes"])

    def rank(self, question: Question) -> Mapping[str, Positions]:
        if self.learnt >= 1.1 * self.fitted:
            self._refit()
        history, lists = question.history, {}
        for feedback, lowest in self.lowest.items():
            profile = history.items[(history.ratings >= lowest) & (history.items < self.items)]
            methods, rows = zip(*self.score(feedback, profile), strict=True)
            scores = np.full((len(methods), len(self.likes)), -np.inf)
            scores[:, : self.items] = rows
            scores[~scores[:, : self.items].any(axis=1)] = np.where(self.likes, self.likes, -np.inf)
            lists |= zip(methods, best_unrated(scores, history.items), strict=True)
        return lists

    def _refit(self) -> None:
        events = Events(*map(np.concatenate, zip(*self.batches, strict=True)))
        self.batches, self.fitted, self.items = [events], self.learnt, events.items.max() + 1
        for feedback, lowest in self.lowest.items():
            cells = (events.ratings >= lowest, (events.users, events.items))
            matrix = sparse.csr_matrix(cells)
            matrix.eliminate_zeros()
            self.fit(feedback, matrix.astype(np.float32))


class Ease(Refitted):
    """Steck's EASE: with P = (XᵀX + λI)⁻¹, item i adds -Pᵢⱼ / Pⱼⱼ to the score of item j.

    The decayed variant weighs an item of the profile by decay ** (the number of items since).
    """

    PENALTIES = (30, 300, 1000, 3000, 10_000)
    DECAYS = np.array([1.0, 0.95, 0.85, 0.7, 0.5], np.float32)

    def __init__(self, stream: Stream) -> None:
        super().__init__(stream)
        self.weights: dict[tuple[str, int], Scores] = {}

    def fit(self, feedback: str, matrix: sparse.csr_matrix) -> None:
        few_users = matrix.shape[0] < matrix.shape[1] / 2
        gram = (matrix @ matrix.T if few_users else matrix.T @ matrix).toarray()
        for penalty in self.PENALTIES:
            inverse = linalg.inv(gram + penalty * np.eye(len(gram), dtype=np.float32), assume_a="pos")
            if few_users:  # Woodbury's identity gives λP from the smaller inverse.
                inverse = np.eye(self.items, dtype=np.float32) - matrix.T @ (matrix.T @ inverse).T
            self.weights[feedback, penalty] = np.ascontiguousarray(inverse / -inverse.diagonal())

    def score(self, feedback: str, profile: Positions) -> Iterator[tuple[str, Scores]]:
        ages = np.arange(len(profile), dtype=np.float32)[::-1]
        emphasis = np.maximum(self.DECAYS[:, None] ** ages, 1e-20)  # Subnormal numbers are slow.
        for penalty in self.PENALTIES:
            plain, *decayed = emphasis @ self.weights[feedback, penalty][profile]
            yield f"EASE, on {feedback}, λ {penalty}", plain
            for decay, scores in zip(self.DECAYS[1:], decayed, strict=True):
                yield f"EASE with a decayed profile, on {feedback}, λ {penalty}, decay {decay:.2f}", scores


class Als(Refitted):
    """implicit's alternating least squares. The user's factors are solved afresh at each question."""

    GRID = ((16, 10, 2), (32, 3, 2), (64, 10, 2), (16, 30, 8), (64, 100, 8))  # factors, λ, confidence

    def __init__(self, stream: Stream) -> None:
        super().__init__(stream)
        self.models: dict[tuple[str, int, int], AlternatingLeastSquares] = {}

    def fit(self, feedback: str, matrix: sparse.csr_matrix) -> None:
        for factors, penalty, alpha in self.GRID:
            model = AlternatingLeastSquares(factors, penalty, alpha=alpha, num_threads=1, random_state=0)
            model.fit(matrix, show_progress=False)
            self.models[feedback, factors, penalty] = model

    def score(self, feedback: str, profile: Positions) -> Iterator[tuple[str, Scores]]:
        row = sparse.csr_matrix(
            (np.ones(len(profile), np.float32), profile, [0, len(profile)]), (1, self.items)
        )
        for factors, penalty, alpha in self.GRID:
            model = self.models[feedback, factors, penalty]
            scores = model.item_factors @ model.recalculate_user(0, row)
            yield f"implicit ALS, on {feedback}, {factors} factors, λ {penalty}, confidence {alpha}", scores
