"""The tables of episodes, and of the records that follow each opening."""

from watchkeep.core.backends.database import Connection, Table
from watchkeep.core.index import Index
from watchkeep.core.records import Record, encode_json
from watchkeep.core.verdicts import settle
from watchkeep.episodes.records import AlertUpdateRecord
from watchkeep.episodes.vocabulary import spelling_key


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
