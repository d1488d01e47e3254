"""A text that was handed in for extraction, and what was made of it."""

from typing import Literal

from watchkeep.core.records import Record, field, text_part


class RawRecord(Record, kind="raw"):
    """Tool output or a transcript."""

    payload_type: Literal["text"] = field(stored_as="payload")
    tool: int | None = None
    read_with: list[int] | None = None
    """The domains that its writer held. None stands for all."""
    said_at: int | None = None
    """The time of whatever it leaves undated."""
    thread: str | None = text_part()
    payload: str | None = text_part()


class ExtractionRecord(Record, kind="extraction"):
    """A raw text or a write-back has been read, and leaves the queue."""

    original: int = field(stored_as="source")
    by: Literal["rules", "model"]
    made: list[list[int]]
    """For each memory, its position and the start and end of its passage in the text."""
