"""What may need a person's attention, found in the indexes alone. The queue loads and checks each before showing it."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any, Literal

import numpy as np

from watchkeep.core.view import View
from watchkeep.graph import claims
from watchkeep.graph.claims import Claim
from watchkeep.graph.records import single_predicates
from watchkeep.notes.staleness import STALE_AFTER
from watchkeep.recall.arrays import Mask, Numbers
from watchkeep.recall.corpus import Filters, VisibleCorpus
from watchkeep.review.duplicates import NearCopies
from watchkeep.review.queries import with_trait
from watchkeep.review.spread import MEMORIES

Concern = Literal["conflict", "dispute", "duplicate", "incident", "observation", "stale"]

# The queue of every kind compares about this many notes for near copies, so that it opens quickly on any store.
_COMPARED = 5_000


class Search:
    """Looks through all that a view can see or, with `about`, through the memories of those entities alone."""

    def __init__(self, view: View, about: Collection[int] = (), *, thorough: bool = False) -> None:
        self.view = view
        self.corpus = VisibleCorpus(view)
        self.entities = view.linked(about)
        self.pointing = view.about(self.entities, MEMORIES) if about else None
        self.thorough = thorough

    def column(self, sql: str, position: str, *parameters: Any) -> list[int]:
        """Runs a query, narrowed by the column that holds a memory's position."""
        if self.pointing is None:
            return self.view.db.column(sql, *parameters)
        return self.view.db.column(f"{sql} AND {position} IN ?", *parameters, self.pointing)

    def passing(self, **filters: Any) -> Mask:
        return self.corpus.passing(Filters(about=self.entities, **filters))


Finder = Callable[[Search], Iterable[list[int]]]
"""Yields the positions of the records of each item."""


def conflicts(view: View, subjects: Iterable[int], predicate: str) -> list[list[Claim]]:
    """The confirmed facts that hold together though the predicate is single, newest first for each thing."""
    held = [claim for claim in claims.holding(view, subjects=subjects, predicates=[predicate]) if claim.conflict]
    same = view.linked_sets(claim.subject for claim in held)
    groups: defaultdict[frozenset[int], list[Claim]] = defaultdict(list)
    for claim in reversed(held):
        groups[same[claim.subject]].append(claim)
    return list(groups.values())


def _conflicts(search: Search) -> Iterator[list[int]]:
    view, pointing = search.view, search.pointing
    if pointing is None:
        linked = [entity for link in view.scan(["link"]) for entity in link.about]
        sql, narrowing = "SELECT subject FROM fact_slots WHERE predicate = ? GROUP BY subject HAVING COUNT(*) > 1", []
    else:
        linked = []
        sql, narrowing = "SELECT subject FROM facts WHERE predicate = ? AND position IN ?", [pointing]
    for predicate in single_predicates(view):
        for group in conflicts(view, view.db.column(sql, predicate, *narrowing) + linked, predicate):
            if pointing is None or any(search.entities & {claim.subject, claim.object} for claim in group):
                yield [claim.position for claim in group]


def _disputes(search: Search) -> Iterator[list[int]]:
    disputed = search.column("SELECT target FROM annotations WHERE verdict = 'disputed'", "target")
    return ([position] for position, standing in search.view.standings(disputed).items() if standing.disputed)


def _duplicates(search: Search) -> Iterator[list[int]]:
    copies = NearCopies(search.view, search.corpus)
    groups = copies.among(search.pointing, None if search.thorough else _COMPARED)
    standings = search.view.standings(position for group in groups for position in group)
    for group in groups:
        # Whoever confirmed them all, with the newest in sight, has said that they are different things.
        if not all(standings[p].verdict == "confirmed" and (standings[p].annotation or 0) > group[0] for p in group):
            yield group


def _incidents(search: Search) -> Iterator[list[int]]:
    view = search.view
    sql = "SELECT position FROM episodes WHERE kind = 'incident' AND happened <= ?"
    incidents = search.column(sql, "position", view.at)
    sql = (
        "SELECT episode FROM episode_events WHERE episode IN ? AND position + 0 <= ? AND confirmed = 1"
        " AND (happened IS NULL OR happened + 0 <= ?)"
        " AND EXISTS (SELECT 1 FROM fault_spellings WHERE position = episode_events.position)"
        " AND NOT EXISTS (SELECT 1 FROM annotations WHERE target = episode_events.position)"
    )
    # A restricted reader may not see the finding, and then the incident lacks a cause for them.
    labelled = set() if view.restricted else set(view.db.column(sql, incidents, view.position, view.at))
    return ([position] for position in incidents if position not in labelled)


def _observations(search: Search) -> Iterator[list[int]]:
    texts = search.corpus.positions[search.passing(kinds=["note", "decision"], statuses=["observed"])].tolist()
    standings = search.view.standings(with_trait(search.view, "observed", search.pointing))
    others = [position for position, standing in standings.items() if standing.verdict is None]
    return ([position] for position in sorted(texts + others))


def maybe_stale(search: Search) -> Numbers:
    """The positions of the memories that are old, are about something that has changed, or derive from another."""
    notes = search.passing(kinds=["note"])
    # The notes of a few entities are sooner examined than narrowed down.
    if search.pointing is None:
        old = search.corpus.times < search.view.now - STALE_AFTER
        notes = notes & (old | _about_the_changed(search.view, search.corpus))
    derived = with_trait(search.view, "derived", search.pointing)
    return np.union1d(search.corpus.positions[notes], np.array(derived, np.int64))


def _about_the_changed(view: View, corpus: VisibleCorpus) -> Mask:
    sql = "SELECT position, entity FROM upheavals WHERE position <= ?"
    upheavals: dict[int, int] = dict(view.db.query(sql, view.position))
    seen = [record.position for record in view.stream(list(upheavals))] if view.restricted else upheavals
    return corpus.about(view.linked({upheavals[position] for position in seen}))


def _stale(search: Search) -> Iterator[list[int]]:
    return ([position] for position in maybe_stale(search).tolist())


FINDERS: dict[Concern, Finder] = {
    "conflict": _conflicts,
    "dispute": _disputes,
    "duplicate": _duplicates,
    "incident": _incidents,
    "observation": _observations,
    "stale": _stale,
}
"""The most pressing first."""
