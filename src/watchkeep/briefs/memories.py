"""The entries that come from memories: notes, write-backs, decisions, episodes and changes.

They are ranked in the indexes alone, by nearness, likeness to the task and age. Only the best are loaded and worded.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from watchkeep.briefs.conversations import Told, weigh_notes
from watchkeep.briefs.entries import DOUBTED, Candidate, Entry, Gathered, Section, Wording, remarks, sentence, show_day
from watchkeep.briefs.messages import Overtaken
from watchkeep.briefs.queries import notes_ended
from watchkeep.briefs.traversal import Neighbourhood
from watchkeep.core.ids import position_of
from watchkeep.core.records import Record
from watchkeep.core.text import fold
from watchkeep.core.time import DAY, micros, show_time
from watchkeep.core.view import View
from watchkeep.episodes.models import Cause, Episode
from watchkeep.episodes.queries import episode_kinds
from watchkeep.episodes.reading import as_corrected, load_episodes, pointers_to
from watchkeep.episodes.records import EpisodeRecord, FindingRecord
from watchkeep.feeds.queries import changes_to
from watchkeep.feeds.records import ChangeRecord
from watchkeep.graph.claims import Claim
from watchkeep.notes.reading import Appraised, appraise, claims_made, decider
from watchkeep.notes.records import NoteRecord, details_of, end_of, occurred_at
from watchkeep.notes.users import users_of
from watchkeep.recall.arrays import Mask, Numbers, Scores
from watchkeep.recall.catalogue import CONFIRMED, DISPUTED, OBSERVED
from watchkeep.recall.corpus import Filters, VisibleCorpus, tagged
from watchkeep.recall.queries import Kind
from watchkeep.recall.search import Found, search

OPEN_THREAD = "open-thread"
"""The tag of a note that says what is still to do."""

# For each kind, its usual section and what it is worth. A mission is known by its write-back.
_KINDS: dict[Kind, tuple[Section, float]] = {
    "note": ("notes", 1.0),
    "decision": ("decisions", 1.3),
    "episode": ("episodes", 1.0),
    "write-back": ("observations", 0.7),
}
_EPISODE_WORTH = {"incident": 1.0, "action": 0.6, "alert": 0.5}
_STATE_WORTH = np.zeros(4)
_STATE_WORTH[[CONFIRMED, OBSERVED, DISPUTED]] = 1.0, 0.55, 0.35
# A score is multiplied by each of these that applies.
_OLD, _OVERTAKEN, _DOUBTED = 0.85, 0.7, 0.6
_STILL_OPEN, _EXPLAINED = 1.5, 1.2
# The nearness of the agent's own open threads, whatever they are about.
_OWN_THREAD = 0.8
# A message's score if it were worth all, and what is left of a note's once a later one has overtaken it.
_MESSAGE, _OUTDATED = 1.3, 0.6
_CHANGE_HALF_LIFE = 2 * DAY
_HITS = 12
_WEAKEST_HIT = 0.3
_LATEST_FINDINGS = 20
_FAILED_ATTEMPTS = 2
_PAGE = 40


class _Marking(NamedTuple):
    """What a memory's standing and marks do to its entry."""

    section: Section | None = None
    """Set when it does not belong with the confirmed ones of its kind."""
    share: float = 1.0
    """Of its worth."""
    warnings: tuple[str | None, ...] = ()
    entities: tuple[int, ...] = ()
    quoted: tuple[int, ...] = ()
    """With `entities`, what the warnings name and copy from."""


# Ranking


