"""Opening episodes, adding to them, and closing them by hand or by the sweeper."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, get_args

from watchkeep.core.errors import Conflict, InvalidInput, NotFound
from watchkeep.core.records import PAYLOAD, Record
from watchkeep.core.results import Model
from watchkeep.core.settings import Setting
from watchkeep.core.time import DAY, SECOND, show_time
from watchkeep.core.unseen_verdicts import deed
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.episodes import queries
from watchkeep.episodes.models import Cause, Episode, Finding
from watchkeep.episodes.reading import Chain, load_chains, load_episode
from watchkeep.episodes.records import (
    AlertUpdateRecord,
    AttemptRecord,
    ClosingRecord,
    EpisodeRecord,
    FindingRecord,
    JoinRecord,
    Kind,
    Outcome,
    Result,
    SubjectsRecord,
)
from watchkeep.episodes.signals import append_signals, number_signals
from watchkeep.episodes.vocabulary import FAULTS, known_reason, usual_spelling
from watchkeep.graph.entities import mention


@dataclass(frozen=True)
class Explanation:
    cause: Cause | None = None
    fix: str | None = None
    discriminator: str | None = None
    fixed_by: str | None = None


def open_episode(
    tx: Writer,
    summary: str,
    about: Iterable[int] = (),
    *,
    kind: Kind = "incident",
    occurred_at: int | None = None,
    severity: str | None = None,
    signals: Mapping[str, Mapping[str, Any]] | None = None,
    payload: str | bytes | None = None,
    key: str | None = None,
    details: Mapping[str, Any] | None = None,
    history: bool = False,
    domains: Iterable[int] = (),
    derived_from: Iterable[int] = (),
    quotes: Iterable[int] = (),
    live: bool = False,
    sent: int | None = None,
    refired: bool = False,
) -> EpisodeRecord:
    """`EpisodeRecord` explains the arguments. `quotes` is what the summary or the details copy from."""
    numbered = number_signals(tx, signals or {})
    entities = list(about) or [entity for entity in numbered if isinstance(entity, int)]
    opening = tx.append(
        EpisodeRecord(
            episode_kind=kind,
            at=tx.now if occurred_at is None else occurred_at,
            payload_type=None if payload is None else "text" if isinstance(payload, str) else "bytes",
            history=history or None,
            live=live or None,
            sent=sent,
            refired=refired or None,
            text=summary,
            severity=severity,
            details=dict(details) if details else None,
        ),
        # As bytes, the key is not masked, and so still matches the next message that has it.
        parts={"key": key and key.encode(), PAYLOAD: payload},
        about=entities,
        domains=tuple(domains) or tx.domains_for(entities),
        derived_from=derived_from,
        quotes=dict.fromkeys(("text", "details") if details else ("text",), tuple(quotes)),
    )
    if numbered:
        append_signals(tx, opening, numbered)
    return opening


def record_attempt(
    tx: Writer,
    episode: Record,
    action: str,
    result: Result,
    *,
    detail: str | None = None,
    occurred_at: int | None = None,
) -> Record:
    closing = _chain(tx, episode).closing
    if closing and closing.outcome != "unknown":
        raise Conflict(f"{episode.id} is closed, so it takes no more attempts")
    at = tx.now if occurred_at is None else occurred_at
    return _follow(
        tx, episode, AttemptRecord(episode=episode.position, result=result, at=at, text=action, detail=detail)
    )


def close_episode(
    tx: Writer,
    episode: Record,
    outcome: Outcome,
    explanation: Explanation | None = None,
    *,
    reason: str | None = None,
    superseded_by: Record | None = None,
    occurred_at: int | None = None,
    derived_from: Iterable[int] = (),
) -> Record | None:
    """Close an episode. Returns None when it has been closed in this way before.

    A difference from the closing that holds is a Conflict, unless the new one overrides it.
    """
    chain = _chain(tx, episode)
    _check_closing(chain.opening, outcome, reason, superseded_by, occurred_at)
    reason, successor = reason and known_reason(tx, reason), superseded_by.position if superseded_by else None
    held, closing = chain.closing, None
    if held is None or held.yields_to(outcome, trusted=tx.confirmed):
        at = max(tx.now, chain.opening.at) if occurred_at is None else occurred_at
        draft = ClosingRecord(episode=episode.position, outcome=outcome, at=at, superseded_by=successor, reason=reason)
        closing = _follow(tx, episode, draft, derived_from=derived_from)
    elif (
        (outcome, successor) != (held.outcome, held.core.superseded_by)
        or occurred_at not in (None, held.at)
        or reason not in (None, load_episode(tx, episode).reason)
    ):
        by = f" by {tx.names.text(held.record.author)}" if held.record else ""
        raise Conflict(f"{episode.id} was closed as {held.outcome} at {show_time(held.at)}{by}, and stays so")
    else:
        at = held.at
    if explanation:
        explain_episode(tx, episode, explanation, found_at=at, derived_from=derived_from)
    return closing


def record_recovery(tx: Writer, alert: Record, recovered_at: int) -> None:
    """An alert has stopped firing. It closes as `unknown`, because nobody has said what mended it."""
    chain = load_chains(tx, [alert.position]).get(alert.position)
    if chain and chain.recovered_at is None:
        at = max(recovered_at, chain.opening.at)
        _follow(tx, alert, ClosingRecord(episode=alert.position, outcome="unknown", at=at, recovered=True))


def lapse_alert(tx: Writer, alert: EpisodeRecord, at: int) -> None:
    """An occurrence is over, though nothing says that it has recovered."""
    _follow(tx, alert, ClosingRecord(episode=alert.position, outcome="unknown", at=max(at, alert.at)))


def update_alert(tx: Writer, alert: Record, update: AlertUpdateRecord, entity: int | None) -> None:
    _follow(tx, alert, update, about=[entity] if entity else [])


def explain_episode(
    tx: Writer,
    episode: Record,
    explanation: Explanation,
    *,
    found_at: int | None = None,
    derived_from: Iterable[int] = (),
    quotes: Iterable[int] = (),
) -> Record | None:
    """Add what the episode lacks. Returns None when nothing is new; to contradict it is a Conflict.

    A read for a time before `found_at` does not show it.
    """
    given = tx.mask(_flatten(_normalised(tx, explanation)))
    now = load_episode(tx, episode)
    held = _flatten(now)
    held_confirmed = all(tx.status(tx.record(finding)) != "observed" for finding in now.findings)
    if tx.confirmed and not held_confirmed:
        held = {}
    # An observation that differs from a confirmed account is kept beside it, as a proposal.
    differing = [field for field, value in given.items() if held.get(field, value) != value]
    if differing and tx.confirmed == held_confirmed:
        authors = dict.fromkeys(tx.names.text(tx.record(finding).author) for finding in now.findings)
        given_by = f"{held[differing[0]]!r:.200}, from {', '.join(authors)}"
        raise Conflict(f"{episode.id} already has another {differing[0]} ({given_by}); reclassify it to change that")
    proposed = [] if tx.confirmed else [_flatten(finding) for finding in now.proposed]
    if any(given.items() <= known.items() for known in (held, *proposed)):
        return None
    return _append_finding(tx, episode, given, derived_from, quotes, found_at)


def reclassify_episode(tx: Writer, episode: Record, explanation: Explanation, reason: str) -> Record:
    """Replace the fields given. The earlier findings stay in the log, and `known_at` shows them."""
    earlier = _chain(tx, episode).records(FindingRecord)
    now = load_episode(tx, episode)
    fields = _flatten(now)
    if explanation.cause:
        # The old words explained the old cause.
        fields.pop("description", None)
    fields |= _flatten(_normalised(tx, explanation))
    found_at = min((record.at for record in earlier if record.at is not None), default=None)
    finding = _append_finding(tx, episode, fields, [record.position for record in earlier], (), found_at)
    for record in earlier:
        tx.stamping(source="feedback").annotate(record, "replaced", reason, successor=finding.position)
    return finding


def correct_attempt(tx: Writer, episode: Record, attempt: AttemptRecord, result: Result, reason: str) -> None:
    if attempt.episode != episode.position or not tx.standing(attempt).live or attempt.dropped:
        raise Conflict(f"{attempt.id} is not one of the attempts that {episode.id} has now")
    if result != attempt.result:
        draft = AttemptRecord(
            episode=episode.position, result=result, at=attempt.at, text=attempt.text, detail=attempt.detail
        )
        corrected = _follow(tx, episode, draft, derived_from=[attempt.position], quotes=[attempt.position])
        tx.stamping(source="feedback").annotate(attempt, "replaced", reason, successor=corrected.position)


def correct_subjects(tx: Writer, episode: Record, about: list[int], reason: str) -> Record | None:
    if set(about) == set(_chain(tx, episode).about):
        return None
    return _follow(tx, episode, SubjectsRecord(episode=episode.position, text=reason), about=about)


def require_uncorrected(view: View, episode: Record, seen: int) -> None:
    """Raise a Conflict if the episode's account has changed since that position."""
    chain = _chain(view, episode)
    corrections: list[Record] = [*chain.records(FindingRecord), *chain.records(SubjectsRecord)]
    if later := [record.position for record in corrections if record.position > seen]:
        raise Conflict(f"{deed(view, episode, 'corrected', max(later))}; look at that first")


