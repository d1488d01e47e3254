"""The file of the MCP reference memory server, and of the servers that copy it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from watchkeep.importers.items import Entity, Fact, Item, Note, Origin, Skip, Tally, slug
from watchkeep.importers.reading.shapes import CamelShape, OptionalTime, each, shaped
from watchkeep.importers.source import Format, Source


class _Observation(CamelShape):
    text: str
    timestamp: OptionalTime = None


class _Entity(CamelShape):
    name: str = Field(min_length=1)
    entity_type: str = ""
    observations: list[
        Annotated[_Observation, BeforeValidator(lambda v: {"text": v} if isinstance(v, str) else v)]
    ] = []
    created_at: OptionalTime = None


class _Relation(CamelShape):
    subject: str = Field(alias="from")
    to: str
    relation_type: str
    created_at: OptionalTime = None


@dataclass
class _Memory:
    ids: dict[str, str] = field(default_factory=dict)
    """A name's first line decides its type."""
    observations: int = 0

    def entities(self, line: Any) -> Iterator[Item]:
        if _kind(line) == "relation":
            return
        if _kind(line) != "entity":
            yield Skip("the line is neither an entity nor a relation")
            return
        entity = shaped(_Entity, line)
        if entity.name not in self.ids:
            type = slug(entity.entity_type)
            self.ids[entity.name] = f"{type if re.fullmatch('[a-z][a-z0-9_]{,39}', type) else 'entity'}:{entity.name}"
            yield Entity(self.ids[entity.name], entity.name)
        self.observations += len(entity.observations)
        for seen in entity.observations:
            yield Note(seen.text, [self.ids[entity.name]], seen.timestamp or entity.created_at)

    def relations(self, line: Any) -> Iterator[Item]:
        if _kind(line) == "relation":
            relation = shaped(_Relation, line)
            subject, object = (self.ids.get(name, f"entity:{name}") for name in (relation.subject, relation.to))
            yield Fact(subject, slug(relation.relation_type), object, valid_from=relation.created_at)


def _kind(line: Any) -> str | None:
    if not isinstance(line, dict):
        return None
    implied = "relation" if "relationType" in line else "entity" if "entityType" in line else None
    return str(line.get("type") or implied)


def _parse(source: Source) -> Iterator[Item]:
    memory = _Memory()
    yield Origin(snapshot="mcp-memory")
    yield from each(source.documents(), memory.entities)
    yield from each(source.documents(), memory.relations)
    yield Tally({"observations": memory.observations})


def _detect(source: Source) -> bool:
    # The server ignores lines of other types, so one may come first.
    if "type" in source.first and re.search(r'^\{"type": ?"entity",.*"entityType"', source.head, re.MULTILINE):
        return True
    return {"name", "entityType"} <= source.first.keys() or {"from", "to", "relationType"} <= source.first.keys()


FORMATS = [Format("mcp-memory", _detect, _parse, "memory")]
