"""Diagnose: an alert, an episode or a notice against the closed incidents; and the backtest."""

import json
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from starlette.datastructures import FormData
from starlette.responses import RedirectResponse, Response

from watchkeep.console.drawing import accuracy_chart
from watchkeep.console.pages.notices import escalate
from watchkeep.console.refusals import Question, Refusal
from watchkeep.console.request import PAGE_SIZE, Context, Done, Page, PageRequest, separated
from watchkeep.core.errors import InvalidInput, NotFound, Unavailable
from watchkeep.core.ids import position_of
from watchkeep.episodes.models import Cause, fix_key

_ASKED = ("symptom", "about", "signals")
_LONGEST_URL = 4000
_NAMING = 4000
"""Entities are looked for in this many of an alert's first characters."""
_REPLAYED_UNASKED = 25


def show_diagnosis(request: PageRequest) -> Context:
    memory, episode, notice = request.memory, request.query("episode"), request.query("notice")
    # Other forms on this page have fields of the same names.
    given = request.posted if request.posted("do") in ("ask", "open_incident") else request.query
    asked = {name: given(name) for name in _ASKED}
    context: Context = {"diagnosis": None, "episode": None, "notice": None, "asked": asked, "already": [], "near": []}
    if not (episode or notice or any(asked.values())):
        return context | _latest_episodes(request)
    if episode:
        context["episode"] = memory.episodes.get(episode).episode
        context["faults"] = request.optional("the known faults", memory.episodes.faults.list) or []
        context["reasons"] = request.optional("the reasons for failing", memory.episodes.reasons.list) or []
    if notice:
        context["notice"] = memory.watch.notice(notice).notice
    try:
        question = _question(asked.get)
        context["diagnosis"] = memory.diagnose(**question, episode=episode, notice=notice)
    except (InvalidInput, NotFound) as error:
        request.refusal = request.refusal or Refusal.of(error, FormData([(k, v or "") for k, v in asked.items()]))
        return context | _latest_episodes(request) | {"near": near_entities(request, asked["about"])}
    return context if episode or notice else context | _tied(request, question["symptom"], question["about"])


def _latest_episodes(request: PageRequest) -> Context:
    find = partial(request.memory.episodes.find, newest_first=True)
    return {
        "open": find(outcome="open", kind="incident", **request.paging),
        "alerts": find(outcome="open", kind="alert", limit=10),
        "recent": find(outcome="succeeded", kind="incident", limit=5),
    }


def _tied(request: PageRequest, symptom: str, about: list[str]) -> Context:
    """The entities of a pasted alert, and the open incidents that it may belong to."""
    memory = request.memory
    if symptom and not about:
        named = request.optional("its entities", partial(memory.graph.entities, named_in=symptom[:_NAMING], limit=5))
        about = [entity.id for entity in named or ()]
    find = partial(memory.episodes.find, outcome="open", kind="incident", newest_first=True, limit=PAGE_SIZE)
    known = [name for name in about if _is_known(request, name)]
    same = [one for one in find() if one.summary.split() == symptom.split()]
    already = {one.id: one for one in [*same, *(find(about=known) if known else ())]}
    return {"tied": about, "already": list(already.values())}


def _is_known(request: PageRequest, name: str) -> bool:
    """An entity that comes with its signals may be new."""
    try:
        return bool(request.memory.graph.get(name))
    except NotFound:
        return False


def near_entities(request: PageRequest, names: str | None) -> list[str]:
    with suppress(InvalidInput, Unavailable):
        return [entity.id for name in separated(names) for entity in request.memory.graph.near(name)]
    return []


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
        raise InvalidInput('signals: write them as JSON, such as {"db:orders": {"cpu": 0.97}}') from None
    return {"symptom": given("symptom") or "", "about": separated(given("about")), "signals": signals}


def ask(request: PageRequest) -> Context | Response:
    """The question goes into the URL, so that it can be shared, unless it is too long for one."""
    if not (asked := request.fields(*_ASKED)):
        raise InvalidInput("paste an alert, or name the entities that look wrong")
    url = request.url("/diagnose", None, **asked)
    return RedirectResponse(url, 303) if len(url) <= _LONGEST_URL else {}


def open_incident(request: PageRequest) -> Done:
    question = _question(request.posted)
    summary, before = question.pop("symptom") or request.posted("about") or "Incident", request.caller.position
    incident = request.live.episodes.open(summary, **question, reuse=True)
    then = request.url("/diagnose", episode=incident.id)
    if (position_of(incident.id) or 0) <= before:
        return Done(
            f"This is open already, as {incident.id}, so no second incident was opened.", then=then, tone="warn"
        )
    request.live.diagnoses.record(incident.id)
    return Done(f"Opened the incident {incident.id}.", incident, then)


def attempt(request: PageRequest) -> Done:
    item, action, result = (request.posted(name) for name in ("item", "action", "result"))
    for one in request.live.episodes.get(item).episode.attempts[-1:]:
        if (fix_key(one.action), one.result) == (fix_key(action or ""), result) and not request.is_sure(one.id):
            message = f"action: {one.author} has recorded this already, as {one.id}"
            raise Question(message, answer="It was tried again", about=one.id)
    episode = request.live.episodes.attempt(item, action, result)
    return Done("Recorded the attempt.", episode)


def close(request: PageRequest) -> Done:
    request.ask_about_new_entities("entity")
    cause = request.fields("entity", "fault", "description")
    closed = request.live.episodes.close(
        request.posted("item"),
        request.posted("outcome"),
        cause=Cause(**cause) if cause else None,
        **request.fields("fix", "discriminator", "reason"),
    )
    return Done(f"Closed the {closed.kind} as {closed.outcome}.", closed, request.url("/memory", closed.id))


def correct(request: PageRequest) -> Done:
    """Only what differs from the record is sent, so that the rest keeps its author."""
    request.ask_about_new_entities("entity", "about")
    held = request.live.episodes.get(request.posted("item")).episode
    old = dict(held.cause or Cause()) | {"fix": held.fix, "discriminator": held.discriminator}
    if emptied := [
        name for name in ("entity", "fault", "fix", "discriminator") if old[name] and not request.posted(name)
    ]:
        raise InvalidInput(f"{emptied[0]}: this can be replaced, but not left empty")
    changes = {name: value for name, value in request.fields(*old).items() if value != old[name]}
    if cause := {name: changes.pop(name) for name in Cause.model_fields if name in changes}:
        changes["cause"] = Cause(**cause)
    if request.posted("about") not in (None, ", ".join(held.about)):
        changes["about"] = separated(request.posted("about"))
    results = {one.id: result for one in held.attempts if (result := request.posted(one.id)) not in (None, one.result)}
    if not (changes or results):
        raise InvalidInput("nothing differs from what is on record")
    corrected = request.live.episodes.reclassify(
        held.id, reason=request.posted("reason") or "", attempts=results, **changes, **request.fields("seen")
    )
    return Done("Corrected. What it said before stays in its history.", corrected)


PAGES = [
    Page("/diagnose", "diagnose.html", show_diagnosis, [ask, open_incident, escalate, attempt, close, correct]),
    Page("/diagnose/backtest", "backtest.html", show_backtest),
]
