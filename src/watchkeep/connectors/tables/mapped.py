"""Business tables, read through a mapping."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from watchkeep.core.errors import InvalidInput
from watchkeep.core.time import moment
from watchkeep.importers.items import Entity, Fact, Item, Origin, Skip, present
from watchkeep.importers.mapping import ColumnValue, TableMapping, mappings_for
from watchkeep.importers.reading.tables import Cell, Table, candidate_tables
from watchkeep.importers.reading.values import read_boolean
from watchkeep.importers.source import Format, Source

_PARSED = ("date", "number")


def _parse(source: Source) -> Iterator[Item]:
    if not (mappings := mappings_for(source.name, source.options.mapping)):
        raise InvalidInput("a table needs --mapping; draft one with --suggest-mapping")
    # The whole file is one snapshot. Files of other entities or facts under the same origin end nothing of it.
    held = {
        mapping.type if mapping.defines else "+".join([*mapping.references, *mapping.values]) for mapping in mappings
    }
    yield Origin(snapshot=f"table {' '.join(sorted(held))}")
    for mapping in mappings:
        table = _table(source, mapping)
        columns = {type: [value.column for value in mapping.values.values() if value.type == type] for type in _PARSED}
        table.settle([mapping.valid_from, mapping.valid_to, *columns["date"]], columns["number"])
        rows = partial(table.items, partial(_row, table, mapping))
        if any(reference.by == "name" and reference.type == mapping.type for reference in mapping.references.values()):
            # A row can name one further down.
            yield from (item for item in rows() if isinstance(item, Entity))
            yield from (item for item in rows() if not isinstance(item, Entity))
        else:
            yield from rows()


def _table(source: Source, mapping: TableMapping) -> Table:
    def missing(table: Table) -> list[str]:
        return [column for column in mapping.wanted() if not table.column([column])]

    best = min(candidate_tables(source, mapping), key=lambda table: len(missing(table)), default=None)
    if best is None:
        raise InvalidInput("the table is empty")
    if absent := missing(best):
        raise InvalidInput(f"the mapping names the column {absent[0]!r}; the table has {', '.join(best.header):.300}")
    return best


def _row(table: Table, mapping: TableMapping, cells: list[Cell]) -> Iterator[Item]:
    def texts(columns: list[str]) -> list[str]:
        return [" ".join(text.split()) for column in columns if (text := table.text(cells, column))]

    if len(key := texts(mapping.key)) < len(mapping.key):
        raise InvalidInput(f"the key ({', '.join(mapping.key)}) is empty")
    if (deleted := table.text(cells, mapping.deleted)) and read_boolean(deleted):
        yield Skip(f"marked as deleted in {mapping.deleted}", invalid=False)
        return
    entity = f"{mapping.type}:{'/'.join(key)}"
    start, end = table.time(cells, mapping.valid_from), table.time(cells, mapping.valid_to)
    if start is not None and end is not None and end <= start:
        raise InvalidInput(f"{mapping.valid_to} is not after {mapping.valid_from}")
    if mapping.defines:
        labels = {column: text for column in mapping.labels if (text := table.text(cells, column))}
        name = " ".join(texts(mapping.name)) or "/".join(key)
        yield Entity(entity, name, texts(mapping.aliases), present(labels=labels), at=start)
    for predicate, reference in mapping.references.items():
        for target in texts([reference.column]):
            other = f"{reference.type}:{reference.spellings.get(target, target)}"
            yield Fact(entity, predicate, other, None, start, end, by_name=reference.by == "name")
    for predicate, column in mapping.values.items():
        if (value := _value(table, cells, column)) is not None:
            yield Fact(entity, predicate, None, value, start, end)


def _value(table: Table, cells: list[Cell], value: ColumnValue) -> Any:
    if value.type == "number":
        number = table.number(cells, value.column)
        return int(number) if number is not None and number.is_integer() and abs(number) < 2**53 else number
    if value.type == "date":
        time = table.time(cells, value.column)
        return None if time is None else moment(time).isoformat().removesuffix("T00:00:00+00:00")
    text = table.text(cells, value.column)
    return read_boolean(text) if text and value.type == "boolean" else text


def may_be_table(source: Source) -> bool:
    return not source.is_json and source.may_be_yaml and not source.name.lower().endswith((".yaml", ".yml"))


FORMATS = [
    Format(
        "table", lambda source: may_be_table(source) and bool(mappings_for(source.name, source.options.mapping)), _parse
    )
]
