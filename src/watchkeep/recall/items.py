"""JSON values under a namespace and a key, as LangGraph stores them. Each is a note, kept out of what agents recall."""

import operator
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import groupby, islice
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from watchkeep.core.backends.database import Connection, Table
from watchkeep.core.errors import InvalidInput
from watchkeep.core.index import Index
from watchkeep.core.inputs import Duration, JsonValue, Names, Text, check_json, checked, listed, parse_duration
from watchkeep.core.masking import mask, without_credentials
from watchkeep.core.operations import Calls, CallStyle, listing, read, write
from watchkeep.core.records import Record
from watchkeep.core.results import Answer, Model, Written
from watchkeep.core.time import SECOND, moment
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.recall.corpus import Filters
from watchkeep.recall.search import search as search_notes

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


_ORDERINGS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}
_LONGEST_PATH = 300
_RANKED = 200


def _check_label(label: str) -> str:
    if not 0 < len(label) <= _LONGEST_PATH or "\0" in label or mask(label)[1]:
        raise InvalidInput(f"a key or label has 1 to {_LONGEST_PATH} characters, and holds no NUL or credential")
    return label


def _check_namespace(labels: Sequence[str]) -> Sequence[str]:
    if any("." in label for label in labels) or len(".".join(labels)) > _LONGEST_PATH:
        raise InvalidInput(f"a namespace has at most {_LONGEST_PATH} characters, and its labels hold no full stop")
    return labels


Label = Annotated[str, Field(min_length=1), AfterValidator(checked(_check_label))]
Namespace = Annotated[Sequence[Label], AfterValidator(checked(_check_namespace))]


def _check_value(given: object) -> Any:
    """What could not be given back as it came is refused."""
    value = check_json(given)
    if not _has_text_keys(given):
        raise InvalidInput("a key that is not a string would come back as one")
    if (masked := without_credentials(value)) != value:
        where = ".".join(_path_to_change(value, masked)) or "it"
        raise InvalidInput(f"{where:.200} holds a credential, and none is stored; keep a reference, such as env:NAME")
    return value


def _has_text_keys(value: object) -> bool:
    if isinstance(value, dict):
        return all(isinstance(name, str) and _has_text_keys(member) for name, member in value.items())
    return not isinstance(value, list | tuple) or all(map(_has_text_keys, value))


def _path_to_change(value: Any, masked: Any) -> list[str]:
    if isinstance(masked, dict):
        name = next((name for name in masked if name in value and value[name] != masked[name]), None)
        return [] if name is None else [name, *_path_to_change(value[name], masked[name])]
    return []


Value = Annotated[Any, BeforeValidator(checked(_check_value))]


class Stored(Written):
    id: str | None


class Fetched(Answer):
    item: Item | None


class Matches(Answer):
    items: list[Item]


class Place(Model):
    namespace: list[str]


@write()
def put(
    tx: Writer,
    namespace: Namespace,
    key: Label,
    value: Value,
    *,
    text: Text | None = None,
    ttl: Duration | None = None,
) -> Stored:
    """Store a JSON object, in place of the one before, or retract that one with None. Search reads `text`.

    A value that holds a credential is refused.
    """
    if not isinstance(value, dict | None):
        raise InvalidInput("value: expected a JSON object, or None")
    life = None if ttl is None else round(parse_duration(ttl).total_seconds() * SECOND)
    record = put_item(tx, namespace, key, value, text or f"{'.'.join(namespace)} {key}", life)
    return Stored(id=record.id if record else None)


@read()
def get(view: View, namespace: Namespace, key: Label) -> Fetched:
    """The value under a key, if it has not expired."""
    record = get_item(view, namespace, key)
    return Fetched(item=present_item(record) if record else None)


@read()
def search(
    view: View,
    prefix: Namespace = (),
    *,
    query: Text | None = None,
    filter: JsonValue = None,
    limit: Annotated[int, Field(ge=0, lt=2**31)] = 10,
    offset: Annotated[int, Field(ge=0, lt=2**31)] = 0,
) -> Matches:
    """The values under a prefix that pass a filter: those relevant to `query` first, then the rest with no score."""
    if not isinstance(filter, dict | None):
        raise InvalidInput("filter: expected a JSON object")
    _check_operators(filter)
    passing = (r for r in items_under(view, prefix) if _matches(r.json("item")["value"], filter or {}))
    if not query:
        return Matches(items=[present_item(record) for record in islice(passing, offset, offset + limit)])
    records = list(passing)
    found = (
        search_notes(view, query, Filters(tags=[tag_of(prefix)], ended=True, items=True), _RANKED) if records else []
    )
    scores = {one.appraised.record.position: one.score for one in found}
    records.sort(key=lambda record: -scores.get(record.position, -1))
    return Matches(
        items=[present_item(record, scores.get(record.position)) for record in records[offset : offset + limit]]
    )


@listing()
def namespaces(view: View, prefix: Namespace = ()) -> Iterator[Place]:
    """The namespaces that hold something, in order."""
    found = {tuple(record.json("item")["namespace"]) for record in items_under(view, prefix)}
    return (Place(namespace=list(namespace)) for namespace in sorted(found))


@write()
def refresh(tx: Writer, items: Names) -> Stored:
    """Start the time to live of these items again."""
    records = [tx.record(item, "note") for item in listed(items)]
    data = {"items": [record.position for record in records]}
    return Stored(
        id=tx.append_untyped("refresh", {}, data=data, domains=[d for record in records for d in record.domains]).id
    )


def _check_operators(wanted: Any) -> None:
    for name, inner in wanted.items() if isinstance(wanted, dict) else ():
        if name.startswith("$") and name not in ("$eq", "$ne", *_ORDERINGS):
            raise InvalidInput(f"filter: {name} is not understood; use $eq, $ne, {', '.join(_ORDERINGS)}")
        if not name.startswith("$"):
            _check_operators(inner)


def _matches(value: Any, wanted: Any) -> bool:
    if isinstance(wanted, list):
        return isinstance(value, list) and len(value) == len(wanted) and all(map(_matches, value, wanted))
    if not isinstance(wanted, dict):
        return bool(value == wanted)
    if any(name.startswith("$") for name in wanted):
        return all(_compares(value, name, operand) for name, operand in wanted.items())
    return isinstance(value, dict) and all(_matches(value.get(name), inner) for name, inner in wanted.items())


def _compares(value: Any, name: str, operand: Any) -> bool:
    if name not in _ORDERINGS:
        return bool(value == operand) == (name == "$eq")
    try:
        return bool(_ORDERINGS[name](float(value), float(operand)))
    except (TypeError, ValueError, OverflowError):
        return isinstance(value, str) and isinstance(operand, str) and bool(_ORDERINGS[name](value, operand))


class Items(Calls[CallStyle]):
    """JSON values under namespaces and keys."""

    put = put
    get = get
    search = search
    namespaces = namespaces
    refresh = refresh
