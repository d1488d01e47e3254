"""Notices: what needs attention, and one notice with its answer."""

from datetime import timedelta

from starlette.responses import RedirectResponse, Response

from watchkeep.console.drawing import Chart, series_chart
from watchkeep.console.pages.tables import drawn_table
from watchkeep.console.request import Context, Done, Page, PageRequest
from watchkeep.core.errors import Conflict, NotFound
from watchkeep.core.text import plural
from watchkeep.episodes.models import Episode
from watchkeep.watch.notices.triage import Effect, Notice

_OF_A_SERIES = ("spike", "shift", "flat", "silence")
_POINTS_BEFORE = 60


def home(request: PageRequest) -> Response:
    return RedirectResponse(request.url("/notices"), 303)


def show_notices(request: PageRequest) -> Context:
    memory = request.memory
    notices = memory.watch.notices(state=request.query("state"), **request.paging)
    backlog = None if request.clocks else request.optional("what is still to be checked", memory.watch.backlog)
    return {
        "notices": notices,
        "unchecked": bool(backlog and backlog.waiting),
        "proposals": request.optional("the proposals", lambda: memory.watch.proposals(state="waiting", limit=5)),
        "untouched": not (notices or memory.graph.entities(limit=1) or memory.notes(limit=1)),
    }


def show_proposals(request: PageRequest) -> Context:
    return {"proposals": request.memory.watch.proposals(state=request.query("state"), **request.paging)}


def show_notice(request: PageRequest) -> Context:
    watch = request.memory.watch
    detail = watch.notice(request.path("id"))
    entity, incident = detail.notice.entity, detail.notice.incident or detail.notice.outlived
    return {
        "detail": detail,
        "incident": incident and episode_if_standing(request, incident),
        "table": entity and drawn_table(request, entity),
        "diagnosis": detail.diagnosis,
        "chart": request.optional("the series", lambda: _chart(request, detail.notice)),
        "investigation": request.optional("where to look", lambda: watch.investigate(detail.notice.id, steps=5)),
    }


def episode_if_standing(request: PageRequest, episode: str) -> Episode | None:
    try:
        return request.memory.episodes.get(episode).episode
    except NotFound:
        return None


def _chart(request: PageRequest, notice: Notice) -> Chart | None:
    """The series that the notice is about or, for a failed check or an alert, one that deviates with it."""
    watch = request.memory.watch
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
    until = request.shown_at.at if notice.kind == "silence" else None
    return series_chart(f"{baseline.metric} on {entity}", readings, until=until)


def acknowledge(request: PageRequest) -> Done:
    return Done(
        "Acknowledged. Its owner still hears if it gets worse.", request.live.watch.acknowledge(request.posted("item"))
    )


def dismiss(request: PageRequest) -> Done:
    dismissed = request.live.watch.dismiss(request.posted("item"), reason=request.posted("reason"))
    return Done("Dismissed as a false alarm. Similar notices will score lower.", dismissed)


def snooze(request: PageRequest) -> Done:
    request.live.watch.snooze(request.posted("item"), request.posted("duration"))
    return Done("Snoozed. It comes back if it has not recovered by then.")


def reopen(request: PageRequest) -> Done:
    return Done("Reopened.", request.live.watch.reopen(request.posted("item")))


def escalate(request: PageRequest) -> Done:
    outlived = request.live.watch.notice(request.posted("item")).notice.outlived
    if outlived and not request.is_sure(outlived):
        raise Conflict(f"this has had an incident, {outlived}, which is closed; look at that before you open another")
    incident = request.live.watch.escalate(request.posted("item"))
    return Done(f"Opened the incident {incident.id}.", then=request.url("/diagnose", episode=incident.id))


def approve(request: PageRequest) -> Done:
    proposal = request.live.watch.approve(request.posted("item"))
    message = f"Approved. Its state is now {proposal.state}" + (f": {proposal.detail}" if proposal.detail else ".")
    return Done(message, tone="bad" if proposal.state in ("failed", "unknown") else "good")


def reject(request: PageRequest) -> Done:
    return Done("Rejected. It will not be proposed again.", request.live.watch.reject(request.posted("item")))


def undo(request: PageRequest) -> Done:
    return Done("Undone.", request.live.watch.undo(request.posted("item")))


def run(request: PageRequest) -> Done:
    found = request.live.watch.run()
    counts = f"{plural(len(found.raised), 'new notice')}, {len(found.resolved)} resolved"
    return Done("; ".join([counts, *found.degraded]) + ".", tone="warn" if found.degraded else "good")


_ACTIONS = [acknowledge, dismiss, snooze, reopen, escalate, approve, reject, undo, run]

PAGES = [
    Page("/", "notices.html", home),
    Page("/notices", "notices.html", show_notices, _ACTIONS),
    Page("/notices/proposals", "proposals.html", show_proposals, _ACTIONS),
    Page("/notices/{id}", "notice.html", show_notice, _ACTIONS),
]
