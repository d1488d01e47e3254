"""Decisions: what was decided, by whom and why, and the facts that follow from it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime

from watchkeep.core.ids import record_id
from watchkeep.core.principals import Source
from watchkeep.core.records import Record, Status
from watchkeep.core.results import Written
from watchkeep.core.time import moment
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.graph import claims
from watchkeep.graph.claims import Claim
from watchkeep.graph.entities import ENTITY_ID, mention
from watchkeep.graph.facts import Fact, present
from watchkeep.notes.reading import newest_first
from watchkeep.recall.filters import Filters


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


def record_decision(
    tx: Writer,
    text: str,
    *,
    about: Sequence[int] = (),
    why: str | None = None,
    decided_by: str | None = None,
    approved_by: str | None = None,
    exception_to: str | None = None,
    occurred_at: int | None = None,
    evidence: Iterable[int] = (),
    bundle: int | None = None,
    domains: Iterable[int] = (),
    needs: Iterable[int] = (),
    quotes: Iterable[int] = (),
) -> Record:
    """`quotes` is the records and entities that the words were copied from, and are erased with.

    A person is a plain name or an entity's id. `decided_by` defaults to the author.
    """
    people = {"decided_by": decided_by, "approved_by": approved_by}
    named = {part: mention(tx, name) for part, name in people.items() if name and ENTITY_ID.fullmatch(name)}
    parts = {"text": text, "why": why, "exception_to": exception_to, **people}
    quoted = tuple(quotes)
    return tx.append_untyped(
        "decision",
        parts,
        data={"at": tx.now if occurred_at is None else occurred_at, "bundle": bundle},
        about=about,
        needs=[*needs, *named.values()],
        domains=tuple(domains) or tx.domains_for(about),
        derived_from=[*evidence, *([bundle] if bundle else [])],
        quotes={part: [*quoted, *filter(None, [named.get(part)])] for part, body in parts.items() if body},
    )


def decisions_about(view: View, entities: Iterable[int]) -> list[Record]:
    """The decisions taken by `at` about any of these entities or, with none, about anything. Newest first."""
    return [record for page in newest_first(view, Filters(about=list(entities), kinds=["decision"])) for record in page]


def decider(view: View, decision: Record) -> str:
    return decision.shown("decided_by") or view.names.text(decision.author)


def claims_made(view: View, decisions: Iterable[int]) -> dict[int, list[Claim]]:
    """By decision, the live facts that rest on it, each with the end that its timeline gives it."""
    wanted = set(decisions)
    records = view.records(view.derived_from(wanted, ["fact"])) if wanted else {}
    made: defaultdict[int, list[Claim]] = defaultdict(list)
    if records:
        subjects = {record.about[0] for record in records.values()}
        predicates = {record.data["predicate"] for record in records.values()}
        for claim in claims.over_time(view, subjects=subjects, predicates=predicates, observed=True):
            if claim.position in records:
                for decision in wanted.intersection(records[claim.position].derived_from):
                    made[decision].append(claim)
    return made


def present_decisions(view: View, records: Sequence[Record]) -> list[Decision]:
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
            evidence=[record_id(p) for p in record.derived_from if p in sources and p != record.data.get("bundle")],
            bundle=record_id(record.data["bundle"]) if record.data.get("bundle") in sources else None,
            status=standings[record.position].status(record.confirmed),
            author=view.names.text(record.author),
            source=record.source,
            occurred_at=moment(record.data["at"]),
            recorded_at=moment(record.recorded_at),
        )
        for record in records
    ]
