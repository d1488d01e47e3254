"""Receipts: one file that proves records to be in a log, with no store and no network.

A receipt is a c2sp.org/tlog-proof. Its `extra` line holds the record's header and parts, and any further records that
explain it, each with a proof of its own under the same checkpoint. Nothing there is trusted until it is hashed.
"""

import json
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any, Literal, NamedTuple, cast

from watchkeep.core.errors import Corrupt, InvalidInput
from watchkeep.core.ids import record_id
from watchkeep.core.inputs import listed
from watchkeep.core.kinds import DropRecord, NameRecord
from watchkeep.core.proof import merkle
from watchkeep.core.proof.header import Header, decode_header, opens
from watchkeep.core.proof.signed_notes import (
    BadProof,
    PublicKey,
    TreeHead,
    as_written,
    from_base64,
    from_decimal,
    open_checkpoint,
    to_base64,
)
from watchkeep.core.records import CORE, DropCause, Record
from watchkeep.core.results import Model
from watchkeep.core.time import moment

FIRST_LINE = "c2sp.org/tlog-proof@v1"
_LAYOUT = re.compile(rf"{re.escape(FIRST_LINE)}\nextra (\S+)\nindex (\S+)\n((?:\S+\n)*)\n(.*)", re.DOTALL)


class Entry(NamedTuple):
    """What a receipt claims about one record."""

    header: bytes
    parts: Mapping[str, tuple[bytes, bytes]]
    """The salt and body of each part that is disclosed."""
    proof: Sequence[bytes]


class Proved(NamedTuple):
    header: Header
    parts: dict[str, bytes]


class Checked(NamedTuple):
    head: TreeHead
    key: PublicKey
    record: Proved
    related: list[Proved]


def write_receipt(entry: Entry, related: Iterable[Entry], checkpoint: str) -> str:
    others = [_encode(other) | {"proof": [to_base64(step) for step in other.proof]} for other in related]
    extra = json.dumps(_encode(entry) | {"related": others}, separators=(",", ":"))
    lines = [FIRST_LINE, f"extra {to_base64(extra.encode())}", f"index {decode_header(entry.header).position - 1}"]
    return "\n".join([*lines, *map(to_base64, entry.proof), "", checkpoint])


def open_receipt(receipt: str, keys: Iterable[PublicKey]) -> Checked:
    """What the receipt proves to one who trusts these keys. Raises `BadProof` if any of it fails."""
    if not (found := _LAYOUT.fullmatch(receipt)):
        raise BadProof(f"not a receipt, which has the lines {FIRST_LINE}, extra and index, a proof and a checkpoint")
    head, key = open_checkpoint(found[4], keys)
    try:
        extra = json.loads(from_base64(found[1], "the extra line"))
        entry = _decode(extra, found[3].split())
        others = [_decode(other, other["proof"]) for other in extra["related"]]
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        raise BadProof("the receipt's record or proof is malformed") from None
    record = _prove(entry, head)
    if record.header.position - 1 != from_decimal(found[2], "the index"):
        raise BadProof("the index is not the record's")
    return Checked(head, key, record, [_prove(other, head) for other in others])


def _encode(entry: Entry) -> dict[str, Any]:
    parts = {name: {"salt": to_base64(salt), "body": to_base64(body)} for name, (salt, body) in entry.parts.items()}
    return {"header": entry.header.decode(), "parts": parts}


def _decode(data: Any, proof: Iterable[str]) -> Entry:
    parts = {
        name: (from_base64(part["salt"], "a salt"), from_base64(part["body"], "a part"))
        for name, part in data["parts"].items()
    }
    return Entry(data["header"].encode(), parts, [from_base64(step, "a proof") for step in proof])


def _prove(entry: Entry, head: TreeHead) -> Proved:
    try:
        header = decode_header(entry.header)
    except ValueError:
        raise BadProof("a record's header is malformed") from None
    leaf = merkle.leaf_hash(entry.header)
    if not merkle.verify_inclusion(leaf, header.position - 1, head.size, entry.proof, head.root):
        raise BadProof(f"the record at position {header.position} is not in the signed tree")
    for name, (salt, body) in entry.parts.items():
        if not opens(header.commitments.get(name, b""), salt, body):
            raise BadProof(f"the part {name!r:.40} of the record at position {header.position} was changed")
    return Proved(header, {name: body for name, (_, body) in entry.parts.items()})


