"""What mem0's `get_all` returns."""

from collections.abc import Iterator
from typing import Any

from watchkeep.core.time import DAY
from watchkeep.importers.items import Item, Note, Remark, Skip
from watchkeep.importers.reading.documents import Document
from watchkeep.importers.reading.shapes import OptionalTime, Shape, each, shaped
from watchkeep.importers.source import Format, Source

_DEFAULT_PAGE = 20


class _Memory(Shape):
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
    memory = shaped(_Memory, document)
    if not memory.memory.strip():
        yield Skip("the memory has no text")
        return
    yield Note(
        memory.memory,
        about=[f"{type}:{name}" for type, name in (("person", memory.user_id), ("agent", memory.agent_id)) if name],
        at=memory.updated_at or memory.created_at,
        key=memory.id and f"mem0/{memory.id}",
        thread=memory.run_id,
        speaker=memory.actor_id or memory.attributed_to or memory.role or None,
        until=_end(memory.expiration_date),
    )


def _end(expiration: int | None) -> int | None:
    """mem0 shows a memory all through the day of its expiration date."""
    return expiration + DAY if expiration is not None and expiration % DAY == 0 else expiration


def _parse(source: Source) -> Iterator[Item]:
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


def _detect(source: Source) -> bool:
    results = source.first.get("results")
    if results == []:
        return source.first.keys() <= {"results", "count", "next", "previous"}
    listed = results if isinstance(results, list) else [source.first]
    return any(isinstance(one, dict) and isinstance(one.get("memory"), str) for one in listed)


FORMATS = [Format("mem0", _detect, _parse, "memory")]
