"""From what a user typed to entity numbers. Nothing is matched by likeness: db-01 is not db-02."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, islice
from operator import itemgetter

from watchkeep.core.errors import InvalidInput, NotFound
from watchkeep.core.inputs import listed
from watchkeep.core.names import SHARED
from watchkeep.core.text import fold
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.graph.entities import ENTITY_ID, Entity, describe, entity_number, existing
from watchkeep.graph.queries import name_key, words_of

_LONGEST_NAME_IN_WORDS = 6
_LISTED_MATCHES = 10


def find(view: View, name: str) -> int | None:
    """The visible entity with this id, else with this name or alias. Two matches are an error."""
    number = view.names.number("entity", name)
    return number if number and existing(view, [number]) else _called(view, name)


def _called(view: View, name: str) -> int | None:
    candidates = describe(view, view.db.column("SELECT entity FROM entity_names WHERE name = ?", name_key(name)))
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


def named_in(view: View, text: str) -> list[int]:
    """The visible entities whose id, name or alias stands in a text, in order. The longest name at a place wins."""
    words = words_of(text)
    phrases = [
        [" ".join(words[start:end]) for end in range(min(start + _LONGEST_NAME_IN_WORDS, len(words)), start, -1)]
        for start in range(len(words))
    ]
    keys = list({phrase for starting in phrases for phrase in starting})
    if not (candidates := view.db.column("SELECT entity FROM entity_names WHERE name IN ?", keys)):
        return []
    called: defaultdict[str, list[int]] = defaultdict(list)
    for number, entity in sorted(describe(view, candidates).items(), key=lambda item: item[1].id):
        for key in {name_key(name) for name in (entity.id, *_names(entity))}:
            called[key].append(number)
    found: list[int] = []
    resume = 0
    for start, starting in enumerate(phrases):
        if start >= resume and (phrase := next((phrase for phrase in starting if phrase in called), None)):
            found += called[phrase]
            resume = start + phrase.count(" ") + 1
    return list(dict.fromkeys(found))


def _names(entity: Entity) -> list[str]:
    return [entity.name, *entity.aliases]


_SUGGESTIONS = 3
_NAMES_EACH_WAY = 60
_PAGE = 128
_ALIKE_PERCENT = 70


def near_ids(view: View, name: str) -> list[str]:
    """The ids of the visible entities whose names are most like this one, the likeliest first."""
    from rapidfuzz import fuzz

    key = name_key(name)
    scored = {
        (-score, candidate, view.names.text(entity))
        for column, start in (("name", key), ("backwards", key[::-1]))
        for rising in (True, False)
        for candidate, rows in islice(groupby(_names_from(view, column, start, rising), itemgetter(0)), _NAMES_EACH_WAY)
        if (score := fuzz.ratio(key, candidate, score_cutoff=_ALIKE_PERCENT))
        for _, entity in rows
    }
    return list(dict.fromkeys(entity_id for _, _, entity_id in sorted(scored)))[:_SUGGESTIONS]


def _names_from(view: View, column: str, start: str, rising: bool) -> Iterator[tuple[str, int]]:
    """Each name of a visible entity, with that entity, in a column's order from `start` while they begin like it."""
    beginning = start[: len(start) // 4 + 1]
    beyond, within, order, bound = (
        (">", "<", "ASC", f"{beginning}\U0010ffff") if rising else ("<", ">=", "DESC", beginning)
    )
    held = [] if view.reader.domains is None else [[SHARED, *_numbers(view, view.reader.domains)]]
    scope = " AND (SELECT domain FROM names WHERE number = entity) IN ?" if held else ""
    sql = (
        f"SELECT name, {column}, entity FROM entity_names WHERE ({column}, entity) {beyond} (?, ?)"
        f" AND {column} {within} ? AND position <= ?{scope} ORDER BY {column} {order}, entity {order} LIMIT {_PAGE}"
    )
    after = (start, 0)
    while rows := view.db.query(sql, *after, bound, view.position, *held):
        visible = existing(view, (entity for _, _, entity in rows))
        yield from ((name, entity) for name, _, entity in rows if entity in visible)
        after = rows[-1][1:]


def _numbers(view: View, domains: Iterable[str]) -> Iterator[int]:
    return filter(None, (view.names.number("domain", domain) for domain in domains))
