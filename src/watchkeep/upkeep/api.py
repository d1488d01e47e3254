"""Looking after a store: its status, rebuilding, copies and exports."""

import os
from contextlib import closing
from pathlib import Path

from watchkeep.core import schema as derived
from watchkeep.core import signing
from watchkeep.core.errors import Conflict, InvalidInput
from watchkeep.core.operations import Calls, CallStyle, Group, task
from watchkeep.core.principals import ADMINS
from watchkeep.core.proof.signed_notes import to_base64
from watchkeep.core.results import Model
from watchkeep.core.schema import Progress
from watchkeep.core.session import Session
from watchkeep.core.signing import origin_of
from watchkeep.core.store import open_database
from watchkeep.importers.files import check_path
from watchkeep.upkeep.exports import export_store
from watchkeep.upkeep.forgetting_api import Retention, erase, hold, holds, readmit, release
from watchkeep.upkeep.history import history, why
from watchkeep.upkeep.status import status
from watchkeep.upkeep.transfer import Manifest, copy_store, read_manifest


class LogSnapshot(Model):
    """A log as it was copied, exported or rebuilt from."""

    origin: str
    size: int
    root: str


@task(ADMINS, local=True)
def rebuild(session: Session, *, progress: Progress | None = None) -> LogSnapshot:
    """Make every derived table afresh from the log, in one transaction. Vectors are embedded again afterwards.

    `progress` is called now and then with the records done and their total.
    """
    store = _whole(session, "a rebuild").store
    with store.database.transaction("write") as db:
        derived.rebuild(db, store.indexes, progress)
        manifest = read_manifest(db)
    store.caches.clear()
    return _snapshot(manifest)


@task(ADMINS, local=True)
def copy(session: Session, target: str | Path, *, progress: Progress | None = None) -> LogSnapshot:
    """Copy a live store to a new SQLite file or PostgreSQL schema, with the same ids and root. The key stays behind."""
    store = _whole(session, "a copy").store
    check_path(target)
    signing.latest(store, "cache")
    with closing(open_database(os.fspath(target), create=True)) as database:
        return _snapshot(copy_store(store, database, progress))


@task(ADMINS, local=True)
def export(session: Session, path: str | Path, *, progress: Progress | None = None) -> LogSnapshot:
    """Write the whole log to a new file of JSON Lines, which `import_file` restores into a new store."""
    store, path = _whole(session, "an export").store, check_path(path).expanduser()
    if path.exists():
        raise Conflict(f"{path} exists already; an export needs a new file")
    signing.latest(store, "cache")
    return _snapshot(export_store(store, path, progress))


def _whole(session: Session, work: str) -> Session:
    if session.store.writing:
        raise InvalidInput(f"{work} cannot be made inside a batch")
    return session


def _snapshot(manifest: Manifest) -> LogSnapshot:
    return LogSnapshot(origin=origin_of(manifest.identity), size=manifest.size, root=to_base64(manifest.root))


class UpkeepCalls(Calls[CallStyle]):
    history = history
    why = why
    status = status
    erase = erase
    readmit = readmit
    hold = hold
    release = release
    holds = holds
    retention: Group[Retention[CallStyle]] = Group(Retention)
    rebuild = rebuild
    copy = copy
    export = export
