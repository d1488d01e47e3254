"""The results of runs, tests, freshness checks and assertions."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from watchkeep.feeds.samples import EARLIEST
from watchkeep.model.records import Record
from watchkeep.store.database import Connection, Table
from watchkeep.store.index import Index
from watchkeep.store.view import View
from watchkeep.store.writer import Writer

CheckStatus = Literal["pass", "warn", "fail", "error", "skipped", "unchecked"]
CheckKind = Literal["run", "test", "freshness"]


@dataclass(frozen=True, slots=True)
class Check:
    """One result. A check is known by its entity and name; `run` is the sender's id for the run that gave it."""

    record: Record
    entity: int
    name: str
    kind: CheckKind
    status: CheckStatus
    time: int
    message: str | None
    run: str | None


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
        Table("check_threads", "entity INTEGER, thread INTEGER, time INTEGER, position INTEGER", key="entity, thread"),
    )

    def apply(self, db: Connection, record: Record) -> None:
        entity, time, check = record.about[0], record.data["time"], record.json("check", {})
        thread = record.data.get("thread", record.position)
        db.insert("checks", (thread, time, record.position, entity, check.get("name"), check.get("run")))
        db.query(
            "INSERT INTO check_threads VALUES (?, ?, ?, ?) ON CONFLICT (entity, thread) DO UPDATE"
            " SET time = excluded.time, position = excluded.position WHERE excluded.time >= check_threads.time",
            *(entity, thread, time, record.position),
        )

    def forget(self, db: Connection, before: Record, after: Record) -> None:
        if "check" in after.dropped:
            db.query(
                "UPDATE checks SET name = NULL, run = NULL WHERE thread = ? AND time = ? AND position = ?",
                *(after.data.get("thread", after.position), after.data["time"], after.position),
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
) -> Record | None:
    """Store a result. None for a repeat: the same status from the same run or, with no run, at the same time."""
    name, run = tx.mask([name, run])
    thread = tx.db.value("SELECT thread FROM checks WHERE entity = ? AND name = ? LIMIT 1", entity, name)
    if thread is not None:
        if run is None:
            earlier = tx.db.column("SELECT position FROM checks WHERE thread = ? AND time = ?", thread, time)
        else:
            earlier = tx.db.column(
                "SELECT position FROM checks WHERE entity = ? AND name = ? AND run = ?", entity, name, run
            )
        if any(record.data["status"] == status for record in tx.stream(earlier)):
            return None
    return tx.stamping(source="monitor").append(
        "check",
        {"check": {"name": name, "run": run}, "text": message or None},
        data={"time": time, "kind": kind, "status": status, "thread": thread},
        about=[entity],
    )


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
    kept = [record for record in records if "check" in record.parts]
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
                record.text(),
                check["run"],
            )
