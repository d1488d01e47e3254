"""Carrying proposals out. An attempt is on record before it begins, so no two passes make it."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, Literal, get_args

from watchkeep.core.errors import Conflict, NotFound, Unavailable, WatchkeepError
from watchkeep.core.ids import record_id
from watchkeep.core.inputs import reveal
from watchkeep.core.records import Record
from watchkeep.core.session import Session
from watchkeep.core.text import clip, inline
from watchkeep.core.time import DAY, HOUR, MINUTE, SECOND, show_time
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.episodes.writing import close_episode, open_episode, record_attempt
from watchkeep.missions.bundles import commit_bundle, scope_of
from watchkeep.watch.acting.proposals import (
    StoredProposal,
    handler_of,
    load_proposals,
    obstacle,
    pending,
    remove_monitor,
    why_obsolete,
)
from watchkeep.watch.acting.threads import thread_for
from watchkeep.watch.baselines.learning import set_sensitivity
from watchkeep.watch.monitors.polling import poll, put_monitor
from watchkeep.watch.monitors.settings import MONITORS, Monitor
from watchkeep.watch.notices.incidents import open_incident
from watchkeep.watch.notices.triage import Triage
from watchkeep.watch.queries import deferrals, take_step, taken_since
from watchkeep.watch.records import Action, StepRecord
from watchkeep.watch.settings import (
    POLICIES,
    SENDERS,
    BoundHandlers,
    Outcome,
    Policy,
    Post,
    Remedy,
    default_format,
    default_policy,
    policy_for,
    put_policy,
)

AGENT = "watchkeep"
"""The recipient of the bundles that its own actions rely on."""
FIRST_RETRY, SLOWEST_RETRY = 30 * SECOND, 10 * MINUTE
LONGEST_HOLD = DAY
LOST_AFTER, MESSAGE_LOST_AFTER = 15 * MINUTE, 2 * MINUTE
"""An attempt with no outcome after this long died with its process."""

Attempt = Callable[[], Outcome]
Ending = Literal["succeeded", "failed", "unknown", "withdrawn"]


def perform_due(session: Session) -> list[int]:
    """Attempt all that is approved, automatic or due for a retry, and return their positions."""
    with session.read() as view:
        policies = [*map(default_policy, get_args(Action)), *POLICIES.all(view).values()]
        automatic = {policy.action for policy in policies if policy.mode == "auto"}
        live = [one for one in pending(view) if one.steps or one.action in automatic]
        due = [one for one in live if _due(view, one) or _lost(view, one)]
    attempted, down = [], set()
    for proposal in due:
        # A webhook that is down or busy gets one try a pass, so that it cannot hold up the others.
        url = proposal.url
        if url not in down and (result := perform(session, proposal.record.position)):
            attempted.append(proposal.record.position)
            down |= {url} if url and result == "deferred" else set()
    return attempted


def perform(session: Session, position: int) -> str | None:
    """One attempt and its result, if the proposal is still due. No transaction is open while another system answers."""
    with session.write() as tx:
        proposal = next(iter(load_proposals(tx, [position])), None)
        if proposal and _lost(tx, proposal) and proposal.action != "route":
            _end(tx, proposal, "unknown", "the process stopped during the attempt, which is not repeated")
            return "unknown"
        if proposal is None or not (_due(tx, proposal) or _lost(tx, proposal)):
            return None
        if reason := why_obsolete(tx, proposal):
            _end(tx, proposal, "withdrawn", reason)
            return None
        if proposal.action == "route" and (until := _held_until(tx, url := proposal.plan["url"])):
            take_step(tx, proposal.record, "deferred", f"{url} asked to wait until {show_time(until)} UTC", until=until)
            return "held"
        proposal = _start(tx, proposal)
        try:
            with tx.transaction.step():
                attempt, made = _prepare(session, tx, proposal)
        except WatchkeepError as error:
            attempt, made = partial(Outcome, "failed", str(error)), None
    outcome = attempt()
    with session.write() as tx:
        for proposal in load_proposals(tx, [position]):
            _finish(tx, proposal, outcome, made)
        return "held" if outcome.wait else outcome.result


def _held_until(view: View, url: str) -> int | None:
    """The end of the latest Retry-After from this webhook, whichever message or process received it."""
    steps = view.load(StepRecord, deferrals(view, view.now - LONGEST_HOLD)).values()
    # A hold that ends later than any may was stamped by a wrong clock.
    ends = ((step.target, step.held_until or 0) for step in steps)
    holds = {message: end for message, end in ends if view.now < end <= view.now + LONGEST_HOLD}
    messages = [one for one in load_proposals(view, holds) if _address(one.plan["url"]) == _address(url)]
    return max((holds[one.record.position] for one in messages), default=None)


def _address(reference: str) -> str:
    """Two routes may name one webhook through different references."""
    try:
        return reveal(reference)
    except Unavailable:
        return reference


def _due(view: View, proposal: StoredProposal) -> bool:
    policy = policy_for(view, proposal.action, proposal.entity)
    if proposal.last == "deferred":
        return view.now >= (proposal.steps[-1].until or 0) or view.unconfirmed(proposal.steps[-1].time)
    automatic = not proposal.steps and policy.mode == "auto" and proposal.plan.get("confirmed", True)
    if proposal.last != "approved" and (not automatic or _over_limit(view, policy)):
        return False
    if obstacle(view, proposal):
        return False
    handler = handler_of(view, proposal) if proposal.action == "fix" else None
    return handler is None or handler.url is not None or handler.name in (view.store.attached(BoundHandlers) or ())


def _over_limit(view: View, policy: Policy) -> bool:
    if policy.per_hour is None:
        return False
    started = load_proposals(view, taken_since(view, "started", view.at - HOUR + 1))
    lately = [one for one in started if one.action == policy.action]
    return sum(policy_for(view, one.action, one.entity) == policy for one in lately) >= policy.per_hour


def _lost(view: View, proposal: StoredProposal) -> bool:
    limit = MESSAGE_LOST_AFTER if proposal.action == "route" else LOST_AFTER
    return proposal.last == "started" and view.waited(proposal.steps[-1].time, limit)


def _start(tx: Writer, proposal: StoredProposal) -> StoredProposal:
    take_step(tx, proposal.record, "started", link=proposal.episode or _open_action(tx, proposal).position)
    return load_proposals(tx, [proposal.record.position])[0]


def _open_action(tx: Writer, proposal: StoredProposal) -> Record:
    """The action's episode, and the bundle of what it relies on."""
    record = proposal.record
    episode = open_episode(
        tx,
        record.shown(),
        record.about,
        kind="action",
        details={"action": proposal.action, "proposal": record.id},
        # An episode is scoped by its own entities, so the domains of the others that it names stand in for them.
        domains=[*record.domains, *scope_of(tx, record.needs).domains],
        derived_from=[record.position],
        quotes=[record.position],
    )
    proposed = tx.shifted(at=record.recorded_at, position=record.position)
    proposed.degraded = []
    commit_bundle(
        tx, proposed, proposal.grounds, agent=AGENT, task=record.shown(), episode=episode, anchors=record.about
    )
    return episode


