"""Composing a bundle and committing it: the part that a dispatch and a supplement share."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from watchkeep.access.api import token_domains
from watchkeep.briefs.api import compose_brief
from watchkeep.core import signing
from watchkeep.core.errors import InvalidInput
from watchkeep.core.masking import mask
from watchkeep.core.results import Written
from watchkeep.core.session import Session
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.graph.entities import existing, resolve_all
from watchkeep.missions.bundles import (
    Bundle,
    Overtaken,
    commit_bundle,
    narrowed,
    present_bundle,
    scope_of_lines,
    unrestricted,
    until_settled,
)
from watchkeep.missions.custody import mission_for, record_step


@dataclass(frozen=True)
class Order:
    agent: str
    task: str
    about: Sequence[str]
    budget: int
    profile: str | None
    domains: Sequence[str] | None
    """None is those of the agent's token."""
    mission: str | None
    asked_by_agent: bool = False


class Committed(Written):
    id: str


def give_bundle(session: Session, order: Order) -> Bundle:
    if session.store.writing:
        raise InvalidInput("a bundle must be durable before it is given out, so none can be dispatched inside a batch")
    committed, bundle = until_settled(lambda: _commit(session, order))
    _, unsigned = signing.latest(session.store)
    if bundle is None:
        with session.read() as view:
            bundle = present_bundle(view, unrestricted(view).record(committed.id))
    stamps = {"at": bundle.briefed_at, "position": bundle.known_at, "degraded": bundle.caveats + unsigned}
    return bundle.model_copy(update=stamps | {"masked": committed.masked})


def _commit(session: Session, order: Order) -> tuple[Committed, Bundle | None]:
    """The brief is composed on a snapshot, so that other writers do not wait for it.

    The bundle is None when an earlier call with the same idempotency key wrote it.
    """
    with session.read() as view:
        briefing = _recipient_view(view, order)
        anchors = _anchors(view, briefing, order)
        task, _ = mask(order.task)
        composed = compose_brief(briefing, task, anchors, order.budget, order.profile, agent=order.agent)
    anchors, written = list(composed.anchors), None

    def write(tx: Writer) -> Committed:
        nonlocal written
        if tx.transaction.head.last_drop != briefing.transaction.head.last_drop:
            raise Overtaken
        if order.asked_by_agent:
            # Its own mission is open to it, whatever that is about.
            tx.reader = replace(tx.reader, domains=None)
        scope = scope_of_lines(tx, composed.lines, anchors)
        mission = mission_for(tx, order.agent, order.task, anchors, order.mission, scope.domains)
        bundle = commit_bundle(
            tx,
            briefing,
            composed.lines,
            agent=order.agent,
            task=order.task,
            episode=mission,
            anchors=anchors,
            budget=order.budget,
            profile=composed.brief.profile,
            scope=scope,
        )
        if order.asked_by_agent:
            record_step(tx, bundle, "fetched")
        written = present_bundle(tx, bundle)
        return Committed(id=bundle.id)

    committed = session.write_once(Committed, write)
    return committed, written


def _recipient_view(view: View, order: Order) -> View:
    wanted = token_domains(unrestricted(view), order.agent) if order.domains is None else order.domains
    return narrowed(view.shifted(reader=replace(view.reader, role="agent")), wanted)


def _anchors(view: View, briefing: View, order: Order) -> list[int]:
    named = resolve_all(briefing if order.asked_by_agent else view, order.about)
    open_to_it = existing(briefing, named)
    anchors = [entity for entity in named if entity in open_to_it]
    if len(anchors) < len(named):
        view.degrade(f"an entity of the task is outside the domains of {order.agent}; pass domains to include it")
    return anchors