class ProvedRecord(Model):
    id: str
    kind: str
    position: int
    recorded_at: datetime
    author: str | None
    source: str
    about: list[str]
    data: dict[str, Any]
    """Its times, codes and positions."""
    parts: dict[str, str]
    """The text of each part that the receipt holds. Bytes that are not UTF-8 are shown as escapes."""
    absent: dict[str, DropCause | Literal["withheld"]]
    """The other parts. "erased" and "expired" are proved by a drop in the log; "withheld" proves nothing."""


class CheckedReceipt(Model):
    origin: str
    size: int
    """How many records the log had when it was signed."""
    key: str
    record: ProvedRecord
    others: list[ProvedRecord]
    """Any further records that it proves, as an evidence pack does."""


def check_receipt(receipt: str, keys: str | Sequence[str]) -> CheckedReceipt:
    """What a receipt proves to one who trusts these public keys. Raises `Corrupt` if any of it fails."""
    if not (
        isinstance(receipt, str) and isinstance(keys, Collection) and all(isinstance(k, str) for k in listed(keys))
    ):
        raise InvalidInput("a receipt is text, and so is each key")
    try:
        trusted = [PublicKey.parse(key) for key in listed(keys)]
    except BadProof as error:
        raise InvalidInput(f"{error}; `watchkeep ledger keys` prints a store's") from None
    if not (receipt := as_written(receipt)).startswith(FIRST_LINE):
        raise InvalidInput("not a receipt, as `watchkeep ledger receipt` writes one")
    try:
        checked = open_receipt(receipt, trusted)
        context = _Context([checked.record, *checked.related])
        others = [proved for proved in checked.related if proved.header.kind not in (NameRecord.kind, DropRecord.kind)]
        return CheckedReceipt(
            origin=checked.head.origin,
            size=checked.head.size,
            key=str(checked.key),
            record=context.describe(checked.record),
            others=[context.describe(proved) for proved in others],
        )
    except BadProof as error:
        raise Corrupt(f"the receipt does not verify: {error}") from None


class _Context:
    """The names and drops that a receipt proves beside its records."""

    def __init__(self, proved: list[Proved]) -> None:
        self._drops: dict[tuple[int, str], DropCause] = {}
        for drop in (cast(DropRecord, _core(one)) for one in proved if one.header.kind == DropRecord.kind):
            self._drops |= {(target, part): drop.cause for target, parts in drop.taken for part in parts}
        self._names = {
            one.header.position: one.parts.get("text") for one in proved if one.header.kind == NameRecord.kind
        }

    def describe(self, proved: Proved) -> ProvedRecord:
        record, header = _core(proved), proved.header
        return ProvedRecord(
            id=record_id(header.position),
            kind=header.kind,
            position=header.position,
            recorded_at=moment(header.recorded_at),
            author=self._name(record.author) if record.author else None,
            source=record.source,
            about=[self._name(entity) for entity in record.about],
            data=dict(record.data),
            parts={
                name: proved.parts[name].decode(errors="backslashreplace")
                for name in header.commitments
                if name in proved.parts and name != CORE
            },
            absent={
                name: self._drops.get((header.position, name), "withheld")
                for name in header.commitments
                if name not in proved.parts
            },
        )

    def _name(self, number: int) -> str:
        text = self._names.get(number)
        return text.decode(errors="replace") if text else f"[{self._drops.get((number, 'text'), 'withheld')}]"


def _core(proved: Proved) -> Record:
    header = proved.header
    try:
        return Record.from_core(header.position, header.kind, header.recorded_at, proved.parts[CORE])
    except (KeyError, ValueError, TypeError, AttributeError):
        raise BadProof(f"the record at position {header.position} comes without its core") from None
