"""The review queue. It is worked out from the visible records at each read, so settling an item is all it takes."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any, Literal

import numpy as np

from watchkeep.core.records import Record, Status
from watchkeep.core.results import Model
from watchkeep.core.time import moment
from watchkeep.core.view import View
from watchkeep.episodes.models import Cause, Episode
from watchkeep.episodes.reading import load_episodes
from watchkeep.graph import claims
from watchkeep.notes.reading import Appraised, appraise, holds
from watchkeep.recall.corpus import Filters
from watchkeep.recall.search import search
from watchkeep.review.agreement import Witnesses
from watchkeep.review.candidates import FINDERS, Concern, Search, maybe_stale
from watchkeep.review.queries import with_trait
from watchkeep.review.spread import MEMORIES, count_uses, gist

Action = Literal["confirm", "retract", "keep", "keep-all", "explain"]

_ACTIONS: dict[Concern, list[Action]] = {
    "conflict": ["keep", "retract"],
    "dispute": ["confirm", "retract"],
    "duplicate": ["keep", "keep-all", "retract"],
    "incident": ["explain", "confirm", "retract"],
    "observation": ["confirm", "retract"],
    "stale": ["confirm", "retract"],
}
_PAGE = 30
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
    """For an incident: the passages of its report that may state the cause."""
    similar: list[SimilarIncident] = []


Details = dict[str, Any]
"""An item's fields that depend on its kind. `with` is further records to show, and `covers` those it stands for."""


def review_queue(view: View, kinds: Collection[Concern] = (), about: Collection[int] = ()) -> Iterator[ReviewItem]:
    """Most used first, then the most pressing kind, then the newest. A record is in one item at most."""
    finding = Search(view, about, thorough=bool(kinds))
    wanted = [kind for kind in FINDERS if kind in kinds or not kinds]
    found = [(kind, group) for kind in wanted for group in FINDERS[kind](finding)]
    uses = count_uses(view, {position for _, group in found for position in group})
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
            if (details := examiner.examine(kind, [memories[position] for position in group])) is not None:
                together = [records[position] for position in group] + details.pop("with", [])
                shown.update(group, details.pop("covers", ()))
                yield _item(view, kind, together, sum(uses[position] for position in group), details)


