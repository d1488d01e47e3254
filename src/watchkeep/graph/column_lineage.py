"""Who uses a column, however far downstream.

It is kept beside the `depends_on` edges, as one record for each pair of tables, so no walk or listing meets a column.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from watchkeep.core import limits
from watchkeep.core.records import Record, json_part
from watchkeep.core.view import View
from watchkeep.graph.claims import holding
from watchkeep.graph.records import DEPENDS_ON

Columns = frozenset[str] | None
"""Names in lower case. None is all of a table's."""


class Reads(NamedTuple):
    """What one table reads of another."""

    feeds: Mapping[str, Sequence[str]]
    """For each of its own columns, those that it is made from."""
    rows: Sequence[str] = ()
    """Those that it filters, joins or groups by. They bear on all of its own."""
    named: Sequence[str] = ()
    """Those that it names to no effect. Only their removal breaks it."""
    all_but: Sequence[str] | None = None
    """With `SELECT *`, it passes on every column except these."""

    def names(self, columns: Collection[str]) -> bool:
        return not set(columns).isdisjoint({*self.named, *self.rows}.union(*self.feeds.values()))

    def spread(self, columns: Columns) -> Columns:
        """Its own columns that are wrong when these are."""
        if columns is None or not columns.isdisjoint(self.rows):
            return None
        passed = frozenset() if self.all_but is None else columns.difference(self.all_but)
        return passed.union(own for own, read in self.feeds.items() if not columns.isdisjoint(read))


class ColumnsRecord(Record, kind="columns", bookkeeping=True):
    """What the first entity that it is about reads of the second."""

    time: int
    snapshot: bool
    content: dict[str, Any] = json_part({})

    @property
    def speaker(self) -> int | None:
        """A record replaces the earlier ones of its pair and speaker. All events speak as one."""
        return self.origin if self.snapshot else None

    @property
    def reads(self) -> Reads | None:
        """None if the code could not be traced."""
        stated = self.content.get("reads")
        return None if stated is None else Reads(*stated)

    def describe(self, view: View) -> str:
        return f"imported the columns that {view.names.text(self.about[0])} reads of {view.names.text(self.about[1])}"


class Use(NamedTuple):
    hops: int
    columns: Columns
    """Its own columns that depend on those asked about."""
    certain: bool
    """False if somewhere on the way it is not known which columns are read, as of a dashboard."""
    by_name: bool = False
    """Its code names one of them, or something made from one, where `SELECT *` would not."""
    record: int | None = None


def latest_columns(view: View, entities: Iterable[int]) -> list[ColumnsRecord]:
    """The records that hold of these entities, as readers or as what is read."""
    records = view.load(ColumnsRecord, view.about(entities, [ColumnsRecord.kind]))
    standings = view.standings(records)
    return list({(one.about, one.speaker): one for one in records.values() if standings[one.position].live}.values())


def users_of_columns(view: View, entity: int, columns: Collection[str]) -> dict[int, Use]:
    """Whatever lies downstream, nearest first, except what is known not to use these columns.

    Of entities that are linked, the first to be named stands for all.
    """
    start = min(view.linked_sets([entity])[entity])
    uses = {start: Use(0, frozenset(name.casefold() for name in columns), certain=True)}
    frontier = {start}
    # A table is visited again when a longer path brings it more columns.
    while frontier and len(uses) <= limits.WALK_ENTITIES:
        reached = _one_hop(view, {table: uses[table] for table in frontier})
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


def _one_hop(view: View, tables: Mapping[int, Use]) -> list[tuple[int, Use]]:
    """OpenLineage has a job between two tables. It uses a column if a table that it writes does."""
    consumers = _consumers(view, tables)
    outputs = _consumers(view, {one for found in consumers.values() for one in found if _is_job(view, one)})
    records = latest_columns(view, view.linked_sets(tables))
    same = view.linked_sets({entity for record in records for entity in record.about})
    traced = defaultdict(list)
    for record in records:
        if reads := record.reads:
            traced[tuple(min(same[entity]) for entity in record.about)].append((reads, record.position))
    reached = []
    for table, use in tables.items():
        for consumer in consumers[table]:
            for reader in outputs.get(consumer) or [consumer]:
                for further in _passed_on(use, traced[reader, table]):
                    reached += [
                        (consumer, further),
                        (reader, further._replace(hops=further.hops + (reader != consumer))),
                    ]
    return reached


def _passed_on(use: Use, traced: list[tuple[Reads, int]]) -> Iterator[Use]:
    if not traced:
        yield Use(use.hops + 1, None, certain=False)
    for reads, position in traced:
        columns, by_name = reads.spread(use.columns), reads.names(use.columns or ())
        if by_name or columns != frozenset():
            yield Use(use.hops + 1, columns, use.certain, by_name, position)


def _merged(first: Use, other: Use) -> Use:
    columns = None if first.columns is None or other.columns is None else first.columns | other.columns
    certain, by_name = first.certain or other.certain, first.by_name or other.by_name
    return Use(min(first.hops, other.hops), columns, certain, by_name, first.record or other.record)


def _consumers(view: View, entities: Collection[int]) -> defaultdict[int, list[int]]:
    edges = holding(view, objects=entities, predicates=[DEPENDS_ON]) if entities else []
    same = view.linked_sets({end for edge in edges for end in (edge.subject, edge.object) if end})
    view.names.fetch(same)
    found: defaultdict[int, list[int]] = defaultdict(list)
    for edge in edges:
        found[min(same[edge.object or 0])].append(min(same[edge.subject]))
    return found


def _is_job(view: View, entity: int) -> bool:
    return view.names.text(entity).startswith("job:")
