"""The operations that erase, expire, rebuild, copy and export, and the list of all of upkeep's."""

import os
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from watchkeep.briefs.profiles import DEFINED
from watchkeep.core import erased, lookups, schema, signing
from watchkeep.core.errors import Conflict, Forbidden, InvalidInput, NotFound, Unavailable
from watchkeep.core.ids import record_id
from watchkeep.core.inputs import Name, Text, parse_duration
from watchkeep.core.kinds import CallRecord
from watchkeep.core.operations import Calls, CallStyle, Group, listing, task, write
from watchkeep.core.principals import ADMINS, OPERATORS, Source
from watchkeep.core.proof.signed_notes import to_base64
from watchkeep.core.records import Category
from watchkeep.core.results import Model, Written
from watchkeep.core.schema import Progress
from watchkeep.core.session import Session
from watchkeep.core.settings import Setting
from watchkeep.core.signing import origin_of
from watchkeep.core.store import Store, open_database
from watchkeep.core.text import plural
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.graph.entities import find
from watchkeep.importers.files import check_path
from watchkeep.importers.rules import RULES
from watchkeep.notes.users import is_user
from watchkeep.upkeep import retention
from watchkeep.upkeep.erasure import ErasurePlan, scrub
from watchkeep.upkeep.history import find_target, history, why
from watchkeep.upkeep.holds import held_among, hold, holds, release
from watchkeep.upkeep.retention import Keep, RetentionRule, clock_warnings
from watchkeep.upkeep.status import status
from watchkeep.upkeep.transfer import Manifest, copy_store, export_store, read_manifest

_UNSCRUBBED = "no read returns the erased text, but the files may hold it until `retention run` succeeds"
# Each value of these holds many rules, of which an erasure takes only those that name what it erases.
_RULE_LISTS: tuple[Setting[Any], ...] = (RULES, DEFINED)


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


class Readmitted(Written):
    pass


class Expiry(Written):
    expired: dict[Category, int]
    """How many records lost parts, or would."""
    held: int
    """How many a legal hold spared."""
    dry_run: bool = False
    degraded: list[str] = []


class LogSnapshot(Model):
    """A log as it was copied, exported or rebuilt from."""

    action: Literal["rebuilt", "copied", "exported"]
    origin: str
    size: int
    root: str


@task(ADMINS, within_domains=True, command='erase person:dana --reason "request 2026-114" --dry-run')
def erase(
    session: Session, target: Name, *, reason: Text, dry_run: bool = False, with_derived: bool = False
) -> Erasure:
    """Erase a record, or an entity with all that is about it, and every copy: in bundles, quotations and indexes.

    It cannot be undone. The log still verifies.

    Args:
        target: A record's id, or an entity's id or name. A user's key-value items go too.
        dry_run: List what would go, and change nothing.
        with_derived: Also erase its other versions and all that derives from it, even where they do not repeat it.
    """
    if dry_run:
        with session.read() as view:
            return _describe(view, _plan(view, target, with_derived))

    def drop(tx: Writer) -> Erasure:
        plan = _plan(tx, target, with_derived)
        erasure = _describe(tx, plan)
        if set(lookups.kinds_at(tx.db, plan.parts).values()) <= {CallRecord.kind}:
            return erasure
        rest = [(setting, *kept) for setting in _RULE_LISTS for kept in plan.unrelated_rules(setting)]
        dropped = tx.drop(plan.parts, "erased", plan.without_erased_text(reason))
        for setting, key, value in rest:
            setting.put(tx, value, key)
        erased.bar(tx, plan.barred)
        return erasure.model_copy(update={"id": dropped.id})

    erasure, store = session.write_once(Erasure, drop), session.store
    remains = [store.database.remains] if store.database.remains else []
    if store.writing:
        store.writing.afterwards.setdefault(scrub, lambda: _clear_after_batch(store))
    else:
        try:
            _clear_files(store)
        except Unavailable as error:
            remains.insert(0, f"{_UNSCRUBBED}: {error}")
    return erasure.model_copy(update={"degraded": remains})


def _clear_files(store: Store) -> None:
    scrub(store)
    store.database.vacuum()


def _clear_after_batch(store: Store) -> None:
    try:
        _clear_files(store)
    except Unavailable as error:
        # Any other error from a batch means that it was undone.
        raise Unavailable(f"the batch is committed; {_UNSCRUBBED}: {error}") from error


@write(ADMINS, command="readmit person:dana")
def readmit(tx: Writer, text: Text) -> Readmitted:
    """Let imports and alerts bring in an erased id, alias or text again. What was erased stays erased."""
    if not erased.readmit(tx, text):
        raise NotFound("that is not the id, the alias or the whole text of anything that erasure keeps out")
    return Readmitted()


def _plan(view: View, target: str, with_derived: bool) -> ErasurePlan:
    everything = view.shifted(reader=replace(view.reader, domains=None))
    is_new_user = is_user(target) and not find(view, target)
    plan = ErasurePlan(everything, target if is_new_user else find_target(view, target), with_derived=with_derived)
    # Names and the results kept for retries are hidden from an admin of some domains, even when they are its own.
    reached = (record for record in everything.stream(sorted(plan.parts)) if record.policy.readers != "store")
    if view.restricted and not all(map(view.sees_record, reached)):
        raise Forbidden(f"erasing {target} reaches beyond the domains of {view.reader.name}; ask an admin of them all")
    for position, placed in held_among(everything, plan.parts).items():
        named = f"the legal hold {placed.id}" if view.sees_record(placed) else "a legal hold"
        raise Conflict(f"{named} covers {record_id(position)}, which this would erase; release it first")
    return plan


