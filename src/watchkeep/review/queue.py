"""The review queue. It is worked out at each read, and nothing about it is stored.

Candidates are found in the indexes alone, and each is loaded and examined before it is shown.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from functools import cache, cached_property
from itertools import chain
from typing import Any, Literal, NamedTuple

import numpy as np

from watchkeep.core import lookups
from watchkeep.core.kinds import LinkRecord
from watchkeep.core.records import Record, Status
from watchkeep.core.results import Model
from watchkeep.core.reuse import reused
from watchkeep.core.text import clip
from watchkeep.core.time import moment
from watchkeep.core.view import View
from watchkeep.episodes.models import Cause, Episode
from watchkeep.episodes.queries import EpisodeIndex, episodes_of, with_confirmed_fault
from watchkeep.episodes.reading import as_corrected, load_episodes, records_about
from watchkeep.graph import claims
from watchkeep.graph.claims import Claim
from watchkeep.graph.columns import Columns
from watchkeep.graph.queries import stated_facts
from watchkeep.graph.records import FactRecord, single_predicates
from watchkeep.missions.deliveries import count_tellings
from watchkeep.notes.candidates import candidates_about
from watchkeep.notes.queries import all_upheavals
from watchkeep.notes.reading import Appraised, appraise, holds
from watchkeep.notes.records import NoteRecord, occurred_at
from watchkeep.notes.staleness import STALE_AFTER
from watchkeep.recall.arrays import Mask, Numbers
from watchkeep.recall.corpus import Filters, VisibleCorpus
from watchkeep.recall.search import search
from watchkeep.review.agreement import Witnesses
from watchkeep.review.duplicates import NearCopies
from watchkeep.review.labelling import proposed_cause
from watchkeep.review.namesakes import choices
from watchkeep.review.queries import with_several_facts, with_trait
from watchkeep.review.spread import gist, memory_kinds

Concern = Literal["conflict", "candidate", "namesake", "dispute", "duplicate", "incident", "observation", "stale"]
Action = Literal["confirm", "retract", "keep", "keep-all", "explain", "assign"]

_ACTIONS: dict[Concern, list[Action]] = {
    "conflict": ["keep", "retract"],
    "candidate": ["confirm", "retract"],
    "namesake": ["assign", "confirm", "retract"],
    "dispute": ["confirm", "retract"],
    "duplicate": ["keep", "keep-all", "retract"],
    "incident": ["explain", "confirm", "retract"],
    "observation": ["confirm", "retract"],
    "stale": ["confirm", "retract"],
}
_PAGE = 30
# The whole queue compares about this many notes for near copies, so that it opens quickly on any store.
_COMPARED = 5_000
# A count of the stale memories examines at most this many.
_EXAMINED = 2_000
_SIMILAR_INCIDENTS = 3
_QUERY_CHARACTERS = 600


class ReviewedRecord(Model):
    id: str
    kind: str
    text: str
    about: list[str]
    author: str
    """For an imported record, its origin."""
    status: Status
    occurred_at: datetime


class SimilarIncident(Model):
    id: str
    summary: str
    cause: Cause | None


class ReviewItem(Model):
    id: str
    """That of its first record. Pass it, or the id of the record to keep, to `settle`."""
    kind: Concern
    records: list[ReviewedRecord]
    reasons: list[str]
    uses: int
    """How many times its records have been told to an agent."""
    actions: list[Action]
    authors: list[str] = []
    """For an observation: those who came to it independently."""
    echoes: list[str] = []
    """For an observation: those who repeated it after they were told it."""
    passages: list[str] = []
    """For an incident: the passages of its report that may state the cause. For a candidate: its quotation."""
    speaker: str | None = None
    said_at: datetime | None = None
    """For a candidate: who said it, and when."""
    choices: list[str] = []
    """For a namesake: the entities that the name could mean."""
    similar: list[SimilarIncident] = []
    proposed: Cause | None = None
    """For an incident: the entity and fault that its stated cause suggests, to pass to `settle`."""


class _Assessment(NamedTuple):
    """Why a candidate needs attention."""

    reasons: list[str]
    beside: Sequence[Record] = ()
    """Further records to show with it."""
    copies: Sequence[Record] = ()
    """The equal observations that it stands for."""
    extras: Mapping[str, Any] = {}
    """The item's fields that only its kind has."""


