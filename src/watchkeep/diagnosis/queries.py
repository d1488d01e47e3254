"""The cache of closed episodes in the form in which they are compared, so that a new process need not work it out."""

import json
from collections.abc import Iterator

from watchkeep.core.backends.database import Connection, Table
from watchkeep.core.ids import position_of
from watchkeep.core.index import Index, broken_seals
from watchkeep.core.records import Record
from watchkeep.core.writer import Writer
from watchkeep.diagnosis import records  # noqa: F401
from watchkeep.episodes.models import Episode

VOCABULARIES = ["faults", "reasons"]
"""The settings that change how every episode reads."""


class CaseIndex(Index):
    kinds = ("episode", "closing", "finding", "join", "signals", "setting")
    # A row is the episode as it stood at `position`. One that teaches nothing has an empty `outline`.
    caches = (
        Table(
            "cases",
            "episode INTEGER, position INTEGER, revision INTEGER, gates TEXT, outline BLOB,"
            " symptom BLOB, findings BLOB, signals BLOB, sketch BLOB, seal INTEGER",
            key="episode",
            wide=True,
        ),
    )

    def forget(self, db: Connection, before: Record, after: Record) -> None:
        if before.parts.keys() == after.parts.keys():
            return
        if before.kind != "setting":
            episode = before.data.get("episode", before.position)
            db.query("DELETE FROM cases WHERE episode IN ?", [*with_incidents(db, [episode])])
        elif before.data["section"] in VOCABULARIES:
            db.query("DELETE FROM cases")

    def audit(self, db: Connection) -> Iterator[str]:
        return broken_seals(db, self.caches[0])


INDEXES = (CaseIndex(),)


def with_incidents(db: Connection, episodes: list[int]) -> set[int]:
    """These, and every incident that one of them has ever joined."""
    joins = db.column("SELECT data FROM episode_events WHERE episode IN ? AND kind = 'join'", episodes)
    return {*episodes, *(json.loads(join)["episode"] for join in joins)}


def teaches(episode: Episode) -> bool:
    """An alert that merely recovered teaches nothing, and a cause that proved wrong must not be offered again."""
    explained = episode.kind == "incident" or (episode.cause is not None and episode.kind != "mission")
    return episode.precedent and explained and episode.reason != "wrong_diagnosis"


def keep_case_afterwards(tx: Writer, episode: Episode) -> Episode:
    """Once this write has committed, cache the episode if it is now a precedent."""
    if teaches(episode):
        waiting = tx.transaction.afterwards.setdefault(_Closed, _Closed(tx))
        assert isinstance(waiting, _Closed)
        waiting.add(position_of(episode.id) or 0)
    return episode


class _Closed(set[int]):
    def __init__(self, tx: Writer) -> None:
        self._store, self._writer = tx.store, tx.reader

    def __call__(self) -> None:
        from watchkeep.diagnosis.case_cache import keep_episodes

        keep_episodes(self._store, self._writer, sorted(self))
