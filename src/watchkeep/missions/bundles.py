"""A bundle is a brief as it was given to one agent, stored a line to a part so that one line can be erased."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple, TypeVar

from watchkeep.briefs.entries import Line
from watchkeep.core import log
from watchkeep.core.errors import Forbidden, InvalidInput, Unavailable
from watchkeep.core.ids import record_id
from watchkeep.core.records import SHARED, Record
from watchkeep.core.results import Answer, Written
from watchkeep.core.session import Session
from watchkeep.core.time import moment
from watchkeep.core.view import View
from watchkeep.core.writer import Writer

T = TypeVar("T")

_TRIES = 5


class Scope(NamedTuple):
    entities: list[int]
    domains: list[int]


class Overtaken(Exception):
    """Something was dropped between a read and the write that copies from it."""


def scope_of(view: View, quoted: Iterable[int]) -> Scope:
    """All that a reader needs in order to see these records and entities."""
    return widened(view, Scope([], []), *log.load(view.db, set(quoted)).values())


def widened(view: View, scope: Scope, *sources: Record) -> Scope:
    entities, domains = set(scope.entities), set(scope.domains)
    for source in sources:
        entities.update([source.position] if source.kind == "name" else source.about + source.needs)
        domains.update(source.domains)
    view.names.fetch(entities)
    domains.update(map(view.names.domain, entities))
    return Scope(sorted(entities), sorted(domains - {SHARED}))


def unrestricted(view: View) -> View:
    return view.shifted(reader=replace(view.reader, domains=None))


def as_briefed(view: View, bundle: Record) -> View:
    """Today, with the domains that a bundle was drawn from, whether or not the reader holds them."""
    held = bundle.data.get("read_with")
    domains = None if held is None else tuple(map(view.names.text, held))
    return view.shifted(reader=replace(view.reader, domains=domains))


def narrowed(view: View, domains: Iterable[str] | None) -> View:
    """With those of these domains that the reader holds. None is all of the reader's."""
    held = view.reader.domains if domains is None else tuple(filter(view.reader.holds, domains))
    return view.shifted(reader=replace(view.reader, domains=held))


def require_recipient(view: View, bundle: Record) -> None:
    """An operator may handle a bundle on its recipient's behalf."""
    if not (view.reader.confirms or is_recipient(view, bundle)):
        raise Forbidden(f"{bundle.id} was given to another agent than {view.reader.name}")


def is_recipient(view: View, bundle: Record) -> bool:
    """A worker may have its own bundle whatever that cites, as it can read nothing else. A borrowed name may not."""
    reader = view.reader
    named = view.names.text(bundle.data["agent"]) == reader.name
    return named and ((reader.role == "worker" and reader.via is None) or view.sees_record(bundle))


def until_settled(copy: Callable[[], T]) -> T:
    """Run a read and the write that copies from it, again if it was `Overtaken`, so erased text cannot return."""
    for _ in range(_TRIES):
        try:
            return copy()
        except Overtaken:
            continue
    raise Unavailable("records are being erased faster than an answer can be recorded; try again")


def last_drop(session: Session) -> int:
    with session.read() as view:
        return view.transaction.head.last_drop


class Bundle(Answer, Written):
    id: str
    agent: str
    mission: str
    task: str
    about: list[str]
    text: str
    """Exactly as it was given, but for lines that read [erased] or [expired]."""
    sha256: str | None
    """Of the text in UTF-8. It goes when any line does."""
    cited: list[str]
    briefed_at: datetime
    known_at: int
    """With `briefed_at`, the clocks at which `brief` gives this text."""
    caveats: list[str]
    """What was degraded when it was put together."""
    dispatched_by: str
    dispatched_at: datetime


def commit_bundle(
    tx: Writer,
    briefing: View,
    lines: Sequence[Line],
    *,
    agent: str,
    task: str,
    episode: Record,
    anchors: Sequence[int] = (),
    budget: int = 1500,
    profile: str | None = None,
    scope: Scope | None = None,
) -> Record:
    """Log lines that were composed under the view `briefing`, for the mission or action that relies on them.

    Pass the `scope` of the lines and anchors if it is at hand.
    """
    texts = {f"line.{number}": line.text for number, line in enumerate(lines)}
    quotes = {part: (*line.records, *line.entities) for part, line in zip(texts, lines, strict=True)}
    scope = widened(tx, scope or scope_of_lines(tx, lines, anchors), episode)
    held = briefing.reader.domains
    data = {
        "agent": tx.number("author", agent),
        "mission": episode.position,
        "anchors": list(anchors),
        "lines": len(lines),
        "budget": budget,
        "briefed_at": briefing.at,
        "known_at": briefing.position,
        "read_with": None if held is None else [tx.number("domain", domain) for domain in held],
    }
    # As bytes, so that what is stored is what is hashed.
    exact = {part: text.encode() for part, text in (texts | {"sha256": digest("\n".join(texts.values()))}).items()}
    return tx.append_untyped(
        "bundle",
        exact | {"agent": agent, "task": task, "context": {"profile": profile, "caveats": briefing.degraded}},
        data=data,
        needs=scope.entities,
        domains=scope.domains,
        derived_from=[cited for line in lines for cited in line.cited],
        quotes=quotes | {"task": [episode.position, *anchors]},
    )


def scope_of_lines(view: View, lines: Sequence[Line], anchors: Sequence[int]) -> Scope:
    sources = {line.loaded.position: line.loaded for line in lines if line.loaded}
    sources |= log.load(view.db, {source for line in lines for source in line.records} - sources.keys())
    entities = [*anchors, *(entity for line in lines for entity in line.entities)]
    return widened(view, Scope(entities, []), *sources.values())


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def open_bundle(view: View, name: str) -> Record:
    """A bundle, or a mission's first. A worker may have only its own."""
    whole = unrestricted(view)
    record = whole.record(name)
    found = record if record.kind == "bundle" else next(iter(bundles_of(whole, record.position)), None)
    if found and is_recipient(view, found):
        return found
    if view.reader.role == "worker" or not view.sees_record(found or record):
        raise view.refusal("record", name)
    if found is None:
        raise InvalidInput(f"{name} is a record of the kind {record.kind}; this takes a bundle or a mission")
    return found


def bundles_of(view: View, mission: int) -> list[Record]:
    sql = "SELECT position FROM custody WHERE mission = ? AND step = 'bundle' ORDER BY position"
    return list(view.stream(view.db.column(sql, mission)))


def bundle_text(bundle: Record) -> str:
    return "\n".join(map(bundle.shown, line_parts(bundle)))


def line_parts(bundle: Record) -> Sequence[str]:
    return [f"line.{number}" for number in range(bundle.data["lines"])]


def present_bundle(view: View, bundle: Record) -> Bundle:
    data = bundle.data
    return Bundle(
        id=bundle.id,
        agent=view.names.text(data["agent"]),
        mission=record_id(data["mission"]),
        task=bundle.shown("task"),
        about=[view.names.text(anchor) for anchor in data["anchors"]],
        text=bundle_text(bundle),
        sha256=bundle.part("sha256"),
        cited=[record_id(position) for position in bundle.derived_from],
        briefed_at=moment(data["briefed_at"]),
        known_at=data["known_at"],
        caveats=bundle.json("context", {}).get("caveats", []),
        dispatched_by=view.names.text(bundle.author),
        dispatched_at=moment(bundle.recorded_at),
    )
