"""What to propose for an open notice (its messages, an incident, the fix that worked), and dry runs of that."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from watchkeep.briefs.entries import Line
from watchkeep.core.lookups import positions_of
from watchkeep.core.records import Record
from watchkeep.core.results import Listing, Model
from watchkeep.core.text import clip, inline, plural
from watchkeep.core.time import SECOND
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.diagnosis.results import Diagnosis
from watchkeep.episodes.alerts import load_alerts
from watchkeep.episodes.queries import open_episodes
from watchkeep.episodes.reading import episodes_about, load_chains
from watchkeep.episodes.records import FindingRecord
from watchkeep.episodes.writing import open_episode
from watchkeep.graph.entities import entity_number
from watchkeep.watch.acting.batching import Batcher
from watchkeep.watch.acting.messages import Explanation, Explanations, trouble_message
from watchkeep.watch.acting.proposals import Draft, load_proposals, pending, propose, why_obsolete
from watchkeep.watch.acting.routing import Covered, Due, Router
from watchkeep.watch.notices.sensing import excused, of_alert
from watchkeep.watch.notices.symptoms import OPEN, Anomaly, record_anomaly
from watchkeep.watch.notices.triage import ScoredGroup, Triage
from watchkeep.watch.queries import Write, latest, take_step
from watchkeep.watch.records import ProposalRecord
from watchkeep.watch.settings import ROUTES, destination, handler_for, policy_for

# Alerts that keep arriving hold a message back for at most this many waits.
_LONGEST_WAIT = 4


def withdrawals(view: View) -> Iterator[Write]:
    """What has not begun is withdrawn once its notice no longer calls for it."""
    for proposal in pending(view):
        if proposal.last in (None, "approved") and (reason := why_obsolete(view, proposal)):
            yield partial(take_step, target=proposal.record, name="withdrawn", text=reason)


def responses(view: View) -> Iterator[Write]:
    triage = Triage(view)
    explanations, router, groups = Explanations(view), Router(triage), triage.groups()
    has_routes, has_precedents = bool(ROUTES.all(view)), bool(positions_of(view.db, [FindingRecord.kind], limit=1))
    due, waiting = list[Due](), dict[int, list[str]]()
    # One that was put aside may still hold a critical alert of another owner, or an effect that has got worse.
    for scored in triage.scored([one for one in groups if one.origin.state not in ("expected", "resolved")]):
        if scored.notice.quiet:
            continue
        ready = not _gathering(triage, scored)
        if ready and scored.notice.state in OPEN:
            yield from _remedies(triage, explanations, scored, waiting, has_precedents=has_precedents)
        for outcome in router.route(scored) if has_routes else ():
            if isinstance(outcome, Covered):
                yield partial(take_step, target=outcome.anomaly.record, name=outcome.step, link=outcome.message)
            elif ready:
                due.append(outcome)
    if has_routes:
        yield from Batcher(triage, explanations, waiting).messages([*due, *router.recoveries()])


def _remedies(
    triage: Triage,
    explanations: Explanations,
    scored: ScoredGroup,
    waiting: dict[int, list[str]],
    *,
    has_precedents: bool,
) -> Iterator[Write]:
    """Propose an incident and a fix, each once, and note in `waiting` those that will need approval."""
    view, members = triage.view, scored.group.members
    earlier = load_proposals(view, view.derived_from([anomaly.position for anomaly in members], [ProposalRecord.kind]))
    proposed = {one.action for one in earlier if one.last != "withdrawn"}
    explanation, drafts = explanations.about(scored.group.origin, None), list[Draft]()
    if "incident" not in proposed and not scored.notice.incident and _grave(triage, scored):
        drafts.append(_incident(explanation))
    alerting = any(anomaly.symptom.kind == "alert" for anomaly in members)
    wanted = (has_precedents or alerting) and not latest(scored.group.origin.steps, "triaged")
    if wanted and (diagnosis := explanation.diagnosis):
        yield partial(_record_diagnosis, origin=scored.group.origin, diagnosis=diagnosis)
        drafts += [] if "fix" in proposed else _fix(explanation, diagnosis)
    yield from (partial(propose, draft=draft) for draft in drafts)
    waiting[scored.group.origin.position] = [draft.action for draft in drafts if _asks(view, draft)]


def _gathering(triage: Triage, scored: ScoredGroup) -> bool:
    """Its alerts are still arriving, and the origin may be among those to come."""
    view, wait = triage.view, triage.settings.group_wait.total_seconds() * SECOND
    arrivals = [alert.record.written_at for one in scored.group.members if (alert := one.symptom.alert)]
    return bool(arrivals) and not (view.waited(max(arrivals), wait) or view.waited(min(arrivals), _LONGEST_WAIT * wait))


def _grave(triage: Triage, scored: ScoredGroup) -> bool:
    """It scores high enough for an incident, and nobody has opened one by hand."""
    if scored.notice.score < triage.settings.incident_from or scored.notice.kind == "precursor":
        return False
    view = triage.view
    nearby = episodes_about(view, view.linked(scored.group.entities))
    return not load_chains(view, open_episodes(view.db, "incident", among=nearby))


def _asks(view: View, draft: Draft) -> bool:
    possible = draft.action != "fix" or handler_for(view, draft.plan["fault"], draft.entity)
    return bool(possible) and policy_for(view, draft.action, draft.entity).mode == "ask"


def _record_diagnosis(tx: Writer, origin: Anomaly, diagnosis: Diagnosis) -> Record:
    from watchkeep.diagnosis.grading import record_diagnosis

    if origin.symptom.kind == "alert":
        for alert in tx.records(origin.symptom.evidence[:1]).values():
            record_diagnosis(tx, alert, diagnosis)
    return take_step(tx, origin.record, "triaged")


def _incident(explanation: Explanation) -> Draft:
    notice, origin = explanation.scored.notice, explanation.scored.group.origin
    text = f"Open an incident for {notice.entity or 'an alert'}, which scores {notice.score:.2f}: {notice.text}"
    line = Line(text, (origin.position,), origin.record.about)
    return Draft("incident", origin.symptom.entity, line, grounds=trouble_message(explanation), notice=origin.position)


def _fix(explanation: Explanation, answer: Diagnosis) -> list[Draft]:
    origin = explanation.scored.group.origin
    if answer.verdict != "likely" or not (lead := answer.hypotheses[0]).fix or origin.symptom.kind == "precursor":
        return []
    entity = (lead.cause.entity and explanation.view.names.number("entity", lead.cause.entity)) or origin.symptom.entity
    worked = f", which has worked {plural(lead.track_record.worked, 'time')}" if lead.track_record else ""
    text = f"Apply the fix for {inline(lead.cause.title) or 'a likely repeat'}{worked}: {clip(inline(lead.fix), 300)}"
    plan = {"fault": lead.cause.fault, "fix": lead.fix, "confirmed": not lead.observed}
    return [Draft("fix", entity, Line(text, *explanation.sources), plan, trouble_message(explanation), origin.position)]


_VERBS = {"auto": "is sent", "ask": "waits for approval to go", "suggest": "is only suggested, and not sent"}


class Trigger(NamedTuple):
    summary: str
    entity: str | None
    severity: str | None
    labels: Mapping[str, str]


class Rehearsed(Model):
    """One notice that the alerts would raise or join."""

    alerts: list[str]
    entities: list[str]
    """What the rules map them to."""
    origin: str | None
    score: float
    owner: str | None
    route: str | None
    """The reference to its URL."""
    outcome: str
    """What would happen, in words."""
    message: str | None


class Rehearsal(Listing[Rehearsed]):
    pass


def rehearse(tx: Writer, triggers: Sequence[Trigger]) -> list[Rehearsed]:
    """What some alerts would do if they fired now. It is the real thing, in a transaction that the caller undoes."""
    start = tx.position
    openings = [
        open_episode(
            tx,
            trigger.summary,
            [entity_number(tx, trigger.entity)] if trigger.entity else [],
            kind="alert",
            severity=trigger.severity,
            details={"labels": dict(trigger.labels)},
        )
        for trigger in triggers
    ]
    alerts = load_alerts(tx, [opening.position for opening in openings]).values()
    for symptom in list(excused(tx, [of_alert(alert) for alert in alerts if not alert.heartbeat])):
        record_anomaly(tx, symptom)
    triage = Triage(tx)
    router, batcher = Router(triage), Batcher(triage, Explanations(triage.view), {})
    touched = [group for group in triage.groups() if any(anomaly.position > start for anomaly in group.members)]
    return [_rehearsed(tx, router, batcher, scored, start) for scored in triage.scored(touched)]


def _rehearsed(tx: Writer, router: Router, batcher: Batcher, scored: ScoredGroup, start: int) -> Rehearsed:
    notice, found, message = scored.notice, destination(tx, scored.owner), None
    due = [] if notice.quiet else [one for one in router.route(scored) if isinstance(one, Due)]
    if due:
        verb = _VERBS[policy_for(tx, "route", scored.group.origin.symptom.entity).mode]
        owners = [one.audience.to.route.owner or "the fallback route" for one in due]
        outcome = f"one message {verb} to {' and one to '.join(owners)}"
        found, message = due[0].audience.to, "\n".join(line.text for line in batcher.draft(due[:1]).grounds)
    elif notice.quiet or notice.state not in ("open", "escalated"):
        outcome = f"nobody is told: it is {notice.why_quiet or f'part of {notice.id}, {notice.state}'}"
    elif found is None:
        outcome = "nobody is told: there is no route for its owner, and no fallback"
    else:
        outcome = f"no new message: an earlier one stands for {notice.id}"
    new = [anomaly.symptom for anomaly in scored.group.members if anomaly.position > start]
    return Rehearsed(
        alerts=[symptom.text for symptom in new],
        entities=list(dict.fromkeys(tx.names.text(symptom.entity) for symptom in new if symptom.entity)),
        origin=notice.entity,
        score=notice.score,
        owner=notice.owner,
        route=found.route.url if found else None,
        outcome=outcome,
        message=message,
    )
