"""Records the public surface in tests/released/surface.txt: `python -m scripts.surface`.

It records additions, and refuses any change that could break a program written against what is recorded.
"""

import argparse
import dataclasses
import inspect
import re
import sys
from collections.abc import Iterable, Iterator
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin, get_type_hints

import typer
from pydantic import BaseModel

import watchkeep
from watchkeep.cli.app import app
from watchkeep.operations.base import Calls, Group, Operation
from watchkeep.operations.surface import OPERATIONS
from watchkeep.operations.tools import TOOLS
from watchkeep.operations.tools.schemas import schema_of
from watchkeep.server.app import ENDPOINTS

SNAPSHOT = Path(__file__).parents[1] / "tests/released/surface.txt"

_HEADING = """\
# The public surface. `make surface` writes this file, and only ever adds to it.
# `takes NAME at N: TYPES = DEFAULT` is an argument, with its place if it has one; `gives` is a field of a result.
"""
# What the docs import from below the top of the package.
_DEEPER = {
    "watchkeep.integrations.langgraph": ("WatchkeepStore", "memory_tools"),
    "watchkeep.integrations.openai_agents": ("run_with_memory",),
    "watchkeep.importers.source": ("Format", "Source"),
}
_OWN_PACKAGES = {"watchkeep", *sys.stdlib_module_names}
_ITEMS = "watchkeep.importers.items"
_PROTOCOLS = ("__enter__", "__aenter__", "__iter__", "__len__", "__getitem__")
# A caller is handed these, and never makes one.
_NOT_CONSTRUCTED = ("Asynchronous", "Embedder", "RunningMission", "Source")
# All that the docs offer of a class that also serves the built-in formats.
_ONLY = {"Source": ("documents", "first", "head", "name", "text")}
# A program relies on all that these lines list. The others list all that it has to be ready for.
_MAY_GROW = ("takes", "accepts", "allows", "extends", "is")
_LINE = re.compile(r"(?P<label>.*?)(?: at (?P<place>\d+))?:(?: (?P<choices>.*?))??(?: = (?P<default>.*))?")
_SHARED_FLAGS = ("db", "token", "at", "known_at", "idempotency_key", "as_json")
_EMPTY = inspect.Parameter.empty

Entry = tuple[str, Iterable[str]]


class Member(NamedTuple):
    line: str
    place: str | None
    choices: set[str]
    default: str | None


def describe() -> str:
    entries = sorted(
        [*_python(), *_commands(typer.main.get_command(app), "watchkeep"), *_routes(), *_tools()], key=_title
    )
    return _HEADING + "".join(f"\n{title}\n" + "".join(f"    {line}\n" for line in lines) for title, lines in entries)


def breaks(recorded: str, present: str) -> list[str]:
    """The differences that can stop a program from working."""
    found, now = [], _parse(present)
    for title, members in _parse(recorded).items():
        if title not in now:
            found.append(f"{title} was removed")
            continue
        for label, old in members.items():
            if (new := now[title].get(label)) is None:
                found.append(f"{title}: `{old.line}` was removed")
            elif not _compatible(label, old, new):
                found.append(f"{title}: `{old.line}` became `{new.line}`")
        for label, new in now[title].items():
            if label not in members and label.startswith("takes") and new.default is None:
                found.append(f"{title}: `{new.line}` is new and required")
    return found


def _compatible(label: str, old: Member, new: Member) -> bool:
    if old.place not in (None, new.place) or old.default not in (None, new.default):
        return False
    if label.startswith(_MAY_GROW):
        return old.choices <= new.choices
    # A result may gain a word, such as a new state, but not a type.
    return all(choice.startswith("'") for choice in new.choices - old.choices)


def _parse(text: str) -> dict[str, dict[str, Member]]:
    entries: dict[str, dict[str, Member]] = {}
    for block in text.split("\n\n")[1:]:
        title, *lines = map(str.strip, block.splitlines())
        entries[title] = {
            found["label"]: Member(found[0], found["place"], _split(found["choices"] or ""), found["default"])
            for found in map(_LINE.fullmatch, lines)
        }
    return entries


def _split(choices: str) -> set[str]:
    """Within brackets a union has no spaces."""
    return set(filter(None, choices.split(" | ")))


def _title(entry: Entry) -> tuple[int, str]:
    return ("python", "command", "route", "tool").index(entry[0].split()[0]), entry[0]


def _listed(label: str, choices: Iterable[str]) -> str:
    return f"{label}: {' | '.join(choices)}".rstrip()


