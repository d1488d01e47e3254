"""JSON values under a namespace and a key, as LangGraph stores them. Each is a note, kept out of what agents recall."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import groupby
from typing import Any

from watchkeep.core.backends.database import Connection, Table
from watchkeep.core.index import Index
from watchkeep.core.records import Record
from watchkeep.core.results import Model
from watchkeep.core.time import moment
from watchkeep.core.view import View
from watchkeep.core.writer import Writer

_ITEMS_PER_PAGE = 200


class Item(Model):
    id: str
    namespace: list[str]
    key: str
    value: dict[str, Any]
    created_at: datetime
    updated_at: datetime
    expires: bool
    score: float | None = None


class ItemIndex(Index):
    kinds = ("note", "refresh")
    tables = (
        Table("items", "namespace TEXT, name TEXT, position INTEGER", key="namespace, name, position"),
        Table("item_refreshes", "item INTEGER, position INTEGER, recorded_at INTEGER", key="item, position"),
    )

    def apply(self, db: Connection, record: Record) -> None:
        if record.kind == "refresh":
            for item in record.data["items"]:
                db.insert("item_refreshes", (item, record.position, record.written_at))
        elif "item" in record.parts:
            held = record.json("item")
            db.insert("items", (_path(held["namespace"]), held["key"], record.position))

    def forget(self, db: Connection, before: Record, after: Record) -> None:
        if "item" in before.parts and "item" in after.dropped:
            held = before.json("item")
            sql = "DELETE FROM items WHERE namespace = ? AND name = ? AND position = ?"
            db.query(sql, _path(held["namespace"]), held["key"], before.position)


def put_item(
    tx: Writer, namespace: Sequence[str], key: str, value: dict[str, Any] | None, text: str, ttl: int | None
) -> Record | None:
    """The value replaces the one before. None retracts that one."""
    earlier = list(_standing(tx, _versions(tx, namespace, key)))
    record = None
    if value is not None:
        created = next((held.data["created"] for held in _unexpired(tx, earlier)), tx.at)
        record = tx.append_untyped(
            "note",
            {
                "text": text,
                "details": {"tags": [tag_of(namespace[:depth]) for depth in range(len(namespace) + 1)]},
                "item": {"namespace": namespace, "key": key, "value": value},
            },
            data={"at": tx.at, "created": created, "ttl": ttl, "valid_to": None if ttl is None else tx.now + ttl},
            domains=tx.domains_for(()),
        )
    for held in earlier:
        tx.annotate(held, "replaced" if record else "retracted", successor=record.position if record else None)
    return record


def get_item(view: View, namespace: Sequence[str], key: str) -> Record | None:
    return next(_unexpired(view, list(_standing(view, _versions(view, namespace, key)))), None)


def items_under(view: View, prefix: Sequence[str]) -> Iterator[Record]:
    """In order of namespace and key."""
    start = _path(prefix)
    sql = "SELECT position FROM items WHERE namespace >= ? AND namespace < ? ORDER BY namespace, name, position DESC"
    positions = view.db.column(sql, start, start + "\U0010ffff")
    pages = (positions[offset : offset + _ITEMS_PER_PAGE] for offset in range(0, len(positions), _ITEMS_PER_PAGE))
    held = (record for page in pages for record in _unexpired(view, list(_standing(view, page))))
    # Two domains can each hold a value under one key. A reader of both gets the later.
    return (next(same) for _, same in groupby(held, lambda r: [r.json("item")[part] for part in ("namespace", "key")]))


def present_item(record: Record, score: float | None = None) -> Item:
    return Item(
        id=record.id,
        **record.json("item"),
        created_at=moment(record.data["created"]),
        updated_at=moment(record.recorded_at),
        expires="ttl" in record.data,
        score=score,
    )


def tag_of(prefix: Sequence[str]) -> str:
    return f"items/{'.'.join(prefix)}"


def _path(namespace: Sequence[str]) -> str:
    return "".join(f"{label}." for label in namespace)


def _versions(view: View, namespace: Sequence[str], key: str) -> list[int]:
    sql = "SELECT position FROM items WHERE namespace = ? AND name = ? ORDER BY position DESC"
    return view.db.column(sql, _path(namespace), key)


def _standing(view: View, positions: list[int]) -> Iterator[Record]:
    standings = view.standings(positions)
    return view.stream([position for position in positions if standings[position].live])


def _unexpired(view: View, records: list[Record]) -> Iterator[Record]:
    sql = "SELECT item, MAX(recorded_at) FROM item_refreshes WHERE item IN ? AND position <= ? GROUP BY item"
    refreshed: dict[int, int] = dict(
        view.db.query(sql, [r.position for r in records if "ttl" in r.data], view.position)
    )
    for record in records:
        if (
            "ttl" not in record.data
            or view.now < refreshed.get(record.position, record.written_at) + record.data["ttl"]
        ):
            yield record
