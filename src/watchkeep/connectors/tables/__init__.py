"""CSV, TSV and XLSX files as a header and a stream of rows. Each module here reads one kind of table."""

import csv
import re
import unicodedata
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from datetime import date
from functools import lru_cache, partial
from itertools import islice, tee, zip_longest
from typing import Any

from watchkeep.connectors.postmortems.dates import ZONE
from watchkeep.core import limits
from watchkeep.core.errors import InvalidInput
from watchkeep.core.time import moment
from watchkeep.importers import values
from watchkeep.importers.items import Item, Skip, Tally, slug
from watchkeep.importers.options import TableMapping
from watchkeep.importers.source import Source

Cell = str | float | date
Row = tuple[int, list[Cell]]
Scan = Callable[[], Iterator[Row]]

ZONE_COLUMNS = ("time zone", "tz")
ENDING_ZONE = re.compile(rf"(?<=\S)[ _]+[(\[]?({ZONE})(?: [Tt]ime)?[)\]]?$")

_OWN_OFFSET = re.compile(r":\d\d(\.\d+)? ?(Z|[-+]\d\d(:?\d\d)?)$")
_TIME_OF_DAY = re.compile(r"\d\d?:\d\d(?!.*\d{4})")
_ROWS_ABOVE_HEADER = 30
_WITNESSES = 200
_DELIMITERS = [",", ";", "\t", "|"]
_TOTALS = {"total", "totals", "grand total", "sum"}
_NOTHING = {"", "null", "n/a", "#n/a", "\\n"}


@lru_cache(4096)
def column_key(name: str) -> str:
    """The form in which columns are compared: `Account ID`, `account_id` and `AccountId` are one."""
    return slug(unicodedata.normalize("NFKC", name)).replace("_", "")


def cell_text(cell: Cell) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return cell.isoformat() if isinstance(cell, date) else str(cell)


