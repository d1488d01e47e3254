"""Diagnose: an alert, an episode or a notice against the closed incidents; and the backtest."""

import json
from collections.abc import Callable
from typing import Any

from starlette.responses import RedirectResponse, Response

from watchkeep.console.drawing import accuracy_chart
from watchkeep.console.pages.notices import escalate
from watchkeep.console.request import Context, Done, Page, PageRequest, separated
from watchkeep.core.errors import InvalidInput, NotFound
from watchkeep.episodes.models import Cause

_ASKED = ("symptom", "about", "signals")
_LONGEST_URL = 4000
_REPLAYED_UNASKED = 25


def show_diagnosis(request: PageRequest) -> Context:
    memory, episode, notice = request.memory, request.query("episode"), request.query("notice")
    context: Context = {"diagnosis": None, "episode": None, "notice": None, "faults": []}
    context["asked"] = asked = {name: request.posted(name) or request.query(name) for name in _ASKED}
    if not (episode or notice or any(asked.values())):
        context["open"] = memory.episodes.find(outcome="open", kind="incident", newest_first=True, **request.paging)
        context["alerts"] = memory.episodes.find(outcome="open", kind="alert", newest_first=True, limit=10)
        context["recent"] = memory.episodes.find(outcome="succeeded", kind="incident", newest_first=True, limit=5)
        return context
    if episode:
        context["episode"] = memory.episodes.get(episode).episode
        context["faults"] = request.optional("the known faults", memory.episodes.faults.list) or []
        context["reasons"] = request.optional("the reasons for failing", memory.episodes.reasons.list) or []
    if notice:
        context["notice"] = memory.watch.notice(notice).notice
    try:
        context["diagnosis"] = memory.diagnose(**_question(asked.get), episode=episode, notice=notice)
    except (InvalidInput, NotFound) as error:
        context |= {"error": str(error), "open": [], "alerts": [], "recent": []}
    return context


def show_backtest(request: PageRequest) -> Context:
    """Each incident is diagnosed against all before it, so a long history is replayed only when that is asked for."""
    memory = request.memory
    short = not memory.episodes.find(kind="incident", limit=_REPLAYED_UNASKED).cursor
    backtest = memory.backtest(since=request.query("since")) if short or request.query("replay") else None
    return {
        "backtest": backtest,
        "chart": backtest and accuracy_chart(backtest.stages),
        "accuracy": memory.diagnoses.accuracy(),
    }


def _question(given: Callable[[str], Any]) -> dict[str, Any]:
    try:
        signals = json.loads(given("signals") or "null")
    except (ValueError, RecursionError):
        raise InvalidInput('signals are JSON, such as {"db:orders": {"cpu": 0.97}}') from None
    return {"symptom": given("symptom") or "", "about": separated(given("about")), "signals": signals}


def ask(request: PageRequest) -> Context | Response:
    """The question goes into the URL, so that it can be shared, unless it is too long for one."""
    if not (asked := request.fields(*_ASKED)):
        raise InvalidInput("paste an alert, or name the entities that look wrong")
    url = request.url("/diagnose", None, **asked)
    return RedirectResponse(url, 303) if len(url) <= _LONGEST_URL else {}


def open_incident(request: PageRequest) -> Done:
    question = _question(request.posted)
    incident = request.live.episodes.open(question.pop("symptom") or request.posted("about") or "Incident", **question)
    request.live.diagnoses.record(incident.id)
    return Done(f"Opened the incident {incident.id}.", incident, request.url("/diagnose", episode=incident.id))


def attempt(request: PageRequest) -> Done:
    episode = request.live.episodes.attempt(request.posted("item"), request.posted("action"), request.posted("result"))
    return Done("Recorded the attempt.", episode)


def close(request: PageRequest) -> Done:
    cause = request.fields("entity", "fault", "description")
    closed = request.live.episodes.close(
        request.posted("item"),
        request.posted("outcome"),
        cause=Cause(**cause) if cause else None,
        **request.fields("fix", "discriminator", "reason"),
    )
    return Done(f"Closed the {closed.kind} as {closed.outcome}.", closed, request.url("/memory", closed.id))


PAGES = [
    Page("/diagnose", "diagnose.html", show_diagnosis, [ask, open_incident, escalate, attempt, close]),
    Page("/diagnose/backtest", "backtest.html", show_backtest),
]
