"""Proposals: what a pass would do and why, how far each has got, and approving, rejecting and undoing them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any, Literal

from watchkeep.briefs.entries import Line
from watchkeep.core.errors import Conflict, NotFound
from watchkeep.core.ids import record_id
from watchkeep.core.records import Record
from watchkeep.core.results import Written
from watchkeep.core.reuse import reused
from watchkeep.core.time import moment, optional_moment
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.missions.bundles import bundles_of, scope_of
from watchkeep.notes.writing import record_decision
from watchkeep.watch.monitors.settings import MONITORS
from watchkeep.watch.notices.symptoms import current_anomalies, load_anomalies
from watchkeep.watch.queries import Step, cleared_by, latest, steps_of, take_step, unended, who_did
from watchkeep.watch.records import Action, ProposalRecord, StepRecord
from watchkeep.watch.settings import ROUTES, Handler, Mode, handler_for, policy_for

ProposalState = Literal[
    "suggested", "waiting", "running", "succeeded", "failed", "unknown", "rejected", "withdrawn", "undone"
]


class Proposal(Written):
    id: str
    action: Action
    entity: str | None
    text: str
    plan: dict[str, Any]
    """Exactly what would be done."""
    state: ProposalState
    mode: Mode
    """What today's policy says."""
    detail: str | None
    """How the last attempt went, or why it can only be suggested."""
    notice: str | None
    evidence: list[str]
    grounds: list[str]
    """The lines that it rests on. For a message, they are its text."""
    bundle: str | None
    """The same lines in the ledger, once the action has begun."""
    decision: str | None
    episode: str | None
    """The record of the action itself."""
    made: str | None
    """The incident, monitor or sensitivity that it made, or the message that it replied to."""
    proposed_at: datetime
    retry_at: datetime | None


@dataclass(frozen=True)
class Draft:
    action: Action
    entity: int | None
    line: Line
    """What is proposed and why, in one line."""
    plan: Mapping[str, Any] = field(default_factory=dict)
    grounds: Sequence[Line] = ()
    """The bundle, if it is more than that line."""
    notice: int | None = None


@dataclass(frozen=True)
class StoredProposal:
    """A stored proposal and its steps."""

    record: ProposalRecord
    steps: Sequence[Step]

    @property
    def action(self) -> Action:
        return self.record.action

    @property
    def entity(self) -> int | None:
        return next(iter(self.record.about), None)

    @cached_property
    def plan(self) -> dict[str, Any]:
        return self.record.plan

    @property
    def url(self) -> str | None:
        """For a message, the reference to its webhook."""
        return self.plan.get("url")

    @property
    def event(self) -> str | None:
        """What a message tells. Those of format 1 do not say."""
        return self.plan.get("event")

    @property
    def grounds(self) -> list[Line]:
        return [
            Line(text, tuple(records), tuple(entities), tuple(records))
            for text, records, entities in self.record.grounds
        ]

    @property
    def text(self) -> str:
        """A message's words."""
        return "\n".join(line.text for line in self.grounds)

    @property
    def last(self) -> str | None:
        return self.steps[-1].name if self.steps else None

    @property
    def episode(self) -> int | None:
        step = latest(self.steps, "started")
        return step.link if step else None


def propose(tx: Writer, draft: Draft) -> Record:
    """The proposal is hidden and erased with everything that it quotes."""
    line, grounds = draft.line, draft.grounds or [draft.line]
    quoted = [source for one in (line, *grounds) for source in (*one.records, *one.entities)]
    about = [draft.entity] if draft.entity else []
    sources = tx.records(position for one in (line, *grounds) for position in one.records).values()
    lines = [(one.text, one.records, one.entities) for one in grounds]
    return tx.stamping(source="system").append(
        ProposalRecord(action=draft.action, notice=draft.notice, text=line.text, plan=dict(draft.plan), grounds=lines),
        about=about,
        needs=[entity for entity in scope_of(tx, quoted).entities if entity not in about],
        domains=[domain for source in sources for domain in source.domains],
        derived_from=line.records,
        quotes=dict.fromkeys(("text", "plan", "grounds"), quoted),
    )


def load_proposals(view: View, positions: Iterable[int]) -> list[StoredProposal]:
    found = view.load(ProposalRecord, positions).values()
    records = [record for record in found if not record.dropped and record.recorded_at <= view.at]
    standings = view.standings(record.position for record in records)
    steps = steps_of(view, standings)
    return [StoredProposal(record, steps[record.position]) for record in records if standings[record.position].live]


def pending(view: View) -> list[StoredProposal]:
    """A proposal to monitor can wait for good, and there may be one for each entity."""
    return reused(view, _load_pending, [ProposalRecord.kind, StepRecord.kind])


def _load_pending(view: View) -> list[StoredProposal]:
    return load_proposals(view, unended(view, ProposalRecord.kind))


def handler_of(view: View, proposal: StoredProposal) -> Handler | None:
    return handler_for(view, proposal.plan["fault"], proposal.entity)


