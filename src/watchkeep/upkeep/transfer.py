"""Moving a whole log: into another database, or through a file of JSON Lines. Every record is checked on the way."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

from watchkeep.core import log, schema, signing
from watchkeep.core.backends.database import Connection, Database
from watchkeep.core.errors import Conflict, Corrupt, WatchkeepError
from watchkeep.core.index import Index
from watchkeep.core.log import LogAudit, StoredRecord, read_log
from watchkeep.core.proof import merkle
from watchkeep.core.schema import Progress
from watchkeep.core.signing import origin_of, public_keys, stored_checkpoint
from watchkeep.core.store import Store


class Manifest(NamedTuple):
    """What a log says of itself, against which its records are checked."""

    identity: str
    size: int
    root: bytes
    checkpoint: str


def read_manifest(db: Connection) -> Manifest:
    head = log.read_head(db)
    identity, checkpoint = db.query("SELECT identity, checkpoint FROM head")[0]
    return Manifest(identity, head.size, merkle.root(head.frontier), checkpoint)


def copy_store(store: Store, target: Database, progress: Progress | None) -> Manifest:
    """Copy one snapshot, in one transaction of the target's. The source's writers carry on meanwhile."""
    with target.transaction("read") as db:
        _require_empty(db, target)
    try:
        with store.database.transaction("read") as source, target.transaction("write") as db:
            _require_empty(db, target)
            manifest = read_manifest(source)
            schema.create_tables(db, store.indexes)
            load(db, store.indexes, manifest, read_log(source), progress)
            for table in (table for index in store.indexes for table in index.caches if index.copies_caches):
                for row in source.stream(f"SELECT * FROM {table.name}"):
                    db.insert(table.name, row)
    except BaseException:
        # An empty file must not pass for a backup.
        with suppress(WatchkeepError):
            target.remove_if_empty()
        raise
    return manifest


def load(
    db: Connection,
    indexes: Sequence[Index],
    manifest: Manifest,
    records: Iterable[StoredRecord],
    progress: Progress | None,
) -> None:
    """Make a store of these records in a database whose tables are empty."""
    apply, audit = schema.applier(db, indexes), LogAudit()
    for stored in schema.intact(schema.reporting(records, manifest.size, progress), audit):
        stored.insert(db)
        apply(stored)
    require_whole(audit, manifest)
    frontier = b"".join(audit.frontier or ())
    db.insert("head", (log.FORMAT, manifest.identity, audit.size, audit.recorded_at, frontier, manifest.checkpoint))
    _, signed = stored_checkpoint(db, public_keys(db))
    if signed.origin != origin_of(manifest.identity) or not manifest.identity.isalnum():
        raise Corrupt("the log is damaged: its identity is not the one that its keys name")
    if not signing.extends(db, signed, manifest.size, manifest.root):
        raise Corrupt("the log is damaged: it does not extend its last checkpoint")


def require_whole(audit: LogAudit, manifest: Manifest) -> None:
    if audit.size != manifest.size:
        raise Corrupt(f"the log is damaged or cut short: it has {audit.size:,} records of {manifest.size:,}")
    if merkle.root(audit.frontier or ()) != manifest.root:
        raise Corrupt("the log is damaged: its records do not give its tree root")


def _require_empty(db: Connection, target: Database) -> None:
    if db.tables():
        raise Conflict(f"{target.name} is not empty; a copy needs a new file or a new schema")
