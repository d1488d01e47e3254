"""The cache of closed episodes in the form in which they are compared, so that a new process need not work it out."""

from collections.abc import Iterator, Sequence

from watchkeep.core import lookups
from watchkeep.core.backends.database import Connection, Row, Table
from watchkeep.core.index import Index, broken_seals
from watchkeep.core.kinds import SettingRecord
from watchkeep.core.records import Record
from watchkeep.episodes.queries import with_incidents
from watchkeep.episodes.records import ClosingRecord, EpisodeRecord, FindingRecord, JoinRecord, SignalsRecord

_VOCABULARIES = ("faults", "reasons")
"""The settings that change how every episode reads."""


class CaseIndex(Index):
    kinds = tuple(
        kind.kind for kind in (EpisodeRecord, ClosingRecord, FindingRecord, JoinRecord, SignalsRecord, SettingRecord)
    )
    # A row is the episode as it stood at `position`. One that teaches nothing has an empty `outline`.
    caches = (
        Table(
            "cases",
            "episode INTEGER, position INTEGER, revision INTEGER, gates TEXT, outline BLOB,"
            " symptom BLOB, findings BLOB, signals BLOB, sketch BLOB, looks BLOB, seal INTEGER",
            key="episode",
            wide=True,
        ),
    )

    def forget(self, db: Connection, before: Record, after: Record) -> None:
        if before.parts.keys() == after.parts.keys():
            return
        if not isinstance(before, SettingRecord):
            db.query("DELETE FROM cases WHERE episode IN ?", [*with_incidents(db, before.parents or [before.position])])
        elif before.section in _VOCABULARIES:
            db.query("DELETE FROM cases")

    def audit(self, db: Connection) -> Iterator[str]:
        return broken_seals(db, self.caches[0])


def cached_cases(db: Connection, revision: int) -> list[Row]:
    return db.query("SELECT * FROM cases WHERE revision = ?", revision)


def replace_cases(rows: Sequence[Row], db: Connection) -> None:
    db.query("DELETE FROM cases WHERE episode IN ?", [row[0] for row in rows])
    for row in rows:
        db.insert("cases", row)


def vocabulary_changes(db: Connection) -> list[int]:
    return [position for section in _VOCABULARIES for position in lookups.setting_positions(db, section)]
