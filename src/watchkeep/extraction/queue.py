"""Working through the texts that wait, and writing what is found in them.

No transaction is open while a model thinks, and a fault only puts a text off. What a text says never decides the
status, author or domain of what is written.
"""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Literal

from watchkeep.core.errors import WatchkeepError
from watchkeep.core.principals import Principal
from watchkeep.core.records import ERASED, PAYLOAD, Record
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
from watchkeep.extraction.cast import Cast, people_named, unmistaken
from watchkeep.extraction.chat import Turn, news_in, reports_news, turns_in, without_labels, worth_keeping
from watchkeep.extraction.proposing import propose
from watchkeep.extraction.queries import MOST_TRIES, Waiting, clear_tries, save_tries, waiting
from watchkeep.extraction.records import ExtractionRecord, RawRecord
from watchkeep.graph.entities import named_in
from watchkeep.graph.facts import state_fact
from watchkeep.graph.people import PERSON_TYPES, of_type
from watchkeep.graph.records import DEPENDS_ON, OWNED_BY
from watchkeep.notes.records import UNCLEAR
from watchkeep.notes.users import users_of
from watchkeep.notes.writing import WrittenNote, write_note

_FIRST_PAUSE = 30 * SECOND
_LONGEST_PAUSE = HOUR
_PER_PASS = 100
_MOST_NAMED = 5
# A pronoun is looked up this many characters back.
_CONTEXT = 500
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
        reading = view.shifted(reader=_author_of(view, source))
        turns = _turns_of(reading, text) if _is_talk(source) else []
        candidates = _by_rules(reading, source, text, turns, _READ_BY_MODEL if model else 0)
        last_drop = view.transaction.head.last_drop
    if model:
        offsets = range(0, min(len(text), _READ_BY_MODEL), PASSAGE_CHARACTERS)
        found = [one for at in offsets for one in by_model(model, text, at, from_tool=bool(_tool_of(source)))]
        candidates = [one for one in found if not turns or _turn_at(turns, one.start).role == "user"] + candidates
    by: Literal["rules", "model"] = "model" if model else "rules"
    with session.write() as tx:
        # Another process may have done it meanwhile, and erased text must not come back.
        if not waiting(tx, position) or tx.transaction.head.last_drop != last_drop:
            return False
        _write_extraction(tx, source, text, turns, candidates, by)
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


def _by_rules(view: View, source: Record, text: str, turns: list[Turn], start: int) -> list[Candidate]:
    """What lies past `start`, up to which a model reads. News is kept from anywhere, word for word, to be quoted."""

    def names_an_entity(sentence: str) -> bool:
        return bool(named_in(view, sentence))

    if turns:
        kept = worth_keeping(text, turns, names_an_entity)
        return [one for one in kept if one.start >= start or reports_news(one.text, _before(text, one))]
    found = [
        one._replace(start=start + one.start, end=start + one.end)
        for one in by_rules(text[start:], names_an_entity, from_tool=bool(_tool_of(source)))
        # A write-back is a memory itself, so a note that says all of it again adds nothing.
        if isinstance(source, RawRecord) or one.text != text.strip()
    ]
    news = news_in(text[:_READ_BY_MODEL]) if _is_talk(source) else ()
    return sorted([*found, *(one for one in news if not any(k.start < one.end and one.start < k.end for k in found))])


def _is_talk(source: Record) -> bool:
    """Whether people may have written it, and not a tool or an agent."""
    return isinstance(source, RawRecord) and not source.tool


def _turns_of(view: View, text: str) -> list[Turn]:
    return turns_in(text, cache(lambda name: bool(people_named(view, name))))


def _turn_at(turns: list[Turn], offset: int) -> Turn:
    return turns[max(bisect_right(turns, offset, key=lambda turn: turn.start) - 1, 0)]


def _before(text: str, candidate: Candidate) -> str:
    return text[max(candidate.start - _CONTEXT, 0) : candidate.start]


def _put_off(session: Session, one: Waiting, error: WatchkeepError) -> None:
    pause = min(_FIRST_PAUSE * 2 ** min(one.tries, MOST_TRIES), _LONGEST_PAUSE)
    tries = max(one.tries + 1, MOST_TRIES if isinstance(error, Declined) else 0)
    with session.read() as view:
        due = view.now + max(pause, error.seconds * SECOND if isinstance(error, Busy) else 0)
    with session.store.transaction("cache") as transaction:
        save_tries(transaction.db, Waiting(one.position, tries, due, str(error)))


