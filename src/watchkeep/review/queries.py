"""The tables that let the review queue look at a few records instead of all."""

from bisect import bisect_right
from collections.abc import Iterator
from typing import Literal

from watchkeep.core.backends.database import Connection, Table
from watchkeep.core.index import Index
from watchkeep.core.records import Record
from watchkeep.core.view import View
from watchkeep.episodes.records import FindingRecord
from watchkeep.graph.records import DEPENDS_ON, FactRecord
from watchkeep.notes.records import DecisionRecord, NoteRecord
from watchkeep.recall.queries import KINDS
from watchkeep.review.namesakes import unclear_names

Trait = Literal["imported", "observed", "derived", "said", "unclear", "candidate"]


class TraitIndex(Index):
    kinds = (*KINDS, FactRecord.kind, FindingRecord.kind)
    tables = (
        Table("memory_traits", "trait TEXT, position INTEGER", key="trait, position"),
        # The facts that could conflict. Lineage, the bulk of a graph, can never be declared single.
        Table("fact_slots", "predicate TEXT, subject INTEGER, position INTEGER", key="predicate, subject, position"),
    )

    def apply(self, db: Connection, record: Record) -> None:
        kind = record.kind
        if record.origin and kind in KINDS:
            db.insert("memory_traits", ("imported", record.position))
        # The search index knows the status of the other kinds.
        if not record.confirmed and kind not in KINDS:
            db.insert("memory_traits", ("observed", record.position))
        if record.derived_from and isinstance(record, NoteRecord | FactRecord | DecisionRecord):
            db.insert("memory_traits", ("derived", record.position))
        if isinstance(record, FactRecord) and record.predicate != DEPENDS_ON:
            db.insert("fact_slots", (record.predicate, record.subject, record.position))
        for trait in _from_conversation(record):
            db.insert("memory_traits", (trait, record.position))

    def forget(self, db: Connection, before: Record, after: Record) -> None:
        for trait in set(_from_conversation(before)).difference(_from_conversation(after)):
            db.query("DELETE FROM memory_traits WHERE trait = ? AND position = ?", trait, after.position)


def _from_conversation(record: Record) -> Iterator[Trait]:
    if isinstance(record, FactRecord) and record.passage:
        yield "candidate"
    elif isinstance(record, NoteRecord) and record.source == "tool" and "details" in record.parts:
        if "speaker" in record.details:
            yield "said"
        if unclear_names(record):
            yield "unclear"


def with_trait(view: View, trait: Trait, among: list[int] | None = None) -> list[int]:
    """The positions of the known records that have it, among these or all. Some may be hidden."""
    sql = "SELECT position FROM memory_traits WHERE trait = ?"
    if among is not None:
        return view.db.column(f"{sql} AND position + 0 <= ? AND position IN ?", trait, view.position, among)
    # A process reads each row once. Only a drop removes any, and that empties the cache.
    read: dict[Trait, tuple[int, list[int]]] = view.cache(with_trait, dict)
    through, found = read.get(trait, (0, []))
    if through < view.position:
        newer = f"{sql} AND position > ? AND position <= ? ORDER BY position"
        found = found + view.db.column(newer, trait, through, view.position)
        read[trait] = view.position, found
    return found[: bisect_right(found, view.position)]


def with_several_facts(db: Connection, predicate: str) -> list[int]:
    """The subjects that have had more than one fact with this predicate, hidden and later ones included."""
    return db.column(
        "SELECT subject FROM fact_slots WHERE predicate = ? GROUP BY subject HAVING COUNT(*) > 1", predicate
    )


INDEXES: tuple[Index, ...] = (TraitIndex(),)
