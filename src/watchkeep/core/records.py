"""A record of the log: a core that is kept for good, and named parts that can be dropped.

Each kind of record is a subclass of `Record`, declared once in its feature's `records.py`:

    class AttemptRecord(Record, kind="attempt", claim="statement", expires="narratives"):
        episode: int = field(parent=True)
        result: Result
        text: str | None = text_part()

A plain field goes into the core, which is never dropped, so it holds a time, a code or a position. User text goes into
a part. `AttemptRecord(episode=…, result=…, text=…)` is a draft for `Writer.append`.
"""

import inspect
import json
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, ClassVar, Literal, Self, dataclass_transform

from pydantic_core import from_json, to_json

from watchkeep.core.ids import record_id
from watchkeep.core.principals import Source

Status = Literal["confirmed", "observed", "disputed"]
Verdict = Literal["confirmed", "disputed", "retracted", "restored", "replaced"]
DropCause = Literal["erased", "expired"]
Space = Literal["entity", "author", "domain", "origin"]
Category = Literal["payloads", "samples", "narratives", "annotations", "bundles"]

CORE = "core"
PAYLOAD = "payload"
PLACE = "place"

ERASED = "[erased]"
SHARED = 0
"""The domain number of an entity that has none."""

# How one record refers to another. A quotation goes by the name of its part, and none of those starts with "@".
ABOUT = "@about"
NEEDS = "@needs"
DERIVED = "@from"

encode_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode

KINDS: dict[str, type["Record"]] = {}
"""Every declared kind, by its name in the log."""

_REQUIRED: Any = object()
_NOTHING: Mapping[Any, Any] = MappingProxyType({})
_NUMBER_LISTS = ("about", "needs", "domains", "derived_from")
_OPTIONAL = ("data", *_NUMBER_LISTS, "quotes", "origin", "via", "clock", "retry_key")


@dataclass(frozen=True, kw_only=True)
class Policy:
    """What erasure, retention, review and mirrors do with one kind of record."""

    expires: Category | None = None
    """The retention category of its parts. With None, only a payload expires."""
    claim: Literal["memory", "statement"] | None = None
    """An author asserts it about the world, so a dispute spreads to it. A memory is also shown on its own."""
    remark: bool = False
    """It is said about another record, and is listed in that record's history."""
    measurement: bool = False
    """There are too many to list in an entity's history."""
    bookkeeping: bool = False
    """It records what the store did. Erasure takes its quotations, but does not treat it as derived knowledge."""
    takes_verdicts: bool = True
    readers: Literal["all", "operators", "admins", "store"] = "all"
    """Who may read it outside its feature. "store" hides it from all but an admin of every domain."""
    mirrored: bool = True
    applies_while_hidden: bool = False
    """It changes another record even for a reader who may not see it, so a mirror gets it without its text."""


@dataclass
class Field:
    """One field of a kind: where it is stored, and how it is read."""

    stored_as: str = ""
    default: Any = _REQUIRED
    parent: bool = False
    decode: Callable[[bytes], Any] | None = None
    """Set for a part."""
    prose: bool = False

    def __get__(self, record: "Record | None", owner: type) -> Any:
        if record is None:
            return self
        if self.decode is None:
            if self.default is _REQUIRED:
                return record.data[self.stored_as]
            return record.data.get(self.stored_as, self.default)
        body = record.parts.get(self.stored_as)
        return self.default if body is None else self.decode(body)


def field(*, default: Any = _REQUIRED, stored_as: str = "", parent: bool = False) -> Any:
    """A field of the core. A `parent` is the position of a record that this one belongs to, and is held with."""
    return Field(stored_as, default, parent)


def text_part(*, stored_as: str = "", prose: bool = False) -> Any:
    """A text, which reads as None once it is dropped. An agent may repeat `prose`, so erasure looks for copies."""
    return Field(stored_as, None, decode=bytes.decode, prose=prose)


def json_part(default: Any = None, *, stored_as: str = "", prose: bool = False) -> Any:
    """JSON data, which is decoded at each read, and reads as `default` once it is dropped."""
    return Field(stored_as, default, decode=from_json, prose=prose)


def bytes_part(*, stored_as: str = "") -> Any:
    """Bytes, which are stored unmasked, and read as None once they are dropped."""
    return Field(stored_as, None, decode=bytes)


