"""From evidence to knowledge: what a message says has changed becomes a candidate, for a person to confirm."""

import re
from collections.abc import Iterable, Iterator
from datetime import date
from typing import TYPE_CHECKING, Any, NamedTuple

from watchkeep.core.time import DAY, micros, moment
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.extraction.cast import Cast, people_named, unmistaken
from watchkeep.extraction.statements import Statement, statements_in
from watchkeep.graph import claims
from watchkeep.graph.entities import describe
from watchkeep.graph.facts import state_fact
from watchkeep.graph.people import LEFT, ROLES, TITLES, employers
from watchkeep.graph.queries import stated_facts
from watchkeep.graph.records import FactRecord
from watchkeep.notes.candidates import APPROVED, APPROVER
from watchkeep.notes.figures import Figure, figures_in
from watchkeep.notes.records import NoteRecord
from watchkeep.notes.users import users_of

if TYPE_CHECKING:
    from watchkeep.importers.apply.job import Job

# By matter, the predicates under which a CRM may hold it. The first is used where it holds none.
_PREDICATES = {
    "budget": ("budget", "budget_cap", "annual_budget"),
    "amount": ("amount", "value", "contract_value", "deal_value", "acv", "arr"),
    "price": ("price", "unit_price"),
    "discount": ("discount", "discount_percent"),
    "seats": ("seats", "licenses", "licences", "users"),
    "headcount": ("employees", "number_of_employees", "numberofemployees", "headcount"),
}
# These matter whenever they are stated. The others are everyday numbers unless they are said to be new, or differ.
_ALWAYS_NEWS = ("budget", "discount")
_PART_IN_A_DEAL = re.compile(r"champion|sponsor|sign|decision|contact|economic buyer", re.IGNORECASE)
_LEGAL_FORM = re.compile(r" (?:GmbH|AG|Inc|Ltd|LLC|Corp|plc|S\.?A|B\.?V)\.?$")
_A_BODY = re.compile(r"(?:\b(?:[Oo]ur|[Tt]he|[Tt]heir|[Mm]y) [\w-]+(?: team)?|\b[A-Z][\w-]+(?: [A-Z][\w-]+)?)$")
_OLD_NEWS = 2 * 365 * DAY


class _Proposal(NamedTuple):
    subject: int
    predicate: str
    object: int | None
    value: Any
    day: date | None
    passage: list[int]
    names: tuple[int, ...] = ()
    """Further entities whose names its value holds."""


def propose_imported(job: "Job", messages: list[tuple[NoteRecord, int | None]]) -> None:
    """Read an import's new messages, each with its speaker's entity."""
    last: dict[str | None, str] = {}
    for note, speaker in messages:
        thread = note.details.get("thread")
        for fact in propose(job.tx, note, speaker, last.get(thread, "") if thread else ""):
            job.report.count("candidates", "added", f"{job.tx.names.text(fact.subject)} {fact.predicate}")
        last[thread] = note.shown()


def propose(tx: Writer, note: NoteRecord, speaker: int | None, before: str) -> list[FactRecord]:
    """Write a message's candidates. `before` is what was said just before it, to which its pronouns may refer."""
    text = note.shown()
    statements, figures = list(statements_in(text, moment(note.occurred_at).date())), figures_in(text, before)
    # What a user tells an assistant is theirs alone, and must not turn up on a firm or a colleague.
    if not (statements or figures) or users_of(tx, note.about):
        return []
    if not speaker and (name := note.details.get("speaker")):
        speaker = unmistaken(tx, set(people_named(tx, name)).intersection(note.about))
    cast = Cast(tx, text, note.about, speaker)
    found = [one for said in statements for one in _from_statement(tx, cast, note, said, before)]
    approvals = [one.passage for one in found if one.predicate == APPROVED]
    for figure in figures:
        found += _from_figure(tx, cast, text, figure, approved=[figure.start, figure.end] in approvals)
    # "Jonas left in July. He joined Globex." is one departure, and the wording with a date knows more.
    once = {one[:4]: one for one in sorted(found, key=lambda one: one.day is not None)}
    # A message that is tied anew is read again, and what was turned down stays so.
    earlier = tx.load(FactRecord, tx.derived_from([note.revises], [FactRecord.kind])) if note.revises else {}
    for fact in (earlier[position] for position, standing in tx.standings(earlier).items() if not standing.live):
        once = {key: one for key, one in once.items() if (one.subject, one.predicate) != (fact.subject, fact.predicate)}
    writer = tx.stamping(source="tool", confirmed=False)
    return [
        state_fact(
            writer,
            one.subject,
            one.predicate,
            one.object,
            value=one.value,
            valid_from=micros(one.day) if one.day else note.occurred_at,
            evidence=[note.position],
            quotes=[note.position, *one.names],
            domains=note.domains,
            needs=note.about + note.needs + one.names,
            passage=one.passage,
        )
        for one in sorted(once.values(), key=lambda one: (one.passage, one.subject))
    ]


