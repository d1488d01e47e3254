"""Cache rows cannot be checked against the log, so each ends with a checksum of the rest."""

import zlib
from collections.abc import Iterator

from watchkeep.store.database import Connection, Row, Table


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
