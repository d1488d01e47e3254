"""Writing a receipt for records of the log."""

from collections.abc import Collection, Iterator

from watchkeep.core import log, lookups, signing
from watchkeep.core.backends.database import Connection
from watchkeep.core.errors import Unavailable
from watchkeep.core.kinds import NameRecord
from watchkeep.core.proof.receipts import Entry, write_receipt
from watchkeep.core.proof.signed_notes import TreeHead, split_note
from watchkeep.core.records import CORE, PAYLOAD, Record
from watchkeep.core.view import View


def receipt_for(view: View, checkpoint: str, record: Record, *others: Record) -> str:
    """A receipt for a record, and any others, under a checkpoint that was signed before this view was opened.

    It also proves the names that their numbers stand for, and the drops that explain any missing parts.
    It holds no payload, and no part that quotes what the reader may not see.
    """
    size = TreeHead.parse(split_note(checkpoint)[0]).size
    records = {one.position: one for one in (record, *others)}
    if max(records) > size:
        raise Unavailable(f"no checkpoint covers {records[max(records)].id} yet: this process has no private key")
    disclosed = {position: list(open_parts(view, one)) for position, one in records.items()}
    for one in records.values():
        numbers = (one.author, one.via, one.origin, *one.about, *one.domains)
        disclosed |= {number: [CORE, "text"] for number in numbers if number}
    for drop in lookups.drops_of(view.db, list(disclosed)):
        if drop <= size:
            disclosed.setdefault(drop, [CORE])
    entries = [_entry(view.db, position, parts, size) for position, parts in disclosed.items()]
    return write_receipt(entries[0], entries[1:], checkpoint)


def open_parts(view: View, record: Record) -> Iterator[str]:
    """The names of a visible record's parts that this reader may be given whole."""
    yield CORE
    quoted = log.load(view.db, set().union(*record.quotes.values())) if view.restricted else {}
    hidden = {
        position
        for position, source in quoted.items()
        if not (view.sees([position]) if isinstance(source, NameRecord) else view.sees_record(source))
    }
    yield from (name for name in record.parts if name != PAYLOAD and hidden.isdisjoint(record.quotes.get(name, ())))


def _entry(db: Connection, position: int, parts: Collection[str], size: int) -> Entry:
    sql = "SELECT name, salt, body FROM parts WHERE position = ? AND name IN ? AND dropped IS NULL ORDER BY name"
    kept = {name: (salt, body) for name, salt, body in db.query(sql, position, list(parts))}
    header = lookups.header_at(db, position)
    return Entry(header, kept, signing.inclusion_proof(db, position, size))
