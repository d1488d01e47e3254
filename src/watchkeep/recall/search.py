"""Recall: rank what a view can see, weigh how far each result can be trusted, and say why."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from watchkeep.core.results import Answer
from watchkeep.core.time import DAY
from watchkeep.core.view import View
from watchkeep.core.words import words
from watchkeep.notes.reading import Appraised, Memo, appraise, memo_fields
from watchkeep.notes.staleness import Marks
from watchkeep.recall.arrays import Mask
from watchkeep.recall.catalogue import CONFIRMED, DISPUTED, OBSERVED
from watchkeep.recall.corpus import EVERYTHING, Filters, VisibleCorpus, filtered
from watchkeep.recall.dates import period_named
from watchkeep.recall.explanation import Explainer
from watchkeep.recall.likeness import likeness
from watchkeep.recall.ranking import rank
from watchkeep.recall.scoring import Query, Ranking
from watchkeep.recall.subjects import Subjects, subjects_of

_STATUS_FACTORS = np.zeros(4)
_STATUS_FACTORS[[CONFIRMED, OBSERVED, DISPUTED]] = 1.0, 0.85, 0.4
_OLD_FACTOR, _OVERTAKEN_FACTOR, _DOUBTED_FACTOR = 0.9, 0.7, 0.6
# The share of a score that fades with age, and the age at which half of that is gone.
_FADING, _FADING_FOR_LATEST = (0.15, 365 * DAY), (0.4, 30 * DAY)
_ASKS_FOR_LATEST = re.compile(r"\b(latest|newest|current(ly)?|most recent(ly)?|right now|nowadays)\b", re.IGNORECASE)
# In a chat with an assistant, a question about "my" affairs is answered by what the user said.
_FIRST_PERSON, _SECOND_PERSON = re.compile(r"\b(I|[Mm]y|me)\b(?!/)"), re.compile(r"\b[Yy]our?\b")
_ASKERS = ("user", "User", "human", "Human")
_ROUTINE_FACTOR, _ROUTINE_HITS = 0.7, 3
_LEAST_SCORE = 0.01
_QUERY_WORDS = 256


class Hit(Memo):
    kind: str
    score: float
    """Comparable only within one answer."""
    why: list[str]
    """The reasons for its place, in words."""


class Recall(Answer):
    """The hits, best first. Like a list of them, it can be iterated, has a length, and is false when empty."""

    hits: list[Hit]

    def __iter__(self) -> Iterator[Hit]:  # type: ignore[override]
        return iter(self.hits)

    def __len__(self) -> int:
        return len(self.hits)


class Found(NamedTuple):
    appraised: Appraised
    score: float
    why: list[str]


def search(view: View, query: str, filters: Filters = EVERYTHING, limit: int = 10) -> list[Found]:
    """The relevant records, best first."""
    corpus, allowed = filtered(view, filters)
    if not allowed.any():
        return []
    subjects = subjects_of(view, query)
    ranking = rank(corpus, _understand(view, corpus, query, allowed, subjects))
    share, half_life = _FADING_FOR_LATEST if _ASKS_FOR_LATEST.search(query) else _FADING
    ranking.scores = np.maximum(ranking.scores, _LEAST_SCORE) * _STATUS_FACTORS.take(corpus.states)
    ranking.scores *= 1 - share + share * half_life / (float(half_life) + np.maximum(view.now - corpus.times, 0))
    held_back = 0 if filters.kinds else _hold_back_routine(corpus, ranking)
    best = _best_after_marks(view, corpus, ranking, limit)
    explainer = Explainer(view, ranking, np.array([note for _, note, _ in best], np.intp), subjects)
    results = [Found(found, score, explainer.why(place, found)) for place, (score, _, found) in enumerate(best)]
    for result, (_, note, _) in zip(results, best, strict=True):
        if held_back and note in corpus.layout.routine:
            result.why.append(f"{held_back:,} more alerts or write-backs match; filter by kind to see them")
    return results


def present_hits(view: View, results: list[Found]) -> list[Hit]:
    return [
        Hit(**memo_fields(view, found.appraised), kind=found.appraised.record.kind, score=found.score, why=found.why)
        for found in results
    ]


def _understand(view: View, corpus: VisibleCorpus, query: str, allowed: Mask, subjects: Subjects) -> Query:
    if len(wanted := words(query)) > _QUERY_WORDS:
        view.degrade(f"keywords came from the query's first {_QUERY_WORDS} distinct words only")
    about_the_asker = _FIRST_PERSON.search(query) and not _SECOND_PERSON.search(query)
    return Query(
        wanted[:_QUERY_WORDS],
        allowed,
        period_named(query, view.now, corpus.layout.newest),
        likeness=likeness(view, corpus, query),
        nearness=subjects.nearness(corpus) if subjects.named else None,
        by_asker=corpus.labelled("speaker", _ASKERS) if about_the_asker else None,
    )


def _hold_back_routine(corpus: VisibleCorpus, ranking: Ranking) -> int:
    """Keeps alerts and write-backs from crowding out notes. Returns how many were left out."""
    if not len(routine := corpus.layout.routine):
        return 0
    notes = routine[ranking.relevant[routine] & ranking.allowed[routine]]
    ranking.scores[notes] *= _ROUTINE_FACTOR
    surplus = notes[np.argsort(ranking.scores[notes], kind="stable")[:-_ROUTINE_HITS]]
    ranking.relevant[surplus] = False
    return len(surplus)


def _best_after_marks(
    view: View, corpus: VisibleCorpus, ranking: Ranking, limit: int
) -> list[tuple[float, int, Appraised]]:
    """Marks only lower a score, so records are loaded until none that is left could still make the cut."""
    best: list[tuple[float, int, Appraised]] = []
    seen, count = 0, limit
    while True:
        notes = ranking.best(count + 1)
        records = corpus.records(notes[seen:count])
        for note, appraised in zip(records, appraise(view, records.values()), strict=True):
            best.append((float(ranking.scores[note]) * _factor(appraised.marks), note, appraised))
        best = sorted(best, key=lambda item: item[:2], reverse=True)[:limit]
        if (
            len(notes) <= count
            or (len(best) == limit and best[-1][0] >= ranking.scores[notes[count]])
            or count > 8 * limit
        ):
            return best
        seen, count = count, 2 * count


def _factor(marks: Marks) -> float:
    return (
        _OLD_FACTOR ** bool(marks.old)
        * _OVERTAKEN_FACTOR ** bool(marks.overtaken)
        * _DOUBTED_FACTOR ** bool(marks.doubts)
    )
