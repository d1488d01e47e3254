"""Every error as an RFC 9457 problem."""

from collections.abc import Mapping
from http import HTTPStatus

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from watchkeep.client import wire
from watchkeep.core.errors import WatchkeepError

_ERROR_OF_STATUS = {401: "Forbidden", 404: "NotFound", 429: "Unavailable", 503: "Unavailable"}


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


HANDLED = (HTTPException, WatchkeepError)
