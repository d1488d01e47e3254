"""The chain of custody, by agent and by mission."""

from watchkeep.core.backends.database import Connection, Table
from watchkeep.core.index import Index
from watchkeep.core.records import Record
from watchkeep.missions.records import BundleRecord, CustodyRecord, DeliveryRecord, WriteBackRecord


class CustodyIndex(Index):
    kinds = (BundleRecord.kind, DeliveryRecord.kind, CustodyRecord.kind, WriteBackRecord.kind)
    tables = (
        Table(
            "custody",
            "position INTEGER, step TEXT, agent INTEGER, mission INTEGER, bundle INTEGER",
            key="position",
            indexes=("agent, step, position", "mission", "bundle"),
        ),
    )

    def apply(self, db: Connection, record: Record) -> None:
        data = record.data
        step = data.get("step", record.kind)
        db.insert("custody", (record.position, step, data["agent"], data.get("mission"), data.get("bundle")))


INDEXES = (CustodyIndex(),)
