"""One incident against a set of past ones: the part of a diagnosis that a backtest repeats."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from watchkeep.core.time import micros_or
from watchkeep.core.view import View
from watchkeep.diagnosis.candidates import retrieve
from watchkeep.diagnosis.cases import Case, Live
from watchkeep.diagnosis.fingerprint import Fingerprint, fingerprint
from watchkeep.diagnosis.history import History
from watchkeep.diagnosis.questions import (
    Question,
    Surroundings,
    entity_numbers,
    gather_signals,
    linked_ids,
    merged,
    observe,
    survey,
)
from watchkeep.diagnosis.ranking import Ranking
from watchkeep.diagnosis.results import Suspect
from watchkeep.diagnosis.sketch import preselect
from watchkeep.diagnosis.suspects import rank_entities, suspects
from watchkeep.diagnosis.transfer import rank_with_transfer
from watchkeep.episodes.reading import signals_of

MOST_REVISITED = 24


@dataclass(frozen=True)
class Assessment:
    live: Live
    around: Surroundings
    gathered: bool
    suspects: list[Suspect]
    ranking: Ranking | None
    """None when there is no past episode."""


def assess(view: View, question: Question, past: History, cases: Sequence[Case], *, critic: bool = True) -> Assessment:
    live, around, gathered = observe(view, question)
    cases = preselect(live, cases)
    blamed = (case.label.entity for case in cases if case.label and case.label.entity)
    live = replace(live, aliases=linked_ids(view, [*live.surroundings, *blamed]))
    suspected = suspects(rank_entities(view, question, live, around))
    if gathered and cases:
        cases = _revisit(view, live, past, cases)
    prime = suspected[0].entity if suspected else None
    ranking = rank_with_transfer(live, cases, prime, critic=critic) if cases else None
    return Assessment(live, around, gathered, suspected, ranking)


def recollect(view: View, past: History, case: Case, *, gather: bool) -> Fingerprint:
    """A past episode's signals: those that it was given, over those that the store held for the time it was open."""
    given = signals_of(view, [case.position])[case.position]
    if not gather:
        return fingerprint(given)
    episode = past.episode(case.position)
    then = view.shifted(at=micros_or(episode.recovered_at or episode.closed_at, view.at))
    numbers = entity_numbers(view, episode.about)
    around = survey(then, [numbers[entity] for entity in episode.about if entity in numbers], case.occurred_at)
    return fingerprint(merged(gather_signals(then, around), given))


def _revisit(view: View, live: Live, past: History, cases: Sequence[Case]) -> list[Case]:
    """The nearest cases, seen through the same samples and changes as the live incident. Each cause gets a turn."""
    candidates = retrieve(live, cases)
    turns = [candidates.labels[:row].count(label) for row, label in enumerate(candidates.labels)]
    nearest = [candidates.cases[row] for row in sorted(range(len(turns)), key=turns.__getitem__)[:MOST_REVISITED]]
    prints = ((case, recollect(view, past, case, gather=True)) for case in sorted(nearest, key=lambda c: c.position))
    return [replace(case, signals=found.entries.tobytes(), labels=found.labels) for case, found in prints]
