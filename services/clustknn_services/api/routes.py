"""The questions that the API answers."""

from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query, Request
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError

from clustknn_services.api import shapes
from clustknn_services.api.answers import Answers, Document
from clustknn_services.api.desk import Desk
from clustknn_services.api.shapes import PathId, Visitor

Page = Annotated[shapes.Page, Query()]

_VISITOR_BODY: dict[str, Any] = {
    "requestBody": {
        "required": True,
        "content": {"application/json": {"schema": Visitor.model_json_schema()}},
    }
}


def problems(*statuses: int) -> dict[int | str, dict[str, Any]]:
    return {status: {"model": shapes.Problem} for status in statuses}


def add_questions(router: APIRouter, desk: Desk) -> None:
    """The routes that end in an id come first, since that id may be `recommendations`."""

    @router.get("/users/{user_id:path}/predictions/{item_id:path}", response_model=shapes.Prediction)
    async def prediction(user_id: PathId, item_id: PathId) -> Document:
        """The rating that the user is expected to give the item."""
        return await desk.ask(lambda answers: answers.prediction(user_id, item_id))

    @router.get("/users/{user_id:path}/explanations/{item_id:path}", response_model=shapes.Explanation)
    async def explanation(user_id: PathId, item_id: PathId) -> Document:
        """Which signals, which of the user's ratings and which segments give the item its score."""
        return await desk.ask(lambda answers: answers.explanation(user_id, item_id))

    @router.get("/users/{user_id:path}/recommendations", response_model=shapes.Recommendations)
    async def recommendations(user_id: PathId, page: Page) -> Document:
        """The user's list, which holds nothing that they have rated."""
        return await desk.ask(lambda answers: answers.user_list(user_id, page))

    @router.post(
        "/recommendations",
        response_model=shapes.VisitorRecommendations,
        responses=problems(413),
        openapi_extra=_VISITOR_BODY,
    )
    async def visitor_recommendations(request: Request, page: Page) -> Document:
        """A list for a visitor who has no id. Nothing is kept."""
        visitor = await _visitor(request)
        return await desk.ask(lambda answers: answers.visitor_list(visitor.ratings, page))

    @router.get("/items/{item_id:path}/similar", response_model=shapes.Recommendations)
    async def similar_items(item_id: PathId, page: Page) -> Document:
        """The list of a visitor who liked only this item."""
        return await desk.ask(lambda answers: answers.similar_list(item_id, page))

    @router.get("/segments", response_model=shapes.Segments)
    async def segments() -> Document:
        """The clusters as customer segments, but for those so small that they would show one person."""
        return await desk.ask(Answers.segment_list)


async def _visitor(request: Request) -> Visitor:
    """Read here, since FastAPI would parse a declared body before it checks the token."""
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > shapes.BODY_BYTES:
            raise HTTPException(413, f"The body is over {shapes.BODY_BYTES:,} bytes.")
    try:
        return Visitor.model_validate_json(body)
    except ValidationError as error:
        raise RequestValidationError(
            [{**fault, "loc": ("body", *fault["loc"])} for fault in error.errors()]
        ) from None
