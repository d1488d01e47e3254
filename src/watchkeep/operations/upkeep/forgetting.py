"""Erasure, retention and legal holds."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import datetime
from typing import Literal

from watchkeep.maintenance import retention
from watchkeep.maintenance.erasure import ErasurePlan, scrub
from watchkeep.maintenance.holds import held_among, record_hold, standing_holds
from watchkeep.maintenance.retention import Category, RetentionRule
from watchkeep.maintenance.targets import find_target, is_entity
from watchkeep.model.errors import Conflict, NotFound, Unavailable
from watchkeep.model.ids import record_id
from watchkeep.model.inputs import Duration, Name, Text, parse_duration
from watchkeep.model.principals import ADMINS, OPERATORS, Source
from watchkeep.model.records import Record
from watchkeep.model.results import Model, Written
from watchkeep.model.time import moment
from watchkeep.operations.base import Calls, listing, task, write
from watchkeep.store.session import Session
from watchkeep.store.store import Store
from watchkeep.store.view import View
from watchkeep.store.writer import Writer

_UNSCRUBBED = "no read returns the erased text, but the files may hold it until `retention run` succeeds"


class ErasedRecord(Model):
    id: str
    kind: str
    parts: list[str]


class KeptRecord(Model):
    id: str
    kind: str
    why: str


class Erasure(Written):
    id: str | None
    """The drop that records it. None after a dry run, or when nothing was left to erase."""
    erased: list[ErasedRecord]
    kept: list[KeptRecord]
    """Records that stay but may say the same in other words. Read them, and erase those that do."""
    degraded: list[str] = []


class Hold(Written):
    id: str
    target: str
    reason: str
    author: str
    recorded_at: datetime


class Expiry(Written):
    expired: dict[Category, int]
    """How many records lost parts, or would."""
    held: int
    """How many a legal hold spared."""


@task(ADMINS)
def erase(
    session: Session, target: Name, *, reason: Text, dry_run: bool = False, with_derived: bool = False
) -> Erasure:
    """Erase a record, or an entity with all that is about it, and every copy: in bundles, quotations and indexes.

    The log still verifies. `dry_run` lists what would go. `with_derived` also takes the other versions of what is
    erased and all that was derived from it, which otherwise go only if they repeat its text.
    """
    if dry_run:
        with session.read() as view:
            return _describe(view, _plan(view, target, with_derived))

    def drop(tx: Writer) -> Erasure:
        plan = _plan(tx, target, with_derived)
        erasure = _describe(tx, plan)
        if not tx.db.value("SELECT 1 FROM records WHERE position IN ? AND kind != 'call'", list(plan.parts)):
            return erasure
        return erasure.model_copy(update={"id": tx.drop(plan.parts, "erased", plan.without_erased_text(reason)).id})

    erasure, store = session.write_once(Erasure, drop), session.store
    if store.writing:
        store.writing.afterwards.setdefault(scrub, lambda: _scrub_after_batch(store))
        return erasure
    try:
        scrub(store)
    except Unavailable as error:
        return erasure.model_copy(update={"degraded": [f"{_UNSCRUBBED}: {error}"]})
    return erasure


def _scrub_after_batch(store: Store) -> None:
    try:
        scrub(store)
    except Unavailable as error:
        # Any other error from a batch means that it was undone.
        raise Unavailable(f"the batch is committed; {_UNSCRUBBED}: {error}") from error


def _plan(view: View, target: str, with_derived: bool) -> ErasurePlan:
    everything = view.shifted(reader=replace(view.reader, domains=None))
    plan = ErasurePlan(everything, find_target(view, target), with_derived=with_derived)
    for position, hold in held_among(everything, plan.parts).items():
        raise Conflict(
            f"the legal hold {hold.id} covers {record_id(position)}, which this would erase; release it first"
        )
    return plan


def _describe(view: View, plan: ErasurePlan) -> Erasure:
    kept = plan.kept
    # The results kept for idempotent retries go too, but they are no records of the user's.
    going = (record for record in view.stream(sorted(plan.parts)) if record.kind != "call")
    return Erasure(
        id=None,
        erased=[
            ErasedRecord(id=record.id, kind=record.kind, parts=sorted(plan.parts[record.position])) for record in going
        ],
        kept=[
            KeptRecord(id=record.id, kind=record.kind, why=kept[record.position]) for record in view.stream(list(kept))
        ],
    )


@write(ADMINS)
def hold(tx: Writer, target: Name, *, reason: Text) -> Hold:
    """Place a legal hold on a record, or on an entity and all that is about it. It stops retention and erasure."""
    held = find_target(tx, target)
    return _hold(tx, standing_holds(tx).get(held.position) or record_hold(tx, held, reason, held=True), held)


@write(ADMINS)
def release(tx: Writer, target: Name, *, reason: Text) -> Hold:
    """Release the legal hold on a record or an entity."""
    held = find_target(tx, target)
    if held.position not in standing_holds(tx):
        raise NotFound(f"there is no legal hold on {target}; `watchkeep holds` lists them")
    return _hold(tx, record_hold(tx, held, reason, held=False), held)


@listing(ADMINS)
def holds(view: View) -> Iterator[Hold]:
    """The legal holds that stand."""
    standing = {target: placed for target, placed in standing_holds(view).items() if view.sees_record(placed)}
    targets: Mapping[int, Record] = view.shifted(reader=replace(view.reader, domains=None)).records(standing)
    return (_hold(view, placed, targets[target]) for target, placed in standing.items())


def _hold(view: View, record: Record, target: Record) -> Hold:
    return Hold(
        id=record.id,
        target=target.shown() if is_entity(target) else target.id,
        reason=record.shown(),
        author=view.names.text(record.author),
        recorded_at=moment(record.recorded_at),
    )


@task(ADMINS)
def set_retention(
    session: Session,
    category: Category,
    keep: Duration | Literal["forever", "default"],
    *,
    source: Source | None = None,
) -> RetentionRule:
    """Say how long a category is kept from when it was recorded: "90d", "forever", or "default" to remove the rule."""
    session.require_every_domain("a retention rule")

    def put(tx: Writer) -> RetentionRule:
        if keep == "default":
            return retention.reset_rule(tx, category, source)
        rule = RetentionRule(category=category, source=source, keep=None if keep == "forever" else parse_duration(keep))
        retention.set_rule(tx, rule)
        return rule

    return session.write_once(RetentionRule, put)


@listing(OPERATORS)
def rules(view: View) -> list[RetentionRule]:
    """The retention rules in force."""
    return retention.rules(view)


@task(ADMINS)
def run_retention(session: Session, *, dry_run: bool = False) -> Expiry:
    """Drop what is past its time. The background loop does this every hour."""
    session.require_every_domain("retention")
    expired, held = retention.expire(session, dry_run=dry_run)
    if not dry_run and not session.store.writing:
        scrub(session.store)
    return Expiry(expired=expired, held=held)


class Retention(Calls):
    """How long each category of record is kept."""

    set = set_retention
    rules = rules
    run = run_retention
