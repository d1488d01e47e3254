"""`memory.episodes`, with its vocabularies `faults` and `reasons`."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, Literal

from watchkeep.core import limits
from watchkeep.core.errors import Conflict, InvalidInput, NotFound, WatchkeepError
from watchkeep.core.inputs import Duration, Name, Names, Payload, Text, When, listed, parse_duration
from watchkeep.core.operations import Blocking, Calls, CallStyle, Group, listing, read, write
from watchkeep.core.principals import ADMINS, OPERATORS
from watchkeep.core.results import Answer, Written
from watchkeep.core.text import clip
from watchkeep.core.time import SECOND, micros_or, optional_micros
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.episodes import writing
from watchkeep.episodes.models import Cause, Episode, TrackRecord, fix_key, track_records
from watchkeep.episodes.reading import Lag, find_episodes, ingestion_lag, load_episode, signals_of
from watchkeep.episodes.records import AttemptRecord, EpisodeRecord, Kind, Outcome, Result, spelling_key
from watchkeep.episodes.signals import Signals, number_signals
from watchkeep.episodes.vocabulary import FAULTS, REASONS, reasons
from watchkeep.episodes.writing import (
    Explanation,
    close_episode,
    explain_episode,
    join_incident,
    open_episode,
    reclassify_episode,
    record_attempt,
    record_recovery,
)
from watchkeep.graph.entities import mention_all, resolve_all


class Account(Answer):
    episode: Episode
    signals: dict[str, dict[str, Any]]
    """A number that is not finite shows as null."""


class Swept(Written):
    episodes: list[str]


class Bounds(Written):
    seconds: dict[Kind, float]


@write(
    command='episodes open "Checkout pool exhausted" --about checkout --signal db:orders/seq_scans=900',
    creates_store=True,
)
def open_(
    tx: Writer,
    summary: Text,
    *,
    about: Names = (),
    kind: Kind = "incident",
    occurred_at: When | None = None,
    severity: Name | None = None,
    signals: Signals | None = None,
    payload: Payload | None = None,
    reuse: bool = False,
) -> Episode:
    """Open an episode.

    Args:
        summary: The symptom.
        payload: Raw output. It is kept for a while, never indexed, and fetched only on purpose.
        reuse: If one with this summary and these entities is open, return that and write nothing.
    """
    entities = mention_all(tx, about)
    if reuse and (same := writing.same_open_episode(tx, kind, tx.mask(summary), entities or _signalled(tx, signals))):
        return load_episode(tx, same)
    opening = open_episode(
        tx,
        summary,
        entities,
        kind=kind,
        occurred_at=optional_micros(occurred_at),
        severity=severity,
        signals=signals,
        payload=payload,
    )
    return load_episode(tx, opening)


def _signalled(tx: Writer, signals: Signals | None) -> list[int]:
    return [entity for entity in number_signals(tx, signals or {}) if isinstance(entity, int)]


@write(command='episodes attempt r7k2m9qx "Restarted the pods" failed')
def attempt(
    tx: Writer,
    episode: Name,
    action: Text,
    result: Result = "unknown",
    *,
    detail: Text | None = None,
    occurred_at: When | None = None,
) -> Episode:
    """Record something that was tried, and how it went.

    Args:
        detail: What happened.
    """
    opening = tx.get(EpisodeRecord, episode)
    record_attempt(tx, opening, action, result, detail=detail, occurred_at=optional_micros(occurred_at))
    return load_episode(tx, opening)


@write(command='episodes close r7k2m9qx succeeded --cause db:orders --fault missing_index --fix "Added the index"')
def close(
    tx: Writer,
    episode: Name,
    outcome: Outcome,
    *,
    cause: Cause | None = None,
    fix: Text | None = None,
    discriminator: Text | None = None,
    fixed_by: Name | None = None,
    reason: Name | None = None,
    superseded_by: Name | None = None,
    occurred_at: When | None = None,
) -> Episode:
    """Close an episode, with what you know of its cause and fix.

    Args:
        discriminator: What told it from its look-alikes.
        reason: Why it failed, as a term from `episodes reasons list`.
        superseded_by: The episode that took over.
    """
    opening = tx.get(EpisodeRecord, episode)
    if fix and not fixed_by and not load_episode(tx, opening).fix:
        fixed_by = tx.reader.name
    close_episode(
        tx,
        opening,
        outcome,
        Explanation(cause, fix, discriminator, fixed_by),
        reason=reason,
        superseded_by=tx.get(EpisodeRecord, superseded_by) if superseded_by else None,
        occurred_at=optional_micros(occurred_at),
    )
    return load_episode(tx, opening)


@write(command="episodes recover r7k2m9qx")
def recover(tx: Writer, episode: Name, *, occurred_at: When | None = None) -> Episode:
    """Record that the symptom has gone. That closes the episode as `unknown`, never as a fix that worked."""
    opening = tx.get(EpisodeRecord, episode)
    record_recovery(tx, opening, micros_or(occurred_at, tx.now))
    return load_episode(tx, opening)


@write(command="episodes explain r7k2m9qx --cause db:orders --fault missing_index")
def explain(
    tx: Writer,
    episode: Name,
    *,
    cause: Cause | None = None,
    fix: Text | None = None,
    discriminator: Text | None = None,
    fixed_by: Name | None = None,
) -> Episode:
    """Add a cause, fix or discriminator that an episode lacks, however long after it closed."""
    opening = tx.get(EpisodeRecord, episode)
    explain_episode(tx, opening, _not_empty(Explanation(cause, fix, discriminator, fixed_by)))
    return load_episode(tx, opening)


@write(OPERATORS, command='episodes reclassify r7k2m9qx --fault leak --reason "the heap dump shows it"')
def reclassify(
    tx: Writer,
    episode: Name,
    *,
    reason: Text,
    cause: Cause | None = None,
    fix: Text | None = None,
    discriminator: Text | None = None,
    about: Names = (),
    attempts: dict[Name, Result] | None = None,
    seen: int | None = None,
) -> Episode:
    """Correct an episode's cause, fix, discriminator, entities or attempts. `known_at` still shows the original.

    Args:
        about: All the entities that it is about. A reader who may not see one of them gets the earlier ones.
        attempts: An attempt's id, and the result that it really had.
        seen: The log position at which you read it. A correction since then is a Conflict.
    """
    opening, explanation = tx.get(EpisodeRecord, episode), Explanation(cause, fix, discriminator)
    if seen is not None:
        writing.require_uncorrected(tx, opening, seen)
    if about and (moved := writing.correct_subjects(tx, opening, mention_all(tx, about), reason)):
        # The reason may speak of the new entities, so it stays in the record that is hidden and erased with them.
        reason = "corrected together with its entities" if set(moved.about) - set(opening.about) else reason
    if explanation != Explanation() or not (about or attempts):
        reclassify_episode(tx, opening, _not_empty(explanation), reason)
    for attempt_id, result in (attempts or {}).items():
        writing.correct_attempt(tx, opening, tx.get(AttemptRecord, attempt_id), result, reason)
    return load_episode(tx, opening)


@write(OPERATORS, command="episodes supersede r7k2m9qx --by r3d8w1hc")
def supersede(tx: Writer, episode: Name, *, by: Name, reason: Text | None = None) -> Episode:
    """Say that a later episode is the better account of a closed one, which then stops being a precedent.

    Args:
        by: The later episode.
    """
    opening, successor = tx.get(EpisodeRecord, episode), tx.get(EpisodeRecord, by)
    if opening.position == successor.position or not tx.standing(successor).live:
        raise InvalidInput(f"{episode} cannot be superseded by itself, or by an episode that no longer stands")
    tx.stamping(source="feedback").annotate(opening, "replaced", reason, successor=successor.position)
    return load_episode(tx, opening)


@write(command="episodes join r7k2m9qx r3d8w1hc r9t4b6ze")
def join(tx: Writer, incident: Name, members: Names) -> Episode:
    """Make alerts or post-mortems part of an incident. It gains their signals and findings, and counts once."""
    opening = tx.get(EpisodeRecord, incident)
    for member in listed(members):
        join_incident(tx, opening, tx.get(EpisodeRecord, member))
    return load_episode(tx, opening)


@read(command="episodes get r7k2m9qx")
def get(view: View, episode: Name) -> Account:
    """One episode, with its signals."""
    opening = view.get(EpisodeRecord, episode)
    found = load_episode(view, opening)
    return Account(episode=found, signals=_finite(signals_of(view, [opening.position])[opening.position]))


@listing(command="episodes find --about checkout --since 2026-01-01")
def find(
    view: View,
    *,
    about: Names = (),
    since: When | None = None,
    until: When | None = None,
    kind: Kind | None = None,
    outcome: Outcome | Literal["open"] | None = None,
    newest_first: bool = False,
) -> Iterable[Episode]:
    """Episodes in order of occurrence, from `since` and before `until`."""
    found = find_episodes(
        view,
        about=resolve_all(view, about),
        since=optional_micros(since),
        until=optional_micros(until),
        kinds=[kind] if kind else (),
        newest_first=newest_first,
    )
    return (episode for episode in found if outcome in (None, episode.outcome or "open"))


@listing(command="episodes track-record restart --about checkout")
def track_record(
    view: View, fix: Text | None = None, *, about: Names = (), fault: Name | None = None
) -> Iterable[TrackRecord]:
    """How each fix has gone in closed episodes. `fix` keeps those whose wording holds this text.

    Missions are left out, as their attempts are tool calls.
    """
    episodes = find_episodes(view, about=resolve_all(view, about), kinds=("incident", "alert", "action"))
    if fault:
        wanted = spelling_key(FAULTS.renames(view).get(fault, fault))
        episodes = (e for e in episodes if e.cause and spelling_key(e.cause.fault or "") == wanted)
    return [record for record in track_records(episodes) if fix_key(fix or "") in fix_key(record.fix)]


@listing(command="episodes lag")
def lag(view: View) -> Iterable[Lag]:
    """How long after the event each source's episodes arrive."""
    return ingestion_lag(view)


