"""Who may read a copy of what an agent was told."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple, TypeVar

from watchkeep.core import log
from watchkeep.core.errors import Forbidden, Unavailable
from watchkeep.core.records import SHARED, Record
from watchkeep.core.session import Session
from watchkeep.core.view import View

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
