"""Stating and ending facts, and the form in which callers get them."""

import re
from collections.abc import Iterable
from datetime import datetime
from typing import Any

from watchkeep.core.errors import Conflict, Forbidden, InvalidInput
from watchkeep.core.ids import record_id
from watchkeep.core.principals import Source
from watchkeep.core.records import Record, Status, encode_json
from watchkeep.core.results import Written
from watchkeep.core.time import moment, optional_moment, show_time
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.graph import claims
from watchkeep.graph.claims import Claim
from watchkeep.graph.columns import Columns, maybe_single
from watchkeep.graph.records import STRUCTURE, EndRecord, FactRecord

# Such as "225,000", "$225k" and "15 %"
_FIGURE = re.compile(r"(?:[A-Z]{3}|\W{0,2}) ?\d[\d,.'_\s]*(?:[A-Za-z]{1,3}|\W)?")


class Fact(Written):
    id: str
    subject: str
    predicate: str
    object: str | None
    value: Any
    valid_from: datetime
    valid_to: datetime | None
    status: Status
    conflict: bool
    """Another value holds at the same time, though the predicate is single."""
    confidence: float | None
    evidence: list[str]
    author: str
    source: Source
    origin: str | None
    recorded_at: datetime

    def said(self) -> str:
        """The object's id or the value, as text."""
        return self.object or (self.value if isinstance(self.value, str) else encode_json(self.value))


def state_fact(
    tx: Writer,
    subject: int,
    predicate: str,
    target: int | None = None,
    *,
    value: Any = None,
    valid_from: int | None = None,
    valid_to: int | None = None,
    confidence: float | None = None,
    evidence: Iterable[int] = (),
    quotes: Iterable[int] = (),
    domains: Iterable[int] = (),
    needs: Iterable[int] = (),
    passage: list[int] | None = None,
) -> FactRecord:
    """`evidence` is records that support the fact; `quotes` is records that it was copied from, and is erased with."""
    if (target is None) == (value is None):
        raise InvalidInput("a fact needs either an object or a value, and not both")
    start = tx.at if valid_from is None else valid_from
    if valid_to is not None and valid_to <= start:
        raise InvalidInput(f"valid_to ({show_time(valid_to)}) must be after valid_from ({show_time(start)})")
    if isinstance(value, str) and not (tx.origin or quotes) and _FIGURE.fullmatch(value):
        _refuse_text_for_a_number(tx, subject, predicate, value)
    about = [subject] if target is None else [subject, target]
    # Lineage and ownership serve every domain. Anything else that a restricted writer says stays in its own.
    is_structure = tx.confirmed and target is not None and predicate in STRUCTURE
    # An edge has a value too, "null", so that there is something to drop when it is erased.
    # A predicate such as "password" labels its value.
    encoded = b"null" if value is None else encode_json(*tx.mask({predicate: value}).values()).encode()
    return tx.append(
        FactRecord(
            predicate=predicate,
            object=target,
            valid_from=start,
            valid_to=valid_to,
            confidence=confidence,
            passage=passage,
            value=encoded,
        ),
        about=about,
        needs=[entity for entity in needs if entity not in about],
        domains=tuple(domains) or (() if is_structure else tx.domains_for(about)),
        derived_from=evidence,
        quotes={"value": quotes} if quotes else None,
    )


def _refuse_text_for_a_number(view: View, subject: int, predicate: str, text: str) -> None:
    """A mapped column keeps its type. The text is not converted, as "225,000" is 225 in much of the world."""
    if Columns(view, [predicate]).origins(subject, predicate):
        for fact in present(view, claims.holding(view, subjects=[subject], predicates=[predicate])):
            if type(fact.value) in (int, float):
                raise InvalidInput(
                    f"{predicate} of {fact.subject} is a number, now {fact.said()}, but {text!r} is text;"
                    " give a plain number, with no unit and no thousands separator"
                )


def end_fact(
    tx: Writer, fact: Record, valid_to: int, reason: str | None = None, *, evidence: Iterable[int] = ()
) -> Record | None:
    """Shorten a fact. Returns None, and writes nothing, when it already ends then."""
    found = claims.at_positions(tx, [fact.position])
    if not found or found[0].dropped:
        raise Conflict(f"{fact.id} has been retracted, replaced or erased, so there is nothing to end")
    claim = found[0]
    if claim.trusted and not tx.confirmed:
        raise Forbidden(f"{fact.id} is confirmed, so an observation cannot end it; dispute it instead")
    if valid_to < claim.start:
        raise InvalidInput(f"{fact.id} starts at {show_time(claim.start)}, so it cannot end at {show_time(valid_to)}")
    if claim.end is not None and valid_to > claim.end:
        raise Conflict(f"{fact.id} already ends at {show_time(claim.end)}; to extend it, state it again")
    if valid_to == claim.end:
        return None
    return tx.append(
        EndRecord(fact=fact.position, valid_to=valid_to, text=reason),
        needs=fact.about + fact.needs,
        domains=fact.domains or tx.domains_for(fact.about),
        derived_from=[fact.position, *evidence],
        quotes={"text": [fact.position]} if reason else None,
    )


def present(view: View, found: Iterable[Claim]) -> list[Fact]:
    wanted = list(found)
    records = view.load(FactRecord, (claim.position for claim in wanted))
    evidence = view.records({position for record in records.values() for position in record.derived_from})
    return [_fact(view, claim, records[claim.position], evidence) for claim in wanted]


def present_record(view: View, record: FactRecord) -> Fact:
    """A live fact, with the end that its timeline gives it."""
    predicate = record.predicate
    placed = []
    if maybe_single(view, [predicate]):
        history = claims.over_time(view, subjects=record.about[:1], predicates=[predicate], observed=True)
        placed = [claim for claim in history if claim.position == record.position]
    elif record.position == view.position:
        placed = [claims.as_stated(record)]
    claim = (placed or claims.at_positions(view, [record.position]))[0]
    return _fact(view, claim, record, view.records(record.derived_from) if record.derived_from else {})


def _fact(view: View, claim: Claim, record: FactRecord, evidence: dict[int, Record]) -> Fact:
    return Fact(
        id=record.id,
        subject=view.names.text(claim.subject),
        predicate=claim.predicate,
        object=view.names.text(claim.object) if claim.object else None,
        value=None if claim.object else record.value,
        valid_from=moment(claim.start),
        valid_to=optional_moment(claim.end),
        status=claim.status,
        conflict=claim.conflict,
        confidence=record.confidence,
        evidence=[record_id(position) for position in record.derived_from if position in evidence],
        author=view.names.text(record.author),
        source=record.source,
        origin=view.names.text(record.origin) if record.origin else None,
        recorded_at=moment(record.recorded_at),
    )
