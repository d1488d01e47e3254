"""Who uses a column, however far downstream.

It is kept beside the `depends_on` edges, as one record for each pair of tables, so no walk or listing meets a column.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from watchkeep.core import limits
from watchkeep.core.view import View
from watchkeep.graph.claims import holding
from watchkeep.graph.records import DEPENDS_ON, ColumnsRecord

Columns = frozenset[str] | None
"""Names in lower case. None is all of a table's."""


class Reads(NamedTuple):
    """What one table reads of another."""

    feeds: Mapping[str, Sequence[str]]
    """For each of its own columns, those that it is made from."""
    rows: Sequence[str] = ()
    """Those that it filters, joins or groups by. They bear on all of its own. "*" is every one."""
    named: Sequence[str] = ()
    """Those that it names to no effect. Only their removal breaks it."""
    all_but: Sequence[str] | None = None
    """With `SELECT *`, it passes on every column except these."""

    @property
    def names(self) -> set[str]:
        return {*self.named, *self.rows}.union(*self.feeds.values()) - {"*"}

    def spread(self, columns: Columns) -> Columns:
        """Its own columns that are wrong when these are."""
        if columns is None or "*" in self.rows or not columns.isdisjoint(self.rows):
            return None
        passed = frozenset() if self.all_but is None else columns.difference(self.all_but)
        return passed.union(own for own, read in self.feeds.items() if not columns.isdisjoint(read))


class Use(NamedTuple):
    hops: int
    columns: Columns
    """Its own columns that depend on those asked about."""
    certain: bool
    """False if somewhere on the way it is not known which columns are read, as of a dashboard."""
    record: int
    """What says so: the columns that it reads or, if those are not known, its edge."""
    by_name: bool = False
    """Its code names one of them, or something made from one, where `SELECT *` would not."""


def latest_columns(view: View, entities: Iterable[int]) -> list[ColumnsRecord]:
    """The records that hold of these entities, as readers or as what is read."""
    records = view.load(ColumnsRecord, view.about(entities, [ColumnsRecord.kind]))
    standings = view.standings(records)
    return list({(one.about, one.speaker): one for one in records.values() if standings[one.position].live}.values())


def _reads(record: ColumnsRecord) -> Reads | None:
    stated = record.content.get("reads")
    return None if stated is None else Reads(*stated)


def columns_met(view: View, entity: int) -> set[str]:
    """The columns of a table that its own code, or that of its readers, names. A bare name may be another table's."""
    same = set(view.linked_sets([entity])[entity])
    found: set[str] = set()
    frontier, seen = same, set(same)
    while frontier and len(seen) <= limits.WALK_ENTITIES:
        passing = set()
        for record in latest_columns(view, frontier):
            reader, table = record.about
            if (reads := _reads(record)) and reader in same:
                found.update(reads.feeds)
            elif reads and table in frontier:
                found |= reads.names
                if reads.all_but is not None:
                    passing.add(reader)
        frontier = passing - seen
        seen |= frontier
    return found


def first_with_column(view: View, tables: Iterable[int], columns: Collection[str]) -> list[int]:
    """Those of which one of these columns is read or made, and that do not take it from another table."""
    having, taking = set(), set()
    for record in latest_columns(view, tables):
        if reads := _reads(record):
            reader, table = record.about
            having |= {table} if reads.names.intersection(columns) else set()
            having |= {reader} if reads.feeds.keys() & columns else set()
            if any(one in (reads.spread(frozenset([one])) or ()) for one in columns):
                taking.add(reader)
    # A table that has it only by `*` stands in for its source, of which nothing names it.
    return sorted(having - taking or having)


def users_of_columns(view: View, entity: int, columns: Collection[str], *, gone: bool = False) -> dict[int, Use]:
    """Whatever lies downstream, nearest first, except what is known not to use these columns.

    If they have `gone`, what names one breaks as a whole.
    Of entities that are linked, the first to be named stands for all.
    """
    start = min(view.linked_sets([entity])[entity])
    uses = {start: Use(0, frozenset(name.casefold() for name in columns), certain=True, record=0)}
    frontier = {start}
    # A table is visited again when a longer path brings it more columns.
    while frontier and len(uses) <= limits.WALK_ENTITIES:
        reached = _one_hop(view, {table: uses[table] for table in frontier}, gone)
        frontier = set()
        for table, use in reached:
            merged = _merged(uses[table], use) if table in uses else use
            if table != start and merged != uses.get(table):
                uses[table] = merged
                if merged.columns != frozenset() and not _is_job(view, table):
                    frontier.add(table)
    if frontier:
        view.degrade(f"a walk downstream stopped at {limits.WALK_ENTITIES} entities")
    return dict(sorted(uses.items(), key=lambda pair: (pair[1].hops, pair[0]))[1 : limits.WALK_ENTITIES + 1])


def _one_hop(view: View, tables: Mapping[int, Use], gone: bool) -> list[tuple[int, Use]]:
    """OpenLineage has a job between two tables. It uses a column if a table that it writes does."""
    consumers = _consumers(view, tables)
    outputs = _consumers(view, {one for found in consumers.values() for one in found if _is_job(view, one)})
    records = latest_columns(view, view.linked_sets(tables))
    same = view.linked_sets({entity for record in records for entity in record.about})
    traced = defaultdict(list)
    for record in records:
        if reads := _reads(record):
            traced[tuple(min(same[entity]) for entity in record.about)].append((reads, record.position))
    reached = []
    for table, use in tables.items():
        for consumer, edge in consumers[table].items():
            for reader in outputs.get(consumer) or [consumer]:
                for further in _passed_on(use, traced[reader, table], edge, gone):
                    beyond = further._replace(hops=further.hops + (reader != consumer))
                    reached += [(consumer, further), (reader, beyond)]
    return reached


def _passed_on(use: Use, traced: list[tuple[Reads, int]], edge: int, gone: bool) -> Iterator[Use]:
    if not traced:
        yield Use(use.hops + 1, None, certain=False, record=edge)
    for reads, position in traced:
        columns, by_name = reads.spread(use.columns), not reads.names.isdisjoint(use.columns or ())
        if by_name or columns != frozenset():
            yield Use(use.hops + 1, None if gone and by_name else columns, use.certain, position, by_name)


def _merged(first: Use, other: Use) -> Use:
    columns = None if first.columns is None or other.columns is None else first.columns | other.columns
    certain, by_name = first.certain or other.certain, first.by_name or other.by_name
    return Use(min(first.hops, other.hops), columns, certain, first.record, by_name)


def _consumers(view: View, entities: Collection[int]) -> defaultdict[int, dict[int, int]]:
    """For each, its direct consumers and their edges."""
    edges = holding(view, objects=entities, predicates=[DEPENDS_ON]) if entities else []
    same = view.linked_sets({end for edge in edges for end in (edge.subject, edge.object) if end})
    view.names.fetch(same)
    found: defaultdict[int, dict[int, int]] = defaultdict(dict)
    for edge in edges:
        found[min(same[edge.object or 0])][min(same[edge.subject])] = edge.position
    return found


def _is_job(view: View, entity: int) -> bool:
    return view.names.text(entity).startswith("job:")
