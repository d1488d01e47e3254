"""A mirror's two calls: `sync`, which the client answers, and `sync_page`, which the server does."""

from datetime import datetime
from typing import Any

from watchkeep.core.errors import InvalidInput
from watchkeep.core.inputs import Name
from watchkeep.core.operations import Calls, CallStyle, stamped, task
from watchkeep.core.principals import EVERYONE, OPERATORS
from watchkeep.core.results import Model
from watchkeep.core.session import Session
from watchkeep.upkeep.mirror_pages import Page, read_page

NO_MIRROR = "there is no mirror to sync; open a server's URL with mirror=FILE, or pass --mirror"


class QueuedWrite(Model):
    operation: str
    arguments: dict[str, Any]
    queued_at: datetime
    refusal: str | None
    """Why the server would not take it. Such a write is kept, and not sent again."""


class MirrorStatus(Model):
    position: int | None
    """How far the copy reaches in the server's log. None when there is no copy."""
    synced_at: datetime | None
    sent: int
    """How many queued writes this call delivered."""
    waiting: list[QueuedWrite]
    refused: list[QueuedWrite]
    degraded: list[str]


@task(EVERYONE, local=True)
def sync(session: Session, *, discard_refused: bool = False) -> MirrorStatus:
    """Send what waits in the outbox and bring the mirror up to date, as an open handle also does in the background.

    `discard_refused` deletes the queued writes that the server would not take, which this result lists a last time.
    """
    raise InvalidInput(NO_MIRROR)


@task(OPERATORS)
def sync_page(session: Session, cursor: Name | None = None) -> Page:
    """The next page of the log as the caller may see it, for a mirror. Pass the last page's `cursor`."""
    with session.read() as view:
        return stamped(view, read_page(view, cursor))


class MirrorCalls(Calls[CallStyle]):
    sync = sync
    sync_page = sync_page
