"""The first draft of a mapping, from the tables' headers and first rows."""

import glob
import re
import textwrap
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path, PurePath
from typing import IO, Any

import yaml

from watchkeep.connectors.tables import Table, candidate_tables, column_key
from watchkeep.connectors.tables.crm_words import (
    ADDRESS,
    BOOKKEEPING,
    ESSENTIAL,
    KNOWN,
    PEOPLE,
    PERSONAL,
    TYPES,
    ValueType,
    type_for,
    word_for,
    words_of,
)
from watchkeep.core.errors import InvalidInput
from watchkeep.core.text import inline
from watchkeep.graph.people import ACCOUNT_TYPES
from watchkeep.graph.records import OWNED_BY
from watchkeep.importers.files import files_at
from watchkeep.importers.items import present
from watchkeep.importers.options import ImportOptions, TableMapping
from watchkeep.importers.source import Source
from watchkeep.importers.values import CURRENCY, date_readings, number_readings

_EXPORTED = re.compile(r"(?<!\d)20\d\d[-_.]?[01]\d[-_.]?[0-3]\d(?:[-_T ]?\d\d)*(?!\d)")
_NAMELESS = re.compile(r"(?:export|extract|report|data)?[-_ ]*\d", re.IGNORECASE)
_ROWS = 2000
_MOST_OTHER_VALUES = 8
# In a wider table, an id of something unknown is usually a system's own.
_NARROW = 15
_PREAMBLE = "# A draft: check each table's type, key and references, and delete the values that agents need not know.\n"
_NAMES = ("name", "full name", "display name", "subject", "title", "label")
_WINDOW = {
    "valid_from": ("valid from", "fivetran start", "dbt valid from", "start date", "effective date", "starts"),
    "valid_to": ("valid to", "fivetran end", "dbt valid to", "end date", "expiry date", "ends"),
    "deleted": ("is deleted", "deleted", "fivetran deleted"),
}
_TABLE_NAME = re.compile(r"\.(csv|tsv|xlsx)(\.gz)?$", re.IGNORECASE)
_BULK_COPY = re.compile(r".*\+\|.*&\|$", re.MULTILINE)
_ID = re.compile(r"_ids?$|(?<=company)id$")

Draft = dict[str, Any]


@dataclass
class _Sketch:
    file: str
    type: str
    rows: list[dict[str, str]]
    """The filled cells of the first rows."""
    words: dict[str, str]
    """By column, its plain name."""
    layout: dict[str, Any]

    def cells(self, column: str) -> list[str]:
        return [row[column] for row in self.rows if column in row]

    def named(self, names: Sequence[str]) -> str | None:
        """The first of these columns that holds anything or, if none does, that is there."""
        found = [c for name in names for c, word in self.words.items() if column_key(word) == column_key(name)]
        return next(filter(self.cells, found), found[0] if found else None)

    @cached_property
    def name(self) -> list[str]:
        parts = list(filter(None, (self.named(["first name"]), self.named(["last name"]))))
        # A person's title is their job.
        whole = self.named(_NAMES[:3] if parts or self.type in PEOPLE else _NAMES)
        return [whole] if whole and (self.cells(whole) or not parts) else parts

    @cached_property
    def key(self) -> str:
        own = ["owner id", "user id"] if self.type == "person" else ["stage"] * self.is_stages
        obvious = self.named(("id", "record id", "object id", *own, "key", f"{self.type} number", self.type))
        likely = filter(None, [self.named(["email"]), self.named(["number"]), self.named(["name"])])
        unique = (column for column in (*likely, *self.words) if len(set(self.cells(column))) == len(self.rows))
        return obvious or next(unique, next(iter(self.words)))

    @property
    def is_stages(self) -> bool:
        return self.type.endswith("_stage") and bool(self.named(["label"]))

    @property
    def is_history(self) -> bool:
        return words_of(self.file.partition(".")[0]).endswith("_history")

    @property
    def heading(self) -> Draft:
        # The next export has another date. A name such as "export" needs its date to tell it from other tables.
        pattern = glob.escape(self.file) if _NAMELESS.match(self.file) else _EXPORTED.sub("*", glob.escape(self.file))
        return present(file=pattern if "." in self.file else None)


def suggest_mapping(inputs: Sequence[Path | IO[bytes]], *, encoding: str | None = None) -> str:
    """YAML with a document for each table among these files, folders and streams. Comments list what is left out."""
    options = ImportOptions(encoding=encoding)
    files = [file for given in inputs if isinstance(given, Path) for file in files_at(given)]
    sources = [file.open(options) for file in files if file.named or _TABLE_NAME.search(file.name)]
    sources += [Source.read(given, "table", options) for given in inputs if not isinstance(given, Path)]
    if not (sketches := [_sketch(source) for source in sources]):
        raise InvalidInput("there is no CSV, TSV or XLSX file to suggest a mapping for")
    notes, documents = _PREAMBLE, []
    for sketch in sketches:
        if reason := _why_unmapped(sketch, sketches):
            notes += _comment(f"Left out: {sketch.file}, {reason}.")
            continue
        draft, left_out = _association(sketch, sketches) or _draft(sketch, sketches)
        text = yaml.safe_dump(draft, sort_keys=False, allow_unicode=True, default_flow_style=None, width=120)
        documents.append(
            text + "".join(_comment(f"Left out, {why}: {', '.join(c)}") for why, c in left_out.items() if c)
        )
    return notes + "---\n".join(documents)


