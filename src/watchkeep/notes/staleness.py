"""Why a memory may no longer hold: its age, a change to its entity, later words, failed work or a disputed source."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import chain, islice
from typing import NamedTuple

from watchkeep.core.kinds import EntityRecord
from watchkeep.core.records import Record
from watchkeep.core.time import DAY, micros, show_time
from watchkeep.core.verdicts import Standing
from watchkeep.core.view import View
from watchkeep.episodes.reading import load_chains
from watchkeep.episodes.records import EpisodeRecord
from watchkeep.feeds.records import ChangeRecord
from watchkeep.graph.entities import describe
from watchkeep.notes import queries
from watchkeep.notes.changes_of_mind import fate, said_in
from watchkeep.notes.queries import UPHEAVALS, Repeats, repeats_of
from watchkeep.notes.records import NoteRecord, occurred_at
from watchkeep.notes.users import users_of

STALE_AFTER = 180 * DAY
PINNED = "pinned"
"""The tag of an agent's identity notes. They do not go stale with age."""

_UNCLEAN = {
    "failed": "failed",
    "abandoned": "was abandoned",
    "superseded": "was superseded",
    "unknown": "had no known outcome",
}
# From a note to its write-back, the bundle, what that cited, and once more around.
_GENERATIONS = 6
_DOUBTED = ("disputed", "retracted")
# A user's note is compared with this many of their latest.
_COMPARED = 500
_READINGS_KEPT = 10_000
_LONGEST_STATEMENT = 2_000


class Marks(NamedTuple):
    old: str | None = None
    overtaken: tuple[str, ...] = ()
    """Its outcome was not clean, its entity has changed since, or its user has said otherwise."""
    doubts: tuple[str, ...] = ()
    """It derives from something that has been disputed or retracted."""

    @property
    def stale(self) -> list[str]:
        return [*self.overtaken, self.old] if self.old else list(self.overtaken)


def marks(
    view: View,
    records: Iterable[Record],
    standings: Mapping[int, Standing] | None = None,
    repeats: Mapping[int, Repeats] | None = None,
) -> dict[int, Marks]:
    """By position, for notes, decisions and episodes. Pass their standings and repeats if they are at hand."""
    wanted = list(records)
    standings = view.standings(record.position for record in wanted) if standings is None else standings
    repeats = repeats_of(view, wanted) if repeats is None else repeats
    upheavals = _upheavals(view, {entity for record in wanted for entity in record.about})
    ancestry = _Ancestry(view, wanted)
    superseded = _superseded(view, wanted, standings, repeats)
    found = {}
    for record in wanted:
        standing = standings[record.position]
        checked = _last_checked(record, standing, repeats.get(record.position))
        changes = [said for entity in record.about for when, said in upheavals.get(entity, ()) if when > checked]
        outcomes = [] if standing.confirmed_at else ancestry.outcomes(record)
        overtaken = tuple(dict.fromkeys([*superseded[record.position], *outcomes, *changes]))
        found[record.position] = Marks(_old(view, record, checked[0]), overtaken, ancestry.doubts(record, standing))
    return found


def _last_checked(record: Record, standing: Standing, repeats: Repeats | None) -> tuple[int, int]:
    """The latest time at which it was vouched for, and a log position to order equal times."""
    written = record.recorded_at if _is_edit(record) else occurred_at(record)
    moments = [(written, record.position)]
    if standing.confirmed_at is not None and standing.annotation:
        moments.append((standing.confirmed_at, standing.annotation))
    if repeats and repeats.confirmed:
        moments.append(repeats.confirmed)
    return max(moments)


def _superseded(
    view: View, records: Sequence[Record], standings: Mapping[int, Standing], repeats: Mapping[int, Repeats]
) -> defaultdict[int, list[str]]:
    """By position, for users' notes, what the first later note that says otherwise has done to each."""
    found: defaultdict[int, list[str]] = defaultdict(list)
    notes = list(filter(_may_be_of_oneself, records))
    read = view.cache(said_in, lambda: lru_cache(_READINGS_KEPT)(said_in))
    for user in users_of(view, {note.about[0] for note in notes}):
        same = view.linked([user])
        latest = islice(view.stream(view.about(same, [NoteRecord.kind])[::-1]), _COMPARED)
        own = {note.position: note for note in latest if _may_be_of_oneself(note) and note.about[0] in same}
        verdicts, again = view.standings(own), repeats_of(view, own.values())
        history = sorted(
            (_last_said(note, verdicts[position], again.get(position)), read(note.shown()))
            for position, note in own.items()
            if verdicts[position].live and not verdicts[position].disputed and occurred_at(note) <= view.at
        )
        for note in (note for note in notes if note.about[0] == user):
            since, said = _last_said(note, standings[note.position], repeats.get(note.position)), read(note.shown())
            fates = ((what, when[0]) for when, later in history if when > since and (what := fate(said, later)))
            found[note.position] = [f"{what} on {show_time(time)}" for what, time in islice(fates, 1)]
    return found


def _may_be_of_oneself(record: Record) -> bool:
    return (
        isinstance(record, NoteRecord)
        and bool(record.about)
        and 0 < len(record.text or "") <= _LONGEST_STATEMENT
        and record.details.get("speaker") not in ("assistant", "tool")
    )


