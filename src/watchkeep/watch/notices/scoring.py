"""The factors of a notice's score. Each runs from 0 to 1, and says why in words."""

import math
from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import NamedTuple

from watchkeep.core.text import clip, inline, plural
from watchkeep.core.view import View
from watchkeep.feeds.checks import read_checks
from watchkeep.graph.entities import Entity
from watchkeep.watch.notices.symptoms import OF_CHECKS, Anomaly, standing_act
from watchkeep.watch.queries import latest
from watchkeep.watch.settings import Factor

USUAL_CRITICALITY = 0.3
# Things of these types exist because somebody relies on them, even if nobody has said how much.
_USE_CASES = frozenset({"exposure", "metric", "dashboard", "report", "use_case"})
_USE_CASE_CRITICALITY = 0.7
_MANY_CONSUMERS = 20
_HUGE_DEVIATION = 16


class Reasoned(NamedTuple):
    value: float
    reason: str


def score(factors: Mapping[Factor, Reasoned], weights: Mapping[Factor, float]) -> float:
    total = sum(weights.get(name, 0) * factor.value for name, factor in factors.items())
    return round(total / sum(weights.values()), 4)


def criticality(entity: Entity | None) -> Reasoned:
    if entity is None or entity.criticality is None:
        return Reasoned(USUAL_CRITICALITY, "no criticality is set")
    return Reasoned(entity.criticality, f"{entity.id} has criticality {entity.criticality:g}")


def use_cases(downstream: Sequence[Entity]) -> Reasoned:
    weightiest = max(downstream, key=_importance, default=None)
    if weightiest is None or not _importance(weightiest):
        return Reasoned(0.0, "nothing known to matter lies downstream")
    return Reasoned(_importance(weightiest), f"{weightiest.id} lies downstream")


def consumers(count: int) -> Reasoned:
    value = min(1.0, math.log1p(count) / math.log1p(_MANY_CONSUMERS))
    return Reasoned(round(value, 4), f"{plural(count, 'consumer')} downstream" if count else "nothing depends on it")


def history(times: int, mattered: int) -> Reasoned:
    """By the rule of succession: a half with no history, and less each time that it leads to nothing."""
    reason = f"seen {plural(times, 'time')} before, and {mattered or 'none'} led to an incident"
    return Reasoned(round((mattered + 1) / (times + 2), 4), reason if times else "not seen before")


def deviation_size(multiple: float) -> float:
    """For a value this many times further from normal than its limit. No statistic weighs as much as a failed run."""
    return round(0.3 + 0.4 * min(1.0, math.log(multiple, _HUGE_DEVIATION)), 4)


def _importance(entity: Entity) -> float:
    if entity.criticality is not None:
        return entity.criticality
    return _USE_CASE_CRITICALITY if entity.type in _USE_CASES else 0.0


DISMISSALS = 3
FAILURES_IN_A_ROW = 3


def why_flaky(view: View, anomaly: Anomaly, earlier: Sequence[Anomaly]) -> str | None:
    """The reason for which a failed check is quiet, if it is. `earlier` are its like, oldest first."""
    if anomaly.symptom.kind not in OF_CHECKS or _taken_seriously(anomaly):
        return None
    lately = takewhile(lambda one: not _taken_seriously(one), reversed(earlier))
    dismissed = [one for one in lately if one.dismissed]
    if len(dismissed) < DISMISSALS or _persists(view, anomaly, dismissed):
        return None
    acts = view.records(step.position for one in dismissed if (step := standing_act(one.steps)))
    reason = next((f": {clip(inline(text), 200)}" for act in acts.values() if (text := act.text)), "")
    return f"flaky, as it was dismissed {len(dismissed)} times{reason}"


def _taken_seriously(anomaly: Anomaly) -> bool:
    return not anomaly.dismissed and latest(anomaly.steps, "acknowledged", "escalated", "reopened") is not None


def _persists(view: View, anomaly: Anomaly, dismissed: list[Anomaly]) -> bool:
    """It has failed several times running, and for longer than any that was dismissed."""
    symptom = anomaly.symptom
    results = read_checks(view, anomaly.record.about, since=symptom.since)
    end = anomaly.ended_at or view.at
    times = [one.time for one in results if one.name == symptom.subject and one.status != "pass" and one.time <= end]
    longest = max((one.ended_at or end) - one.symptom.since for one in dismissed)
    return len(times) >= FAILURES_IN_A_ROW and times[-1] - symptom.since > longest
