"""Verdicts on records, the review queue, the spread of a bad record, and the promotion policy."""

from base64 import b64decode, b64encode
from collections.abc import Iterable
from typing import Annotated, Literal

from pydantic import Field

from watchkeep.core.errors import Conflict, Forbidden, InvalidInput, NotFound
from watchkeep.core.ids import position_of
from watchkeep.core.inputs import Name, Names, Text, When
from watchkeep.core.operations import Calls, CallStyle, Group, listing, read, stamped, write
from watchkeep.core.principals import ADMINS, OPERATORS
from watchkeep.core.records import PAYLOAD, Record, Verdict, kinds_where
from watchkeep.core.results import Answer, Written
from watchkeep.core.session import Session
from watchkeep.core.time import micros, micros_or
from watchkeep.core.unseen_verdicts import Shown, deed, last_verdict, require_current, require_known
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.episodes.models import Cause
from watchkeep.episodes.reading import load_episode
from watchkeep.episodes.records import EpisodeRecord
from watchkeep.episodes.writing import Explanation, explain_episode
from watchkeep.graph.entities import resolve_all
from watchkeep.graph.records import FactRecord
from watchkeep.notes.records import NoteRecord
from watchkeep.review import settling
from watchkeep.review.agreement import POLICY, PromotionPolicy, agreed, promote_agreed
from watchkeep.review.applying import follow_verdict
from watchkeep.review.namesakes import assign
from watchkeep.review.queue import Action, Concern, ReviewItem, review_queue
from watchkeep.review.spread import Derived, Recipient, Spread, memory_kinds, spread_of

_SETTLERS = {
    "confirm": settling.confirm,
    "retract": settling.retract,
    "keep": settling.keep,
    "keep-all": settling.keep_all,
}


class Settled(Written):
    changes: dict[str, str]
    """By record id, what became of it: confirmed, retracted, replaced, ended, restored, stated, explained and so on."""
    spread: Spread | None = None
    """After a retraction: what rests on the record, and who was told it."""


class Promotion(Written):
    authors: int | None
    """How many independent authors must agree. None when the policy is off."""
    promoted: list[str]


class CurrentPolicy(Answer):
    authors: int | None
    """How many independent authors must agree. None when the policy is off."""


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
    if not target.policy.takes_verdicts:
        raise InvalidInput(f"{target.id} is a record of the kind {target.kind}, which takes no verdict")
    writer = tx.stamping(source="feedback")
    record = writer.annotate(target, verdict, reason)
    # A restored candidate that had been confirmed is applied again.
    follow_verdict(writer, target, (tx.standing(target).verdict or verdict) if verdict == "restored" else verdict)
    return Annotation(id=record.id, target=target.id, verdict=verdict, reason=record.text)


@write(command='annotate r7k2m9qx disputed --reason "the limit is 80 now"')
def annotate(
    tx: Writer,
    record: Name,
    verdict: Literal["confirmed", "disputed", "retracted", "restored"],
    *,
    reason: Text | None = None,
    seen: int | None = None,
) -> Annotation:
    """Give a verdict on a record. The record itself never changes, and `known_at` still shows it as it was.

    `confirmed` promotes or revalidates it, `disputed` marks it and ranks it lower, and `retracted` takes it out of
    answers. `restored` undoes a retraction, and vouches for nothing. An agent can dispute anything that it sees, and
    retract only its own observations.

    It is a Conflict to overturn a verdict that the caller has not seen.

    Args:
        seen: The log's position when the caller looked.
    """
    target = tx.record(record)
    if verdict == "retracted" and not tx.confirmed and tx.names.text(target.author) != tx.reader.name:
        raise Forbidden(f"{tx.reader.name} did not write {target.id} and cannot retract it; dispute it instead")
    if verdict == "restored" and not tx.confirmed:
        raise Forbidden(f"{tx.reader.name} cannot restore {target.id}; an operator can")
    if verdict == "restored" and tx.standing(target).verdict != "retracted":
        raise Conflict(f"{target.id} is not retracted, so there is nothing to restore")
    # A dispute of a live record undoes nothing.
    if verdict != "disputed" or not tx.standing(target).live:
        require_current(tx, target, seen, verdict)
    annotation = judge(tx, target, verdict, reason)
    if verdict in ("confirmed", "restored"):
        return annotation
    spread = spread_of(tx, target)
    return annotation.model_copy(update={"derived": spread.derived, "told": spread.told if tx.confirmed else []})


@write(OPERATORS, command='quarantine triage-bot --since 2026-03-01 --reason "its parser was broken"')
def quarantine(tx: Writer, producer: Name, *, since: When, until: When | None = None, reason: Text) -> Quarantine:
    """Dispute every memory that was recorded from `since` and before `until` by a faulty producer.

    Args:
        producer: An author, an import's origin, or a `tool:` entity that the memories are about.
    """
    start, end = micros(since), micros_or(until, tx.at + 1)
    if end <= start:
        raise InvalidInput("until must be after since")
    tool = tx.names.number("entity", producer) if producer.startswith("tool:") else None
    numbers = {tx.names.number("author", producer), tx.names.number("origin", producer), tool} - {None}
    produced = []
    for record in tx.scan(kinds_where(lambda policy: policy.claim), newest_first=True):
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
    if (payload_type := getattr(holder, "payload_type", None)) is None:
        raise NotFound(f"{record} has no payload")
    if PAYLOAD in holder.dropped:
        return RawOutput(id=record, state=holder.dropped[PAYLOAD])
    body = view.payload(holder) or b""
    if payload_type == "text":
        return RawOutput(id=record, state="kept", text=body.decode())
    return RawOutput(id=record, state="kept", base64=b64encode(body).decode())


