"""What the caller can say about a file that the file does not say itself, a table's mapping included."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import PurePath
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from watchkeep.core.inputs import Name, When, listed
from watchkeep.core.results import Model

Columns = Annotated[list[Name], BeforeValidator(listed)]


class ColumnReference(Model):
    column: Name
    type: Name
    by: Literal["key", "name"] = "key"
    spellings: dict[str, str] = {}
    """What this table writes, and what the other table calls the same thing."""
    separator: Annotated[str, Field(min_length=1, max_length=8)] | None = None
    """What stands between them, where a cell lists several."""


class ColumnValue(Model):
    column: Name
    type: Literal["text", "number", "date", "boolean"] = "text"
    spellings: dict[str, str] = {}
    """For text: a code in the table, and what to keep in its place."""


class TableMapping(Model):
    file: Name = "*"
    """A pattern for the names of the files that this applies to."""
    type: Name
    key: Annotated[Columns, Field(min_length=1)]
    name: Columns = []
    aliases: Columns = []
    labels: Columns = []
    """Columns for the rules that set domains and criticality."""
    defines: bool = True
    """False for a history or association table, whose rows only state facts about another table's entities."""
    references: dict[Name, ColumnReference] = {}
    values: dict[
        Name, Annotated[ColumnValue, BeforeValidator(lambda v: {"column": v} if isinstance(v, str) else v)]
    ] = {}
    valid_from: Name | None = None
    valid_to: Name | None = None
    deleted: Name | None = None
    """A column that is true in rows that were deleted."""
    columns: Columns = []
    """The columns' names, for a file with no header."""
    sheet: Name | None = None
    delimiter: Annotated[str, Field(min_length=1, max_length=8)] | None = None
    row_end: Annotated[str, Field(min_length=1, max_length=8)] | None = None
    date_format: Name | None = None
    decimal: Literal[".", ","] | None = None

    def wanted(self) -> list[str]:
        mapped = [part.column for part in self.references.values()] + [part.column for part in self.values.values()]
        optional = filter(None, (self.valid_from, self.valid_to, self.deleted))
        return [*self.key, *self.name, *self.aliases, *self.labels, *mapped, *optional]


def mappings_for(name: str, mappings: Sequence[TableMapping]) -> list[TableMapping]:
    file = PurePath(name.casefold().removesuffix(".gz"))
    return [mapping for mapping in mappings if fnmatchcase(file.name, mapping.file.casefold())]


def turn_of(name: str, mappings: Sequence[TableMapping]) -> tuple[bool, int]:
    """A table that refers to others by name waits for them. Otherwise tables go in the mapping's order."""
    own = mappings_for(name, mappings)
    waits = any(ref.by == "name" and ref.type != mapping.type for mapping in own for ref in mapping.references.values())
    return waits, mappings.index(own[0]) if own else -1


class ImportOptions(Model):
    format: Name | None = None
    """The format's name. By default it is detected from the content."""
    origin: Name | None = None
    """The system that the files speak for. By default it is the dbt project's name, else the path."""
    at: When | None = None
    """The time of whatever the files leave undated."""
    dry_run: bool = False
    """Report the difference and write nothing."""
    about: Name | None = None
    """The entity for series, alerts, incidents and notes that name none."""
    domain: Name | None = None
    """The domain for the files' records, and for the entities that they are the first to name."""
    end_missing: bool = False
    """End what a snapshot leaves out, even when that is an unusual share of it."""
    metric: Name | None = None
    """The name for series that have none."""
    mapping: list[TableMapping] = []
    """How the rows of tables become entities and facts."""
    date_format: Name | None = None
    """`day-first`, `month-first` or a strptime pattern."""
    decimal: Literal[".", ","] | None = None
    encoding: Name | None = None
