"""The chain of custody, by agent, mission and bundle. These queries ignore the reader, so some results are hidden."""

from collections.abc import Iterable

from watchkeep.core.backends.database import Connection, Table
from watchkeep.core.index import Index
from watchkeep.core.records import Record
from watchkeep.missions.records import BundleRecord, CustodyRecord, DeliveryRecord, WriteBackRecord

CUSTODY_KINDS = (BundleRecord.kind, DeliveryRecord.kind, CustodyRecord.kind, WriteBackRecord.kind)


class CustodyIndex(Index):
    """A row's `step` is its record's kind, or "fetched" or "acknowledged"."""

    kinds = CUSTODY_KINDS
    tables = (
        Table(
            "custody",
            "position INTEGER, step TEXT, agent INTEGER, mission INTEGER, bundle INTEGER",
            key="position",
            indexes=("agent, step, position", "mission", "bundle"),
        ),
    )

    def apply(self, db: Connection, record: Record) -> None:
        match record:
            case DeliveryRecord():
                db.insert("custody", (record.position, record.kind, record.agent, None, None))
            case BundleRecord():
                db.insert("custody", (record.position, record.kind, record.agent, record.mission, None))
            case CustodyRecord():
                db.insert("custody", (record.position, record.step, record.agent, record.mission, record.bundle))
            case WriteBackRecord():
                db.insert("custody", (record.position, record.kind, record.agent, record.mission, record.bundle))


INDEXES = (CustodyIndex(),)


def of_mission(db: Connection, mission: int, step: str | None = None) -> list[int]:
    rows = db.query("SELECT position, step FROM custody WHERE mission = ? ORDER BY position", mission)
    return [position for position, found in rows if step in (None, found)]


def of_bundle(db: Connection, bundle: int, through: int) -> dict[int, str]:
    """The steps that followed a bundle, by position."""
    return dict(db.query("SELECT position, step FROM custody WHERE bundle = ? AND position <= ?", bundle, through))


def given_to(db: Connection, agent: int, after: int, through: int) -> list[int]:
    """An agent's bundles and deliveries, in log order."""
    sql = "SELECT position FROM custody WHERE agent = ? AND step IN ? AND position > ? AND position <= ? ORDER BY 1"
    return db.column(sql, agent, [BundleRecord.kind, DeliveryRecord.kind], after, through)


def latest_given(db: Connection, agent: int | None, after: int, through: int, limit: int) -> list[int]:
    """The bundles and deliveries of one agent or of all, the latest first."""
    own, number = ("", []) if agent is None else (" AND agent = ?", [agent])
    sql = (
        f"SELECT position FROM custody WHERE step IN ? AND position > ? AND position <= ?{own} ORDER BY 1 DESC LIMIT ?"
    )
    return db.column(sql, [BundleRecord.kind, DeliveryRecord.kind], after, through, *number, limit)


def latest_deliveries(db: Connection, agent: int, through: int, limit: int) -> list[int]:
    sql = "SELECT position FROM custody WHERE agent = ? AND step = ? AND position <= ? ORDER BY 1 DESC LIMIT ?"
    return db.column(sql, agent, DeliveryRecord.kind, through, limit)


def latest_missions(db: Connection, agent: int | None, below: int, limit: int) -> list[int]:
    own, number = ("", []) if agent is None else (" AND agent = ?", [agent])
    sql = f"SELECT DISTINCT mission FROM custody WHERE step = 'bundle' AND mission < ?{own} ORDER BY 1 DESC LIMIT ?"
    return db.column(sql, below, *number, limit)


def first_bundles(db: Connection, agent: int, missions: Iterable[int], through: int) -> dict[int, int]:
    """For each of these missions that is the agent's, its first bundle. The oldest come first."""
    # "+ 0" keeps the query on the index of the missions.
    sql = (
        "SELECT mission, MIN(position) FROM custody WHERE agent + 0 = ? AND step = 'bundle' AND position + 0 <= ?"
        " AND mission IN ? GROUP BY mission ORDER BY 1"
    )
    return dict(db.query(sql, agent, through, list(missions)))
