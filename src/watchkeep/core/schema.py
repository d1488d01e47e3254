"""Creating a store, recognising one, and bringing an older one up to date."""

import secrets
from collections.abc import Callable, Sequence

from watchkeep.core import log, rebuild
from watchkeep.core.backends.database import Connection, Database
from watchkeep.core.errors import Corrupt, InvalidInput
from watchkeep.core.index import Index
from watchkeep.core.keys import KeyFile, origin_of
from watchkeep.core.proof.merkle import EMPTY_ROOT
from watchkeep.core.proof.signed_notes import sign_checkpoint
from watchkeep.core.records import Record

RETIRED_TABLES: tuple[str, ...] = ()
"""The derived tables that only earlier formats have. One that was left behind would keep text from an erasure."""


def identify(database: Database, indexes: Sequence[Index]) -> str | None:
    """The identity of the store in this database, which is migrated if it is older. None if there are no tables."""
    with database.transaction("read") as db:
        if not (tables := db.tables()):
            return None
        if not tables >= {"head", "records"}:
            raise InvalidInput(f"{database.name} is not a watchkeep store")
        identity, outdated = _identity(db), _is_outdated(db, database.name)
    if outdated:
        with database.transaction("write") as db:
            if _is_outdated(db, database.name):
                # The log never changes shape, so what a new format needs can always be derived from it.
                for name in (*RETIRED_TABLES, *(table.name for table in rebuild.derived_tables(indexes))):
                    db.query(f"DROP TABLE IF EXISTS {name}")
                rebuild.rebuild(db, indexes)
                db.query("UPDATE head SET format = ?", log.FORMAT)
    return identity


def create(database: Database, indexes: Sequence[Index], key_file: Callable[[str], KeyFile]) -> str:
    """Make the tables and the signing key, unless another process has just done so. Returns the identity."""
    with database.transaction("write") as db:
        if not db.tables():
            rebuild.create_tables(db, indexes)
            identity = secrets.token_hex(8)
            key = key_file(identity).generate(origin_of(identity))
            head = log.Head(identity, size=0, recorded_at=0, frontier=[], last_drop=0, last_move=0)
            # It dates from the epoch, so that a simulation may start its clock anywhere.
            log.append(
                db,
                head,
                Record.of_kind(
                    "key",
                    position=1,
                    recorded_at=0,
                    author=0,
                    source="system",
                    confirmed=True,
                    data={"key": str(key.public)},
                ),
                {},
            )
            db.insert("head", (log.FORMAT, identity, 1, 0, head.frontier[0], sign_checkpoint(key, 0, EMPTY_ROOT)))
        return _identity(db)


def _identity(db: Connection) -> str:
    # A store whose head is damaged still opens, so that it can be verified.
    return str(db.value("SELECT identity FROM head") or "unknown")


def _is_outdated(db: Connection, name: str) -> bool:
    versions = db.column("SELECT format FROM head")
    if len(versions) != 1:
        return False
    if not isinstance(version := versions[0], int) or version < 1:
        raise Corrupt(f"{name} is damaged: the table head gives its format as {version!r:.40}")
    if version > log.FORMAT:
        raise InvalidInput(f"{name} has format {version}, but this release reads up to {log.FORMAT}; upgrade watchkeep")
    return version < log.FORMAT