def review_queue(view: View, kinds: Collection[Concern] = (), about: Collection[int] = ()) -> Iterator[ReviewItem]:
    """Most used first, then the most pressing kind, then the newest. A record is in one item at most."""
    scope = _Scope(view, about, thorough=bool(kinds))
    wanted = [kind for kind in _FINDERS if kind in kinds or not kinds]
    found = [(kind, group) for kind in wanted for group in _FINDERS[kind](scope)]
    uses = count_tellings(view, {position for _, group in found for position in group})
    rank = {kind: place for place, kind in enumerate(wanted)}
    found.sort(key=lambda item: (-sum([uses.get(p, 0) for p in item[1]]) if uses else 0, rank[item[0]], -item[1][0]))
    examiner = _Examiner(view)
    shown: set[int] = set()
    for start in range(0, len(found), _PAGE):
        page = found[start : start + _PAGE]
        records = view.records(position for _, group in page for position in group)
        memories = {memory.record.position: memory for memory in appraise(view, records.values())}
        for kind, group in page:
            if not all(p in memories and memories[p].standing.live for p in group) or shown.issuperset(group):
                continue
            if assessment := examiner.examine(kind, [memories[position] for position in group]):
                shown.update(group, (copy.position for copy in assessment.copies))
                together = [*(records[position] for position in group), *assessment.beside]
                yield _item(view, kind, together, sum(uses[position] for position in group), assessment)


def count_memories(view: View) -> dict[str, int]:
    """Counts of the notes, decisions, episodes and write-backs that recall can return.

    Where too many may be stale to examine them all, that figure is scaled up from an even sample, and says so.
    """
    scope = _Scope(view)
    retained = scope.corpus.positions
    imported = int(np.isin(with_trait(view, "imported"), retained).sum())
    suspects = np.intersect1d(_maybe_stale(scope), retained, assume_unique=True)
    size = min(len(suspects), _EXAMINED)
    sample = suspects[np.linspace(0, len(suspects), size, endpoint=False, dtype=np.intp)].tolist()
    stale = sum(bool(_stale_reasons(memory)) for memory in appraise(view, view.records(sample).values()))
    counts = {"retained": len(retained), "learnt_live": len(retained) - imported, "stale": stale}
    if size < len(suspects):
        counts |= {"stale": round(stale * len(suspects) / size), "stale_estimated_from": size}
    return counts


# Finding candidates


class _Scope:
    """Looks through all that a view can see or, with `about`, through the memories of those entities alone."""

    def __init__(self, view: View, about: Collection[int] = (), *, thorough: bool = False) -> None:
        self.view = view
        self.corpus = VisibleCorpus(view)
        self.entities = view.linked(about)
        self.pointing = records_about(view, self.entities, memory_kinds()) if about else None
        self.thorough = thorough

    @cached_property
    def evidence(self) -> set[int]:
        """What was said in conversations. It stays true that it was said, so none of it needs confirming."""
        return set(with_trait(self.view, "said", self.pointing))

    def passing(self, **filters: Any) -> Mask:
        return self.corpus.passing(Filters(about=self.entities, **filters))


Finder = Callable[[_Scope], Iterable[list[int]]]
"""Yields the positions of the records of each item."""


