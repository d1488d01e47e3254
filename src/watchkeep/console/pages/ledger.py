"""Ledger: missions, what each agent was told, and the proof."""

from starlette.responses import PlainTextResponse, Response

from watchkeep.console.request import Context, Page, Visit
from watchkeep.core.proof.receipts import check_receipt


def show_ledger(visit: Visit) -> Context:
    missions = visit.memory.ledger.missions(visit.query("agent"), state=visit.query("state"), **visit.paging)
    ledger = visit.live.ledger
    return {"missions": missions, "checkpoint": ledger.checkpoint(), "keys": ledger.keys(), "verification": None}


def show_mission(visit: Visit) -> Context:
    ledger = visit.memory.ledger
    chain = ledger.mission(visit.path("id"))
    report = chain.write_back
    written = [*report.learned, *report.decisions, *report.open_threads] if report else []
    return {
        "chain": chain,
        "bundles": [(bundle, ledger.diff(bundle.id)) for bundle in chain.bundles],
        "written": _entries(visit, written),
        "checked": None,
    }


def _entries(visit: Visit, records: list[str]) -> Context:
    return {record: visit.memory.why(record).record for record in records}


def download_receipt(visit: Visit) -> Response:
    receipt = visit.live.ledger.receipt(visit.path("id"))
    disposition = f'attachment; filename="{receipt.id}.tlog-proof"'
    return PlainTextResponse(receipt.text, headers={"Content-Disposition": disposition})


def verify_log(visit: Visit) -> Context:
    return {"verification": visit.live.ledger.verify(deep=bool(visit.posted("deep")))}


def verify_receipt(visit: Visit) -> Context:
    """With the verifier that an auditor would run offline, on the very file that they would be given."""
    ledger = visit.live.ledger
    keys = ledger.keys()
    return {"checked": check_receipt(ledger.receipt(visit.posted("item")).text, [one.key for one in keys])}


PAGES = [
    Page("/ledger", "ledger.html", show_ledger, [verify_log]),
    Page("/ledger/{id}", "mission.html", show_mission, [verify_receipt]),
    Page("/receipts/{id}", "mission.html", download_receipt),
]
