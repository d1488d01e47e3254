"""Defining, describing, finding and linking entities.

Each record about an entity is a patch, and a read merges the patches that it knows.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import groupby, islice
from operator import itemgetter
from typing import Any, Literal, NamedTuple

from watchkeep.core import lookups
from watchkeep.core.errors import Forbidden, InvalidInput, NotFound
from watchkeep.core.inputs import listed
from watchkeep.core.kinds import CallRecord, EntityRecord, LinkRecord
from watchkeep.core.records import ERASED, SHARED, Record
from watchkeep.core.results import Written
from watchkeep.core.text import fold
from watchkeep.core.time import optional_moment
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.graph import queries
from watchkeep.graph.queries import WORD, default_name, informal_keys, name_key

ENTITY_ID = re.compile(r"[^\W\d][\w.-]*:\S.*")

# A title, or a capitalised word in the middle of a sentence.
_BEFORE_A_SURNAME = re.compile(r"(?:\b(?:Mrs?|Ms|Dr|Herrn?|Frau)\.?|[\w,] [A-Z][a-z]+) $")

_PAGE = 200
_LONGEST_NAME_IN_WORDS = 6
_LISTED_MATCHES = 10
_SUGGESTIONS = 3
_NAMES_EACH_WAY = 60
_ALIKE_PERCENT = 70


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
    patches = view.pointers_to(wanted, [EntityRecord.kind]) if wanted else []
    # Someone who is known only from private mail is defined in that mail's domain.
    visible = view.cores(position for position, _ in patches) if view.restricted else dict(patches)
    defined = {entity for position, entity in patches if position in visible}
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
    prefix, after = "" if entity_type is None else f"{entity_type}:", None
    while page := lookups.names_starting(view.db, "entity", prefix, after=after, limit=_PAGE):
        yield from describe(view, [name.number for name in page]).values()
        after = page[-1].text


def entities_matching(view: View, text: str) -> Iterator[Entity]:
    """Those with each word of the text within their id, name or aliases, in order of id."""
    words = name_key(text).split()
    candidates = queries.entities_containing(view, max(words, key=len, default=text))
    view.names.fetch(candidates)
    candidates.sort(key=view.names.text)
    for start in range(0, len(candidates), _PAGE):
        for entity in describe(view, candidates[start : start + _PAGE]).values():
            keys = " ".join(
                key for name in (entity.id, *_names(entity)) for key in informal_keys(name) | {name_key(name)}
            )
            if all(word in keys for word in words):
                yield entity


def entity_number(tx: Writer, entity_id: str, *, unseen: bool = False) -> int:
    """The number for exactly this id, which becomes a placeholder if it is new. See `Writer.number` for `unseen`."""
    if not ENTITY_ID.fullmatch(entity_id):
        raise InvalidInput(f"{entity_id!r} is not an entity id; write it as type:name, such as service:checkout")
    masked = tx.mask(entity_id)
    number = tx.number("entity", masked, unseen=unseen and masked == entity_id)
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
) -> EntityRecord | None:
    """Set the fields given, on behalf of the writer's origin. Returns None, and writes nothing, if none changes.

    `retired_at=False` brings an entity back. An import places an entity only when it is the first to define it.
    """
    patches = _defining(_patches(tx, [entity])[entity])
    origin = tx.names.number("origin", tx.origin) if tx.origin else None
    own = [patch for patch in patches if patch.origin == origin and bool(origin) == bool(tx.origin)]
    held = _fields(own)
    names = tx.mask({"name": name, "aliases": None if aliases is None else list(dict.fromkeys(aliases))})
    names = {field: value for field, value in names.items() if value is not None and value != held.get(field)}
    patch = EntityRecord(
        names=names,
        criticality=None if criticality == held.get("criticality") else criticality,
        retired_at=None if retired_at == held.get("retired_at", False) else retired_at,
        domain=None if domain is None or (tx.origin and patches) else _move(tx, entity, domain, defined=bool(patches)),
    )
    return None if own and not names and not patch.data else tx.append(patch, about=[entity])


def place_entity(tx: Writer, entity: int, domain: str | None, criticality: float | None = None) -> None:
    """Apply an import's rule to an entity without defining it. One that has been given a domain before keeps it."""
    patches = _patches(tx, [entity])[entity]
    number = None
    if domain and all(patch.domain is None for patch in patches):
        if not tx.reader.holds(domain):
            raise tx.refusal("entity", tx.names.text(entity))
        number = tx.domain_number(domain)
    if patches:
        criticality = None
    if number is not None or criticality is not None:
        tx.append(EntityRecord(domain=number, criticality=criticality, placed=True), about=[entity])


def after_put(tx: Writer, entity: int, patch: EntityRecord | None) -> Entity:
    """An entity that `put_entity` has just been given. One that is as new as its patch needs no reading."""
    if patch and patch.position == entity + 1:
        return _merge(tx, entity, [patch])
    return describe(tx, [entity])[entity]