@dataclass
class Table:
    header: list[str]
    header_line: int
    scan: Scan
    """Reads the file's rows from the top. Only one scan can be under way."""
    sheet: str | None = None
    date_format: str | None = None
    decimal: str | None = None
    decimal_comma_likely: bool = False
    """Spreadsheets write semicolons where the comma is the decimal mark."""
    lacks_line_end: bool = False
    """The file stops without ending its last line, as one that was cut short does."""
    currencies: dict[str, str] = field(default_factory=dict)
    """The sign that each column of amounts was first seen with."""
    _index: dict[str, int] = field(init=False)

    def __post_init__(self) -> None:
        self._index = {column_key(name): index for index, name in reversed(list(enumerate(self.header)))}

    def column(self, names: Iterable[str]) -> str | None:
        """The first of these columns that the table has."""
        return next((name for name in names if column_key(name) in self._index), None)

    def rows(self) -> Iterator[Row]:
        return (row for row in self.scan() if row[0] > self.header_line and any(cell != "" for cell in row[1]))

    def cell(self, cells: Sequence[Cell], column: str | None) -> Cell | None:
        index = self._index[column_key(column)] if column else len(cells)
        if index >= len(cells) or (isinstance(cell := cells[index], str) and cell.lower() in _NOTHING):
            return None
        return cell

    def text(self, cells: Sequence[Cell], column: str | None) -> str | None:
        return None if (cell := self.cell(cells, column)) is None else values.plain_text(cell_text(cell))

    def time(self, cells: Sequence[Cell], column: str | None) -> int | None:
        if (cell := self.cell(cells, column)) is None:
            return None
        time = values.read_time(cell if isinstance(cell, date) else cell_text(cell), self.date_format)
        return None if values.is_open_end(time) else time

    def holds_times_of_day(self, column: str | None) -> bool:
        texts = (self.text(cells, column) for _, cells in (self.rows() if column else ()))
        return bool(_TIME_OF_DAY.match(next(filter(None, texts), "")))

    def local_time(
        self, cells: Sequence[Cell], column: str, clock: str | None, zone: str | None
    ) -> tuple[int | None, str | None]:
        """The time as written, and its zone: the cell's, else the column's, else the one given.

        `clock` is a column for the time of day. A bare day, and a time with its own offset, need no zone.
        """
        text = self.text(cells, column) or ""
        if clock and _TIME_OF_DAY.match(hours := self.text(cells, clock) or "") and (day := self.time(cells, column)):
            text, column = f"{moment(day).date()} {hours}", clock
            time: int | None = values.read_time(_without_zone(text))
        elif _without_zone(text) != text:
            time = values.read_time(_without_zone(text), self.date_format)
        else:
            time = self.time(cells, column)
        if ":" not in text or _OWN_OFFSET.search(text):
            return time, None
        stated = ENDING_ZONE.search(text) or ENDING_ZONE.search(column)
        return time, stated[1] if stated else zone

    def number(self, cells: Sequence[Cell], column: str | None) -> float | None:
        if (cell := self.cell(cells, column)) is None:
            return None
        plain = isinstance(cell, str) and "," not in cell and not self.decimal_comma_likely
        return values.read_number(cell, self.decimal or ("." if plain else None))

    def settle(self, dates: Iterable[str | None], numbers: Iterable[str | None] = ()) -> None:
        """Let a value that reads only one way, such as 25/03/2026 or 1,5, say how its fellows are read."""
        self.date_format = self.date_format or self._only_reading(dates, _slow_date_readings)
        self.decimal = self.decimal or self._only_reading(numbers, values.number_readings)

    def _only_reading(self, columns: Iterable[str | None], read: Callable[[str], Mapping[str, Any]]) -> str | None:
        wanted = list(filter(None, columns))
        cells = (self.cell(cells, column) for _, cells in (self.rows() if wanted else ()) for column in wanted)
        readings = (read(cell) for cell in cells if isinstance(cell, str) and not cell.isdigit())
        found = {next(iter(only)) for only in islice((one for one in readings if len(one) == 1), _WITNESSES)}
        return found.pop() if len(found) == 1 else None

    def items(self, read: Callable[[list[Cell]], Iterable[Item]]) -> Iterator[Item]:
        """The items of each row, with its line. A row that cannot be read is skipped whole."""
        rows = ragged = short = 0
        width = len(self.header)
        ahead, current = tee(self.rows())
        for (line, cells), following in zip_longest(current, islice(ahead, 1, None)):
            rows += 1
            short += len(cells) < width
            is_stump = self.lacks_line_end and not following and len(cells) < width and short == 1 < rows
            try:
                if len(cells) > width and any(cell != "" for cell in cells[width:]):
                    ragged += 1
                    raise InvalidInput(f"{len(cells)} fields where the header has {width}; is a delimiter unquoted?")
                if _is_total(cells):
                    items: list[Item] = [Skip("a row of totals", invalid=False)]
                elif is_stump:
                    raise InvalidInput(f"the last row has {len(cells)} of {width} fields; is the file cut short?")
                else:
                    items = list(read(cells))
            except values.Ambiguous as error:
                raise InvalidInput(f"line {line}: {error}") from None
            except InvalidInput as error:
                items = [Skip(str(error))]
            for item in items:
                item.line = line
                yield item
        if not rows:
            raise InvalidInput("the table has a header and no rows")
        yield Tally({"rows": rows, "columns": width, "ragged_rows": ragged})


def find_table(source: Source, accept: Callable[[Table], bool], mapping: TableMapping | None = None) -> Table | None:
    """The first table whose header is accepted. Titles above it and other sheets are passed over."""
    return next(filter(accept, candidate_tables(source, mapping)), None)


def candidate_tables(source: Source, mapping: TableMapping | None = None) -> Iterator[Table]:
    """One table for each row that might be a header."""
    date_format = (mapping and mapping.date_format) or source.options.date_format
    decimal = (mapping and mapping.decimal) or source.options.decimal
    delimiter = "" if source.is_zip else (mapping and mapping.delimiter) or _delimiter(source.head)
    for sheet, scan in _sheets(source, mapping, delimiter):
        table = partial(
            Table,
            scan=scan,
            sheet=sheet,
            date_format=date_format,
            decimal=decimal,
            decimal_comma_likely=delimiter == ";",
            lacks_line_end=source.lacks_line_end,
        )
        if mapping and mapping.columns:
            yield table(mapping.columns, 0)
            continue
        top: list[Row] = []
        # A broken row is for the parser to report, once the header above it has shown what the file is.
        with suppress(InvalidInput):
            top.extend(islice(scan(), _ROWS_ABOVE_HEADER))
        for line, cells in top:
            header = [cell_text(cell) for cell in cells]
            while header and not header[-1]:
                header.pop()
            if header:
                yield table(header, line)


