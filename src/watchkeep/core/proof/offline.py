"""Checking a receipt, with no store and no network."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any, Literal

from watchkeep.core.errors import Corrupt, InvalidInput
from watchkeep.core.ids import record_id
from watchkeep.core.inputs import listed
from watchkeep.core.proof import receipts
from watchkeep.core.proof.encoding import BadProof, as_written
from watchkeep.core.proof.receipts import Proved
from watchkeep.core.proof.signed_notes import PublicKey
from watchkeep.core.records import CORE, DropCause, Record
from watchkeep.core.results import Model
from watchkeep.core.time import moment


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
    if not (receipt := as_written(receipt)).startswith(receipts.FIRST_LINE):
        raise InvalidInput("not a receipt, as `watchkeep ledger receipt` writes one")
    try:
        checked = receipts.check_receipt(receipt, trusted)
        context = _Context([checked.record, *checked.related])
        others = [proved for proved in checked.related if proved.header.kind not in ("name", "drop")]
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
        for drop in (_core(one) for one in proved if one.header.kind == "drop"):
            self._drops |= {
                (target, part): drop.data["cause"] for target, parts in drop.data["parts"] for part in parts
            }
        self._names = {one.header.position: one.parts.get("text") for one in proved if one.header.kind == "name"}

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
