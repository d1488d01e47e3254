"""JSON and YAML text as documents with line numbers, within the limits on depth and size, and typed views of them."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Annotated, Any, NamedTuple, TypeVar

import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, PlainValidator, ValidationError, model_validator
from pydantic.alias_generators import to_camel

from watchkeep.core import limits
from watchkeep.core.errors import InvalidInput
from watchkeep.core.inputs import checked, explain
from watchkeep.importers.items import Item, Skip
from watchkeep.importers.values import Ambiguous, is_open_end, read_time

_SPACE = re.compile(r"\s*")
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_ESCAPE = re.compile(r"\\(?:\\|ud[89ab]..\\ud[c-f]..|(?P<lone>ud[89a-f]..))", re.IGNORECASE)
_TOO_DEEP = f"the limit is {limits.NESTING_DEPTH} levels of nesting"
_NODE_BYTES = 64
_decode = json.JSONDecoder().raw_decode


class Document(NamedTuple):
    value: Any
    line: int
    end: int = 0
    """Where it ends in JSON text."""


class Located(dict[Any, Any]):
    """A YAML mapping that knows its keys' lines, and its values' tags (such as `!reset`)."""

    lines: dict[str, int]
    tags: dict[str, str]


def json_documents(text: str, first: Document | None = None) -> Iterator[Document]:
    """The values of JSON Lines, or the elements of an array. `first` saves decoding a large one again."""
    offset = _skip(text, 0)
    in_array = text.startswith("[", offset)
    offset = _skip(text, offset + in_array)
    line, counted = 1, 0
    while in_array or offset < len(text):
        line, counted = line + text.count("\n", counted, offset), offset
        document, first = first or _json_document(text, offset, line), None
        yield document
        offset = _skip(text, document.end)
        if in_array:
            in_array = text.startswith(",", offset)
            if not in_array and not text.startswith("]", offset):
                raise _bad_json(json.JSONDecodeError("Expecting ',' or ']'", text, offset))
            offset = _skip(text, offset + 1)


def _skip(text: str, offset: int) -> int:
    match = _SPACE.match(text, offset)
    return match.end() if match else offset


def _json_document(text: str, offset: int, line: int) -> Document:
    try:
        value, end = _decode(text, offset)
        if _SURROGATE.search(text, offset, end):
            # Producers that cut text by UTF-16 units leave half an emoji, which no store or output can carry.
            value = json.loads(_ESCAPE.sub(lambda found: r"\ufffd" if found["lone"] else found[0], text[offset:end]))
    except json.JSONDecodeError as error:
        raise _bad_json(error) from None
    except RecursionError:
        raise InvalidInput(_TOO_DEEP) from None
    except ValueError:
        raise InvalidInput(f"line {line}: a number has too many digits") from None
    _check_json_depth(value)
    return Document(value, line, end)


def _check_json_depth(value: Any) -> None:
    # Decoded JSON has no cycles and only two containers, which makes this five times as fast as the general check.
    level: list[Any] = [[value]]
    for _ in range(limits.NESTING_DEPTH + 1):
        children = (child for parent in level for child in (parent.values() if type(parent) is dict else parent))
        if not (level := [child for child in children if type(child) is dict or type(child) is list]):
            return
    raise InvalidInput(_TOO_DEEP)


def _bad_json(error: json.JSONDecodeError) -> InvalidInput:
    if error.pos >= len(error.doc.rstrip()) or error.msg.startswith("Unterminated"):
        return InvalidInput(f"the JSON is cut short at line {error.lineno}")
    return InvalidInput(f"not valid JSON at line {error.lineno}, column {error.colno}: {error.msg.removesuffix(' at')}")


def yaml_documents(text: str) -> list[Document]:
    """Every scalar but null stays text, so that a service named `no` or a version 1.10 is kept as written."""
    try:
        _check_yaml_limits(text)
        builder = _Builder()
        nodes = yaml.compose_all(text, yaml.CSafeLoader)
        documents = [Document(builder.build(node), node.start_mark.line + 1) for node in nodes]
    except yaml.MarkedYAMLError as error:
        if "nesting depth" in str(error.problem):
            raise InvalidInput(_TOO_DEEP) from None
        # The library's own message quotes the line, which may hold a password.
        where = f" at line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InvalidInput(f"not valid YAML{where}: {error.problem}") from None
    except (yaml.YAMLError, UnicodeError):
        raise InvalidInput("not valid YAML: it holds control characters or broken escapes") from None
    return [document for document in documents if document.value is not None]


class _Builder:
    def __init__(self) -> None:
        self._built: dict[yaml.Node, Any] = {}
        self._merge = yaml.constructor.SafeConstructor().flatten_mapping

    def build(self, node: yaml.Node) -> Any:
        if isinstance(node, yaml.ScalarNode):
            return None if node.tag.endswith(":null") else node.value
        if node not in self._built:
            is_mapping = isinstance(node, yaml.MappingNode)
            self._built[node] = self._mapping(node) if is_mapping else [self.build(child) for child in node.value]
        return self._built[node]

    def _mapping(self, node: Any) -> Located:
        self._merge(node)
        pairs = [(key, value) for key, value in node.value if isinstance(key, yaml.ScalarNode)]
        mapping = Located((key.value, self.build(value)) for key, value in pairs)
        mapping.lines = {key.value: key.start_mark.line + 1 for key, _ in pairs}
        mapping.tags = {key.value: value.tag for key, value in pairs if value.tag.startswith("!")}
        return mapping


def _check_yaml_limits(text: str) -> None:
    """Measure the document as it would be with its aliases expanded, without expanding them."""
    anchors: dict[str | None, tuple[int, int]] = {}
    opened: list[tuple[str | None, int, int]] = []
    size = deepest = 0
    for event in yaml.parse(text, yaml.CSafeLoader):
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, size, deepest))
            anchors.pop(event.anchor, None)
            size, deepest = size + _NODE_BYTES, len(opened)
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, size_before, deepest_before = opened.pop()
            anchors[anchor] = (size - size_before, deepest - len(opened))
            deepest = max(deepest, deepest_before)
        elif isinstance(event, yaml.ScalarEvent):
            anchors[event.anchor] = (_NODE_BYTES + len(event.value), 0)
            size += _NODE_BYTES + len(event.value)
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchors:
                raise InvalidInput(f"the YAML alias *{event.anchor:.80} is undefined or refers to itself")
            added, height = anchors[event.anchor]
            size, deepest = size + added, max(deepest, len(opened) + height)
        if deepest > limits.NESTING_DEPTH:
            raise InvalidInput(_TOO_DEEP)
        if size > limits.IMPORT_BYTES:
            raise InvalidInput(f"with its aliases expanded it is past the limit of {limits.IMPORT_BYTES >> 20} MiB")


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict) and None in value.values():
        return {key: field for key, field in value.items() if field is not None}
    return value


class Shape(BaseModel):
    """Unknown keys are ignored, and null is the same as absent."""

    model_config = ConfigDict(
        coerce_numbers_to_str=True, str_strip_whitespace=True, defer_build=True, protected_namespaces=()
    )

    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, value: Any) -> Any:
        return _without_nulls(value)


class CamelShape(Shape):
    model_config = ConfigDict(alias_generator=to_camel)


S = TypeVar("S", bound=BaseModel)


def _time(value: object) -> int:
    try:
        return read_time(value)
    except Ambiguous:
        # No option applies here: other systems' formats prescribe how a time is written.
        raise InvalidInput(f"{value!r:.80} could be day-first or month-first; write it as 2026-03-01") from None


def _optional_time(value: object) -> int | None:
    return None if value == "" or is_open_end(time := _time(value)) else time


Labels = Annotated[dict[str, str], BeforeValidator(_without_nulls)]
Time = Annotated[int, PlainValidator(checked(_time))]
OptionalTime = Annotated[int | None, PlainValidator(checked(_optional_time))]
"""The years 1 and 9999 stand for "none"."""


def shaped(shape: type[S], value: object) -> S:
    try:
        return shape.model_validate(value)
    except ValidationError as error:
        if error.errors()[0]["type"] == "model_type" and not error.errors()[0]["loc"]:
            raise InvalidInput("expected an object with named fields") from None
        raise explain(error) from None


def each(documents: Iterable[Document], read: Callable[[Any], Iterable[Item]]) -> Iterator[Item]:
    """The items of each document, with its line. A document that cannot be read is skipped whole."""
    for document in documents:
        try:
            items = list(read(document.value))
        except InvalidInput as error:
            items = [Skip(str(error))]
        for item in items:
            item.line = item.line or document.line
            yield item
