"""The results of runs, tests, freshness checks and assertions."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, count
from typing import Literal

from watchkeep.core.backends.database import Connection, Table
from watchkeep.core.index import Index
from watchkeep.core.records import Record
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.feeds.samples import EARLIEST

CheckStatus = Literal["pass", "warn", "fail", "error", "skipped", "unchecked"]
CheckKind = Literal["run", "test", "freshness"]

_NEVER = 2**62


@dataclass(frozen=True, slots=True)
class Check:
    """One result. No two checks of an entity share a name. `run` is the sender's id for the run that gave it."""

    record: Record
    entity: int
    name: str
    kind: CheckKind
    status: CheckStatus
    time: int
    message: str | None
    run: str | None
    key: str | None = None
    """What its sender knows the check by. Format 1 stored none."""


class CheckIndex(Index):
    """The results of one check form a thread, numbered by its first record. Dropping the latest revives no other."""

    kinds = ("check",)
    tables = (
        Table(
            "checks",
            "thread INTEGER, time INTEGER, position INTEGER, entity INTEGER, name TEXT, run TEXT",
            key="thread, time, position",
            indexes=("entity, name, run", "entity, time"),
        ),
        Table(
            "check_threads",
            "entity INTEGER, thread INTEGER, time INTEGER, position INTEGER, name TEXT, sender_key TEXT",
            key="entity, thread",
            indexes=("entity, name", "sender_key, entity"),
        ),
    )

    def apply(self, db: Connection, record: Record) -> None:
        entity, time, check = record.about[0], record.data["time"], record.json("check", {})
        thread = record.data.get("thread", record.position)
        db.insert("checks", (thread, time, record.position, entity, check.get("name"), check.get("run")))
        # Once a clock that was set ahead has been put right, the results that it dated outrank no others.
        believable = record.written_at if record.written_at < record.recorded_at else _NEVER
        db.query(
            "INSERT INTO check_threads VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (entity, thread) DO UPDATE SET"
            " time = excluded.time, position = excluded.position, name = excluded.name,"
            " sender_key = excluded.sender_key WHERE excluded.time >= check_threads.time OR check_threads.time > ?",
            *(entity, thread, time, record.position, check.get("name"), check.get("key"), believable),
        )

    def forget(self, db: Connection, before: Record, after: Record) -> None:
        if "check" in after.dropped:
            thread = after.data.get("thread", after.position)
            db.query(
                "UPDATE checks SET name = NULL, run = NULL WHERE thread = ? AND time = ? AND position = ?",
                *(thread, after.data["time"], after.position),
            )
            db.query(
                "UPDATE check_threads SET name = NULL, sender_key = NULL"
                " WHERE entity = ? AND thread = ? AND position = ?",
                *(after.about[0], thread, after.position),
            )


def record_check(
    tx: Writer,
    entity: int,
    name: str,
    status: CheckStatus,
    time: int,
    *,
    kind: CheckKind = "test",
    message: str | None = None,
    run: str | None = None,
    key: str | None = None,
    explains: bool = False,
) -> Record | None:
    """Store a result. None for a repeat: the same status from the same run or, with no run, at the same time.

    A result supersedes those with its `key`, which is by default its name. With `explains`, it is no repeat if it
    brings the first message.
    """
    name, run, key = tx.mask([name, run, key or name])
    thread, name = _thread_for(tx, entity, name, key)
    if thread is not None:
        if run is None:
            earlier = tx.db.column("SELECT position FROM checks WHERE thread = ? AND time = ?", thread, time)
        else:
            earlier = tx.db.column(
                "SELECT position FROM checks WHERE entity = ? AND name = ? AND run = ?", entity, name, run
            )
        same = [one for one in tx.stream(earlier) if one.data["status"] == status and "ended" not in one.data]
        if same and not (explains and message and all("text" not in {*one.parts, *one.dropped} for one in same)):
            return None
    return tx.stamping(source="monitor").append_untyped(
        "check",
        {"check": {"name": name, "run": run, "key": key}, "text": message or None},
        data={"time": time, "kind": kind, "status": status, "thread": thread},
        about=[entity],
    )


