"""`memory.items`: JSON values under namespaces and keys, as LangGraph stores them.

Each value is a note, which agents can reach only through these calls.
"""

import operator
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import groupby, islice
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from watchkeep.core.errors import InvalidInput, NotFound
from watchkeep.core.ids import position_of
from watchkeep.core.inputs import Duration, JsonValue, Names, Text, check_json, checked, listed, parse_duration
from watchkeep.core.masking import mask, without_credentials
from watchkeep.core.operations import Calls, CallStyle, listing, read, write
from watchkeep.core.results import Answer, Model, Written
from watchkeep.core.time import SECOND, moment
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.notes import queries
from watchkeep.notes.records import NoteRecord, RefreshRecord
from watchkeep.recall.corpus import Filters
from watchkeep.recall.search import search as search_notes

_ORDERINGS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}
_LONGEST_PATH = 300
_RANKED = 200
_PAGE = 200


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


class Item(Model):
    id: str
    namespace: list[str]
    key: str
    value: dict[str, Any]
    created_at: datetime
    updated_at: datetime
    expires: bool
    score: float | None = None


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
    earlier, record = _live(tx, queries.item_versions(tx.db, namespace, key)), None
    if value is not None:
        life = None if ttl is None else round(parse_duration(ttl).total_seconds() * SECOND)
        draft = NoteRecord(
            text=text or f"{'.'.join(namespace)} {key}",
            details={"tags": [_tag(namespace[:depth]) for depth in range(len(namespace) + 1)]},
            item={"namespace": namespace, "key": key, "value": value},
            occurred_at=tx.at,
            created=next((old.created for old in _unexpired(tx, earlier)), tx.at),
            ttl=life,
            valid_to=None if life is None else tx.now + life,
        )
        record = tx.append(draft, domains=tx.domains_for(()))
    for old in earlier:
        tx.annotate(old, "replaced" if record else "retracted", successor=record.position if record else None)
    return Stored(id=record.id if record else None)


@read()
def get(view: View, namespace: Namespace, key: Label) -> Fetched:
    """The value under a key, if it has not expired."""
    current = _unexpired(view, _live(view, queries.item_versions(view.db, namespace, key)))
    return Fetched(item=next(map(_present, current), None))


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
    passing = (r for r in _items_under(view, prefix) if _matches(r.item["value"], filter or {}))
    if not query:
        return Matches(items=[_present(record) for record in islice(passing, offset, offset + limit)])
    records = list(passing)
    found = search_notes(view, query, Filters(tags=[_tag(prefix)], ended=True, items=True), _RANKED) if records else []
    scores = {one.appraised.record.position: one.score for one in found}
    records.sort(key=lambda record: -scores.get(record.position, -1))
    return Matches(items=[_present(record, scores.get(record.position)) for record in records[offset : offset + limit]])


@listing()
def namespaces(view: View, prefix: Namespace = ()) -> Iterator[Place]:
    """The namespaces that hold something, in order."""
    found = {tuple(record.item["namespace"]) for record in _items_under(view, prefix)}
    return (Place(namespace=list(namespace)) for namespace in sorted(found))


@write()
def refresh(tx: Writer, items: Names) -> Stored:
    """Start the time to live of these items again."""
    records = [_item_with_id(tx, item) for item in listed(items)]
    draft = RefreshRecord(items=[record.position for record in records])
    return Stored(id=tx.append(draft, domains=[domain for record in records for domain in record.domains]).id)


def _item_with_id(view: View, item_id: str) -> NoteRecord:
    record = next(iter(view.load(NoteRecord, [position_of(item_id) or 0]).values()), None)
    if record is None or not record.is_item:
        raise NotFound(f"there is no item {item_id!r}")
    return record


def _items_under(view: View, prefix: Sequence[str]) -> Iterator[NoteRecord]:
    """In order of namespace and key."""
    positions = queries.item_versions_under(view.db, prefix)
    pages = (positions[start : start + _PAGE] for start in range(0, len(positions), _PAGE))
    current = (record for page in pages for record in _unexpired(view, _live(view, page)))
    # Two domains can each hold a value under one key. A reader of both gets the later.
    return (
        next(same) for _, same in groupby(current, lambda record: operator.itemgetter("namespace", "key")(record.item))
    )


def _live(view: View, positions: list[int]) -> list[NoteRecord]:
    standings = view.standings(positions)
    return list(view.load(NoteRecord, (position for position in positions if standings[position].live)).values())


def _unexpired(view: View, records: list[NoteRecord]) -> Iterator[NoteRecord]:
    refreshed = queries.last_refreshes(view, (record.position for record in records if record.ttl is not None))
    for record in records:
        if record.ttl is None or view.now < refreshed.get(record.position, record.written_at) + record.ttl:
            yield record


def _present(record: NoteRecord, score: float | None = None) -> Item:
    return Item(
        id=record.id,
        **record.item,
        created_at=moment(record.created or 0),
        updated_at=moment(record.recorded_at),
        expires=record.ttl is not None,
        score=score,
    )


def _tag(prefix: Sequence[str]) -> str:
    """An item is tagged with each prefix of its namespace, so that a search can keep to one."""
    return f"items/{'.'.join(prefix)}"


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
