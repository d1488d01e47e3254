"""What a search or a listing is narrowed to."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal, get_args

Kind = Literal["note", "decision", "episode", "write-back"]
KINDS: tuple[str, ...] = get_args(Kind)
"""The kinds of record whose `text` part is searched. The index stores places in this list, so add only at its end."""


@dataclass(frozen=True)
class Filters:
    """A record must pass every filter that is set. It needs all of `tags`, and any one of each other collection."""

    about: Collection[int] = ()
    general: bool = False
    """With `about`, also take records that point to no entity."""
    kinds: Collection[str] = ()
    sources: Collection[str] = ()
    authors: Collection[str] = ()
    statuses: Collection[str] = ()
    tags: Collection[str] = ()
    thread: str | None = None
    speaker: str | None = None
    key: str | None = None
    since: int | None = None
    until: int | None = None
    ended: bool = False
    """Also take notes that are past their end."""
    items: bool = False
    """Also take the values of the key-value store."""


EVERYTHING = Filters()
