"""Facts, their ends, and which predicates hold one value at a time.

`EntityRecord` and `LinkRecord` are in `core.records`, as they decide who may see a record.
"""

from typing import Any

from watchkeep.core.errors import Conflict
from watchkeep.core.ids import record_id
from watchkeep.core.records import Record, field, json_part, text_part
from watchkeep.core.results import Written
from watchkeep.core.settings import Setting
from watchkeep.core.time import show_time
from watchkeep.core.view import View
from watchkeep.core.writer import Writer

DEPENDS_ON = "depends_on"
OWNED_BY = "owned_by"
CONSUMES_API = "consumes_api"
PROVIDES_API = "provides_api"
STRUCTURE = (DEPENDS_ON, OWNED_BY, CONSUMES_API, PROVIDES_API)

BUILT_IN = {DEPENDS_ON: False, OWNED_BY: True}


class FactRecord(Record, kind="fact", claim="memory"):
    """Its subject is the first entity that it is about. It has either an object or a value."""

    predicate: str
    object: int | None = None
    valid_from: int
    valid_to: int | None = None
    confidence: float | None = None
    passage: list[int] | None = None
    """For a candidate from a conversation: the start and end of its sentence in the note that it derives from."""
    value: Any = json_part(prose=True)

    @property
    def subject(self) -> int:
        return self.about[0]

    def describe(self, view: View) -> str:
        said = view.names.text(self.object) if self.object else self.shown("value")
        until = "" if self.valid_to is None else f" to {show_time(self.valid_to)}"
        return f"{view.names.text(self.subject)} {self.predicate} {said}, from {show_time(self.valid_from)}{until}"


class EndRecord(Record, kind="end", expires="annotations", remark=True, bookkeeping=True, applies_while_hidden=True):
    """A fact stops holding earlier than was stated."""

    fact: int = field(parent=True)
    valid_to: int
    text: str | None = text_part(prose=True)

    def describe(self, view: View) -> str:
        return f"ended {record_id(self.fact)} at {show_time(self.valid_to)}"


class ColumnsRecord(Record, kind="columns", bookkeeping=True):
    """Which columns the first entity that it is about reads of the second."""

    time: int
    snapshot: bool
    content: dict[str, Any] = json_part({})
    """The "version" of its code, and what it "reads" if that could be traced."""

    @property
    def speaker(self) -> int | None:
        """A record replaces the earlier ones of its pair and speaker. All events speak as one."""
        return self.origin if self.snapshot else None

    def describe(self, view: View) -> str:
        return f"imported the columns that {view.names.text(self.about[0])} reads of {view.names.text(self.about[1])}"


class Predicate(Written):
    name: str
    single: bool


_DECLARED = Setting("predicates", Predicate)


def declared_single(view: View, predicate: str) -> bool | None:
    """None when nobody has said either way."""
    if predicate in BUILT_IN:
        return BUILT_IN[predicate]
    declared = _DECLARED.get(view, predicate)
    return None if declared is None else declared.single


def is_single(view: View, predicate: str) -> bool:
    return bool(declared_single(view, predicate))


def single_predicates(view: View) -> list[str]:
    declared = {name: predicate.single for name, predicate in _DECLARED.all(view).items()}
    return sorted(name for name, single in (declared | BUILT_IN).items() if single)


def declare_predicate(tx: Writer, name: str, *, single: bool) -> Predicate:
    predicate = Predicate(name=name, single=single)
    if name not in BUILT_IN:
        _DECLARED.put(tx, predicate, name)
    elif single != BUILT_IN[name]:
        raise Conflict(f"{name} is built in, and holds {'one value' if BUILT_IN[name] else 'many values'}")
    return predicate
