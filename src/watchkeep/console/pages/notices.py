"""Notices: what needs attention, and one notice with its answer."""

from datetime import timedelta

from starlette.responses import RedirectResponse, Response

from watchkeep.console.drawing.charts import Chart, series_chart
from watchkeep.console.request import Context, Done, Page, Visit
from watchkeep.core.text import plural
from watchkeep.watch.notices.triage import Effect, Notice

_OF_A_SERIES = ("spike", "shift", "flat", "silence")
_POINTS_BEFORE = 60


def home(visit: Visit) -> Response:
    return RedirectResponse(visit.url("/notices"), 303)


def show_notices(visit: Visit) -> Context:
    memory = visit.memory
    notices = memory.watch.notices(state=visit.query("state"), **visit.paging)
    return {
        "notices": notices,
        "proposals": visit.optional("the proposals", lambda: memory.watch.proposals(state="waiting", limit=5)),
        "untouched": not (notices or memory.graph.entities(limit=1) or memory.notes(limit=1)),
    }


def show_proposals(visit: Visit) -> Context:
    return {"proposals": visit.memory.watch.proposals(state=visit.query("state"), **visit.paging)}


def show_notice(visit: Visit) -> Context:
    watch = visit.memory.watch
    detail = watch.notice(visit.path("id"))
    return {
        "detail": detail,
        "diagnosis": detail.diagnosis,
        "chart": visit.optional("the series", lambda: _chart(visit, detail.notice)),
        "investigation": visit.optional("where to look", lambda: watch.investigate(detail.notice.id, steps=5)),
    }


def _chart(visit: Visit, notice: Notice) -> Chart | None:
    """The series that the notice is about or, for a failed check or an alert, one that deviates with it."""
    watch = visit.memory.watch
    symptoms: list[Notice | Effect] = [notice, *notice.effects]
    entities = [one.entity for one in symptoms if one.entity and one.kind in _OF_A_SERIES]
    if not (entity := next(iter(entities), notice.entity)):
        return None
    series = [one for one in watch.baselines(entity) if entities or one.latest.deviates]
    if not series:
        return None
    baseline = max(series, key=lambda one: (one.metric == notice.subject, one.latest.score))
    since = min(notice.since, baseline.latest.time) - _POINTS_BEFORE * (baseline.usual_gap or timedelta(days=1))
    readings = watch.readings(baseline.entity, baseline.metric, since=since).items or [baseline.latest]
    until = visit.moment.at if notice.kind == "silence" else None
    return series_chart(f"{baseline.metric} on {entity}", readings, until=until)


def acknowledge(visit: Visit) -> Done:
    return Done("Acknowledged. No message will be sent for it.", visit.live.watch.acknowledge(visit.posted("item")))


def dismiss(visit: Visit) -> Done:
    dismissed = visit.live.watch.dismiss(visit.posted("item"), reason=visit.posted("reason"))
    return Done("Dismissed as a false alarm. Its like will score lower.", dismissed)


def snooze(visit: Visit) -> Done:
    visit.live.watch.snooze(visit.posted("item"), visit.posted("duration"))
    return Done("Snoozed. It comes back if it has not recovered by then.")


def reopen(visit: Visit) -> Done:
    return Done("Reopened.", visit.live.watch.reopen(visit.posted("item")))


def escalate(visit: Visit) -> Done:
    incident = visit.live.watch.escalate(visit.posted("item"))
    return Done(f"Opened the incident {incident.id}.", then=visit.url("/diagnose", episode=incident.id))


def approve(visit: Visit) -> Done:
    proposal = visit.live.watch.approve(visit.posted("item"))
    return Done(f"Approved. Its state is now {proposal.state}" + (f": {proposal.detail}" if proposal.detail else "."))


def reject(visit: Visit) -> Done:
    return Done("Rejected. It will not be proposed again.", visit.live.watch.reject(visit.posted("item")))


def undo(visit: Visit) -> Done:
    return Done("Undone.", visit.live.watch.undo(visit.posted("item")))


def run(visit: Visit) -> Done:
    found = visit.live.watch.run()
    counts = f"{plural(len(found.raised), 'new notice')}, {len(found.resolved)} resolved"
    return Done("; ".join([counts, *found.degraded]) + ".")


_ACTIONS = [acknowledge, dismiss, snooze, reopen, escalate, approve, reject, undo, run]

PAGES = [
    Page("/", "notices.html", home),
    Page("/notices", "notices.html", show_notices, _ACTIONS),
    Page("/notices/proposals", "proposals.html", show_proposals, _ACTIONS),
    Page("/notices/{id}", "notice.html", show_notice, _ACTIONS),
]
