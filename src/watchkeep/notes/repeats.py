"""The same note written again is a sighting of it, not a copy."""

from collections.abc import Iterable
from typing import NamedTuple

from watchkeep.core.backends.database import Connection, Table
from watchkeep.core.index import Index
from watchkeep.core.records import SHARED, Record
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.notes.records import SightingRecord


class Sightings(NamedTuple):
    times: int
    confirmed: tuple[int, int] | None
    """The time and position of the latest by someone who can confirm."""


class SightingIndex(Index):
    kinds = (SightingRecord.kind,)
    tables = (
        Table(
            "sightings",
            "note INTEGER, position INTEGER, recorded_at INTEGER, domain INTEGER, confirmed INTEGER",
            key="note, position",
        ),
    )

    def apply(self, db: Connection, record: Record) -> None:
        domain = record.domains[0] if record.domains else SHARED
        db.insert(
            "sightings", (record.data["target"], record.position, record.recorded_at, domain, int(record.confirmed))
        )


def add_sighting(tx: Writer, note: Record, derived_from: Iterable[int] = ()) -> Record:
    """It derives from the note, and from whatever its writer was working from, so that an echo can be told."""
    entities = note.about + note.needs
    return tx.append_untyped(
        "sighting",
        {},
        data={"target": note.position},
        needs=entities,
        domains=note.domains or tx.domains_for(entities),
        derived_from=[note.position, *derived_from],
    )


def sightings_of(view: View, notes: Iterable[Record]) -> dict[int, Sightings]:
    """By position, for those of these visible notes that were written again."""
    found: dict[int, Sightings] = {}
    for note, domain, confirmed, count, time, position in view.db.query(
        "SELECT note, domain, confirmed, COUNT(*), MAX(recorded_at), MAX(position) FROM sightings"
        " WHERE note IN ? AND position <= ? GROUP BY note, domain, confirmed ORDER BY MAX(position)",
        [record.position for record in notes],
        view.position,
    ):
        if view.holds(domain):
            before = found.get(note, Sightings(0, None))
            found[note] = Sightings(before.times + count, (time, position) if confirmed else before.confirmed)
    return found
