"""Candidates: what a conversation says has changed, kept as observed facts beside what is confirmed."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from watchkeep.core.text import fold
from watchkeep.core.view import View
from watchkeep.graph import claims
from watchkeep.graph.claims import Claim
from watchkeep.graph.people import LEFT, departed, positions_held
from watchkeep.graph.queries import stated_facts
from watchkeep.graph.records import FactRecord
from watchkeep.notes.records import NoteRecord

APPROVED = "approved"
APPROVER = ", by "
"""An approval's value is what was approved and, after this, who approved it."""


class Candidate(NamedTuple):
    fact: FactRecord
    message: NoteRecord
    confirmed: bool
    contradicts: list[int] = []
    """The confirmed facts that confirming it would end."""
    overtaken_by: int | None = None
    """A later fact on the same matter that says otherwise."""
    copies: list[FactRecord] = []
    """The other candidates that say the same, for which it stands."""

    @property
    def quote(self) -> str:
        start, end = self.fact.passage or (0, None)
        return " ".join(self.message.shown()[start:end].split())

    @property
    def speaker(self) -> str | None:
        speaker: str | None = self.message.details.get("speaker")
        return speaker

    @property
    def said_at(self) -> int:
        return self.message.occurred_at


def candidates_about(view: View, entities: Iterable[int]) -> list[Candidate]:
    """Those with these subjects, oldest first on each matter. One that only repeats what is confirmed is left out."""
    same = view.linked_sets(entities)
    # A candidate cites its message, so the cells of a table need not be loaded to be ruled out.
    rows = stated_facts(view.db, subject=list(same)) if same else []
    cores = view.cores(row.position for row in rows).values()
    facts = view.load(FactRecord, sorted(r.position for r in cores if isinstance(r, FactRecord) and r.passage))
    messages = view.load(NoteRecord, (fact.derived_from[0] for fact in facts.values()))
    standings = view.standings([*facts, *messages])
    matters: defaultdict[object, list[Candidate]] = defaultdict(list)
    for position, fact in facts.items():
        message, confirmed = messages.get(fact.derived_from[0]), standings[position].trusted(fact.confirmed)
        if not message or fact.dropped or not standings[position].live or message.occurred_at > view.at:
            continue
        if confirmed or (standings[message.position].live and "text" in message.parts):
            # Any number of things can be approved, so each is a matter of its own.
            thing = _said(fact) if fact.predicate == APPROVED else fact.object if fact.predicate == LEFT else None
            # What has no date is neither earlier nor later than what another conversation says.
            matter = same[fact.subject], fact.predicate, thing, message.undated and message.conversation
            matters[matter].append(Candidate(fact, message, confirmed))
    return [candidate for said in matters.values() for candidate in _weigh(view, said)]


def turned_down(view: View, messages: Iterable[NoteRecord]) -> dict[int, list[str]]:
    """By message, the quotations of the candidates that a person has retracted."""
    notes, quotes = {note.position: note for note in messages}, defaultdict[int, list[str]](list)
    standings = view.standings(view.derived_from(list(notes), [FactRecord.kind]) if notes else [])
    for fact in view.load(FactRecord, [p for p, one in standings.items() if one.verdict == "retracted"]).values():
        if fact.passage and (note := notes.get(fact.derived_from[0])):
            quotes[note.position].append(Candidate(fact, note, confirmed=False).quote)
    return quotes


def _weigh(view: View, said: list[Candidate]) -> Iterator[Candidate]:
    """The statements on one matter, each set against the later ones and against what is confirmed."""
    said.sort(key=lambda one: (one.said_at, one.fact.position))
    *earlier, latest = [list(run) for _, run in groupby(said, key=lambda one: _said(one.fact))]
    for run in earlier:
        yield from (one._replace(overtaken_by=latest[0].fact.position) for one in run)
    # Of equal statements, the one that dates the change furthest back knows the most.
    first, *others = sorted(latest, key=lambda one: (not one.confirmed, one.fact.valid_from))
    first = first._replace(copies=[one.fact for one in others if not one.confirmed])
    fact = first.fact
    if fact.predicate == APPROVED or (fact.predicate == LEFT and first.confirmed):
        yield first
    elif fact.predicate == LEFT:
        if not departed(view, [fact.subject]):
            yield first._replace(contradicts=[claim.position for claim in displaced_by(view, fact)])
    else:
        rivals = displaced_by(view, fact)
        held = claims.holding(view, subjects=[fact.subject], predicates=[fact.predicate])
        if first.confirmed or rivals or not held:
            newer = _changed_since(view, fact, rivals, latest[-1].said_at)
            yield first._replace(contradicts=[] if newer else [c.position for c in rivals], overtaken_by=newer)


def displaced_by(view: View, fact: FactRecord) -> list[Claim]:
    """The confirmed facts that hold now, and cannot once this candidate does."""
    if fact.predicate == LEFT:
        return positions_held(view, fact.subject, fact.object)
    if fact.predicate == APPROVED:
        return []
    held = claims.holding(view, subjects=[fact.subject], predicates=[fact.predicate])
    records = view.load(FactRecord, (claim.position for claim in held))
    return [claim for claim in held if _said(records[claim.position]) != _said(fact)]


def _changed_since(view: View, fact: FactRecord, rivals: list[Claim], said_at: int) -> int | None:
    """A rival that is newer than the message. A table's first import is not: its date is only that of the import."""
    history = claims.over_time(view, subjects=[fact.subject], predicates=[fact.predicate]) if rivals else []
    for rival in rivals:
        changed = not rival.origin or any(c.origin == rival.origin and c.start < rival.start for c in history)
        if changed and rival.start > said_at:
            return rival.position
    return None


def _said(fact: FactRecord) -> object:
    return fact.object or fold(str(fact.value))