@listing(OPERATORS, command="review --kind conflict", flags=["kind"], command_limit=20)
def review(view: View, kind: Concern | None = None, *, about: Names = ()) -> Iterable[ReviewItem]:
    """What needs a person's judgement, most used first. Pass each item's id to `settle`.

    Args:
        kind: Only items of this kind.
    """
    for item in review_queue(view, [kind] if kind else (), resolve_all(view, about)):
        Shown.of(view).add(view, [record.id for record in item.records])
        yield item


@write(OPERATORS, command="settle r7k2m9qx keep\nsettle r7k2m9qx explain --entity db:orders --fault missing_index")
def settle(
    tx: Writer,
    record: Name,
    action: Action,
    *,
    reason: Text | None = None,
    entity: Name | None = None,
    fault: Name | None = None,
    fix: Text | None = None,
    seen: int | None = None,
) -> Settled:
    """Settle an item of the review queue in one step.

    `confirm` promotes or revalidates a record, and `retract` takes it out of answers. `keep` makes it win over the
    facts that it conflicts with, or its near copies; `keep-all` says that near copies are different things.
    `explain` gives an incident the `entity` and `fault` of its cause, and a `fix`. `assign` ties a message to the
    `entity` that it meant, among namesakes. Confirming a candidate applies it, and retracting it undoes that.

    It is a Conflict if someone has judged the record since the caller reviewed it.

    Args:
        entity: For explain: where the trouble lay. For assign: who was meant.
        fault: For explain: what kind it was, such as missing_index.
        fix: For explain: what ended it.
        seen: The log's position at that review.
    """
    if action == "explain":
        if not (entity or fault):
            raise InvalidInput("explain needs the cause's entity, its fault or both")
        incident = tx.get(EpisodeRecord, record)
        require_current(tx, incident, seen, "confirmed")
        try:
            explain_episode(tx, incident, Explanation(Cause(entity=entity, fault=fault), fix))
        except Conflict as error:
            finding = tx.record(load_episode(tx, incident).findings[-1])
            raise Conflict(f"{deed(tx, incident, 'explained', finding.position)}: {error}") from None
        return Settled(changes={incident.id: "explained"})
    if action == "assign":
        if not entity or fault or fix:
            raise InvalidInput("assign needs the entity that was meant, and nothing else")
        note = tx.get(NoteRecord, record)
        if not tx.standing(note).live:
            raise Conflict(f"{last_verdict(tx, note)}, so there is nothing to settle")
        return Settled(changes=assign(tx, note, entity))
    if entity or fault or fix:
        raise InvalidInput("entity, fault and fix go with the action explain")
    kinds = {"keep": [NoteRecord.kind, FactRecord.kind], "keep-all": [NoteRecord.kind]}.get(action, memory_kinds())
    target = tx.record(record, *kinds)
    if tx.standing(target).verdict == "replaced":
        raise Conflict(f"{last_verdict(tx, target)}, so there is nothing to settle")
    before = tx.shifted()
    require_current(before, target, seen)
    changes = _SETTLERS[action](tx.stamping(source="feedback"), target, reason)
    require_known(before, before.records(position_of(changed) or 0 for changed in changes).values(), target, seen)
    return Settled(changes=changes, spread=stamped(tx, spread_of(tx, target)) if action == "retract" else None)


@read(OPERATORS, command="spread r7k2m9qx")
def spread(view: View, record: Name) -> Spread:
    """The memories that derive from a record, and the agents that were told it or them."""
    return spread_of(view, view.record(record))


@read(OPERATORS, command="promotion get")
def get_policy(view: View) -> CurrentPolicy:
    """How many independent authors must agree for an observation to be promoted without a person."""
    policy = POLICY.get(view)
    return CurrentPolicy(authors=policy.authors if policy else None)


@write(ADMINS)
def set_policy(tx: Writer, authors: Annotated[int, Field(ge=2, le=100)] | None) -> Promotion:
    """Promote what this many independent authors agree on, now and from the background loop. None turns it off."""
    POLICY.put(tx, None if authors is None else PromotionPolicy(authors=authors))
    return _promote(tx)


@write(ADMINS, command="promotion run")
def run_policy(tx: Writer) -> Promotion:
    """Apply the policy now. A server and `watch run --every` do so every minute."""
    return _promote(tx)


def _promote(tx: Writer) -> Promotion:
    policy = POLICY.get(tx)
    return Promotion(authors=policy.authors if policy else None, promoted=[r.id for r in promote_agreed(tx)])


def promote_in_background(session: Session) -> None:
    """Other writers wait only while what was found is checked again and promoted."""
    with session.read() as view:
        due = [record.position for record, _ in agreed(view)]
    if due:
        with session.write() as tx:
            promote_agreed(tx, due)


class PromotionCalls(Calls[CallStyle]):
    """Promote what enough independent authors agree on."""

    get = get_policy
    set = set_policy
    run = run_policy


class ReviewCalls(Calls[CallStyle]):
    annotate = annotate
    quarantine = quarantine
    payload = payload
    review = review
    settle = settle
    spread = spread
    promotion: Group[PromotionCalls[CallStyle]] = Group(PromotionCalls)
