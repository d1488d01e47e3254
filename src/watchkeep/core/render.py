"""Results as text. A feature's `render.py` says how its own look; the command line prints the blocks."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import singledispatch
from importlib import import_module
from importlib.util import find_spec
from typing import Any, TypeVar, get_args

from watchkeep.core.results import Answer, Listing, Model, Written

T = TypeVar("T")

Fields = Mapping[str, object]
"""Labels and their values. One whose value is blank is left out."""


@dataclass
class Table:
    rows: Iterable[Fields]
    """A column that is blank in every row is left out."""
    empty: str = ""
    """What to say when there are no rows."""


@dataclass
class Aside:
    """A remark that goes to standard error, so that it stays out of a pipe."""

    text: str


class Heading(str):
    """A title, which is bold in a terminal."""


Block = str | Fields | Table | Aside

_IN_EVERY_RESULT = {*Answer.model_fields, *Written.model_fields}
_tables: dict[type, tuple[Callable[[Any], Fields], str]] = {}


def fields_of(result: Model) -> Fields:
    return {name.replace("_", " "): value for name, value in vars(result).items() if name not in _IN_EVERY_RESULT}


@singledispatch
def render(result: Model) -> Iterable[Block]:
    """A result's fields, unless its feature gives it another form with `@render.register`."""
    yield fields_of(result)


def row(kind: type[T], *, empty: str) -> Callable[[Callable[[T], Fields]], Callable[[T], Fields]]:
    """Give the columns of a listing's items. `empty` is shown in place of no rows, and says what to try next."""

    def register(columns: Callable[[T], Fields]) -> Callable[[T], Fields]:
        _tables[kind] = columns, empty
        return columns

    return register


def blocks_of(result: Model) -> Iterable[Block]:
    _load_renderers(type(result))
    if not isinstance(result, Listing):
        return render(result)
    (kind,) = get_args(type(result).model_fields["items"].annotation)
    _load_renderers(kind)
    if render.dispatch(type(result)) is not render.dispatch(Model):
        return render(result)
    columns, empty = _tables.get(kind, (fields_of, "There are none."))
    return [Table(map(columns, result.items), empty)]


def _load_renderers(kind: type) -> None:
    """They lie in the `render.py` of a package around the type, and only the command in hand needs them."""
    package = kind.__module__
    while "." in (package := package.rpartition(".")[0]):
        if find_spec(name := f"{package}.render"):
            import_module(name)
