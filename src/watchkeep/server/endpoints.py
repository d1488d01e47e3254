"""What every route shares: its description, reading its body within a limit, and errors as RFC 9457 problems."""

import zlib
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any

from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Match, Route
from starlette.types import Scope

from watchkeep.client import wire
from watchkeep.core import limits
from watchkeep.core.errors import InvalidInput
from watchkeep.core.principals import Roles

JSON = "application/json"


_ERROR_OF_STATUS = {401: "Forbidden", 404: "NotFound", 429: "Unavailable", 503: "Unavailable"}


@dataclass(frozen=True)
class Endpoint:
    """A route. Both its handler and its part of the OpenAPI document come from this."""

    method: str
    path: str
    handle: Callable[[Request], Awaitable[Response]]
    description: str | None
    roles: Roles | None
    """None when it needs no token."""
    body: Callable[[], type[BaseModel]] | str | None = None
    """The model of its JSON body, built only when the document is, or the media type of a body with none."""
    result: Callable[[], type[BaseModel]] | str = JSON
    parameters: Sequence[Mapping[str, Any]] = ()


class FixedRoute(Route):
    """A path with no parameters. A request is tried on each of some two hundred routes, so a miss must be cheap."""

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        if not scope["path"].endswith(self.path):
            return Match.NONE, {}
        match, found = super().matches(scope)
        return match, {**found, "route": self}


def query_parameters(names: Sequence[str]) -> list[dict[str, Any]]:
    return [{"name": name, "in": "query", "schema": {"type": "string"}} for name in names]


def answer(result: BaseModel) -> Response:
    return Response(result.model_dump_json(), media_type=JSON)


async def read_body(request: Request, limit: int = limits.HTTP_BODY_BYTES) -> bytes:
    return b"".join([chunk async for chunk in stream_body(request, limit)])


async def stream_body(request: Request, limit: int) -> AsyncIterator[bytes]:
    encoding = request.headers.get("Content-Encoding", "identity").lower()
    if encoding not in ("identity", "gzip"):
        raise HTTPException(415, "a body is sent as it is or with gzip", {"Accept-Encoding": "gzip"})
    _check_size(int(request.headers.get("Content-Length", 0)), limit)
    received = _bounded(request.stream(), limit)
    try:
        async for chunk in _bounded(_inflated(received), limit) if encoding == "gzip" else received:
            yield chunk
    except ClientDisconnect:
        raise InvalidInput("the connection closed before the body's end") from None
    except zlib.error:
        raise InvalidInput("the body is not valid gzip") from None


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise HTTPException(413, f"the limit on a body is {limit // limits.MIB} MiB, after decompression too")


async def _bounded(chunks: AsyncIterator[bytes], limit: int) -> AsyncIterator[bytes]:
    size = 0
    async for chunk in chunks:
        _check_size(size := size + len(chunk), limit)
        yield chunk


async def _inflated(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """A MiB at a time, so that a small body cannot fill the memory before it is measured."""
    inflater = zlib.decompressobj(wbits=31)
    async for chunk in chunks:
        while chunk:
            if inflater.eof:
                inflater = zlib.decompressobj(wbits=31)
            yield inflater.decompress(chunk, limits.MIB)
            chunk = inflater.unused_data if inflater.eof else inflater.unconsumed_tail
    if not inflater.eof:
        raise zlib.error("cut short")


def problem(status: int, error: str, detail: str, headers: Mapping[str, str] | None = None) -> Response:
    # Unchecked, as the detail may quote input that is not valid Unicode.
    body = wire.Problem.model_construct(
        type="about:blank", title=HTTPStatus(status).phrase, status=status, detail=detail, error=error
    )
    return Response(wire.encode(body, ascii_only=True), status, headers, media_type=wire.PROBLEM)


async def answer_error(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        name = _ERROR_OF_STATUS.get(error.status_code, "InvalidInput")
        unrouted = error.status_code == 404 and error.detail == HTTPStatus.NOT_FOUND.phrase
        detail = "there is no such route; /openapi.json lists them" if unrouted else error.detail
        return problem(error.status_code, name, detail, error.headers)
    kind = next(kind for kind in wire.STATUS_OF if isinstance(error, kind))
    return problem(wire.STATUS_OF[kind], kind.__name__, str(error))
