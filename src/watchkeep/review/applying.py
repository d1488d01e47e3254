"""What follows from a verdict on a candidate: confirming it applies it, and retracting it undoes that."""

from watchkeep.core.records import Record, Verdict
from watchkeep.core.writer import Writer
from watchkeep.graph.facts import end_fact
from watchkeep.graph.people import LEFT
from watchkeep.graph.records import EndRecord, FactRecord
from watchkeep.notes.candidates import APPROVED, APPROVER, Candidate, displaced_by
from watchkeep.notes.records import DecisionRecord, NoteRecord
from watchkeep.notes.writing import record_decision


def follow_verdict(tx: Writer, record: Record, verdict: Verdict) -> dict[str, str]:
    """By record id, what else became of it."""
    if not (isinstance(record, FactRecord) and record.passage):
        return {}
    if verdict == "retracted":
        return _undo(tx, record)
    if verdict != "confirmed" or record.dropped:
        return {}
    return _record_approval(tx, record) if record.predicate == APPROVED else _displace(tx, record)


def _displace(tx: Writer, fact: FactRecord) -> dict[str, str]:
    changes = {}
    lasting = (claim for claim in displaced_by(tx, fact) if claim.end is None or claim.end > fact.valid_from)
    for rival in tx.load(FactRecord, (claim.position for claim in lasting)).values():
        # Left standing, a person's later statement would cut the candidate short, though it is the one that is wrong.
        if fact.predicate != LEFT and not rival.origin and rival.valid_from > fact.valid_from:
            tx.annotate(rival, "replaced", successor=fact.position)
            changes[rival.id] = "replaced"
        else:
            # A role that was imported after its holder left keeps an instant, so that it is known as their former one.
            start = rival.valid_from + (fact.predicate == LEFT and rival.valid_from < tx.now)
            end_fact(tx, rival, max(start, fact.valid_from), evidence=[fact.position])
            changes[rival.id] = "ended"
    return changes


def _record_approval(tx: Writer, fact: FactRecord) -> dict[str, str]:
    """An approval is a decision, so that it is found among the precedents."""
    message = tx.load(NoteRecord, fact.derived_from[:1]).get(fact.derived_from[0])
    if not message or _effects(tx, fact):
        return {}
    thing, _, approver = str(fact.value).partition(APPROVER)
    decision = record_decision(
        tx,
        Candidate(fact, message, True).quote or f"Approved {thing}",
        about=fact.about,
        decided_by=approver or None,
        approved_by=approver or None,
        occurred_at=min(fact.valid_from, message.occurred_at),
        evidence=[fact.position, message.position],
        domains=fact.domains,
        needs=fact.needs,
        quotes=[fact.position],
    )
    return {decision.id: "recorded"}


def _undo(tx: Writer, fact: FactRecord) -> dict[str, str]:
    changes: dict[str, str] = {}
    for effect in _effects(tx, fact):
        tx.annotate(effect, "retracted")
        changes |= {one.id: "restored" for one in tx.stream(effect.parents)} or {effect.id: "retracted"}
    return changes


def _effects(tx: Writer, fact: FactRecord) -> list[Record]:
    """The live ends and the decision that confirming it wrote. Other records may merely cite it."""
    derived = tx.stream(tx.derived_from([fact.position], [EndRecord.kind, DecisionRecord.kind]))
    return [
        record
        for record in derived
        if (
            record.fact != fact.position
            if isinstance(record, EndRecord)
            else fact.position in record.quotes.get("text", ())
        )
        and tx.standing(record).live
    ]
