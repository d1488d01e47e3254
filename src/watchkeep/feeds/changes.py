"""Change events: something was done to an entity, such as a deploy or a change of schema."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from watchkeep.core.backends.database import Connection, Table
from watchkeep.core.index import Index
from watchkeep.core.records import Record
from watchkeep.core.text import fold
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.feeds.samples import EARLIEST


@dataclass(frozen=True, slots=True)
class Change:
    """`kind` is a word such as deploy, config, schema, owner, rewritten or retired. `key` is the sender's id for it."""

    record: Record
    entity: int
    kind: str
    time: int
    summary: str | None
    details: dict[str, Any]
    key: str | None


class ChangeIndex(Index):
    kinds = ("event",)
    tables = (
        Table(
            "events",
            "entity INTEGER, time INTEGER, position INTEGER, sender_key TEXT",
            key="entity, time, position",
            indexes=("time", "entity, sender_key"),
        ),
    )

    def apply(self, db: Connection, record: Record) -> None:
        if event := record.json("event"):
            db.insert("events", (record.about[0], record.data["time"], record.position, event["key"]))

    def forget(self, db: Connection, before: Record, after: Record) -> None:
        if "event" in after.dropped:
            db.query(
                "DELETE FROM events WHERE entity = ? AND time = ? AND position = ?",
                *(after.about[0], after.data["time"], after.position),
            )


def record_change(
    tx: Writer,
    entity: int,
    kind: str,
    time: int,
    *,
    summary: str | None = None,
    details: Mapping[str, Any] | None = None,
    key: str | None = None,
    needs: Iterable[int] = (),
) -> Record | None:
    """Store a change, or return None for a repeat: the same kind and key or, with no key, the same time and content.

    `needs` lists other entities that the text names, so that it is hidden and erased with them.
    """
    event = tx.mask({"kind": fold(kind), "details": details or {}, "key": key})
    summary = tx.mask(summary or None)
    if key is None:
        earlier = tx.db.column("SELECT position FROM events WHERE entity = ? AND time = ?", entity, time)
        repeated = any((record.json("event"), record.text) == (event, summary) for record in tx.stream(earlier))
    else:
        earlier = tx.db.column("SELECT position FROM events WHERE entity = ? AND sender_key = ?", entity, event["key"])
        repeated = any(record.json("event")["kind"] == event["kind"] for record in tx.stream(earlier))
    if repeated:
        return None
    named = tuple(needs)
    return tx.stamping(source="monitor").append_untyped(
        "event",
        {"event": event, "text": summary},
        data={"time": time},
        about=[entity],
        needs=named,
        quotes={"event": named, "text": named if summary else ()},
    )


def read_changes(view: View, entities: Collection[int] | None = None, *, since: int = EARLIEST) -> list[Change]:
    """The changes to these entities, or to all, from `since` up to the view's time, oldest first."""
    where, chosen = ("", []) if entities is None else ("entity IN ? AND", [list(entities)])
    sql = f"SELECT position FROM events WHERE {where} time >= ? AND time <= ? ORDER BY time, position"
    return _live(view, view.stream(view.db.column(sql, *chosen, since, view.at)))


def changes_after(view: View, position: int) -> list[Change]:
    """The changes recorded past a log position, in log order, whatever their times."""
    return _live(view, view.scan(["event"], after=position))


def _live(view: View, records: Iterable[Record]) -> list[Change]:
    kept = [record for record in records if "event" in record.parts]
    standings = view.standings(record.position for record in kept)
    return [
        Change(record, record.about[0], time=record.data["time"], summary=record.text, **record.json("event"))
        for record in kept
        if standings[record.position].live
    ]
