"""Every choice in the toolbox, and the combinations that make no sense."""

from collections.abc import Iterator, Sequence
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from clustknn.errors import UserError

MeasureName = Literal[
    "pearson",
    "cosine",
    "euclidean",
    "manhattan",
    "chebyshev",
    "minkowski",
    "canberra",
    "mahalanobis",
    "mixed",
]
Missing = Literal["co-rated", "mean", "baseline"]
Scaling = Literal["none", "centre", "z-score", "min-max", "percentile"]
Scoring = Literal["adjusted", "inverse-square", "vote"]

CORRELATIONS = ("pearson", "cosine")
SEARCH_FIELDS = frozenset({"search", "block_size", "cells"})
"""These change how neighbours are found, and never which."""


class KnnChoices(BaseModel):
    """The fields of `KnnOptions`, before they are checked against each other."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    missing: Missing | None = Field(
        None, description="co-rated, mean or baseline. By default co-rated, but mean for mahalanobis."
    )
    min_item_ratings: int = Field(1, ge=1, description="Leave items with fewer ratings out of the distance.")
    cap: bool = Field(False, description="Cap each feature at its 1st and 99th percentile.")
    scaling: Scaling | None = Field(
        None,
        description="none, centre, z-score, min-max or percentile. By default z-score for mixed, else none.",
    )
    measure: MeasureName = Field(
        "pearson",
        description="pearson, cosine, euclidean, manhattan, chebyshev, minkowski, canberra, mahalanobis, "
        "or mixed (on users' attributes).",
    )
    power: float = Field(3, ge=1, le=10, description="The exponent of minkowski.")
    regularisation: float = Field(
        0.5, ge=0.001, le=1, description="How far mahalanobis shrinks the covariance towards a sphere."
    )
    significance: int | None = Field(
        None,
        ge=0,
        description="Trust fewer co-rated items less. By default 50 for user-knn, and 0 for classic.",
    )
    learn_weights: bool = Field(False, description="Learn a weight for each feature on validation data.")
    scoring: Scoring = Field("adjusted", description="adjusted, inverse-square or vote.")
    observation_weights: bool = Field(
        False, description="Weigh a neighbour by the ratings that stand behind it."
    )
    search: Literal["exhaustive", "blocks", "voronoi"] = Field(
        "exhaustive", description="exhaustive, blocks or voronoi. All find the same neighbours."
    )
    block_size: int = Field(1000, ge=10, description="The rows on each side of a block.")
    cells: int | None = Field(
        None, ge=1, description="The Voronoi cells. By default the square root of the number of candidates."
    )

    def for_measures(self, measures: Sequence[MeasureName], every: bool) -> tuple["KnnOptions", ...]:
        """These choices with each measure. One that they do not suit is refused if `every`, else skipped."""
        given, variants, refusals = self.model_dump(exclude_unset=True), [], []
        for measure in dict.fromkeys(measures):
            others = {
                name for name, (_, owner) in _BELONGS_TO.items() if owner != measure and owner in measures
            }
            try:
                fields = {name: value for name, value in given.items() if name not in others}
                variants.append(KnnOptions.model_validate(fields | {"measure": measure}))
            except ValidationError as error:
                refusals.append(UserError.of(error))
        if refusals and (every or not variants):
            raise refusals[0]
        return tuple(variants)


class KnnOptions(KnnChoices):
    """The defaults are the ClustKNN paper's: Pearson over co-rated items, and the adjusted average."""

    @property
    def fill(self) -> Missing:
        return self.missing or ("mean" if self.measure in ("mahalanobis", "mixed") else "co-rated")

    @property
    def rescale(self) -> Scaling:
        return self.scaling or ("z-score" if self.measure == "mixed" else "none")

    @property
    def as_served(self) -> bool:
        """Whether classic ClustKNN with these choices is what the services compute."""
        resolved = {"missing": self.fill, "scaling": self.rescale, "significance": self.significance or 0}
        served = KnnOptions(missing="co-rated", scaling="none", significance=0)
        return all(
            resolved.get(name, mine) == getattr(served, name)
            for name, mine in self
            if name not in SEARCH_FIELDS
        )

    @model_validator(mode="after")
    def _refuse_nonsense(self) -> Self:
        for reason in self._objections():
            raise ValueError(reason)
        return self

    def _objections(self) -> Iterator[str]:
        given, co_rated = self.model_fields_set, self.fill == "co-rated"
        for name, (owner, value) in _BELONGS_TO.items():
            if name in given and getattr(self, owner) != value:
                yield f"{flag(name)} is ignored without {flag(owner)} {value}"
        if self.measure == "mixed":
            for name in sorted(given & {"missing", "min_item_ratings", "significance"}):
                yield f"{flag(name)} is about ratings, and --measure mixed compares users' attributes"
            if self.scaling == "centre":
                yield "--scaling centre takes off a mean rating, and --measure mixed compares attributes"
        if self.search == "voronoi" and self.measure in CORRELATIONS:
            yield f"--search voronoi needs the triangle inequality, which {self.measure} does not obey"
        if self.search == "voronoi" and co_rated:
            yield "--search voronoi needs whole rows for the triangle inequality: add --missing mean"
        if self.measure == "mahalanobis" and co_rated:
            yield "--measure mahalanobis needs whole rows for its covariance: use --missing mean or baseline"
        if self.measure == "mahalanobis" and self.learn_weights:
            yield "--learn-weights is ignored by --measure mahalanobis, whose covariance weighs the features"
        if self.measure == "pearson" and self.scaling == "centre":
            yield "--scaling centre changes nothing under --measure pearson, which centres by itself"
        if self.significance and not co_rated:
            yield "--significance counts co-rated items, so it needs --missing co-rated"


_BELONGS_TO = {
    "power": ("measure", "minkowski"),
    "regularisation": ("measure", "mahalanobis"),
    "block_size": ("search", "blocks"),
    "cells": ("search", "voronoi"),
}


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")
