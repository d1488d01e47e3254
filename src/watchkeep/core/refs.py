"""What each record points to, derives from and quotes. Look-ups by entity, provenance and erasure all walk this."""

from watchkeep.core.backends.database import Connection, Table
from watchkeep.core.index import Index
from watchkeep.core.records import Record

# `via` is one of these, or the name of the part that quotes the target. No part's name starts with "@".
ABOUT = "@about"
NEEDS = "@needs"
DERIVED = "@from"


class RefIndex(Index):
    kinds = None
    tables = (Table("refs", "target INTEGER, kind TEXT, position INTEGER, via TEXT", "target, kind, position, via"),)

    def apply(self, db: Connection, record: Record) -> None:
        ways = {ABOUT: record.about, NEEDS: record.needs, DERIVED: record.derived_from, **record.quotes}
        for via, targets in ways.items():
            for target in targets:
                db.insert("refs", (target, record.kind, record.position, via))
