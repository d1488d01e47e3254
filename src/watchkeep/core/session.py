"""One caller's way into a store."""

from bisect import bisect_right
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date, datetime
from typing import TypeVar

from watchkeep.core import log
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


@dataclass(frozen=True)
class Session:
    store: Store
    principal: Principal
    call: KeyedCall | None = None
    """Set when the call in hand has an idempotency key."""

    @contextmanager
    def read(
        self, at: datetime | date | str | None = None, known_at: int | datetime | date | str | None = None
    ) -> Iterator[View]:
        with self.store.transaction("read") as transaction:
            position, known_time = self._locate(transaction, known_at)
            yield View(self.store, transaction, self.principal, micros_or(at, known_time), position)

    @contextmanager
    def write(self) -> Iterator[Writer]:
        with self.store.transaction("write") as transaction:
            yield Writer(self.store, transaction, self.principal, self.store.now(transaction))

    def write_once(self, result_type: type[W], work: Callable[[Writer], W]) -> W:
        """Do a call's writing in one transaction, under its idempotency key, and report what was masked."""
        with self.write() as tx:

            def run() -> W:
                result = work(tx)
                return result.model_copy(update={"masked": tx.masked}) if tx.masked else result

            return once(tx, self.call, result_type, run)

    def require_every_domain(self, work: str) -> None:
        if self.principal.domains is not None:
            raise Forbidden(f"{work} spans the whole store, and {self.principal.name} holds only some domains")

    def _locate(self, transaction: Transaction, known_at: int | datetime | date | str | None) -> tuple[int, int]:
        """`known_at` as both a position and a time."""
        db, size = transaction.db, transaction.head.size
        now = self.store.now(transaction)
        if known_at is None:
            return size, now
        if isinstance(known_at, int):
            if not 0 <= known_at <= size:
                raise InvalidInput(f"known_at is {known_at}, but the log's positions run from 0 to {size}")
            return known_at, log.recorded_at(db, known_at)
        time = micros(known_at)
        return bisect_right(range(1, size + 1), time, key=lambda position: log.recorded_at(db, position)), time