def _move(tx: Writer, entity: int, domain: str, *, defined: bool) -> int | None:
    """The number of the domain, unless the entity is there already."""
    old, new = tx.names.domain(entity), tx.domain_number(domain)
    if old == new:
        return None
    if (new == SHARED or (defined and old == SHARED)) and tx.reader.role != "admin":
        raise Forbidden(f"only an admin can move {tx.names.text(entity)} to or from the shared entities")
    return new


def _open(view: View, entities: Iterable[int]) -> list[int]:
    """Those that are known, within the reader's domains and not erased, once each."""
    known = [entity for entity in dict.fromkeys(entities) if entity <= view.position]
    view.names.fetch(known)
    return [entity for entity in known if view.sees([entity]) and view.names.text(entity) != ERASED]


def _patches(view: View, entities: list[int]) -> defaultdict[int, list[EntityRecord]]:
    patches: defaultdict[int, list[EntityRecord]] = defaultdict(list)
    # Nothing can point yet to an entity whose name is the last record.
    earlier = [entity for entity in entities if entity < view.position]
    if earlier and (positions := view.about(earlier, [EntityRecord.kind])):
        standings = view.standings(positions)
        for record in view.load(EntityRecord, positions).values():
            if standings[record.position].live:
                patches[record.about[0]].append(record)
    return patches


def _defining(patches: list[EntityRecord]) -> list[EntityRecord]:
    return [patch for patch in patches if not patch.placed]