def _prepare(session: Session, tx: Writer, proposal: StoredProposal) -> tuple[Attempt, Record | None]:
    """Do the part that is a write. Returns the part that is left for after the commit, and what the write made."""
    record, plan = proposal.record, proposal.plan
    match proposal.action:
        case "incident":
            incident = open_incident(tx, Triage(tx).group_of(record_id(record.notice or 0)).members)
            return partial(Outcome, "succeeded", f"opened the incident {incident.id}"), incident
        case "sensitivity":
            made = set_sensitivity(tx, record.about[0], plan["metric"], plan["value"], derived_from=[record.position])
            return partial(Outcome, "succeeded", f"the sensitivity is now {plan['value']:g}"), made
        case "monitor":
            if MONITORS.get(tx, plan["name"]):
                raise Conflict(f"there is a monitor named {plan['name']!r} already")
            return partial(_first_poll, session, plan["name"]), put_monitor(
                tx, plan["name"], Monitor(**plan["monitor"])
            )
        case "route":
            thread = thread_for(tx, proposal) if SENDERS[plan["format"]].revise else None
            post = _post(tx, record, plan["url"], plan["secret"], "notice", plan["data"] | {"text": proposal.text})
            post = post._replace(notice=record_id(record.notice or 0), thread=thread.address if thread else None)
            return partial(SENDERS[plan["format"]].send, post), thread.first.record if thread else None
        case "fix":
            return _remedy(tx, proposal), None