def conflicts(view: View, subjects: Iterable[int], predicate: str) -> list[list[Claim]]:
    """The confirmed facts that hold together though the predicate is single, newest first for each thing."""
    held = [claim for claim in claims.holding(view, subjects=subjects, predicates=[predicate]) if claim.conflict]
    same = view.linked_sets(claim.subject for claim in held)
    groups: defaultdict[frozenset[int], list[Claim]] = defaultdict(list)
    for claim in reversed(held):
        groups[same[claim.subject]].append(claim)
    return list(groups.values())


def _conflicts(scope: _Scope) -> Iterator[list[int]]:
    view, pointing = scope.view, scope.pointing
    linked = [entity for link in view.each(LinkRecord) for entity in link.about] if pointing is None else []
    for predicate in sorted({*single_predicates(view), *Columns(view).predicates}):
        if pointing is None:
            subjects = with_several_facts(view.db, predicate) + linked
        else:
            subjects = [fact.subject for fact in stated_facts(view.db, predicate=[predicate], position=pointing)]
        for group in conflicts(view, subjects, predicate):
            if pointing is None or any(scope.entities & {claim.subject, claim.object} for claim in group):
                yield [claim.position for claim in group]


def _candidates(scope: _Scope) -> Iterator[list[int]]:
    view = scope.view
    standings = view.standings(with_trait(view, "candidate"))
    facts = view.cores(position for position, standing in standings.items() if standing.verdict is None).values()
    wanted = [fact for fact in facts if not scope.entities or scope.entities.intersection(fact.about + fact.needs)]
    return ([fact.position] for fact in wanted)


def _namesakes(scope: _Scope) -> Iterator[list[int]]:
    standings = scope.view.standings(with_trait(scope.view, "unclear", scope.pointing))
    return ([position] for position, standing in standings.items() if standing.verdict is None)


def _disputes(scope: _Scope) -> Iterator[list[int]]:
    disputed = [row.target for row in lookups.verdicts(scope.view.db, targets=scope.pointing, verdict="disputed")]
    return ([position] for position, standing in scope.view.standings(disputed).items() if standing.disputed)


def _duplicates(scope: _Scope) -> Iterator[list[int]]:
    def compare(view: View) -> list[list[int]]:
        return NearCopies(view, scope.corpus).among(scope.pointing, None if scope.thorough else _COMPARED)

    notes = scope.corpus.positions[scope.corpus.passing(Filters(kinds=["note"]))]
    groups = reused(scope.view, compare, (), key=_duplicates, given=(notes.tobytes(), scope.entities, scope.thorough))
    standings = scope.view.standings(position for group in groups for position in group)
    for group in groups:
        if scope.evidence.issuperset(group):
            continue
        # Confirming them all, after the newest was written, says that they are different things.
        if not all(standings[p].verdict == "confirmed" and (standings[p].annotation or 0) > group[0] for p in group):
            yield group


def _incidents(scope: _Scope) -> Iterator[list[int]]:
    def unlabelled(view: View) -> list[int]:
        found = episodes_of(view.db, "incident", among=scope.pointing, happened_by=view.at)
        # A restricted reader may not see the finding, and then the incident lacks a cause for them.
        labelled = set() if view.restricted else with_confirmed_fault(view.db, found, through=view.position, at=view.at)
        return [position for position in found if position not in labelled]

    incidents = reused(scope.view, unlabelled, EpisodeIndex.kinds, key=_incidents, given=scope.entities)
    return ([position] for position in incidents)


def _observations(scope: _Scope) -> Iterator[list[int]]:
    texts = scope.corpus.positions[scope.passing(kinds=["note", "decision"], statuses=["observed"])].tolist()
    standings = scope.view.standings(with_trait(scope.view, "observed", scope.pointing))
    candidates = set(with_trait(scope.view, "candidate", scope.pointing))
    others = [position for position, standing in standings.items() if standing.verdict is None]
    return ([position] for position in sorted({*texts, *others} - scope.evidence - candidates))


