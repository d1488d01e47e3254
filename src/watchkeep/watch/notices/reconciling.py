"""Bringing the stored notices into line with what is wrong now."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from watchkeep.episodes.threads import Thread, load_threads
from watchkeep.feeds.checks import latest_checks, read_checks
from watchkeep.feeds.samples import list_series
from watchkeep.store.view import View
from watchkeep.watch.monitors.abandoned import Feeds
from watchkeep.watch.notices.findings import (
    DEPARTURES,
    OF_SERIES,
    Finding,
    Symptom,
    findings_about,
    load_findings,
    record_finding,
)
from watchkeep.watch.notices.sensing import sense
from watchkeep.watch.planning import Write
from watchkeep.watch.steps import NOTICE, latest, take_step, unended

# A deviation's size grows by this much each time that it doubles.
_WORSE = 0.1


def reconcile(view: View, *, after: int | None) -> Iterator[Write]:
    checks = latest_checks(view)
    feeds = Feeds(view)
    symptoms = [one for one in sense(view, checks, after=after) if not _abandoned(view, feeds, one)]
    current = {symptom.key: symptom for symptom in symptoms if symptom.until is None}
    # A check that was skipped this time has not recovered.
    untried = {(check.entity, check.name) for check in checks if check.status in ("skipped", "unchecked")}
    findings = load_findings(view, unended(view, NOTICE))
    alerts = [finding.symptom.evidence[0] for finding in findings if finding.symptom.kind == "alert"]
    threads = load_threads(view, [*alerts, *filter(None, (finding.incident for finding in findings))])
    for finding in findings:
        held = finding.symptom
        if held.kind == "precursor":
            if finding.state == "resolved":
                yield partial(take_step, target=finding.record, name="resolved", time=held.until)
        elif (now := current.get(held.key)) and not _starts_afresh(view, finding, now, threads, after):
            del current[held.key]
            yield from _updates(finding, now, threads)
        elif now or held.kind not in ("error", "failure", "stale") or (held.entity, held.subject) not in untried:
            yield partial(take_step, target=finding.record, name="resolved")
    for symptom in (*_unrecorded(view, [one for one in symptoms if one.until is not None]), *current.values()):
        yield partial(record_finding, symptom=symptom)


def _abandoned(view: View, feeds: Feeds, symptom: Symptom) -> bool:
    """With its monitor gone, nothing could ever show that it has recovered."""
    if not feeds.any_ended or symptom.entity is None or symptom.kind not in (*OF_SERIES, "stale"):
        return False
    last_fed = _last_seen(view, symptom)
    return feeds.abandoned(symptom.entity, symptom.subject, is_check=symptom.kind == "stale", last_fed=last_fed)


def _starts_afresh(view: View, finding: Finding, now: Symptom, threads: dict[int, Thread], after: int | None) -> bool:
    """It is no longer expected, or no longer history, or it has come back since it recovered or was closed."""
    held = finding.symptom
    if (held.expected_by is None) != (now.expected_by is None) or (held.historical and not now.historical):
        return True
    if not now.historical and now.evidence[0] > max(finding.position, after or 0) and _recovered(view, held, now):
        return True
    closing = _closing(finding, threads)
    return closing is not None and _last_seen(view, now) > closing


def _recovered(view: View, held: Symptom, now: Symptom) -> bool:
    """Whether all was well for a while that no pass saw. A dismissal of one fault must not hide the next."""
    if held.kind in OF_SERIES:
        return now.since > held.since
    results = read_checks(view, [held.entity], since=held.since) if held.entity else []
    return any(
        (check.name, check.status) == (held.subject, "pass") and check.record.position > held.evidence[0]
        for check in results
    )


def _closing(finding: Finding, threads: dict[int, Thread]) -> int | None:
    thread = threads.get(finding.incident or 0)
    closing = thread and thread.closing
    return closing.position if closing and closing.data["outcome"] != "superseded" else None


def _last_seen(view: View, symptom: Symptom) -> int:
    if symptom.entity and symptom.kind in DEPARTURES:
        return max(one.position for one in list_series(view, [symptom.entity]) if one.metric == symptom.subject)
    return max(symptom.evidence, default=0)


def _updates(finding: Finding, now: Symptom, threads: dict[int, Thread]) -> Iterator[Write]:
    held, step = finding.symptom, partial(take_step, target=finding.record)
    if held.kind in DEPARTURES and (now.size >= held.size + _WORSE or (now.kind != held.kind and now.kind != "spike")):
        worse = replace(now, size=max(now.size, held.size))
        yield partial(step, name="worsened", text=worse.text, quoting=worse.evidence, kind=worse.kind, size=worse.size)
    alert = threads.get(held.evidence[0]) if held.kind == "alert" else None
    if alert and alert.incident and finding.incident is None:
        yield partial(step, name="escalated", link=alert.incident)
    if _closing(finding, threads) and not latest(finding.steps, "closed"):
        yield partial(step, name="closed")


def _unrecorded(view: View, passed: list[Symptom]) -> list[Symptom]:
    """Of the deviations that have come and gone, those that no earlier pass saw."""
    if not passed:
        return []
    entities = {symptom.entity for symptom in passed if symptom.entity}
    earlier = findings_about(view, entities, since=min(symptom.since for symptom in passed))
    seen = {(one.symptom.pattern, one.symptom.since) for one in earlier}
    return [symptom for symptom in passed if (symptom.pattern, symptom.since) not in seen]