def gather_memories(
    view: View,
    around: Neighbourhood,
    wording: Wording,
    task: str,
    agent: str,
    room: int,
    into: Gathered,
) -> None:
    """The best `room` of each kind become candidates."""
    hits = _hits(view, around, task, room)
    near, matched = _nearness(view, around), {hit.appraised.record.position: hit.score / hits[0].score for hit in hits}
    corpus = VisibleCorpus(view, among={*near, *matched, *tagged(view, OPEN_THREAD, agent)})
    positions, states, age = corpus.positions, corpus.states, np.maximum(view.now - corpus.times, 0)
    nearness, matches = (np.array([of.get(position, 0.0) for position in positions.tolist()]) for of in (near, matched))
    if (threads := corpus.labelled("tag", [OPEN_THREAD])).any():
        own = corpus.passing(Filters(authors=[agent]))[threads]
        # An open thread is always observed, and is not to lose by that.
        nearness[threads] = np.maximum(1.3 * nearness[threads], _OWN_THREAD * own) / _STATE_WORTH[OBSERVED]
    # A memory scores for being near, a little less as it ages, and for matching the task's words.
    half_life = max(view.now - around.since, 90 * DAY)
    scores = (nearness * (0.6 + 0.3 * half_life / (half_life + age)) + 0.5 * matches) * _STATE_WORTH[states]
    # What is another user's takes no place, and is not counted as left out.
    personal = view.cores(positions[corpus.personal_to_others(around.anchors)].tolist())
    barred = [p for p, one in personal.items() if around.boundary and around.boundary.is_personal(one, around.places)]
    shown = ~np.isin(positions, barred)
    # Each memory's place in `sections`, below.
    where = np.where(states == DISPUTED, 2, np.where(threads, 3, states == OBSERVED))
    told: dict[int, Told] = {}
    if around.of_business:
        plain = corpus.passing(Filters(kinds=["note"])) & ~threads & (states != DISPUTED) & (nearness > 0)
        told = weigh_notes(view, around, corpus, plain, matched)
        fresh = 0.85 + 0.15 * half_life / (half_life + age)
        _rescore(scores, positions, plain, told, fresh * np.sqrt(nearness) + 0.2 * matches * bool(around.asked))
    notes = partial(note_entries, view, wording, at_hand=[hit.appraised for hit in hits], told=told)
    others = {"decision": partial(decision_entries, view, wording), "episode": partial(episode_entries, view, wording)}
    for kind, (usual, worth) in _KINDS.items():
        places = (corpus.passing(Filters(kinds=[kind])) & shown).nonzero()[0]
        if not len(places):
            continue
        if kind == EpisodeRecord.kind:
            scores[places] *= _episode_worth(view, positions[places].tolist())
        ranked = places[scores[places].argsort(kind="stable")[::-1]]
        sections: list[Section] = [usual, "observations", "conflicts", "work"]
        best, load = ranked[: min(room, np.count_nonzero(scores[ranked]))], others.get(kind, notes)
        into.candidates += [
            Candidate(worth * score, sections[section], _sort(kind, position, told), position, load)
            for score, section, position in zip(
                scores[best].tolist(), where[best].tolist(), positions[best].tolist(), strict=True
            )
        ]
        for section, count in enumerate(np.bincount(where[ranked[len(best) :]]).tolist()):
            into.unread[sections[section]] += count


def _rescore(scores: Scores, positions: Numbers, notes: Mask, told: Mapping[int, Told], closeness: Scores) -> None:
    """A message scores by what it tells. A note was written to be kept, so what it tells only shifts its score."""
    places = dict(zip(positions[notes].tolist(), notes.nonzero()[0].tolist(), strict=True))
    for position, place in places.items():
        if not (one := told.get(position)) or not one.worth:
            scores[place] = 0
        elif one.text:
            scores[place] = _MESSAGE * one.worth * closeness[place]
        else:
            scores[place] *= 0.75 + 0.75 * one.worth
    for position, one in told.items():
        if one.overtaken and one.overtaken.sure and not one.overtaken.in_part:
            own = places[position]
            later = scores[places.get(one.overtaken.by.position, own) if one.overtaken.by else own]
            scores[own] = _OUTDATED * min(scores[own], later or scores[own])


def _sort(kind: str, position: int, told: Mapping[int, Told]) -> str:
    """Messages were weighed against each other already, so each is of its own sort."""
    return f"message {position}" if position in told and told[position].text else kind


def _nearness(view: View, around: Neighbourhood) -> dict[int, float]:
    """By position, for the memories that point into the neighbourhood or were caused there. Some may be hidden."""
    # What is known of a user is personal, so reaching one brings nothing.
    passed = users_of(view, [entity for entity, place in around.places.items() if place.hops])
    tiers = {
        entity: max(round(place.weight, 1), 0.05) for entity, place in around.places.items() if entity not in passed
    }
    nearness = _caused(view, around)
    for position, entity in pointers_to(view, tiers, _KINDS) if tiers else ():
        nearness[position] = max(tiers[entity], nearness.get(position, 0))
    return nearness


