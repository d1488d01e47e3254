"""A write that is repeated under the same key returns its first result and writes nothing."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

from pydantic import BaseModel
from pydantic_core import from_json, to_json

from watchkeep.core import limits, log
from watchkeep.core.backends.database import Connection, Table
from watchkeep.core.errors import Conflict
from watchkeep.core.ids import RECORD_ID, position_of
from watchkeep.core.index import Index
from watchkeep.core.masking import hints_in, without_credentials
from watchkeep.core.records import Record, encode_json
from watchkeep.core.view import View
from watchkeep.core.writer import Writer

M = TypeVar("M", bound=BaseModel)


@dataclass(frozen=True)
class KeyedCall:
    key: str
    request: bytes
    """The operation and its arguments, which a repeat must match."""


class CallIndex(Index):
    kinds = ("call",)
    tables = (Table("calls", "author INTEGER, digest BLOB, position INTEGER", key="author, digest"),)

    def apply(self, db: Connection, record: Record) -> None:
        if "key" in record.parts:
            db.insert("calls", (record.author, record.parts["key"], record.position))

    def forget(self, db: Connection, before: Record, after: Record) -> None:
        if "key" in before.parts and "key" in after.dropped:
            db.query("DELETE FROM calls WHERE author = ? AND digest = ?", before.author, before.parts["key"])


def once(tx: Writer, call: KeyedCall | None, result_type: type[M], write: Callable[[], M]) -> M:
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
        tx.append_untyped("call", {"key": digest, "outcome": outcome}, quotes={"outcome": quoted})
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
    record = log.load(tx.db, [position])[position]
    if (outcome := record.json("outcome")) is None:
        raise Conflict(f"the idempotency key {key!r} has been used, and its result has since been dropped")
    if outcome["request"] != request:
        raise Conflict(f"the idempotency key {key!r} has been used for a different call")
    return outcome["result"]
