"""Notes and decisions as callers get them, with their status, repeats and signs of staleness."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from watchkeep.core.ids import record_id
from watchkeep.core.principals import Source
from watchkeep.core.records import SHARED, Record, Status
from watchkeep.core.results import Model, Written
from watchkeep.core.time import moment, optional_moment
from watchkeep.core.verdicts import UNJUDGED, Standing
from watchkeep.core.view import View
from watchkeep.graph import claims
from watchkeep.graph.claims import Claim
from watchkeep.graph.facts import Fact, present
from watchkeep.graph.records import FactRecord
from watchkeep.notes.queries import repeats_of
from watchkeep.notes.records import DecisionRecord, NoteRecord, details_of, end_of, occurred_at
from watchkeep.notes.staleness import Marks, marks


class Memo(Model):
    """What a note and a hit both show."""

    id: str
    text: str
    status: Status
    about: list[str]
    domain: str | None
    """Its own, else that of its entities. None when it is shared."""
    author: str
    source: Source
    occurred_at: datetime
    recorded_at: datetime
    valid_to: datetime | None
    """When it stops holding and becomes history."""
    key: str | None
    thread: str | None
    speaker: str | None
    tags: list[str]
    sightings: int
    """How many times it has been written."""
    stale: list[str]
    """Why it may no longer hold. Empty when nothing suggests so."""
    doubts: list[str]
    """The disputed or retracted records that it derives from."""


class NearCopy(Model):
    id: str
    text: str


class Note(Memo, Written):
    retracted: bool = False
    replaced_by: str | None = None
    replaces: list[str] = []
    """On a write: the notes that this one took the place of."""
    similar: list[NearCopy] = []
    """On a write: recent notes on the same entities that say nearly the same. One of them may now be wrong."""
    queued: bool = False
    """The server was down: it waits in the mirror's outbox and has no id yet."""


class Appraised(NamedTuple):
    """A record with all that has been said about it since."""

    record: Record
    standing: Standing = UNJUDGED
    marks: Marks = Marks()
    sightings: int = 1


def appraise(view: View, records: Iterable[Record]) -> list[Appraised]:
    wanted = list(records)
    standings, repeats = view.standings(record.position for record in wanted), repeats_of(view, wanted)
    found = marks(view, wanted, standings, repeats)
    times = {position: 1 + seen.times for position, seen in repeats.items()}
    return [Appraised(r, standings[r.position], found[r.position], times.get(r.position, 1)) for r in wanted]


def memo_fields(view: View, appraised: Appraised) -> dict[str, Any]:
    record, names = appraised.record, view.names
    details = details_of(record)
    domains = (*record.domains, *map(names.domain, record.about))
    return {
        "id": record.id,
        "text": record.shown(),
        "status": appraised.standing.status(record.confirmed),
        "about": [names.text(entity) for entity in record.about],
        "domain": next((names.text(domain) for domain in domains if domain != SHARED), None),
        "author": names.text(record.author),
        "source": record.source,
        "occurred_at": moment(occurred_at(record)),
        "recorded_at": moment(record.recorded_at),
        "valid_to": optional_moment(end_of(record)),
        "key": details.get("key"),
        "thread": details.get("thread"),
        "speaker": details.get("speaker"),
        "tags": details.get("tags", []),
        "sightings": appraised.sightings,
        "stale": appraised.marks.stale,
        "doubts": list(appraised.marks.doubts),
    }


def present_note(
    view: View, appraised: Appraised, *, replaces: Iterable[Record] = (), similar: Iterable[Record] = ()
) -> Note:
    standing = appraised.standing
    replaced_by = record_id(standing.successor) if standing.successor else None
    return Note(
        **memo_fields(view, appraised),
        retracted=standing.verdict == "retracted",
        replaced_by=replaced_by,
        replaces=[old.id for old in replaces],
        similar=[NearCopy(id=other.id, text=other.shown()) for other in similar],
        masked=[],
    )


def present_notes(view: View, records: Iterable[Record]) -> list[Note]:
    return [present_note(view, appraised) for appraised in appraise(view, records)]


def holds(view: View, note: Record, standing: Standing) -> bool:
    """Whether a note is live, has its text, has happened and has not ended."""
    ended = (end := end_of(note)) is not None and view.now >= end
    return standing.live and "text" in note.parts and occurred_at(note) <= view.at and not ended


def notes_about(view: View, entities: Iterable[int]) -> list[NoteRecord]:
    """The notes that hold about any of these entities or those linked to them, newest first."""
    records = view.load(NoteRecord, view.about(view.linked(entities), [NoteRecord.kind]))
    standings = view.standings(records)
    held = [record for position, record in records.items() if holds(view, record, standings[position])]
    return sorted(held, key=lambda record: (occurred_at(record), record.position), reverse=True)


class Decision(Written):
    id: str
    text: str
    about: list[str]
    why: str | None
    decided_by: str
    approved_by: str | None
    exception_to: str | None
    """The rule or policy that it departs from."""
    facts: list[Fact]
    """Those that it made, whether or not they still hold."""
    evidence: list[str]
    bundle: str | None
    status: Status
    author: str
    source: Source
    occurred_at: datetime
    recorded_at: datetime


def decider(view: View, decision: Record) -> str:
    return decision.shown("decided_by") or view.names.text(decision.author)


def claims_made(view: View, decisions: Iterable[int]) -> dict[int, list[Claim]]:
    """By decision, the live facts that rest on it, each with the end that its timeline gives it."""
    wanted = set(decisions)
    records = view.load(FactRecord, view.derived_from(wanted, [FactRecord.kind])) if wanted else {}
    made: defaultdict[int, list[Claim]] = defaultdict(list)
    if records:
        subjects = {record.subject for record in records.values()}
        predicates = {record.predicate for record in records.values()}
        for claim in claims.over_time(view, subjects=subjects, predicates=predicates, observed=True):
            if claim.position in records:
                for decision in wanted.intersection(records[claim.position].derived_from):
                    made[decision].append(claim)
    return made


def present_decisions(view: View, records: Sequence[DecisionRecord]) -> list[Decision]:
    standings = view.standings(record.position for record in records)
    made = claims_made(view, standings)
    sources = view.records({position for record in records for position in record.derived_from})
    return [
        Decision(
            id=record.id,
            text=record.shown(),
            about=[view.names.text(entity) for entity in record.about],
            why=record.shown("why") or None,
            decided_by=decider(view, record),
            approved_by=record.shown("approved_by") or None,
            exception_to=record.shown("exception_to") or None,
            facts=present(view, made[record.position]),
            evidence=[record_id(p) for p in record.derived_from if p in sources and p != record.bundle],
            bundle=record_id(record.bundle) if record.bundle and record.bundle in sources else None,
            status=standings[record.position].status(record.confirmed),
            author=view.names.text(record.author),
            source=record.source,
            occurred_at=moment(record.occurred_at),
            recorded_at=moment(record.recorded_at),
        )
        for record in records
    ]