def same_open_episode(view: View, kind: Kind, summary: str, about: Iterable[int]) -> EpisodeRecord | None:
    chains = load_chains(view, queries.open_episodes(view.db, kind)).values()
    wanted = (summary.split(), set(about))
    return next((one.opening for one in chains if (one.opening.shown().split(), set(one.about)) == wanted), None)


def join_incident(tx: Writer, incident: Record, member: Record) -> Record | None:
    """Make an alert or a report part of an incident, which then has its signals and findings, and counts once."""
    own, other = _chain(tx, incident), _chain(tx, member)
    if other.incident == incident.position:
        return None
    if own.opening.episode_kind != "incident" or incident.position == member.position:
        raise InvalidInput(f"{member.id} can join only an incident other than itself, which {incident.id} is not")
    if own.incident or other.incident or other.members:
        raise Conflict(f"{incident.id if own.incident else member.id} is already joined with another episode")
    return tx.append(
        JoinRecord(episode=incident.position, member=member.position),
        needs=incident.about + member.about,
        domains=incident.domains + member.domains,
        derived_from=[incident.position, member.position],
    )


def _chain(view: View, episode: Record) -> Chain:
    if chain := load_chains(view, [episode.position]).get(episode.position):
        return chain
    raise NotFound(f"the episode {episode.id} has been retracted")