def _comment(text: str) -> str:
    return "".join(
        f"# {line}\n" for line in textwrap.wrap(inline(text), 118, break_long_words=False, break_on_hyphens=False)
    )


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
        layout["columns"] = [f"column_{number}" for number in range(1, max(widths) + 1)]
        table = Table(layout["columns"], 0, table.scan, table.sheet)
    type = type_for(file, table.header)
    words = {column: word_for(column, type) for column in table.header if column_key(column)}
    rows = [{c: text for c in words if (text := table.text(row, c))} for _, row in islice(table.rows(), _ROWS)]
    return _Sketch(file, type, rows, words, layout | present(sheet=table.sheet))


def _why_unmapped(sketch: _Sketch, others: list[_Sketch]) -> str | None:
    present_types = {other.type for other in others if not other.is_history}
    if sketch.is_history and sketch.type.removesuffix("_property").removesuffix("_field") in present_types:
        return "which holds the earlier states of another table"
    if sketch.is_stages and sketch.type.partition("_")[0] in present_types:
        return "whose labels name the stages below"
    return None


def _ends_joined(sketch: _Sketch) -> tuple[str, str] | None:
    """The two types of an association table, such as deal_contact or OpportunityContactRole."""
    kind = re.sub(r"_(?:role|relation|association)$", "", sketch.type)
    first, _, second = kind.partition("_")
    if not (sketch.named([f"{first} id"]) and sketch.named([f"{second} id"])):
        return None
    if kind != sketch.type:
        return (second, first) if second in PEOPLE else (first, second)
    return None if sketch.named(["id"]) else (first, second)


def _association(sketch: _Sketch, others: list[_Sketch]) -> tuple[Draft, dict[str, list[str]]] | None:
    if not (ends := _ends_joined(sketch)):
        return None
    own, far = ends
    key, column = sketch.named([f"{own} id"]), sketch.named([f"{far} id"])
    role, deleted = sketch.named(["role", "roles"]) if own in PEOPLE else None, sketch.named(_WINDOW["deleted"])
    # Where the table's own column holds the main one, these are further ones.
    taken = any(other.type == own and other.named([f"{far} id"]) for other in others)
    draft = {**sketch.heading, "type": own, "key": key, "defines": False, **present(deleted=deleted), **sketch.layout}
    draft["references"] = {f"related_{far}" if taken else far: {"column": column, "type": far}}
    unused = [name for name in sketch.words if name not in (key, column, role, deleted)]
    return draft | present(values=role and {"role": role}), {"as the table only joins two others": unused}


def _draft(sketch: _Sketch, others: list[_Sketch]) -> tuple[Draft, dict[str, list[str]]]:
    window = {role: sketch.named(names) for role, names in _WINDOW.items()}
    is_person = sketch.type in PEOPLE or len(sketch.name) > 1
    emails = [c for c, word in sketch.words.items() if is_person and re.fullmatch(r"(?:\w+_)?email(?:_?\d)?", word)]
    emails = [c for c in emails if sketch.words[c] == "email" or any("@" in cell for cell in sketch.cells(c))]
    used = {sketch.key, *sketch.name, *window.values(), *emails}
    references: dict[str, Draft] = {}
    plain: list[str] = []
    left_out: defaultdict[str, list[str]] = defaultdict(list)
    # An id goes before a name for the same thing, and a full column before an empty one.
    for column in sorted(sketch.words, key=lambda c: (not sketch.cells(c), not _ID.search(sketch.words[c]))):
        word = sketch.words[column]
        if column in used and (word not in ESSENTIAL or column in sketch.name):
            continue
        if why := _why_unfit(sketch, column):
            left_out[why].append(column)
        elif found := _reference(sketch, column, others):
            if found[0] in references:
                left_out["as another column says the same"].append(column)
            references.setdefault(*found)
        elif _ID.search(word):
            left_out["as ids of no table here"].append(column)
        else:
            plain.append(column)
    values = _values(sketch, plain, references, others)
    kept = [value if isinstance(value, str) else value["column"] for value in values.values()]
    left_out["to keep it short"] = [column for column in plain if column not in kept]
    draft = sketch.heading | present(
        type=sketch.type,
        key=sketch.key,
        name=sketch.name[0] if len(sketch.name) == 1 else sketch.name,
        aliases=emails,
        **window,
        **sketch.layout,
        references=references,
        values=values,
    )
    return draft, left_out


