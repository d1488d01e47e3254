"""One caller's way into a store: reads, writes, and writes that are safe to repeat under an idempotency key."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date, datetime
from typing import TypeVar

from watchkeep.core import log, lookups
from watchkeep.core.errors import Forbidden, InvalidInput
from watchkeep.core.idempotency import KeyedCall, once
from watchkeep.core.principals import Principal
from watchkeep.core.results import Written
from watchkeep.core.store import Store
from watchkeep.core.time import micros, micros_or
from watchkeep.core.transaction import Transaction
from watchkeep.core.view import View
from watchkeep.core.writer import Writer

W = TypeVar("W", bound=Written)
T = TypeVar("T")
Item = TypeVar("Item")
When = datetime | date | str | None
KnownAt = int | When

STEP_SECONDS = 0.2


@dataclass(frozen=True)
class Session:
    store: Store
    principal: Principal
    call: KeyedCall | None = None
    """Set when the call in hand has an idempotency key."""

    @contextmanager
    def read(self, at: When = None, known_at: KnownAt = None) -> Iterator[View]:
        with self.store.transaction("read") as transaction:
            yield self._view(transaction, at, known_at)

    def answer(self, work: Callable[[View], T], at: When = None, known_at: KnownAt = None) -> T:
        """Like `read`, but a standby may serve it. The work is run again on the primary if the standby fails."""
        return self.store.read(lambda transaction: work(self._view(transaction, at, known_at)))

    @contextmanager
    def write(self) -> Iterator[Writer]:
        """A transaction of this thread's own, for as long as the block lasts. All other writers wait."""
        with self.store.transaction("write") as transaction:
            yield self._writer(transaction)

    def commit(self, work: Callable[[Writer], T]) -> T:
        """Do a short piece of writing, whole or not at all, in a transaction that other callers may share.

        The work may be run in another thread, and again after a rollback, so it must change nothing but the store.
        """
        return self.store.write(lambda transaction: work(self._writer(transaction)))

    def write_once(self, result_type: type[W], work: Callable[[Writer], W]) -> W:
        """Like `commit`, under the call's idempotency key. The result reports what was masked."""

        def reporting(tx: Writer) -> W:
            result = work(tx)
            return result.model_copy(update={"masked": tx.masked}) if tx.masked else result

        if (call := self.call) is None:
            return self.commit(reporting)
        return self.commit(lambda tx: once(tx, call, result_type, lambda: reporting(tx)))

    def in_steps(self, items: Iterable[Item], work: Callable[[Writer, Iterator[Item]], T]) -> list[T]:
        """Do long work in short transactions. Whoever is waiting, in any process, writes between each and the next.

        `work` is called once for each step, with the next items, which run out when the step's time is up. Each step is
        durable, so a failure undoes only the one in hand. Inside a batch they are all part of its one transaction.
        """
        remaining, results = iter(items), []
        for first in remaining:
            with self.write() as tx:
                results.append(work(tx, _until(time.monotonic() + STEP_SECONDS, first, remaining)))
        return results

    def require_every_domain(self, work: str) -> None:
        if self.principal.domains is not None:
            raise Forbidden(f"{work} spans the whole store, and {self.principal.name} holds only some domains")

    def _writer(self, transaction: Transaction) -> Writer:
        return Writer(self.store, transaction, self.principal, self.store.now(transaction))

    def _view(self, transaction: Transaction, at: When, known_at: KnownAt) -> View:
        db, position, known = transaction.db, transaction.head.size, self.store.now(transaction)
        if isinstance(known_at, int):
            if not 0 <= known_at <= position:
                raise InvalidInput(f"known_at is {known_at}, but the log's positions run from 0 to {position}")
            position, known = known_at, log.recorded_at(db, known_at)
        elif known_at is not None:
            known = micros(known_at)
            position = lookups.position_at(db, known)
        return View(self.store, transaction, self.principal, micros_or(at, known), position)


def _until(deadline: float, first: Item, rest: Iterator[Item]) -> Iterator[Item]:
    yield first
    if time.monotonic() < deadline:
        for item in rest:
            yield item
            if time.monotonic() >= deadline:
                return