@dataclass_transform(kw_only_default=True, frozen_default=True, field_specifiers=(field,))
class Record:
    """Authors, domains, origins and entities appear as numbers: the position of the record that names them."""

    policy: ClassVar[Policy] = Policy()
    fields: ClassVar[Mapping[str, Field]] = _NOTHING
    json_parts: ClassVar[Collection[str]] = ()

    kind: str
    position: int
    recorded_at: int
    author: int
    source: Source
    confirmed: bool
    """As it was written. `View.standing` applies the verdicts since."""
    about: tuple[int, ...] = ()
    """The entities that it points to. Erasing one of them erases the record."""
    needs: tuple[int, ...] = ()
    """Further entities that a reader must be able to see."""
    domains: tuple[int, ...] = ()
    derived_from: tuple[int, ...] = ()
    quotes: Mapping[str, tuple[int, ...]] = _NOTHING
    """Per part, the records and entities that it copies from. The part is dropped when one of them is."""
    origin: int | None = None
    via: int | None = None
    clock: int | None = None
    """What the writer's clock read, if that was well before `recorded_at`, which never goes back."""
    retry_key: str | None = None
    """On the first record of a call that had an idempotency key, a digest of that key."""
    data: Mapping[str, Any] = _NOTHING
    """The kind's plain fields as they are stored. Features read them as attributes."""
    parts: dict[str, bytes]
    """Those that are still kept. A payload is loaded only on request."""
    dropped: dict[str, DropCause]

    def __init_subclass__(cls, *, kind: str, **policy: Any) -> None:
        fields = {}
        for name in inspect.get_annotations(cls):
            if name != "text" and (hasattr(Record, name) or name in inspect.get_annotations(Record)):
                raise TypeError(f"every record has {name}; give the field another name, and this one as stored_as")
            given = vars(cls).get(name, _REQUIRED)
            fields[name] = given if isinstance(given, Field) else Field(default=given)
            fields[name].stored_as = fields[name].stored_as or name
            setattr(cls, name, fields[name])
        cls.kind, cls.policy, cls.fields = kind, Policy(**policy), fields
        cls.json_parts = {one.stored_as for one in fields.values() if one.decode is from_json}
        KINDS[kind] = cls

    def __init__(self, **values: Any) -> None:
        """A draft. None is left out."""
        data: dict[str, Any] = {}
        self.data = data
        self.unencoded: dict[str, Any] = {}
        for name, value in values.items():
            if value is not None:
                declared = self.fields[name]
                (self.unencoded if declared.decode else data)[declared.stored_as] = value

    @classmethod
    def of_kind(cls, kind: str, **header: Any) -> "Record":
        """A record as the log holds it. A kind that nothing declares is a plain `Record`."""
        record = object.__new__(KINDS.get(kind, Record))
        record.__dict__ = {"kind": kind, "parts": {}, "dropped": {}, **header}
        return record

    @classmethod
    def from_core(cls, position: int, kind: str, recorded_at: int, body: bytes) -> "Record":
        core = from_json(body)
        if "author" not in core or "source" not in core or "confirmed" not in core:
            raise ValueError("the core is incomplete")
        for name in _NUMBER_LISTS:
            if name in core:
                core[name] = tuple(core[name])
        if "quotes" in core:
            core["quotes"] = {part: tuple(targets) for part, targets in core["quotes"].items()}
        core["kind"], core["position"], core["recorded_at"] = kind, position, recorded_at
        core["parts"], core["dropped"] = {}, {}
        record = object.__new__(KINDS.get(kind, Record))
        record.__dict__ = core
        return record

    def placed_at(self, position: int, recorded_at: int, header: dict[str, Any]) -> Self:
        """The record that a draft becomes in the log. It takes over `header`, the fields that its writer gives."""
        header["kind"], header["position"], header["recorded_at"] = self.kind, position, recorded_at
        header["data"], header["parts"], header["dropped"] = self.data, {}, {}
        record = object.__new__(type(self))
        record.__dict__ = header
        return record

    def encode_core(self) -> bytes:
        own = self.__dict__
        core = {"author": own["author"], "source": own["source"], "confirmed": own["confirmed"]}
        for name in _OPTIONAL:
            if own.get(name):
                core[name] = own[name]
        return to_json(core)

    def replace(self, **header: Any) -> Self:
        changed = object.__new__(type(self))
        changed.__dict__ = vars(self) | header
        return changed

    def __repr__(self) -> str:
        return f"{type(self).__name__}({vars(self)})"

    @property
    def id(self) -> str:
        return record_id(self.position)

    @property
    def written_at(self) -> int:
        """When it was written by the clock. Unlike `recorded_at`, it moves on once a wrong clock is put right."""
        return self.clock or self.recorded_at

    @property
    def operators_only(self) -> bool:
        """Whether others may reach this one record only through its own feature, and never by its id."""
        return False

    @property
    def parents(self) -> list[int]:
        """The records that it belongs to, as a closing does to its episode."""
        return [self.data[one.stored_as] for one in self.fields.values() if one.parent and one.stored_as in self.data]

    @property
    def affected(self) -> list[int]:
        """The records that it changes, if its kind `applies_while_hidden`."""
        return self.parents

    text: str | None = Field("text", None, decode=bytes.decode)  # type: ignore[assignment]

    def part(self, name: str) -> str | None:
        """A part that the kind does not declare, or one of any kind."""
        body = self.parts.get(name)
        return None if body is None else body.decode()

    def json(self, name: str, default: Any = None) -> Any:
        body = self.parts.get(name)
        return default if body is None else from_json(body)

    def shown(self, part: str = "text") -> str:
        """The part's text, or what became of it: "[erased]" or "[expired]"."""
        return f"[{self.dropped[part]}]" if part in self.dropped else self.part(part) or ""

    def describe(self, view: Any) -> str:
        """What happened, in words, for `history`. Its text follows. `view` is the reader's `View`."""
        return ""


def system_record(draft: Record, *, position: int, recorded_at: int) -> Record:
    """A record that the store writes for itself, which has no author."""
    return draft.placed_at(position, recorded_at, {"author": 0, "source": "system", "confirmed": True})


def kinds_where(test: Callable[[Policy], object]) -> list[str]:
    """The names of the kinds whose policy passes a test."""
    return [name for name, kind in KINDS.items() if test(kind.policy)]