def _maybe_stale(scope: _Scope) -> Numbers:
    """The positions of the memories that are old, are about something that has changed, or derive from another."""
    notes = scope.passing(kinds=["note"])
    # With `about` there are few notes, so all are examined.
    if scope.pointing is None:
        old = scope.corpus.times < scope.view.now - STALE_AFTER
        notes = notes & (old | _about_the_changed(scope.view, scope.corpus))
    derived = with_trait(scope.view, "derived", scope.pointing)
    return np.union1d(scope.corpus.positions[notes], np.array(derived, np.int64))


def _about_the_changed(view: View, corpus: VisibleCorpus) -> Mask:
    upheavals = dict(all_upheavals(view))
    seen = [record.position for record in view.stream(list(upheavals))] if view.restricted else upheavals
    return corpus.about(view.linked({upheavals[position] for position in seen}))


def _stale(scope: _Scope) -> Iterator[list[int]]:
    return ([position] for position in _maybe_stale(scope).tolist() if position not in scope.evidence)


_FINDERS: dict[Concern, Finder] = {
    "conflict": _conflicts,
    "candidate": _candidates,
    "namesake": _namesakes,
    "dispute": _disputes,
    "duplicate": _duplicates,
    "incident": _incidents,
    "observation": _observations,
    "stale": _stale,
}
"""The most pressing first."""


# Examining them


