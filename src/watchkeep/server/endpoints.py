"""The one description of a route, from which come both its handler and its part of the OpenAPI document."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel
from starlette.requests import Request
from starlette.responses import Response

from watchkeep.core.principals import Roles

JSON = "application/json"


@dataclass(frozen=True)
class Endpoint:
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


def query_parameters(names: Sequence[str]) -> list[dict[str, Any]]:
    return [{"name": name, "in": "query", "schema": {"type": "string"}} for name in names]


def answer(result: BaseModel) -> Response:
    return Response(result.model_dump_json(), media_type=JSON)