def obstacle(view: View, proposal: StoredProposal) -> str | None:
    """Why it cannot be carried out, even with approval."""
    if policy_for(view, proposal.action, proposal.entity).mode == "suggest":
        return f"the policy for {proposal.action} only suggests; change it with `watch policy`"
    if view.standing(proposal.record).disputed:
        return "it is disputed"
    if proposal.action == "fix" and handler_of(view, proposal) is None:
        return "no handler is registered for this fault; add one with `watch register`"
    if proposal.action == "monitor" and not proposal.plan:
        return "no connection suits it; add one with `watch connect`, or feed it with `watch observe`"
    return None


def present(view: View, proposal: StoredProposal) -> Proposal:
    record, steps = proposal.record, proposal.steps
    blocked = None if steps else obstacle(view, proposal)
    attempt = latest(steps, "deferred", "succeeded", "failed", "unknown", "withdrawn")
    decision, success = latest(steps, "approved", "rejected"), latest(steps, "succeeded")
    links = [step.link if step else None for step in (decision, success)]
    visible = view.records(filter(None, [*links, proposal.episode, attempt and attempt.position]))
    decided, made, episode = (
        record_id(link) if link in visible and link else None for link in (*links, proposal.episode)
    )
    told = visible.get(attempt.position) if attempt else None
    return Proposal(
        id=record.id,
        action=proposal.action,
        entity=view.names.text(proposal.entity) if proposal.entity else None,
        text=record.shown(),
        plan=proposal.plan,
        state=_state(steps, blocked),
        mode=policy_for(view, proposal.action, proposal.entity).mode,
        detail=told.text if told else blocked,
        notice=record_id(record.notice) if record.notice else None,
        evidence=[record_id(position) for position in record.derived_from],
        grounds=[line.text for line in proposal.grounds],
        bundle=next((bundle.id for bundle in bundles_of(view, proposal.episode or 0)), None),
        decision=decided,
        episode=episode,
        made=made,
        proposed_at=moment(record.recorded_at),
        retry_at=optional_moment(steps[-1].until if proposal.last == "deferred" else None),
    )


def _state(steps: Sequence[Step], blocked: str | None) -> ProposalState:
    match steps[-1].name if steps else None:
        case "succeeded" | "failed" | "unknown" | "rejected" | "withdrawn" | "undone" as state:
            return state
        case None:
            return "suggested" if blocked else "waiting"
    return "running"


def proposal_by_id(view: View, proposal_id: str) -> StoredProposal:
    if found := load_proposals(view, [view.record(proposal_id, ProposalRecord.kind).position]):
        return found[0]
    raise NotFound(f"the proposal {proposal_id} has been retracted or erased")


def record_answer(tx: Writer, proposal: StoredProposal, *, approved: bool, reason: str | None) -> None:
    record, verb = proposal.record, "approved" if approved else "rejected"
    if proposal.steps:
        step = latest(proposal.steps, "approved", "rejected") or proposal.steps[-1]
        raise Conflict(f"{record.id} cannot be {verb}: {who_did(tx, step)}")
    if approved and (why_not := obstacle(tx, proposal) or why_obsolete(tx, proposal)):
        raise Conflict(f"{record.id} cannot be approved: {why_not}")
    decision = _decision(tx, proposal, verb, reason)
    take_step(tx, record, "approved" if approved else "rejected", link=decision.position)


def take_back(tx: Writer, proposal: StoredProposal, reason: str | None) -> None:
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


def _decision(tx: Writer, proposal: StoredProposal, verb: str, reason: str | None) -> Record:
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


def why_obsolete(view: View, proposal: StoredProposal) -> str | None:
    """Why a proposal is no longer called for, if it is not."""
    if proposal.action == "route" and all(route.url != proposal.url for route in ROUTES.all(view).values()):
        return "its route has been removed or changed"
    if proposal.record.notice is None:
        return None
    anomaly = next(iter(load_anomalies(view, [proposal.record.notice])), None)
    if anomaly is None or anomaly.retracted or anomaly.status == "disputed":
        return "its notice has been retracted, disputed or erased"
    if proposal.event == "recovery":
        return "the trouble is back" if _is_back(view, proposal) else None
    if proposal.action == "incident" and anomaly.incident and anomaly.state != "resolved":
        return "its notice has an incident already"
    ends = {"resolved"} if proposal.plan.get("downstream") else {"resolved", "dismissed"}
    if proposal.action == "route" and not proposal.plan.get("downstream"):
        ends |= {"acknowledged", "snoozed"}
    return f"its notice is {anomaly.state}" if anomaly.state in ends else None


def _is_back(view: View, recovery: StoredProposal) -> bool:
    """A recovery that was delayed must not arrive after the message that the trouble has returned."""
    over = {one.symptom.identity for one in load_anomalies(view, cleared_by(view, recovery.record.position))}
    return any(one.symptom.identity in over for one in current_anomalies(view) if one.ended_at is None)


def remove_monitor(tx: Writer, proposal: StoredProposal) -> None:
    MONITORS.put(tx, None, proposal.plan["name"], about=proposal.record.about)
