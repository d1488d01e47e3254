"""The record of a covered table's loads."""

from typing import Any

from watchkeep.core.records import Record, bytes_part, json_part, text_part


class LoadsRecord(Record, kind="loads", expires="samples", measurement=True):
    """The loads that one look found new or changed, and how the table then stood."""

    time: int
    restarts: bool | None = None
    """The table's history begins afresh here."""
    amiss: bool | None = None
    table: dict[str, Any] = json_part({})
    """Where it is, how it is cut into periods, and its trouble."""
    columns: list[list[str]] = json_part([])
    """Their names, their types and their kinds."""
    loads: list[dict[str, Any]] = json_part([])
    profiles: bytes = bytes_part()
    """One for each load, as compressed 32-bit floats."""
    text: str | None = text_part(prose=True)
