"""The operations that expire, rebuild, copy and export, and the list of all of upkeep's."""

import os
from contextlib import closing
from pathlib import Path
from typing import Any, Literal

from watchkeep.core import erased, signing
from watchkeep.core.errors import Conflict, InvalidInput, NotFound, Unavailable
from watchkeep.core.inputs import Text, parse_duration
from watchkeep.core.operations import Calls, CallStyle, Group, listing, task, write
from watchkeep.core.principals import ADMINS, OPERATORS, Source
from watchkeep.core.proof.signed_notes import to_base64
from watchkeep.core.records import Category
from watchkeep.core.results import Model, Written
from watchkeep.core.schema import Progress
from watchkeep.core.session import Session
from watchkeep.core.signing import origin_of
from watchkeep.core.store import Store, open_database
from watchkeep.core.text import plural
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.importers.files import check_path
from watchkeep.upkeep import queries, retention
from watchkeep.upkeep.erasing import erase, finish_erasures
from watchkeep.upkeep.history import history, why
from watchkeep.upkeep.holds import hold, holds, release
from watchkeep.upkeep.rebuilding import rebuild_store
from watchkeep.upkeep.retention import Keep, RetentionRule, clock_warnings
from watchkeep.upkeep.status import status
from watchkeep.upkeep.transfer import Manifest, copy_store, export_store, read_manifest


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


@write(ADMINS, command="readmit person:dana")
def readmit(tx: Writer, text: Text) -> Readmitted:
    """Let imports and alerts bring in an erased id, alias or text again. What was erased stays erased."""
    if not erased.readmit(tx, text):
        raise NotFound("that is not the id, the alias or the whole text of anything that erasure keeps out")
    return Readmitted()


@task(ADMINS, creates_store=True, command="retention set samples 90d\nretention set narratives 26w --source tool")
def set_retention(
    session: Session, category: Category, keep: Keep, *, source: Source | None = None, confirm: bool = False
) -> RetentionRule:
    """Say how long a category is kept, counted from when each record was written.

    A rule under which stored records would be dropped at once is a Conflict that counts them, until it is confirmed.

    Args:
        keep: A length of time such as 90d, 6mo or 1y; forever; or default, to remove the rule.
        source: Only for records from this source.
        confirm: Save the rule even though stored records would be dropped.
    """
    period = None if keep in ("forever", "default") else parse_duration(keep)
    rule = None if keep == "default" else RetentionRule(category=category, source=source, keep=period)
    with session.read() as view:
        going = 0 if confirm else retention.newly_due(view, category, source, rule)

    def save(tx: Writer) -> RetentionRule:
        if going:
            raise Conflict(
                f"this rule would drop {plural(going, 'record')} of {category} for good at the next run, so it is"
                " not saved; if you mean that, confirm it (--confirm, or confirm=True)"
            )
        return retention.set_rule(tx, category, source, rule)

    return session.write_once(RetentionRule, save)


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
        degraded += finish_erasures(session) + _empty_wal(store)
        queries.fill_filters(store)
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
    """Make every derived table afresh from the log, while others go on writing. Vectors are embedded again afterwards.

    `progress` is called now and then with the records done and their total.
    """
    store = _outside_batch(session, "a rebuild")
    rebuild_store(session, progress)
    store.caches.clear()
    queries.fill_filters(store)
    with store.database.transaction("read") as db:
        manifest = read_manifest(db)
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
