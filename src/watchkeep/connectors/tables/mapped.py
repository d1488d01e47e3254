"""Business tables, read through a mapping."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from watchkeep.connectors.tables import Cell, Table, candidate_tables, may_be_table
from watchkeep.core.errors import InvalidInput
from watchkeep.core.time import moment
from watchkeep.importers.items import Entity, Fact, Item, Origin, Skip, present
from watchkeep.importers.options import ColumnValue, TableMapping, mappings_for
from watchkeep.importers.source import Format, Source
from watchkeep.importers.values import CURRENCY, Ambiguous, read_boolean

_PARSED = ("date", "number")


def _parse(source: Source) -> Iterator[Item]:
    if not (mappings := mappings_for(source.name, source.options.mapping)):
        raise InvalidInput("a table needs --mapping; draft one with --suggest-mapping")
    # The whole file is one snapshot. Files of other entities or facts under the same origin end nothing of it.
    held = {
        mapping.type if mapping.defines else "+".join([*mapping.references, *mapping.values]) for mapping in mappings
    }
    # A column of lists holds many values, as an association table does.
    held |= {name for one in mappings for name, reference in one.references.items() if reference.separator}
    yield Origin(snapshot=f"table {' '.join(sorted(held))}", lacks_line_end=source.lacks_line_end)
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
        aliases = texts(mapping.aliases)
        name = " ".join(texts(mapping.name)) or (aliases[0] if aliases and mapping.name else "/".join(key))
        yield Entity(entity, name, aliases, present(labels=labels), at=start)
    for predicate, reference in mapping.references.items():
        targets = texts([reference.column])
        if reference.separator and targets:
            targets = list(filter(None, map(str.strip, targets[0].split(reference.separator))))
        for target in targets:
            other = f"{reference.type}:{reference.spellings.get(target, target)}"
            yield Fact(entity, predicate, other, None, start, end, by_name=reference.by == "name")
    for predicate, column in mapping.values.items():
        if (value := _value(table, cells, column)) is not None:
            yield Fact(entity, predicate, None, value, start, end)


def _value(table: Table, cells: list[Cell], value: ColumnValue) -> Any:
    if value.type == "number":
        number = table.number(cells, value.column)
        if sign := CURRENCY.search(table.text(cells, value.column) or ""):
            first = table.currencies.setdefault(value.column, sign[0].strip())
            if first != sign[0].strip():
                raise Ambiguous(f"{value.column} has amounts in {first} and {sign[0].strip()}; map it as text")
        return int(number) if number is not None and number.is_integer() and abs(number) < 2**53 else number
    if value.type == "date":
        time = table.time(cells, value.column)
        return None if time is None else moment(time).isoformat().removesuffix("T00:00:00+00:00")
    text = table.text(cells, value.column)
    text = text and value.spellings.get(text, text)
    return read_boolean(text) if text and value.type == "boolean" else text


FORMATS = [
    Format(
        "table", lambda source: may_be_table(source) and bool(mappings_for(source.name, source.options.mapping)), _parse
    )
]