def _hits(view: View, around: Neighbourhood, task: str, room: int) -> list[Found]:
    """The best matches for the task in the neighbourhood, and among memories about nothing in particular."""
    filters = Filters(about=around.places, general=True, users=around.anchors)
    hits = search(view, task, filters, _HITS if around.anchors else room)
    return [hit for hit in hits if hit.score / hits[0].score >= _WEAKEST_HIT]


def _episode_worth(view: View, positions: list[int]) -> list[float]:
    kinds = episode_kinds(view.db, positions)
    return [_EPISODE_WORTH[kinds[position]] for position in positions]


def _caused(view: View, around: Neighbourhood) -> dict[int, float]:
    """Episodes that showed elsewhere, but whose cause lay in the neighbourhood."""
    positions = view.about(around.places, [FindingRecord.kind])[::-1] if around.places else []
    found: dict[int, float] = {}
    for start in range(0, len(positions), _PAGE):
        standings = view.standings(positions[start : start + _PAGE])
        for finding in view.load(FindingRecord, (p for p, standing in standings.items() if standing.live)).values():
            found.setdefault(finding.episode, 0.8 * around.weight(finding.about))
            if len(found) == _LATEST_FINDINGS:
                return found
    return found


def gather_changes(view: View, around: Neighbourhood, wording: Wording, room: int, into: Gathered) -> None:
    """Change events in the neighbourhood, and its notes that have run out."""
    if not around.places:
        return
    events = changes_to(view.db, around.places, after=around.since, until=view.at, through=view.position)
    scores = {
        position: around.weight([entity])
        * (0.4 + 0.9 * _CHANGE_HALF_LIFE / (_CHANGE_HALF_LIFE + max(0, view.now - time)))
        for entity, time, position in events
    }
    for entity, position in notes_ended(view, around.places, around.since):
        scores[position] = max(0.6 * around.weight([entity]), scores.get(position, 0.0))
    if not scores:
        return
    standings = view.standings(scores)
    ranked = sorted((p for p in scores if standings[p].live), key=lambda p: (scores[p], p), reverse=True)
    if view.restricted:
        ranked = [record.position for record in view.stream(ranked)]

    def load(chosen: Mapping[int, float]) -> list[Entry]:
        records = view.records(chosen).values()
        events = [record for record in records if isinstance(record, ChangeRecord) and record.event]
        wording.learn_subjects(event.about for event in events)
        notes = note_entries(
            view, wording, {r.position: chosen[r.position] for r in records if isinstance(r, NoteRecord)}
        )
        return notes + [_change(wording, e, chosen[e.position], standings[e.position].disputed) for e in events]

    into.unread["changes"] += len(ranked[room:])
    into.candidates += [Candidate(scores[position], "changes", "event", position, load) for position in ranked[:room]]


# Wording


def note_entries(
    view: View,
    wording: Wording,
    scores: Mapping[int, float],
    section: Section | None = None,
    at_hand: Iterable[Appraised] = (),
    told: Mapping[int, Told] = {},
) -> list[Entry]:
    """`section` overrides the one that each would have by its status and tags. Those `at_hand` are not loaded again."""
    entries = []
    memories = _load(view, wording, scores, at_hand)
    own = wording.around.own_parts(memory.record for memory in memories)
    for memory in memories:
        record, how = memory.record, told.get(memory.record.position, Told())
        if not (text := how.text or own.get(record.position, record.shown())):
            continue
        mark = _marking(view, wording, memory._replace(marks=memory.marks._replace(old=None)) if how.text else memory)
        details = details_of(record)
        end = end_of(record)
        ended = end is not None and end <= view.now
        said = remarks(
            wording.said_by(record),
            f"latest of {len(how.alike) + 1:,} alike" if how.alike else None,
            "turned down in review" if how.turned_down else None,
            how.overtaken and _outdated(record, how.overtaken),
            *(f"{wording.name(one.entity)} has since left{', unconfirmed' * bool(one.report)}" for one in how.leavers),
            None if end is None else f"{'ended' if ended else 'until'} {show_day(end)}",
            record.describe(view),
            *mark.warnings,
        )
        lead, named = wording.subject(record.about)
        entities, asked = (*named, *mark.entities, *(one.entity for one in how.leavers)), ""
        lead = "" if _is_the_speakers(wording, record, named) else lead
        if how.question:
            question, words = how.question
            asked = (
                f"{question.details['speaker']}{remarks(wording.privacy(question))}: “{wording.excerpt(words, 0.1)}” — "
            )
        is_work = OPEN_THREAD in details.get("tags", ()) and not ended and not memory.standing.disputed
        entries.append(
            Entry(
                section or ("work" if is_work else mark.section or ("changes" if ended else "notes")),
                mark.share * scores[record.position],
                lead + asked + wording.excerpt(text) + said,
                (record.position,),
                entities,
                (*mark.quoted, *how.sources),
                _sort(record.kind, record.position, told),
                meaning=(" ".join(fold(asked + text).split()), entities[:1], ended),
                loaded=record,
                context=(how.question[0].position,) if how.question else (),
            )
        )
    return entries


