"""How well the watch has done: what it caught, what it missed, and what it cried wolf about."""

from datetime import datetime, timedelta
from statistics import median

from watchkeep.core.results import Answer, Model
from watchkeep.core.time import moment
from watchkeep.core.view import View
from watchkeep.watch.acting.proposals import Proposal, load_proposals, present
from watchkeep.watch.incidents import WARNING, Incident, incidents_since
from watchkeep.watch.learning.warned import is_live, warnings_of
from watchkeep.watch.notices.listing import Board, Entry
from watchkeep.watch.notices.symptoms import Finding, current_findings
from watchkeep.watch.steps import MISS, PROPOSAL, unended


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
    board = Board(view)
    incidents = [incident for incident in incidents_since(view, since) if is_live(view, incident)]
    warned = warnings_of(view, board.lineage, incidents)
    useful = {finding.position for findings in warned.values() for finding in findings}
    findings = [one for one in current_findings(view, since=since) if one.record.recorded_at >= since]
    entries = board.entries(board.grouped([one for one in findings if one.warned]))
    idle = [entry for entry in entries if not entry.notice.quiet and _led_to_nothing(view, entry, useful)]
    reviewed = [_review(view, incident, warned[incident.record.position]) for incident in incidents]
    leads = [one.lead.total_seconds() for one in reviewed if one.lead is not None]
    proposals = load_proposals(view, unended(view, PROPOSAL, since=since))
    return Report(
        since=moment(since),
        caught=len(leads),
        missed=len(reviewed) - len(leads),
        false_alarms=len(idle),
        dismissed=sum(entry.group.origin.dismissed for entry in idle),
        notices=len(entries),
        quiet=sum(entry.notice.quiet for entry in entries),
        expected=sum(one.symptom.expected_by is not None for one in findings),
        median_lead=timedelta(seconds=median(leads)) if leads else None,
        incidents=reviewed,
        adjustments=[present(view, one) for one in proposals if one.action in ("monitor", "sensitivity")],
    )


def _led_to_nothing(view: View, entry: Entry, useful: set[int]) -> bool:
    origin = entry.group.origin
    if any(finding.position in useful or finding.incident for finding in entry.group.members):
        return False
    return origin.dismissed or (origin.ended_at is not None and view.now - origin.ended_at >= WARNING)


def _review(view: View, incident: Incident, warnings: list[Finding]) -> Reviewed:
    first = min(warnings, key=lambda finding: finding.position, default=None)
    lessons = view.derived_from(view.derived_from([incident.record.position], [MISS]), [PROPOSAL])
    return Reviewed(
        incident=incident.record.id,
        summary=incident.record.shown(),
        occurred_at=moment(incident.time),
        caught=first is not None,
        notice=first.record.id if first else None,
        lead=timedelta(microseconds=max(0, incident.time - first.record.recorded_at)) if first else None,
        proposals=[one.record.id for one in load_proposals(view, lessons)],
    )