def _why_unfit(sketch: _Sketch, column: str) -> str | None:
    word, cells = sketch.words[column], sketch.cells(column)
    if column.startswith("_") or BOOKKEEPING.search(word):
        return "as bookkeeping"
    if PERSONAL.search(word):
        return "as sensitive"
    if sketch.type in (*PEOPLE, *ACCOUNT_TYPES) and ADDRESS.search(word):
        return "as parts of an address"
    if column_key(word) in ("firstname", "lastname") and sketch.name:
        return "as another column says the same"
    if word in ESSENTIAL or (not cells and _ID.sub("", word) in ("owner", *ACCOUNT_TYPES)):
        return None
    if not cells:
        return "as empty"
    return "as always false" if {cell.lower() for cell in cells} == {"false"} else None


def _reference(sketch: _Sketch, column: str, others: list[_Sketch]) -> tuple[str, Draft] | None:
    """The predicate and the reference, if the column points to a row of some table."""
    word, cells = sketch.words[column], set(sketch.cells(column))
    by_id = bool(_ID.search(word))
    stem = re.sub(r"_name$", "", _ID.sub("", word)).removeprefix("hubspot_")
    many = {"separator": ";"} if word.endswith("_ids") else {}
    if word in KNOWN:
        return None
    if stem == "owner":
        keys = {cell for other in others if other.type == "person" for cell in other.cells(other.key)}
        by_key = by_id or cells & keys or all(map(str.isdigit, cells))
        return OWNED_BY, {"column": column, "type": "person"} | ({} if by_key else {"by": "name"})
    tables = [other for other in others if not other.is_history]
    if by_id:
        if stem in ("parent", "reports_to", "manager", f"parent_{sketch.type}"):
            return "part_of" if "parent" in stem else stem, {"column": column, "type": sketch.type}
        if stem in TYPES or any(other.type == stem for other in tables):
            return stem, {"column": column, "type": stem, **many}
    elif any(_ends_joined(other) == (sketch.type, stem) for other in others):
        return None
    # Small numbers are keys of every table, so they prove nothing.
    for other in tables if not all(map(number_readings, cells)) else ():
        for by, target in (("key", other.key), *(("name", name) for name in other.name[:1] if len(other.name) == 1)):
            shared = len(cells.intersection(other.cells(target)))
            if 2 * shared > len(cells) or (shared and (stem == other.type or {stem, other.type} <= ACCOUNT_TYPES)):
                predicate = other.type if stem in ("who", "what") else stem
                return predicate, {"column": column, "type": other.type} | ({"by": by} if by == "name" else {})
    if by_id and len(sketch.words) <= _NARROW and stem.isidentifier():
        return stem, {"column": column, "type": stem, **many}
    if (
        not by_id
        and cells
        and stem in ACCOUNT_TYPES
        and stem != sketch.type
        and not any(_ends_joined(o) for o in others)
    ):
        return stem, {"column": column, "type": stem, "by": "name"}
    return None


def _values(sketch: _Sketch, columns: list[str], taken: Draft, others: list[_Sketch]) -> dict[str, str | Draft]:
    known = [column for name in KNOWN for column in columns if sketch.words[column] == name]
    # Flags say the least, and one value in every row tells no row from another.
    rest = sorted(
        (column for column in columns if column not in known),
        key=lambda c: (_type_of(sketch, c) == "boolean", len(set(sketch.cells(c))) == 1, -len(sketch.cells(c))),
    )
    values: dict[str, str | Draft] = {}
    for column in known + rest[:_MOST_OTHER_VALUES]:
        word, type = sketch.words[column], _type_of(sketch, column)
        if word not in values and word not in taken:
            labels = _stage_labels(sketch, others) if word == "stage" else None
            more = present(type=type != "text" and type, spellings=labels)
            values[word] = {"column": column, **more} if more else column
    return values


def _stage_labels(sketch: _Sketch, others: list[_Sketch]) -> dict[str, str]:
    """HubSpot gives a stage by its id, and its label in a table such as deal_pipeline_stage."""
    labels: dict[str, str] = {}
    for other in others:
        if other.is_stages and other.type.startswith(f"{sketch.type}_") and (label := other.named(["label"])):
            labels |= {row[other.key]: row[label] for row in other.rows if other.key in row and label in row}
    return labels


def _type_of(sketch: _Sketch, column: str) -> ValueType:
    """The type that all its cells can be read as, so that no row is skipped."""
    expected, cells = KNOWN.get(sketch.words[column]), set(sketch.cells(column))
    if expected == "text" or not cells:
        return expected or "text"
    if {cell.lower() for cell in cells} <= {"true", "false", *(("0", "1") if expected == "boolean" else ())}:
        return "boolean"
    if expected == "date" and all(re.fullmatch(r"[2-6]\d{4}(\.\d+)?|\d{10}|\d{13}", cell) for cell in cells):
        return "date"
    # A leading zero marks a code, such as a postcode, and not a number.
    if all(number_readings(cell) and not re.match(r"0\d|\+", cell) for cell in cells):
        signs = {sign.strip() for cell in cells for sign in CURRENCY.findall(cell)}
        return "number" if len(signs) < 2 else "text"
    return "date" if all(map(date_readings, cells)) else "text"