def _is_the_speakers(wording: Wording, message: Record, subject: tuple[int, ...]) -> bool:
    """Whether the subject of a message is only the person who spoke, whom its line names anyway."""
    return any(wording.called(entity) == details_of(message).get("speaker") for entity in subject)


def _outdated(note: Record, overtaken: Overtaken) -> str:
    if not (later := overtaken.by):
        return "earlier statement, since superseded"
    # An observation cannot put an end to what is confirmed.
    fate = "contradicted, unconfirmed," if note.confirmed and not later.confirmed else "superseded"
    fate = "perhaps " * (not overtaken.sure) + "partly " * overtaken.in_part + fate
    return f"earlier statement, {fate} on {show_day(occurred_at(later))}"


def decision_entries(view: View, wording: Wording, scores: Mapping[int, float]) -> list[Entry]:
    made = claims_made(view, scores)
    entries = []
    for memory in _load(view, wording, scores):
        record, claims, mark = memory.record, made[memory.record.position], _marking(view, wording, memory)
        text = " ".join(map(sentence, filter(None, (*_clauses(view, wording, record), _fate(view, claims)))))
        lead, named = wording.subject(record.about)
        entries.append(
            Entry(
                mark.section or "decisions",
                mark.share * scores[record.position],
                lead + text + remarks(show_day(occurred_at(record)), *mark.warnings),
                (record.position,),
                named + mark.entities + record.needs,
                mark.quoted + tuple(claim.position for claim in claims),
                record.kind,
            )
        )
    return entries


def _load(
    view: View, wording: Wording, positions: Collection[int], at_hand: Iterable[Appraised] = ()
) -> list[Appraised]:
    found = {memory.record.position: memory for memory in at_hand}
    if missing := [position for position in positions if position not in found]:
        found |= {memory.record.position: memory for memory in appraise(view, view.records(missing).values())}
    memories = [m for m in map(found.get, positions) if m and m.standing.live and "text" in m.record.parts]
    admitted = {record.position for record in wording.around.admitted(memory.record for memory in memories)}
    memories = [memory for memory in memories if memory.record.position in admitted]
    wording.learn_subjects([memory.record.about for memory in memories])
    return memories


def _marking(view: View, wording: Wording, memory: Appraised) -> _Marking:
    record, standing, marks = memory.record, memory.standing, memory.marks
    status = standing.status(record.confirmed)
    if status == "confirmed" and not any(marks):
        return _Marking()
    dispute, quoted = wording.dispute(standing)
    # Whoever ran an import is not the source of its messages, and their heading says that they are unconfirmed.
    is_quoted = record.origin and "speaker" in details_of(record) and status == "observed"
    warnings = (
        None
        if standing.trusted(record.confirmed) or is_quoted
        else f"unconfirmed, from {view.names.text(record.author)}",
        dispute,
        f"stale: {', '.join(marks.stale[:2])}" if marks.stale else None,
        DOUBTED if marks.doubts else None,
    )
    return _Marking(
        None if status == "confirmed" else "conflicts" if status == "disputed" else "observations",
        _OLD ** bool(marks.old) * _OVERTAKEN ** bool(marks.overtaken) * _DOUBTED ** bool(marks.doubts),
        warnings,
        tuple(sorted(view.linked(record.about))) if marks.overtaken else (),
        quoted,
    )


