"""Telling a check that people keep dismissing from one that has really broken."""

from collections.abc import Sequence
from itertools import takewhile

from watchkeep.core.text import clip, inline
from watchkeep.core.view import View
from watchkeep.feeds.checks import read_checks
from watchkeep.watch.notices.symptoms import OF_CHECKS, Finding, standing_act
from watchkeep.watch.steps import latest

DISMISSALS = 3
FAILURES_IN_A_ROW = 3


def why_flaky(view: View, finding: Finding, earlier: Sequence[Finding]) -> str | None:
    """The reason for which a failed check is quiet, if it is. `earlier` are its like, oldest first."""
    if finding.symptom.kind not in OF_CHECKS or _taken_seriously(finding):
        return None
    lately = takewhile(lambda one: not _taken_seriously(one), reversed(earlier))
    dismissed = [one for one in lately if one.dismissed]
    if len(dismissed) < DISMISSALS or _persists(view, finding, dismissed):
        return None
    acts = view.records(step.position for one in dismissed if (step := standing_act(one.steps)))
    reason = next((f": {clip(inline(text), 200)}" for act in acts.values() if (text := act.text)), "")
    return f"flaky, as it was dismissed {len(dismissed)} times{reason}"


def _taken_seriously(finding: Finding) -> bool:
    return not finding.dismissed and latest(finding.steps, "acknowledged", "escalated", "reopened") is not None


def _persists(view: View, finding: Finding, dismissed: list[Finding]) -> bool:
    """It has failed several times running, and for longer than any that was dismissed."""
    symptom = finding.symptom
    results = read_checks(view, finding.record.about, since=symptom.since)
    end = finding.ended_at or view.at
    times = [one.time for one in results if one.name == symptom.subject and one.status != "pass" and one.time <= end]
    longest = max((one.ended_at or end) - one.symptom.since for one in dismissed)
    return len(times) >= FAILURES_IN_A_ROW and times[-1] - symptom.since > longest
