"""What a connector implements to offer looks, and the budget that it works within."""

import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from threading import Thread
from typing import Any, NamedTuple, TypeVar

from watchkeep.core.errors import Unavailable
from watchkeep.core.limits import MIB
from watchkeep.core.session import Session
from watchkeep.episodes.alerts import Alert
from watchkeep.watch.monitors.settings import Connection

T = TypeVar("T")
Looks = dict[str, dict[str, str]]
"""By entity id, and then by the name of the look, such as "events"."""


class OverBudget(Unavailable):
    pass


@dataclass
class Budget:
    """What one connection may be asked for one purpose."""

    seconds: float
    calls: int = 60
    bytes: int = 8 * MIB
    _start: float = field(default_factory=time.monotonic)
    _called: int = 0
    _received: int = 0

    @property
    def seconds_left(self) -> float:
        return max(self._start + self.seconds - time.monotonic(), 0)

    def spend(self, *, calls: int = 0, bytes: int = 0) -> None:
        """Count a call before it is made, and bytes as they arrive."""
        self._called += calls
        self._received += bytes
        if self._called > self.calls:
            raise OverBudget(f"stopped at the limit of {self.calls:,} calls")
        if self._received > self.bytes:
            raise OverBudget(f"stopped at the limit of {self.bytes // MIB} MiB")
        if not self.seconds_left:
            raise self._late()

    def wait_for(self, work: Future[T]) -> T:
        """A socket's timeout bounds neither a name lookup nor a slow drip, so late work is left behind."""
        try:
            return work.result(self.seconds_left)
        except TimeoutError:
            raise self._late() from None

    def _late(self) -> OverBudget:
        return OverBudget("stopped when its time ran out")


def in_background(work: Callable[[], T]) -> Future[T]:
    """Unlike an executor's thread, this one does not keep the process from ending."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    Thread(target=run, name="watchkeep-look", daemon=True).start()
    return future


class Subject(NamedTuple):
    """An entity to look at."""

    id: str
    attributes: Mapping[str, Any]
    """What this connection's visits have stored of it. Empty if they have not met it."""
    alerts: Sequence[Alert] = ()
    """Those that are firing on it."""


@dataclass
class Looking:
    """One round of looks through one connection. Its looker reports in the last three fields, as it goes."""

    name: str
    connection: Connection
    subjects: Sequence[Subject]
    """The most suspect first."""
    budget: Budget
    now: int
    seen: Looks = field(default_factory=dict)
    """Under the id of what was really looked at, as that decides who may read it."""
    well: set[str] = field(default_factory=set)
    """Those that were seen in full, and that the system itself calls healthy."""
    problems: list[str] = field(default_factory=list)
    """They are shown to all who see the notice, so they name no entity."""


class Looker:
    """A `Poller` that can also look at entities."""

    def look(self, looking: Looking) -> None:
        """Look at the subjects that this system knows. It runs in a thread, and so must not touch the store."""
        raise NotImplementedError

    def catch_up(self, session: Session, name: str, connection: Connection, seconds: float) -> list[str]:
        """Record what has changed since the last visit, and return the problems. Raise Unavailable to give up."""
        return []

    def serves(self, name: str, connection: Connection, alert: Alert) -> bool:
        """False if the alert comes from somewhere that this connection does not reach."""
        return True


def origin_of(name: str, connection: Connection) -> str:
    """The origin of what a connection's visits import."""
    return f"{connection.driver}:{name}"