def keep_raw(
    tx: Writer, text: str, about: Sequence[int], tool: int | None, said_at: int | None, thread: str | None
) -> Record:
    entities, held = [*about, *filter(None, [tool])], tx.reader.domains
    read_with = None if held is None else [tx.number("domain", domain) for domain in held]
    draft = RawRecord(payload=text, payload_type="text", tool=tool, read_with=read_with, said_at=said_at, thread=thread)
    names = {turn.speaker for turn in ([] if tool else _turns_of(tx, text))}
    speakers = sorted(filter(None, (_speaker(tx, name, about) for name in names)))
    return tx.stamping(source="tool", confirmed=False).append(
        draft, about=entities, domains=tx.domains_for(entities), quotes={PAYLOAD: speakers} if speakers else None
    )


def _speaker(view: View, name: str, about: Sequence[int]) -> int | None:
    """The known person of this name. "user" is the one person whom the conversation is about."""
    if users_of(view, about):
        return None
    if name == "user":
        return unmistaken(view, of_type(view, about, PERSON_TYPES))
    return next(iter(Cast(view, "", about, None).subjects(name, "")), None)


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
    tx: Writer,
    source: Record,
    text: str,
    turns: list[Turn],
    candidates: Iterable[Candidate],
    by: Literal["rules", "model"],
) -> Record:
    """Write the memories and take the text off the queue. Each keeps its passage's place in the text."""
    writer = tx.stamping(source="tool", confirmed=False)
    writer.reader = _author_of(tx, source)
    speakers = {name: _speaker(writer, name, source.about) for name in {t.speaker for t in turns if t.role == "user"}}
    made = []
    for candidate in candidates:
        turn = _turn_at(turns, candidate.start) if turns else None
        speaker = speakers.get(turn.speaker) if turn else None
        note = _write_note(writer, source, candidate, turn, speaker)
        records: list[Record] = [note.record]
        if not note.repeated and candidate.relation and not any(map(is_blank, candidate.relation)):
            records += _fact(writer, source, *candidate.relation)
        # A candidate is shown with its quotation, so a model's own wording makes none.
        verbatim = candidate.text.split() == text[candidate.start : candidate.end].split()
        if not note.repeated and verbatim and _is_talk(source) and (not turn or turn.role == "user"):
            records += propose(writer, note.record, speaker, without_labels(_before(text, candidate)))
        made += [[record.position, candidate.start, candidate.end] for record in records]
    return writer.append(
        ExtractionRecord(original=source.position, by=by, made=made),
        needs=source.about + source.needs,
        domains=source.domains,
        derived_from=[source.position],
    )


def _write_note(
    tx: Writer, source: Record, candidate: Candidate, turn: Turn | None, speaker: int | None
) -> WrittenNote:
    tool, sources = _tool_of(source), [source.position]
    subjects = [entity for entity in source.about if entity != tool and tx.names.text(entity) != ERASED]
    subjects += filter(None, [speaker])
    named, unclear = Cast(tx, candidate.text, subjects, speaker).mentioned()
    about = [*subjects, *named[:_MOST_NAMED]]
    if tool and (candidate.topic in OF_THE_TOOL or not about):
        about = [tool]
    if turn and not speaker and len(people_named(tx, turn.speaker)) > 1:
        unclear.append(turn.speaker)
    raw = source if isinstance(source, RawRecord) else None
    # Whatever hides the text hides what is taken from it.
    hiding = [entity for entity in source.about + source.needs if entity not in about and tx.names.domain(entity)]
    return write_note(
        tx,
        candidate.text,
        about=list(dict.fromkeys(about)),
        domains=source.domains,
        occurred_at=(turn and turn.at) or (raw.said_at if raw else None),
        # With no entity, a key such as "pool size" would replace what was said of another system.
        key=candidate.key if about and not is_blank(candidate.key) else None,
        thread=raw.thread if raw else None,
        speaker=turn.speaker if turn else None,
        # Nobody but the user is asked about what a user said.
        tags=filter(None, [candidate.topic, *(UNCLEAR + name for name in unclear if not users_of(tx, about))]),
        needs=hiding,
        derived_from=sources,
        quotes=sources,
    )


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
