"""What the client and the server agree on: paths, headers, and how arguments travel as JSON."""

import base64
import json
from collections.abc import Iterable, Mapping
from datetime import date, timedelta
from typing import Any

from pydantic import BaseModel

from watchkeep.core import errors
from watchkeep.core.errors import InvalidInput
from watchkeep.core.inputs import Name, Names
from watchkeep.core.principals import Principal, Role
from watchkeep.core.records import PAYLOAD
from watchkeep.core.results import Model

ACTING_AS = "Watchkeep-Acting-As"
BY_HAND = "Watchkeep-By-Hand"
KEY = "idempotency_key"
LINES = "application/x-ndjson"
PROBLEM = "application/problem+json"

STATUS_OF: Mapping[type[errors.WatchkeepError], int] = {
    errors.InvalidInput: 400,
    errors.Forbidden: 403,
    errors.NotFound: 404,
    errors.Conflict: 409,
    errors.Corrupt: 500,
    errors.Unavailable: 503,
}


class Narrowing(Model):
    """One `acting_as`. The header holds a JSON list of them, which the server applies in order."""

    name: Name
    role: Role | None = None
    domains: Names | None = None


class Problem(Model):
    """An error, as RFC 9457 describes."""

    type: str = "about:blank"
    title: str
    status: int
    detail: str
    error: str
    """The class that the Python API raises: InvalidInput, NotFound, Forbidden, Conflict, Unavailable or Corrupt."""


class ImportLine(Model):
    """One line of an import's answer to a client that accepts `LINES`. The last has a report or a problem."""

    file: str = ""
    done: int = 0
    """How many more items. A line with none only keeps the connection alive."""
    report: Any = None
    problem: Problem | None = None


def narrowed(principal: Principal, steps: Iterable[Narrowing]) -> Principal:
    for step in steps:
        principal = principal.narrowed(step.name, step.role, step.domains)
    return principal


def path_of(operation: str) -> str:
    return "/v1/" + operation.replace(".", "/")


def encode(value: object, *, ascii_only: bool = False) -> bytes:
    """JSON, with `NaN` and `Infinity` for those numbers."""
    try:
        return json.dumps(value, default=_plain, ensure_ascii=ascii_only, separators=(",", ":")).encode()
    except UnicodeEncodeError:
        raise InvalidInput("the text is not valid Unicode") from None


def decode(body: bytes) -> Any:
    try:
        return json.loads(body)
    except RecursionError:
        raise InvalidInput("the body is nested too deeply") from None
    except ValueError as error:
        raise InvalidInput(f"the body is not JSON: {error}") from None


def decode_arguments(body: bytes) -> dict[str, Any]:
    arguments = decode(body or b"{}")
    if not isinstance(arguments, dict):
        raise InvalidInput("the body must be a JSON object that holds the arguments by name")
    match arguments.get(PAYLOAD):
        case {"base64": str(text), **rest} if not rest:
            try:
                arguments[PAYLOAD] = base64.b64decode(text, validate=True)
            except ValueError:
                raise InvalidInput("payload: not valid base64") from None
    return arguments


def _plain(value: object) -> object:
    match value:
        case BaseModel():
            return {name: item for name, item in value.__dict__.items() if name in value.model_fields_set}
        case date():
            return value.isoformat()
        case timedelta():
            return value.total_seconds()
        case bytes():
            return {"base64": base64.b64encode(value).decode()}
        case Mapping():
            return dict(value)
        case Iterable():
            return list(value)
    raise InvalidInput(f"a value of the type {type(value).__name__} cannot be sent to a server")
