"""The one background loop. Each chore queries for unfinished work and does it, so a missed turn loses nothing."""

import logging
import queue
import secrets
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple

from watchkeep.core import signing
from watchkeep.core.errors import WatchkeepError
from watchkeep.core.session import Session
from watchkeep.episodes.writing import sweep
from watchkeep.extraction.queue import work_through
from watchkeep.review.api import promote_in_background
from watchkeep.upkeep import queries
from watchkeep.upkeep.api import run_retention
from watchkeep.upkeep.erasing import finish_erasures
from watchkeep.watch.passes import attend_to_alerts, run_pass

logger = logging.getLogger("watchkeep.loop")


class Chore(NamedTuple):
    name: str
    """Of all the loops on one store, one at a time runs the chore of this name."""
    every: float
    """Seconds from the end of one run to the start of the next."""
    run: Callable[[Session], object]
    slow: bool = False
    """It can take minutes, so it runs in a second thread, where it delays no alert."""


class Loop:
    """Runs chores under leases. A loop that dies loses its leases within `lease` seconds, and another takes over."""

    def __init__(self, session: Session, chores: Sequence[Chore], *, lease: float = 30) -> None:
        self._session = session
        self._chores = chores
        self._lease = lease
        self._holder = secrets.token_hex(8)
        self._due = dict.fromkeys((chore.name for chore in chores), 0.0)
        self._stopping = threading.Event()
        self._woken: queue.SimpleQueue[str | None] = queue.SimpleQueue()

    def run(self) -> None:
        """Work until `stop` is called or an interrupt arrives, then give up the leases."""
        finished = threading.Event()
        heartbeat = threading.Thread(target=self._renew_until, args=[finished], name="watchkeep-leases", daemon=True)
        heartbeat.start()
        slow = threading.Thread(target=self._run_slow, name="watchkeep-slow-chores", daemon=True)
        slow.start()
        try:
            while not self._stopping.is_set():
                self.run_due(slow=False)
                self._sleep()
        finally:
            self._stopping.set()
            slow.join()
            finished.set()
            heartbeat.join()
            with _logged("releasing the leases"):
                queries.release_leases(self._session.store, self._holder, list(self._due))

    def run_due(self, *, slow: bool | None = None) -> None:
        """Run each chore whose time has come, unless another loop holds it. One that fails is logged and retried."""
        for chore in self._chores:
            due = slow in (None, chore.slow) and self._due[chore.name] <= time.monotonic()
            if due and not self._stopping.is_set():
                pause = min(chore.every, self._lease)
                with _logged(chore.name):
                    if queries.take_lease(self._session.store, chore.name, self._holder, self._lease):
                        self._run(chore)
                        pause = chore.every
                self._due[chore.name] = time.monotonic() + pause

    def wake(self, name: str) -> None:
        """Make a chore due now or, if it is running, as soon as it ends. Any thread may call this."""
        self._woken.put(name)

    def stop(self) -> None:
        """Ask the loop to end once the chore in hand is done."""
        self._stopping.set()
        self._woken.put(None)

    @contextmanager
    def in_background(self) -> Iterator[None]:
        thread = threading.Thread(target=self.run, name="watchkeep-loop", daemon=True)
        thread.start()
        try:
            yield
        finally:
            self.stop()
            thread.join()

    def _run(self, chore: Chore) -> None:
        try:
            chore.run(self._session)
        except Exception:
            # Another process may have what this one lacks, such as the signing key.
            queries.release_leases(self._session.store, self._holder, [chore.name])
            raise

    def _run_slow(self) -> None:
        while not self._stopping.wait(self._until_due(slow=True)):
            self.run_due(slow=True)

    def _until_due(self, *, slow: bool) -> float:
        waits = (self._due[chore.name] - time.monotonic() for chore in self._chores if chore.slow == slow)
        return max(0.0, min(waits, default=self._lease))

    def _sleep(self) -> None:
        timeout = self._until_due(slow=False)
        with suppress(queue.Empty):
            while True:
                if (name := self._woken.get(timeout=timeout)) is not None and name in self._due:
                    self._due[name] = 0
                timeout = 0

    def _renew_until(self, finished: threading.Event) -> None:
        while not finished.wait(self._lease / 3):
            with _logged("renewing the leases"):
                queries.renew_leases(self._session.store, self._holder, self._lease)


@contextmanager
def _logged(work: str) -> Iterator[None]:
    """No fault in one piece of work may end the loop."""
    try:
        yield
    except Exception as error:
        fields = {"chore": work, "error": type(error).__name__}
        expected = isinstance(error, WatchkeepError)
        level = logging.WARNING if expected else logging.ERROR
        logger.log(level, "%s failed: %s", work, error, exc_info=not expected, extra={"fields": fields})


def _sweep(session: Session) -> None:
    with session.write() as tx:
        sweep(tx)


def _scrub(session: Session) -> None:
    for problem in finish_erasures(session):
        logger.warning("%s", problem)
    queries.fill_filters(session.store)


CHORES: tuple[Chore, ...] = (
    Chore("alerts", 2, attend_to_alerts),
    Chore("watch", 15, run_pass),
    Chore("sweep", 10, _sweep),
    Chore("extraction", 5, work_through),
    Chore("promotion", 60, promote_in_background),
    Chore("retention", 3600, run_retention.function, slow=True),
    Chore("scrub", 60, _scrub, slow=True),
    Chore("checkpoint", 60, lambda session: signing.sign(session.store)),
)
