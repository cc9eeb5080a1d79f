"""What requests and answers look like. The OpenAPI document is made from these."""

from typing import Annotated, Any
from urllib.parse import unquote

from fastapi import Path
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from clustknn import limits
from clustknn.engine.insight import RatingShare, Segment, SegmentShare
from clustknn.engine.question import Fallback

LONGEST_LIST = 1000
DEEPEST_OFFSET = 10_000
MOST_EXCLUDED = 1000
MOST_RATINGS = 10_000
BODY_BYTES = 1024 * 1024


def _decoded(segment: str) -> str:
    try:
        return unquote(segment, errors="strict")
    except UnicodeDecodeError:
        raise ValueError("must be percent-encoded UTF-8") from None


PathId = Annotated[str, AfterValidator(_decoded), Path(description="Any id. In a URL it is percent-encoded.")]


class Page(BaseModel):
    """Which part of a list is wanted. Filters apply before the cut, so a filtered list is full."""

    model_config = ConfigDict(extra="forbid")

    n: int = Field(10, ge=1, le=LONGEST_LIST, description="How many items.")
    offset: int = Field(0, ge=0, le=DEEPEST_OFFSET, description="How many of the best to skip.")
    tag: str | None = Field(None, max_length=limits.TAG_CHARACTERS, description="Only items with this tag.")
    exclude: list[str] = Field(
        [], description="Items to leave out. Repeat the parameter, or separate ids with commas."
    )

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, given: dict[str, Any]) -> dict[str, Any]:
        """A URL template that leaves a parameter blank does not mean to set it."""
        return {name: value for name, value in given.items() if value != ""}


class Visitor(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)

    ratings: dict[str, float] = Field(
        max_length=MOST_RATINGS,
        description="Each item's rating, oldest first.",
        examples=[{"318": 5, "1193": 4}],
    )


class Answer(BaseModel):
    snapshot: int = Field(description="The number of the snapshot under the live model; 0 before the first.")
    updated_at: str = Field(description="When the answer was worked out, in RFC 3339.")


class PersonalAnswer(Answer):
    fallback: bool = Field(description="Whether this is a general answer, for want of ratings.")
    fallback_reason: Fallback | None


class Listed(BaseModel):
    item_id: str
    score: float = Field(description="Orders the list.")
    predicted_rating: float


class Recommendations(PersonalAnswer):
    items: list[Listed] = Field(description="Best first.")


class VisitorRecommendations(Recommendations):
    unknown_items: list[str] = Field(description="The visitor's items of which the model knows nothing.")


class Prediction(PersonalAnswer):
    user_id: str
    item_id: str
    predicted_rating: float


class Explanation(Prediction):
    title: str | None
    signals: dict[str, float] = Field(description="How far each signal lifts the item, or holds it down.")
    ratings: list[RatingShare]
    segments: list[SegmentShare]


class Segments(Answer):
    segments: list[Segment] = Field(description="Largest first.")


class Health(BaseModel):
    status: str


class Problem(BaseModel):
    detail: str = Field(description="One line that names the cause.")
