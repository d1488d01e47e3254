"""The tables of episodes, and of the records that follow each opening."""

from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from watchkeep.core import lookups
from watchkeep.core.backends.database import Connection, Row, Table
from watchkeep.core.index import Index
from watchkeep.core.records import Record, encode_json, settle
from watchkeep.episodes.records import AlertUpdateRecord, Kind, spelling_key


class EpisodeIndex(Index):
    kinds = ("episode", "closing", "finding", "attempt", "join", "signals", "annotation", AlertUpdateRecord.kind)
    tables = (
        Table(
            "episodes",
            "position INTEGER, kind TEXT, occurred_at INTEGER, external_key TEXT, happened INTEGER",
            key="position",
            indexes=("occurred_at, position", "external_key, occurred_at, position"),
        ),
        Table("open_episodes", "position INTEGER, kind TEXT, occurred_at INTEGER", key="position"),
        # `data` repeats the record's, because closings and joins apply even where their records are hidden.
        Table(
            "episode_events",
            "episode INTEGER, position INTEGER, kind TEXT, confirmed INTEGER, data TEXT, happened INTEGER",
            key="episode, position",
            indexes=("position", "happened"),
        ),
        Table("fault_spellings", "spelling TEXT, position INTEGER", key="spelling, position", indexes=("position",)),
    )

    def apply(self, db: Connection, record: Record) -> None:
        data = record.data
        if record.kind == "annotation":
            if data["verdict"] in ("retracted", "confirmed"):
                _follow_verdict(db, data["target"])
            return
        # What is dated in the future has happened all the same: it shows, flagged, from when it was recorded.
        happened = min(data["at"], record.recorded_at) if "at" in data else None
        if record.kind == "episode":
            db.insert("episodes", (record.position, data["kind"], data["at"], record.part("key"), happened))
            db.insert("open_episodes", (record.position, data["kind"], data["at"]))
            return
        for episode in filter(None, (data["episode"], data.get("member"))):
            event = (episode, record.position, record.kind, int(record.confirmed), encode_json(data), happened)
            db.insert("episode_events", event)
        if record.kind == "closing":
            db.query("DELETE FROM open_episodes WHERE position = ?", data["episode"])
        if fault := record.part("fault"):
            db.insert("fault_spellings", (spelling_key(fault), record.position))

    def forget(self, db: Connection, before: Record, after: Record) -> None:
        if "key" in after.dropped:
            db.query("UPDATE episodes SET external_key = NULL WHERE position = ?", after.position)
        if (fault := before.part("fault")) and "fault" in after.dropped:
            sql = "DELETE FROM fault_spellings WHERE spelling = ? AND position = ?"
            db.query(sql, spelling_key(fault), after.position)


def _follow_verdict(db: Connection, target: int) -> None:
    """An episode whose closings have all been retracted is open again, until one of them is confirmed."""
    episode = db.value("SELECT episode FROM episode_events WHERE position = ? AND kind = 'closing'", target)
    if episode is None:
        return
    closings = db.column("SELECT position FROM episode_events WHERE episode = ? AND kind = 'closing'", episode)
    sql = "SELECT position, verdict, recorded_at, successor FROM annotations WHERE target = ? ORDER BY position"
    db.query("DELETE FROM open_episodes WHERE position = ?", episode)
    if not any(settle(db.query(sql, closing)).live for closing in closings):
        db.insert(
            "open_episodes", *db.query("SELECT position, kind, occurred_at FROM episodes WHERE position = ?", episode)
        )


INDEXES = (EpisodeIndex(),)


# These ignore the reader. Pass the positions through a view, which leaves out what is hidden.


def episodes_of(
    db: Connection,
    kind: Kind | None = None,
    *,
    among: Iterable[int] | None = None,
    key: str | None = None,
    since: int | None = None,
    until: int | None = None,
    happened_by: int | None = None,
    after: int | None = None,
) -> list[int]:
    """Those that pass every filter, in order of occurrence. `until` is inclusive, and `after` is a position."""
    filters = {
        "kind = ?": kind,
        "position IN ?": None if among is None else list(among),
        "external_key = ?": key,
        "occurred_at >= ?": since,
        "occurred_at <= ?": until,
        "happened <= ?": happened_by,
        "position > ?": after,
    }
    return [position for _, position in sorted(_select(db, "occurred_at, position FROM episodes", filters))]


def open_episodes(
    db: Connection, kind: Kind, *, among: Iterable[int] | None = None, begun_before: int | None = None
) -> list[int]:
    """Those with no closing at the end of the log, in log order."""
    filters = {
        "kind = ?": kind,
        "position IN ?": None if among is None else list(among),
        "occurred_at < ?": begun_before,
    }
    return sorted(position for (position,) in _select(db, "position FROM open_episodes", filters))


def episode_kinds(db: Connection, positions: Iterable[int]) -> dict[int, Kind]:
    return dict(db.query("SELECT position, kind FROM episodes WHERE position IN ?", list(positions)))


class EventRow(NamedTuple):
    """A record that follows an opening."""

    episode: int
    position: int
    kind: str
    confirmed: int
    data: str
    happened: int | None


def events_of(
    db: Connection,
    episodes: Iterable[int] | None = None,
    *,
    kinds: Collection[str] | None = None,
    after: int | None = None,
) -> list[EventRow]:
    """By episode, and then in log order. `after` is a position."""
    filters = {
        "episode IN ?": None if episodes is None else list(episodes),
        "kind IN ?": None if kinds is None else list(kinds),
        "position > ?": after,
    }
    return sorted(map(EventRow._make, _select(db, "* FROM episode_events", filters)))


def with_confirmed_fault(db: Connection, episodes: Iterable[int], *, through: int, at: int) -> set[int]:
    """Those with a finding that names a fault, was written as confirmed, and has had no verdict since."""
    sql = (
        "SELECT episode FROM episode_events WHERE episode IN ? AND position + 0 <= ? AND confirmed = 1"
        " AND (happened IS NULL OR happened + 0 <= ?)"
        " AND EXISTS (SELECT 1 FROM fault_spellings WHERE position = episode_events.position)"
        f" AND NOT {lookups.judged_sql('episode_events.position')}"
    )
    return set(db.column(sql, list(episodes), through, at))


def _select(db: Connection, what: str, filters: Mapping[str, object]) -> list[Row]:
    given = {condition: value for condition, value in filters.items() if value is not None}
    return db.query(f"SELECT {what} WHERE {' AND '.join(given) or 'TRUE'}", *given.values())
