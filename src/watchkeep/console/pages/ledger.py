"""Ledger: deliveries and missions, what each agent was told, and the proof."""

import re
from datetime import date, datetime, timedelta
from difflib import get_close_matches

from starlette.responses import PlainTextResponse, Response

from watchkeep.console.request import Context, Page, PageRequest
from watchkeep.core.errors import InvalidInput
from watchkeep.core.proof.receipts import check_receipt
from watchkeep.core.time import EPOCH, parse_time

_SEARCHED_FOR_AGENTS = 200
_NAMED_BY = (("", "agent"), ("from-", "since"), ("to-", "through"))


def show_ledger(request: PageRequest) -> Context:
    ledger, agent = request.memory.ledger, request.query("agent")
    context: Context = {"deliveries": None, "missions": None, "verification": None, "namesakes": None}
    if request.query("show") == "missions":
        context["missions"] = ledger.missions(agent, state=request.query("state"), **request.paging)
    else:
        try:
            context["deliveries"] = ledger.deliveries(agent, **_period(request), **request.paging)
        except InvalidInput as error:
            context["error"] = str(error)
        if agent and context["deliveries"] == [] and not ledger.deliveries(agent, limit=1):
            context["namesakes"] = _agents_like(request, agent)
    return context | {"checkpoint": request.live.ledger.checkpoint(), "keys": request.live.ledger.keys()}


def _agents_like(request: PageRequest, name: str) -> list[str]:
    agents = sorted({given.agent for given in request.memory.ledger.deliveries(limit=_SEARCHED_FOR_AGENTS)})
    near = get_close_matches(name.casefold(), {agent.casefold() for agent in agents})
    return [agent for agent in agents if agent.casefold() in near]


def _period(request: PageRequest) -> Context:
    """The form's last day is included."""
    since, through = request.query("since"), request.query("through")
    last = through and parse_time(through)
    if since and last and parse_time(since).date() > last.date():
        raise InvalidInput("“From” is after “To”, so no day lies between them")
    return {"since": since, "until": last + timedelta(days=1) if last and last.date() < date.max else None}


def download_report(request: PageRequest) -> Response:
    period = _period(request)
    # An export is made of the live log, so the page's clocks become the end of its period.
    ends = [period["until"], _end_of_clocks(request) if request.clocks else None]
    pack = request.live.ledger.report(
        since=period["since"] or EPOCH, until=min(filter(None, ends), default=None), agent=request.query("agent")
    )
    asked = [f"{word}{value}" for word, name in _NAMED_BY if (value := request.query(name))]
    return _download(re.sub(r"[^A-Za-z0-9_-]+", "-", "-".join(["evidence", *asked]))[:150], pack.text)


def _end_of_clocks(request: PageRequest) -> datetime:
    latest = request.memory.ledger.deliveries(request.query("agent"), limit=1)
    return latest[0].given_at + timedelta(microseconds=1) if latest else EPOCH


def _download(name: str, text: str) -> Response:
    return PlainTextResponse(text, headers={"Content-Disposition": f'attachment; filename="{name}.tlog-proof"'})


def show_mission(request: PageRequest) -> Context:
    ledger = request.memory.ledger
    chain = ledger.mission(request.path("id"))
    report = chain.write_back
    written = [*report.learned, *report.decisions, *report.open_threads] if report else []
    return {
        "chain": chain,
        "bundles": [(bundle, ledger.diff(bundle.id)) for bundle in chain.bundles],
        "written": _entries(request, written),
        "checked": None,
    }


def _entries(request: PageRequest, records: list[str]) -> Context:
    return {record: request.memory.why(record).record for record in records}


def download_receipt(request: PageRequest) -> Response:
    receipt = request.live.ledger.receipt(request.path("id"))
    return _download(receipt.id, receipt.text)


def verify_log(request: PageRequest) -> Context:
    return {"verification": request.live.ledger.verify(deep=bool(request.posted("deep")))}


def verify_receipt(request: PageRequest) -> Context:
    """With the verifier that an auditor would run offline, on the very file that they would be given."""
    ledger = request.live.ledger
    keys = ledger.keys()
    return {"checked": check_receipt(ledger.receipt(request.posted("item")).text, [one.key for one in keys])}


PAGES = [
    Page("/ledger", "ledger.html", show_ledger, [verify_log]),
    Page("/ledger/report", "ledger.html", download_report),
    Page("/ledger/{id}", "mission.html", show_mission, [verify_receipt]),
    Page("/receipts/{id}", "mission.html", download_receipt),
]
