"""The tables that briefs read: how critical each entity is, and when notes run out."""

from collections.abc import Iterable, Iterator

from watchkeep.core.backends.database import Connection, Table
from watchkeep.core.index import Index
from watchkeep.core.kinds import EntityRecord
from watchkeep.core.records import Record
from watchkeep.core.view import View
from watchkeep.notes.records import NoteRecord

_PAGE = 500


class CriticalityIndex(Index):
    """Picks the few that matter among a hub's thousands of neighbours, without loading any of them."""

    kinds = (EntityRecord.kind,)
    tables = (
        Table(
            "criticalities",
            "entity INTEGER, position INTEGER, criticality REAL",
            key="entity, position",
            indexes=("criticality, position",),
        ),
    )

    def apply(self, db: Connection, record: Record) -> None:
        if isinstance(record, EntityRecord) and record.criticality is not None:
            db.insert("criticalities", (record.about[0], record.position, float(record.criticality)))


class NoteEndIndex(Index):
    """A note that has run out leaves the search index's view, but a brief still mentions it for a while."""

    kinds = (NoteRecord.kind,)
    tables = (Table("note_ends", "entity INTEGER, valid_to INTEGER, position INTEGER", "entity, valid_to, position"),)

    def apply(self, db: Connection, record: Record) -> None:
        if isinstance(record, NoteRecord) and record.valid_to is not None:
            for entity in record.about:
                db.insert("note_ends", (entity, record.valid_to, record.position))


def notes_ended(view: View, entities: Iterable[int], since: int) -> list[tuple[int, int]]:
    """The entity and position of each note that ran out after `since`. Some may be hidden."""
    sql = (
        "SELECT entity, position FROM note_ends WHERE entity IN ? AND valid_to > ? AND valid_to <= ? AND position <= ?"
    )
    return view.db.query(sql, list(entities), since, view.at, view.position)


def last_criticalities(view: View, entities: Iterable[int]) -> dict[int, float]:
    """The criticality last given to each of these visible entities, if any was."""
    sql = "SELECT entity, criticality FROM criticalities WHERE entity IN ? AND position <= ? ORDER BY entity, position"
    return dict(view.db.query(sql, list(entities), view.position))


def most_critical(view: View, above: float) -> Iterator[int]:
    """The visible entities that were ever given more than this criticality, the highest and then the latest first."""
    sql = (
        "SELECT entity, criticality, position FROM criticalities WHERE (criticality, position) < (?, ?)"
        f" AND criticality > ? AND position <= ? ORDER BY criticality DESC, position DESC LIMIT {_PAGE}"
    )
    below = (1.0, view.position + 1)
    while rows := view.db.query(sql, *below, above, view.position):
        view.names.fetch(entity for entity, _, _ in rows)
        yield from (entity for entity, _, _ in rows if view.sees([entity]))
        below = rows[-1][1:]


INDEXES: tuple[Index, ...] = (CriticalityIndex(), NoteEndIndex())
