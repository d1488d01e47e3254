"""Which notices came before which incidents."""

from collections.abc import Sequence

from watchkeep.core.time import DAY
from watchkeep.core.view import View
from watchkeep.episodes.alerts import OLD
from watchkeep.watch.incidents import WARNING, Incident
from watchkeep.watch.lineage import Lineage
from watchkeep.watch.notices.symptoms import Finding, current_findings

# A notice that has been open for longer is part of the scenery.
_FRESH = 3 * DAY


def is_live(view: View, incident: Incident) -> bool:
    """It was reported at the time or, if later, by hand about a time when the store already existed."""
    record = incident.record
    if record.recorded_at - incident.time <= OLD:
        return True
    by_hand = record.origin is None and not record.data.get("history")
    first_write = view.db.value("SELECT recorded_at FROM records WHERE kind = 'name' ORDER BY position LIMIT 1")
    return by_hand and bool(incident.time >= first_write)


def warnings_of(view: View, lineage: Lineage, incidents: Sequence[Incident]) -> dict[int, list[Finding]]:
    """For each incident's position, the notices on it or upstream that came first, or that it was opened from."""
    if not incidents:
        return {}
    findings = [one for one in current_findings(view, since=min(one.time for one in incidents) - WARNING) if one.warned]
    found = {}
    for incident in incidents:
        near = lineage.ids(lineage.around(incident.entities + incident.causes, "upstream"))
        found[incident.record.position] = [
            finding
            for finding in findings
            if _gave_rise_to(finding, incident) or (finding.symptom.entity in near and _came_before(finding, incident))
        ]
    return found


def _gave_rise_to(finding: Finding, incident: Incident) -> bool:
    joined = finding.symptom.kind == "alert" and finding.symptom.evidence[0] in incident.members
    return finding.incident == incident.record.position or joined


def _came_before(finding: Finding, incident: Incident) -> bool:
    ended = finding.ended_at
    recent = ended is None or incident.time - ended <= WARNING
    return recent and 0 <= incident.time - finding.record.recorded_at <= _FRESH
