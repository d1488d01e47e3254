"""The server's application: its routes, the console, and the background loop."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from functools import cache
from typing import Any

from fastapi import FastAPI
from fastapi.concurrency import contextmanager_in_threadpool
from starlette.exceptions import HTTPException

from watchkeep.console.access import TokenDoor
from watchkeep.console.site import Site
from watchkeep.core.errors import WatchkeepError
from watchkeep.core.principals import Principal
from watchkeep.core.session import Session
from watchkeep.core.store import Store
from watchkeep.server import calls, endpoints, mcp, monitoring, slack, uploads, webhooks
from watchkeep.server.gate import Gate
from watchkeep.server.openapi import describe
from watchkeep.upkeep.loop import CHORES, Loop

ENDPOINTS = [
    *monitoring.ENDPOINTS,
    *calls.ENDPOINTS,
    *uploads.ENDPOINTS,
    *webhooks.ENDPOINTS,
    *slack.ENDPOINTS,
    *mcp.ENDPOINTS,
]


def create_app(store: Store, *, rate_limit: float = 0, background: bool = False) -> FastAPI:
    """`rate_limit` is in requests a second for each token; 0 is no limit. `background` runs the loop."""

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        async with mcp.mcp_service(app), _background_work(app) if background else nullcontext():
            yield

    app = FastAPI(lifespan=lifespan, docs_url=None, redoc_url=None, redirect_slashes=False)
    app.openapi = _document  # type: ignore[method-assign]
    app.state.gate = Gate(store, rate_limit)
    app.state.metrics = monitoring.Metrics(store)
    app.state.on_alert = lambda: None
    app.add_middleware(monitoring.MonitoringMiddleware, metrics=app.state.metrics)
    for error in (HTTPException, WatchkeepError):
        app.add_exception_handler(error, endpoints.answer_error)
    for endpoint in ENDPOINTS:
        app.router.routes.append(endpoints.FixedRoute(endpoint.path, endpoint.handle, methods=[endpoint.method]))
    Site(TokenDoor(store, app.state.gate.admit)).add_to(app)
    return app


@cache
def _document() -> dict[str, Any]:
    return describe(ENDPOINTS)


@asynccontextmanager
async def _background_work(app: FastAPI) -> AsyncIterator[None]:
    loop = Loop(Session(app.state.gate.store, Principal("watchkeep")), CHORES)
    app.state.on_alert = lambda: loop.wake("alerts")
    async with contextmanager_in_threadpool(loop.in_background()):
        yield
