"""Change events, as a deploy script or a CI job sends them."""

from collections.abc import Iterator
from typing import Any

from pydantic import AliasChoices, Field

from watchkeep.core.errors import InvalidInput
from watchkeep.importers.documents import OptionalTime, Shape, each, shaped
from watchkeep.importers.items import Change, Item, slug
from watchkeep.importers.source import Format, Source


class _Change(Shape):
    entity: str = ""
    service: str = ""
    kind: str
    summary: str = ""
    at: OptionalTime = Field(None, validation_alias=AliasChoices("at", "occurred_at", "timestamp"))
    id: str | None = None
    details: dict[str, Any] = {}


def _change(document: Any) -> Iterator[Item]:
    change = shaped(_Change, document)
    if not (entity := change.entity or change.service):
        raise InvalidInput("a change names its entity or its service")
    yield Change(entity, slug(change.kind), change.summary or change.kind, change.at, change.id, change.details)


def _detect(source: Source) -> bool:
    return "kind" in source.first and not source.first.keys().isdisjoint(("entity", "service"))


FORMATS = [Format("changes", _detect, lambda source: each(source.documents(), _change), "feed", holds="change")]
