"""The whole API for asyncio. Each call runs in a thread, so there is no second copy of an operation to keep in step."""

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, asynccontextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import Any, ParamSpec, Self, TypeVar, cast, final

from pydantic import BaseModel

from watchkeep.core.inputs import KnownAt, When
from watchkeep.core.operations import Awaited, Blocking, Calls, Group, Operation, Transport, narrowed
from watchkeep.core.principals import Role
from watchkeep.episodes.api import Episodes
from watchkeep.episodes.models import Episode
from watchkeep.missions.api import Missions, RunningMission
from watchkeep.missions.bundles import Bundle
from watchkeep.missions.custody import Assignment
from watchkeep.missions.write_backs import WriteBack
from watchkeep.surface import Surface
from watchkeep.tools.api import Tools

P = ParamSpec("P")
T = TypeVar("T")

# A batch belongs to one thread, so all the calls in its block must run there.
_block_thread: ContextVar[Executor | None] = ContextVar("block_thread", default=None)


@dataclass
class _Threaded:
    """A transport whose calls are awaited."""

    blocking: Transport

    async def call(self, operation: Operation[..., Any], request: BaseModel) -> Any:
        return await _in_thread(self.blocking.call, operation, request)


def _blocking(calls: Calls[Awaited]) -> Surface[Blocking]:
    return Surface[Blocking](cast(_Threaded, calls._transport).blocking, calls._defaults)


# Operations need nothing more. What is written by hand around them has an awaited form here.


class AsyncEpisodes(Episodes[Awaited]):
    @asynccontextmanager
    async def running(self, summary: str, **options: Any) -> AsyncIterator[Episode]:  # type: ignore[override]
        """Open an episode, with `open`'s options, for the length of an `async with` block."""
        async with _entered(_blocking(self).episodes.running(summary, **options)) as episode:
            yield episode


class AsyncMissions(Missions[Awaited]):
    async def take(self, *, keys: str | Sequence[str] | None = None) -> Assignment | None:  # type: ignore[override]
        """Fetch, check and acknowledge the caller's oldest waiting mission. None when there is none."""
        return await _in_thread(_blocking(self).missions.take, keys=keys)


class AsyncTools(Tools[Awaited]):
    async def schemas(self) -> list[dict[str, Any]]:  # type: ignore[override]
        """Each tool's `name`, `description` and JSON Schema of its `parameters`."""
        return await _in_thread(super().schemas)


@dataclass
class AsyncMission:
    """What an `async with memory.aio.mission(...)` block works with."""

    _running: RunningMission

    @property
    def bundle(self) -> Bundle:
        return self._running.bundle

    @property
    def text(self) -> str:
        return self._running.text

    @property
    def reported(self) -> WriteBack | None:
        return self._running.reported

    async def write_back(self, summary: str, **options: Any) -> WriteBack:
        """Report now, with `write_back`'s options."""
        return await _in_thread(self._running.write_back, summary, **options)


@final
class AsyncMemory(Surface[Awaited]):
    """`memory.aio`: a `Memory` whose calls are awaited, and whose blocks take `async with`."""

    episodes: Group[AsyncEpisodes] = Group(AsyncEpisodes)
    missions: Group[AsyncMissions] = Group(AsyncMissions)
    tools: Group[AsyncTools] = Group(AsyncTools)

    def __init__(self, transport: Transport, defaults: Mapping[str, Any]) -> None:
        super().__init__(cast(Transport, _Threaded(transport)), defaults)
        self._direct = transport

    async def position(self) -> int:
        """The log's end. Pass it as `known_at` to ask again as of now."""
        return (await self.whoami()).position

    async def acting_as(
        self, name: str, *, role: Role | None = None, domains: str | Sequence[str] | None = None
    ) -> "AsyncMemory":
        """A handle under another name, with the same rights or fewer."""
        return AsyncMemory(await _in_thread(narrowed, self._direct, name, role, domains), self._defaults)

    def as_of(self, at: When | None = None, *, known_at: KnownAt | None = None) -> "AsyncMemory":
        """A handle whose reads default to these clocks."""
        return AsyncMemory(self._direct, {**self._defaults, "at": at, "known_at": known_at})

    @asynccontextmanager
    async def batch(self) -> AsyncIterator[Self]:
        """One transaction for the calls in the block: durable on exit, and undone by an exception."""
        async with _entered(self._direct.batch()):
            yield self

    @asynccontextmanager
    async def mission(self, agent: str, task: str, **options: Any) -> AsyncIterator[AsyncMission]:  # type: ignore[override]
        """Dispatch a mission, with `dispatch`'s options, to an agent that runs in this block."""
        async with _entered(_blocking(self).mission(agent, task, **options)) as running:
            yield AsyncMission(running)

    async def close(self) -> None:
        await _in_thread(self._direct.close)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()


async def _in_thread(function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    return await asyncio.get_running_loop().run_in_executor(_block_thread.get(), partial(function, *args, **kwargs))


@asynccontextmanager
async def _entered(manager: AbstractContextManager[T]) -> AsyncIterator[T]:
    """A blocking block, which is entered and left on one thread of its own."""
    stack, outer = ExitStack(), _block_thread.get()
    thread = outer or ThreadPoolExecutor(1, "watchkeep-block")
    entered = _block_thread.set(thread)
    failure: tuple[Any, ...] = (None, None, None)
    try:
        yield await _in_thread(stack.enter_context, manager)
    except BaseException as error:
        failure = (type(error), error, error.__traceback__)
        raise
    finally:
        # Queued behind the entry, and shielded, so that a cancelled task still ends its transaction.
        left = asyncio.wrap_future(thread.submit(stack.__exit__, *failure))
        _block_thread.reset(entered)
        if not outer:
            thread.shutdown(wait=False)
        await asyncio.shield(left)