def _check_closing(
    episode: EpisodeRecord, outcome: Outcome, reason: str | None, successor: Record | None, occurred_at: int | None
) -> None:
    if reason and outcome != "failed":
        raise InvalidInput("only the outcome failed takes a reason")
    if successor and (outcome != "superseded" or successor.position == episode.position):
        raise InvalidInput("superseded_by goes with the outcome superseded, and names another episode")
    if occurred_at is not None and occurred_at < episode.at:
        began = show_time(episode.at)
        raise InvalidInput(f"{episode.id} began at {began}, so it cannot close at {show_time(occurred_at)}")


def _normalised(tx: Writer, explanation: Explanation) -> Explanation:
    """In the form in which it would read back."""
    if not (cause := explanation.cause):
        return explanation
    fault = cause.fault and usual_spelling(tx, cause.fault)
    entity = cause.entity and tx.names.text(mention(tx, cause.entity))
    update = {"entity": entity, "fault": fault and FAULTS.renames(tx).get(fault, fault)}
    return replace(explanation, cause=cause.model_copy(update=update))


def _flatten(source: Explanation | Episode | Finding) -> dict[str, str]:
    fields = {name: getattr(source, name) for name in ("fix", "discriminator", "fixed_by")}
    return {name: value for name, value in (dict(source.cause or {}) | fields).items() if value}


def _append_finding(
    tx: Writer,
    episode: Record,
    fields: Mapping[str, str],
    derived_from: Iterable[int],
    quotes: Iterable[int],
    at: int | None,
) -> Record:
    entity = [tx.number("entity", fields["entity"])] if "entity" in fields else []
    parts = {name: value for name, value in fields.items() if name != "entity"}
    finding = FindingRecord(episode=episode.position, at=at, **parts, cause="" if entity else None)
    return _follow(tx, episode, finding, about=entity, derived_from=derived_from, quotes=quotes)


def _follow(
    tx: Writer,
    episode: Record,
    draft: Record,
    *,
    about: Iterable[int] = (),
    derived_from: Iterable[int] = (),
    quotes: Iterable[int] = (),
) -> Record:
    """Append a record that belongs to an episode: hidden wherever the opening is, and erased with it."""
    return tx.append(
        draft,
        about=about,
        needs=episode.about + episode.needs,
        domains=episode.domains or tx.domains_for([*episode.about, *about]),
        derived_from=[episode.position, *derived_from],
        quotes=dict.fromkeys(draft.unencoded, (episode.position, *quotes)),
    )


# The sweeper closes, as `unknown`, what has stayed open too long.


class Bound(Model):
    seconds: float


BOUNDS = Setting("sweep", Bound)
_DEFAULT_BOUNDS: dict[Kind, int] = {"incident": 14 * DAY, "alert": 7 * DAY, "mission": DAY, "action": DAY}


def bounds(view: View) -> dict[Kind, int]:
    """How long an episode of each kind may stay open. For an alert, that counts from when it was last heard."""
    chosen = BOUNDS.all(view)
    return {k: round(chosen[k].seconds * SECOND) if k in chosen else _DEFAULT_BOUNDS[k] for k in get_args(Kind)}


def repeat_interval(view: View) -> int:
    """A repeat of an alert is written down only when this long has passed since the last one that was."""
    return bounds(view)["alert"] // 14


def sweep(tx: Writer) -> list[str]:
    cutoffs = {kind: tx.surely_ago(bound) for kind, bound in bounds(tx).items()}
    overdue = [
        one for kind, cutoff in cutoffs.items() for one in queries.open_episodes(tx.db, kind, begun_before=cutoff)
    ]
    # An alert may have repeated unnoted for an interval after its last record, or up to when that interval was changed.
    interval, changed = repeat_interval(tx), BOUNDS.record(tx, "alert")
    changed_at = changed.written_at if changed and not tx.unconfirmed(changed.written_at) else 0
    openings = [
        chain.opening
        for chain in load_chains(tx, sorted(overdue)).values()
        if (heard := chain.last_heard) is None or max(heard + interval, changed_at) < cutoffs["alert"]
    ]
    for opening in openings:
        close_episode(tx.stamping(source="system"), opening, "unknown")
    return [opening.id for opening in openings]
