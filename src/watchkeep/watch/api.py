"""`memory.watch`: the pass, notices, proposals, and what they teach."""

import io
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from watchkeep.core import limits
from watchkeep.core.errors import Conflict, InvalidInput
from watchkeep.core.inputs import Count, Duration, Name, Names, Text, When, parse_duration
from watchkeep.core.operations import CallStyle, listing, read, stamped, task, write
from watchkeep.core.principals import OPERATORS
from watchkeep.core.results import Answer, Model, Written
from watchkeep.core.session import Session
from watchkeep.core.time import SECOND, WEEK, micros_or, moment, show_time
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.diagnosis.results import Diagnosis
from watchkeep.episodes.models import Episode
from watchkeep.episodes.reading import load_episode
from watchkeep.feeds.api import chosen
from watchkeep.graph.entities import resolve, resolve_all
from watchkeep.watch import precursors as patterns
from watchkeep.watch import report as reporting
from watchkeep.watch.acting.performing import perform
from watchkeep.watch.acting.proposals import (
    Proposal,
    ProposalState,
    load_proposals,
    present,
    proposal_by_id,
    record_answer,
    take_back,
)
from watchkeep.watch.acting.responses import Rehearsal, Trigger, rehearse
from watchkeep.watch.evidence.rounds import SECONDS, Round, by_number, lookers_for
from watchkeep.watch.lineage import Lineage
from watchkeep.watch.notices import where_to_look
from watchkeep.watch.notices.incidents import open_incident
from watchkeep.watch.notices.looks import kept_looks
from watchkeep.watch.notices.symptoms import OF_CHECKS, OPEN, State, standing_act
from watchkeep.watch.notices.triage import Group, Notice, Triage
from watchkeep.watch.notices.where_to_look import Investigation
from watchkeep.watch.passes import Pass, has_backlog, run_pass
from watchkeep.watch.precursors import Precursor
from watchkeep.watch.queries import take_step, unended, who_did
from watchkeep.watch.records import Action, ProposalRecord, StepName, StepRecord
from watchkeep.watch.report import Report
from watchkeep.watch.settings_api import SettingCalls

_UNDECIDED = (None, "suggested", "waiting", "running")
_LOOK_BACK = 6 * WEEK


class NoticeStep(Model):
    id: str
    step: StepName
    time: datetime
    author: str
    text: str | None


class NoticeDetail(Answer):
    notice: Notice
    """The one asked for or, if that has joined another since, the other."""
    diagnosis: Diagnosis
    looks: dict[str, dict[str, str]]
    """What the connected systems showed when it opened, by entity and look. `diagnosis.unusual` picks from it."""
    proposals: list[Proposal]
    steps: list[NoticeStep]


class Looked(Answer):
    looks: dict[str, dict[str, str]]
    """By entity and look. It can be given to `diagnose` or to an episode as signals."""


class Backlog(Answer):
    waiting: bool
    """Checks or alerts have come since the last pass, so the notices may not be all."""


class Handled(Notice, Written):
    pass


@task(OPERATORS)
def run(session: Session) -> Pass:
    """One pass: poll the monitors, record and resolve notices, propose actions, and take those that are allowed.

    With nothing new it writes nothing.
    """
    return run_pass(session)


@read(command="watch backlog")
def backlog(view: View) -> Backlog:
    """Whether there are checks or alerts that no pass has looked at yet."""
    return Backlog(waiting=has_backlog(view))


@listing(command="watch notices --about revenue\nwatch notices --state resolved", flags=["about"])
def notices(
    view: View, about: Names = (), *, state: State | Literal["any"] | None = None, since: When | None = None
) -> Iterable[Notice]:
    """The notices that need attention (open, acknowledged or escalated), most urgent first, or those in one state.

    Args:
        about: An entity that is the origin or a victim.
        state: Only those in this state.
        since: How far back resolved notices go, if not six weeks.
    """
    triage, entities = Triage(view), chosen(view, about)
    groups = triage.groups(entities)
    if state in ("resolved", "any"):
        groups += triage.resolved_groups(micros_or(since, view.now - _LOOK_BACK), entities)
    elif since is not None:
        raise InvalidInput("since goes with the state resolved or any")
    groups = [group for group in groups if state == "any" or group.origin.state in ({state} if state else OPEN)]
    return [scored.notice for scored in triage.scored(groups)]


@read(command="watch notice r4m7x2kq")
def notice(view: View, notice: Name) -> NoticeDetail:
    """One notice with its diagnosis, what has been proposed for it, and what has been done."""
    scored = Triage(view).scored_group_of(notice)
    members = [anomaly.position for anomaly in scored.group.members]
    steps = view.load(StepRecord, (step.position for step in scored.group.origin.steps)).values()
    kept = kept_looks(view, scored.group.members)
    return NoticeDetail(
        notice=scored.notice,
        looks=kept.looks,
        degraded=list(kept.gaps),
        diagnosis=stamped(view, where_to_look.diagnose_group(view, scored.group)),
        proposals=[
            present(view, one) for one in load_proposals(view, view.derived_from(members, [ProposalRecord.kind]))
        ],
        steps=[
            NoticeStep(
                id=step.id,
                step=step.step,
                time=moment(step.time),
                author=view.names.text(step.author),
                text=step.shown() or None,
            )
            for step in steps
        ],
    )


