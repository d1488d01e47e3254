"""A first draft of a mapping file, from a look at the tables."""

import glob
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path, PurePath
from typing import IO, Any

import yaml

from watchkeep.core.errors import InvalidInput
from watchkeep.importers.files import files_at
from watchkeep.importers.items import present, slug
from watchkeep.importers.mapping import TableMapping
from watchkeep.importers.options import ImportOptions
from watchkeep.importers.reading.tables import Table, candidate_tables, column_key
from watchkeep.importers.reading.values import date_readings, number_readings
from watchkeep.importers.source import Source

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
        values={slug(column): _value(column, sketch.cells[column]) for column in plain if column in values},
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


def _value(column: str, cells: list[str]) -> str | dict[str, str]:
    sample = cells[:50]
    # A leading zero marks a code, such as a postcode, and not a number.
    if all(number_readings(cell) and not re.match(r"0\d|\+", cell) for cell in sample):
        return {"column": column, "type": "number"}
    if all(date_readings(cell) for cell in sample):
        return {"column": column, "type": "date"}
    return column
