"""Typed views of other systems' documents."""

from collections.abc import Callable, Iterable, Iterator
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, PlainValidator, ValidationError, model_validator
from pydantic.alias_generators import to_camel

from watchkeep.core.errors import InvalidInput
from watchkeep.core.inputs import checked, explain
from watchkeep.importers.items import Item, Skip
from watchkeep.importers.reading.documents import Document
from watchkeep.importers.reading.values import Ambiguous, is_open_end, read_time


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