@read(command="watch investigate r4m7x2kq")
def investigate(view: View, notice: Name, *, steps: Count = 10) -> Investigation:
    """Where to look first for the origin of a notice, and why, the likeliest first.

    Args:
        steps: At most this many entities.
    """
    triage = Triage(view)
    return where_to_look.investigate(triage, triage.group_of(notice), steps)


@task(OPERATORS, command="watch look service:shop/checkout\nwatch look checkout events")
def look(session: Session, entity: Name, look: Name | None = None) -> Looked:
    """See an entity's status, events and last logs now, through the connections that know it. Nothing is stored.

    Args:
        look: Only this one, such as events or logs.
    """
    with session.read() as view:
        looking = Round(view, lookers_for(view), [resolve(view, entity)], SECONDS)
    seen = looking.result()
    if look and (names := list(dict.fromkeys(name for own in seen.looks.values() for name in own))):
        if look not in names:
            raise InvalidInput(f"there is no look {look!r:.80} at it now; there is {', '.join(names)}")
        seen.looks = {one: {look: own[look]} for one, own in seen.looks.items() if look in own}
    with session.read() as view:
        looks = {view.names.text(number): own for number, own in by_number(view, seen.looks).items()}
        return stamped(view, Looked(looks=looks, degraded=seen.problems))


@write(OPERATORS, command="watch acknowledge r4m7x2kq")
def acknowledge(tx: Writer, notice: Name, *, reason: Text | None = None) -> Handled:
    """Say that someone is on it. It stays listed, and its owner is told only if it gets worse."""
    return _mark(tx, notice, "acknowledged", reason)


@write(OPERATORS, command="watch snooze r4m7x2kq 4h")
def snooze(
    tx: Writer, notice: Name, duration: Duration | None = None, *, until: When | None = None, reason: Text | None = None
) -> Handled:
    """Put a notice aside for a while, or until a time. It comes back if it has not recovered by then.

    Args:
        duration: Such as 30m, 4h or 2d.
        until: A time, in place of a duration.
    """
    if (duration is None) == (until is None):
        raise InvalidInput("give either a duration, such as 4h, or until")
    end = micros_or(until, tx.now + round(parse_duration(duration or 0).total_seconds() * SECOND))
    if end <= tx.now:
        raise InvalidInput(f"a snooze must end in the future, and {show_time(end)} is not")
    return _mark(tx, notice, "snoozed", reason, end)


@write(OPERATORS, command='watch dismiss r4m7x2kq --reason "a planned backfill"')
def dismiss(tx: Writer, notice: Name, *, reason: Text | None = None) -> Handled:
    """Call a notice a false alarm. It stays away until it recovers, and its like scores lower from then on."""
    return _mark(tx.stamping(source="feedback"), notice, "dismissed", reason)


@write(OPERATORS, command="watch reopen r4m7x2kq")
def reopen(tx: Writer, notice: Name, *, reason: Text | None = None) -> Handled:
    """Undo an acknowledgement, a snooze or a dismissal, whoever made it. A flaky check is no longer quiet."""
    return _mark(tx, notice, "reopened", reason)


@write(OPERATORS, command="watch escalate r4m7x2kq --severity high")
def escalate(tx: Writer, notice: Name, *, summary: Text | None = None, severity: Name | None = None) -> Episode:
    """Turn a notice into an incident, with its alerts and the signals around it. A repeat returns the same one.

    Args:
        summary: The incident's words, if not the notice's.
        severity: In your own terms.
    """
    group = Triage(tx).group_of(notice)
    _check_current(tx, group, notice, "escalated")
    return load_episode(tx, open_incident(tx, group.members, summary=summary, severity=severity))


@listing(command="watch precursors --about revenue", flags=["about"])
def precursors(view: View, about: Names = ()) -> Iterable[Precursor]:
    """The events that come before an entity's incidents more often than chance allows, the strongest first."""
    found = patterns.find_patterns(view, Lineage(view), resolve_all(view, about) if about else None)
    return [patterns.present(view, pattern) for pattern in found]


@read(command="watch report --since 2026-03-01")
def report(view: View, *, since: When | None = None) -> Report:
    """Incidents caught and missed, false alarms, lead time and adjustments, by default over six weeks."""
    return reporting.report(view, micros_or(since, view.now - _LOOK_BACK))


@listing(command="watch proposals\nwatch proposals --state any --action fix", flags=["about"])
def proposals(
    view: View, about: Names = (), *, state: ProposalState | Literal["any"] | None = None, action: Action | None = None
) -> Iterable[Proposal]:
    """The proposals that are suggested, waiting or running, or those in one state, newest first.

    Args:
        state: Only those in this state.
        action: Only this kind of action.
    """
    positions = unended(view, ProposalRecord.kind, since=None if state in _UNDECIDED else 0, about=chosen(view, about))
    for one in load_proposals(view, reversed(positions)):
        if action in (None, one.action):
            proposal = present(view, one)
            if state in (None, "any", proposal.state):
                yield proposal


