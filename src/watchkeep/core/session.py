"""One caller's way into a store: reads, writes, and writes that are safe to repeat under an idempotency key."""

import hashlib
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any, TypeVar, cast

from pydantic import BaseModel
from pydantic_core import from_json, to_json

from watchkeep.core import limits, log, lookups
from watchkeep.core.errors import Conflict, Forbidden, InvalidInput
from watchkeep.core.ids import RECORD_ID, position_of
from watchkeep.core.kinds import CallRecord
from watchkeep.core.masking import hints_in, without_credentials
from watchkeep.core.principals import Principal
from watchkeep.core.records import encode_json
from watchkeep.core.results import Written
from watchkeep.core.store import Store
from watchkeep.core.time import micros, micros_or
from watchkeep.core.transaction import Transaction
from watchkeep.core.view import View
from watchkeep.core.writer import Writer

M = TypeVar("M", bound=BaseModel)
W = TypeVar("W", bound=Written)
T = TypeVar("T")
Item = TypeVar("Item")
When = datetime | date | str | None
KnownAt = int | When

STEP_SECONDS = 0.2


@dataclass(frozen=True)
class KeyedCall:
    key: str
    request: bytes
    """The operation and its arguments, which a repeat must match."""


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

        return self.commit(lambda tx: once(tx, self.call, result_type, lambda: reporting(tx)))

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


def once(tx: Writer, call: KeyedCall | None, result_type: type[M], write: Callable[[], M]) -> M:
    """A write that is repeated under the same key returns its first result, and writes nothing."""
    if call is None:
        return write()
    # A name that was taken on by another caller has keys of its own.
    digest = hashlib.sha256(encode_json([tx.reader.via, call.key]).encode()).digest()
    request = _fingerprint(call.request)
    author = tx.names.number("author", tx.reader.name)
    if position := tx.db.value("SELECT position FROM calls WHERE author = ? AND digest = ?", author, digest):
        return result_type.model_validate(_replay(tx, position, call.key, request))
    start = tx.position
    result = write()
    if tx.position > start:
        dumped = tx.mask(result.model_dump(mode="json"))
        outcome = encode_json({"request": request, "result": dumped}).encode()
        quoted = [tx.position, *mentioned(tx, dumped)]
        tx.append(CallRecord(key=digest, outcome=outcome), quotes={"outcome": quoted})
    return result


def _fingerprint(request: bytes) -> str:
    """It is taken after masking, since a short password could be guessed from a hash of the rest."""
    if hints_in(request.decode()) and (masked := without_credentials(given := from_json(request))) != given:
        request = to_json(masked)
    return hashlib.sha256(request).hexdigest()


def mentioned(view: View, value: Any) -> Iterator[int]:
    """The records and entities whose ids stand in some JSON data, so that a copy of it can be erased with them."""
    for text in dict.fromkeys(_strings(value)):
        for record_id in RECORD_ID.findall(text):
            if (position := position_of(record_id)) and position <= view.position:
                yield position
        could_be_entity = ":" in text and len(text) <= limits.NAME_CHARACTERS and "\0" not in text
        if could_be_entity and (entity := view.names.number("entity", text)):
            yield entity


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _strings(item)


def _replay(tx: Writer, position: int, key: str, request: str) -> Any:
    record = cast(CallRecord, log.load(tx.db, [position])[position])
    if (outcome := record.outcome) is None:
        raise Conflict(f"the idempotency key {key!r} has been used, and its result has since been dropped")
    if outcome["request"] != request:
        raise Conflict(f"the idempotency key {key!r} has been used for a different call")
    return outcome["result"]