def _from_statement(view: View, cast: Cast, note: NoteRecord, said: Statement, before: str) -> Iterator[_Proposal]:
    text, passage = note.shown(), [said.start, said.end]
    if said.day and micros(said.day) < note.occurred_at - _OLD_NEWS:
        return
    people = cast.subjects(said.who, f"{before}\n{text[: said.start]}")
    if said.kind == "approved":
        if party := cast.party(text[said.start : said.end]):
            approver = _approver(view, people, said.who, note)
            value = said.what + (APPROVER + approver if approver else "")
            yield _Proposal(party, APPROVED, None, value, said.day, passage, tuple(people))
        return
    for person in people:
        if said.kind == "role":
            yield _Proposal(person, _role_predicate(view, person, said.what), None, said.what, said.day, passage)
        elif firm := _firm_left(view, cast, person, said):
            target = None if isinstance(firm, str | bool) else firm
            yield _Proposal(person, LEFT, target, None if target else firm, said.day, passage)


def _firm_left(view: View, cast: Cast, person: int, said: Statement) -> int | str | bool | None:
    """Its entity, else its name, else True. None if the words are about a room, a town or an earlier job."""
    own = employers(view, [person]).get(person, [])
    named = cast.firm(said.what, own) if said.what else None
    if said.kind == "joined":
        # Joining a firm is news only while the CRM has the person at another.
        return own[0] if named and len(own) == 1 and named not in view.linked(own) else None
    if not said.what:
        return own[0] if len(own) == 1 else not own
    if own:
        return named if named in view.linked(own) else None
    return named or (said.what if _LEGAL_FORM.search(said.what) else None)


def _role_predicate(view: View, person: int, role: str) -> str:
    """Where a CRM has both, "CTO" is a title and "champion" a role."""
    held = {claim.predicate for claim in claims.holding(view, subjects=[person], predicates=ROLES)}
    order = [name for name in ROLES if name not in TITLES] if _PART_IN_A_DEAL.search(role) else [*TITLES, *ROLES]
    return next((name for name in order if name in held), ROLES[0])


def _approver(view: View, people: list[int], words: str, note: NoteRecord) -> str | None:
    if people:
        return " and ".join(person.name for person in describe(view, people).values())
    if re.search(r"\b(?:I|we)$", words, re.IGNORECASE):
        speaker: str | None = note.details.get("speaker")
        return speaker
    body = _A_BODY.search(words)
    return body[0] if body and body[0] not in ("He", "She", "They") else None


def _from_figure(view: View, cast: Cast, text: str, figure: Figure, *, approved: bool) -> Iterable[_Proposal]:
    if not (party := cast.party(text[figure.start : figure.end])):
        return []
    predicates = _PREDICATES[figure.matter]
    deal = None if figure.matter == "headcount" else cast.open_deal(party)
    known = stated_facts(view.db, subject=view.linked(filter(None, [party, deal])), predicate=predicates)
    standings = view.standings(row.position for row in known)
    earlier = list(view.load(FactRecord, sorted(p for p, standing in standings.items() if standing.live)).values())
    # An approval of a first figure is one item of review, and not two.
    if not earlier and (approved or not (figure.changed or figure.matter in _ALWAYS_NEWS)):
        return []
    if not earlier:
        subject = deal if deal and figure.matter == "amount" else party
        return [_Proposal(subject, predicates[0], None, _like(figure, None), None, [figure.start, figure.end])]
    last = earlier[-1]
    return [_Proposal(last.subject, last.predicate, None, _like(figure, last.value), None, [figure.start, figure.end])]


def _like(figure: Figure, known: object) -> int | float | str:
    """A share in the form of the known one: 0.15, 15 or "15%"."""
    if not figure.percent:
        return figure.value
    if isinstance(known, int | float):
        return round(figure.value / 100, 6) if 0 < known < 1 else figure.value
    return f"{figure.value}%"
