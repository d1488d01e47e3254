"""`memory.watch`: proposals, and deciding on them."""

import io
from collections.abc import Iterable
from contextlib import suppress
from typing import Annotated, Literal

from pydantic import Field

from watchkeep.core import limits
from watchkeep.core.inputs import Name, Names, Text
from watchkeep.core.operations import Calls, CallStyle, listing, stamped, task, write
from watchkeep.core.principals import OPERATORS
from watchkeep.core.results import Listing
from watchkeep.core.session import Session
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.watch.acting import deciding
from watchkeep.watch.acting.deciding import proposal_by_id
from watchkeep.watch.acting.performing import perform
from watchkeep.watch.acting.proposals import Proposal, ProposalState, load_proposals, present
from watchkeep.watch.acting.responses import Rehearsed, Trigger, rehearse
from watchkeep.watch.baselines.api import chosen
from watchkeep.watch.queries import PROPOSAL, unended
from watchkeep.watch.settings import Action

_UNDECIDED = (None, "suggested", "waiting", "running")


class _RolledBack(Exception):
    pass


@listing()
def proposals(
    view: View, about: Names = (), *, state: ProposalState | Literal["any"] | None = None, action: Action | None = None
) -> Iterable[Proposal]:
    """The proposals that are suggested, waiting or running, or those in one state, newest first."""
    positions = unended(view, PROPOSAL, since=None if state in _UNDECIDED else 0, about=chosen(view, about))
    for one in load_proposals(view, reversed(positions)):
        if action in (None, one.action):
            proposal = present(view, one)
            if state in (None, "any", proposal.state):
                yield proposal


@task(OPERATORS)
def approve(session: Session, proposal: Name, *, reason: Text | None = None) -> Proposal:
    """Record the decision and carry the proposal out. One that this process cannot reach is left to the next pass."""

    def decide(tx: Writer) -> Proposal:
        deciding.decide(tx, proposal_by_id(tx, proposal), approved=True, reason=reason)
        return present(tx, proposal_by_id(tx, proposal))

    masked = session.write_once(Proposal, decide).masked
    if session.store.writing is None:
        with session.read() as view:
            position = proposal_by_id(view, proposal).record.position
        perform(session, position)
    with session.read() as view:
        return present(view, proposal_by_id(view, proposal)).model_copy(update={"masked": masked})


@write(OPERATORS)
def reject(tx: Writer, proposal: Name, *, reason: Text | None = None) -> Proposal:
    """Record the decision not to. The same thing is not proposed again."""
    deciding.decide(tx, proposal_by_id(tx, proposal), approved=False, reason=reason)
    return present(tx, proposal_by_id(tx, proposal))


@write(OPERATORS)
def undo(tx: Writer, proposal: Name, *, reason: Text | None = None) -> Proposal:
    """Take back the monitor or the sensitivity that a proposal set."""
    deciding.undo(tx, proposal_by_id(tx, proposal), reason)
    return present(tx, proposal_by_id(tx, proposal))


@task(OPERATORS)
def dry_run(session: Session, alerts: Annotated[str, Field(max_length=limits.PAYLOAD_BYTES)]) -> Listing[Rehearsed]:
    """What the alerts in a webhook's body would do if they fired now. Nothing is written and nothing is sent."""
    from watchkeep.importers.preview import read_alerts

    with session.read() as view:
        found = read_alerts(view, io.BytesIO(alerts.encode(errors="replace")))
        answer = stamped(view, Listing[Rehearsed](items=[]))
    triggers = {alert.key: Trigger(alert.summary, entity, alert.severity, alert.labels) for alert, entity in found}
    with suppress(_RolledBack), session.write() as tx:
        answer = answer.model_copy(update={"items": rehearse(tx, list(triggers.values())), "degraded": tx.degraded})
        raise _RolledBack
    return answer


class ActionCalls(Calls[CallStyle]):
    proposals = proposals
    approve = approve
    reject = reject
    undo = undo
    dry_run = dry_run
