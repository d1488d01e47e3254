"""The application, put together."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import cache
from typing import Any

from fastapi import FastAPI

from watchkeep.console.site import add_console
from watchkeep.core.store import Store
from watchkeep.server import calls, mcp, monitoring, problems, uploads, webhooks
from watchkeep.server.background import background_work
from watchkeep.server.gate import Gate
from watchkeep.server.openapi import describe

ENDPOINTS = [*monitoring.ENDPOINTS, *calls.ENDPOINTS, *uploads.ENDPOINTS, *webhooks.ENDPOINTS, *mcp.ENDPOINTS]


def create_app(store: Store, *, rate_limit: float = 0, background: bool = False) -> FastAPI:
    """`rate_limit` is in requests a second for each token; 0 is no limit. `background` runs the loop.

    To add a face, add its routes, let callers in by `app.state.gate`, and append to `app.state.services` any
    asynchronous context manager that must be open while the server runs.
    """
    app = FastAPI(lifespan=_run_services, docs_url=None, redoc_url=None, redirect_slashes=False)
    app.openapi = _document  # type: ignore[method-assign]
    app.state.gate = Gate(store, rate_limit)
    app.state.metrics = monitoring.Metrics(store)
    app.state.services = [mcp.mcp_service(app), *([background_work(app)] if background else [])]
    app.state.on_alert = lambda: None
    app.add_middleware(monitoring.Observed, metrics=app.state.metrics)
    for error in problems.HANDLED:
        app.add_exception_handler(error, problems.answer_error)
    for endpoint in ENDPOINTS:
        app.add_route(endpoint.path, endpoint.handle, methods=[endpoint.method])
    add_console(app)
    return app


@cache
def _document() -> dict[str, Any]:
    return describe(ENDPOINTS)


@asynccontextmanager
async def _run_services(app: FastAPI) -> AsyncIterator[None]:
    async with AsyncExitStack() as running:
        for service in app.state.services:
            await running.enter_async_context(service)
        yield
