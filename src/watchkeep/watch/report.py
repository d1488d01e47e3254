"""How well the watch has done: which incidents a notice came before, which none did, and the false alarms."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from statistics import median

from watchkeep.core.kinds import NameRecord
from watchkeep.core.log import recorded_at
from watchkeep.core.lookups import positions_of
from watchkeep.core.results import Answer, Model
from watchkeep.core.time import DAY, moment
from watchkeep.core.view import View
from watchkeep.episodes.alerts import OLD
from watchkeep.watch.acting.proposals import Proposal, load_proposals, present
from watchkeep.watch.lineage import Lineage
from watchkeep.watch.notices.incidents import WARNING, Incident, incidents_since
from watchkeep.watch.notices.symptoms import Anomaly, current_anomalies
from watchkeep.watch.notices.triage import ScoredGroup, Triage
from watchkeep.watch.queries import unended
from watchkeep.watch.records import MissRecord, ProposalRecord

# A notice that has been open for longer is part of the scenery.
_FRESH = 3 * DAY


def is_live(view: View, incident: Incident) -> bool:
    """It was reported at the time or, if later, by hand about a time when the store already existed."""
    record = incident.record
    if record.recorded_at - incident.time <= OLD:
        return True
    by_hand = record.origin is None and not record.history
    (first_write,) = positions_of(view.db, [NameRecord.kind], limit=1)
    return by_hand and incident.time >= recorded_at(view.db, first_write)


def warnings_of(view: View, lineage: Lineage, incidents: Sequence[Incident]) -> dict[int, list[Anomaly]]:
    """For each incident's position, the notices on it or upstream that came first, or that it was opened from."""
    if not incidents:
        return {}
    anomalies = [
        one for one in current_anomalies(view, since=min(one.time for one in incidents) - WARNING) if one.warned
    ]
    found = {}
    for incident in incidents:
        near = lineage.ids(lineage.around(incident.entities + incident.causes, "upstream"))
        found[incident.record.position] = [
            anomaly
            for anomaly in anomalies
            if _gave_rise_to(anomaly, incident) or (anomaly.symptom.entity in near and _came_before(anomaly, incident))
        ]
    return found


def _gave_rise_to(anomaly: Anomaly, incident: Incident) -> bool:
    joined = anomaly.symptom.kind == "alert" and anomaly.symptom.evidence[0] in incident.members
    return anomaly.incident == incident.record.position or joined


def _came_before(anomaly: Anomaly, incident: Incident) -> bool:
    ended = anomaly.ended_at
    recent = ended is None or incident.time - ended <= WARNING
    return recent and 0 <= incident.time - anomaly.record.recorded_at <= _FRESH


class Reviewed(Model):
    incident: str
    summary: str
    occurred_at: datetime
    caught: bool
    notice: str | None
    """The first that warned of it."""
    lead: timedelta | None
    """Zero when the incident was opened from a notice of its own start."""
    proposals: list[str]
    """For a miss, what would have caught it."""


class Report(Answer):
    since: datetime
    caught: int
    missed: int
    false_alarms: int
    """Notices that were not quiet and led to no incident: dismissed, or resolved for a day."""
    dismissed: int
    """Of the false alarms."""
    notices: int
    """Counted as groups, without those that were expected or old history."""
    quiet: int
    """Of the notices."""
    expected: int
    median_lead: timedelta | None
    incidents: list[Reviewed]
    adjustments: list[Proposal]
    """The monitors and sensitivities proposed, and what became of them."""


def report(view: View, since: int) -> Report:
    triage = Triage(view)
    incidents = [incident for incident in incidents_since(view, since) if is_live(view, incident)]
    warned = warnings_of(view, triage.lineage, incidents)
    useful = {anomaly.position for anomalies in warned.values() for anomaly in anomalies}
    anomalies = [one for one in current_anomalies(view, since=since) if one.record.recorded_at >= since]
    entries = triage.scored(triage.grouped([one for one in anomalies if one.warned]))
    idle = [scored for scored in entries if not scored.notice.quiet and _led_to_nothing(view, scored, useful)]
    reviewed = [_review(view, incident, warned[incident.record.position]) for incident in incidents]
    leads = [one.lead.total_seconds() for one in reviewed if one.lead is not None]
    proposals = load_proposals(view, unended(view, ProposalRecord.kind, since=since))
    return Report(
        since=moment(since),
        caught=len(leads),
        missed=len(reviewed) - len(leads),
        false_alarms=len(idle),
        dismissed=sum(scored.group.origin.dismissed for scored in idle),
        notices=len(entries),
        quiet=sum(scored.notice.quiet for scored in entries),
        expected=sum(one.symptom.expected_by is not None for one in anomalies),
        median_lead=timedelta(seconds=median(leads)) if leads else None,
        incidents=reviewed,
        adjustments=[present(view, one) for one in proposals if one.action in ("monitor", "sensitivity")],
    )


def _led_to_nothing(view: View, scored: ScoredGroup, useful: set[int]) -> bool:
    origin = scored.group.origin
    if any(anomaly.position in useful or anomaly.incident for anomaly in scored.group.members):
        return False
    return origin.dismissed or (origin.ended_at is not None and view.now - origin.ended_at >= WARNING)


def _review(view: View, incident: Incident, warnings: list[Anomaly]) -> Reviewed:
    first = min(warnings, key=lambda anomaly: anomaly.position, default=None)
    lessons = view.derived_from(view.derived_from([incident.record.position], [MissRecord.kind]), [ProposalRecord.kind])
    return Reviewed(
        incident=incident.record.id,
        summary=incident.record.shown(),
        occurred_at=moment(incident.time),
        caught=first is not None,
        notice=first.record.id if first else None,
        lead=timedelta(microseconds=max(0, incident.time - first.record.recorded_at)) if first else None,
        proposals=[one.record.id for one in load_proposals(view, lessons)],
    )
