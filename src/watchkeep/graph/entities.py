"""Entities. Each record about one is a patch, and a read merges the patches that it knows."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import Any, Literal

from watchkeep.core.errors import Forbidden, InvalidInput
from watchkeep.core.names import ERASED, SHARED
from watchkeep.core.records import Record
from watchkeep.core.results import Written
from watchkeep.core.time import optional_moment
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.graph.queries import default_name

ENTITY_ID = re.compile(r"[^\W\d][\w.-]*:\S.*")

_PAGE = 200


class Entity(Written):
    id: str
    type: str
    name: str
    domain: str | None = None
    """None when it is shared."""
    aliases: list[str] = []
    criticality: float | None = None
    placeholder: bool = False
    """Records mention it, but nothing has defined it."""
    retired_at: datetime | None = None


def existing(view: View, entities: Iterable[int]) -> set[int]:
    """Those of them that exist for this reader: something visible defines or mentions each."""
    wanted = _open(view, entities)
    sql = "SELECT target FROM refs WHERE target IN ? AND kind = 'entity' AND position <= ?"
    defined = set(view.db.column(sql, wanted, view.position)) if wanted else set()
    return defined | _mentioned(view, [entity for entity in wanted if entity not in defined])


def describe(view: View, entities: Iterable[int]) -> dict[int, Entity]:
    """Those of them that exist for this reader, in the order asked."""
    wanted = _open(view, entities)
    patches = _patches(view, wanted)
    placeholders = _mentioned(view, [entity for entity in wanted if not patches[entity]])
    return {
        entity: _merge(view, entity, patches[entity]) for entity in wanted if patches[entity] or entity in placeholders
    }


def all_entities(view: View, entity_type: str | None = None) -> Iterator[Entity]:
    """In order of id."""
    after, below = ("", "\U0010ffff") if entity_type is None else (f"{entity_type}:", f"{entity_type};")
    sql = f"SELECT number, text FROM names WHERE space = 'entity' AND text > ? AND text < ? ORDER BY text LIMIT {_PAGE}"
    while page := view.db.query(sql, after, below):
        yield from describe(view, [number for number, _ in page]).values()
        after = page[-1][1]


def entity_number(tx: Writer, entity_id: str) -> int:
    """The number for exactly this id, which becomes a placeholder if it is new."""
    if not ENTITY_ID.fullmatch(entity_id):
        raise InvalidInput(f"{entity_id!r} is not an entity id; write it as type:name, such as service:checkout")
    number = tx.number("entity", tx.mask(entity_id))
    if not tx.sees([number]):
        raise tx.refusal("entity", entity_id)
    return number


def put_entity(
    tx: Writer,
    entity: int,
    *,
    name: str | None = None,
    aliases: Sequence[str] | None = None,
    domain: str | None = None,
    criticality: float | None = None,
    retired_at: int | Literal[False] | None = None,
) -> Record | None:
    """Set the fields given, on behalf of the writer's origin. Returns None, and writes nothing, if none changes.

    `retired_at=False` brings an entity back. An import places an entity only when it is the first to define it.
    """
    patches = _defining(_patches(tx, [entity])[entity])
    origin = tx.names.number("origin", tx.origin) if tx.origin else None
    own = [patch for patch in patches if patch.origin == origin and bool(origin) == bool(tx.origin)]
    held = _fields(own)
    names = tx.mask({"name": name, "aliases": None if aliases is None else list(dict.fromkeys(aliases))})
    names = {field: value for field, value in names.items() if value is not None and value != held.get(field)}
    data: dict[str, Any] = {}
    if criticality is not None and criticality != held.get("criticality"):
        data["criticality"] = criticality
    if retired_at is not None and retired_at != held.get("retired_at", False):
        data["retired_at"] = retired_at
    if domain is not None and not (tx.origin and patches):
        data |= _move(tx, entity, domain, defined=bool(patches))
    if own and not names and not data:
        return None
    return tx.append_untyped("entity", {"names": names}, data=data, about=[entity])


def place_entity(tx: Writer, entity: int, domain: str | None, criticality: float | None = None) -> None:
    """Apply an import's rule to an entity without defining it. One that has been given a domain before keeps it."""
    patches = _patches(tx, [entity])[entity]
    data: dict[str, Any] = {}
    if domain and not any("domain" in patch.data for patch in patches):
        if not tx.reader.holds(domain):
            raise tx.refusal("entity", tx.names.text(entity))
        data["domain"] = tx.domain_number(domain)
    if criticality is not None and not patches:
        data["criticality"] = criticality
    if data:
        tx.append_untyped("entity", {}, data=data | {"placed": True}, about=[entity])


def after_put(tx: Writer, entity: int, patch: Record | None) -> Entity:
    """An entity that `put_entity` has just been given. One that is as new as its patch needs no reading."""
    if patch and patch.position == entity + 1:
        return _merge(tx, entity, [patch])
    return describe(tx, [entity])[entity]


