"""What a name that matches nothing may have meant. Only the names that sort near it are compared with it."""

from collections.abc import Iterable, Iterator
from itertools import groupby, islice
from operator import itemgetter

from watchkeep.graph.entities import existing
from watchkeep.graph.indexes import name_key
from watchkeep.store.names import SHARED
from watchkeep.store.view import View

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
