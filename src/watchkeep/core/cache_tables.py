"""Filling cache tables. Their rows cannot be checked against the log, so each ends with a checksum of the rest."""

import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress

from watchkeep.core.backends.database import Connection, Row, Table
from watchkeep.core.errors import Unavailable
from watchkeep.core.view import View

Fill = Callable[[Connection], None]


def fill_cache(view: View, fill: Fill) -> None:
    """Keep what a view has worked out: at once inside a write, else when the read is over, if no writer is busy."""
    if view.store.writing:
        fill(view.db)
        return
    if _Waiting not in (afterwards := view.transaction.afterwards):
        afterwards[_Waiting] = _Waiting(view)
    waiting = afterwards[_Waiting]
    assert isinstance(waiting, _Waiting)
    waiting.append(fill)


def sealed(*row: int | str | bytes | None) -> Row:
    checksum = 0
    for cell in row:
        checksum = zlib.crc32(cell if isinstance(cell, bytes) else f"{cell!r},".encode(), checksum)
    return (*row, checksum)


def broken_seals(db: Connection, table: Table) -> Iterator[str]:
    # A value of the first column at a time, as the whole table can be large.
    column = table.key.split(",")[0]
    for value in db.column(f"SELECT DISTINCT {column} FROM {table.name} ORDER BY {column}"):
        if any(row != sealed(*row[:-1]) for row in db.query(f"SELECT * FROM {table.name} WHERE {column} = ?", value)):
            yield f"table {table.name}: a row ({column}={value!r:.60}) was changed"


class _Waiting(list[Fill]):
    def __init__(self, view: View) -> None:
        self._store, self._basis = view.store, view.transaction.head.basis

    def __call__(self) -> None:
        with suppress(Unavailable), self._store.transaction("spare") as transaction:
            if transaction.head.basis == self._basis:
                for fill in self:
                    fill(transaction.db)
