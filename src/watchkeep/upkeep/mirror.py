"""The server's side of a mirror: the log as one operator may see it, a page at a time.

Records keep their positions, so a mirror cites the same ids as the server. What the reader may not see is left out.
"""

import hashlib
from collections.abc import Iterable
from datetime import datetime
from typing import Any

from watchkeep.core import limits, log, lookups
from watchkeep.core.errors import InvalidInput
from watchkeep.core.inputs import Name
from watchkeep.core.kinds import DropRecord, EntityRecord, NameRecord, SettingRecord
from watchkeep.core.operations import Calls, CallStyle, stamped, task
from watchkeep.core.principals import EVERYONE, OPERATORS
from watchkeep.core.proof.signed_notes import to_base64
from watchkeep.core.receipts import open_parts
from watchkeep.core.records import CORE, SHARED, DropCause, Record, Space, encode_json
from watchkeep.core.results import Answer, Model
from watchkeep.core.session import Session
from watchkeep.core.view import View

WITHHELD = -1
"""In a mirror, the number of a domain that nobody holds."""
NOBODY = -2
"""In a mirror, the number of an author who is not named."""

NO_MIRROR = "there is no mirror to sync; open a server's URL with mirror=FILE, or pass --mirror"

_STEP = 200
_PAGE_POSITIONS = 5_000
_PAGE_BYTES = 4 * limits.MIB
# The settings that reads depend on. The others are for admins.
_VOCABULARIES = frozenset({"predicates", "faults", "reasons", "brief_profiles", "watch"})


class CopiedName(Model):
    number: int
    space: Space
    text: str | None
    domain: int


class CopiedRecord(Model):
    position: int
    kind: str
    recorded_at: int
    core: str
    parts: dict[str, str]
    """In base64."""
    dropped: dict[str, DropCause]


class Page(Answer):
    restart: bool
    """The copy so far must go: the reader's rights have changed, or this is another log."""
    names: list[CopiedName]
    records: list[CopiedRecord]
    through: int
    """The page covers the log up to this position."""
    cursor: str


class QueuedWrite(Model):
    operation: str
    arguments: dict[str, Any]
    queued_at: datetime
    refusal: str | None
    """Why the server would not take it. Such a write is kept, and not sent again."""


class MirrorStatus(Model):
    position: int | None
    """How far the copy reaches in the server's log. None when there is no copy."""
    synced_at: datetime | None
    sent: int
    """How many queued writes this call delivered."""
    waiting: list[QueuedWrite]
    refused: list[QueuedWrite]
    discarded: bool = False
    """The refused writes have now been deleted."""
    degraded: list[str]


@task(EVERYONE, local=True, command="--db https://memory.example.com --mirror local.db sync")
def sync(session: Session, *, discard_refused: bool = False) -> MirrorStatus:
    """Send what waits in the outbox and bring the mirror up to date, as an open handle also does in the background.

    Args:
        discard_refused: Delete the queued writes that the server refused. They are listed a last time.
    """
    raise InvalidInput(NO_MIRROR)


@task(OPERATORS)
def sync_page(session: Session, cursor: Name | None = None) -> Page:
    """The next page of the log as the caller may see it, for a mirror. Pass the last page's `cursor`."""
    with session.read() as view:
        return stamped(view, _read_page(view, cursor))


class MirrorCalls(Calls[CallStyle]):
    sync = sync
    sync_page = sync_page


def _read_page(view: View, cursor: str | None) -> Page:
    resumed = _resume(view, cursor)
    through, size, records = resumed or 0, 0, list[Record]()
    end = min(view.position, through + _PAGE_POSITIONS)
    while through < end and size < _PAGE_BYTES:
        found = log.load(view.db, range(through + 1, (through := min(end, through + _STEP)) + 1))
        shown = [copy for record in found.values() if (copy := _as_shown(view, record))]
        size += sum(len(body) for record in shown for body in record.parts.values())
        records += shown
    return Page(
        restart=resumed is None,
        names=_names(view, records),
        records=list(map(_copied, records)),
        through=through,
        cursor=f"{through}_{view.position}_{_seal(view, view.position)}",
    )