class _Examiner:
    """Says why a candidate needs attention, or gives None when it does not."""

    def __init__(self, view: View) -> None:
        self._view = view
        self._witnesses = Witnesses(view)

    def examine(self, kind: Concern, memories: Sequence[Appraised]) -> Details | None:
        first = memories[0]
        if not self._is_current(first):
            return None
        match kind:
            case "conflict":
                return {"reasons": [f"{first.record.data['predicate']} holds one value at a time, and these differ"]}
            case "duplicate":
                return {"reasons": ["these say nearly the same, so one may be out of date"]}
            case "dispute":
                return self._dispute(first)
            case "incident":
                return self._incident(first)
            case "observation":
                return self._observation(first)
            case "stale":
                reasons = stale_reasons(first)
                return {"reasons": reasons} if reasons else None

    def _is_current(self, memory: Appraised) -> bool:
        view, record = self._view, memory.record
        if record.kind not in MEMORIES or record.dropped.keys() & {"text", "value", "cause", "fault"}:
            return False
        if record.kind == "note":
            return holds(view, record, memory.standing)
        if record.kind == "fact":
            history = claims.over_time(
                view, subjects=record.about[:1], predicates=[record.data["predicate"]], observed=True
            )
            return any(c.position == record.position and (c.end is None or c.end > view.at) for c in history)
        return True

    def _dispute(self, memory: Appraised) -> Details:
        view = self._view
        said = [
            f"disputed by {view.names.text(annotation.author)}: {annotation.shown()}".removesuffix(": ")
            for annotation in view.records([memory.standing.annotation or 0]).values()
        ]
        return {"reasons": said or ["disputed"]}

    def _observation(self, memory: Appraised) -> Details | None:
        record, agreement = memory.record, self._witnesses.agreement(memory.record)
        if agreement.redundant:
            return None
        reasons = [f"{_and(agreement.authors)} agree" if len(agreement.authors) > 1 else "nobody has confirmed it"]
        if agreement.echoes:
            reasons.append(f"{_and(agreement.echoes)} only repeated it after being told")
        reasons += [f"it differs from {rival.id}, which is confirmed" for rival in agreement.rivals]
        return {
            "reasons": reasons + stale_reasons(memory),
            "authors": agreement.authors,
            "echoes": agreement.echoes,
            "with": agreement.rivals + list(self._view.records([record.data.get("episode", 0)]).values()),
            "covers": [copy.position for copy in agreement.copies],
        }

    def _incident(self, memory: Appraised) -> Details | None:
        position = memory.record.position
        episode = load_episodes(self._view, [position]).get(position)
        if episode is None or episode.incident or episode.superseded_by or memory.standing.verdict == "confirmed":
            return None
        cause = episode.cause or Cause()
        if cause.entity or cause.fault:
            return None
        lack = "its cause is described, but has no entity or fault" if cause.description else "it has no cause"
        return {
            "reasons": [lack, *(["it is still open"] if episode.outcome is None else [])],
            "passages": episode.details.get("passages") or list(filter(None, [cause.description])),
            "similar": self._similar(episode, cause),
        }

    def _similar(self, episode: Episode, cause: Cause) -> list[SimilarIncident]:
        query = f"{episode.summary} {cause.description or ''}"[:_QUERY_CHARACTERS]
        hits = search(self._view, query, Filters(kinds=["episode"]), 3 * _SIMILAR_INCIDENTS)
        others = load_episodes(self._view, [hit.appraised.record.position for hit in hits]).values()
        return [
            SimilarIncident(id=other.id, summary=other.summary, cause=other.cause)
            for other in others
            if other.kind == "incident" and other.id != episode.id and not other.incident
        ][:_SIMILAR_INCIDENTS]


def stale_reasons(memory: Appraised) -> list[str]:
    """Only a note goes out of date. A fact has its window and a decision is history, but either can lose its ground."""
    return [*(memory.marks.stale if memory.record.kind == "note" else ()), *memory.marks.doubts]


def _item(view: View, kind: Concern, records: list[Record], uses: int, details: Mapping[str, Any]) -> ReviewItem:
    standings = view.standings(record.position for record in records)
    shown = [
        ReviewedRecord(
            id=record.id,
            kind=record.kind,
            text=gist(view, record),
            about=[view.names.text(entity) for entity in record.about],
            author=view.names.text(record.origin or record.author),
            status=standings[record.position].status(record.confirmed),
            occurred_at=moment(record.data.get("at", record.data.get("valid_from", record.recorded_at))),
        )
        for record in records
    ]
    return ReviewItem(id=shown[0].id, kind=kind, records=shown, uses=uses, actions=_ACTIONS[kind], **details)


def _and(names: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(names[:-1]), names[-1])))


_EXAMINED = 2_000


def count_memories(view: View) -> dict[str, int]:
    """Of the notes, decisions, episodes and write-backs that recall can return.

    Where too many may be stale to examine them all, that figure is scaled up from an even sample, and says so.
    """
    search = Search(view)
    retained = search.corpus.positions
    imported = int(np.isin(with_trait(view, "imported"), retained).sum())
    suspects = np.intersect1d(maybe_stale(search), retained, assume_unique=True)
    size = min(len(suspects), _EXAMINED)
    sample = suspects[np.linspace(0, len(suspects), size, endpoint=False, dtype=np.intp)].tolist()
    stale = sum(bool(stale_reasons(memory)) for memory in appraise(view, view.records(sample).values()))
    counts = {"retained": len(retained), "learnt_live": len(retained) - imported, "stale": stale}
    if size < len(suspects):
        counts |= {"stale": round(stale * len(suspects) / size), "stale_estimated_from": size}
    return counts
