"""Ledger: missions, what each agent was told, and the proof."""

from starlette.responses import PlainTextResponse, Response

from watchkeep.console.request import Context, Page, PageRequest
from watchkeep.core.proof.receipts import check_receipt


def show_ledger(request: PageRequest) -> Context:
    missions = request.memory.ledger.missions(request.query("agent"), state=request.query("state"), **request.paging)
    ledger = request.live.ledger
    return {"missions": missions, "checkpoint": ledger.checkpoint(), "keys": ledger.keys(), "verification": None}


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
    disposition = f'attachment; filename="{receipt.id}.tlog-proof"'
    return PlainTextResponse(receipt.text, headers={"Content-Disposition": disposition})


def verify_log(request: PageRequest) -> Context:
    return {"verification": request.live.ledger.verify(deep=bool(request.posted("deep")))}


def verify_receipt(request: PageRequest) -> Context:
    """With the verifier that an auditor would run offline, on the very file that they would be given."""
    ledger = request.live.ledger
    keys = ledger.keys()
    return {"checked": check_receipt(ledger.receipt(request.posted("item")).text, [one.key for one in keys])}


PAGES = [
    Page("/ledger", "ledger.html", show_ledger, [verify_log]),
    Page("/ledger/{id}", "mission.html", show_mission, [verify_receipt]),
    Page("/receipts/{id}", "mission.html", download_receipt),
]
