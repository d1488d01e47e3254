"""`watchkeep watch`: proposals, and deciding on them."""

from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from watchkeep.cli.base import About, Limit, Reason, command
from watchkeep.cli.run import Columns, Run
from watchkeep.core.errors import Unavailable
from watchkeep.core.text import clip

if TYPE_CHECKING:
    from watchkeep.watch.acting.proposals import Proposal


ProposalId = Annotated[str, Argument(metavar="PROPOSAL", help="A proposal's id.")]
Action = Literal["route", "incident", "fix", "monitor", "sensitivity"]
State = Literal[
    "suggested", "waiting", "running", "succeeded", "failed", "unknown", "rejected", "withdrawn", "undone", "any"
]

PROPOSAL_COLUMNS: "Columns[Proposal]" = {
    "proposal": lambda proposal: proposal.id,
    "state": lambda proposal: proposal.state,
    "what": lambda proposal: clip(proposal.text, 100 if proposal.action in ("route", "incident") else 240),
    "detail": lambda proposal: proposal.detail,
}


@command(does="read", example="watch proposals\nwatch proposals --state any --action fix")
def proposals(
    run: Run,
    about: About = None,
    state: Annotated[State | None, Option(help="[default: suggested, waiting and running]")] = None,
    action: Annotated[Action | None, Option(help="Only this kind of action.")] = None,
    limit: Limit = None,
) -> None:
    """List the proposed actions, newest first."""
    found = run.memory.watch.proposals(about or (), state=state, action=action, limit=limit)
    run.show_listing(found, PROPOSAL_COLUMNS, empty="No such proposals. `watchkeep watch run` makes them.")


@command(does="change", example="watch approve r4m7x2kq")
def approve(run: Run, id: ProposalId, reason: Reason = None) -> None:
    """Approve a proposal, and carry it out."""
    done = run.memory.watch.approve(id, reason=reason)
    if done.state == "failed":
        raise Unavailable(f"{done.id} was approved, and failed: {done.detail}")
    later = " The next pass carries it out." if done.state == "running" else ""
    run.show(done, f"Approved {done.id}{f': {done.detail}' if done.detail else ''}.{later}")


@command(does="change", example='watch reject r4m7x2kq --reason "the table is being retired"')
def reject(run: Run, id: ProposalId, reason: Reason = None) -> None:
    """Reject a proposal."""
    done = run.memory.watch.reject(id, reason=reason)
    run.show(done, f"Rejected {done.id}.")


@command(does="change", example="watch undo r4m7x2kq")
def undo(run: Run, id: ProposalId, reason: Reason = None) -> None:
    """Take back the monitor or the sensitivity that a proposal set."""
    done = run.memory.watch.undo(id, reason=reason)
    run.show(done, f"Undid {done.id}.")
