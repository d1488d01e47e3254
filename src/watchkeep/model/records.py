"""A record of the log: a core that is kept for good, and named parts that can be dropped."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any, Literal

from pydantic_core import from_json, to_json

from watchkeep.model.ids import record_id
from watchkeep.model.principals import Source

Status = Literal["confirmed", "observed", "disputed"]
Verdict = Literal["confirmed", "disputed", "retracted", "replaced"]
DropCause = Literal["erased", "expired"]

CORE = "core"
PAYLOAD = "payload"
PLACE = "place"

encode_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


@dataclass(slots=True)
class Record:
    """Authors, domains, origins and entities appear as numbers: the position of the record that names them."""

    position: int
    kind: str
    recorded_at: int
    author: int
    source: Source
    confirmed: bool
    """As it was written. `View.standing` applies the verdicts since."""
    data: dict[str, Any] = field(default_factory=dict)
    """Times, codes and positions. It is never dropped, so it holds no user text."""
    about: tuple[int, ...] = ()
    """The entities that it points to. Erasing one of them erases the record."""
    needs: tuple[int, ...] = ()
    """Further entities that a reader must be able to see."""
    domains: tuple[int, ...] = ()
    derived_from: tuple[int, ...] = ()
    quotes: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    """Per part, the records and entities that it copies from. The part is dropped when one of them is."""
    origin: int | None = None
    via: int | None = None
    clock: int | None = None
    """What the writer's clock read, if that was well before `recorded_at`, which never goes back."""
    parts: dict[str, bytes] = field(default_factory=dict)
    """Those that are still kept. A payload is loaded only on request."""
    dropped: dict[str, DropCause] = field(default_factory=dict)

    @property
    def id(self) -> str:
        return record_id(self.position)

    @property
    def written_at(self) -> int:
        """When it was written by the clock. Unlike `recorded_at`, it moves on once a wrong clock is put right."""
        return self.clock or self.recorded_at

    def text(self, part: str = "text") -> str | None:
        body = self.parts.get(part)
        return None if body is None else body.decode()

    def json(self, part: str, default: Any = None) -> Any:
        body = self.parts.get(part)
        return default if body is None else from_json(body)

    def shown(self, part: str = "text") -> str:
        """The part's text, or what became of it: "[erased]" or "[expired]"."""
        return f"[{self.dropped[part]}]" if part in self.dropped else self.text(part) or ""

    def encode_core(self) -> bytes:
        core: dict[str, Any] = {"author": self.author, "source": self.source, "confirmed": self.confirmed}
        for name, value in zip(_OPTIONAL, _optional_fields(self), strict=True):
            if value:
                core[name] = value
        return to_json(core)

    @classmethod
    def from_core(cls, position: int, kind: str, recorded_at: int, body: bytes) -> "Record":
        core = from_json(body)
        for name in core.keys() & _NUMBER_LISTS:
            core[name] = tuple(core[name])
        if "quotes" in core:
            core["quotes"] = {part: tuple(targets) for part, targets in core["quotes"].items()}
        return cls(position, kind, recorded_at, **core)


_NUMBER_LISTS = ("about", "needs", "domains", "derived_from")
_OPTIONAL = ("data", *_NUMBER_LISTS, "quotes", "origin", "via", "clock")
_optional_fields = attrgetter(*_OPTIONAL)
