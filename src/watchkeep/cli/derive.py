"""A plain command, made from its operation: the signature gives the arguments, and the docstring the help."""

import inspect
import operator
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin

import typer

from watchkeep.cli.base import Does, command, json_or_text, pairs
from watchkeep.cli.run import Run, progress_bar
from watchkeep.cli.signals import Signal, SignalFile, read_signals
from watchkeep.core import limits
from watchkeep.core.inputs import Duration, JsonValue, Payload, Reference, Text, When
from watchkeep.core.operations import Operation
from watchkeep.episodes.models import Cause
from watchkeep.episodes.signals import Signals


class Spelling(NamedTuple):
    """How an argument is typed on the command line."""

    type: Any
    metavar: str | None = None
    read: Callable[[Any], Any] = lambda value: value


class Flags(NamedTuple):
    """An argument that is made from several flags."""

    flags: Mapping[str, Any]
    read: Callable[..., Any]


def read_text(text: str) -> str:
    """A dash is standard input. Bytes that are not UTF-8, or past the limit, are kept for the operation to refuse."""
    if text != "-":
        return text
    return sys.stdin.buffer.read(limits.PAYLOAD_BYTES).decode(errors="surrogateescape").removesuffix("\n")


CAUSE = Flags(
    {
        "cause": Annotated[str | None, typer.Option(metavar="ENTITY", help="Where the trouble lay.")],
        "fault": Annotated[str | None, typer.Option(help="What kind it was, such as missing_index.")],
    },
    lambda entity, fault: Cause(entity=entity, fault=fault) if entity or fault else None,
)
_SPELLINGS: list[tuple[Any, Spelling | Flags]] = [
    (When, Spelling(str, "TIME")),
    (Duration, Spelling(str, "DURATION")),
    (Text, Spelling(str, "TEXT", read_text)),
    (JsonValue, Spelling(str, "JSON|TEXT", json_or_text)),
    (Payload, Spelling(Path, "FILE", Path.read_bytes)),
    (Reference, Spelling(str, "env:NAME|file:PATH")),
    (Cause, CAUSE),
    (Signals, Flags({"signal": Signal, "signals": SignalFile}, read_signals)),
]
_SHORT_FLAGS = {"about": ["-a"]}
# `Run` passes the first three to every call, `progress` is a bar, and the rest mean nothing in a terminal.
_NO_FLAG = {"at", "known_at", "idempotency_key", "cursor", "counter", "progress"}


def derive(operation: Operation[..., Any]) -> None:
    arguments = {
        name: (parameter, _spelling(parameter.annotation))
        for name, parameter in operation.signature.parameters.items()
        if name not in _NO_FLAG or (name == "at" and name in operation.own_parameters)
    }

    def call(run: Run, **typed: Any) -> None:
        given: dict[str, Any] = {}
        for name, (_, spelling) in arguments.items():
            if isinstance(spelling, Flags):
                given[name] = spelling.read(*(typed[flag] for flag in spelling.flags))
            elif typed[name] is not None:
                given[name] = spelling.read(typed[name])
        with ExitStack() as shown:
            if "progress" in operation.own_parameters:
                given["progress"] = shown.enter_context(progress_bar(operation.name.capitalize()))
            result = operator.attrgetter(operation.name)(run.memory)(**given)
        run.show(result)

    parameters = [one for argument in arguments.values() for one in _parameters(operation, *argument)]
    call.__signature__ = inspect.Signature([_keyword("run", Run), *parameters])  # type: ignore[attr-defined]
    call.__doc__ = operation.description
    for name, (parameter, spelling) in arguments.items():
        if isinstance(spelling, Spelling) and (flag := _flag(operation, parameter, spelling)):
            call.__doc__ = call.__doc__.replace(f"`{name}`", f"`{flag}`")
    name = operation.name.rpartition(".")[2].replace("_", "-")
    command(name, does=_does(operation), example=operation.command or "")(call)


def _does(operation: Operation[..., Any]) -> Does:
    if "known_at" in operation.options:
        return "read"
    return "write" if operation.creates_store else "manage" if operation.local else "change"


def _parameters(
    operation: Operation[..., Any], parameter: inspect.Parameter, spelling: Spelling | Flags
) -> Iterator[inspect.Parameter]:
    if isinstance(spelling, Flags):
        yield from (_keyword(flag, annotation, None) for flag, annotation in spelling.flags.items())
        return
    name, kind, default = parameter.name, spelling.type, parameter.default
    if name == "limit" and operation.command_limit:
        default = operation.command_limit
    repeats = get_origin(kind) is list
    text = operation.argument_help.get(name, "")
    if (flag := _flag(operation, parameter, spelling)) is None:
        text = f"{text} A dash reads it from standard input.".strip() if spelling.read is read_text else text
        declared: Any = typer.Argument(help=text or None)
    else:
        flag = f"{flag}/--no-{flag[2:]}" if kind is bool and default is not False else flag
        text = f"{text} Repeat for more.".strip() if repeats else text
        declared = typer.Option(flag, *_SHORT_FLAGS.get(name, ()), metavar=spelling.metavar, help=text or None)
    # A default that is not passed on is the operation's own.
    if default is not parameter.empty and (repeats or not isinstance(default, str | int | float)):
        kind, default = kind | None, None
    yield _keyword(name, Annotated[kind, declared], default)


def _flag(operation: Operation[..., Any], parameter: inspect.Parameter, spelling: Spelling) -> str | None:
    """None for an argument that is given by its position."""
    if parameter.kind is not parameter.KEYWORD_ONLY and parameter.name not in operation.flags:
        return None
    name = _singular(parameter.name) if get_origin(spelling.type) is list else parameter.name
    return "--" + name.replace("_", "-")


def _spelling(annotation: Any) -> Spelling | Flags:
    choices = list(_choices(annotation))
    for known, spelling in _SPELLINGS:
        if known in choices:
            return spelling
    origins = [get_origin(choice) or choice for choice in choices]
    if dict in origins or Mapping in origins:
        return Spelling(list[str], "KEY=VALUE", pairs)
    if Sequence in origins or list in origins:
        return Spelling(list[str])
    if set(origins) <= {Literal, Annotated, Union}:
        words = tuple(word for choice in choices if get_origin(choice) is Literal for word in get_args(choice))
        return Spelling(Literal[words])
    return Spelling(next(kind for kind in (str, float, int, bool) if kind in origins))


def _choices(annotation: Any) -> Iterator[Any]:
    """Each type that an argument may have, both with and without its checks."""
    if get_origin(annotation) in (Union, UnionType):
        yield from (one for choice in get_args(annotation) if choice is not NoneType for one in _choices(choice))
    else:
        yield annotation
        if get_origin(annotation) is Annotated:
            yield from _choices(get_args(annotation)[0])


def _singular(name: str) -> str:
    return name.removesuffix("es") if name.endswith("ses") else name if name.endswith("us") else name.removesuffix("s")


def _keyword(name: str, annotation: Any, default: Any = inspect.Parameter.empty) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
