"""Diagnosis: which past cause fits a live incident, which do not, and where to look when none does.

`answer` has the steps in order. This file has what a store needs at start-up, and imports no numpy.
"""

from watchkeep.core.records import Record
from watchkeep.core.writer import WriteHook, Writer
from watchkeep.diagnosis import records  # noqa: F401
from watchkeep.diagnosis.queries import CaseIndex
from watchkeep.episodes.queries import episode_kinds
from watchkeep.episodes.records import ClosingRecord, FindingRecord


class _CacheOnClosing(WriteHook):
    """Caches an episode once the write that closed or explained it has committed."""

    kinds = (ClosingRecord.kind, FindingRecord.kind)

    def on_append(self, tx: Writer, record: Record) -> None:
        (episode,) = record.parents
        if isinstance(record, FindingRecord) or episode_kinds(tx.db, [episode])[episode] == "incident":
            tx.after_commit(_Waiting, lambda: _Waiting(tx)).add(episode)


class _Waiting(set[int]):
    def __init__(self, tx: Writer) -> None:
        self._store, self._writer = tx.store, tx.reader

    def __call__(self) -> None:
        from watchkeep.diagnosis.history import cache_episodes

        cache_episodes(self._store, self._writer, sorted(self))


INDEXES = (CaseIndex(), _CacheOnClosing())