def _thread_for(tx: Writer, entity: int, name: str, key: str) -> tuple[int | None, str]:
    """The thread that a result continues, if any, and the name that the check goes by."""
    sql = "SELECT thread, name FROM check_threads WHERE sender_key = ? AND entity = ?"
    for thread, own in tx.db.query(sql, key, entity):
        return thread, own
    # Where another check has the name, the end of the key tells them apart: "freshness (monitor orders)".
    detail = key.rpartition(".")[2] if key.startswith("check:") else key
    names = chain([name], [f"{name} ({detail})"] if key != name else [], (f"{name} ({n})" for n in count(2)))
    sql = "SELECT thread, position FROM check_threads WHERE entity = ? AND name = ?"
    while holders := tx.db.query(sql, entity, free := next(names)):
        thread, position = holders[0]
        if (holder := tx.records([position]).get(position)) and _gives_way(tx, holder, keyed=key != name):
            return thread, free
    return None, free


def _gives_way(tx: Writer, latest: Record, *, keyed: bool) -> bool:
    """Whether a new key takes over this check: it has ended, or format 1 stored it for the same kind of sender."""
    if "key" in latest.json("check"):
        return "ended" in latest.data
    # An import's results have an origin, and a monitor's have none.
    return not keyed or (latest.origin is None) == (tx.origin is None)


def end_check(tx: Writer, check: Check, time: int) -> None:
    """It will not be run again, so its last result no longer stands. Its history stays."""
    thread = check.record.data.get("thread", check.record.position)
    tx.stamping(source="monitor").append_untyped(
        "check",
        {"check": {"name": check.name, "run": None, "key": check.key or check.name}},
        data={
            "time": max(time, check.time),
            "kind": check.kind,
            "status": "unchecked",
            "thread": thread,
            "ended": True,
        },
        about=[check.entity],
    )


def checks_with_key(tx: Writer, key: str) -> list[Check]:
    """The latest result under this key, on each entity where it has not ended."""
    sql = "SELECT position FROM check_threads WHERE sender_key = ? ORDER BY position"
    return list(_live(tx, tx.stream(tx.db.column(sql, tx.mask(key)))))


def read_checks(view: View, entities: Collection[int], *, since: int = EARLIEST) -> list[Check]:
    """Every result for these entities from `since` up to the view's time, oldest first."""
    sql = "SELECT position FROM checks WHERE entity IN ? AND time >= ? AND time <= ? ORDER BY time, position"
    return list(_live(view, view.stream(view.db.column(sql, list(entities), since, view.at))))


def latest_checks(view: View, entities: Collection[int] | None = None) -> list[Check]:
    """The latest result of each check on these entities, or on all. The cost does not grow with their history."""
    sql = "SELECT thread, time, position FROM check_threads"
    heads = view.db.query(sql) if entities is None else view.db.query(f"{sql} WHERE entity IN ?", list(entities))
    standings = view.standings(position for _, _, position in heads)
    positions = [
        position if position <= view.position and time <= view.at and standings[position].live else _head(view, thread)
        for thread, time, position in heads
    ]
    return list(_live(view, view.stream(sorted(filter(None, positions)))))


def _head(view: View, thread: int) -> int | None:
    sql = (
        "SELECT position FROM checks WHERE thread = ? AND time <= ? AND position <= ? ORDER BY time DESC, position DESC"
    )
    positions = view.db.column(sql, thread, view.at, view.position)
    return next((position for position in positions if view.standings([position])[position].live), None)


def _live(view: View, records: Iterable[Record]) -> Iterator[Check]:
    kept = [record for record in records if "check" in record.parts and "ended" not in record.data]
    standings = view.standings(record.position for record in kept)
    for record in kept:
        if standings[record.position].live:
            check, data = record.json("check"), record.data
            yield Check(
                record,
                record.about[0],
                check["name"],
                data["kind"],
                data["status"],
                data["time"],
                record.text,
                check["run"],
                check.get("key"),
            )
