"""Episodes, track records and terms as text."""

from collections.abc import Iterator

from watchkeep.core.render import Aside, Block, Fields, render, row
from watchkeep.core.text import clip, plural
from watchkeep.core.time import SECOND, show_duration
from watchkeep.episodes.api import Account, Bounds, Swept, Term
from watchkeep.episodes.models import Episode, TrackRecord
from watchkeep.episodes.reading import Lag


@render.register
def written_episode(episode: Episode) -> Iterator[Block]:
    """Every write returns the episode, so this says how it stands and not what was just done."""
    account = _account(episode)
    if episode.outcome:
        yield f"{episode.id} is closed: {_outcome(episode)}."
    elif episode.attempts:
        yield f"{episode.id} has {plural(len(episode.attempts), 'attempt')}."
    else:
        yield f"{episode.id} is open." if any(account.values()) else f"Opened {episode.kind} {episode.id}."
    if any(account.values()):
        yield account
    if episode.outcome and episode.kind == "incident" and not episode.cause:
        yield f"Add its cause when you know it: `watchkeep episodes explain {episode.id} --cause ENTITY --fault NAME`."
    if episode.time_warning:
        yield Aside(episode.time_warning)


@render.register
def whole_episode(found: Account) -> Iterator[Block]:
    episode, signals = found.episode, sum(map(len, found.signals.values()))
    yield {
        episode.kind: episode.id,
        "summary": episode.summary,
        "about": episode.about,
        "severity": episode.severity,
        "occurred": episode.occurred_at,
        "warning": episode.time_warning,
        **{f"attempt {n}": f"{one.action} ({one.result})" for n, one in enumerate(episode.attempts, 1)},
        "outcome": _outcome(episode),
        "took": _duration(episode.seconds_to_close),
        **_account(episode),
        "payload": episode.payload,
        "signals": f"{signals:,}; --json shows them" if signals else None,
    }


@row(Episode, empty="No such episodes. Open one with `watchkeep episodes open SUMMARY`, or import post-mortems.")
def episode_row(episode: Episode) -> Fields:
    return {
        "id": episode.id,
        "occurred": episode.occurred_at,
        "kind": episode.kind,
        "outcome": _outcome(episode),
        "summary": clip(episode.summary, 80),
        "cause": episode.cause and clip(episode.cause.title, 50),
    }


@row(TrackRecord, empty="No closed episode tried that. Pass --fix to `watchkeep episodes close` to build a record.")
def track_record_row(record: TrackRecord) -> Fields:
    counts = {result: str(getattr(record, result)) for result in ("worked", "failed", "unknown")}
    return {"fix": clip(record.fix, 90), **counts, "median time": _duration(record.median_seconds)}


@row(Lag, empty="No episodes yet. Open one with `watchkeep episodes open SUMMARY`.")
def lag_row(lag: Lag) -> Fields:
    times = {"median": _duration(lag.median_seconds), "longest": _duration(lag.max_seconds)}
    return {"source": lag.source, "episodes": lag.episodes, **times, "implausible": lag.implausible or None}


@render.register
def swept_episodes(swept: Swept) -> Iterator[Block]:
    yield f"Closed {plural(len(swept.episodes), 'episode')} as unknown."


@render.register
def sweep_bounds(bounds: Bounds) -> Iterator[Block]:
    yield {kind: _duration(seconds) for kind, seconds in bounds.seconds.items()}


@render.register
def written_term(term: Term) -> Iterator[Block]:
    yield f"{term.name} is used by {plural(term.episodes, 'episode')}."


@row(Term, empty="No faults yet. Pass --fault to `watchkeep episodes close`.")
def term_row(term: Term) -> Fields:
    return {"name": term.name, "episodes": str(term.episodes)}


def _account(episode: Episode) -> Fields:
    return {
        "cause": episode.cause,
        "fix": episode.fix,
        "fixed by": episode.fixed_by,
        "told apart by": episode.discriminator,
        **{f"proposed {one.id}": [part for part in (one.cause, one.fix) if part] for one in episode.proposed},
        "part of": episode.incident,
        "members": episode.members,
        "superseded by": episode.superseded_by,
    }


def _duration(seconds: float | None) -> str | None:
    return None if seconds is None else show_duration(seconds * SECOND)


def _outcome(episode: Episode) -> str:
    outcome = "recovered" if episode.outcome == "unknown" and episode.recovered_at else episode.outcome or "open"
    marks = [episode.reason, episode.observed and "observed", episode.status == "disputed" and "disputed"]
    return ", ".join([outcome, *(mark for mark in marks if isinstance(mark, str))])
