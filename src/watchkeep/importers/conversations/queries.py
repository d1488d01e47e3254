"""The tables that find a message's notes, a thread's messages, and who has mailed whom."""

from collections.abc import Iterator

from watchkeep.core.backends.database import Connection, Table
from watchkeep.core.index import Index
from watchkeep.core.records import Record
from watchkeep.core.view import View
from watchkeep.notes.records import NoteRecord

_PAGE = 200
_RECIPIENTS = 5
_FAR = 2**62

Moment = tuple[int, int]
"""A thread, and a time in it."""
FIRST_MOMENT = (0, -_FAR)


class MessageIndex(Index):
    """It holds no text, so erasure leaves it as it is."""

    kinds = (NoteRecord.kind,)
    tables = (
        Table("message_notes", "message INTEGER, position INTEGER", key="message, position"),
        Table("thread_notes", "thread INTEGER, time INTEGER, position INTEGER", key="thread, time, position"),
        Table("correspondents", "sender INTEGER, recipient INTEGER", key="sender, recipient"),
    )

    def apply(self, db: Connection, record: Record) -> None:
        if isinstance(record, NoteRecord) and record.message is not None:
            db.insert("message_notes", (record.message, record.position))
            db.insert("thread_notes", (record.conversation, record.occurred_at, record.position))
            for recipient in (
                (record.audience or [])[:_RECIPIENTS] if record.said_by and record.privacy == "mail" else ()
            ):
                db.query("INSERT INTO correspondents VALUES (?, ?) ON CONFLICT DO NOTHING", record.said_by, recipient)


def any_message(db: Connection) -> bool:
    return db.value("SELECT 1 FROM message_notes LIMIT 1") is not None


def passages_of(db: Connection, message: int) -> list[int]:
    """In every version, in log order."""
    if not db.has("message_notes", "message", message):
        return []
    return db.column("SELECT position FROM message_notes WHERE message = ? ORDER BY position", message)


def before_in_thread(db: Connection, thread: int, time: int, limit: int) -> list[int]:
    """The last notes before a time, in order."""
    if not db.has("thread_notes", "thread", thread):
        return []
    sql = "SELECT position FROM thread_notes WHERE thread = ? AND time < ? ORDER BY time DESC, position DESC LIMIT ?"
    return db.column(sql, thread, time, limit)[::-1]


def every_passage(view: View, thread: int | None, past: Moment = FIRST_MOMENT) -> Iterator[tuple[Moment, int]]:
    """In order, each note's thread and time, and its position. Notes that are written meanwhile are left out."""
    sql = (
        "SELECT thread, time, position FROM thread_notes WHERE (thread, time, position) > (?, ?, ?)"
        " AND thread <= ? AND position <= ? ORDER BY thread, time, position LIMIT ?"
    )
    after, last, through = (thread, -_FAR, 0) if thread else (*past, _FAR), thread or _FAR, view.position
    while rows := view.db.query(sql, *after, last, through, _PAGE):
        yield from ((row[:2], row[2]) for row in rows)
        after = rows[-1]


def correspondents(db: Connection) -> list[tuple[int, int]]:
    return db.query("SELECT sender, recipient FROM correspondents")


INDEXES = (MessageIndex(),)
