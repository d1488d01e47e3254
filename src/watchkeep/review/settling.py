"""Settling an item of the review queue. Each function returns the records that it changed, in words."""

from watchkeep.core.errors import Conflict
from watchkeep.core.records import Record, Verdict
from watchkeep.core.unseen_verdicts import deed
from watchkeep.core.writer import Writer
from watchkeep.graph.claims import Claim
from watchkeep.graph.facts import end_fact, state_fact
from watchkeep.graph.records import EndRecord, FactRecord
from watchkeep.notes.candidates import candidates_about
from watchkeep.notes.reading import claims_made
from watchkeep.notes.records import DecisionRecord, NoteRecord
from watchkeep.recall.corpus import VisibleCorpus
from watchkeep.review.agreement import Witnesses
from watchkeep.review.applying import follow_verdict
from watchkeep.review.duplicates import NearCopies
from watchkeep.review.queue import conflicts

Changes = dict[str, str]
"""By record id, what became of it."""


def confirm(tx: Writer, record: Record, reason: str | None) -> Changes:
    """A decision is confirmed with the facts that it made, and a keyed note takes over its key."""
    rivals = Witnesses(tx).agreement(record).rivals if isinstance(record, NoteRecord) else []
    changes = _judge_all(tx, [record, *_own_facts(tx, record)], "confirmed", reason)
    return changes | _replace(tx, [rival for rival in rivals if rival.position != record.position], record, reason)


def retract(tx: Writer, record: Record, reason: str | None) -> Changes:
    """An observation goes with its equal copies, and a decision with the facts that it made."""
    if isinstance(record, FactRecord) and record.passage:
        said = [[one.fact, *one.copies] for one in candidates_about(tx, [record.subject])]
        equal = next((facts for facts in said if any(fact.position == record.position for fact in facts)), [record])
        return _judge_all(tx, list(equal), "retracted", reason)
    observed = tx.status(record) == "observed"
    copies = Witnesses(tx).agreement(record).copies if observed else [record]
    return _judge_all(tx, copies + _own_facts(tx, record), "retracted", reason)


def keep(tx: Writer, record: Record, reason: str | None) -> Changes:
    """This fact wins its conflict, or this note replaces its near copies."""
    if isinstance(record, FactRecord):
        return _win_conflict(tx, record, reason)
    others = [note for note in _near_copies(tx, record) if note.position != record.position]
    return confirm(tx, record, reason) | _replace(tx, others, record, reason)


def keep_all(tx: Writer, record: Record, reason: str | None) -> Changes:
    """These near copies are about different things."""
    return _judge_all(tx, _near_copies(tx, record), "confirmed", reason)


def _win_conflict(tx: Writer, fact: FactRecord, reason: str | None) -> Changes:
    group = {c.position: c for found in conflicts(tx, fact.about[:1], fact.predicate) for c in found}
    if (winner := group.pop(fact.position, None)) is None:
        if ends := tx.derived_from([fact.position], [EndRecord.kind]):
            raise Conflict(f"{deed(tx, fact, 'ended', ends[-1])}, and is in no conflict now")
        raise Conflict(f"{fact.id} is in no conflict now; to promote or revalidate it, confirm it")
    tx.annotate(fact, "confirmed", reason)
    changes = {fact.id: "confirmed"}
    if winner.exception and not all(rival.exception for rival in group.values()):
        return changes | _adopt(tx, fact, winner)
    # Ending a rival keeps what it says about earlier times, and brings no older fact back.
    for rival in tx.load(FactRecord, group).values():
        end_fact(tx, rival, max(group[rival.position].start, winner.start), reason)
        changes[rival.id] = "ended"
    return changes


def _adopt(tx: Writer, fact: FactRecord, claim: Claim) -> Changes:
    """An imported exception wins once a person states it, and the standing fact resumes after it."""
    stated = state_fact(
        tx,
        claim.subject,
        claim.predicate,
        claim.object,
        value=fact.value,
        valid_from=claim.start,
        valid_to=claim.end,
        evidence=[fact.position],
        quotes=[fact.position],
        domains=fact.domains,
    )
    return {stated.id: "stated"}


def _near_copies(tx: Writer, note: Record) -> list[Record]:
    for group in NearCopies(tx, VisibleCorpus(tx)).among([note.position]):
        if note.position in group:
            return list(tx.records(group).values())
    raise Conflict(f"{note.id} has no near copy now; to promote or revalidate it, confirm it")


def _own_facts(tx: Writer, record: Record) -> list[Record]:
    """Those written in the same step as a decision. Others only cite it."""
    made = claims_made(tx, [record.position])[record.position] if isinstance(record, DecisionRecord) else []
    facts = tx.records(claim.position for claim in made).values()
    return [fact for fact in facts if (fact.author, fact.recorded_at) == (record.author, record.recorded_at)]


def _judge_all(tx: Writer, records: list[Record], verdict: Verdict, reason: str | None) -> Changes:
    changes: Changes = {}
    for record in records:
        tx.annotate(record, verdict, reason)
        changes |= {record.id: verdict} | follow_verdict(tx, record, verdict)
    return changes


def _replace(tx: Writer, losers: list[Record], winner: Record, reason: str | None) -> Changes:
    for loser in losers:
        tx.annotate(loser, "replaced", reason, successor=winner.position)
    return {loser.id: "replaced" for loser in losers}
