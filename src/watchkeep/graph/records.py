"""Facts and their ends. `EntityRecord` and `LinkRecord` are in `core.records`, as they decide who sees what."""

from typing import Any

from watchkeep.core.ids import record_id
from watchkeep.core.records import Record, field, json_part, text_part
from watchkeep.core.time import show_time
from watchkeep.core.view import View


class FactRecord(Record, kind="fact", claim="memory"):
    """Its subject is the first entity that it is about. It has either an object or a value."""

    predicate: str
    object: int | None = None
    valid_from: int
    valid_to: int | None = None
    confidence: float | None = None
    value: Any = json_part(prose=True)

    @property
    def subject(self) -> int:
        return self.about[0]

    def describe(self, view: View) -> str:
        said = view.names.text(self.object) if self.object else self.shown("value")
        until = "" if self.valid_to is None else f" to {show_time(self.valid_to)}"
        return f"{view.names.text(self.subject)} {self.predicate} {said}, from {show_time(self.valid_from)}{until}"


class EndRecord(Record, kind="end", expires="annotations", remark=True, bookkeeping=True):
    """A fact stops holding earlier than was stated."""

    fact: int = field(parent=True)
    valid_to: int
    text: str | None = text_part(prose=True)

    def describe(self, view: View) -> str:
        return f"ended {record_id(self.fact)} at {show_time(self.valid_to)}"
