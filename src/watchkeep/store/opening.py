"""From a path or URL to an open store."""

import os
from collections.abc import Sequence
from pathlib import Path

from watchkeep.model.errors import InvalidInput, NotFound, Unavailable
from watchkeep.store.database import Database
from watchkeep.store.index import Index
from watchkeep.store.sqlite import SqliteDatabase
from watchkeep.store.store import Clock, Store


def open_store(
    target: str, indexes: Sequence[Index], *, clock: Clock | None, key: str | os.PathLike[str] | None, create: bool
) -> Store:
    named = key or os.environ.get("WATCHKEEP_KEY")
    key_path = Path(named).expanduser().resolve() if named else None
    database = open_database(target, create=create)
    try:
        return Store(database, indexes, clock=clock, key=key_path, create=create)
    except BaseException:
        database.close()
        raise


def open_database(target: str, *, create: bool) -> Database:
    if target.startswith(("postgresql://", "postgres://")):
        try:
            from watchkeep.store.postgres import PostgresDatabase
        except ImportError:
            raise Unavailable("PostgreSQL needs an extra: pip install 'watchkeep[postgres]'") from None
        return PostgresDatabase(target)
    if "://" in target or target in ("", ":memory:"):
        raise InvalidInput("a store is the path of a file, a postgresql:// URL or an https:// URL")
    path = Path(target).expanduser()
    if path.is_dir():
        raise InvalidInput(f"{path} is a folder, not a store")
    if not path.parent.is_dir():
        raise NotFound(f"there is no folder {path.parent}")
    if not create and not path.exists():
        raise NotFound(f"there is no store at {path}; pass --db, or start one with `watchkeep import PATH`")
    return SqliteDatabase(path)
