"""One caller's way into a store: reads, writes, and writes that are safe to repeat under an idempotency key."""

import hashlib
from collections.abc import Callable, Iterator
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
from watchkeep.core.store import Store, Transaction
from watchkeep.core.time import micros, micros_or
from watchkeep.core.view import View
from watchkeep.core.writer import Writer

M = TypeVar("M", bound=BaseModel)
W = TypeVar("W", bound=Written)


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
        return lookups.position_at(db, time), time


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