def _takes(name: str, place: int | None, choices: Iterable[str], default: Any) -> str:
    line = _listed(f"takes {name}" + (f" at {place}" if place else ""), choices)
    return line if default is _EMPTY else f"{line} = {default!r}"


def _choices(annotation: Any) -> list[str]:
    """A type as its alternatives, with no module's name: where a class is defined is not public."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _choices(arguments[0])
    if origin in (Union, UnionType):
        return list(dict.fromkeys(choice for argument in arguments for choice in _choices(argument)))
    if origin is Literal:
        return [repr(argument) for argument in arguments]
    # Another library's types are its own to change.
    if (package := getattr(annotation, "__module__", "builtins").partition(".")[0]) not in _OWN_PACKAGES:
        return [f"<{package}>"]
    if generic := getattr(annotation, "__pydantic_generic_metadata__", None):
        origin, arguments = generic["origin"], generic["args"]
    if isinstance(annotation, list):
        origin, arguments = "", annotation
    if arguments or origin == "":
        inner = ", ".join("|".join(_choices(argument)) for argument in arguments)
        return [f"{getattr(origin, '__name__', origin)}[{inner}]"]
    plain = {_EMPTY: "Any", None: "None", NoneType: "None", Ellipsis: "..."}
    return [plain.get(annotation) or getattr(annotation, "__name__", str(annotation))]


def _python() -> Iterator[Entry]:
    for name in watchkeep.__all__:
        yield from _value(name, getattr(watchkeep, name))
    items = import_module(_ITEMS)
    kinds = [name for name, item in vars(items).items() if inspect.isclass(item) and issubclass(item, items.Item)]
    for module, names in {**_DEEPER, _ITEMS: kinds}.items():
        for name in names:
            yield from _value(f"{module}.{name}", getattr(import_module(module), name))


def _value(name: str, value: Any) -> Iterator[Entry]:
    if isinstance(value, Group):
        yield from _methods(name, value.calls)
    elif isinstance(value, Operation):
        yield f"python {name}()", _operation(value)
    elif inspect.isfunction(value) or inspect.ismethod(value):
        yield f"python {name}()", _function(value)
    elif inspect.isclass(value):
        yield f"python {name}", _fields(value)
        yield from _methods(name, value)
    else:
        yield f"python {name}", [_listed("is", _choices(value))]


def _operation(operation: Operation[..., Any]) -> list[str]:
    own = [operation.signature.parameters[name] for name in operation.own_parameters]
    lines = [*_parameters(own), _listed("accepts", operation.options), _listed("returns", _choices(operation.result))]
    return [*lines, _listed("allows", sorted(operation.roles))]


def _function(function: Any) -> list[str]:
    signature = inspect.signature(function)
    own = [parameter for parameter in signature.parameters.values() if parameter.name != "self"]
    returns = "awaits" if inspect.iscoroutinefunction(function) else "returns"
    return [*_parameters(own), _listed(returns, _choices(signature.return_annotation))]


def _parameters(parameters: list[inspect.Parameter]) -> Iterator[str]:
    for place, parameter in enumerate(parameters, 1):
        stars = {parameter.VAR_POSITIONAL: "*", parameter.VAR_KEYWORD: "**"}.get(parameter.kind, "")
        placed = not stars and parameter.kind is not parameter.KEYWORD_ONLY
        default = () if stars else parameter.default
        yield _takes(stars + parameter.name, place if placed else None, _choices(parameter.annotation), default)


def _fields(cls: type) -> Iterator[str]:
    public = [
        base.__name__ for base in cls.__mro__[1:] if base.__name__ in (*watchkeep.__all__, "BaseStore", "Exception")
    ]
    if public:
        yield _listed("extends", public)
    if issubclass(cls, BaseModel):
        hints = get_type_hints(cls)
        yield from (_listed(f"gives {name}", _choices(hints[name])) for name in cls.model_fields)
        if cls in _built_by_callers():
            yield _listed("requires", (name for name, field in cls.model_fields.items() if field.is_required()))
    elif dataclasses.is_dataclass(cls):
        named = [field for field in dataclasses.fields(cls) if _is_public(cls, field.name)]
        yield from (_listed(f"gives {field.name}", _choices(field.type)) for field in named)
    for name, member in _members(cls):
        if getter := getattr(member, "fget", None) or getattr(member, "func", None):
            yield _listed(f"gives {name}", _choices(inspect.signature(getter).return_annotation))


def _methods(name: str, cls: type) -> Iterator[Entry]:
    for attribute, member in _members(cls):
        if isinstance(member, Operation | Group) or inspect.isfunction(member) or inspect.ismethod(member):
            yield from _value(f"{name}.{attribute}", member)


def _members(cls: type) -> Iterator[tuple[str, Any]]:
    """The public ones that watchkeep defines."""
    for name in filter(partial(_is_public, cls), dir(cls)):
        owner = next((base for base in cls.__mro__ if name in vars(base)), object)
        if owner.__module__.startswith("watchkeep.") and not name.startswith("model_"):
            yield name, getattr(cls, name, None)


def _is_public(cls: type, name: str) -> bool:
    if name == "__init__":
        return not issubclass(cls, Calls) and cls.__name__ not in _NOT_CONSTRUCTED
    return name in _ONLY.get(cls.__name__, [name]) and (name in _PROTOCOLS or not name.startswith("_"))


def types_within(annotation: Any, found: set[type]) -> set[type]:
    """Add to `found` the models that an annotation names, and those that their fields do."""
    generic = getattr(annotation, "__pydantic_generic_metadata__", {})
    inner = annotation if isinstance(annotation, list) else [*get_args(annotation), *generic.get("args", ())]
    if inspect.isclass(annotation) and issubclass(annotation, BaseModel) and not inner and annotation not in found:
        found.add(annotation)
        inner = [hint for name, hint in get_type_hints(annotation).items() if name in annotation.model_fields]
    for one in inner:
        types_within(one, found)
    return found


@cache
def _built_by_callers() -> set[type]:
    parameters = (parameter for one in OPERATIONS.values() for parameter in one.signature.parameters.values())
    return types_within([watchkeep.TableMapping, *(parameter.annotation for parameter in parameters)], set())


def _commands(command: Any, words: str) -> Iterator[Entry]:
    lines, shared, place = [], [], 0
    for parameter in command.params:
        is_argument = parameter.param_type_name == "argument"
        place += is_argument
        annotation = parameter.type_descriptor.annotation
        values = (
            [*_choices(get_args(annotation)[0]), "repeated"] if get_origin(annotation) is list else _choices(annotation)
        )
        default = _EMPTY if parameter.required else parameter.default
        # An argument's name is only shown in help.
        names = [f"argument {place}"] if is_argument else [*parameter.opts, *parameter.secondary_opts]
        if parameter.name in _SHARED_FLAGS and not is_argument and not parameter.envvar:
            shared += names
            continue
        lines += [_takes(name, None, values, default) for name in names]
        if parameter.envvar:
            lines.append(_listed(f"accepts for {names[0]}", [parameter.envvar]))
    yield f"command {words}", [*lines, _listed("accepts", shared)]
    for name, inner in getattr(command, "commands", {}).items():
        yield from _commands(inner, f"{words} {name}")


def _routes() -> Iterator[Entry]:
    for endpoint in ENDPOINTS:
        fields = endpoint.body().model_fields if callable(endpoint.body) else {}
        beside = [f"{parameter['in']}.{parameter['name']}" for parameter in endpoint.parameters]
        lines = [
            _listed("accepts", [*fields, *beside, *([endpoint.body] if isinstance(endpoint.body, str) else [])]),
            _listed("requires", (name for name, field in fields.items() if field.is_required())),
            _listed("returns", _choices(endpoint.result()) if callable(endpoint.result) else [endpoint.result]),
            _listed("allows", sorted(endpoint.roles or ["anyone", *get_args(watchkeep.Role)])),
        ]
        yield f"route {endpoint.method} {endpoint.path}", lines


def _tools() -> Iterator[Entry]:
    for name, tool in TOOLS.items():
        schema, lines = schema_of(tool)["parameters"], []
        for argument, shape in schema["properties"].items():
            values = [repr(value) for value in shape.get("enum", ())] or [shape.get("type", "any")]
            lines.append(
                _takes(argument, None, values, _EMPTY if argument in schema["required"] else shape.get("default"))
            )
        yield f"tool {name}", lines


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replace", action="store_true", help="only for a surface that has not been released")
    present = describe()
    if not parser.parse_args().replace and (broken := breaks(SNAPSHOT.read_text("utf-8"), present)):
        sys.exit("\n".join(["Nothing was recorded, as programs written against the release would break:", *broken]))
    SNAPSHOT.write_text(present, "utf-8")


if __name__ == "__main__":
    main()
