"""Business tables, read through a mapping, and the first draft of such a mapping."""

import glob
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path, PurePath
from typing import IO, Any

import yaml

from watchkeep.connectors.tables import Cell, Table, candidate_tables, column_key, may_be_table
from watchkeep.core.errors import InvalidInput
from watchkeep.core.time import moment
from watchkeep.importers.files import files_at
from watchkeep.importers.items import Entity, Fact, Item, Origin, Skip, present, slug
from watchkeep.importers.options import ColumnValue, ImportOptions, TableMapping, mappings_for
from watchkeep.importers.source import Format, Source
from watchkeep.importers.values import CURRENCY, Ambiguous, date_readings, number_readings, read_boolean

_PARSED = ("date", "number")


def _parse(source: Source) -> Iterator[Item]:
    if not (mappings := mappings_for(source.name, source.options.mapping)):
        raise InvalidInput("a table needs --mapping; draft one with --suggest-mapping")
    # The whole file is one snapshot. Files of other entities or facts under the same origin end nothing of it.
    held = {
        mapping.type if mapping.defines else "+".join([*mapping.references, *mapping.values]) for mapping in mappings
    }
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
        if sign := CURRENCY.search(table.text(cells, value.column) or ""):
            first = table.currencies.setdefault(value.column, sign[0].strip())
            if first != sign[0].strip():
                raise Ambiguous(f"{value.column} has amounts in {first} and {sign[0].strip()}; map it as text")
        return int(number) if number is not None and number.is_integer() and abs(number) < 2**53 else number
    if value.type == "date":
        time = table.time(cells, value.column)
        return None if time is None else moment(time).isoformat().removesuffix("T00:00:00+00:00")
    text = table.text(cells, value.column)
    return read_boolean(text) if text and value.type == "boolean" else text


FORMATS = [
    Format(
        "table", lambda source: may_be_table(source) and bool(mappings_for(source.name, source.options.mapping)), _parse
    )
]


_ROWS = 2000
_MOST_VALUES = 12
_PREAMBLE = "# A draft: check each table's type, key and references, and delete the values that agents need not know.\n"
_ROLES = {
    "name": ("name", "title", "full name", "display name", "property name", "subject"),
    "valid_from": ("valid from", "_fivetran_start", "dbt_valid_from", "start date", "effective date", "starts"),
    "valid_to": ("valid to", "_fivetran_end", "dbt_valid_to", "end date", "expiry date", "ends"),
    "deleted": ("is deleted", "deleted", "_fivetran_deleted"),
}
_TABLE_NAME = re.compile(r"\.(csv|tsv|xlsx)(\.gz)?$", re.IGNORECASE)
_BULK_COPY = re.compile(r".*\+\|.*&\|$", re.MULTILINE)


@dataclass
class _Sketch:
    file: str
    type: str
    table: Table
    cells: dict[str, list[str]]
    """Each column's filled cells, from the first rows."""
    rows: int
    layout: dict[str, Any]

    def unique(self, column: str) -> bool:
        return len(set(self.cells[column])) == self.rows

    def named(self, names: Sequence[str]) -> str | None:
        by_key = {column_key(column): column for column in self.cells}
        return next((by_key[column_key(name)] for name in names if column_key(name) in by_key), None)

    @property
    def key(self) -> str:
        obvious = self.named(("id", f"{self.type} id", "key", f"{self.type} number", self.type))
        return obvious or next(filter(self.unique, self.cells), next(iter(self.cells)))


def suggest_mapping(inputs: Sequence[Path | IO[bytes]], *, encoding: str | None = None) -> str:
    """YAML with a document for each table among these files, folders and streams."""
    options = ImportOptions(encoding=encoding)
    files = [file for given in inputs if isinstance(given, Path) for file in files_at(given)]
    sources = [file.open(options) for file in files if file.named or _TABLE_NAME.search(file.name)]
    sources += [Source.read(given, "table", options) for given in inputs if not isinstance(given, Path)]
    if not (sketches := [_sketch(source) for source in sources]):
        raise InvalidInput("there is no CSV, TSV or XLSX file to suggest a mapping for")
    drafts = [_draft(sketch, sketches) for sketch in sketches]
    return _PREAMBLE + yaml.safe_dump_all(drafts, sort_keys=False, allow_unicode=True, default_flow_style=None)