@task(OPERATORS)
def approve(session: Session, proposal: Name, *, reason: Text | None = None) -> Proposal:
    """Record the decision and carry the proposal out. One that this process cannot reach is left to the next pass."""

    def decide(tx: Writer) -> Proposal:
        record_answer(tx, proposal_by_id(tx, proposal), approved=True, reason=reason)
        return present(tx, proposal_by_id(tx, proposal))

    masked = session.write_once(Proposal, decide).masked
    if session.store.writing is None:
        with session.read() as view:
            position = proposal_by_id(view, proposal).record.position
        perform(session, position)
    with session.read() as view:
        return present(view, proposal_by_id(view, proposal)).model_copy(update={"masked": masked})


@write(OPERATORS, command='watch reject r4m7x2kq --reason "the table is being retired"')
def reject(tx: Writer, proposal: Name, *, reason: Text | None = None) -> Proposal:
    """Record the decision not to. The same thing is not proposed again."""
    record_answer(tx, proposal_by_id(tx, proposal), approved=False, reason=reason)
    return present(tx, proposal_by_id(tx, proposal))


@write(OPERATORS, command="watch undo r4m7x2kq")
def undo(tx: Writer, proposal: Name, *, reason: Text | None = None) -> Proposal:
    """Take back the monitor or the sensitivity that a proposal set."""
    take_back(tx, proposal_by_id(tx, proposal), reason)
    return present(tx, proposal_by_id(tx, proposal))


@task(OPERATORS)
def dry_run(session: Session, alerts: Annotated[str, Field(max_length=limits.PAYLOAD_BYTES)]) -> Rehearsal:
    """What the alerts in a webhook's body would do if they fired now. Nothing is written and nothing is sent."""
    from watchkeep.importers.run import read_alerts

    with session.read() as view:
        found = read_alerts(view, io.BytesIO(alerts.encode(errors="replace")))
        answer = stamped(view, Rehearsal(items=[]))
    triggers = {alert.key: Trigger(alert.summary, entity, alert.severity, alert.labels) for alert, entity in found}
    with suppress(_RolledBack), session.write() as tx:
        answer = answer.model_copy(update={"items": rehearse(tx, list(triggers.values())), "degraded": tx.degraded})
        raise _RolledBack
    return answer


class _RolledBack(Exception):
    pass


def _mark(tx: Writer, notice_id: str, act: StepName, reason: str | None, until: int | None = None) -> Handled:
    """An act covers the whole group. A notice that has resolved can still be dismissed, to learn from."""
    group = Triage(tx).group_of(notice_id)
    _check_current(tx, group, notice_id, act)
    if group.origin.state == "resolved" and act != "dismissed":
        raise Conflict(f"the notice {group.origin.record.id} has resolved already")
    for anomaly in group.members:
        last = standing_act(anomaly.steps)
        # With nothing to undo, reopening still tells that a check is not flaky.
        idle = act == "reopened" and anomaly.symptom.kind not in OF_CHECKS
        if (last.name, last.until) != (act, until) if last else not idle:
            take_step(tx, anomaly.record, act, reason, until=until)
    return Handled(**dict(Triage(tx).scored_group_of(notice_id).notice))


def _check_current(view: View, group: Group, notice_id: str, act: StepName) -> None:
    """Refuse an act that would undo a colleague's, or cover something worse than the notice that it names."""
    origin = group.origin
    if act == "reopened" or origin.state == "resolved":
        return
    named = next((one for one in group.members if one.record.id == notice_id), origin)
    if act != "escalated" and named.symptom.severity < origin.symptom.severity:
        raise Conflict(f"{notice_id} has joined {origin.record.id}, which is more severe; look at that, and act on it")
    for anomaly in group.members:
        step = standing_act(anomaly.steps)
        if step is None or step.name != anomaly.state or (step.name == act and act != "snoozed"):
            continue
        if act == "escalated" and step.name != "dismissed":
            continue
        record = view.records([step.position]).get(step.position)
        if record and record.source == "agent" and view.reader.confirms:
            continue  # An agent's incident is no colleague's decision.
        own = record is not None and view.names.text(record.author) == view.reader.name
        # An incident is open on it, so even its author must say first that the escalation was wrong.
        if not own or (step.name, act) == ("escalated", "dismissed"):
            raise Conflict(f"{notice_id} cannot be {act}: {who_did(view, step)}; `reopen` it first to overrule that")


class NoticeCalls(SettingCalls[CallStyle]):
    run = run
    backlog = backlog
    notices = notices
    notice = notice
    investigate = investigate
    look = look
    acknowledge = acknowledge
    snooze = snooze
    dismiss = dismiss
    reopen = reopen
    escalate = escalate
    precursors = precursors
    report = report
    proposals = proposals
    approve = approve
    reject = reject
    undo = undo
    dry_run = dry_run
