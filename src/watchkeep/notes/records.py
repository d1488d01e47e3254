"""Notes, their repeats, decisions, and the refreshes of key-value items."""

from typing import Any, Literal

from watchkeep.core.records import Record, field, json_part, text_part

UNFILED = "inbox:unfiled"
"""What a message is about when it is tied to no account or other thing."""
UNCLEAR = "unclear:"
"""Begins the tag for a name in a note that fits several people."""


class NoteRecord(Record, kind="note", claim="memory", expires="narratives"):
    """A text that someone wants remembered, or an item of the key-value store."""

    occurred_at: int = field(stored_as="at")
    dated: bool | None = None
    """The writer gave `occurred_at`, so the same text at another time is another note."""
    valid_to: int | None = None
    outcome: str | None = None
    """That of the work in which it was learnt."""
    revises: int | None = None
    """The note that this one is an edit of."""
    text: str | None = text_part(prose=True)
    details: Any = json_part({})
    """Its "key", "thread", "speaker" and "tags", where it has them."""

    message: int | None = None
    """For a passage of an imported message, a digest of the message's id."""
    conversation: int | None = None
    """A digest of its thread."""
    said_by: int | None = None
    audience: list[int] | None = None
    given: list[int] | None = None
    """What its importer said that it is about."""
    title: str | None = text_part()
    """The subject, the channel or the call's name. Someone else may have written it, so it is erased on its own."""
    asked: Any = json_part()
    """The questions that it quotes, by how its answer to each begins."""
    undated: bool | None = None
    """Nothing tells when the message was written, so `occurred_at` is the time of its import."""
    continues: bool | None = None
    """The passage begins within a paragraph."""
    # As `importers.items.Message` has them. They are kept so that the message can be tied to an account later.
    parent: int | None = None
    serial: int | None = None
    loose: bool | None = None
    edited_at: int | None = None
    privacy: Literal["private", "mail"] | None = None

    created: int | None = None
    """For an item, when its key was first given a value."""
    ttl: int | None = None
    item: Any = json_part()
    """For an item, its "namespace", "key" and "value"."""

    @property
    def from_customer(self) -> bool:
        """Whether its speaker belongs to the account that it is about."""
        return self.said_by in self.about

    @property
    def is_item(self) -> bool:
        return self.created is not None

    @property
    def operators_only(self) -> bool:
        """An item is often one user's, so an agent gets it only by its namespace and key."""
        return self.is_item


class SightingRecord(Record, kind="sighting", remark=True, bookkeeping=True):
    """A note was written again, word for word."""

    target: int = field(parent=True)


class DecisionRecord(Record, kind="decision", claim="memory", expires="narratives"):
    occurred_at: int = field(stored_as="at")
    bundle: int | None = None
    """The brief that its maker was given."""
    text: str | None = text_part(prose=True)
    why: str | None = text_part(prose=True)
    exception_to: str | None = text_part()
    decided_by: str | None = text_part()
    approved_by: str | None = text_part()


class DescriptionRecord(Record, kind="description", claim="memory"):
    """A passage from a catalogue: a table's description, or a line for each of several columns."""

    text: str | None = text_part(prose=True)


class RefreshRecord(Record, kind="refresh"):
    """The time to live of some items starts again."""

    items: list[int]


def message_text(note: NoteRecord) -> str:
    """What stands for a note's message in `was_erased`."""
    return f"message {note.message} {note.occurred_at}"


def occurred_at(record: Record) -> int:
    """When a memory of any kind happened. One that gives no time happened when it was recorded."""
    if isinstance(record, NoteRecord | DecisionRecord):
        return record.occurred_at
    at: int | None = getattr(record, "at", None)
    return record.recorded_at if at is None else at


def details_of(record: Record) -> dict[str, Any]:
    """A note's key, thread, speaker and tags. Other kinds have none."""
    return record.details if isinstance(record, NoteRecord) else {}


def end_of(record: Record) -> int | None:
    """When a note stops holding. Other kinds never do."""
    return record.valid_to if isinstance(record, NoteRecord) else None
