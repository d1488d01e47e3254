"""Writes that are safe to repeat under a key."""

import hashlib
import re
from collections.abc import Callable
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import from_json, to_json

from watchkeep.core import calls, log, lookups
from watchkeep.core.errors import Conflict
from watchkeep.core.format_1_calls import FIELDS
from watchkeep.core.kinds import CallRecord
from watchkeep.core.masking import hints_in, without_credentials
from watchkeep.core.mentions import Mentions
from watchkeep.core.records import encode_json
from watchkeep.core.writer import Writer

M = TypeVar("M", bound=BaseModel)

_EXPIRED_AT_ONCE = 2_000
_EMPTY_FIELD = re.compile(r'"[a-z_]{1,20}":null')


class KeyedCall:
    def __init__(self, key: str, request: bytes, earlier: Callable[[], bytes]) -> None:
        """`request` is the operation and its arguments, which a repeat must match. `earlier` gives format 1's form."""
        # It is masked first, since a short password could be guessed from a hash of the rest.
        if _may_hold_secret(request.decode()) and (masked := without_credentials(given := from_json(request))) != given:
            request = to_json(masked)
        self.key = key
        self.request = hashlib.sha256(request).digest()[: calls.DIGEST_BYTES]
        self.earlier = earlier


def keyed_call(key: str, operation: str, request: BaseModel) -> KeyedCall:
    return KeyedCall(key, describe(operation, request), lambda: _described(operation, request, in_format_1))


def describe(operation: str, request: BaseModel) -> bytes:
    """A call is known by the arguments that are not at their defaults, so a release may add optional ones."""
    return _described(operation, request, lambda _, model: _stated(model))


def _described(operation: str, request: BaseModel, fields: Callable[[str, BaseModel], dict[str, Any]]) -> bytes:
    def plain(value: Any) -> Any:
        if isinstance(value, BaseModel):
            value = fields(operation if value is request else type(value).__name__, value)
        if isinstance(value, dict):
            return {name: plain(item) for name, item in value.items()}
        if isinstance(value, list | tuple) and any(isinstance(item, BaseModel) for item in value):
            return [plain(item) for item in value]
        return value

    return to_json([operation, plain(request)], bytes_mode="base64", fallback=repr)


def _stated(model: BaseModel) -> dict[str, Any]:
    """A callback, such as `progress`, is no part of what is asked."""
    stated = {}
    for name in sorted(model.model_fields_set - {"idempotency_key"}):
        value, default = getattr(model, name), type(model).model_fields[name].default
        if not (value == default or (default == () and value == []) or callable(value)):
            stated[name] = value
    return stated


def in_format_1(name: str, model: BaseModel) -> dict[str, Any]:
    """A newer argument appears only if it is used, and then the call is indeed another."""
    return {field: getattr(model, field, None) for field in FIELDS.get(name, "").split()} | _stated(model)


def once(tx: Writer, call: KeyedCall, result_type: type[M], write: Callable[[], M]) -> M:
    """A write that is repeated under the same key returns its first result, and writes nothing."""
    # A name that was taken on by another caller has keys of its own.
    digest = hashlib.sha256(encode_json([tx.reader.via, call.key]).encode()).digest()[: calls.DIGEST_BYTES]
    if position := calls.find(tx.db, digest, tx.names.number("author", tx.reader.name)):
        return _replay(tx, position, call, result_type)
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


def _replay(tx: Writer, position: int, call: KeyedCall, result_type: type[M]) -> M:
    record = log.load(tx.db, [position])[position]
    gone = f"the idempotency key {call.key!r} has been used, so nothing was written; its result has since been dropped"
    if isinstance(record, CallRecord) and (outcome := record.outcome):
        same, result = outcome["request"] == hashlib.sha256(call.earlier()).hexdigest(), outcome["result"]
    elif kept := calls.kept_for(tx.db, position):
        same, result = kept.request == call.request, from_json(kept.result)
    else:
        raise Conflict(gone)
    if not same:
        raise Conflict(f"the idempotency key {call.key!r} has been used for a different call")
    # An earlier release's result lacks the fields that were added since.
    unknown = {name: None for name, field in result_type.model_fields.items() if field.is_required()}
    try:
        return result_type.model_validate(unknown | result)
    except ValidationError:
        raise Conflict(gone) from None
