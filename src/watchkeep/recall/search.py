"""Recall: rank what a view can see, weigh how far each result can be trusted, and say why."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from watchkeep.core.results import Answer
from watchkeep.core.time import show_time
from watchkeep.core.view import View
from watchkeep.core.words import words
from watchkeep.episodes.lessons import Lesson, lessons_of
from watchkeep.episodes.reading import as_corrected
from watchkeep.graph import claims
from watchkeep.graph.entities import named_in
from watchkeep.graph.queries import edges_at
from watchkeep.notes.reading import Appraised, Memo, appraise, memo_fields
from watchkeep.notes.records import end_of
from watchkeep.notes.staleness import Marks
from watchkeep.recall import tuning
from watchkeep.recall.arrays import Mask, Numbers, Scores
from watchkeep.recall.catalogue import CONFIRMED, DISPUTED, OBSERVED
from watchkeep.recall.corpus import EVERYTHING, Filters, VisibleCorpus, filtered
from watchkeep.recall.dates import asks_when, period_named
from watchkeep.recall.ranking import Query, Ranking, rank
from watchkeep.recall.topic import common_names, without_names
from watchkeep.recall.vectors import likeness

_STATUS_FACTORS = np.zeros(4)
_STATUS_FACTORS[[CONFIRMED, OBSERVED, DISPUTED]] = 1.0, tuning.OBSERVED, tuning.DISPUTED
_ASKS_FOR_LATEST = re.compile(r"\b(latest|newest|current(ly)?|most recent(ly)?|right now|nowadays)\b", re.IGNORECASE)
# In a chat with an assistant, a question about "my" affairs is answered by what the user said.
_FIRST_PERSON, _SECOND_PERSON = re.compile(r"\b(I|[Mm]y|me)\b(?!/)"), re.compile(r"\b[Yy]our?\b")
_ASKERS = ("user", "User", "human", "Human")
# A score must be positive, or a factor that should lower it would raise it.
_LEAST_SCORE = 0.01
_QUERY_WORDS = 256


class Hit(Memo):
    kind: str
    score: float
    """Comparable only within one answer."""
    why: list[str]
    """The reasons for its place, in words."""
    lesson: Lesson | None = None
    """For a closed episode: its cause, its fix, and what did not work."""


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
    subjects = _subjects_of(view, query)
    ranking = rank(corpus, _understand(view, corpus, query, allowed, subjects))
    share, half_life = tuning.FADING_FOR_LATEST if _ASKS_FOR_LATEST.search(query) else tuning.FADING
    ranking.scores = np.maximum(ranking.scores, _LEAST_SCORE) * _STATUS_FACTORS.take(corpus.states)
    ranking.scores *= 1 - share + share * half_life / (float(half_life) + np.maximum(view.now - corpus.times, 0))
    held_back = 0 if filters.kinds else _hold_back_routine(corpus, ranking)
    best = _best_after_marks(view, corpus, ranking, limit)
    explainer = _Explainer(view, ranking, np.array([note for _, note, _ in best], np.intp), subjects)
    results = [Found(found, score, explainer.why(place, found)) for place, (score, _, found) in enumerate(best)]
    for result, (_, note, _) in zip(results, best, strict=True):
        if held_back and note in corpus.layout.routine:
            result.why.append(f"{held_back:,} more alerts or write-backs match; filter by kind to see them")
    return results


def present_hits(view: View, results: list[Found]) -> list[Hit]:
    lessons = lessons_of(view, (found.appraised.record for found in results))
    records = as_corrected(view, [found.appraised.record for found in results])
    return [
        Hit(
            **memo_fields(view, appraised._replace(record=record)),
            kind=appraised.record.kind,
            score=score,
            why=why,
            lesson=lessons.get(appraised.record.position),
        )
        for (appraised, score, why), record in zip(results, records, strict=True)
    ]


def _understand(view: View, corpus: VisibleCorpus, query: str, allowed: Mask, subjects: "_Subjects") -> Query:
    if len(wanted := words(query)) > _QUERY_WORDS:
        view.degrade(f"keywords came from the query's first {_QUERY_WORDS} distinct words only")
    about_the_asker = _FIRST_PERSON.search(query) and not _SECOND_PERSON.search(query)
    matches = corpus.match(wanted[:_QUERY_WORDS])
    names = common_names(query, matches)
    return Query(
        matches,
        names,
        allowed,
        period_named(query, view.now, corpus.layout.newest),
        likeness=likeness(view, corpus, without_names(query, matches, names)),
        nearness=subjects.nearness(corpus) if subjects.named else None,
        by_asker=corpus.labelled("speaker", _ASKERS) if about_the_asker else None,
        asks_when=asks_when(query),
    )


def _hold_back_routine(corpus: VisibleCorpus, ranking: Ranking) -> int:
    """Keeps alerts and write-backs from crowding out notes. Returns how many were left out."""
    if not len(routine := corpus.layout.routine):
        return 0
    notes = routine[ranking.relevant[routine] & ranking.allowed[routine]]
    ranking.scores[notes] *= tuning.ROUTINE
    surplus = notes[np.argsort(ranking.scores[notes], kind="stable")[: -tuning.ROUTINE_HITS]]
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
        tuning.OLD ** bool(marks.old) * tuning.OVERTAKEN ** bool(marks.overtaken) * tuning.DOUBTED ** bool(marks.doubts)
    )


class _Subjects(NamedTuple):
    """The entities that a query names, and their neighbours in the graph."""

    named: set[int]
    near: dict[int, int]
    """Each entity that is one fact away from a named one, and that one."""

    def nearness(self, corpus: VisibleCorpus) -> Scores:
        is_named, is_near = corpus.about(self.named), corpus.about(self.near)
        return np.where(is_named, 1.0, tuning.NEIGHBOUR_NEARNESS * is_near)


def _subjects_of(view: View, query: str) -> _Subjects:
    named = view.linked(named_in(view, query))
    near: dict[int, int] = {}
    if subjects := [entity for entity in named if _has_few_edges(view, entity, "subject")]:
        near |= {claim.object: claim.subject for claim in claims.holding(view, subjects=subjects) if claim.object}
    if objects := [entity for entity in named if _has_few_edges(view, entity, "object")]:
        near |= {claim.subject: claim.object for claim in claims.holding(view, objects=objects) if claim.object}
    return _Subjects(named, near)


def _has_few_edges(view: View, entity: int, end: Literal["subject", "object"]) -> bool:
    """Whether it has some and is no hub. Only visible facts count, and no more are read than it takes to tell."""
    limit = 2 * tuning.HUB_FACTS
    while len(positions := edges_at(view.db, end, entity, limit)) > tuning.HUB_FACTS:
        if len(claims.at_positions(view, positions)) > tuning.HUB_FACTS:
            return False
        if len(positions) < limit:
            break
        limit *= 4
    return bool(positions)


_REASONS = {
    "meaning": "is close in meaning",
    "title": "has the query's words as its title",
    "speaker": "was said by someone the query names",
    "date": "happened in the period the query names",
    "years": "speaks of the years the query names",
    "when": "says when something happened",
    "neighbours": "stands next to notes that match",
    "reply": "answers a question that matches",
    "thread": "is in a thread that matches",
    "hop": "shares a name with a better hit",
}
_WORTH_SAYING = 0.1
_WORDS_SHOWN = 8


class _Explainer:
    """Says in words why each hit stands where it does."""

    def __init__(self, view: View, ranking: Ranking, notes: Numbers, subjects: "_Subjects") -> None:
        self._view, self._named, self._near = view, subjects.named, subjects.near
        self._words = [word.text for word in ranking.matches.words]
        self._matched = ranking.matches.table(notes).T.tolist()
        self._gains = {name: gains[notes].tolist() for name, gains in ranking.signals.items()}
        self._sufficient = {name: mask[notes].tolist() for name, mask in ranking.sufficient.items()}

    def why(self, place: int, appraised: Appraised) -> list[str]:
        """The signals that counted for the note at this place, strongest first, then what counted against it."""
        counted = [
            (gains[place], name)
            for name, gains in self._gains.items()
            # Some note is always the closest in meaning, which is worth saying only if it is close.
            if (name in self._sufficient and self._sufficient[name][place])
            or (gains[place] >= _WORTH_SAYING and name != "meaning")
        ]
        reasons = [self._reason(name, place, appraised) for _, name in sorted(counted, reverse=True)]
        return reasons + self._cautions(appraised)

    def _reason(self, signal: str, place: int, appraised: Appraised) -> str:
        if signal == "keywords":
            matched = [word for word, score in zip(self._words, self._matched[place], strict=True) if score]
            return f"matches {', '.join(matched[:_WORDS_SHOWN])}"
        if signal == "entity":
            name, about = self._view.names.text, appraised.record.about
            if named := [entity for entity in about if entity in self._named]:
                return f"is about {name(named[0])}, which the query names"
            near = next(entity for entity in about if entity in self._near)
            return f"is about {name(near)}, next to {name(self._near[near])} in the graph"
        return _REASONS[signal]

    def _cautions(self, appraised: Appraised) -> list[str]:
        record, marks = appraised.record, appraised.marks
        status = appraised.standing.status(record.confirmed)
        cautions = {"confirmed": [], "observed": ["observed, not confirmed"], "disputed": ["disputed"]}[status]
        if (end := end_of(record)) is not None and end <= self._view.now:
            cautions.append(f"ended on {show_time(end)}")
        return [*cautions, *(f"stale: {reason}" for reason in marks.stale), *marks.doubts]
