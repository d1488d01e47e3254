"""Other agent memories: what mem0's `get_all` returns, and the file of the MCP reference memory server."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from watchkeep.core.time import DAY
from watchkeep.importers.documents import CamelShape, Document, OptionalTime, Shape, each, shaped
from watchkeep.importers.items import Entity, Fact, Item, Note, Origin, Remark, Skip, Tally, slug
from watchkeep.importers.source import Format, Source

_DEFAULT_PAGE = 20


class _Mem0Memory(Shape):
    memory: str
    id: str | None = None
    user_id: str = ""
    agent_id: str = ""
    run_id: str | None = None
    actor_id: str = ""
    attributed_to: str = ""
    role: str = ""
    created_at: OptionalTime = None
    updated_at: OptionalTime = None
    expiration_date: OptionalTime = None


def _note(document: Any) -> Iterator[Item]:
    memory = shaped(_Mem0Memory, document)
    if not memory.memory.strip():
        yield Skip("the memory has no text")
        return
    yield Note(
        memory.memory,
        about=[f"{type}:{name}" for type, name in (("user", memory.user_id), ("agent", memory.agent_id)) if name],
        at=memory.updated_at or memory.created_at,
        key=memory.id and f"mem0/{memory.id}",
        thread=memory.run_id,
        speaker=memory.actor_id or memory.attributed_to or memory.role or None,
        until=_end(memory.expiration_date),
    )


def _end(expiration: int | None) -> int | None:
    """mem0 shows a memory all through the day of its expiration date."""
    return expiration + DAY if expiration is not None and expiration % DAY == 0 else expiration


def _parse_mem0(source: Source) -> Iterator[Item]:
    lines = source.lines_of(r'"id": *"([^"\n]+)"')
    for document in source.documents():
        page = document.value if isinstance(document.value, dict) else {}
        if not isinstance(results := page.get("results"), list):
            yield from each([document], _note)
            continue
        for result in results:
            key = str(result.get("id")) if isinstance(result, dict) else ""
            yield from each([Document(result, lines.get(key, document.line))], _note)
        if page.get("next"):
            yield Remark("the export is one page of several; import the pages that `next` leads to as well")
        elif "next" not in page and len(results) == _DEFAULT_PAGE:
            yield Remark(f"get_all returns {_DEFAULT_PAGE} memories unless it is given top_k, so there may be more")


def _is_mem0(source: Source) -> bool:
    results = source.first.get("results")
    if results == []:
        return source.first.keys() <= {"results", "count", "next", "previous"}
    listed = results if isinstance(results, list) else [source.first]
    return any(isinstance(one, dict) and isinstance(one.get("memory"), str) for one in listed)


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
class _McpGraph:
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


def _parse_mcp(source: Source) -> Iterator[Item]:
    memory = _McpGraph()
    yield Origin(snapshot="mcp-memory")
    yield from each(source.documents(), memory.entities)
    yield from each(source.documents(), memory.relations)
    yield Tally({"observations": memory.observations})


def _is_mcp(source: Source) -> bool:
    # The server ignores lines of other types, so one may come first.
    if "type" in source.first and re.search(r'^\{"type": ?"entity",.*"entityType"', source.head, re.MULTILINE):
        return True
    return {"name", "entityType"} <= source.first.keys() or {"from", "to", "relationType"} <= source.first.keys()


FORMATS = [
    Format("mem0", _is_mem0, _parse_mem0, "memory", holds="memory"),
    Format("mcp-memory", _is_mcp, _parse_mcp, "memory", holds="entity or relation"),
]
