"""The positions of facts, a page at a time from the index, so that no more of a hub is read than is used."""

import heapq
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, Literal

from watchkeep.store.view import View

End = Literal["subject", "object"]
Filters = Mapping[str, Sequence[int] | Sequence[str]]
"""By column of the table `facts`, the values that it may have. "object + 0" keeps a query off that column's index."""

_AT_ONCE = 5_000
_FIRST_PAGE = 32


def conditions(filters: Filters) -> str:
    return "".join(f" AND {column} IN ?" for column in filters)


def in_order(view: View, filters: Filters) -> Iterator[int]:
    """The known facts that pass the filters, in log order. Some may be hidden."""
    if "subject" not in filters and "object" not in filters:
        return _paged(view, conditions(filters), list(filters.values()))
    sql = f"SELECT position FROM facts WHERE position + 0 <= ?{conditions(filters)} LIMIT {_AT_ONCE}"
    if len(positions := view.db.column(sql, view.position, *filters.values())) < _AT_ONCE:
        return iter(sorted(positions))
    end: End = "subject" if "subject" in filters else "object"
    others = {column: values for column, values in filters.items() if column not in (end, "predicate")}
    return heapq.merge(
        *(
            _paged(view, f" AND {end} = ? AND predicate = ?{conditions(others)}", [entity, name, *others.values()])
            for entity in filters[end]
            for name in predicates_at(view, end, int(entity), filters.get("predicate"))
        )
    )


def newest_first(view: View, end: End, entity: int, predicate: str) -> Iterator[int]:
    """The known facts of one predicate that have an entity at one end. Some may be hidden."""
    return _paged(view, f" AND {end} = ? AND predicate = ?", [entity, predicate], backwards=True)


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
