"""`memory.tools`: fourteen tools written for a model to choose among, behind MCP and every other tool interface.

They run beside the store, so the ledger holds exactly the text that the model was given.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal

from pydantic_core import from_json

from watchkeep.core.errors import InvalidInput, WatchkeepError
from watchkeep.core.inputs import Name
from watchkeep.core.masking import without_credentials
from watchkeep.core.operations import Blocking, Calls, CallStyle, Operation, task
from watchkeep.core.principals import READERS
from watchkeep.core.results import Model
from watchkeep.core.session import Session
from watchkeep.core.text import clip, is_blank
from watchkeep.missions.deliveries import delivered
from watchkeep.tools import read_tools, write_tools
from watchkeep.transport import LocalTransport

Way = Literal["tools", "mcp", "langgraph"]

TOOLS: dict[str, Operation[..., Any]] = {tool.name: tool for tool in (*read_tools.TOOLS, *write_tools.TOOLS)}

_LONGEST_ERROR = 600


class ToolResult(Model):
    text: str
    error: bool = False
    """The text then says how to mend the call."""

    @classmethod
    def of_error(cls, error: WatchkeepError) -> "ToolResult":
        return cls(text=clip(f"{type(error).__name__}: {error}", _LONGEST_ERROR), error=True)


@task(READERS)
def call(session: Session, name: Name, arguments: Mapping[str, Any] | str = "{}") -> ToolResult:
    """Run a tool that a model chose, with its arguments as a mapping or as JSON text.

    The caller acts as an agent, so what it writes is observed and what it is told is recorded as a delivery.
    """
    return _as_agent(session, "tools", name, arguments)


def call_by(way: Way, tools: "Tools[Blocking]", name: str, arguments: Mapping[str, Any]) -> ToolResult:
    """`tools.call` for a face. A server cannot tell what its client is, so it always records "tools"."""
    transport = tools._transport
    if not isinstance(transport, LocalTransport):
        return tools.call(name, arguments)
    call.permit(transport.session.principal)
    return _as_agent(transport.session, way, name, arguments)


def _as_agent(session: Session, way: Way, name: str, arguments: Mapping[str, Any] | str) -> ToolResult:
    caller = session.principal
    session = replace(session, principal=caller.narrowed(caller.name, "agent", None))
    try:
        if name not in TOOLS:
            raise InvalidInput(f"there is no tool {name!r:.80}; the tools are {', '.join(TOOLS)}")
        return _run(session, TOOLS[name], _given(arguments), way)
    except WatchkeepError as error:
        return ToolResult.of_error(error)


def _run(session: Session, tool: Operation[..., Any], given: dict[str, Any], way: Way) -> ToolResult:
    if unknown := [name for name in given if name not in tool.own_parameters]:
        raise InvalidInput(f"{tool.name} has no argument {unknown[0]!r:.80}; it takes {', '.join(tool.own_parameters)}")
    given = _without_blanks(tool, given)
    request = tool.parse(given)
    if tool in read_tools.TOOLS:
        # An answer may repeat words of the question, and is logged exactly as it is given.
        request = tool.parse(without_credentials(given))
        answer = delivered(
            session, way, tool.name, given, lambda: read_tools.with_caveats(tool.perform(session, request))
        )
        return ToolResult(text=answer.text)
    done = tool.perform(session, request)
    return ToolResult(text=done.text + (f" Masked before storing: {', '.join(done.masked)}." if done.masked else ""))


def _given(arguments: Mapping[str, Any] | str) -> dict[str, Any]:
    try:
        parsed = from_json(arguments or "{}") if isinstance(arguments, str) else arguments
    except ValueError as error:
        raise InvalidInput(f"the arguments are not JSON: {error}") from None
    if not isinstance(parsed, Mapping):
        raise InvalidInput("the arguments must be a JSON object")
    return {name: value for name, value in parsed.items() if value is not None}


def _without_blanks(tool: Operation[..., Any], given: dict[str, Any]) -> dict[str, Any]:
    """Models often send "null" or "N/A" for what they mean to leave out. As a key, it would replace another note."""
    kept = {
        name: [item for item in value if not is_blank(item)] if isinstance(value, list) else value
        for name, value in given.items()
        if tool.request.model_fields[name].is_required() or not is_blank(value)
    }
    # A fact with no object needs its value, which may well be "none".
    if "value" in given and "object" not in kept:
        kept["value"] = given["value"]
    return kept


class Tools(Calls[CallStyle]):
    """Function tools for any chat API."""

    call = call

    def schemas(self) -> list[dict[str, Any]]:
        """Each tool's `name`, `description` and JSON Schema of its `parameters`."""
        return [schema_of(tool) for tool in TOOLS.values()]


_NOISE = frozenset({"title", "format", "exclusiveMaximum", "additionalProperties"})


def schema_of(tool: Operation[..., Any]) -> dict[str, Any]:
    full = tool.request.model_json_schema()
    properties = {name: _plain(full["properties"][name]) for name in tool.own_parameters}
    return {
        "name": tool.name,
        "description": " ".join((tool.__doc__ or "").split()),
        "parameters": {"type": "object", "properties": properties, "required": full.get("required", [])},
    }


def _plain(schema: dict[str, Any]) -> dict[str, Any]:
    """One type for each argument, as some model APIs take no unions. Of one name or a list, it asks for the list."""
    choices = [choice for choice in schema.get("anyOf", ()) if choice.get("type") != "null"]
    merged = (choices[-1] if choices else {}) | {key: value for key, value in schema.items() if key != "anyOf"}
    return {key: value for key, value in merged.items() if key not in _NOISE and value not in (None, [], "")}
