"""What is wrong now by the baselines, the checks and the alerts, and bringing the stored notices into line."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import replace
from functools import partial
from itertools import takewhile

from watchkeep.core.text import clip, fold, inline
from watchkeep.core.time import HOUR, WEEK, moment
from watchkeep.core.view import View
from watchkeep.episodes.alerts import OLD, Alert, firing_alerts, load_alerts, recovery_of
from watchkeep.episodes.queries import episodes_of, open_episodes
from watchkeep.episodes.reading import Chain, load_chains
from watchkeep.feeds.checks import Check, latest_checks, read_checks
from watchkeep.feeds.samples import list_series
from watchkeep.graph.entities import describe
from watchkeep.watch.baselines.deviations import Deviation, current_deviations, ending_of
from watchkeep.watch.baselines.expectations import Stated, excuse, expectations
from watchkeep.watch.monitors.settings import MonitorHistory
from watchkeep.watch.notices.loads import load_ending, load_symptoms
from watchkeep.watch.notices.scoring import deviation_size
from watchkeep.watch.notices.symptoms import (
    CRITICAL,
    DEPARTURES,
    OF_SERIES,
    Anomaly,
    Symptom,
    anomalies_about,
    load_anomalies,
    much_worse,
    record_anomaly,
)
from watchkeep.watch.queries import Write, latest, take_step, unended
from watchkeep.watch.records import Kind, NoticeRecord, StepName

_TEXT_CHARACTERS = 300
_JUST_RECOVERED = HOUR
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
    """With `after`, a position, what came and went since then is included."""
    alerts = [of_alert(alert) for alert in firing_alerts(view) if not alert.heartbeat]
    alerts += _passed_alerts(view, after)
    runs = {check.entity: check for check in sorted(checks, key=lambda check: check.time) if check.kind == "run"}
    deviations = [one for one in current_deviations(view, after=after) if not _nothing_due(view, one, runs)]
    others = [*filter(None, map(of_check, checks)), *load_symptoms(view), *alerts]
    return [*map(_of_deviation, deviations), *excused(view, others)]


def _passed_alerts(view: View, after: int | None) -> Iterator[Symptom]:
    """Critical alerts that have just recovered and that no pass saw firing, as when only the resolution arrived."""
    new = set(episodes_of(view.db, "alert", since=view.now - WEEK, after=after))
    new -= set(open_episodes(view.db, "alert", among=new))
    new -= {notice.derived_from[0] for notice in view.stream(view.derived_from(new, [NoticeRecord.kind]))}
    for alert in load_alerts(view, sorted(new)).values():
        symptom = of_alert(alert)
        if symptom.severity != CRITICAL or alert.heartbeat or alert.record.dropped:
            continue
        if (end := recovery_of(view, alert)) is not None and view.now - end < _JUST_RECOVERED:
            yield replace(symptom, until=min(max(end, alert.since), view.now))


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


# A deviation's size grows by this much each time that it doubles.
_WORSE = 0.1


def reconcile(view: View, *, after: int | None, polled: bool = True) -> Iterator[Write]:
    """Until the monitors are `polled`, what has not arrived may only not have been fetched, and opens no notice."""
    checks = latest_checks(view)
    sensed = sense(view, checks, after=after)
    unwatched = _unwatched(view, sensed)
    symptoms = [symptom for symptom in sensed if symptom.key not in unwatched]
    current = {symptom.key: symptom for symptom in symptoms if symptom.until is None}
    # A check that was skipped this time has not recovered.
    untried = {(check.entity, check.name) for check in checks if check.status in ("skipped", "unchecked")}
    anomalies = load_anomalies(view, unended(view, NoticeRecord.kind))
    alerts = [anomaly.symptom.evidence[0] for anomaly in anomalies if anomaly.symptom.kind == "alert"]
    chains = load_chains(view, [*alerts, *filter(None, (anomaly.incident for anomaly in anomalies))])
    chains |= load_chains(view, {one.incident for one in chains.values() if one.incident} - chains.keys())
    for anomaly in anomalies:
        held = anomaly.symptom
        if held.kind == "precursor":
            if anomaly.state == "resolved":
                yield partial(take_step, target=anomaly.record, name="resolved", time=held.until)
        elif (now := current.get(held.key)) and not _starts_afresh(view, anomaly, now, chains, after):
            del current[held.key]
            yield from _updates(anomaly, now, chains)
        elif now or held.kind not in ("error", "failure", "stale") or (held.entity, held.subject) not in untried:
            reason = "a new notice follows it" if now else unwatched.get(held.key)
            time, doubt = (view.now, reason) if reason else _ending(view, held, chains)
            time = min(max(time, held.since), view.now)
            yield partial(take_step, target=anomaly.record, name="resolved", text=doubt, time=time, recovered=not doubt)
    for symptom in (*_unrecorded(view, [one for one in symptoms if one.until is not None]), *current.values()):
        if polled or symptom.until is not None or symptom.kind not in ("silence", "load"):
            yield partial(record_anomaly, symptom=symptom)


def _unwatched(view: View, symptoms: list[Symptom]) -> dict[Hashable, str]:
    """The keys of those that raise nothing, and why. An alert that fires counts, whatever the graph says."""
    feeds, found = MonitorHistory(view), dict[Hashable, str]()
    fed = [symptom for symptom in symptoms if symptom.kind != "alert"]
    described = describe(view, {symptom.entity for symptom in fed if symptom.entity})
    for symptom in fed:
        entity = described.get(symptom.entity or 0)
        if entity and entity.retired_at and entity.retired_at <= moment(view.at):
            found[symptom.key] = "its entity is retired"
        elif _abandoned(view, feeds, symptom):
            found[symptom.key] = "its monitor was removed"
    return found


def _ending(view: View, ended: Symptom, chains: dict[int, Chain]) -> tuple[int, str | None]:
    """When a symptom went, and why, if it is not known to have recovered."""
    if ended.kind in OF_SERIES and ended.entity:
        return ending_of(view, ended.entity, ended.subject, ended.since)
    if ended.kind == "load" and ended.entity:
        return load_ending(view, ended.entity)
    if ended.kind != "alert":
        passed = list(takewhile(lambda check: check.status == "pass", reversed(_results(view, ended))))
        return (passed[-1].time, None) if passed else (view.now, "its check has ended, or fails in another way")
    if ended.alert and (recovered_at := recovery_of(view, ended.alert)) is not None:
        return recovered_at, None
    chain = chains.get(ended.evidence[0])
    if chain is None or chain.closing is None:
        return view.now, "its alert was moved, disputed or withdrawn"
    return (
        view.now,
        "its sender has stopped reporting it" if chain.closing.outcome == "unknown" else "its alert was closed",
    )


def _results(view: View, symptom: Symptom) -> list[Check]:
    """Those of its check since it began, oldest first."""
    results = read_checks(view, [symptom.entity], since=symptom.since) if symptom.entity else []
    return [check for check in results if check.name == symptom.subject]


def _abandoned(view: View, feeds: MonitorHistory, symptom: Symptom) -> bool:
    """With its monitor gone, nothing could ever show that it has recovered."""
    if not feeds.any_ended or symptom.entity is None or symptom.kind not in (*OF_SERIES, "stale"):
        return False
    last_fed = _last_seen(view, symptom)
    return feeds.abandoned(symptom.entity, symptom.subject, is_check=symptom.kind == "stale", last_fed=last_fed)


def _starts_afresh(view: View, anomaly: Anomaly, now: Symptom, chains: dict[int, Chain], after: int | None) -> bool:
    """It is no longer expected, or no longer history, or it has come back since it recovered or was closed."""
    held = anomaly.symptom
    if (held.expected_by is None) != (now.expected_by is None) or (held.historical and not now.historical):
        return True
    if held.kind == "alert":
        return False  # Each occurrence has an episode, and so a key, of its own.
    if not now.historical and now.evidence[0] > max(anomaly.position, after or 0) and _recovered(view, held, now):
        return True
    closing = _closing(chains.get(anomaly.incident or 0))
    return closing is not None and _last_seen(view, now) > closing


def _recovered(view: View, held: Symptom, now: Symptom) -> bool:
    """Whether all was well for a while that no pass saw. A dismissal of one fault must not hide the next."""
    if held.kind in OF_SERIES or held.kind == "load":
        return now.since > held.since
    return any(check.status == "pass" and check.record.position > held.evidence[0] for check in _results(view, held))


def _closing(incident: Chain | None) -> int | None:
    closing = incident and incident.closing
    return closing.position if closing and closing.outcome != "superseded" else None


def _last_seen(view: View, symptom: Symptom) -> int:
    if symptom.entity and symptom.kind in DEPARTURES:
        return max(one.position for one in list_series(view, [symptom.entity]) if one.metric == symptom.subject)
    return max(symptom.evidence, default=0)


def _updates(anomaly: Anomaly, now: Symptom, chains: dict[int, Chain]) -> Iterator[Write]:
    held, step = anomaly.symptom, partial(take_step, target=anomaly.record)
    if name := _revision(anomaly, now):
        size = now.size if held.kind == "alert" else max(now.size, held.size)
        yield partial(step, name=name, text=now.text, quoting=now.evidence, symptom_kind=now.kind, size=size)
    if _closing(incident := chains.get(anomaly.incident or 0)):
        # A check or a series is given until its next result. An alert that is firing is never put away, and nor is
        # anything by an incident that an agent opened for it, or no person might ever hear of it.
        if held.kind == "alert" or (incident and incident.opening.source == "agent"):
            yield partial(step, name="released", text="its incident has closed, and it is still firing")
        elif not latest(anomaly.steps, "closed"):
            yield partial(step, name="closed")
    elif held.kind == "alert" and anomaly.incident is None:
        joined = chains[held.evidence[0]].incident
        if joined in chains and not _closing(chains[joined]):
            yield partial(step, name="escalated", link=joined)


def _revision(anomaly: Anomaly, now: Symptom) -> StepName | None:
    """`aggravated` is a worsening that people should hear of, measured from the last such, or from an easing."""
    held = anomaly.symptom
    if held.kind in DEPARTURES:
        changed = now.size >= held.size + _WORSE or (now.kind != held.kind and now.kind != "spike")
    elif held.kind == "load":
        changed = now.text != held.text
    else:
        changed = now.alert is not None and now.alert.latest != now.alert.record and now.size != held.size
    if not changed:
        return None
    if held.kind == "alert" and now.size < held.size:
        return "eased"
    last = latest(anomaly.steps, "aggravated", "eased")
    return "aggravated" if much_worse(now.size, anomaly.size_at(last.position if last else 0)) else "worsened"


def _unrecorded(view: View, passed: list[Symptom]) -> list[Symptom]:
    """Of the symptoms that have come and gone, those that no earlier pass saw."""
    deviations = [symptom for symptom in passed if symptom.kind != "alert"]
    if not deviations:
        return passed
    entities = {symptom.entity for symptom in deviations if symptom.entity}
    earlier = anomalies_about(view, entities, since=min(symptom.since for symptom in deviations))
    seen = {(one.symptom.pattern, one.symptom.since) for one in earlier}
    return [symptom for symptom in passed if (symptom.pattern, symptom.since) not in seen]
