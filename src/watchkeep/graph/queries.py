"""The graph's tables of names and facts, and the queries on them."""

import heapq
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from watchkeep.core import lookups
from watchkeep.core.backends.database import Connection, Row, Table
from watchkeep.core.index import Index
from watchkeep.core.kinds import EntityRecord, NameRecord
from watchkeep.core.records import SHARED, Record
from watchkeep.core.text import fold
from watchkeep.core.view import View
from watchkeep.graph.records import EndRecord, FactRecord

# An identifier such as shop.orders or db-01 is one word, so that "db" is not found in it.
WORD = re.compile(r"\w+(?:[-.:/@]+\w+)*")
_LEGAL_FORMS = re.compile(
    r"(?: (?:ab|ag|aps|a/s|as|asa|b\.?v|co|company|corp|corporation|e\.v|gbr|gmbh|inc|incorporated|k\.?k|kg|kgaa"
    r"|limited|l\.?l\.?c|llp|lp|ltd|ltda|mbh|n\.?v|ohg|oy|oyj|plc|pte|pty|pvt|s\.?a|s\.?a\.?r\.?l|s\.?a\.?s|se|s\.?l"
    r"|s\.?p\.?a|s\.?r\.?l|s\.r\.o|sp z o\.o|ug))+$"
)
_UMLAUTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "ø": "oe", "å": "aa", "æ": "ae"})
_ACCENT = re.compile("[\u0300-\u036f]")


def words_of(text: str) -> list[str]:
    return WORD.findall(fold(text))


def name_key(name: str) -> str:
    """A name without its case, spacing and outer punctuation, as it might stand in a sentence."""
    return " ".join(WORD.findall(folded := fold(name)))[:512] or folded


def short_name(name: str) -> str:
    """The key of a firm's name without its legal form: "müller" for "Müller GmbH & Co. KG"."""
    return _shortened(name_key(name))


def _shortened(key: str) -> str:
    short = _LEGAL_FORMS.sub("", key) if " " in key else key
    return key if short in (key, "the") else short.removeprefix("the ")


def informal_keys(name: str) -> set[str]:
    """The other ways in which people write a name: without its legal form, and without its accents."""
    return _all_keys(name) - {name_key(name)}


