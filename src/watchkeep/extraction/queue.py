"""Working through the texts that wait, and writing what is found in them.

No transaction is open while a model thinks, and a fault only puts a text off. What a text says never decides the
status, author or domain of what is written.
"""

from collections.abc import Iterable, Sequence
from typing import Literal

from watchkeep.core.errors import WatchkeepError
from watchkeep.core.principals import Principal
from watchkeep.core.records import ERASED, Record
from watchkeep.core.session import Session
from watchkeep.core.text import is_blank
from watchkeep.core.time import DAY, HOUR, SECOND
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.extraction.candidates import (
    MODEL,
    OF_THE_TOOL,
    PASSAGE_CHARACTERS,
    Busy,
    Candidate,
    Declined,
    LanguageModel,
    by_model,
    by_rules,
)
from watchkeep.extraction.queries import MOST_TRIES, Waiting, clear_tries, save_tries, waiting
from watchkeep.extraction.records import ExtractionRecord, RawRecord
from watchkeep.graph.entities import named_in
from watchkeep.graph.facts import state_fact
from watchkeep.graph.records import DEPENDS_ON, OWNED_BY
from watchkeep.notes.writing import write_note

_FIRST_PAUSE = 30 * SECOND
_LONGEST_PAUSE = HOUR
_PER_PASS = 100
_MOST_NAMED = 5
# A model reads this much of a text, and the rules read the rest.
_READ_BY_MODEL = 10 * PASSAGE_CHARACTERS


def work_through(session: Session, *, retry: bool = False) -> list[int]:
    """Distil the texts that are due or, with `retry`, all that wait. Returns the positions of those done."""
    with session.read() as view:
        model = MODEL.get(view)
        due = [one for one in waiting(view) if retry or not model or _is_due(view, one)]
    done = []
    for one in due[:_PER_PASS]:
        try:
            done += [one.position] if distil(session, one.position, model) else []
        except WatchkeepError as error:
            _put_off(session, one, error)
            if isinstance(error, Busy):
                break
    return done


def _is_due(view: View, one: Waiting) -> bool:
    """No pause is two days long, so a time further off was set by a wrong clock."""
    return not one.failed and not view.now < one.due < view.now + 2 * DAY


def distil(session: Session, position: int, model: LanguageModel | None) -> bool:
    with session.read() as view:
        if (source := view.records([position]).get(position)) is None:
            return False
        text = text_of(view, source) if view.standing(source).live else ""
        candidates = _by_rules(
            view.shifted(reader=_author_of(view, source)), source, text, _READ_BY_MODEL if model else 0
        )
        last_drop = view.transaction.head.last_drop
    if model:
        offsets = range(0, min(len(text), _READ_BY_MODEL), PASSAGE_CHARACTERS)
        candidates = [
            found for offset in offsets for found in by_model(model, text, offset, from_tool=bool(_tool_of(source)))
        ] + candidates
    by: Literal["rules", "model"] = "model" if model else "rules"
    with session.write() as tx:
        # Another process may have done it meanwhile, and erased text must not come back.
        if not waiting(tx, position) or tx.transaction.head.last_drop != last_drop:
            return False
        _write_extraction(tx, source, candidates, by)
        clear_tries(tx.db, position)
    return True


def status_lines(view: View) -> dict[str, str | int]:
    queued = waiting(view)
    queued = [one for one in queued if view.records([one.position])] if view.restricted else queued
    failed = sum(one.failed for one in queued)
    fault = next((one.fault for one in reversed(queued) if one.fault), None)
    if not queued:
        return {}
    return {"waiting": len(queued) - failed, "failed": failed, **({"last fault": fault} if fault else {})}


def _by_rules(view: View, source: Record, text: str, start: int) -> list[Candidate]:
    found = by_rules(text[start:], lambda sentence: bool(named_in(view, sentence)), from_tool=bool(_tool_of(source)))
    # A write-back is a memory itself, so a note that says all of it again adds nothing.
    return [
        candidate._replace(start=start + candidate.start, end=start + candidate.end)
        for candidate in found
        if isinstance(source, RawRecord) or candidate.text != text.strip()
    ]


def _put_off(session: Session, one: Waiting, error: WatchkeepError) -> None:
    pause = min(_FIRST_PAUSE * 2 ** min(one.tries, MOST_TRIES), _LONGEST_PAUSE)
    tries = max(one.tries + 1, MOST_TRIES if isinstance(error, Declined) else 0)
    with session.read() as view:
        due = view.now + max(pause, error.seconds * SECOND if isinstance(error, Busy) else 0)
    with session.store.transaction("cache") as transaction:
        save_tries(transaction.db, Waiting(one.position, tries, due, str(error)))


def keep_raw(tx: Writer, text: str, about: Sequence[int], tool: int | None) -> Record:
    entities, held = [*about, *filter(None, [tool])], tx.reader.domains
    read_with = None if held is None else [tx.number("domain", domain) for domain in held]
    draft = RawRecord(payload=text, payload_type="text", tool=tool, read_with=read_with)
    return tx.stamping(source="tool", confirmed=False).append(draft, about=entities, domains=tx.domains_for(entities))


def _tool_of(source: Record) -> int | None:
    return source.tool if isinstance(source, RawRecord) else None


def text_of(view: View, source: Record) -> str:
    """Empty once it has been erased or has expired."""
    return (view.payload(source) or b"").decode() if isinstance(source, RawRecord) else source.text or ""


def _author_of(view: View, source: Record) -> Principal:
    """Whoever handed the text in, as an agent that sees no more than they did."""
    if isinstance(source, RawRecord):
        numbers = source.read_with
    else:
        numbers = [*source.domains, *map(view.names.domain, source.about + source.needs)]
    domains = None if numbers is None else tuple(dict.fromkeys(view.names.text(n) for n in numbers if n))
    via = view.names.text(source.via) if source.via else None
    return Principal(view.names.text(source.author), "agent", domains, via=via)


def _write_extraction(
    tx: Writer, source: Record, candidates: Iterable[Candidate], by: Literal["rules", "model"]
) -> Record:
    """Write the memories and take the text off the queue. Each keeps its passage's place in the text."""
    writer = tx.stamping(source="tool", confirmed=False)
    writer.reader = _author_of(tx, source)
    made = [
        [record.position, candidate.start, candidate.end]
        for candidate in candidates
        for record in _write(writer, source, candidate)
    ]
    return writer.append(
        ExtractionRecord(original=source.position, by=by, made=made),
        needs=source.about + source.needs,
        domains=source.domains,
        derived_from=[source.position],
    )


def _write(tx: Writer, source: Record, candidate: Candidate) -> list[Record]:
    tool, sources = _tool_of(source), [source.position]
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
