"""Health, readiness, metrics and the server's log."""

import json
import logging
import secrets
import time
import traceback
from datetime import UTC, datetime
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from watchkeep.core.errors import Unavailable, WatchkeepError
from watchkeep.core.principals import EVERYONE
from watchkeep.core.store import Store
from watchkeep.server.endpoints import Endpoint, FixedRoute, problem

logger = logging.getLogger("watchkeep.server")


class Metrics:
    """Labels are routes and statuses alone, so they give away no name and cannot grow without bound."""

    def __init__(self, store: Store) -> None:
        self.registry = registry = CollectorRegistry()
        self.requests = Counter("watchkeep_requests", "Requests answered.", ["route", "status"], registry=registry)
        self.seconds = Histogram("watchkeep_request_seconds", "Time to answer.", ["route"], registry=registry)
        self.items = Counter("watchkeep_webhook_items", "Items in webhooks.", ["sender", "outcome"], registry=registry)
        self.active = Gauge("watchkeep_requests_active", "Requests being answered.", registry=registry)
        Gauge("watchkeep_log_records", "Records in the log.", registry=registry).set_function(lambda: _size(store))
        ProcessCollector(registry=registry)


class MonitoringMiddleware:
    """Counts and logs each request, and turns an unforeseen exception into a problem."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self.app = app
        self.metrics = metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        started, request_id, status = time.perf_counter(), secrets.token_hex(8), 0
        state = scope.setdefault("state", {})

        async def send_marked(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                headers = MutableHeaders(scope=message)
                headers.update({"X-Request-Id": request_id, "X-Content-Type-Options": "nosniff"})
                headers.setdefault("Cache-Control", "no-store")
            await send(message)

        try:
            with self.metrics.active.track_inprogress():
                await self.app(scope, receive, send_marked)
        except Exception:
            logger.exception("request failed", extra={"fields": {"request": request_id}})
            if not status:
                detail = f"the server failed; its log has the fault under the request {request_id}"
                await problem(500, Unavailable.__name__, detail)(scope, receive, send_marked)
        route, seconds = _route_of(scope), time.perf_counter() - started
        self.metrics.requests.labels(route, status).inc()
        self.metrics.seconds.labels(route).observe(seconds)
        fields = {"request": request_id, "route": route, "status": status, "ms": round(seconds * 1000, 1)}
        logger.info("request", extra={"fields": fields | {"caller": state.get("caller")}})
        return None


def _route_of(scope: Scope) -> str:
    """The route's pattern, as a path or a query may hold anything."""
    if isinstance(route := scope.get("route"), FixedRoute):
        return route.path
    endpoint = scope.get("endpoint")
    routes = (route for route in scope["app"].routes if getattr(route, "endpoint", route) == endpoint)
    return str(getattr(next(routes, scope.get("route")), "path", "other"))


def _size(store: Store) -> int:
    with store.transaction("read") as transaction:
        return transaction.head.size


async def health(request: Request) -> Response:
    """Answers while the process runs."""
    return JSONResponse({"status": "ok"})


async def readiness(request: Request) -> Response:
    """Answers 200 while the store can be read, and 503 otherwise."""
    try:
        await run_in_threadpool(_size, request.app.state.gate.store)
    except WatchkeepError:
        raise Unavailable("the store cannot be read") from None
    return JSONResponse({"status": "ready"})


async def metrics(request: Request) -> Response:
    """Metrics in Prometheus's text format."""
    await request.app.state.gate.session(request)
    text = await run_in_threadpool(generate_latest, request.app.state.metrics.registry)
    return Response(text, media_type="text/plain; version=0.0.4")


class JsonLines(logging.Formatter):
    """A JSON object a line, with no stored text and no token.

    An exception's message may quote either, so only its type and place are kept.
    """

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        # The template without its values. Other libraries may have put theirs in already, so they give only a place.
        templated = record.name.partition(".")[0] in ("watchkeep", "uvicorn")
        event = str(record.msg).strip().partition("\n")[0] if templated else f"{record.module}:{record.lineno}"
        line: dict[str, Any] = {"time": time, "level": record.levelname.lower(), "logger": record.name, "event": event}
        line |= getattr(record, "fields", {})
        if record.exc_info and (error := record.exc_info[1]):
            line["exception"] = type(error).__name__
            line["stack"] = [f"{at.filename}:{at.lineno} {at.name}" for at in traceback.extract_tb(error.__traceback__)]
        return json.dumps(line)


def log_to_stderr() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("watchkeep").setLevel(logging.INFO)


ENDPOINTS = [
    Endpoint("GET", "/healthz", health, health.__doc__, None),
    Endpoint("GET", "/readyz", readiness, readiness.__doc__, None),
    Endpoint("GET", "/metrics", metrics, metrics.__doc__, EVERYONE, result="text/plain"),
]