def _last_said(note: Record, standing: Standing, repeats: Repeats | None) -> tuple[int, int]:
    """To say a thing again makes it the latest word, unless it is the same dated message sent twice."""
    checked = _last_checked(note, standing, repeats)
    return max(checked, repeats.latest) if repeats and isinstance(note, NoteRecord) and not note.dated else checked


def _old(view: View, record: Record, checked: int) -> str | None:
    """Decisions and episodes tell of the past, so they do not age. Nor does a note that states its own end."""
    if not isinstance(record, NoteRecord) or view.now - checked <= STALE_AFTER or record.valid_to is not None:
        return None
    if PINNED in record.details.get("tags", ()):
        return None
    return f"not revalidated for {(view.now - checked) // DAY} days"


def _upheavals(view: View, entities: set[int]) -> dict[int, list[tuple[tuple[int, int], str]]]:
    """By entity, the latest change of each sort: when it was, and the change in words."""
    if not entities or not queries.any_upheaval(view.db):
        return {}
    same = view.linked_sets(entities)
    records = view.records(queries.upheavals_of(view.db, same))
    standings = view.standings(records)
    described = describe(view, [record.about[0] for record in records.values()])
    returns = {
        r.about[0]: position for position, r in records.items() if isinstance(r, EntityRecord) and r.retired_at is False
    }
    latest: defaultdict[int, dict[str, tuple[int, int]]] = defaultdict(dict)
    for position, record in records.items():
        entity = record.about[0]
        retired_at = described[entity].retired_at if entity in described else None
        if isinstance(record, ChangeRecord):
            kind, time = record.event["kind"], record.time
            if kind == "retired" and not retired_at and returns.get(entity, 0) > position:
                continue
        elif retired_at:
            kind, time = "retired", micros(retired_at)
        else:
            continue
        # A retired id that is linked to another was only renamed.
        if time <= view.now and standings[position].live and not (kind == "retired" and len(same[entity]) > 1):
            latest[entity][kind] = max((time, position), latest[entity].get(kind, (time, position)))
    return {
        entity: [
            (when, f"{view.names.text(other)} {UPHEAVALS[kind]} on {show_time(when[0])}")
            for other in sorted(same[entity])
            for kind, when in latest[other].items()
        ]
        for entity in entities
    }


class _Ancestry:
    """The visible records that some records derive from, a few generations back."""

    def __init__(self, view: View, records: Sequence[Record]) -> None:
        self._records: dict[int, Record] = {}
        generation = records
        for _ in range(_GENERATIONS):
            if not (parents := {p for record in generation for p in _parents(record)}.difference(self._records)):
                break
            generation = list(view.cores(sorted(parents)).values())
            self._records |= {record.position: record for record in generation}
        self._standings = view.standings(self._records) if self._records else {}
        self._any_in_doubt = any(standing.verdict in _DOUBTED for standing in self._standings.values())
        self._direct = {
            record.position: [self._records[parent] for parent in _parents(record) if parent in self._records]
            for record in records
            if record.derived_from
        }
        nearest = chain(records, *self._direct.values())
        episodes = sorted({record.position for record in nearest if isinstance(record, EpisodeRecord)})
        self._episodes = load_chains(view, episodes) if episodes else {}

    def outcomes(self, record: Record) -> list[str]:
        sources = [record] if self._outcome(record) in _UNCLEAN else self._direct.get(record.position, ())
        return [f"comes from work that {_UNCLEAN[one]}" for one in map(self._outcome, sources) if one in _UNCLEAN]

    def _outcome(self, record: Record) -> str:
        """How the work behind an episode, a write-back or a note ended."""
        closing = self._episodes[record.position].closing if record.position in self._episodes else None
        return str(closing.outcome if closing else getattr(record, "outcome", None))

    def doubts(self, record: Record, standing: Standing) -> tuple[str, ...]:
        """A confirmation clears the doubts that were raised before it, for the record and for what derives from it."""
        if not self._any_in_doubt:
            return ()
        found, seen = [], set()
        generation = [(record, _confirmed_by(standing))]
        for _ in range(_GENERATIONS):
            children, generation = generation, []
            for child, cleared in children:
                for parent in _parents(child):
                    if parent in self._records and parent not in seen:
                        seen.add(parent)
                        verdict, annotation, *_rest = self._standings[parent]
                        if verdict in _DOUBTED and (annotation or 0) > cleared:
                            found.append(f"derived from {self._records[parent].id}, which is {verdict}")
                        generation.append((self._records[parent], max(cleared, _confirmed_by(self._standings[parent]))))
        return tuple(found)


def _parents(record: Record) -> tuple[int, ...]:
    """An operator's edit stands on its own. An observed one still rests on whatever the note before it did."""
    return () if record.derived_from and record.confirmed and _is_edit(record) else record.derived_from


def _is_edit(record: Record) -> bool:
    return isinstance(record, NoteRecord) and record.revises is not None


def _confirmed_by(standing: Standing) -> int:
    return (standing.annotation or 0) if standing.verdict == "confirmed" else 0
