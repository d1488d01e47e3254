"""`watchkeep episodes`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from watchkeep.cli.base import About, Limit, Reason, command
from watchkeep.cli.run import Run
from watchkeep.cli.signals import Signal, SignalFile, read_signals
from watchkeep.core.text import clip, plural
from watchkeep.core.time import SECOND, show_duration

if TYPE_CHECKING:
    from watchkeep.episodes.models import Cause, Episode


Kind = Literal["incident", "alert", "mission", "action"]
Outcome = Literal["succeeded", "failed", "abandoned", "superseded", "unknown"]
EpisodeId = Annotated[str, Argument(help="An episode's id.")]
OccurredAt = Annotated[str | None, Option(metavar="TIME", help="When it happened. [default: now]")]
CauseEntity = Annotated[str | None, Option("--cause", metavar="ENTITY", help="Where the trouble lay.")]
Fault = Annotated[str | None, Option(help="What kind it was, such as missing_index.")]
Fix = Annotated[str | None, Option(help="What was done about it.")]
Discriminator = Annotated[str | None, Option(help="What told it from its look-alikes.")]
FixedBy = Annotated[str | None, Option(help="Who fixed it.")]


@command(
    "open",
    does="write",
    example='episodes open "Checkout pool exhausted" --about checkout --signal db:orders/seq_scans=900',
)
def open_(
    run: Run,
    summary: Annotated[str, Argument(help="The symptom.")],
    about: About = None,
    kind: Annotated[Kind, Option()] = "incident",
    occurred_at: OccurredAt = None,
    severity: Annotated[str | None, Option(help="Such as sev2.")] = None,
    signal: Signal = None,
    signals: SignalFile = None,
    payload: Annotated[Path | None, Option(metavar="FILE", help="Raw output to keep with it for a while.")] = None,
) -> None:
    """Open an episode."""
    episode = run.memory.episodes.open(
        summary,
        about=about or (),
        kind=kind,
        occurred_at=occurred_at,
        severity=severity,
        signals=read_signals(signal, signals),
        payload=payload.read_bytes() if payload else None,
    )
    run.show(episode, f"Opened {episode.kind} {episode.id}.")
    if episode.time_warning:
        run.warn(episode.time_warning)


@command(does="change", example='episodes attempt r7k2m9qx "Restarted the pods" failed')
def attempt(
    run: Run,
    episode: EpisodeId,
    action: str,
    result: Annotated[Literal["worked", "failed", "unknown"], Argument()] = "unknown",
    detail: Annotated[str | None, Option(help="What happened.")] = None,
    occurred_at: OccurredAt = None,
) -> None:
    """Record something that was tried."""
    tried = run.memory.episodes.attempt(episode, action, result, detail=detail, occurred_at=occurred_at)
    run.show(tried, f"{tried.id} has {plural(len(tried.attempts), 'attempt')}.")


@command(
    does="change",
    example='episodes close r7k2m9qx succeeded --cause db:orders --fault missing_index --fix "Added the index"',
)
def close(
    run: Run,
    episode: EpisodeId,
    outcome: Annotated[Outcome, Argument()],
    cause: CauseEntity = None,
    fault: Fault = None,
    fix: Fix = None,
    discriminator: Discriminator = None,
    fixed_by: FixedBy = None,
    reason: Annotated[str | None, Option(help="Why it failed; see `episodes reasons list`.")] = None,
    superseded_by: Annotated[str | None, Option(help="The episode that took over.")] = None,
    occurred_at: OccurredAt = None,
) -> None:
    """Close an episode, with what you know of its cause and fix."""
    closed = run.memory.episodes.close(
        episode,
        outcome,
        cause=_cause(cause, fault),
        fix=fix,
        discriminator=discriminator,
        fixed_by=fixed_by,
        reason=reason,
        superseded_by=superseded_by,
        occurred_at=occurred_at,
    )
    later = "" if closed.cause else f" Add its cause when you know it: `watchkeep episodes explain {closed.id}`."
    run.show(closed, f"Closed {closed.id} as {closed.outcome}.{later if closed.kind == 'incident' else ''}")


@command(does="change", example="episodes recover r7k2m9qx")
def recover(run: Run, episode: EpisodeId, occurred_at: OccurredAt = None) -> None:
    """Record that the symptom has gone, though nobody knows why."""
    run.show(run.memory.episodes.recover(episode, occurred_at=occurred_at), f"{episode} has recovered.")


@command(does="change", example="episodes explain r7k2m9qx --cause db:orders --fault missing_index")
def explain(
    run: Run,
    episode: EpisodeId,
    cause: CauseEntity = None,
    fault: Fault = None,
    fix: Fix = None,
    discriminator: Discriminator = None,
    fixed_by: FixedBy = None,
) -> None:
    """Add a cause, fix or discriminator that an episode lacks."""
    explained = run.memory.episodes.explain(
        episode, cause=_cause(cause, fault), fix=fix, discriminator=discriminator, fixed_by=fixed_by
    )
    run.show(explained, lambda: _show(run, explained))


@command(does="change", example='episodes reclassify r7k2m9qx --fault leak --reason "the heap dump shows it"')
def reclassify(
    run: Run,
    episode: EpisodeId,
    reason: Annotated[str, Option(help="Why, for the record.")],
    cause: CauseEntity = None,
    fault: Fault = None,
    fix: Fix = None,
    discriminator: Discriminator = None,
) -> None:
    """Correct an episode's cause, fix or discriminator."""
    corrected = run.memory.episodes.reclassify(
        episode, reason=reason, cause=_cause(cause, fault), fix=fix, discriminator=discriminator
    )
    run.show(corrected, lambda: _show(run, corrected))


