"""Filling cache tables. Their rows cannot be checked against the log, so each ends with a checksum of the rest."""

from collections.abc import Callable
from contextlib import suppress

from watchkeep.core.backends.database import Connection
from watchkeep.core.errors import Unavailable
from watchkeep.core.index import broken_seals as broken_seals
from watchkeep.core.index import sealed as sealed
from watchkeep.core.view import View

Fill = Callable[[Connection], None]


def fill_cache(view: View, fill: Fill) -> None:
    """Keep what a view has worked out: at once inside a write, else when the read is over, if no writer is busy."""
    if view.store.writing:
        fill(view.db)
        return
    view.after_commit(_Waiting, lambda: _Waiting(view)).append(fill)


class _Waiting(list[Fill]):
    def __init__(self, view: View) -> None:
        self._store, self._basis = view.store, view.transaction.head.basis

    def __call__(self) -> None:
        with suppress(Unavailable), self._store.transaction("spare") as transaction:
            if transaction.head.basis == self._basis:
                for fill in self:
                    fill(transaction.db)
