"""Keeping a raw text, and writing what was found in it. The text decides neither status, author nor domain."""

from collections.abc import Iterable, Sequence
from typing import Literal

from watchkeep.core.principals import Principal
from watchkeep.core.records import ERASED, PAYLOAD, Record
from watchkeep.core.text import is_blank
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.extraction.rules import OF_THE_TOOL, Candidate
from watchkeep.graph.entities import named_in
from watchkeep.graph.facts import state_fact
from watchkeep.graph.records import DEPENDS_ON, OWNED_BY
from watchkeep.notes.writing import write_note

_MOST_NAMED = 5


def keep_raw(tx: Writer, text: str, about: Sequence[int], tool: int | None) -> Record:
    entities, held = [*about, *filter(None, [tool])], tx.reader.domains
    data = {
        "payload": "text",
        "tool": tool,
        "read_with": None if held is None else [tx.number("domain", domain) for domain in held],
    }
    writer = tx.stamping(source="tool", confirmed=False)
    return writer.append_untyped("raw", {PAYLOAD: text}, data=data, about=entities, domains=tx.domains_for(entities))


def text_of(view: View, source: Record) -> str:
    """Empty once it has been erased or has expired."""
    return (view.payload(source) or b"").decode() if source.kind == "raw" else source.text or ""


def author_of(view: View, source: Record) -> Principal:
    """Whoever handed the text in, as an agent that sees no more than they did."""
    if source.kind == "raw":
        numbers = source.data.get("read_with")
    else:
        numbers = [*source.domains, *map(view.names.domain, source.about + source.needs)]
    domains = None if numbers is None else tuple(dict.fromkeys(view.names.text(n) for n in numbers if n))
    via = view.names.text(source.via) if source.via else None
    return Principal(view.names.text(source.author), "agent", domains, via=via)


def write_extraction(
    tx: Writer, source: Record, candidates: Iterable[Candidate], by: Literal["rules", "model"]
) -> Record:
    """Write the memories and take the text off the queue. Each keeps its passage's place in the text."""
    writer = tx.stamping(source="tool", confirmed=False)
    writer.reader = author_of(tx, source)
    made = [
        [record.position, candidate.start, candidate.end]
        for candidate in candidates
        for record in _write(writer, source, candidate)
    ]
    return writer.append_untyped(
        "extraction",
        {},
        data={"source": source.position, "by": by, "made": made},
        needs=source.about + source.needs,
        domains=source.domains,
        derived_from=[source.position],
    )


def _write(tx: Writer, source: Record, candidate: Candidate) -> list[Record]:
    tool, sources = source.data.get("tool"), [source.position]
    subjects = [entity for entity in source.about if entity != tool and tx.names.text(entity) != ERASED]
    about = [*subjects, *named_in(tx, candidate.text)[:_MOST_NAMED]]
    if tool and (candidate.topic in OF_THE_TOOL or not about):
        about = [tool]
    # Whatever hides the text hides what is taken from it.
    hiding = [entity for entity in source.about + source.needs if entity not in about and tx.names.domain(entity)]
    note = write_note(
        tx,
        candidate.text,
        about=list(dict.fromkeys(about)),
        domains=source.domains,
        # With no entity, a key such as "pool size" would replace what was said of another system.
        key=candidate.key if about and not is_blank(candidate.key) else None,
        tags=filter(None, [candidate.topic]),
        needs=hiding,
        derived_from=sources,
        quotes=sources,
    )
    if note.repeated or not candidate.relation or any(map(is_blank, candidate.relation)):
        return [note.record]
    return [note.record, *_fact(tx, source, *candidate.relation)]


def _fact(tx: Writer, source: Record, subject: str, predicate: str, said: str) -> list[Record]:
    """Only about entities that are known already, and named without doubt."""
    subjects, objects = named_in(tx, subject), named_in(tx, said)
    if (
        len(subjects) != 1
        or len(objects) > 1
        or subjects == objects
        or (not objects and predicate in (DEPENDS_ON, OWNED_BY))
    ):
        return []
    domains = {*source.domains, *map(tx.names.domain, source.about + source.needs)} - {0}
    fact = state_fact(
        tx,
        subjects[0],
        predicate,
        objects[0] if objects else None,
        value=None if objects else said,
        evidence=[source.position],
        quotes=[source.position],
        domains=sorted(domains),
    )
    return [fact]
