"""Declaring commands, so that each has the shared options and an example."""

import inspect
import json
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any, Literal, TypeVar, get_args

import typer
from typer import Option
from typer.models import OptionInfo

from watchkeep.core.errors import InvalidInput

F = TypeVar("F", bound=Callable[..., None])
Does = Literal["read", "write", "change", "manage", "offline"]

About = Annotated[
    list[str] | None, Option("--about", "-a", metavar="ENTITY", help="An entity, by id or name. Repeat for more.")
]
Reason = Annotated[str | None, Option(help="Why, for the record.")]
AsJson = Annotated[bool, Option("--json", help="Print the whole result as JSON.")]

_STORE = {
    "db": Annotated[str | None, Option(metavar="STORE", help="A file or URL. [default: WATCHKEEP_DB or watchkeep.db]")],
    "token": Annotated[str | None, Option(hidden=True)],
}
_CLOCKS = {
    "at": Annotated[str | None, Option(metavar="TIME", help="Answer for this time. [default: now]")],
    "known_at": Annotated[
        str | None, Option(metavar="TIME|POSITION", help="Use only what the store knew at this time or log position.")
    ],
}
_KEY = {"idempotency_key": Annotated[str | None, Option(metavar="KEY", help="A repeat under this key writes nothing.")]}
_OPTIONS: dict[Does, dict[str, Any]] = {
    "read": _STORE | _CLOCKS,
    "write": _STORE | _KEY,
    "change": _STORE | _KEY,
    "manage": _STORE,
    "offline": {},
}


COMMANDS: dict[tuple[str, ...], Callable[[typer.Typer], object]] = {}
"""For each command's words, a function that adds it to its group."""


def command(name: str | None = None, *, does: Does, example: str) -> Callable[[F], F]:
    """Make a command of a function whose first parameter is the `Run`. Its place in the tree is read from its example.

    Only a "write" creates a missing store; a "change" writes to one that exists. A "read" takes both clocks, "manage"
    takes a store and no more, and "offline" needs none.
    """

    def add(function: F) -> F:
        def invoke(context: typer.Context, as_json: bool, **arguments: Any) -> None:
            shared = {option: value for option in _OPTIONS[does] if (value := arguments.pop(option)) is not None}
            if shared.get("known_at", "").isdecimal():
                shared["known_at"] = int(shared["known_at"])
            store = {option: shared.pop(option) for option in _STORE if option in shared}
            run = replace(
                context.obj, **store, json=as_json or context.obj.json, creates=does == "write", defaults=shared
            )
            with run.opened:
                function(run, **arguments)

        invoke.__signature__ = _signature(function, _OPTIONS[does])  # type: ignore[attr-defined]
        invoke.__annotations__ = {}
        lines = "\n".join(f"  watchkeep {line}" for line in example.splitlines())
        title = name or function.__name__.strip("_").replace("_", "-")
        text = inspect.getdoc(function) or ""
        words = re.sub(r"^(--[a-z]+ [^ ]+ )*", "", example).split()
        COMMANDS[tuple(words[: words.index(title) + 1])] = lambda group: group.command(
            title, help=text, short_help=first_sentence(text), epilog=f"\b\nExample:\n{lines}"
        )(invoke)
        return function

    return add


def first_sentence(text: str) -> str:
    return re.split(r"(?<=[.?])\s", text)[0]


def json_or_text(value: str) -> Any:
    """What a typed value means: JSON, as `5`, `true` and `"5"` are, and otherwise text, as `007` and `NaN` are."""
    # Python prints True, and people type .5
    spelt = value.lower() if value in ("True", "False", "TRUE", "FALSE") else re.sub(r"^(-?)\.", r"\g<1>0.", value)
    try:
        return json.loads(spelt, parse_constant=str)
    except (ValueError, RecursionError):
        return value


def _signature(function: Callable[..., None], options: dict[str, Any]) -> inspect.Signature:
    def keyword(name: str, annotation: Any, default: Any) -> inspect.Parameter:
        return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)

    own = list(inspect.signature(function).parameters.values())[1:]
    for parameter in own:
        _name_repeated_value(parameter.annotation)
    return inspect.Signature(
        [
            keyword("context", typer.Context, inspect.Parameter.empty),
            *(keyword(parameter.name, parameter.annotation, parameter.default) for parameter in own),
            *(keyword(name, annotation, None) for name, annotation in options.items()),
            keyword("as_json", AsJson, False),
        ]
    )


def _name_repeated_value(annotation: Any) -> None:
    """Help would show a repeatable option's value as <list[str]>, though each is a single one."""
    kind, *details = get_args(annotation) or (None,)
    for option in details:
        if isinstance(option, OptionInfo) and kind in (list[str], list[str] | None):
            option.metavar = option.metavar or "<str>"


def pairs(options: list[str] | None) -> dict[str, str]:
    if any("=" not in option for option in options or ()):
        raise InvalidInput("write each as NAME=VALUE")
    return dict(option.split("=", 1) for option in options or ())
