"""The lines of a brief for what is amiss in its neighbourhood."""

from collections.abc import Iterator

from watchkeep.briefs.entries import Entry, Wording, remarks
from watchkeep.briefs.traversal import Neighbourhood
from watchkeep.core.time import show_time
from watchkeep.core.view import View
from watchkeep.watch.notices.symptoms import open_anomalies


def notice_entries(view: View, around: Neighbourhood, wording: Wording) -> Iterator[Entry]:
    findings = open_anomalies(view, around.places) if around.places else []
    wording.learn_subjects(finding.record.about for finding in findings)
    for finding in findings:
        symptom, (lead, named) = finding.symptom, wording.subject(finding.record.about, always=True)
        said = remarks(f"since {show_time(symptom.since)}", None if finding.state == "open" else finding.state)
        yield Entry(
            "notices",
            around.weight(finding.record.about) * (0.6 + 1.2 * symptom.size),
            lead + wording.excerpt(symptom.text, 0.4) + said,
            cited=(finding.position,),
            entities=named,
            quoted=tuple(step.position for step in finding.steps if step.name == "worsened"),
            sort="notice",
        )
