"""What the caller can say about a file that the file does not say itself."""

from typing import Literal

from watchkeep.core.inputs import Name, When
from watchkeep.core.results import Model
from watchkeep.importers.mapping import TableMapping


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
