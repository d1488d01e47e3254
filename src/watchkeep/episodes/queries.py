"""The tables of episodes, and of the records that follow each opening."""

import json
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, get_args

from watchkeep.core import lookups
from watchkeep.core.backends.database import Connection, Row, Table
from watchkeep.core.index import Index
from watchkeep.core.kinds import AnnotationRecord
from watchkeep.core.records import Record, encode_json
from watchkeep.episodes.records import (
    AlertUpdateRecord,
    AttemptRecord,
    ClosingRecord,
    EpisodeRecord,
    FindingRecord,
    JoinRecord,
    Kind,
    SignalsRecord,
    SubjectsRecord,
    spelling_key,
)

EventRecord = (
    AlertUpdateRecord | AttemptRecord | ClosingRecord | FindingRecord | JoinRecord | SignalsRecord | SubjectsRecord
)
_FOREVER = 2**62
_PAGE = 200


class EpisodeIndex(Index):
    kinds = (EpisodeRecord.kind, AnnotationRecord.kind, *(kind.kind for kind in get_args(EventRecord)))
    tables = (
        Table(
            "episodes",
            "position INTEGER, kind TEXT, occurred_at INTEGER, external_key TEXT, happened INTEGER",
            key="position",
            indexes=("occurred_at, position", "external_key, occurred_at, position"),
        ),
        Table(
            "open_episodes",
            "position INTEGER, kind TEXT, occurred_at INTEGER, external_key TEXT",
            key="position",
            indexes=("external_key",),
        ),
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
        if isinstance(record, AnnotationRecord) and record.verdict in ("retracted", "restored", "confirmed"):
            _follow_verdict(db, record.target)
        elif isinstance(record, EpisodeRecord):
            db.insert("episodes", (record.position, record.episode_kind, record.at, record.key, _happened(record)))
            db.insert("open_episodes", (record.position, record.episode_kind, record.at, record.key))
        elif isinstance(record, EventRecord):
            event = (record.position, record.kind, int(record.confirmed), encode_json(record.data), _happened(record))
            db.insert("episode_events", (record.episode, *event))
            if isinstance(record, JoinRecord):
                db.insert("episode_events", (record.member, *event))
            elif isinstance(record, ClosingRecord):
                db.query("DELETE FROM open_episodes WHERE position = ?", record.episode)
            elif isinstance(record, FindingRecord) and record.fault:
                db.insert("fault_spellings", (spelling_key(record.fault), record.position))

    def forget(self, db: Connection, before: Record, after: Record) -> None:
        if "key" in after.dropped:
            for table in ("episodes", "open_episodes"):
                db.query(f"UPDATE {table} SET external_key = NULL WHERE position = ?", after.position)
        if "fault" in after.dropped:
            db.query("DELETE FROM fault_spellings WHERE position = ?", after.position)


INDEXES = (EpisodeIndex(),)


def _happened(record: EpisodeRecord | EventRecord) -> int | None:
    """What is dated in the future has happened all the same: it shows, flagged, from when it was recorded."""
    if isinstance(record, JoinRecord | SignalsRecord | SubjectsRecord) or record.at is None:
        return None
    return min(record.at, record.recorded_at)


def _follow_verdict(db: Connection, target: int) -> None:
    """An episode whose closings have all been retracted is open again, until one of them is confirmed."""
    episode = db.value("SELECT episode FROM episode_events WHERE position = ? AND kind = ?", target, ClosingRecord.kind)
    if episode is None:
        return
    closings = [row.position for row in events_of(db, [episode], kinds=[ClosingRecord.kind])]
    db.query("DELETE FROM open_episodes WHERE position = ?", episode)
    if not any(standing.live for standing in lookups.standings(db, closings).values()):
        (row,) = db.query("SELECT position, kind, occurred_at, external_key FROM episodes WHERE position = ?", episode)
        db.insert("open_episodes", row)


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


def episode_pages(
    db: Connection,
    *,
    kinds: Collection[str] = (),
    among: Iterable[int] | None = None,
    key: str | None = None,
    since: int | None = None,
    before: int | None = None,
    happened_by: int | None = None,
    newest_first: bool = False,
) -> Iterator[list[int]]:
    """Like `episodes_of`, but a page at a time, for a reader who may stop early."""
    filters = {
        "kind IN ?": list(kinds) or None,
        "position IN ?": None if among is None else list(among),
        "external_key = ?": key,
        "happened <= ?": happened_by,
    }
    conditions, values = _where(filters)
    low, high = (-_FOREVER if since is None else since, 0), (_FOREVER if before is None else before, 0)
    order = "DESC" if newest_first else "ASC"
    # "+ 0" keeps a query for given positions on the primary key.
    time = "occurred_at" if among is None else "occurred_at + 0"
    sql = (
        f"SELECT occurred_at, position FROM episodes WHERE {conditions}"
        f" AND ({time}, position) > (?, ?) AND ({time}, position) < (?, ?)"
        f" ORDER BY {time} {order}, position {order} LIMIT {_PAGE}"
    )
    while rows := db.query(sql, *values, *low, *high):
        yield [position for _, position in rows]
        low, high = (low, rows[-1]) if newest_first else (rows[-1], high)


def open_under(db: Connection, key: str) -> list[int]:
    """The open episodes that have an external key, the last to begin first."""
    sql = "SELECT position FROM open_episodes WHERE external_key = ?"
    return db.column(f"{sql} ORDER BY occurred_at DESC, position DESC", key)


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


def spellings_of(db: Connection, fault: str, *, limit: int | None) -> list[int]:
    """The findings that name a fault, however they spell it, in log order."""
    sql = "SELECT position FROM fault_spellings WHERE spelling = ? ORDER BY position LIMIT ?"
    return db.column(sql, spelling_key(fault), limit or _FOREVER)


def joins(db: Connection, episodes: Iterable[int] | None = None) -> set[tuple[int, int]]:
    """Each incident and member that were ever joined, where either is among these."""
    joined = (json.loads(row.data) for row in events_of(db, episodes, kinds=[JoinRecord.kind]))
    return {(join["episode"], join["member"]) for join in joined}


def with_incidents(db: Connection, episodes: Collection[int]) -> set[int]:
    """These, and every incident that one of them has ever joined."""
    return {*episodes, *(incident for incident, _ in joins(db, episodes))}


def changed_between(db: Connection, positions: Sequence[int], times: Sequence[int]) -> set[int]:
    """The episodes that may read differently at two positions and times, but for renamed terms."""
    after, through = sorted(positions)
    changed = set(db.column("SELECT episode FROM episode_events WHERE happened > ? AND happened <= ?", *sorted(times)))
    if after < through:
        judged = [verdict.target for verdict in lookups.verdicts(db, after=after, through=through)]
        for select in ("SELECT position FROM episodes", "SELECT episode FROM episode_events"):
            changed.update(db.column(f"{select} WHERE position > ? AND position <= ?", after, through))
            changed.update(db.column(f"{select} WHERE position IN ?", judged))
    return with_incidents(db, changed) if changed else changed


def last_changes(db: Connection) -> dict[int, int]:
    """Each closed incident or explained episode, with the position of the last record that bears on it."""
    last: dict[int, int] = dict(db.query("SELECT episode, MAX(position) FROM episode_events GROUP BY episode"))
    judged = db.query(
        f"SELECT position, position FROM episodes WHERE {lookups.judged_sql('episodes.position')} UNION ALL"
        f" SELECT episode, position FROM episode_events WHERE {lookups.judged_sql('episode_events.position')}"
    )
    verdicts = {one.target: one.position for one in lookups.verdicts(db, targets=[target for _, target in judged])}
    for episode, target in judged:
        last[episode] = max(verdicts[target], last.get(episode, 0))
    for incident, member in joins(db):
        last[incident] = max(last[incident], last[member])
    sql = (
        "SELECT DISTINCT e.position FROM episodes e JOIN episode_events v ON v.episode = e.position"
        " WHERE e.kind = 'incident' AND v.kind = ? OR e.kind != 'mission' AND v.kind = ?"
    )
    return {episode: last[episode] for episode in db.column(sql, ClosingRecord.kind, FindingRecord.kind)}


def _select(db: Connection, what: str, filters: Mapping[str, object]) -> list[Row]:
    conditions, values = _where(filters)
    return db.query(f"SELECT {what} WHERE {conditions}", *values)


def _where(filters: Mapping[str, object]) -> tuple[str, list[object]]:
    given = {condition: value for condition, value in filters.items() if value is not None}
    return " AND ".join(given) or "TRUE", list(given.values())
