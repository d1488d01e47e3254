"""Taking turns to write, in order of arrival.

An ordinary lock, and SQLite's own, go to whoever asks when they are free. That is nearly always the writer that has
just let go, so one that writes in a loop would keep the others out for as long as it runs.
"""

import os
import sys
import threading
import time
from collections import deque
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path

if sys.platform != "win32":
    import fcntl

_STALLED_SECONDS = 1


class ThreadTurns:
    """A lock that is handed to the thread that has waited longest."""

    def __init__(self) -> None:
        self._guard = threading.Lock()
        self._line: deque[threading.Lock] = deque()
        """The holder's ticket, and then the waiters'. Releasing a ticket wakes its thread."""

    @property
    def taken(self) -> bool:
        return bool(self._line)

    def acquire(self, *, timeout: float) -> bool:
        ticket = threading.Lock()
        ticket.acquire()
        served = False
        try:
            with self._guard:
                self._line.append(ticket)
                first = len(self._line) == 1
            served = first or ticket.acquire(timeout=timeout)
        finally:
            if not served:
                self._leave(ticket)
        return served

    def release(self) -> None:
        self._leave(self._line[0])

    def _leave(self, ticket: threading.Lock) -> None:
        with self._guard:
            if ticket in self._line:
                held = self._line[0] is ticket
                self._line.remove(ticket)
                if held and self._line:
                    self._line[0].release()


class ProcessTurns:
    """The same among the processes that share a file, for one thread of each at a time.

    The next in line holds the file `-next` while it waits for the file `-turn`, so a writer that comes back cannot
    pass it. This only sets the order. SQLite's lock keeps writers apart, so a process that cannot lock these files,
    as in a read-only folder or on Windows, goes without.
    """

    def __init__(self, path: Path) -> None:
        self._path, self._next, self._turn = path, f"{path}-next", f"{path}-turn"
        self._held: int | None = None

    def acquire(self, *, timeout: float) -> bool:
        if sys.platform == "win32":
            return True
        try:
            self._held = self._take(wait=False)
        except BlockingIOError:
            self._held = self._wait(timeout) if timeout else None
            return self._held is not None
        except OSError:
            pass
        return True

    def release(self) -> None:
        held, self._held = self._held, None
        if held is not None:
            _unlock(held)

    def tidy(self) -> None:
        """Remove the files, unless they are in use. The next writer makes them again."""
        if sys.platform != "win32" and Path(self._turn).exists():
            with suppress(OSError):
                held = self._take(wait=False)
                try:
                    Path(self._next).unlink()
                    Path(self._turn).unlink()
                finally:
                    _unlock(held)

    def _wait(self, timeout: float) -> int | None:
        """The system's wait has no time limit, so it is left to a thread, which lets go if it is too late."""
        taken, deadline = Future[int](), time.monotonic() + timeout
        threading.Thread(target=self._take_for, args=[taken], name="watchkeep-turn", daemon=True).start()
        held = None
        try:
            while (left := deadline - time.monotonic()) > 0:
                with suppress(TimeoutError):
                    return (held := taken.result(min(left, _STALLED_SECONDS)))
                # If the turn is free, the next in line has been suspended, as by Ctrl-Z.
                with suppress(BlockingIOError):
                    return self._lock(self._turn, wait=False)
        except OSError:
            pass
        finally:
            if held is None:
                taken.add_done_callback(_let_go)
        return None

    def _take_for(self, taken: Future[int]) -> None:
        try:
            taken.set_result(self._take(wait=True))
        except OSError as error:
            taken.set_exception(error)

    def _take(self, *, wait: bool) -> int:
        place = self._lock(self._next, wait=wait)
        try:
            return self._lock(self._turn, wait=wait)
        finally:
            _unlock(place)

    def _lock(self, name: str, *, wait: bool) -> int:
        try:
            descriptor = os.open(name, os.O_RDONLY)
        except FileNotFoundError:
            descriptor = os.open(name, os.O_RDONLY | os.O_CREAT, self._path.stat().st_mode & 0o666)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BaseException:
            os.close(descriptor)
            raise
        return descriptor


def _let_go(taken: Future[int]) -> None:
    if not taken.exception():
        _unlock(taken.result())


def _unlock(descriptor: int) -> None:
    # Closing is not enough, as a process that was forked meanwhile shares the lock.
    fcntl.flock(descriptor, fcntl.LOCK_UN)
    os.close(descriptor)