@write(OPERATORS, command="episodes sweep")
def sweep(tx: Writer) -> Swept:
    """Close, as `unknown`, each episode that has stayed open past the bound for its kind."""
    return Swept(episodes=writing.sweep(tx))


@write(ADMINS, command="episodes sweep-after mission 6h")
def sweep_after(tx: Writer, kind: Kind, bound: Duration) -> Bounds:
    """Set how long an episode of one kind may stay open."""
    writing.BOUNDS.put(tx, writing.Bound(seconds=parse_duration(bound).total_seconds()), kind)
    return Bounds(seconds={kind: bound / SECOND for kind, bound in writing.bounds(tx).items()})


# The terms for faults, and for reasons of failure


class Term(Written):
    name: str
    episodes: int
    """How many use it."""


def _faults(view: View) -> Counter[str]:
    counted = (episode.cause for episode in find_episodes(view) if not episode.incident)
    return Counter(cause.fault for cause in counted if cause and cause.fault)


def _reasons(view: View) -> Counter[str]:
    counts = Counter(dict.fromkeys(reasons(view), 0))
    counts.update(episode.reason for episode in find_episodes(view) if episode.reason)
    return counts


def _terms(counts: Counter[str]) -> list[Term]:
    return [Term(name=name, episodes=counts[name]) for name in sorted(counts, key=lambda name: (-counts[name], name))]