def _post(
    view: View, proposal: Record, url: str, secret: str | None, kind: Literal["notice", "fix"], data: Mapping[str, Any]
) -> Post:
    return Post(url, secret, kind, data, f"{view.store.identity}-{proposal.id}", proposal.recorded_at, view.now)


def _first_poll(session: Session, name: str) -> Outcome:
    (polled,) = poll(session, name)
    if polled.problems and not polled.points:
        return Outcome("failed", f"the monitor did not work, and is removed: {polled.problems[0]}")
    return Outcome("succeeded", f"the monitor {name} is running")


def _remedy(tx: Writer, proposal: StoredProposal) -> Attempt:
    record, handler = proposal.record, handler_of(tx, proposal)
    assert handler is not None
    entity = tx.names.text(proposal.entity) if proposal.entity else None
    remedy = Remedy(proposal=record.id, notice=record_id(record.notice or 0), entity=entity, **proposal.plan)
    if handler.url and handler.secret:
        post = _post(tx, record, handler.url, handler.secret, "fix", dict(remedy))
        return partial(SENDERS[default_format(handler.url, handler.secret)].send, post)
    function = (tx.store.attached(BoundHandlers) or BoundHandlers())[handler.name]

    def call() -> Outcome:
        try:
            function(remedy)
        except Exception as error:
            return Outcome("failed", clip(inline(f"the handler {handler.name} raised {error!r}"), 400))
        return Outcome("succeeded", f"the handler {handler.name} ran")

    return call


def _finish(tx: Writer, proposal: StoredProposal, outcome: Outcome, made: Record | None) -> None:
    """A message is tried until it is withdrawn. Nothing else is repeated: a fix may have done half of its work."""
    attempts = sum(step.name == "started" for step in proposal.steps)
    if outcome.result == "deferred" and proposal.action == "route":
        for episode in tx.records([proposal.episode or 0]).values():
            with suppress(Conflict, NotFound):
                record_attempt(tx, episode, "send the message", "failed", detail=outcome.detail)
        held = tx.now + round(min(outcome.wait, LONGEST_HOLD)) if outcome.wait else None
        until = max(held or 0, tx.now + min(SLOWEST_RETRY, FIRST_RETRY * 2 ** (attempts - 1)))
        take_step(tx, proposal.record, "deferred", outcome.detail, until=until, held_until=held)
    elif outcome.result == "succeeded":
        _end(tx, proposal, "succeeded", outcome.detail, made, outcome.posted)
    else:
        if made and proposal.action == "monitor":
            remove_monitor(tx, proposal)
        _end(tx, proposal, "failed", outcome.detail)


def _end(
    tx: Writer,
    proposal: StoredProposal,
    result: Ending,
    detail: str,
    made: Record | None = None,
    posted: str | None = None,
) -> None:
    take_step(tx, proposal.record, result, detail, link=made and made.position, posted=posted)
    for episode in tx.records([proposal.episode or 0]).values():
        # Someone may have closed or retracted the episode meanwhile, and their word stands.
        with suppress(Conflict, NotFound):
            outcome = "abandoned" if result == "withdrawn" else result
            close_episode(tx, episode, outcome, reason="tool_error" if result == "failed" else None)
    policy = policy_for(tx, proposal.action, proposal.entity)
    if proposal.action == "fix" and result in ("failed", "unknown") and policy.mode == "auto":
        put_policy(tx, policy.model_copy(update={"mode": "ask"}))
