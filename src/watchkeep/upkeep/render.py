"""Erasures, holds, retention, history and the store's status as text."""

from collections.abc import Iterator

from watchkeep.core.render import Block, Fields, Heading, Table, render, row
from watchkeep.core.text import clip, plural
from watchkeep.core.time import SECOND, show_duration
from watchkeep.upkeep.api import Expiry, LogSnapshot, Readmitted
from watchkeep.upkeep.erasing import Erasure
from watchkeep.upkeep.history import HistoryEntry, Why
from watchkeep.upkeep.holds import Hold
from watchkeep.upkeep.mirror import MirrorStatus
from watchkeep.upkeep.retention import RetentionRule
from watchkeep.upkeep.status import StoreStatus


@render.register
def erased_records(erasure: Erasure) -> Iterator[Block]:
    if erasure.erased:
        count = plural(len(erasure.erased), "record")
        yield f"Erased from {count}, as {erasure.id} records:" if erasure.id else f"Would erase from {count}:"
    yield Table(map(dict, erasure.erased), "Nothing of it is left to erase.")
    if erasure.kept:
        yield "\nThese stay. Read them with `watchkeep why ID`, and erase any that should go too:"
        yield Table(map(dict, erasure.kept))


@render.register
def readmitted(result: Readmitted) -> Iterator[Block]:
    yield "Imports and alerts may bring it in again."


@render.register
def changed_hold(hold: Hold) -> Iterator[Block]:
    yield f"{hold.target} is on hold ({hold.id})." if hold.held else f"{hold.target} is no longer on hold."


@row(Hold, empty="No legal holds. Place one with `watchkeep hold TARGET --reason TEXT`.")
def hold_row(hold: Hold) -> Fields:
    return {"target": hold.target, "since": hold.recorded_at, "by": hold.author, "reason": hold.reason}


@render.register
def saved_rule(rule: RetentionRule) -> Iterator[Block]:
    source = f" from the source {rule.source}" if rule.source else ""
    yield f"{rule.category.capitalize()}{source} are kept {_period(rule)}."


@row(RetentionRule, empty="")
def rule_row(rule: RetentionRule) -> Fields:
    return {"category": rule.category, "source": rule.source, "kept": _period(rule)}


def _period(rule: RetentionRule) -> str:
    return "forever" if rule.keep is None else f"for {show_duration(rule.keep.total_seconds() * SECOND)}"


@render.register
def expired_records(expiry: Expiry) -> Iterator[Block]:
    for category, count in expiry.expired.items():
        yield f"{'Would expire' if expiry.dry_run else 'Expired'} {category}: {plural(count, 'record')}."
    if expiry.held:
        yield f"Legal holds spared {plural(expiry.held, 'record')}."
    elif not expiry.expired:
        yield "Nothing is past its time."


@row(HistoryEntry, empty="Nothing is recorded about it. Add a note with `watchkeep remember`.")
def entry_row(entry: HistoryEntry) -> Fields:
    return {
        "id": entry.id,
        "recorded": entry.recorded_at,
        "kind": entry.kind,
        "status": entry.status,
        "author": entry.author,
        "text": clip(entry.text, 300),
    }


@render.register
def provenance(found: Why) -> Iterator[Block]:
    entry = found.record
    place = ":".join(str(step) for step in (entry.file, entry.line) if step)
    yield {**entry_row(entry), "source": entry.source, "about": entry.about, "origin": entry.origin, "file": place}
    for title, steps in ("It came from", found.sources), ("From it came", found.derived):
        yield f"\n{title}:" if steps else f"\n{title}: no other record."
        yield Table([{**entry_row(step), "through": step.through if step.hops > 1 else None} for step in steps])


@render.register
def store_status(found: StoreStatus) -> Iterator[Block]:
    yield {
        "store": f"{found.store} (format {found.format})",
        "log": f"{plural(found.position, 'record')}, signed up to {found.signed:,}",
        "last write": found.last_write,
        "key": found.key,
        "records": [f"{count:,} {kind}" for kind, count in found.records.items()],
        "legal holds": found.holds or None,
        "background": found.chores or "no loop is running; start `watchkeep serve` or `watchkeep watch run --every 1m`",
    }
    for title, figures in found.sections.items():
        yield Heading(f"\n{title}")
        yield {name.replace("_", " "): value for name, value in figures.items()}


@render.register
def log_snapshot(log: LogSnapshot) -> Iterator[Block]:
    records = plural(log.size, "record")
    if log.action == "rebuilt":
        yield f"Rebuilt the indexes from {records}."
    else:
        yield f"{log.action.capitalize()} {records}, with the root {log.root}"


@render.register
def mirror_status(status: MirrorStatus) -> Iterator[Block]:
    outbox = f"{plural(len(status.waiting), 'write')} waiting, {len(status.refused)} refused"
    outbox += " and now discarded" if status.discarded else ""
    yield {"position": status.position or "no copy", "synced": status.synced_at, "outbox": outbox}
    yield Table(
        {
            "queued": write.queued_at,
            "operation": write.operation,
            "text": write.arguments.get("text") or write.arguments.get("summary"),
            "refusal": write.refusal,
        }
        for write in (*status.waiting, *status.refused)
    )