class _Examiner:
    """Says why a candidate needs attention, or gives None when it does not."""

    def __init__(self, view: View) -> None:
        self._view = view
        self._witnesses = Witnesses(view)
        self._candidates = cache(lambda subject: {one.fact.position: one for one in candidates_about(view, [subject])})

    def examine(self, kind: Concern, memories: Sequence[Appraised]) -> _Assessment | None:
        first = memories[0]
        if not self._is_current(first):
            return None
        match kind:
            case "conflict":
                assert isinstance(first.record, FactRecord)
                return _Assessment([f"{first.record.predicate} holds one value at a time, and these differ"])
            case "duplicate":
                return _Assessment(["these say nearly the same, so one may be out of date"])
            case "candidate":
                return self._candidate(first.record)
            case "namesake":
                return self._namesake(first.record)
            case "dispute":
                return self._dispute(first)
            case "incident":
                return self._incident(first)
            case "observation":
                return self._observation(first)
            case "stale":
                # An open candidate is listed as such, and one that was overtaken needs nothing.
                is_open = (
                    isinstance(first.record, FactRecord) and first.record.passage and not first.standing.confirmed_at
                )
                reasons = [] if is_open else _stale_reasons(first)
                return _Assessment(reasons) if reasons else None

    def _is_current(self, memory: Appraised) -> bool:
        view, record = self._view, memory.record
        if record.policy.claim != "memory" or record.dropped.keys() & {"text", "value", "cause", "fault"}:
            return False
        if isinstance(record, NoteRecord):
            return holds(view, record, memory.standing)
        if isinstance(record, FactRecord):
            history = claims.over_time(view, subjects=record.about[:1], predicates=[record.predicate], observed=True)
            return any(c.position == record.position and (c.end is None or c.end > view.at) for c in history)
        return True

    def _candidate(self, fact: Record) -> _Assessment | None:
        found = self._candidates(fact.about[0]).get(fact.position)
        if found is None or found.overtaken_by:
            return None
        ending = self._view.records(found.contradicts).values()
        reasons = [f"{found.speaker or 'someone'} said so on {moment(found.said_at).date()}"]
        if found.copies:
            reasons.append(f"it was said {len(found.copies) + 1} times")
        if ending:
            held = [f"{rival.id} ({clip(gist(self._view, rival), 120)})" for rival in ending]
            reasons.append(f"confirming it ends {_and(held)}")
        extras = {"passages": [found.quote], "speaker": found.speaker, "said_at": moment(found.said_at)}
        return _Assessment(reasons, [found.message, *ending], found.copies, extras)

    def _namesake(self, note: Record) -> _Assessment | None:
        view = self._view
        options = {name: list(map(view.names.text, entities)) for name, entities in choices(view, note).items()}
        reasons = [f"{name} could be {' or '.join(ids)}" for name, ids in options.items()]
        return _Assessment(reasons, extras={"choices": list(chain(*options.values()))}) if options else None

    def _dispute(self, memory: Appraised) -> _Assessment:
        view = self._view
        said = [
            f"disputed by {view.names.text(annotation.author)}: {annotation.shown()}".removesuffix(": ")
            for annotation in view.records([memory.standing.annotation or 0]).values()
        ]
        return _Assessment(said or ["disputed"])

    def _observation(self, memory: Appraised) -> _Assessment | None:
        record, agreement = memory.record, self._witnesses.agreement(memory.record)
        if agreement.redundant:
            return None
        reasons = [f"{_and(agreement.authors)} agree" if len(agreement.authors) > 1 else "nobody has confirmed it"]
        if agreement.echoes:
            reasons.append(f"{_and(agreement.echoes)} only repeated it after being told")
        reasons += [f"it differs from {rival.id}, which is confirmed" for rival in agreement.rivals]
        return _Assessment(
            reasons + _stale_reasons(memory),
            beside=[*agreement.rivals, *self._view.records(record.parents).values()],
            copies=agreement.copies,
            extras={"authors": agreement.authors, "echoes": agreement.echoes},
        )

    def _incident(self, memory: Appraised) -> _Assessment | None:
        position = memory.record.position
        episode = load_episodes(self._view, [position]).get(position)
        if episode is None or episode.incident or episode.superseded_by or memory.standing.verdict == "confirmed":
            return None
        cause = episode.cause or Cause()
        if cause.entity or cause.fault:
            return None
        lack = "its cause is described, but has no entity or fault" if cause.description else "it has no cause"
        passages = episode.details.get("passages") or list(filter(None, [cause.description]))
        similar = self._similar(episode, cause)
        faults = [other.cause.fault for other in similar if other.cause and other.cause.fault]
        return _Assessment(
            [lack] if episode.outcome else [lack, "it is still open"],
            extras={"passages": passages, "similar": similar, "proposed": proposed_cause(self._view, episode, faults)},
        )

    def _similar(self, episode: Episode, cause: Cause) -> list[SimilarIncident]:
        query = f"{episode.summary} {cause.description or ''}"[:_QUERY_CHARACTERS]
        hits = search(self._view, query, Filters(kinds=["episode"]), 3 * _SIMILAR_INCIDENTS)
        others = load_episodes(self._view, [hit.appraised.record.position for hit in hits]).values()
        return [
            SimilarIncident(id=other.id, summary=other.summary, cause=other.cause)
            for other in others
            if other.kind == "incident" and other.id != episode.id and not other.incident
        ][:_SIMILAR_INCIDENTS]


def _stale_reasons(memory: Appraised) -> list[str]:
    """Only a note goes stale with age, but any memory can rest on a record that has since been disputed."""
    return [*(memory.marks.stale if isinstance(memory.record, NoteRecord) else ()), *memory.marks.doubts]


def _item(view: View, kind: Concern, records: list[Record], uses: int, assessment: _Assessment) -> ReviewItem:
    standings = view.standings(record.position for record in records)
    shown = [
        ReviewedRecord(
            id=record.id,
            kind=record.kind,
            text=gist(view, record),
            about=[view.names.text(entity) for entity in record.about],
            author=view.names.text(record.origin or record.author),
            status=standings[record.position].status(record.confirmed),
            occurred_at=moment(record.valid_from if isinstance(record, FactRecord) else occurred_at(record)),
        )
        for record in as_corrected(view, records)
    ]
    return ReviewItem(
        id=shown[0].id,
        kind=kind,
        records=shown,
        uses=uses,
        actions=_ACTIONS[kind],
        reasons=assessment.reasons,
        **assessment.extras,
    )


def _and(names: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(names[:-1]), names[-1])))