def _seal(view: View, position: int) -> str:
    """A hash that changes with the reader's domains, and with the log, as after a restore from an older backup."""
    header = lookups.header_at(view.db, position)
    domains = None if view.reader.domains is None else sorted(view.reader.domains)
    return hashlib.sha256(header + encode_json(domains).encode()).hexdigest()[:32]


def _resume(view: View, cursor: str | None) -> int | None:
    """The position that the cursor's copy reaches, if that copy is still what the reader may see."""
    try:
        reached, known, seal = (cursor or "").split("_")
        through, seen = int(reached), int(known)
    except ValueError:
        return None
    valid = 1 <= through <= seen <= view.position and seal == _seal(view, seen)
    return through if valid and not _visibility_changed(view, through, seen) else None


def _visibility_changed(view: View, through: int, seen: int) -> bool:
    """Whether an entity that the copy could mention has moved into or out of the reader's sight."""
    if not view.restricted:
        return False
    moved = {entity for entity, _ in lookups.moves(view.db, after=seen) if entity <= through}
    before = dict(lookups.moves(view.db, entities=moved, through=seen))
    return any(view.holds(before.get(entity, SHARED)) != view.sees([entity]) for entity in moved)


def _as_shown(view: View, record: Record) -> Record | None:
    if not record.policy.mirrored or (isinstance(record, SettingRecord) and record.section not in _VOCABULARIES):
        return None
    if isinstance(record, DropRecord):
        targets = log.load(view.db, [position for position, _ in record.taken])
        listed = [pair for pair in record.taken if _may_be_copied(view, targets[pair[0]])]
        return _bare(record.replace(data=DropRecord(cause=record.cause, taken=listed).data))
    if not view.sees_record(record):
        return _bare(record) if _changes_visible_record(view, record) else None
    parts = {name: record.parts[name] for name in open_parts(view, record) if name != CORE}
    return record.replace(parts=parts, quotes={name: record.quotes[name] for name in record.quotes.keys() & parts})


def _may_be_copied(view: View, record: Record) -> bool:
    return view.sees([record.position]) if isinstance(record, NameRecord) else view.sees_record(record)


def _changes_visible_record(view: View, record: Record) -> bool:
    """Whether a hidden record changes one that the reader sees, as a verdict, an end, a closing or a join does."""
    if not record.policy.applies_while_hidden:
        return False
    targets = log.load(view.db, record.affected)
    return any(view.sees_record(target) or _changes_visible_record(view, target) for target in targets.values())


def _bare(record: Record) -> Record:
    """The record without its text or author, so that only its effect is copied. It stays hidden in the mirror."""
    kept = {name: getattr(record, name) for name in ("position", "recorded_at", "source", "confirmed", "data")}
    return Record.of_kind(record.kind, **kept, author=NOBODY, domains=(WITHHELD,))


def _names(view: View, records: Iterable[Record]) -> list[CopiedName]:
    """Names travel with the records that need them."""
    numbers: set[int | None] = set()
    for record in records:
        numbers.update((record.author, record.via, record.origin), record.about, record.needs, record.domains)
        numbers.update(*record.quotes.values(), [record.domain] if isinstance(record, EntityRecord) else [])
    names = lookups.names_at(view.db, filter(None, numbers))
    names += lookups.names_at(view.db, {name.domain for name in names} - numbers)
    return [CopiedName(**name._asdict()) for name in names]


def _copied(record: Record) -> CopiedRecord:
    return CopiedRecord(
        position=record.position,
        kind=record.kind,
        recorded_at=record.recorded_at,
        core=record.replace(retry_key=None).encode_core().decode(),
        parts={name: to_base64(body) for name, body in record.parts.items()},
        dropped=record.dropped,
    )
