"""The entries for what has happened: episodes, change events and notes that have run out."""

from collections.abc import Iterable, Mapping

from watchkeep.briefs.entries import Candidate, Entry, Gathered, Section
from watchkeep.briefs.notes import note_entries
from watchkeep.briefs.queries import notes_ended
from watchkeep.briefs.traversal import Neighbourhood
from watchkeep.briefs.wording import Wording, remarks, sentence, show_day
from watchkeep.core.ids import position_of
from watchkeep.core.records import Record
from watchkeep.core.time import DAY, micros, show_time
from watchkeep.core.view import View
from watchkeep.episodes.models import Cause, Episode
from watchkeep.episodes.reading import load_episodes

_STILL_OPEN, _EXPLAINED = 1.5, 1.2
_FAILED_ATTEMPTS = 2
_CHANGE_HALF_LIFE = 2 * DAY


def episode_entries(view: View, wording: Wording, scores: Mapping[int, float], *, work: bool = False) -> list[Entry]:
    """An alert that has joined an incident is told as part of that. Only `work` takes what is still being done."""
    episodes = load_episodes(view, scores) if scores else {}
    told = {
        position: (episode, _numbers(view, episode.about))
        for position, episode in episodes.items()
        if not episode.incident and (work or episode.outcome or episode.kind != "action")
    }
    wording.learn_subjects(about for _, about in told.values())
    return [_episode(view, wording, position, *told[position], scores[position]) for position in told]


def gather_changes(view: View, around: Neighbourhood, wording: Wording, room: int, into: Gathered) -> None:
    if not around.places:
        return
    sql = "SELECT entity, time, position FROM events WHERE entity IN ? AND time > ? AND time <= ? AND position <= ?"
    scores = {
        position: around.weight([entity])
        * (0.4 + 0.9 * _CHANGE_HALF_LIFE / (_CHANGE_HALF_LIFE + max(0, view.now - time)))
        for entity, time, position in view.db.query(sql, list(around.places), around.since, view.at, view.position)
    }
    for entity, position in notes_ended(view, around.places, around.since):
        scores[position] = max(0.6 * around.weight([entity]), scores.get(position, 0.0))
    if not scores:
        return
    standings = view.standings(scores)
    ranked = sorted((p for p in scores if standings[p].live), key=lambda p: (scores[p], p), reverse=True)
    if view.restricted:
        ranked = [record.position for record in view.stream(ranked)]

    def render(chosen: Mapping[int, float]) -> list[Entry]:
        records = view.records(chosen).values()
        events = [record for record in records if "event" in record.parts]
        wording.learn_subjects(event.about for event in events)
        notes = note_entries(view, wording, {r.position: chosen[r.position] for r in records if r.kind == "note"})
        return notes + [_change(wording, e, chosen[e.position], standings[e.position].disputed) for e in events]

    into.unread["changes"] += len(ranked[room:])
    into.candidates += [Candidate(scores[position], "changes", "event", position, render) for position in ranked[:room]]


def _change(wording: Wording, event: Record, score: float, disputed: bool) -> Entry:
    lead, named = wording.subject(event.about)
    summary = f": {wording.excerpt(event.shown(), 0.5)}" if event.shown() else ""
    when = remarks(show_time(event.data["time"]), "disputed" if disputed else None)
    text = f"{lead}{event.json('event')['kind']}{summary}{when}"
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
