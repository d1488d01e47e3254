"""Bringing the stored notices into line with what is wrong now."""

from collections.abc import Container, Hashable, Iterator
from functools import partial

from watchkeep.core.time import moment
from watchkeep.core.view import View
from watchkeep.episodes.alerts import recovery_of
from watchkeep.episodes.chains import Thread, load_threads
from watchkeep.feeds.checks import latest_checks, read_checks
from watchkeep.feeds.samples import list_series
from watchkeep.graph.entities import describe
from watchkeep.watch.monitors.abandoned import Feeds
from watchkeep.watch.notices.sensing import sense
from watchkeep.watch.notices.symptoms import (
    DEPARTURES,
    OF_SERIES,
    Anomaly,
    Symptom,
    findings_about,
    load_findings,
    much_worse,
    record_finding,
)
from watchkeep.watch.planning import Write
from watchkeep.watch.queries import NOTICE, StepName, latest, take_step, unended

# A deviation's size grows by this much each time that it doubles.
_WORSE = 0.1


def reconcile(view: View, *, after: int | None) -> Iterator[Write]:
    checks = latest_checks(view)
    sensed = sense(view, checks, after=after)
    unwatched = _unwatched(view, sensed)
    symptoms = [symptom for symptom in sensed if symptom.key not in unwatched]
    passing = {(check.entity, check.name) for check in checks if check.status == "pass"}
    current = {symptom.key: symptom for symptom in symptoms if symptom.until is None}
    # A check that was skipped this time has not recovered.
    untried = {(check.entity, check.name) for check in checks if check.status in ("skipped", "unchecked")}
    findings = load_findings(view, unended(view, NOTICE))
    alerts = [finding.symptom.evidence[0] for finding in findings if finding.symptom.kind == "alert"]
    threads = load_threads(view, [*alerts, *filter(None, (finding.incident for finding in findings))])
    threads |= load_threads(view, {one.incident for one in threads.values() if one.incident} - threads.keys())
    for finding in findings:
        held = finding.symptom
        if held.kind == "precursor":
            if finding.state == "resolved":
                yield partial(take_step, target=finding.record, name="resolved", time=held.until)
        elif (now := current.get(held.key)) and not _starts_afresh(view, finding, now, threads, after):
            del current[held.key]
            yield from _updates(finding, now, threads)
        elif now or held.kind not in ("error", "failure", "stale") or (held.entity, held.subject) not in untried:
            doubt = (
                "a new notice follows it" if now else unwatched.get(held.key) or _doubt(view, held, threads, passing)
            )
            yield partial(take_step, target=finding.record, name="resolved", text=doubt, recovered=doubt is None)
    for symptom in (*_unrecorded(view, [one for one in symptoms if one.until is not None]), *current.values()):
        yield partial(record_finding, symptom=symptom)


def _unwatched(view: View, symptoms: list[Symptom]) -> dict[Hashable, str]:
    """The keys of those that raise nothing, and why. An alert that fires counts, whatever the graph says."""
    feeds, found = Feeds(view), dict[Hashable, str]()
    fed = [symptom for symptom in symptoms if symptom.kind != "alert"]
    described = describe(view, {symptom.entity for symptom in fed if symptom.entity})
    for symptom in fed:
        entity = described.get(symptom.entity or 0)
        if entity and entity.retired_at and entity.retired_at <= moment(view.at):
            found[symptom.key] = "its entity is retired"
        elif _abandoned(view, feeds, symptom):
            found[symptom.key] = "its monitor was removed"
    return found


def _doubt(view: View, ended: Symptom, threads: dict[int, Thread], passing: Container[object]) -> str | None:
    """Why a symptom has gone, if it is not known to have recovered."""
    if ended.kind in OF_SERIES:
        return None
    if ended.kind != "alert":
        return None if (ended.entity, ended.subject) in passing else "its check has ended, or fails in another way"
    thread = threads.get(ended.evidence[0])
    if ended.alert and recovery_of(view, ended.alert) is not None:
        return None
    if thread is None or thread.closing is None:
        return "its alert was moved, disputed or withdrawn"
    return "no longer heard of" if thread.closing.data["outcome"] == "unknown" else "its alert was closed"


