"""The tables that briefs read: how critical each entity is, which records are open, and when notes run out."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from pydantic_core import from_json

from watchkeep.briefs.stages import Trait, day_of, trait_of
from watchkeep.core import lookups
from watchkeep.core.backends.database import Connection, Table
from watchkeep.core.index import Index
from watchkeep.core.kinds import EntityRecord
from watchkeep.core.records import SHARED, Record
from watchkeep.core.view import View
from watchkeep.graph.queries import End, newest_where
from watchkeep.graph.records import FactRecord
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


class TraitIndex(Index):
    """Tells which of a customer's thousands of records are open or recent, without loading any of them."""

    kinds = (FactRecord.kind,)
    tables = (
        Table(
            "record_traits",
            "entity INTEGER, position INTEGER, predicate TEXT, start INTEGER, domain INTEGER,"
            " trait INTEGER, day INTEGER",
            key="entity, position",
        ),
    )

    def apply(self, db: Connection, record: Record) -> None:
        if not isinstance(record, FactRecord) or record.object or not record.confirmed or "value" in record.dropped:
            return
        trait, day = trait_of(record.predicate, record.value), day_of(record.predicate, record.value)
        if trait is not None or day:
            cell = (record.subject, record.position, record.predicate, record.valid_from)
            db.insert("record_traits", (*cell, next(iter(record.domains), SHARED), int(trait or 0), day or 0))

    def forget(self, db: Connection, before: Record, after: Record) -> None:
        if isinstance(after, FactRecord) and "value" in after.dropped:
            db.query("DELETE FROM record_traits WHERE entity = ? AND position = ?", after.subject, after.position)


class Life(NamedTuple):
    """Where a business record stands. One that has no status is neither open nor closed."""

    open: bool
    closed: bool
    key: bool
    day: int
    """Its latest date as YYYYMMDD, or 0."""


def lives_of(view: View, entities: Collection[int]) -> dict[int, Life]:
    """By the latest confirmed value of each of their columns."""
    rows = view.db.query(
        f"SELECT entity, position, predicate, domain, trait, day, {lookups.judged_sql('record_traits.position')}"
        " FROM record_traits WHERE entity IN ? AND position <= ? AND start <= ? ORDER BY start, position",
        list(entities),
        view.position,
        view.at,
    )
    standings = view.standings([row[1] for row in rows if row[-1]])
    cells: defaultdict[int, dict[str, tuple[int, int]]] = defaultdict(dict)
    for entity, position, predicate, domain, trait, day, judged in rows:
        if view.holds(domain) and (not judged or standings[position].live):
            cells[entity][predicate] = (trait, day)
    lives = {}
    for entity in entities:
        traits, days = zip(*cells[entity].values(), (Trait.PLAIN, 0), strict=True)
        closed = Trait.CLOSED in traits
        is_open = not closed and (Trait.OPEN in traits or Trait.OPEN_DEAL in traits)
        lives[entity] = Life(is_open, closed, Trait.KEY in traits, max(days))
    return lives


def edges_to_live(view: View, end: End, hub: int, predicate: str, trait: Trait) -> Iterator[int]:
    """A hub's edges to the records that have a trait and were not closed since, latest first. Some may be hidden."""
    far = "facts.object" if end == "subject" else "facts.subject"
    domains = view.held_domains
    held = [] if domains is None else [[SHARED, *view.names.numbers("domain", domains).values()]]
    latest = (
        f"(SELECT MAX(t.position) FROM record_traits AS t WHERE t.entity = {far} AND t.trait = ?"
        f" AND t.position <= ? AND t.start <= ?{' AND t.domain IN ?' * len(held)})"
    )
    known = [view.position, view.at, *held]
    condition = f"{latest} > COALESCE({latest}, 0)"
    return newest_where(view, end, hub, predicate, condition, int(trait), *known, int(Trait.CLOSED), *known)


def naming_records(view: View, entities: Iterable[int]) -> list[tuple[int, int, str]]:
    """Each name that was ever given to these entities, in order, after its position and its entity."""
    patches = dict(view.pointers_to(entities, [EntityRecord.kind]))
    bodies = sorted(lookups.part_bodies(view.db, patches, ["names"])) if patches else ()
    return [(p, patches[p], name) for p, _, names in bodies if (name := from_json(names).get("name"))]


def given_names(view: View, entities: Iterable[int]) -> dict[int, str]:
    """The name last given to each. It is far cheaper than describing them, and good enough to compare them by."""
    return {entity: name for _, entity, name in naming_records(view, entities)}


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


INDEXES: tuple[Index, ...] = (CriticalityIndex(), TraitIndex(), NoteEndIndex())
