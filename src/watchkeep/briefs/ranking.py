"""Ranking notes, decisions and episodes by nearness, likeness to the task and age, in the index alone."""

from functools import partial

import numpy as np

from watchkeep.briefs.entries import Candidate, Gathered, Section
from watchkeep.briefs.history import episode_entries
from watchkeep.briefs.notes import OPEN_THREAD, decision_entries, note_entries
from watchkeep.briefs.traversal import Neighbourhood
from watchkeep.briefs.wording import Wording
from watchkeep.core.time import DAY
from watchkeep.core.view import View
from watchkeep.recall.catalogue import CONFIRMED, DISPUTED, OBSERVED
from watchkeep.recall.corpus import Filters, VisibleCorpus, tagged
from watchkeep.recall.search import Found, search

_KINDS: dict[str, tuple[Section, float]] = {
    "note": ("notes", 1.0),
    "decision": ("decisions", 1.3),
    "episode": ("episodes", 1.0),
    "write-back": ("observations", 0.7),
}
# Missions are not in the search index: they speak through their write-backs.
_EPISODE_WORTH = {"incident": 1.0, "action": 0.6, "alert": 0.5}
_STATE_WORTH = np.zeros(4)
_STATE_WORTH[[CONFIRMED, OBSERVED, DISPUTED]] = 1.0, 0.55, 0.35
_HITS = 12
_WEAKEST_HIT = 0.3
_OWN_THREAD = 0.8
_LATEST_FINDINGS = 20
_PAGE = 40


def gather_memories(
    view: View, around: Neighbourhood, wording: Wording, task: str, agent: str, room: int, into: Gathered
) -> None:
    """The best `room` of each kind become candidates."""
    hits = _hits(view, around, task, room)
    near, matched = _nearness(view, around), {hit.appraised.record.position: hit.score / hits[0].score for hit in hits}
    corpus = VisibleCorpus(view, among={*near, *matched, *tagged(view, OPEN_THREAD, agent)})
    positions, states, age = corpus.positions, corpus.states, np.maximum(view.now - corpus.times, 0)
    nearness, matches = (np.array([of.get(position, 0.0) for position in positions.tolist()]) for of in (near, matched))
    if (threads := corpus.labelled("tag", [OPEN_THREAD])).any():
        own = corpus.passing(Filters(authors=[agent]))[threads]
        nearness[threads] = np.maximum(1.3 * nearness[threads], _OWN_THREAD * own) / _STATE_WORTH[OBSERVED]
    half_life = max(view.now - around.since, 90 * DAY)
    scores = (nearness * (0.6 + 0.3 * half_life / (half_life + age)) + 0.5 * matches) * _STATE_WORTH[states]
    where = np.where(states == DISPUTED, 2, np.where(threads, 3, states == OBSERVED))
    notes = partial(note_entries, view, wording, at_hand=[hit.appraised for hit in hits])
    others = {"decision": partial(decision_entries, view, wording), "episode": partial(episode_entries, view, wording)}
    left = len(corpus)
    for kind, (usual, worth) in _KINDS.items():
        if not left:
            break
        places = corpus.passing(Filters(kinds=[kind])).nonzero()[0]
        left -= len(places)
        if kind == "episode":
            scores[places] *= _episode_worth(view, positions[places].tolist())
        ranked = places[scores[places].argsort(kind="stable")[::-1]]
        sections: list[Section] = [usual, "observations", "conflicts", "work"]
        best, render = ranked[:room], others.get(kind, notes)
        into.candidates += [
            Candidate(worth * score, sections[section], kind, position, render)
            for score, section, position in zip(
                scores[best].tolist(), where[best].tolist(), positions[best].tolist(), strict=True
            )
        ]
        for section, count in enumerate(np.bincount(where[ranked[room:]]).tolist()):
            into.unread[sections[section]] += count


def _nearness(view: View, around: Neighbourhood) -> dict[int, float]:
    """By position, for the memories that point into the neighbourhood or were caused there. Some may be hidden."""
    tiers = {entity: max(round(place.weight, 1), 0.05) for entity, place in around.places.items()}
    nearness = _caused(view, around)
    for position, entity in view.pointers_to(tiers, _KINDS) if tiers else ():
        nearness[position] = max(tiers[entity], nearness.get(position, 0))
    return nearness


def _hits(view: View, around: Neighbourhood, task: str, room: int) -> list[Found]:
    """The best matches for the task in the neighbourhood, and among memories about nothing in particular."""
    hits = search(view, task, Filters(about=around.places, general=True), _HITS if around.anchors else room)
    return [hit for hit in hits if hit.score / hits[0].score >= _WEAKEST_HIT]


def _episode_worth(view: View, positions: list[int]) -> list[float]:
    kinds: dict[int, str] = dict(view.db.query("SELECT position, kind FROM episodes WHERE position IN ?", positions))
    return [_EPISODE_WORTH[kinds[position]] for position in positions]


def _caused(view: View, around: Neighbourhood) -> dict[int, float]:
    """Episodes that showed elsewhere, but whose cause lay in the neighbourhood."""
    positions = view.about(around.places, ["finding"])[::-1] if around.places else []
    found: dict[int, float] = {}
    for start in range(0, len(positions), _PAGE):
        standings = view.standings(positions[start : start + _PAGE])
        for finding in view.records(position for position, standing in standings.items() if standing.live).values():
            found.setdefault(finding.data["episode"], 0.8 * around.weight(finding.about))
            if len(found) == _LATEST_FINDINGS:
                return found
    return found