def _all_keys(name: str) -> set[str]:
    keys = {plain := name_key(name), _shortened(plain)}
    if not name.isascii():
        keys |= {key.translate(_UMLAUTS) for key in keys}
        keys |= {unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFD", key))) for key in keys}
    return keys


def default_name(entity_id: str) -> str:
    return entity_id.partition(":")[2] or entity_id


class EntityNameIndex(Index):
    """Every name that an entity has ever had. A reader checks the candidates against the entity as it knows it."""

    kinds = (NameRecord.kind, EntityRecord.kind)
    tables = (
        # A mistyped name sorts near the one that was meant, either as it is written or backwards.
        Table(
            "entity_names",
            "name TEXT, entity INTEGER, position INTEGER, backwards TEXT",
            key="name, entity, position",
            indexes=("backwards, entity, position",),
        ),
    )

    def apply(self, db: Connection, record: Record) -> None:
        entity = record.about[0] if record.about else record.position
        for key in self._keys(record):
            db.insert("entity_names", (key, entity, record.position, key[::-1]))

    def forget(self, db: Connection, before: Record, after: Record) -> None:
        for key in self._keys(before) - self._keys(after):
            db.query("DELETE FROM entity_names WHERE name = ? AND position = ?", key, before.position)

    def _keys(self, record: Record) -> set[str]:
        if isinstance(record, EntityRecord):
            given = record.names or {}
            names = [given.get("name"), *given.get("aliases", ())]
        else:
            entity_id = record.text if isinstance(record, NameRecord) and record.space == "entity" else None
            names = [entity_id, default_name(entity_id)] if entity_id else []
        return {key for name in names if name for key in _all_keys(name)}


def fact_row(record: FactRecord) -> Row:
    claim = (record.about[0], record.predicate, record.object, record.valid_from, record.valid_to)
    # Its domains by their numbers, and the further entities that it needs by theirs negated.
    guards = " ".join(map(str, [*record.domains, *(-entity for entity in record.needs)]))
    provenance = (record.author, record.origin, int(record.confirmed), guards)
    return (record.position, *claim, *provenance, int("value" in record.dropped))


class FactIndex(Index):
    kinds = (FactRecord.kind, EndRecord.kind)
    tables = (
        Table(
            "facts",
            "position INTEGER, subject INTEGER, predicate TEXT, object INTEGER, valid_from INTEGER, valid_to INTEGER,"
            " author INTEGER, origin INTEGER, confirmed INTEGER, domains TEXT, dropped INTEGER",
            key="position",
            indexes=("subject, predicate, position", "object, predicate, position"),
        ),
        Table("fact_ends", "fact INTEGER, position INTEGER, valid_to INTEGER", key="fact, position"),
    )

    def apply(self, db: Connection, record: Record) -> None:
        if isinstance(record, EndRecord):
            db.insert("fact_ends", (record.fact, record.position, record.valid_to))
        elif isinstance(record, FactRecord):
            db.insert("facts", fact_row(record))

    def forget(self, db: Connection, before: Record, after: Record) -> None:
        if isinstance(after, FactRecord) and "value" in after.dropped:
            db.query("UPDATE facts SET dropped = 1 WHERE position = ?", after.position)


class ColumnIndex(Index):
    """The types of entity that each origin's mapped tables define, and the predicates that their columns fill."""

    kinds = ("import",)  # declared by `importers`, which stands above this package
    tables = (
        Table(
            "mapped_columns",
            "predicate TEXT, origin INTEGER, type TEXT, position INTEGER",
            key="predicate, origin, type",
        ),
    )

    def apply(self, db: Connection, record: Record) -> None:
        # The scope names the types that a file defines and, joined by "+", the predicates of an association table.
        format, *names = record.data["scope"].split()
        if format != "table":
            return
        sql = "SELECT DISTINCT predicate FROM facts WHERE position > ? AND position < ? AND origin = ?"
        filled = set(db.column(sql, record.data["start"], record.position, record.origin))
        known = set(db.query("SELECT predicate, type FROM mapped_columns WHERE origin = ?", record.origin))
        for predicate in sorted({NAME_COLUMN, *filled}.difference("+".join(names).split("+"))):
            for type in names:
                if (predicate, type) not in known:
                    db.insert("mapped_columns", (predicate, record.origin, type, record.position))


NAME_COLUMN = ""
"""Stands for the predicate of the column that names a row, which every table has."""


def mapped_columns(view: View, predicates: Iterable[str] | None = None) -> list[tuple[str, int, str]]:
    """The predicate, origin and type of each known column, among these predicates or all."""
    sql = "SELECT predicate, origin, type FROM mapped_columns WHERE position <= ?"
    if predicates is None:
        return view.db.query(sql, view.position)
    return view.db.query(f"{sql} AND predicate IN ?", view.position, wanted) if (wanted := list(predicates)) else []


INDEXES = (EntityNameIndex(), FactIndex(), ColumnIndex())


End = Literal["subject", "object"]
Filters = Mapping[str, Sequence[int] | Sequence[str]]
"""By column of the table `facts`, the values that it may have. "object + 0" keeps a query off that column's index."""

_AT_ONCE = 5_000
_FIRST_PAGE = 32
_NAMES_PAGE = 128
_FACTS = (
    f"SELECT *, {lookups.judged_sql('facts.position')} OR EXISTS (SELECT 1 FROM fact_ends WHERE fact = facts.position)"
    " FROM facts WHERE position + 0 <= ?"
)


def _conditions(filters: Filters) -> str:
    return "".join(f" AND {column} IN ?" for column in filters)


def fact_rows(view: View, filters: Filters, limit: int | None = None) -> list[Row]:
    """The known rows that pass. A last column says whether anything has ended or judged the fact, which is rare."""
    if not all(filters.values()):
        return []
    return view.db.query(
        _FACTS + _conditions(filters) + (f" LIMIT {limit}" if limit else ""), view.position, *filters.values()
    )


def in_order(view: View, filters: Filters) -> Iterator[int]:
    """The known facts that pass the filters, in log order. Some may be hidden."""
    if "subject" not in filters and "object" not in filters:
        return _paged(view, _conditions(filters), list(filters.values()))
    sql = f"SELECT position FROM facts WHERE position + 0 <= ?{_conditions(filters)} LIMIT {_AT_ONCE}"
    if len(positions := view.db.column(sql, view.position, *filters.values())) < _AT_ONCE:
        return iter(sorted(positions))
    end: End = "subject" if "subject" in filters else "object"
    others = {column: values for column, values in filters.items() if column not in (end, "predicate")}
    return heapq.merge(
        *(
            _paged(view, f" AND {end} = ? AND predicate = ?{_conditions(others)}", [entity, name, *others.values()])
            for entity in filters[end]
            for name in predicates_at(view, end, int(entity), filters.get("predicate"))
        )
    )


def newest_first(view: View, end: End, entity: int, predicate: str) -> Iterator[int]:
    """The known facts of one predicate that have an entity at one end. Some may be hidden."""
    return _paged(view, f" AND {end} = ? AND predicate = ?", [entity, predicate], backwards=True)


def newest_where(view: View, end: End, entity: int, predicate: str, condition: str, *values: Any) -> Iterator[int]:
    """Like `newest_first`, for those that pass another feature's condition on `facts.subject` or `facts.object`."""
    where = f" AND {end} = ? AND predicate = ? AND {condition}"
    return _paged(view, where, [entity, predicate, *values], backwards=True)


def predicates_at(view: View, end: End, entity: int, among: Collection[Any] | None) -> Iterator[str]:
    """The predicates of the facts that have an entity at one end, hidden and later ones included."""
    sql = f"SELECT predicate FROM facts WHERE {end} = ? AND predicate > ? ORDER BY predicate LIMIT 1"
    predicate = ""
    while predicate := view.db.value(sql, entity, predicate):
        if among is None or predicate in among:
            yield predicate


def _paged(view: View, where: str, parameters: list[Any], *, backwards: bool = False) -> Iterator[int]:
    order = "DESC" if backwards else "ASC"
    sql = f"SELECT position FROM facts WHERE position > ? AND position <= ?{where} ORDER BY position {order} LIMIT ?"
    low, high, size = 0, view.position, _FIRST_PAGE
    while True:
        yield from (page := view.db.column(sql, low, high, *parameters, size))
        if len(page) < size:
            return
        low, high = (low, page[-1] - 1) if backwards else (page[-1], high)
        size = min(4 * size, _AT_ONCE)


class FactRow(NamedTuple):
    """A fact as it was stated, with no end or verdict applied."""

    position: int
    subject: int
    predicate: str
    object: int | None
    valid_from: int
    valid_to: int | None
    author: int
    origin: int | None


def stated_facts(
    db: Connection, *, limit: int | None = None, **filters: Iterable[int] | Iterable[str]
) -> list[FactRow]:
    """In no order, hidden and later ones included. Filter by `position`, `subject`, `object` and `predicate`."""
    sql = f"SELECT {', '.join(FactRow._fields)} FROM facts WHERE 1 = 1" + "".join(
        f" AND {name} IN ?" for name in filters
    )
    rows = db.query(sql + (f" LIMIT {limit}" if limit else ""), *map(list, filters.values()))
    return list(map(FactRow._make, rows))


def edges_at(db: Connection, end: End, entity: int, limit: int) -> list[int]:
    """Some of the facts that join an entity to another, hidden and later ones included."""
    return db.column(f"SELECT position FROM facts WHERE {end} = ? AND object + 0 > 0 LIMIT ?", entity, limit)


def ends_of(db: Connection, facts: Iterable[int]) -> list[int]:
    """The positions of the records that end these facts."""
    return [position for _, position, _ in end_rows(db, facts)]


def end_rows(db: Connection, facts: Iterable[int]) -> list[tuple[int, int, int]]:
    """For each end of these facts: the fact, the end's position, and its time."""
    return db.query("SELECT fact, position, valid_to FROM fact_ends WHERE fact IN ?", list(facts))


def entities_called(db: Connection, names: Iterable[str]) -> list[int]:
    """The entities that have ever had one of these ids, names or aliases, whatever its case. Some may be hidden."""
    return entities_keyed(db, [name_key(name) for name in names])


def names_near(view: View, key: str, *, backwards: bool, rising: bool) -> Iterator[list[tuple[str, int]]]:
    """Pages of names and their entities, in order from a key while they begin (or end) like it. Some may be hidden."""
    column, start = ("backwards", key[::-1]) if backwards else ("name", key)
    beginning = start[: len(start) // 4 + 1]
    beyond, within, order, bound = (
        (">", "<", "ASC", f"{beginning}\U0010ffff") if rising else ("<", ">=", "DESC", beginning)
    )
    domains = view.held_domains
    held = [] if domains is None else [[SHARED, *view.names.numbers("domain", domains).values()]]
    scope = f" AND {lookups.domain_sql('entity')} IN ?" if held else ""
    sql = (
        f"SELECT name, {column}, entity FROM entity_names WHERE ({column}, entity) {beyond} (?, ?)"
        f" AND {column} {within} ? AND position <= ?{scope} ORDER BY {column} {order}, entity {order} LIMIT ?"
    )
    after = (start, 0)
    while rows := view.db.query(sql, *after, bound, view.position, *held, _NAMES_PAGE):
        yield [(name, entity) for name, _, entity in rows]
        after = rows[-1][1:]


def entities_containing(view: View, part: str) -> list[int]:
    """The entities that have ever had this within an id, a name or an alias. Some may be hidden."""
    pattern = "%" + re.sub("[!%_]", r"!\g<0>", name_key(part)) + "%"
    sql = "SELECT DISTINCT entity FROM entity_names WHERE name LIKE ? ESCAPE '!' AND position <= ?"
    return view.db.column(sql, pattern, view.position)


def entities_keyed(db: Connection, keys: list[str]) -> list[int]:
    """Like `entities_called`, for names that `name_key` has been applied to."""
    return db.column("SELECT entity FROM entity_names WHERE name IN ?", keys)


def entities_with_word(view: View, key: str, *, at_end: bool) -> Iterator[list[int]]:
    """Pages of the entities that have ever had a longer name which begins (or ends) so. Some may be hidden."""
    column, word = ("backwards", key[::-1]) if at_end else ("name", key)
    sql = (
        f"SELECT {column}, entity FROM entity_names WHERE ({column}, entity) > (?, ?) AND {column} < ?"
        f" AND position <= ? ORDER BY {column}, entity LIMIT ?"
    )
    after = (f"{word} ", 0)
    while rows := view.db.query(sql, *after, f"{word}!", view.position, _NAMES_PAGE):
        yield [entity for _, entity in rows]
        after = rows[-1]