@command(does="change", example="episodes supersede r7k2m9qx --by r3d8w1hc")
def supersede(
    run: Run, episode: EpisodeId, by: Annotated[str, Option(help="The better account.")], reason: Reason = None
) -> None:
    """Stop a closed episode being a precedent, in favour of another."""
    run.show(run.memory.episodes.supersede(episode, by=by, reason=reason), f"{episode} is superseded by {by}.")


@command(does="change", example="episodes join r7k2m9qx r3d8w1hc r9t4b6ze")
def join(
    run: Run, incident: EpisodeId, members: Annotated[list[str], Argument(help="Alerts or post-mortems.")]
) -> None:
    """Make alerts or post-mortems part of an incident."""
    joined = run.memory.episodes.join(incident, members)
    run.show(joined, f"{joined.id} has {plural(len(joined.members), 'member')}.")


@command(does="read", example="episodes get r7k2m9qx")
def get(run: Run, episode: EpisodeId) -> None:
    """Show an episode."""
    account = run.memory.episodes.get(episode)
    count = sum(map(len, account.signals.values()))
    run.show(account, lambda: _show(run, account.episode, signals=count and f"{count:,}; --json shows them"))


@command(does="read", example="episodes find --about checkout --since 2026-01-01")
def find(
    run: Run,
    about: About = None,
    since: Annotated[str | None, Option(metavar="TIME")] = None,
    until: Annotated[str | None, Option(metavar="TIME")] = None,
    kind: Annotated[Kind | None, Option()] = None,
    outcome: Annotated[Literal["open", Outcome] | None, Option()] = None,
    newest_first: Annotated[bool, Option("--newest-first")] = False,
    limit: Limit = None,
) -> None:
    """List episodes in order of occurrence."""
    run.show_listing(
        run.memory.episodes.find(
            about=about or (),
            since=since,
            until=until,
            kind=kind,
            outcome=outcome,
            newest_first=newest_first,
            limit=limit,
        ),
        {
            "id": lambda episode: episode.id,
            "occurred": lambda episode: episode.occurred_at,
            "kind": lambda episode: episode.kind,
            "outcome": _outcome,
            "summary": lambda episode: clip(episode.summary, 80),
            "cause": lambda episode: episode.cause and clip(str(episode.cause), 50),
        },
        empty="No such episodes. Open one with `watchkeep episodes open SUMMARY`, or import post-mortems.",
    )


