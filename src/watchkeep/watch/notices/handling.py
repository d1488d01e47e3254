"""What people and agents do with a notice. Each act covers the whole of its group."""

from watchkeep.core.errors import Conflict
from watchkeep.core.records import Record
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.episodes.chains import load_threads
from watchkeep.episodes.writing import join_incident, open_episode
from watchkeep.watch.notices.symptoms import OF_CHECKS, standing_act
from watchkeep.watch.notices.triage import Group
from watchkeep.watch.queries import StepName, take_step, who_did


def check_current(view: View, group: Group, notice_id: str, act: StepName) -> None:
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
        own = record is not None and view.names.text(record.author) == view.reader.name
        # An incident is open on it, so even its author must say first that the escalation was wrong.
        if not own or (step.name, act) == ("escalated", "dismissed"):
            raise Conflict(f"{notice_id} cannot be {act}: {who_did(view, step)}; `reopen` it first to overrule that")


def mark(tx: Writer, group: Group, name: StepName, reason: str | None, *, until: int | None = None) -> None:
    """A notice that has resolved can still be dismissed, as a false alarm to learn from."""
    if group.origin.state == "resolved" and name != "dismissed":
        raise Conflict(f"the notice {group.origin.record.id} has resolved already")
    for anomaly in group.members:
        last = standing_act(anomaly.steps)
        # With nothing to undo, reopening still tells that a check is not flaky.
        idle = name == "reopened" and anomaly.symptom.kind not in OF_CHECKS
        if (last.name, last.until) != (name, until) if last else not idle:
            take_step(tx, anomaly.record, name, reason, until=until)


def escalate(tx: Writer, group: Group, *, summary: str | None = None, severity: str | None = None) -> Record:
    """The group's incident, which is opened if it has none. It takes the signals around the origin, and the alerts."""
    from watchkeep.diagnosis.surroundings import gather_signals, survey

    origin, symptom = group.origin, group.origin.symptom
    known = load_threads(tx, filter(None, (anomaly.incident for anomaly in group.members)))
    incident = next((thread.opening for thread in known.values()), None)
    if incident is None:
        about = origin.record.about
        incident = open_episode(
            tx,
            summary or (f"{tx.names.text(symptom.entity)}: {symptom.text}" if symptom.entity else symptom.text),
            about,
            occurred_at=tx.now if symptom.kind == "precursor" else symptom.since,
            severity=severity,
            signals=gather_signals(tx, survey(tx, about, symptom.since)),
            domains=origin.record.domains,
            derived_from=[origin.position],
            quotes=() if summary else [origin.position],
        )
    for anomaly in group.members:
        if anomaly.incident != incident.position:
            take_step(tx, anomaly.record, "escalated", link=incident.position)
    alerts = [anomaly.symptom.evidence[0] for anomaly in group.members if anomaly.symptom.kind == "alert"]
    for alert in load_threads(tx, alerts).values():
        if not (alert.incident or alert.members):
            join_incident(tx, incident, alert.opening)
    return incident
