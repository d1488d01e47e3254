"""The kinds of record that the log itself needs. Entities and links are among them, as they decide who sees what."""

from typing import Any, Literal

from watchkeep.core.ids import record_id
from watchkeep.core.records import (
    DropCause,
    Record,
    Space,
    Verdict,
    bytes_part,
    encode_json,
    field,
    json_part,
    text_part,
)
from watchkeep.core.text import plural
from watchkeep.core.time import show_time


class NameRecord(Record, kind="name", readers="store", takes_verdicts=False, mirrored=False):
    """The first mention of an entity, an author, a domain or an origin. Its position is that name's number."""

    space: Space
    text: str | None = text_part()


class EntityRecord(Record, kind="entity"):
    """A patch to the one entity that it is about. A field that is None is left as it was."""

    names: Any = json_part()
    """A new "name", new "aliases", both or neither."""
    criticality: float | None = None
    retired_at: int | Literal[False] | None = None
    """False brings the entity back."""
    domain: int | None = None
    placed: bool = False
    """An import's rule gave the domain or the criticality, without defining the entity."""

    def describe(self, view: Any) -> str:
        if "names" in self.dropped:
            return self.shown("names")
        fields = {**(self.names or {}), **self.data}
        if (domain := self.domain) is not None:
            fields["domain"] = (view.names.text(domain) if view.holds(domain) else "[hidden]") if domain else "[shared]"
        if self.retired_at is not None:
            fields["retired_at"] = None if self.retired_at is False else show_time(self.retired_at)
        changes = ", ".join(f"{name}={encode_json(value)}" for name, value in fields.items())
        return f"set {changes}" if changes else "defined"


class LinkRecord(Record, kind="link"):
    """The two entities that it is about are one thing."""

    text: str | None = text_part(prose=True)

    def describe(self, view: Any) -> str:
        return " is ".join(map(view.names.text, self.about))


class AnnotationRecord(
    Record,
    kind="annotation",
    expires="annotations",
    remark=True,
    bookkeeping=True,
    takes_verdicts=False,
    applies_while_hidden=True,
):
    """A verdict on another record."""

    target: int = field(parent=True)
    verdict: Verdict
    successor: int | None = None
    text: str | None = text_part(prose=True)

    def describe(self, view: Any) -> str:
        successor = f" by {record_id(self.successor)}" if self.successor else ""
        return f"{self.verdict} {record_id(self.target)}{successor}"


class DropRecord(Record, kind="drop", bookkeeping=True, takes_verdicts=False):
    """Parts of earlier records were erased, or have expired."""

    cause: DropCause
    taken: list[Any] = field(stored_as="parts")
    """Pairs of a position and the names of the parts that it lost."""
    text: str | None = text_part(prose=True)

    def describe(self, view: Any) -> str:
        return f"{self.cause} parts of {plural(len(self.taken), 'record')}"


class KeyRecord(Record, kind="key", takes_verdicts=False, mirrored=False):
    """The public key that signs checkpoints from here on."""

    key: str
    text: str | None = text_part()


class ClockRecord(Record, kind="clock"):
    """An admin has confirmed that the clock is right, and that the time up to now has really passed."""


class UpgradeRecord(Record, kind="upgrade", readers="store", bookkeeping=True, takes_verdicts=False, mirrored=False):
    """Ends the records of format 1, in a log where their time goes back. No other log has one."""

    setbacks: list[list[int]]
    """The position of each record that is dated before the previous one, and that one's time."""


class SettingRecord(Record, kind="setting", readers="admins", takes_verdicts=False):
    section: str
    setting: Any = json_part()
    """Its "key" and its "value". A value of None removes the setting."""

    def describe(self, view: Any) -> str:
        return f"changed the {self.section} settings"


class CallRecord(Record, kind="call", readers="store", bookkeeping=True, takes_verdicts=False, mirrored=False):
    """The result of a write that had an idempotency key. Only format 1 wrote these."""

    key: bytes | None = bytes_part()
    outcome: Any = json_part()
    """A digest of the "request", and the "result"."""
