"""The shapes that results share."""

import ast
import inspect
from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import cache
from importlib import import_module
from itertools import pairwise
from typing import Any, Generic, TypeVar, overload

from pydantic import BaseModel, ConfigDict, GetJsonSchemaHandler

from watchkeep.core.time import EPOCH

T = TypeVar("T")


class Model(BaseModel):
    # Building validators on first use keeps start-up short.
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    @classmethod
    def __get_pydantic_json_schema__(cls, core_schema: Any, handler: GetJsonSchemaHandler, /) -> dict[str, Any]:
        schema = handler(core_schema)
        properties = handler.resolve_ref_schema(schema).get("properties", {})
        for name, text in field_descriptions(cls).items():
            if name in properties:
                properties[name].setdefault("description", text)
        return schema


class Answer(Model):
    """The result of a read. The operation's wrapper fills in these fields."""

    at: datetime = EPOCH
    position: int = 0
    """Ask again with `at` and `known_at=position` for the same answer."""
    degraded: list[str] = []
    """What was cut or unavailable. Empty when all is well."""


class Written(Model):
    """The result of a write. The operation's wrapper fills in this field."""

    masked: list[str] = []
    """The kinds of credential that were masked before the write."""


class Listing(Answer, Generic[T]):
    """A sequence of results. It is whole unless the caller passed `limit`; `cursor` then fetches the next page."""

    items: list[T]
    cursor: str | None = None

    def __iter__(self) -> Iterator[T]:  # type: ignore[override]
        return iter(self.items)

    def __len__(self) -> int:
        return len(self.items)

    @overload
    def __getitem__(self, index: int) -> T: ...
    @overload
    def __getitem__(self, index: slice) -> list[T]: ...
    def __getitem__(self, index: int | slice) -> T | list[T]:
        return self.items[index]

    def __eq__(self, other: object) -> bool:
        return self.items == list(other) if isinstance(other, list | tuple) else super().__eq__(other)


Sequence.register(Listing)


def field_descriptions(model: type) -> dict[str, str]:
    """Those of this class and of its bases."""
    found: dict[str, str] = {}
    for base in reversed(model.__mro__):
        if base.__module__.startswith("watchkeep."):
            found |= _in_module(base.__module__).get(base.__name__, {})
    return found


@cache
def _in_module(name: str) -> dict[str, dict[str, str]]:
    source = ast.parse(inspect.getsource(import_module(name)))
    return {node.name: _in_class(node) for node in source.body if isinstance(node, ast.ClassDef)}


def _in_class(definition: ast.ClassDef) -> dict[str, str]:
    found = {}
    for statements in pairwise(definition.body):
        match statements:
            case ast.AnnAssign(target=ast.Name(id=field)), ast.Expr(value=ast.Constant(value=str(text))):
                found[field] = inspect.cleandoc(text)
    return found