def _clauses(view: View, wording: Wording, decision: Record) -> list[str | None]:
    approver, why, rule = (decision.shown(part) for part in ("approved_by", "why", "exception_to"))
    approval = f", approved by {wording.person(approver, decision.needs)}" if approver else ""
    return [
        wording.excerpt(decision.shown(), 0.6),
        f"Exception to: {wording.excerpt(rule, 0.3)}" if rule else None,
        f"Decided by {wording.person(decider(view, decision), decision.needs)}{approval}",
        f"Why: {wording.excerpt(why, 0.6)}" if why else None,
    ]


def _fate(view: View, claims: Sequence[Claim]) -> str | None:
    """Whether what a decision put in place still stands."""
    ends = [claim.end for claim in claims if claim.end is not None]
    if not claims or len(ends) < len(claims):
        return None
    return f"{'It expired on' if max(ends) <= view.at else 'It holds until'} {show_day(max(ends))}"


def episode_entries(view: View, wording: Wording, scores: Mapping[int, float], *, work: bool = False) -> list[Entry]:
    """Alerts that have joined an incident are left out. So are unfinished actions, unless this is a list of `work`."""
    openings = as_corrected(view, view.cores(scores).values())
    admitted = [record.position for record in wording.around.admitted(openings)]
    episodes = load_episodes(view, admitted) if admitted else {}
    told = {
        position: (episode, _numbers(view, episode.about))
        for position, episode in episodes.items()
        if not episode.incident and (work or episode.outcome or episode.kind != "action")
    }
    wording.learn_subjects(about for _, about in told.values())
    return [_episode(view, wording, position, *told[position], scores[position]) for position in told]


def _change(wording: Wording, event: ChangeRecord, score: float, disputed: bool) -> Entry:
    lead, named = wording.subject(event.about)
    summary = f": {wording.excerpt(event.shown(), 0.5)}" if event.shown() else ""
    when = remarks(show_time(event.time), "disputed" if disputed else None)
    text = f"{lead}{event.event['kind']}{summary}{when}"
    return Entry("changes", score, text, (event.position,), named + event.needs, sort="event")


def _episode(
    view: View, wording: Wording, position: int, episode: Episode, about: tuple[int, ...], score: float
) -> Entry:
    lead, named = wording.subject(about)
    failures = [attempt for attempt in episode.attempts if attempt.result == "failed"][-_FAILED_ATTEMPTS:]
    fix = {"succeeded": "Fix", "failed": "Did not work"}.get(episode.outcome or "", "Fix, not known to work")
    clauses = (
        wording.excerpt(episode.summary, 0.4),
        f"Cause: {_cause(wording, episode.cause)}" if episode.cause else None,
        episode.fix and f"{fix}: {wording.excerpt(episode.fix, 0.4)}",
        episode.discriminator and f"Told apart by: {wording.excerpt(episode.discriminator, 0.3)}",
        *(f"Did not work: {wording.excerpt(attempt.action, 0.2)}" for attempt in failures),
    )
    when = show_day(micros(episode.occurred_at)) if episode.outcome else f"open since {show_time(episode.occurred_at)}"
    said = remarks(
        " ".join(filter(None, (episode.severity, episode.kind))),
        when,
        "recovered, cause unknown" if episode.recovered_at and not episode.cause else episode.outcome,
        "disputed" if episode.status == "disputed" else None,
        "unconfirmed" if episode.observed or episode.status == "observed" else None,
    )
    sources = (*episode.findings, *(attempt.id for attempt in failures))
    return Entry(
        _section(episode),
        score * _STILL_OPEN ** (episode.outcome is None) * _EXPLAINED ** bool(episode.fix),
        lead + " ".join(map(sentence, filter(None, clauses))) + said,
        cited=(position,),
        entities=named + _numbers(view, [episode.cause.entity] if episode.cause and episode.cause.entity else []),
        quoted=tuple(filter(None, map(position_of, sources))),
        sort=episode.kind,
    )


def _section(episode: Episode) -> Section:
    if episode.status == "disputed":
        return "conflicts"
    if episode.outcome is None:
        return "notices"
    return "observations" if episode.status == "observed" else "episodes"


def _cause(wording: Wording, cause: Cause) -> str:
    label = " on ".join(filter(None, (cause.fault, cause.entity)))
    return ", ".join(filter(None, (label, wording.excerpt(cause.description or "", 0.4))))


def _numbers(view: View, ids: Iterable[str]) -> tuple[int, ...]:
    return tuple(filter(None, (view.names.number("entity", entity_id) for entity_id in ids)))