def _require(counts: Counter[str], *terms: str) -> None:
    if missing := [term for term in terms if term not in counts]:
        raise NotFound(f"there is no term {missing[0]!r}; those in use are {', '.join(sorted(counts)[:20]) or 'none'}")


@listing(command="episodes faults list")
def list_faults(view: View) -> Iterable[Term]:
    """The faults that causes name, the most common first."""
    return _terms(_faults(view))


@write(OPERATORS, command="episodes faults rename leak connection_leak")
def rename_fault(tx: Writer, fault: Name, name: Name) -> Term:
    """Give a fault a new name, in past episodes too."""
    counts = _faults(tx)
    _require(counts, fault)
    if name in counts:
        raise Conflict(f"{name!r} is a fault already; merge the two if they are one")
    FAULTS.rename(tx, fault, name)
    return Term(name=name, episodes=counts[fault])


@write(OPERATORS, command="episodes faults merge no_index missing_index")
def merge_faults(tx: Writer, fault: Name, into: Name) -> Term:
    """Make two faults one, under the second's name."""
    counts = _faults(tx)
    _require(counts, fault, into)
    FAULTS.rename(tx, fault, into)
    return Term(name=into, episodes=counts[fault] + counts[into])


@listing(command="episodes reasons list")
def list_reasons(view: View) -> Iterable[Term]:
    """The reasons for which an episode can fail, the most common first."""
    return _terms(_reasons(view))