def _fields(patches: Iterable[EntityRecord]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for patch in patches:
        # An erased patch takes the names before it along: a drop never revives older state.
        fields |= {**patch.data, **patch.json("names", {"name": None, "aliases": []})}
    return fields


def _merge(view: View, entity: int, patches: list[EntityRecord]) -> Entity:
    # What a person stated wins over imports, and those over observations. Each origin keeps its own aliases.
    fields = _fields(sorted(patches, key=lambda p: (not p.placed, p.confirmed, p.origin is None)))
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
        past = dict(lookups.moves(view.db, entities=[entity], through=view.position)).get(entity, SHARED)
        domain = past if view.holds(past) else domain
    return None if domain == SHARED else view.names.text(domain)


def _mentioned(view: View, entities: list[int]) -> set[int]:
    """Those that a visible record refers to. The first such record nearly always settles it."""
    if not entities:
        return set()
    firsts = lookups.first_references(view.db, entities, not_kind=CallRecord.kind, through=view.position)
    if not view.restricted:
        return set(firsts)
    visible = view.cores(firsts.values())

    def any_visible(entity: int) -> bool:
        rows = lookups.references(view.db, [entity], not_kinds=[CallRecord.kind], through=view.position)
        return any(view.stream([position for _, position, _ in rows]))

    return {entity for entity, first in firsts.items() if first in visible or any_visible(entity)}


def links_between(view: View, first: int, second: int) -> list[Record]:
    """Those that were undone included."""
    return [link for link in view.stream(view.about([first], [LinkRecord.kind])) if set(link.about) == {first, second}]


def live_link(view: View, first: int, second: int) -> Record | None:
    return next((r for r in links_between(view, first, second) if view.standing(r).live and not r.dropped), None)


def link_entities(tx: Writer, first: int, second: int, reason: str | None = None) -> Record:
    """The link between two entities, which is made unless it stands already."""
    if first == second:
        raise InvalidInput(f"{tx.names.text(first)} cannot be linked to itself")
    if tx.names.domain(first) != tx.names.domain(second):
        raise InvalidInput(f"{tx.names.text(first)} and {tx.names.text(second)} are not in one domain; move one first")
    return live_link(tx, first, second) or tx.append(LinkRecord(text=reason or ""), about=[first, second])


# From what a user typed to entity numbers. Nothing is matched by likeness: db-01 is not db-02.


def find(view: View, name: str) -> int | None:
    """The visible entity with this id, else with this name or alias. Two matches are an error."""
    number = view.names.number("entity", name)
    return number if number and existing(view, [number]) else _called(view, name)


def _called(view: View, name: str) -> int | None:
    candidates = describe(view, queries.entities_called(view.db, [name]))
    matches = [number for number, entity in candidates.items() if fold(name) in map(fold, _names(entity))]
    if len(matches) > 1 and len(set(view.linked_sets(matches).values())) > 1:
        ids = sorted(candidates[number].id for number in matches)
        more = f" or {len(ids) - _LISTED_MATCHES} more" if len(ids) > _LISTED_MATCHES else ""
        raise InvalidInput(f"{name!r} could be {', '.join(ids[:_LISTED_MATCHES])}{more}; give the id")
    return min(matches, key=lambda number: candidates[number].id, default=None)


def resolve(view: View, name: str) -> int:
    if number := find(view, name):
        return number
    near = near_ids(view, name)
    raise NotFound(f"there is no entity {name!r}" + (f"; did you mean {', '.join(near)}?" if near else ""))


def resolve_all(view: View, names: str | Sequence[str]) -> list[int]:
    return list(dict.fromkeys(resolve(view, name) for name in listed(names)))


def mention(tx: Writer, name: str) -> int:
    """The entity that a write names. An unknown `type:name` makes a placeholder, and a hidden one is Forbidden."""
    if not ENTITY_ID.fullmatch(name):
        return resolve(tx, name)
    if (number := tx.names.number("entity", name)) is None:
        return _called(tx, name) or entity_number(tx, name)
    if not tx.sees([number]):
        raise tx.refusal("entity", name)
    return number


def mention_all(tx: Writer, names: str | Sequence[str]) -> list[int]:
    return list(dict.fromkeys(mention(tx, name) for name in listed(names)))


class Mention(NamedTuple):
    """A name in a text."""

    phrase: str
    """As it is written there."""
    entities: list[int]
    """All that have this name, in order of id. More than one are namesakes, unless they are linked."""


def named_in(view: View, text: str) -> list[int]:
    """The visible entities whose id, name or alias stands in a text, in order."""
    return list(dict.fromkeys(entity for found in mentions_in(view, text) for entity in found.entities))


def mentions_in(view: View, text: str, *, any_case: bool = False) -> list[Mention]:
    """The names of visible entities in a text, in order. The longest name at a place wins.

    A name may lack its accents or its legal form. It must then look like a firm's name, unless `any_case`: Target Corp
    is not in "our target", nor Müller GmbH in "ask Anna Müller".
    """
    text = unicodedata.normalize("NFC", text)
    spans = list(WORD.finditer(text))
    words = [fold(span[0]) for span in spans]
    phrases = [
        [" ".join(words[start:end]) for end in range(min(start + _LONGEST_NAME_IN_WORDS, len(words)), start, -1)]
        for start in range(len(words))
    ]
    keys = list({phrase for starting in phrases for phrase in starting})
    if not (candidates := queries.entities_keyed(view.db, keys)):
        return []
    exact: defaultdict[str, list[int]] = defaultdict(list)
    informal: defaultdict[str, list[int]] = defaultdict(list)
    for number, entity in sorted(describe(view, candidates).items(), key=lambda item: item[1].id):
        own = {name_key(name) for name in (entity.id, *_names(entity))}
        for key in own:
            exact[key].append(number)
        for key in {key for name in _names(entity) for key in informal_keys(name)} - own:
            informal[key].append(number)
    found: list[Mention] = []
    resume = 0
    for start, starting in enumerate(phrases):
        for phrase in starting if start >= resume else ():
            begin, entities = spans[start].start(), exact.get(phrase, [])
            if phrase in informal and (any_case or _starts_a_name(text, begin)):
                entities = entities + informal[phrase]
            if entities:
                resume = start + phrase.count(" ") + 1
                found.append(Mention(text[begin : spans[resume - 1].end()], entities))
                break
    return found


def _starts_a_name(text: str, at: int) -> bool:
    return not text[at].islower() and not _BEFORE_A_SURNAME.search(text, max(at - 40, 0), at)


def _names(entity: Entity) -> list[str]:
    return [entity.name, *entity.aliases]


def near_ids(view: View, name: str) -> list[str]:
    """The ids of the visible entities whose names are most like this one, the likeliest first."""
    from rapidfuzz import fuzz

    key = name_key(name)
    scored = {
        (-score, candidate, view.names.text(entity))
        for backwards in (False, True)
        for rising in (True, False)
        for candidate, rows in _names_near(view, key, backwards, rising)
        if (score := fuzz.ratio(key, candidate, score_cutoff=_ALIKE_PERCENT))
        for _, entity in rows
    }
    return list(dict.fromkeys(entity_id for _, _, entity_id in sorted(scored)))[:_SUGGESTIONS]


def mistaken_for(view: View, name: str) -> list[int]:
    """The entities that an unknown name may be a slip for. Sharing a type does not make two ids alike."""
    from rapidfuzz import fuzz

    if find(view, name):
        return []
    own = default_name(name) if ENTITY_ID.fullmatch(name) else name
    alike = [one for one in near_ids(view, name) if fuzz.ratio(fold(own), fold(default_name(one))) >= _ALIKE_PERCENT]
    return [resolve(view, one) for one in dict.fromkeys([*alike, *near_ids(view, own)])][:_SUGGESTIONS]


def _names_near(view: View, key: str, backwards: bool, rising: bool) -> Iterator[tuple[str, Iterator[tuple[str, int]]]]:
    """The closest names of visible entities on one side of a key, each with its rows."""

    def visible() -> Iterator[tuple[str, int]]:
        for page in queries.names_near(view, key, backwards=backwards, rising=rising):
            seen = existing(view, (entity for _, entity in page))
            yield from (row for row in page if row[1] in seen)

    return islice(groupby(visible(), itemgetter(0)), _NAMES_EACH_WAY)
