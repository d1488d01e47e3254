"""Who may read a copy of what an agent was told."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple, TypeVar

from watchkeep.model.errors import Unavailable
from watchkeep.model.records import Record
from watchkeep.store import log
from watchkeep.store.names import SHARED
from watchkeep.store.session import Session
from watchkeep.store.view import View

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
