"""Checking a log's records against their headers, each other and the tree."""

from collections.abc import Iterator

from watchkeep.core.ids import record_id
from watchkeep.core.proof import merkle
from watchkeep.core.proof.header import Header, decode_header, opens
from watchkeep.core.proof.merkle import HASH_BYTES
from watchkeep.core.raw_log import MALFORMED, StoredRecord
from watchkeep.core.records import CORE


def name_record(position: int) -> str:
    return f"record {record_id(position)} (position {position})"


def name_missing(first: int, last: int) -> str:
    if first == last:
        return f"{name_record(first)} is missing from the table records"
    return f"{name_record(first)} to {name_record(last)} are missing from the table records"


class LogAudit:
    """Give it every record in order, then call `finish`. Each fault is named once, at the record that has it."""

    def __init__(self) -> None:
        self.size = 0
        self.recorded_at = 0
        self.frontier: list[bytes] | None = []
        """Worked out from the headers alone. None once a fault has broken the tree."""
        self.dropped = {"erased": 0, "expired": 0}
        self._unexplained: dict[tuple[int, str], str] = {}

    def check(self, stored: StoredRecord) -> Iterator[str]:
        if stored.position <= self.size:
            yield f"the table records has a row out of place, at position {stored.position}"
            return
        if stored.position > self.size + 1:
            self.frontier = None
            yield name_missing(self.size + 1, stored.position - 1)
        faults = list(self._faults(stored))
        self.size = stored.position
        yield from (f"{name_record(stored.position)}: {fault}" for fault in faults)
        if stored.kind == "drop" and not faults:
            yield from self._explain_drops(stored)

    def finish(self) -> Iterator[str]:
        for (position, name), cause in self._unexplained.items():
            yield f"{name_record(position)}: its part {name!r} is marked {cause}, but no drop in the log says so"

    def _faults(self, stored: StoredRecord) -> Iterator[str]:
        if not (header := self._header(stored)):
            self.frontier = None
            yield "its header or its hash in the table records was changed"
            return
        if header[:3] != stored[:3]:
            yield "its position, kind or time in the table records is not what its header says"
        if header.recorded_at < self.recorded_at:
            yield "its time is before that of an earlier record"
        self.recorded_at = header.recorded_at
        if self.frontier is not None:
            hashes = merkle.append(self.frontier, self.size, stored.hashes[:HASH_BYTES])
            if b"".join(hashes) != stored.hashes:
                self.frontier = None
                yield "its hashes in the table records do not match the records up to it"
        yield from self._part_faults(stored, header)

    def _header(self, stored: StoredRecord) -> Header | None:
        try:
            intact = merkle.leaf_hash(stored.header) == stored.hashes[:HASH_BYTES]
            return decode_header(stored.header) if intact else None
        except (ValueError, TypeError):
            return None

    def _part_faults(self, stored: StoredRecord, header: Header) -> Iterator[str]:
        for name in sorted(header.commitments.keys() - stored.parts.keys()):
            yield f"its part {name!r} is missing from the table parts"
        for name, (salt, body, cause) in stored.parts.items():
            if name not in header.commitments:
                yield f"its header has no part {name!r:.40}, which was inserted in the table parts"
            elif cause in self.dropped and name != CORE and salt is None and body is None:
                self.dropped[cause] += 1
                self._unexplained[stored.position, name] = cause
            elif not (
                cause is None
                and isinstance(salt, bytes)
                and isinstance(body, bytes)
                and opens(header.commitments[name], salt, body)
            ):
                yield f"its part {name!r} in the table parts was changed"

    def _explain_drops(self, drop: StoredRecord) -> Iterator[str]:
        try:
            data = drop.parse().data
            cause, parts = (
                data["cause"],
                [(int(target), str(name)) for target, names in data["parts"] for name in names],
            )
        except MALFORMED:
            yield f"{name_record(drop.position)} is a drop that does not say what it dropped"
            return
        for position, name in parts:
            if self._unexplained.pop((position, name), None) != cause:
                act = f"{cause} by {record_id(drop.position)}"
                yield f"{name_record(position)}: its part {name!r} was {act}, but is not marked so"