def _sketch(source: Source) -> _Sketch:
    file = PurePath(source.name).name.removesuffix(".gz")
    layout: dict[str, Any] = {"delimiter": "+|", "row_end": "&|"} if _BULK_COPY.match(source.head) else {}
    mapping = TableMapping(type="row", key=["id"], **layout)
    tables = [] if source.is_json else list(candidate_tables(source, mapping))
    # A title has fewer cells than the header below it; a ragged row has more than most.
    widths = [len(table.header) for table in tables]
    usual = max(widths, key=lambda width: (widths.count(width) * (width > 1), width), default=0)
    if usual < 2:
        raise InvalidInput(f"{source.name}: not a table, so there is no mapping to suggest")
    table = next(table for table in tables if len(table.header) >= usual)
    if any(number_readings(name) for name in table.header):
        width = max(widths)
        layout["columns"] = [f"column_{number}" for number in range(1, width + 1)]
        table = Table(layout["columns"], 0, table.scan, table.sheet)
    rows = [cells for _, cells in islice(table.rows(), _ROWS)]
    columns = [column for column in table.header if column_key(column)]
    cells = {column: [text for row in rows if (text := table.text(row, column))] for column in columns}
    return _Sketch(file, _type_of(file), table, cells, len(rows), layout | present(sheet=table.sheet))


def _type_of(file: str) -> str:
    words = slug(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", file.partition(".")[0])).removesuffix("_history")
    singular = re.sub(r"(?<![su])s$", "", re.sub(r"ies$", "y", words))
    return singular if re.fullmatch("[a-z][a-z0-9_]*", singular) else "row"


def _draft(sketch: _Sketch, others: list[_Sketch]) -> dict[str, Any]:
    first, _, second = sketch.type.partition("_")
    if (
        (own := sketch.named([f"{first} id"]))
        and (other := sketch.named([f"{second} id"]))
        and not sketch.named(["id"])
    ):
        # An association table, such as deal_contact.
        link = {second: {"column": other, "type": second}}
        return {"file": glob.escape(sketch.file), "type": first, "key": own, "defines": False, "references": link}
    roles = {role: sketch.named(names) for role, names in _ROLES.items()}
    roles["name"] = roles["name"] or sketch.named((f"{sketch.type} name", f"property {sketch.type} name"))
    rest = [column for column, cells in sketch.cells.items() if cells and column not in (sketch.key, *roles.values())]
    references = {column: found for column in rest if (found := _reference(sketch, column, others))}
    plain = [column for column in rest if column not in references and not column.startswith("_")]
    values = sorted(plain, key=lambda column: -len(sketch.cells[column]))[:_MOST_VALUES]
    return present(
        file=glob.escape(sketch.file) if "." in sketch.file else None,
        type=sketch.type,
        key=sketch.key,
        **roles,
        **sketch.layout,
        references={_predicate(column): reference for column, reference in references.items()},
        values={slug(column): _draft_value(column, sketch.cells[column]) for column in plain if column in values},
    )


def _stem(column: str) -> str:
    return slug(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", column)).removesuffix("_id")


def _predicate(column: str) -> str:
    return {"owner": "owned_by", "parent": "part_of"}.get(_stem(column), _stem(column))


def _reference(sketch: _Sketch, column: str, others: list[_Sketch]) -> dict[str, str] | None:
    stem, values = _stem(column), set(sketch.cells[column])
    if column_key(column) != column_key(stem):
        return {"column": column, "type": {"owner": "person", "parent": sketch.type}.get(stem, stem)}
    if all(number_readings(value) for value in values):
        return None
    for other in others:
        for by, target in (("key", other.key), ("name", other.named(_ROLES["name"]))):
            if target and 2 * len(values & set(other.cells[target])) > len(values):
                return {"column": column, "type": other.type, "by": by}
    return None


def _draft_value(column: str, cells: list[str]) -> str | dict[str, str]:
    sample = cells[:50]
    # A leading zero marks a code, such as a postcode, and not a number.
    if all(number_readings(cell) and not re.match(r"0\d|\+", cell) for cell in sample):
        return {"column": column, "type": "number"}
    if all(date_readings(cell) for cell in sample):
        return {"column": column, "type": "date"}
    return column