def _describe(view: View, plan: ErasurePlan) -> Erasure:
    kept = plan.kept
    # The results kept for idempotent retries go too, but they are no records of the user's.
    going = (record for record in view.stream(sorted(plan.parts)) if not isinstance(record, CallRecord))
    return Erasure(
        id=None,
        erased=[
            ErasedRecord(id=record.id, kind=record.kind, parts=sorted(plan.parts[record.position])) for record in going
        ],
        kept=[
            KeptRecord(id=record.id, kind=record.kind, why=kept[record.position]) for record in view.stream(list(kept))
        ],
    )


@write(ADMINS, creates_store=True, command="retention set samples 90d\nretention set narratives 26w --source tool")
def set_retention(
    tx: Writer, category: Category, keep: Keep, *, source: Source | None = None, confirm: bool = False
) -> RetentionRule:
    """Say how long a category is kept, counted from when each record was written.

    A rule under which stored records would be dropped at once is a Conflict that counts them, until it is confirmed.

    Args:
        keep: A length of time such as 90d, 6mo or 1y; forever; or default, to remove the rule.
        source: Only for records from this source.
        confirm: Save the rule even though stored records would be dropped.
    """
    due_before = set() if confirm else retention.due_now(tx, category)
    if keep == "default":
        rule = retention.reset_rule(tx, category, source)
    else:
        rule = RetentionRule(category=category, source=source, keep=None if keep == "forever" else parse_duration(keep))
        retention.set_rule(tx, rule)
    if not confirm and (going := retention.due_now(tx, category) - due_before):
        raise Conflict(
            f"this rule would drop {plural(len(going), 'record')} of {category} for good at the next run, so it is"
            " not saved; if you mean that, confirm it (--confirm, or confirm=True)"
        )
    return rule


@listing(OPERATORS, command="retention rules")
def rules(view: View) -> list[RetentionRule]:
    """The retention rules in force."""
    return retention.rules(view)


@task(ADMINS, command="retention run --dry-run")
def run_retention(session: Session, *, dry_run: bool = False, trust_clock: bool = False) -> Expiry:
    """Drop what is past its time. The background loop does this every hour.

    A gap of a year or more in the log may be a wrong clock, so at first it adds to no record's age.

    Args:
        dry_run: Count what would go, and change nothing.
        trust_clock: The gap really passed: count it towards records' ages.
    """
    if not dry_run:
        with session.write() as tx:
            retention.check_clock(tx, trusted=trust_clock)
    expired, held = retention.expire(session, dry_run=dry_run, trust_clock=trust_clock)
    with session.read() as view:
        degraded = [] if trust_clock else clock_warnings(view)
    store = session.store
    if store.writing and expired and not dry_run:
        store.writing.afterwards.setdefault(run_retention, lambda: _empty_wal(store))
    elif not store.writing and not dry_run:
        scrub(store)
        degraded += _empty_wal(store)
    return Expiry(expired=expired, held=held, dry_run=dry_run, degraded=degraded)


def _empty_wal(store: Store) -> list[str]:
    """Every run does this, so one that a long read holds up is made good by the next."""
    try:
        store.database.empty_wal()
    except Unavailable as error:
        return [f"the write-ahead log may hold what has expired until the next run: {error}"]
    return []


class Retention(Calls[CallStyle]):
    """How long each category of record is kept."""

    set = set_retention
    rules = rules
    run = run_retention


@task(ADMINS, local=True, command="rebuild")
def rebuild(session: Session, *, progress: Progress | None = None) -> LogSnapshot:
    """Make every derived table afresh from the log, in one transaction. Vectors are embedded again afterwards.

    `progress` is called now and then with the records done and their total.
    """
    store = _outside_batch(session, "a rebuild")
    with store.database.transaction("write") as db:
        schema.rebuild(db, store.indexes, progress)
        manifest = read_manifest(db)
    store.caches.clear()
    return _snapshot("rebuilt", manifest)


@task(ADMINS, local=True)
def copy(session: Session, target: str | Path, *, progress: Progress | None = None) -> LogSnapshot:
    """Copy a live store to a new SQLite file or PostgreSQL schema, with the same ids and root. The key stays behind."""
    store = _outside_batch(session, "a copy")
    check_path(target)
    signing.latest(store, "cache")
    with closing(open_database(os.fspath(target), create=True)) as database:
        return _snapshot("copied", copy_store(store, database, progress))


@task(ADMINS, local=True, command="export ops.jsonl")
def export(session: Session, path: str | Path, *, progress: Progress | None = None) -> LogSnapshot:
    """Write the whole log to a new file of JSON Lines, which an import restores into a new store."""
    store, path = _outside_batch(session, "an export"), check_path(path).expanduser()
    if path.exists():
        raise Conflict(f"{path} exists already; an export needs a new file")
    signing.latest(store, "cache")
    return _snapshot("exported", export_store(store, path, progress))


def _outside_batch(session: Session, work: str) -> Store:
    if session.store.writing:
        raise InvalidInput(f"{work} cannot be made inside a batch")
    return session.store


def _snapshot(action: Any, manifest: Manifest) -> LogSnapshot:
    return LogSnapshot(
        action=action, origin=origin_of(manifest.identity), size=manifest.size, root=to_base64(manifest.root)
    )


class UpkeepCalls(Calls[CallStyle]):
    history = history
    why = why
    status = status
    erase = erase
    readmit = readmit
    hold = hold
    release = release
    holds = holds
    retention: Group[Retention[CallStyle]] = Group(Retention)
    rebuild = rebuild
    copy = copy
    export = export
