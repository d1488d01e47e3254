"""Calls that apply to a record of any kind."""

from base64 import b64decode, b64encode
from typing import Literal

from watchkeep.core.errors import Forbidden, InvalidInput, NotFound
from watchkeep.core.inputs import Name, Text, When
from watchkeep.core.operations import Calls, CallStyle, read, write
from watchkeep.core.principals import OPERATORS
from watchkeep.core.records import PAYLOAD, Record, Verdict
from watchkeep.core.results import Answer, Written
from watchkeep.core.time import micros, micros_or
from watchkeep.core.unseen_verdicts import require_current
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.review.spread import STATEMENTS, Derived, Recipient, spread_of

# Evidence of what the store itself did. A verdict on it would mean nothing.
_BEYOND_JUDGEMENT = frozenset({"name", "call", "drop", "key", "setting", "annotation", "bundle", "delivery", "custody"})


class Annotation(Written):
    id: str
    target: str
    verdict: Verdict
    reason: str | None
    derived: list[Derived] = []
    """After a dispute or a retraction, the memories that rest on the target and are now marked."""
    told: list[Recipient] = []
    """And, for an operator, the agents that were told it."""


class Quarantine(Written):
    disputed: list[str]


class RawOutput(Answer):
    id: str
    state: Literal["kept", "expired", "erased"]
    text: str | None = None
    base64: str | None = None
    """In place of `text`, when the payload was bytes."""

    @property
    def content(self) -> str | bytes | None:
        """As it was given, or None once it is gone."""
        return self.text if self.base64 is None else b64decode(self.base64)


def judge(tx: Writer, target: Record, verdict: Verdict, reason: str | None) -> Annotation:
    if target.kind in _BEYOND_JUDGEMENT:
        raise InvalidInput(f"{target.id} is a record of the kind {target.kind}, which takes no verdict")
    record = tx.stamping(source="feedback").annotate(target, verdict, reason)
    return Annotation(id=record.id, target=target.id, verdict=verdict, reason=record.text)


@write()
def annotate(
    tx: Writer,
    record: Name,
    verdict: Literal["confirmed", "disputed", "retracted"],
    *,
    reason: Text | None = None,
    seen: int | None = None,
) -> Annotation:
    """Give a verdict on a record. The record itself never changes, and `known_at` still shows it as it was.

    `confirmed` promotes or revalidates it, `disputed` marks it and ranks it lower, and `retracted` takes it out of
    answers. An agent can dispute anything that it sees, and retract only its own observations.

    It is a Conflict to overturn a verdict that the caller has not seen. `seen` is the position of the caller's read.
    """
    target = tx.record(record)
    if verdict == "retracted" and not tx.confirmed and tx.names.text(target.author) != tx.reader.name:
        raise Forbidden(f"{tx.reader.name} did not write {target.id} and cannot retract it; dispute it instead")
    # A dispute of a live record undoes nothing.
    if verdict != "disputed" or not tx.standing(target).live:
        require_current(tx, target, seen, verdict)
    annotation = judge(tx, target, verdict, reason)
    if verdict == "confirmed":
        return annotation
    spread = spread_of(tx, target)
    return annotation.model_copy(update={"derived": spread.derived, "told": spread.told if tx.confirmed else []})


@write(OPERATORS)
def quarantine(tx: Writer, producer: Name, *, since: When, until: When | None = None, reason: Text) -> Quarantine:
    """Dispute every memory that was recorded from `since` and before `until` by a faulty producer.

    The producer is an author, an import's origin, or a `tool:` entity that the memories are about.
    """
    start, end = micros(since), micros_or(until, tx.at + 1)
    if end <= start:
        raise InvalidInput("until must be after since")
    tool = tx.names.number("entity", producer) if producer.startswith("tool:") else None
    numbers = {tx.names.number("author", producer), tx.names.number("origin", producer), tool} - {None}
    produced = []
    for record in tx.scan(STATEMENTS, newest_first=True):
        if record.recorded_at < start:
            break
        if record.recorded_at < end and numbers & {record.author, record.via, record.origin, *record.about}:
            produced.append(record)
    standings = tx.standings(record.position for record in produced)
    fresh = [r for r in reversed(produced) if standings[r.position].live and not standings[r.position].disputed]
    return Quarantine(disputed=[judge(tx, record, "disputed", reason).target for record in fresh])


@read(OPERATORS)
def payload(view: View, record: Name) -> RawOutput:
    """The raw output that was stored with a record, or what became of it."""
    holder = view.record(record)
    if "payload" not in holder.data:
        raise NotFound(f"{record} has no payload")
    if PAYLOAD in holder.dropped:
        return RawOutput(id=record, state=holder.dropped[PAYLOAD])
    body = view.payload(holder) or b""
    if holder.data["payload"] == "text":
        return RawOutput(id=record, state="kept", text=body.decode())
    return RawOutput(id=record, state="kept", base64=b64encode(body).decode())


class RecordCalls(Calls[CallStyle]):
    annotate = annotate
    quarantine = quarantine
    payload = payload