def _abandoned(view: View, feeds: Feeds, symptom: Symptom) -> bool:
    """With its monitor gone, nothing could ever show that it has recovered."""
    if not feeds.any_ended or symptom.entity is None or symptom.kind not in (*OF_SERIES, "stale"):
        return False
    last_fed = _last_seen(view, symptom)
    return feeds.abandoned(symptom.entity, symptom.subject, is_check=symptom.kind == "stale", last_fed=last_fed)


def _starts_afresh(view: View, finding: Anomaly, now: Symptom, threads: dict[int, Thread], after: int | None) -> bool:
    """It is no longer expected, or no longer history, or it has come back since it recovered or was closed."""
    held = finding.symptom
    if (held.expected_by is None) != (now.expected_by is None) or (held.historical and not now.historical):
        return True
    if held.kind == "alert":
        return False  # Each occurrence has an episode, and so a key, of its own.
    if not now.historical and now.evidence[0] > max(finding.position, after or 0) and _recovered(view, held, now):
        return True
    closing = _closing(threads.get(finding.incident or 0))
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


def _closing(incident: Thread | None) -> int | None:
    closing = incident and incident.closing
    return closing.position if closing and closing.data["outcome"] != "superseded" else None


def _last_seen(view: View, symptom: Symptom) -> int:
    if symptom.entity and symptom.kind in DEPARTURES:
        return max(one.position for one in list_series(view, [symptom.entity]) if one.metric == symptom.subject)
    return max(symptom.evidence, default=0)


def _updates(finding: Anomaly, now: Symptom, threads: dict[int, Thread]) -> Iterator[Write]:
    held, step = finding.symptom, partial(take_step, target=finding.record)
    if name := _revision(finding, now):
        size = now.size if held.kind == "alert" else max(now.size, held.size)
        yield partial(step, name=name, text=now.text, quoting=now.evidence, kind=now.kind, size=size)
    if _closing(threads.get(finding.incident or 0)):
        # A check or a series is given until its next result. An alert that is firing is never put away.
        if held.kind == "alert":
            yield partial(step, name="released", text="its incident has closed, and it is still firing")
        elif not latest(finding.steps, "closed"):
            yield partial(step, name="closed")
    elif held.kind == "alert" and finding.incident is None:
        joined = threads[held.evidence[0]].incident
        if joined in threads and not _closing(threads[joined]):
            yield partial(step, name="escalated", link=joined)


def _revision(finding: Anomaly, now: Symptom) -> StepName | None:
    """`aggravated` is a worsening that people should hear of, measured from the last such, or from an easing."""
    held = finding.symptom
    if held.kind in DEPARTURES:
        changed = now.size >= held.size + _WORSE or (now.kind != held.kind and now.kind != "spike")
    else:
        changed = now.alert is not None and now.alert.latest != now.alert.record and now.size != held.size
    if not changed:
        return None
    if held.kind == "alert" and now.size < held.size:
        return "eased"
    last = latest(finding.steps, "aggravated", "eased")
    return "aggravated" if much_worse(now.size, finding.size_at(last.position if last else 0)) else "worsened"


def _unrecorded(view: View, passed: list[Symptom]) -> list[Symptom]:
    """Of the deviations that have come and gone, those that no earlier pass saw."""
    if not passed:
        return []
    entities = {symptom.entity for symptom in passed if symptom.entity}
    earlier = findings_about(view, entities, since=min(symptom.since for symptom in passed))
    seen = {(one.symptom.pattern, one.symptom.since) for one in earlier}
    return [symptom for symptom in passed if (symptom.pattern, symptom.since) not in seen]