@command(does="read", example="episodes track-record restart --about checkout")
def track_record(
    run: Run,
    fix: Annotated[str | None, Argument(help="Only fixes that hold these words.")] = None,
    about: About = None,
    fault: Fault = None,
    limit: Limit = None,
) -> None:
    """Has this worked before?"""
    run.show_listing(
        run.memory.episodes.track_record(fix, about=about or (), fault=fault, limit=limit),
        {
            "fix": lambda record: clip(record.fix, 90),
            "worked": lambda record: str(record.worked),
            "failed": lambda record: str(record.failed),
            "unknown": lambda record: str(record.unknown),
            "median time": lambda record: _duration(record.median_seconds),
        },
        empty="No closed episode tried that. Pass --fix to `watchkeep episodes close` to build a record.",
    )


@command(does="read", example="episodes lag")
def lag(run: Run, limit: Limit = None) -> None:
    """Show how long after the event each source's episodes arrive."""
    run.show_listing(
        run.memory.episodes.lag(limit=limit),
        {
            "source": lambda lag: lag.source,
            "episodes": lambda lag: lag.episodes,
            "median": lambda lag: _duration(lag.median_seconds),
            "longest": lambda lag: _duration(lag.max_seconds),
            "implausible": lambda lag: lag.implausible or None,
        },
        empty="No episodes yet. Open one with `watchkeep episodes open SUMMARY`.",
    )


@command(does="change", example="episodes sweep")
def sweep(run: Run) -> None:
    """Close, as unknown, what has stayed open too long."""
    swept = run.memory.episodes.sweep()
    run.show(swept, f"Closed {plural(len(swept.episodes), 'episode')} as unknown.")


@command(does="change", example="episodes sweep-after mission 6h")
def sweep_after(
    run: Run, kind: Annotated[Kind, Argument()], bound: Annotated[str, Argument(help="Such as 30d.")]
) -> None:
    """Set how long an episode of one kind may stay open."""
    bounds = run.memory.episodes.sweep_after(kind, bound)
    run.show(bounds, lambda: run.fields({kind: _duration(seconds) for kind, seconds in bounds.seconds.items()}))


def _cause(entity: str | None, fault: str | None) -> "Cause | None":
    from watchkeep.episodes.models import Cause

    return Cause(entity=entity, fault=fault) if entity or fault else None


def _duration(seconds: float | None) -> str | None:
    return None if seconds is None else show_duration(seconds * SECOND)


def _outcome(episode: "Episode") -> str:
    outcome = "recovered" if episode.outcome == "unknown" and episode.recovered_at else episode.outcome or "open"
    marks = [episode.reason, episode.observed and "observed", episode.status == "disputed" and "disputed"]
    return ", ".join([outcome, *(mark for mark in marks if isinstance(mark, str))])


def _show(run: Run, episode: "Episode", **more: object) -> None:
    run.fields(
        {
            episode.kind: episode.id,
            "summary": episode.summary,
            "about": episode.about,
            "severity": episode.severity,
            "occurred": episode.occurred_at,
            "warning": episode.time_warning,
            **{f"attempt {n}": f"{a.action} ({a.result})" for n, a in enumerate(episode.attempts, 1)},
            "outcome": _outcome(episode),
            "took": _duration(episode.seconds_to_close),
            "cause": episode.cause,
            "fix": episode.fix,
            "fixed by": episode.fixed_by,
            "told apart by": episode.discriminator,
            **{f"proposed {f.id}": [part for part in (f.cause, f.fix) if part] for f in episode.proposed},
            "part of": episode.incident,
            "members": episode.members,
            "superseded by": episode.superseded_by,
            "payload": episode.payload,
            **{name: value or None for name, value in more.items()},
        }
    )
