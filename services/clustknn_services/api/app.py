"""The ASGI application: the questions, health, metrics, the docs page, and how faults are told."""

import time
from importlib.metadata import version

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Counter, Histogram, generate_latest
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from clustknn.errors import BadEvent
from clustknn_services.api.access import Gate
from clustknn_services.api.answers import Answers
from clustknn_services.api.desk import Desk, Unavailable
from clustknn_services.api.routes import add_questions, problems
from clustknn_services.api.shapes import Health
from clustknn_services.metrics import SECONDS


def create(desk: Desk, gate: Gate, registry: CollectorRegistry) -> ASGIApp:
    app = FastAPIOffline(
        title="clustknn",
        version=version("clustknn"),
        description="Lists, predictions and explanations from the live model. Ratings come in through Kafka.",
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
    )
    guarded = APIRouter(tags=["Questions"], dependencies=[Depends(gate)], responses=problems(401, 422, 503))
    add_questions(guarded, desk)

    @guarded.get("/metrics", include_in_schema=False)
    async def metrics() -> Response:
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)

    app.include_router(guarded)
    _add_health(app, desk)
    for kind in RequestValidationError, BadEvent, ClientDisconnect, Unavailable, Exception:
        app.add_exception_handler(kind, _problem)
    return _measured(_undecoded(app), registry)


def _add_health(app: FastAPI, desk: Desk) -> None:
    @app.get("/healthz", tags=["Health"])
    async def alive() -> Health:
        """Answers while the process runs, with or without Redis. Needs no token."""
        return Health(status="alive")

    @app.get("/readyz", tags=["Health"], responses=problems(503))
    async def ready() -> Health:
        """Answers 200 if the model is loaded and up to date with Redis. Needs no token."""
        await desk.ask(Answers.catch_up)
        return Health(status="ready")


async def _problem(_: Request, error: Exception) -> Response:
    match error:
        case RequestValidationError():
            fault = error.errors()[0]
            place = ".".join(map(str, fault["loc"][1:] or fault["loc"]))
            return JSONResponse({"detail": f"{place}: {fault['msg'].removeprefix('Value error, ')}"}, 422)
        case BadEvent():
            return JSONResponse({"detail": str(error)}, 422)
        case ClientDisconnect():
            return JSONResponse({"detail": "The body was cut off."}, 400)
        case Unavailable():
            return JSONResponse({"detail": str(error)}, 503, {"Retry-After": "1"})
    return JSONResponse({"detail": "A fault in clustknn. The API's log has the details."}, 500)


def _undecoded(app: ASGIApp) -> ASGIApp:
    """Route on the path as it was sent, where the `%2F` of an id cannot pass for a slash between parts."""

    async def call(scope: Scope, receive: Receive, send: Send) -> None:
        scope["path"] = scope["raw_path"].decode()
        await app(scope, receive, send)

    return call


def _measured(app: ASGIApp, registry: CollectorRegistry) -> ASGIApp:
    """Requests are counted and not logged, since their paths hold users' ids."""
    count = Counter("clustknn_api_requests", "HTTP requests.", ["route", "status"], registry=registry)
    seconds = Histogram(
        "clustknn_api_request_seconds", "Time to answer.", ["route"], buckets=SECONDS, registry=registry
    )

    async def call(scope: Scope, receive: Receive, send: Send) -> None:
        began = time.perf_counter()

        async def send_and_count(message: Message) -> None:
            await send(message)
            if message["type"] == "http.response.start":
                route = getattr(scope.get("route"), "name", "none")
                count.labels(route, message["status"]).inc()
                seconds.labels(route).observe(time.perf_counter() - began)

        await app(scope, receive, send_and_count)

    return call
