"""The settings of the model, which are the same in process and in the services."""

from typing import Annotated, Any, Literal, get_args

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from clustknn.scale import LARGEST_RATING, Scale

Algorithm = Literal["clustknn", "clustknn-classic"]

RECLUSTER_INTERVAL = 600.0

Signal = Literal["popularity", "trending", "ratings", "clusters", "openers", "sequels"]
SIGNALS: tuple[Signal, ...] = get_args(Signal)
"""What the default ranker weighs."""


def _split_scale(value: Any) -> Any:
    ends = value.split(",") if isinstance(value, str) else value
    if not hasattr(ends, "__len__") or len(ends) != 2:
        raise ValueError("give the lowest and the highest rating, such as 1,5")
    return tuple(ends)


def _check_scale(scale: Scale) -> Scale:
    scale = Scale(round(scale.low, 3), round(scale.high, 3))
    if not -LARGEST_RATING <= scale.low < scale.high <= LARGEST_RATING:
        raise ValueError(f"the lowest rating must be below the highest, and both within ±{LARGEST_RATING:,}")
    return scale


CheckedScale = Annotated[Scale, BeforeValidator(_split_scale), AfterValidator(_check_scale)]


class ModelSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    scale: CheckedScale
    algorithm: Algorithm = "clustknn"
    clusters: int = Field(200, ge=1, le=10_000)
    neighbours: int = Field(20, ge=1)
    seed: int = Field(0, ge=0, lt=2**32)
    without: frozenset[Signal] = frozenset()
    """Signals that the ranker is fitted and run without, to measure what each is worth."""
