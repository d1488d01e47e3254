"""Diagnose: an alert, an episode or a notice against the closed incidents; and the backtest."""

import json
from collections.abc import Callable
from typing import Any

from starlette.responses import RedirectResponse, Response

from watchkeep.console.drawing.charts import accuracy_chart
from watchkeep.console.pages.notices import escalate
from watchkeep.console.request import Context, Done, Page, Visit, separated
from watchkeep.core.errors import InvalidInput, NotFound
from watchkeep.episodes.models import Cause

_ASKED = ("symptom", "about", "signals")
_LONGEST_URL = 4000
_REPLAYED_UNASKED = 25


def show_diagnosis(visit: Visit) -> Context:
    memory, episode, notice = visit.memory, visit.query("episode"), visit.query("notice")
    context: Context = {"diagnosis": None, "episode": None, "notice": None, "faults": []}
    context["asked"] = asked = {name: visit.posted(name) or visit.query(name) for name in _ASKED}
    if not (episode or notice or any(asked.values())):
        context["open"] = memory.episodes.find(outcome="open", kind="incident", newest_first=True, **visit.paging)
        context["alerts"] = memory.episodes.find(outcome="open", kind="alert", newest_first=True, limit=10)
        context["recent"] = memory.episodes.find(outcome="succeeded", kind="incident", newest_first=True, limit=5)
        return context
    if episode:
        context["episode"] = memory.episodes.get(episode).episode
        context["faults"] = visit.optional("the known faults", memory.episodes.faults.list) or []
        context["reasons"] = visit.optional("the reasons for failing", memory.episodes.reasons.list) or []
    if notice:
        context["notice"] = memory.watch.notice(notice).notice
    try:
        context["diagnosis"] = memory.diagnose(**_question(asked.get), episode=episode, notice=notice)
    except (InvalidInput, NotFound) as error:
        context |= {"error": str(error), "open": [], "alerts": [], "recent": []}
    return context


def show_backtest(visit: Visit) -> Context:
    """Each incident is diagnosed against all before it, so a long history is replayed only when that is asked for."""
    memory = visit.memory
    short = not memory.episodes.find(kind="incident", limit=_REPLAYED_UNASKED).cursor
    backtest = memory.backtest(since=visit.query("since")) if short or visit.query("replay") else None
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


def ask(visit: Visit) -> Context | Response:
    """The question goes into the URL, so that it can be shared, unless it is too long for one."""
    if not (asked := visit.fields(*_ASKED)):
        raise InvalidInput("paste an alert, or name the entities that look wrong")
    url = visit.url("/diagnose", None, **asked)
    return RedirectResponse(url, 303) if len(url) <= _LONGEST_URL else {}


def open_incident(visit: Visit) -> Done:
    question = _question(visit.posted)
    incident = visit.live.episodes.open(question.pop("symptom") or visit.posted("about") or "Incident", **question)
    visit.live.diagnoses.record(incident.id)
    return Done(f"Opened the incident {incident.id}.", incident, visit.url("/diagnose", episode=incident.id))


def attempt(visit: Visit) -> Done:
    episode = visit.live.episodes.attempt(visit.posted("item"), visit.posted("action"), visit.posted("result"))
    return Done("Recorded the attempt.", episode)


def close(visit: Visit) -> Done:
    cause = visit.fields("entity", "fault", "description")
    closed = visit.live.episodes.close(
        visit.posted("item"),
        visit.posted("outcome"),
        cause=Cause(**cause) if cause else None,
        **visit.fields("fix", "discriminator", "reason"),
    )
    return Done(f"Closed the {closed.kind} as {closed.outcome}.", closed, visit.url("/memory", closed.id))


PAGES = [
    Page("/diagnose", "diagnose.html", show_diagnosis, [ask, open_incident, escalate, attempt, close]),
    Page("/diagnose/backtest", "backtest.html", show_backtest),
]
