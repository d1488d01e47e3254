"""`open()`, and the object that it returns."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Self, final

from watchkeep.core.errors import InvalidInput
from watchkeep.core.inputs import KnownAt, When
from watchkeep.core.operations import Blocking, Calls, narrowed, register
from watchkeep.core.principals import Principal, Role
from watchkeep.core.session import Session
from watchkeep.core.store import Clock, open_store
from watchkeep.features import INDEXES
from watchkeep.recall.api import attach_embedder
from watchkeep.transport import LocalTransport

if TYPE_CHECKING:
    from watchkeep.aio import AsyncMemory
    from watchkeep.surface import Surface
else:
    # To inherit from Surface would import every feature. `_operation` finds its members when they are asked for.
    Surface = Calls

Path = str | os.PathLike[str]

# What a short-lived process calls, such as the prompt hook, is looked for before the whole surface.
_PLACES = (
    "access.api:CallerCalls",
    "recall.api:RecallCalls",
    "briefs.api:ContextCalls",
    "missions.api:MissionCalls",
    "surface:Surface",
)


@cache
def _operation(name: str) -> Any:
    """An operation, a group of them or a helper, imported from the first place that has it."""
    for place in () if name.startswith("_") else _PLACES:
        if hasattr(calls := resolve_name(f"watchkeep.{place}"), name):
            register(calls)
            return getattr(calls, name)
    raise AttributeError(f"'Memory' has no attribute {name!r}")


class _WithOperations(type):
    """Shows the operations on the class too, for `help` and for mocks."""

    if not TYPE_CHECKING:

        def __getattr__(cls, name):
            return _operation(name)

    def __dir__(cls) -> list[str]:
        return list({*super().__dir__(), *dir(resolve_name("watchkeep.surface:Surface"))})


@final
class Memory(Surface[Blocking], metaclass=_WithOperations):
    """One caller's handle on a store. It is safe to share between threads."""

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            return _operation(name).__get__(self, Memory)

    def __dir__(self) -> list[str]:
        return [*dir(Memory), *vars(self)]

    @property
    def aio(self) -> "AsyncMemory":
        """The same API for asyncio: `await memory.aio.recall(...)`, `async with memory.aio.batch()`."""
        from watchkeep.aio import AsyncMemory

        return AsyncMemory(self._transport, self._defaults)

    def position(self) -> int:
        """The log's end. Pass it as `known_at` to ask again as of now."""
        return self.whoami().position

    def acting_as(self, name: str, *, role: Role | None = None, domains: str | Sequence[str] | None = None) -> "Memory":
        """A handle under another name, with the same rights or fewer. None inherits, and no domains is shared only."""
        return Memory(narrowed(self._transport, name, role, domains), self._defaults)

    def as_of(self, at: When | None = None, *, known_at: KnownAt | None = None) -> "Memory":
        """A handle whose reads default to these clocks."""
        return Memory(self._transport, {**self._defaults, "at": at, "known_at": known_at})

    @contextmanager
    def batch(self) -> Iterator[Self]:
        """One transaction for this thread: durable on exit, and undone by an exception. Other writers wait."""
        with self._transport.batch():
            yield self

    def close(self) -> None:
        self._transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def open(
    target: Path,
    *,
    embedder: Any = "default",
    clock: Clock | None = None,
    token: str | None = None,
    key: Path | None = None,
    mirror: Path | None = None,
    create: bool = True,
) -> Memory:
    """Open a store: a SQLite file or a `postgresql://` URL, as its admin, or a server's URL with a token.

    `embedder` is None for keywords only, a model's id or folder, or an object with `embed_documents(texts)` and
    `embed_query(text)`. `clock` returns the time now, for simulations. `key` is the file of the signing key.
    `mirror` is a local copy that answers when a server cannot be reached.
    """
    if not isinstance(target, str | os.PathLike):
        raise InvalidInput(f"the target is a path or a URL, not {target!r:.80}")
    if not all(isinstance(path, str | os.PathLike | None) for path in (key, mirror)):
        raise InvalidInput("key and mirror are the paths of files")
    if clock is not None and not callable(clock):
        raise InvalidInput("clock is a function that returns the time now")
    if is_server(target):
        from watchkeep.client import connect

        return Memory(connect(os.fspath(target), token=token, mirror=mirror, embedder=embedder))
    if token is not None or mirror is not None:
        raise InvalidInput("a token or a mirror goes with a server's URL, not with a file or a database")
    session = open_session(target, Principal("admin"), embedder=embedder, clock=clock, key=key, create=create)
    return Memory(LocalTransport(session, owns_store=True))


def as_agent(memory: Memory, way: str, name: str | None = None, domains: Sequence[str] | None = None) -> Memory:
    """A handle whose writes are observed and whose answers are recorded, as a server's are for every agent."""
    agent = memory.acting_as(name or memory.whoami().name, role="agent", domains=domains)
    transport = agent._transport
    return Memory(replace(transport, way=way)) if isinstance(transport, LocalTransport) else agent


def is_server(target: Path) -> bool:
    return os.fspath(target).startswith(("http://", "https://"))


def open_session(
    target: Path,
    principal: Principal,
    *,
    embedder: Any = "default",
    clock: Clock | None = None,
    key: Path | None = None,
    create: bool = True,
) -> Session:
    """A session on a file or a database, for the faces that build their own transports. Close its store when done."""
    store = open_store(os.fspath(target), INDEXES, clock=clock, key=key, create=create)
    try:
        attach_embedder(store, embedder)
    except BaseException:
        store.close()
        raise
    return Session(store, principal)
