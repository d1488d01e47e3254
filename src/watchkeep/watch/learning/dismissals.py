"""A series whose notices keep being dismissed should be less sensitive, if that loses no warning of an incident."""

from collections.abc import Iterator
from functools import partial

from watchkeep.briefs.entries import Line
from watchkeep.core.text import inline, plural
from watchkeep.core.view import View
from watchkeep.watch.acting.proposals import Draft, load_proposals, propose
from watchkeep.watch.baselines.sensitivity import LEAST, sensitivity
from watchkeep.watch.incidents import incidents_since
from watchkeep.watch.learning.backtesting import HISTORY, try_sensitivity, within_reach
from watchkeep.watch.lineage import Lineage
from watchkeep.watch.notices.symptoms import OF_SERIES, Anomaly, findings_about, load_findings
from watchkeep.watch.planning import Write
from watchkeep.watch.queries import PROPOSAL

FEWEST = 2

_STEPS = (0.8, 0.67, 0.5, 0.33, 0.25, 0.1)


def dismissals(view: View, *, after: int | None) -> Iterator[Write]:
    sql = "SELECT DISTINCT target FROM watch_steps WHERE name = 'dismissed' AND time >= ? AND position > ?"
    lately = load_findings(view, sorted(view.db.column(sql, view.now - HISTORY, after or 0)))
    series = {(one.record.about[0], one.symptom.subject) for one in lately if one.symptom.kind in OF_SERIES}
    for entity, metric in sorted(series):
        dismissed = _unanswered(view, entity, metric)
        if len(dismissed) >= FEWEST and (draft := _lower(view, entity, metric, dismissed)):
            yield partial(propose, draft=draft)


def _unanswered(view: View, entity: int, metric: str) -> list[Anomaly]:
    """The dismissed notices since the last proposal for this series. None while one still waits."""
    proposals = load_proposals(view, view.about([entity], [PROPOSAL]))
    earlier = [one for one in proposals if one.action == "sensitivity" and one.plan["metric"] == metric]
    if any(not one.steps for one in earlier):
        return []
    last = max((one.record.position for one in earlier), default=0)
    return [
        one
        for one in findings_about(view, [entity], since=view.now - HISTORY)
        if one.dismissed and one.position > last and one.symptom.kind in OF_SERIES and one.symptom.subject == metric
    ]


def _lower(view: View, entity: int, metric: str, dismissed: list[Anomaly]) -> Draft | None:
    incidents = within_reach(Lineage(view), entity, incidents_since(view, view.now - HISTORY))
    held = sensitivity(view, entity, metric)
    now = try_sensitivity(view, entity, metric, held, incidents)
    spans = [(one.symptom.since, one.ended_at or view.at) for one in dismissed]
    for value in dict.fromkeys(round(max(LEAST, held * step), 2) for step in _STEPS):
        trial = try_sensitivity(view, entity, metric, value, incidents)
        if now.leads.keys() - trial.leads.keys():
            return None
        if value < held and not any(start <= onset <= end for onset in trial.onsets for start, end in spans):
            text = (
                f"Lower the sensitivity of {inline(metric)} on {view.names.text(entity)} from {held:g} to {value:g}:"
                f" {plural(len(dismissed), 'dismissed notice')} would not have been raised,"
                " and no warning of an incident would have been lost"
            )
            plan = {
                "metric": metric,
                "value": value,
                "previous": held,
                "false_alarms": trial.false_alarms - now.false_alarms,
            }
            return Draft("sensitivity", entity, Line(text, tuple(one.position for one in dismissed), (entity,)), plan)
    return None
