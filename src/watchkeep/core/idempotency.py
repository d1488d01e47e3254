"""Writes that are safe to repeat under a key."""

import hashlib
import re
from collections.abc import Callable
from typing import TypeVar

from pydantic import BaseModel
from pydantic_core import from_json, to_json

from watchkeep.core import calls, log, lookups
from watchkeep.core.errors import Conflict
from watchkeep.core.kinds import CallRecord
from watchkeep.core.masking import hints_in, without_credentials
from watchkeep.core.mentions import Mentions
from watchkeep.core.records import encode_json
from watchkeep.core.writer import Writer

M = TypeVar("M", bound=BaseModel)

_EXPIRED_AT_ONCE = 2_000
_EMPTY_FIELD = re.compile(r'"[a-z_]{1,20}":null')


class KeyedCall:
    def __init__(self, key: str, request: bytes) -> None:
        """`request` is the operation and its arguments, which a repeat must match."""
        # It is masked first, since a short password could be guessed from a hash of the rest.
        if _may_hold_secret(request.decode()) and (masked := without_credentials(given := from_json(request))) != given:
            request = to_json(masked)
        self.key = key
        self.request = hashlib.sha256(request).digest()[: calls.DIGEST_BYTES]


def once(tx: Writer, call: KeyedCall, result_type: type[M], write: Callable[[], M]) -> M:
    """A write that is repeated under the same key returns its first result, and writes nothing."""
    # A name that was taken on by another caller has keys of its own.
    digest = hashlib.sha256(encode_json([tx.reader.via, call.key]).encode()).digest()[: calls.DIGEST_BYTES]
    if position := calls.find(tx.db, digest, tx.names.number("author", tx.reader.name)):
        return result_type.model_validate(from_json(_replay(tx, position, call)))
    first, tx.transaction.head.retry_key = tx.position + 1, digest.hex()
    result = write()
    unused, tx.transaction.head.retry_key = tx.transaction.head.retry_key, None
    if not unused:
        if _may_hold_secret(text := encode_json(dumped := result.model_dump(mode="json"))):
            text = encode_json(tx.mask(dumped))
        named = Mentions(text)
        sources = [*named.records, *tx.names.numbers("entity", named.entities).values()]
        calls.keep(tx.db, first, tx.position, calls.Kept(call.request, text.encode()), sources)
    return result


def expire_results(tx: Writer) -> bool:
    """Remove some of the results that are past keeping. False when there were none."""
    old = lookups.position_at(tx.db, tx.surely_ago(calls.RESULTS_KEPT))
    calls.remove_results(tx.db, due := calls.results_through(tx.db, old, _EXPIRED_AT_ONCE))
    return bool(due)


def _may_hold_secret(json: str) -> bool:
    """An unused argument called "key" must not cost every note a search for credentials."""
    return bool(hints_in(_EMPTY_FIELD.sub("", json)))


def _replay(tx: Writer, position: int, call: KeyedCall) -> bytes:
    record, kept = log.load(tx.db, [position])[position], calls.kept_for(tx.db, position)
    if isinstance(record, CallRecord) and (outcome := record.outcome):
        kept = calls.Kept(bytes.fromhex(outcome["request"])[: calls.DIGEST_BYTES], to_json(outcome["result"]))
    if kept is None:
        raise Conflict(
            f"the idempotency key {call.key!r} has been used, so nothing was written; its result has since been dropped"
        )
    if kept.request != call.request:
        raise Conflict(f"the idempotency key {call.key!r} has been used for a different call")
    return kept.result
