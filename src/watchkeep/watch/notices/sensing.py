"""What is wrong now, according to the baselines, the checks and the alerts."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from watchkeep.core.text import clip, fold, inline
from watchkeep.core.view import View
from watchkeep.episodes.alerts import OLD, Alert, firing_alerts
from watchkeep.feeds.checks import Check
from watchkeep.feeds.samples import list_series
from watchkeep.watch.baselines.deviations import Deviation, current_deviations
from watchkeep.watch.baselines.expectations import Stated, excuse, expectations
from watchkeep.watch.notices.scoring import deviation_size
from watchkeep.watch.notices.symptoms import Kind, Symptom

_TEXT_CHARACTERS = 300
_OF_STATUS: dict[str, tuple[Kind, float, str]] = {
    "error": ("error", 1.0, "ended in an error"),
    "fail": ("failure", 0.8, "failed"),
    "warn": ("warning", 0.3, "gave a warning"),
    "unchecked": ("unchecked", 0.2, "is unchecked"),
    "skipped": ("skipped", 0.0, "was skipped"),
}
_STALE: tuple[Kind, float, str] = ("stale", 0.7, "is stale")
_ALERT_SIZE = 0.8
_SIZE_OF_SEVERITY = {
    **dict.fromkeys(("critical", "crit", "page", "paging", "emergency", "fatal", "disaster", "high", "urgent"), 1.0),
    **dict.fromkeys(("p0", "p1", "sev0", "sev1"), 1.0),
    **dict.fromkeys(("warning", "warn", "minor", "low", "ticket", "p3", "sev3"), 0.5),
    **dict.fromkeys(("info", "informational", "none", "p4", "p5", "sev4", "sev5"), 0.2),
}
_OF_A_RUN = frozenset({"run_seconds", "rows_affected", "rows_written", "bytes_written"})


def sense(view: View, checks: list[Check], *, after: int | None) -> list[Symptom]:
    """With `after`, a position, deviations that came and went since then are included."""
    alerts = [of_alert(alert) for alert in firing_alerts(view) if not alert.heartbeat]
    runs = {check.entity: check for check in sorted(checks, key=lambda check: check.time) if check.kind == "run"}
    deviations = [one for one in current_deviations(view, after=after) if not _nothing_due(view, one, runs)]
    return [*map(_of_deviation, deviations), *excused(view, [*filter(None, map(of_check, checks)), *alerts])]


def _nothing_due(view: View, deviation: Deviation, runs: dict[int, Check]) -> bool:
    """A run that was skipped, failed or reused gives no figures, so their silence is no trouble of its own."""
    if deviation.kind != "silence" or deviation.metric not in _OF_A_RUN or not (run := runs.get(deviation.entity)):
        return False
    return all(one.last < run.time for one in list_series(view, [run.entity]) if one.metric == deviation.metric)


def excused(view: View, symptoms: list[Symptom]) -> Iterator[Symptom]:
    """Mark the symptoms that a stated expectation covers. An alert must be covered for as long as it fires."""
    same = view.linked_sets(symptom.entity for symptom in symptoms if symptom.entity)
    stated: defaultdict[int | None, list[Stated]] = defaultdict(list)
    for one in expectations(view, same):
        for entity in same[one.record.about[0]]:
            stated[entity].append(one)
    for symptom in symptoms:
        # Two checks of one name differ in a suffix, as "freshness (dbt)" does.
        name = symptom.subject if symptom.alert else symptom.subject.partition(" (")[0]
        when, late = view.now if symptom.alert else symptom.since, symptom.kind == "stale" or name == "freshness"
        own = stated[symptom.entity]
        covering = excuse(own, symptom.subject, when, late=late) or excuse(own, name, when, late=late)
        yield replace(symptom, expected_by=covering.record.position) if covering else symptom


def of_check(check: Check) -> Symptom | None:
    if check.status == "pass" or (check.status == "skipped" and check.kind != "run"):
        return None
    kind, size, verb = _STALE if (check.kind, check.status) == ("freshness", "fail") else _OF_STATUS[check.status]
    if check.name != check.kind:
        verb = "failed" if kind == "stale" else verb
        what = f"{'test' if check.kind == 'test' else 'check'} {check.name}"
    else:
        what = "the data" if kind == "stale" else check.name
    text = clip(inline(f"{what} {verb}" + (f": {check.message}" if check.message else "")), _TEXT_CHARACTERS)
    size = 1.0 if check.kind == "run" and kind == "failure" else size
    old = check.record.written_at - check.time > OLD
    return Symptom(check.entity, kind, check.name, text, check.time, size, (check.record.position,), historical=old)


def of_alert(alert: Alert) -> Symptom:
    return Symptom(
        alert.entity,
        "alert",
        clip(inline(alert.name), _TEXT_CHARACTERS),
        clip(inline(alert.text), _TEXT_CHARACTERS),
        alert.since,
        alert_size(alert.severity),
        tuple(dict.fromkeys((alert.record.position, alert.latest.position))),
        historical=alert.history,
        alert=alert,
    )


def alert_size(severity: str | None) -> float:
    return _SIZE_OF_SEVERITY.get("".join(filter(str.isalnum, fold(severity or ""))), _ALERT_SIZE)


def _of_deviation(deviation: Deviation) -> Symptom:
    return Symptom(
        deviation.entity,
        deviation.kind,
        deviation.metric,
        deviation.words,
        deviation.since,
        deviation_size(deviation.size),
        (deviation.evidence,) if deviation.evidence else (),
        deviation.excuse.record.position if deviation.excuse else None,
        deviation.historical,
        deviation.until,
    )