def _sheets(source: Source, mapping: TableMapping | None, delimiter: str) -> list[tuple[str | None, Scan]]:
    if not source.is_zip:
        return [(None, partial(_text_rows, source, delimiter, mapping.row_end if mapping else None))]
    sheets = _workbook(source).worksheets
    if mapping and mapping.sheet:
        names = ", ".join(sheet.title for sheet in sheets)
        if not (sheets := [sheet for sheet in sheets if sheet.title.casefold() == mapping.sheet.casefold()]):
            raise InvalidInput(f"there is no sheet {mapping.sheet!r}; the workbook has {names}")
    return [(sheet.title, partial(_sheet_rows, sheet)) for sheet in sheets]


@lru_cache(1)
def _delimiter(head: str) -> str:
    from clevercsv import Detector

    sample = "\n".join(line[:1000] for line in head.replace("\0", "").split("\n")[:_ROWS_ABOVE_HEADER])
    dialect = Detector().detect(sample, delimiters=_DELIMITERS)
    return str(dialect.delimiter or ",") if dialect else ","


def _text_rows(source: Source, delimiter: str, row_end: str | None) -> Iterator[Row]:
    with source.open_text() as text:
        if row_end or len(delimiter) > 1:
            yield from _split_rows(text, delimiter, row_end or "")
            return
        csv.field_size_limit(limits.PAYLOAD_BYTES)
        line = 1
        try:
            reader = csv.reader(text, delimiter=delimiter, skipinitialspace=delimiter != " ", strict=True)
            for cells in reader:
                yield line, [cell.strip() for cell in cells]
                line = reader.line_num + 1
        except (csv.Error, ValueError) as error:
            if isinstance(error, UnicodeError):
                raise
            raise InvalidInput(f"line {line}: the row is cut short or its quotes do not pair up ({error})") from None


def _split_rows(lines: Iterable[str], delimiter: str, row_end: str) -> Iterator[Row]:
    """Bulk-copy files have no quoting: their delimiters are chosen to occur nowhere in the data."""
    pending: list[str] = []
    for number, line in enumerate(lines, 1):
        pending.append(line)
        if line.rstrip().endswith(row_end):
            row = "".join(pending).rstrip("\n ").removesuffix(row_end)
            yield number - len(pending) + 1, [cell.strip() for cell in row.split(delimiter)]
            pending = []
    if "".join(pending).strip():
        raise InvalidInput(f"the last row does not end with {row_end!r}; is the file cut short?")


def _workbook(source: Source) -> Any:
    from openpyxl import load_workbook

    try:
        size = sum(member.file_size for member in zipfile.ZipFile(source.file).infolist())
        if size <= limits.IMPORT_BYTES:
            with warnings.catch_warnings(action="ignore"):
                return load_workbook(source.file, read_only=True, data_only=True)
    except Exception as error:  # The library lets every error of its zip and XML readers through.
        raise InvalidInput(f"not an XLSX workbook, or a damaged one ({error})") from None
    raise InvalidInput(f"unpacked, the workbook is past the limit of {limits.IMPORT_BYTES // limits.MIB} MiB")


def _sheet_rows(sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()
    try:
        with closing(sheet.iter_rows(values_only=True)) as rows:
            for line, cells in enumerate(rows, 1):
                yield line, [_sheet_cell(cell) for cell in cells]
    except Exception as error:
        raise InvalidInput(f"the sheet {sheet.title!r} is damaged ({error})") from None


def _sheet_cell(cell: object) -> Cell:
    if isinstance(cell, int | float | date) and not isinstance(cell, bool):
        return cell
    return "" if cell is None else str(cell).strip()


def _without_zone(time: str) -> str:
    return ENDING_ZONE.sub("", time) if ":" in time and not _OWN_OFFSET.search(time) else time


def _is_total(cells: Sequence[Cell]) -> bool:
    """A label, and nothing after it but sums."""
    label, *rest = (cell for cell in cells if cell != "")
    return str(label).lower().rstrip(":") in _TOTALS and all(values.number_readings(str(cell)) for cell in rest)


def _slow_date_readings(text: str) -> Mapping[str, int]:
    # A date that begins with its year settles nothing, and most do.
    return {} if text[:4].isdigit() else values.date_readings(text)


def may_be_table(source: Source) -> bool:
    return not source.is_json and source.may_be_yaml and not source.name.lower().endswith((".yaml", ".yml"))
