"""Approving, rejecting and undoing proposals. Each is a decision record."""

from watchkeep.core.errors import Conflict, NotFound
from watchkeep.core.records import Record
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.notes.decisions import record_decision
from watchkeep.watch.acting.proposals import Tracked, load_proposals, obstacle
from watchkeep.watch.acting.responses import obsolete
from watchkeep.watch.monitors.settings import MONITORS
from watchkeep.watch.notices.symptoms import load_findings
from watchkeep.watch.queries import PROPOSAL, latest, take_step, who_did
from watchkeep.watch.settings import ROUTES


def proposal_by_id(view: View, proposal_id: str) -> Tracked:
    if found := load_proposals(view, [view.record(proposal_id, PROPOSAL).position]):
        return found[0]
    raise NotFound(f"the proposal {proposal_id} has been retracted or erased")


def decide(tx: Writer, proposal: Tracked, *, approved: bool, reason: str | None) -> None:
    record, verb = proposal.record, "approved" if approved else "rejected"
    if proposal.steps:
        step = latest(proposal.steps, "approved", "rejected") or proposal.steps[-1]
        raise Conflict(f"{record.id} cannot be {verb}: {who_did(tx, step)}")
    if approved and (why_not := obstacle(tx, proposal) or why_obsolete(tx, proposal)):
        raise Conflict(f"{record.id} cannot be approved: {why_not}")
    decision = _decision(tx, proposal, verb, reason)
    take_step(tx, record, "approved" if approved else "rejected", link=decision.position)


def undo(tx: Writer, proposal: Tracked, reason: str | None) -> None:
    if proposal.last == "undone":
        raise Conflict(f"{proposal.record.id} cannot be undone: {who_did(tx, proposal.steps[-1])}")
    if proposal.action not in ("monitor", "sensitivity") or proposal.last != "succeeded":
        raise Conflict(
            f"only a monitor or a sensitivity that is in force can be undone, and {proposal.record.id} is not"
        )
    if proposal.action == "monitor":
        remove_monitor(tx, proposal)
    for made in tx.records([proposal.steps[-1].link or 0]).values():
        if made.kind == "sensitivity":
            tx.stamping(source="feedback").annotate(made, "retracted", reason)
    take_step(tx, proposal.record, "undone", link=_decision(tx, proposal, "undid", reason).position)


def _decision(tx: Writer, proposal: Tracked, verb: str, reason: str | None) -> Record:
    record = proposal.record
    return record_decision(
        tx,
        f"{verb.capitalize()}: {record.shown()}",
        about=record.about,
        why=reason,
        approved_by=tx.reader.name if verb == "approved" else None,
        evidence=[record.position],
        domains=record.domains,
        needs=record.needs,
        quotes=[record.position],
    )


def why_obsolete(view: View, proposal: Tracked) -> str | None:
    if proposal.action == "route" and all(route.url != proposal.plan["url"] for route in ROUTES.all(view).values()):
        return "its route has been removed or changed"
    notice = proposal.record.data.get("notice")
    return obsolete(proposal, next(iter(load_findings(view, [notice])), None)) if notice else None


def remove_monitor(tx: Writer, proposal: Tracked) -> None:
    MONITORS.put(tx, None, proposal.plan["name"], about=proposal.record.about)
