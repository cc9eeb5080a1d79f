"""What `evaluate` and `tune` may be asked, and what they refuse."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self, cast, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from clustknn.errors import UserError
from clustknn.evaluation.knn.options import KnnChoices, KnnOptions, MeasureName, flag
from clustknn.settings import ModelSettings

Name = Literal[
    "clustknn", "clustknn-classic", "user-knn", "item-knn", "svd", "plsa", "personality-diagnosis", "baseline"
]
NAMES: tuple[Name, ...] = get_args(Name)
CLUSTERED: tuple[Name, ...] = ("clustknn", "clustknn-classic")
TOOLED: tuple[Name, ...] = ("clustknn-classic", "user-knn")
TUNABLE: tuple[Name, ...] = ("clustknn", *TOOLED)
TAKEN_BY = {"clusters": CLUSTERED, "neighbours": (*TOOLED, "item-knn")} | dict.fromkeys(
    KnnChoices.model_fields, TOOLED
)

CLUSTERS: int = ModelSettings.model_fields["clusters"].default
CLASSIC_NEIGHBOURS: int = ModelSettings.model_fields["neighbours"].default
KNN_NEIGHBOURS = 30
USUAL_MEASURES: tuple[MeasureName, ...] = ("pearson", "cosine", "euclidean", "manhattan")

Clusters = Annotated[int, Field(ge=1, le=10_000)]
Count = Annotated[int, Field(ge=1)]


def _split(value: Any) -> Any:
    return [part.strip() for part in value.split(",")] if isinstance(value, str) else value


class FoldOptions(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    folds: int = Field(5, ge=2, le=100, description="How many folds the ratings are dealt into.")
    seed: int = Field(0, ge=0, lt=2**32, description="Of the folds and of every algorithm.")


class StudyOptions(FoldOptions):
    clusters: Clusters = Field(CLUSTERS, description="Of clustknn and clustknn-classic.")
    neighbours: Count | None = Field(
        None,
        description=f"By default {CLASSIC_NEIGHBOURS} for classic, {KNN_NEIGHBOURS} for user- and item-knn.",
    )


class AttributeOptions(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    attributes: Path | None = Field(
        None,
        description="For --measure mixed, a CSV file: user id, then attributes. By default, MovieLens's.",
    )
    categorical: Annotated[tuple[str, ...], BeforeValidator(_split)] = Field(
        default_factory=tuple, description="Its columns whose numbers are only codes, such as zip,occupation."
    )

    def wanted_by(self, variants: Iterable[KnnOptions]) -> bool:
        """Whether any of these needs attributes. Flags that would be ignored are refused."""
        wanted = any(each.measure == "mixed" for each in variants)
        if self.attributes and not wanted:
            raise UserError("--attributes is ignored without --measure mixed")
        if self.categorical and not self.attributes:
            raise UserError("--categorical is ignored without --attributes")
        return wanted


class TuneOptions(FoldOptions):
    clusters: Annotated[tuple[Clusters, ...], BeforeValidator(_split)] = Field(
        default_factory=tuple, description="The numbers to try, such as 50,100,200. By default, up to 800."
    )
    neighbours: Annotated[tuple[Count, ...], BeforeValidator(_split)] = Field(
        default_factory=tuple,
        description="The numbers to try. By default, some around the candidates' square root.",
    )
    measure: Annotated[tuple[MeasureName, ...], BeforeValidator(_split)] = Field(
        default_factory=tuple, description=f"The measures to try. By default {','.join(USUAL_MEASURES)}."
    )
    criterion: Literal["error", "likelihood"] = Field(
        "error",
        description="error (the least MAE) or likelihood (of the test ratings, by the neighbours' votes).",
    )


@dataclass(frozen=True)
class StudyPlan:
    algorithms: tuple[Name, ...]
    options: StudyOptions
    knn: KnnOptions

    @classmethod
    def of(cls, names: Sequence[str], options: StudyOptions, knn: KnnOptions) -> Self:
        """With no names, every algorithm."""
        algorithms = _known(names, NAMES) or NAMES
        _refuse_ignored(algorithms, options.model_fields_set | knn.model_fields_set, [knn], _flag_or_variable)
        return cls(algorithms, options, knn)


@dataclass(frozen=True)
class TunePlan:
    algorithms: tuple[Name, ...]
    options: TuneOptions
    variants: tuple[KnnOptions, ...]
    """The toolbox's options, once for each measure."""

    @classmethod
    def of(cls, names: Sequence[str], options: TuneOptions, choices: KnnChoices) -> Self:
        """With no names, the algorithms of the services."""
        by_votes = options.criterion == "likelihood"
        algorithms = _known(names, TUNABLE) or (("clustknn-classic",) if by_votes else CLUSTERED)
        if by_votes and "clustknn" in algorithms:
            raise UserError("--criterion likelihood counts the votes of neighbours, and clustknn has none")
        variants = choices.for_measures(options.measure or USUAL_MEASURES, every=bool(options.measure))
        _refuse_ignored(algorithms, options.model_fields_set | choices.model_fields_set, variants)
        return cls(algorithms, options, variants)


def _flag_or_variable(name: str) -> str:
    return f"{flag(name)} (CLUSTKNN_{name.upper()})" if name in StudyOptions.model_fields else flag(name)


def _known(names: Sequence[str], allowed: Sequence[Name]) -> tuple[Name, ...]:
    for name in names:
        if name not in allowed:
            raise UserError(f"--algorithm: {name!r} is not one of {', '.join(allowed)}")
    return cast(tuple[Name, ...], tuple(dict.fromkeys(names)))


def _refuse_ignored(
    algorithms: Sequence[Name],
    given: Collection[str],
    variants: Sequence[KnnOptions],
    spell: Callable[[str], str] = flag,
) -> None:
    for setting, takers in TAKEN_BY.items():
        if setting in given and not set(takers) & set(algorithms):
            raise UserError(
                f"{spell(setting)} is ignored by {', '.join(algorithms)}: it is for {', '.join(takers)}"
            )
    if "clustknn-classic" in algorithms and any(each.measure == "mixed" for each in variants):
        raise UserError(
            "--measure mixed compares users' attributes, which centroids lack: use --algorithm user-knn"
        )