@write(OPERATORS, command="episodes reasons add over_quota", creates_store=True)
def add_reason(tx: Writer, reason: Name) -> Term:
    """Add a reason for which an episode can fail."""
    REASONS.add(tx, reason)
    return Term(name=reason, episodes=_reasons(tx)[reason])


@write(OPERATORS, command="episodes reasons rename timeout too_slow")
def rename_reason(tx: Writer, reason: Name, name: Name) -> Term:
    """Give a reason a new name, in past episodes too. If that name is in use, the two become one."""
    counts = _reasons(tx)
    _require(counts, reason)
    REASONS.rename(tx, reason, name)
    return Term(name=name, episodes=counts[reason] + counts[name])


class Faults(Calls[CallStyle]):
    """The terms for kinds of cause."""

    list = list_faults
    rename = rename_fault
    merge = merge_faults


class Reasons(Calls[CallStyle]):
    """The terms for why an episode failed."""

    list = list_reasons
    add = add_reason
    rename = rename_reason


class Episodes(Calls[CallStyle]):
    """Incidents, alerts and actions: what happened, what was tried, and how it ended."""

    open = open_
    attempt = attempt
    close = close
    recover = recover
    explain = explain
    reclassify = reclassify
    supersede = supersede
    join = join
    get = get
    find = find
    track_record = track_record
    lag = lag
    sweep = sweep
    sweep_after = sweep_after
    faults: Group[Faults[CallStyle]] = Group(Faults)
    reasons: Group[Reasons[CallStyle]] = Group(Reasons)

    @contextmanager
    def running(self: "Episodes[Blocking]", summary: str, **options: Any) -> Iterator[Episode]:
        """Open an episode, with `open`'s options, for the length of a block.

        Unless the block closes it, it closes as `failed` on an exception and as `succeeded` otherwise.
        """
        episode = self.open(summary, **options)
        try:
            yield episode
        except BaseException as error:
            # The caller must see its own exception; an episode that cannot be closed now is swept later.
            with suppress(WatchkeepError):
                self.attempt(episode.id, summary, "failed", detail=describe_error(error))
                self.close(episode.id, "failed", reason="exception")
            raise
        with suppress(Conflict):
            self.close(episode.id, "succeeded")


def describe_error(error: BaseException) -> str:
    return clip(f"{type(error).__name__}: {error}".encode(errors="replace").decode(), limits.TEXT_BYTES // 8)


def _not_empty(explanation: Explanation) -> Explanation:
    if explanation in (Explanation(), Explanation(Cause())):
        raise InvalidInput("give a cause, a fix or a discriminator")
    return explanation


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
