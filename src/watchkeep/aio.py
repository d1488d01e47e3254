"""The whole API for asyncio: each call runs in a thread, so there is no second copy of it to keep in step."""

import asyncio
import inspect
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack, asynccontextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any

from watchkeep.core.operations import Calls
from watchkeep.missions.api import RunningMission

# A batch belongs to one thread, so all the calls in its block must run there.
_block_thread: ContextVar[Executor | None] = ContextVar("block_thread", default=None)


class Asynchronous:
    """A handle, or a part of one, whose calls are awaited and whose blocks take `async with`."""

    def __init__(self, target: object) -> None:
        self._target = target

    def __getattr__(self, name: str) -> Any:
        member = getattr(self._target, name)
        if not callable(member):
            return _wrapped(member)
        if name == "as_of":
            return lambda *args, **kwargs: _wrapped(member(*args, **kwargs))
        if inspect.isgeneratorfunction(getattr(member, "__wrapped__", None)):
            return partial(_block, member)
        return partial(_call, member)

    def __dir__(self) -> list[str]:
        return [name for name in dir(self._target) if not name.startswith("_")]

    async def __aenter__(self) -> "Asynchronous":
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()


def _wrapped(value: Any) -> Any:
    return Asynchronous(value) if isinstance(value, Calls | RunningMission) else value


async def _call(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    loop = asyncio.get_running_loop()
    return _wrapped(await loop.run_in_executor(_block_thread.get(), partial(function, *args, **kwargs)))


@asynccontextmanager
async def _block(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> AsyncIterator[Any]:
    manager, stack = function(*args, **kwargs), ExitStack()
    outer = _block_thread.get()
    thread = outer or ThreadPoolExecutor(1, "watchkeep-block")
    entered = _block_thread.set(thread)
    failure: tuple[Any, ...] = (None, None, None)
    try:
        yield await _call(stack.enter_context, manager)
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