def _move(tx: Writer, entity: int, domain: str, *, defined: bool) -> dict[str, int]:
    old, new = tx.names.domain(entity), tx.domain_number(domain)
    if old == new:
        return {}
    if (new == SHARED or (defined and old == SHARED)) and tx.reader.role != "admin":
        raise Forbidden(f"only an admin can move {tx.names.text(entity)} to or from the shared entities")
    return {"domain": new}


def _open(view: View, entities: Iterable[int]) -> list[int]:
    """Those that are known, within the reader's domains and not erased, once each."""
    known = [entity for entity in dict.fromkeys(entities) if entity <= view.position]
    view.names.fetch(known)
    return [entity for entity in known if view.sees([entity]) and view.names.text(entity) != ERASED]


def _patches(view: View, entities: list[int]) -> defaultdict[int, list[Record]]:
    patches: defaultdict[int, list[Record]] = defaultdict(list)
    # Nothing can point yet to an entity whose name is the last record.
    earlier = [entity for entity in entities if entity < view.position]
    if earlier and (positions := view.about(earlier, ["entity"])):
        standings = view.standings(positions)
        for record in view.records(positions).values():
            if standings[record.position].live:
                patches[record.about[0]].append(record)
    return patches


def _defining(patches: list[Record]) -> list[Record]:
    return [patch for patch in patches if "placed" not in patch.data]


def _fields(patches: Iterable[Record]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for patch in patches:
        # An erased patch takes the names before it along: a drop never revives older state.
        fields |= patch.data | patch.json("names", {"name": None, "aliases": []})
    return fields


def _merge(view: View, entity: int, patches: list[Record]) -> Entity:
    # What a person stated wins over imports, and those over observations. Each origin keeps its own aliases.
    fields = _fields(sorted(patches, key=lambda p: ("placed" not in p.data, p.confirmed, p.origin is None)))
    stated = _defining(patches)
    by_origin = {
        origin: _fields(p for p in stated if p.origin == origin) for origin in dict.fromkeys(p.origin for p in stated)
    }
    entity_id = view.names.text(entity)
    return Entity(
        id=entity_id,
        type=entity_id.rpartition(":")[0].partition(":")[0],
        name=fields.get("name") or default_name(entity_id),
        domain=_domain(view, entity, bool(patches)),
        aliases=list(dict.fromkeys(alias for own in by_origin.values() for alias in own.get("aliases", ()))),
        criticality=fields.get("criticality"),
        placeholder=not stated,
        retired_at=optional_moment(_retired_at(by_origin)),
    )


def _retired_at(by_origin: dict[int | None, dict[str, Any]]) -> int | None:
    """When a person retired it or, failing that, when the last origin that defined it did."""
    if "retired_at" in by_origin.get(None, {}):
        return by_origin[None]["retired_at"] or None
    times = [own.get("retired_at") for origin, own in by_origin.items() if origin]
    return max(filter(None, times)) if times and all(times) else None


def _domain(view: View, entity: int, defined: bool) -> str | None:
    """Its domain as of `known_at`, unless that one is closed to the reader."""
    domain = view.names.domain(entity) if defined else SHARED
    if view.position < view.transaction.head.last_move:
        sql = "SELECT domain FROM moves WHERE position IN ? ORDER BY position DESC"
        past = view.db.value(sql, view.about([entity], ["entity"])) or SHARED
        domain = past if view.holds(past) else domain
    return None if domain == SHARED else view.names.text(domain)


def _mentioned(view: View, entities: list[int]) -> set[int]:
    """Those that a visible record refers to. The first such record nearly always settles it."""
    if not entities:
        return set()
    refs = "SELECT position FROM refs WHERE target = {} AND position <= ? AND kind != 'call'"
    sql = f"SELECT number, ({refs.format('number')} LIMIT 1) FROM names WHERE number IN ?"
    firsts = {entity: first for entity, first in view.db.query(sql, view.position, entities) if first}
    if not view.restricted:
        return set(firsts)
    visible = view.cores(firsts.values())
    return {
        entity
        for entity, first in firsts.items()
        if first in visible or any(view.stream(view.db.column(refs.format("?"), entity, view.position)))
    }


def links_between(view: View, first: int, second: int) -> list[Record]:
    """Those that were undone included."""
    return [link for link in view.stream(view.about([first], ["link"])) if set(link.about) == {first, second}]


def live_link(view: View, first: int, second: int) -> Record | None:
    return next((r for r in links_between(view, first, second) if view.standing(r).live and not r.dropped), None)


def link_entities(tx: Writer, first: int, second: int, reason: str | None = None) -> Record:
    """The link between two entities, which is made unless it stands already."""
    if first == second:
        raise InvalidInput(f"{tx.names.text(first)} cannot be linked to itself")
    if tx.names.domain(first) != tx.names.domain(second):
        raise InvalidInput(f"{tx.names.text(first)} and {tx.names.text(second)} are not in one domain; move one first")
    return live_link(tx, first, second) or tx.append_untyped("link", {"text": reason or ""}, about=[first, second])
