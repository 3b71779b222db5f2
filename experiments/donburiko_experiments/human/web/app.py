"""The HTTP routes over a `GameStore`. Every refusal is a JSON object with an `error`."""

import json
import logging
from collections.abc import Awaitable, Callable
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse
from pydantic import BaseModel, ConfigDict
from starlette.exceptions import HTTPException

from donburiko_experiments.human.web.guard import MAX_UPLOAD_BYTES, UPLOADS, check_request, check_token
from donburiko_experiments.human.web.page import table_page
from donburiko_experiments.human.web.store import GameStore, RefusedError

# The page carries the rest of its policy itself, as a saved replay must.
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class _Body(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid")


class NewGame(_Body):
    rules: str
    seat: int | None = None
    opponents: list[str] | None = None
    name: str = ""


class Turn(_Body):
    move: int  # how many the page has seen made, which tells a stale or repeated request from a new one


class Move(Turn):
    action: str | int


def make_app(store: GameStore, token: str) -> FastAPI:
    """With `wait=false` in its query, a route answers at once, and leaves the agents' moves to a later request."""
    app = FastAPI(openapi_url=None, redirect_slashes=False)  # FastAPI's own pages fetch scripts from elsewhere
    menu = {"offers": [offer.to_dict() for offer in store.offers.values()], "max_upload": MAX_UPLOAD_BYTES}
    page = table_page(menu)

    @app.middleware("http")
    async def guard(request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
        try:
            check_request(request.method, request.scope["path"], request.headers)
            check_token(token, request.query_params, request.headers)
        except RefusedError as refusal:
            response = _refusal(request, refusal)
        else:
            response = await answer(request)
        response.headers.update(_HEADERS)
        return response

    for kind in (RefusedError, RequestValidationError, HTTPException, ValueError, OSError):
        app.add_exception_handler(kind, _refusal)

    @app.get("/")
    def index() -> Response:
        return HTMLResponse(page)

    @app.get("/api/menu")
    def offers() -> Response:
        return _json(menu)

    @app.post("/api/games")
    def begin(asked: NewGame, wait: bool = True) -> Response:
        return _json(store.state(store.begin(asked.rules, asked.seat, asked.opponents, asked.name), wait), 201)

    @app.get("/api/games")
    def summaries() -> Response:
        return _json({"games": store.summaries()})

    @app.delete("/api/games/{game_id}")
    def remove(game_id: str) -> Response:
        store.remove(game_id)
        return _json({"removed": game_id})

    @app.get("/api/games/{game_id}")
    def state(game_id: str, wait: bool = True, after: int = -1) -> Response:
        return _json(store.state(game_id, wait, after))

    @app.post("/api/games/{game_id}/moves")
    def move(game_id: str, asked: Move, wait: bool = True) -> Response:
        store.move(game_id, asked.move, asked.action)
        return _json(store.state(game_id, wait, after=asked.move))

    @app.post("/api/games/{game_id}/hints")
    def hint(game_id: str, asked: Turn) -> Response:
        return _json(store.hint(game_id, asked.move))

    @app.get("/api/games/{game_id}/review")
    def review(game_id: str) -> Response:
        return _json(store.review(game_id))

    @app.get("/api/games/{game_id}/record")
    def record(game_id: str) -> Response:
        return _json(store.record(game_id).to_dict())

    @app.post(UPLOADS)
    async def upload(request: Request, game: int = 0, you: int | None = None) -> Response:
        return _json(await run_in_threadpool(store.review_upload, await request.body(), game, you))

    @app.get(UPLOADS + "/{upload}")
    def uploaded(upload: str, game: int = 0, you: int | None = None) -> Response:
        return _json(store.review_kept(upload, game, you))

    return app


def _json(content: Any, status: int = 200) -> Response:
    """In ASCII, so that no text that a request brought can fail to encode."""
    return Response(json.dumps(content, separators=(",", ":")) + "\n", status, media_type="application/json")


def _refusal(_request: Request, error: Exception) -> Response:
    match error:
        case RefusedError():
            status, message = error.status, str(error)
        case HTTPException():
            status, message = error.status_code, str(error.detail)
        case RequestValidationError():
            fault = error.errors()[0]
            status, message = 422, f"{'.'.join(map(str, fault['loc'][:2]))}: {fault['msg']}"
        case OSError():
            logging.getLogger(__name__).error("%s", error)
            status, message = 507, f"the server can't write its files: {error.strerror}"
        case _:
            status, message = 422, str(error)
    return _json({"error": message[:500]}, status)
