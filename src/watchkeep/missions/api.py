"""Dispatching missions, taking them on and writing back."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Annotated, Any

from pydantic import Field

from watchkeep.access.api import token_domains
from watchkeep.briefs.compose import compose_brief
from watchkeep.core import signing
from watchkeep.core.errors import Conflict, InvalidInput, Unavailable, WatchkeepError
from watchkeep.core.ids import record_id
from watchkeep.core.inputs import Count, Name, Names, Text, listed
from watchkeep.core.masking import mask
from watchkeep.core.operations import Blocking, Calls, CallStyle, Group, listing, stamped, task, write
from watchkeep.core.principals import OPERATORS, REPORTERS
from watchkeep.core.receipts import receipt_for
from watchkeep.core.results import Written
from watchkeep.core.session import Session
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.episodes.api import describe_error
from watchkeep.graph.entities import existing
from watchkeep.missions.bundles import (
    Bundle,
    as_briefed,
    bundles_of,
    changes_since,
    commit_bundle,
    is_recipient,
    is_worker,
    narrowed,
    open_bundle,
    present_bundle,
    require_recipient,
    scope_of_lines,
    unrestricted,
    within_bundle,
)
from watchkeep.missions.custody import (
    Assignment,
    Mission,
    check_assignment,
    describe_mission,
    mission_for,
    record_step,
    require_open,
    steps_of,
    waiting_for,
)
from watchkeep.missions.deliveries import DroppedMeanwhile, retry_after_drops
from watchkeep.missions.records import BundleRecord, Reported
from watchkeep.missions.write_backs import Decided, Report, WriteBack, present_write_back, record_write_back
from watchkeep.notes.users import is_user, resolve_known


@dataclass(frozen=True)
class _Order:
    """What a dispatch or a supplement asks for."""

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
    """The record that a call wrote."""

    id: str


def _held(view: View, name: str) -> BundleRecord:
    """A bundle that the caller was given, or that an operator handles on the recipient's behalf."""
    bundle = open_bundle(view, name)
    require_recipient(view, bundle)
    return bundle


@listing(REPORTERS, command="--db https://memory.example missions poll")
def poll(view: View) -> Iterator[Mission]:
    """The caller's open missions that it has not acknowledged, the oldest first."""
    whole = unrestricted(view)
    own = (bundle for bundle in waiting_for(whole, view.reader.name) if is_recipient(view, bundle))
    return filter(None, (describe_mission(whole, bundle.mission) for bundle in own))


@task(REPORTERS)
def fetch(session: Session, bundle: Name) -> Assignment:
    """A bundle, by its id or its mission's, with its receipt and any warnings. The fetch is recorded."""

    def record(tx: Writer) -> Committed:
        found = _held(tx, bundle)
        record_step(tx, found, "fetched")
        return Committed(id=found.id)

    fetched = session.write_once(Committed, record)
    checkpoint, unsigned = signing.latest(session.store)
    with session.read() as view:
        whole = unrestricted(view)
        found = whole.get(BundleRecord, fetched.id)
        receipt = key = None
        with suppress(Unavailable):
            receipt, key = receipt_for(whole, checkpoint, found), str(signing.signer_of(view.db, checkpoint))
        # A worker has no domains of its own, and is told what bears on its bundle.
        today = as_briefed(view, found) if is_worker(view) else within_bundle(view, found)
        warnings = [change for change in changes_since(today, found) if change.became != "confirmed"]
        given = stamped(view, present_bundle(view, found))
        return stamped(view, Assignment(bundle=given, receipt=receipt, key=key, changes=warnings, degraded=unsigned))


@write(REPORTERS, command="missions acknowledge r7k2m9qx --sha256 9f86d0…")
def acknowledge(tx: Writer, bundle: Name, *, sha256: Name | None) -> Committed:
    """Take a mission on. Only one process can: the rest get a Conflict.

    Args:
        sha256: The hash of the text that arrived.
    """
    found = _held(tx, bundle)
    require_open(unrestricted(tx), found.mission)
    if "acknowledged" in steps_of(tx, found):
        raise Conflict(f"{found.id} has been acknowledged")
    if "sha256" not in found.dropped and sha256 != found.sha256:
        raise Conflict(f"that is not the hash of {found.id}; fetch it again")
    return Committed(id=record_step(tx, found, "acknowledged").id)


@task(REPORTERS, command='missions supplement r7k2m9qx "Who owns the loader?" --about loader')
def supplement(session: Session, mission: Name, task: Text, *, about: Names = (), budget: Count = 1500) -> Bundle:
    """Ask for more on an open mission. The answer is another recorded bundle, from no more domains than the first."""
    with session.read() as view:
        asked = _held(view, mission)
        first = bundles_of(unrestricted(view), asked.mission)[0]
        agent, domains = view.names.text(first.agent), as_briefed(view, first).reader.domains
    order = _Order(agent, task, listed(about), budget, None, domains, record_id(first.mission), True)
    return _give_bundle(session, order)


class Missions(Calls[CallStyle]):
    """The recipient's side of a mission."""

    poll = poll
    fetch = fetch
    acknowledge = acknowledge
    supplement = supplement

    def take(self: "Missions[Blocking]", *, keys: str | Sequence[str] | None = None) -> Assignment | None:
        """Fetch, check and acknowledge the caller's oldest waiting mission. None when there is none.

        Pass the public `keys` that you trust. Without them the receipt is checked against the store's own word.
        """
        for mission in self.poll(limit=10):
            assignment = self.fetch(mission.id)
            check_assignment(assignment, keys)
            try:
                self.acknowledge(assignment.bundle.id, sha256=assignment.bundle.sha256)
            except Conflict:
                continue
            return assignment
        return None


Texts = Annotated[Sequence[Text], Field(max_length=200)]


@task(OPERATORS)
def dispatch(
    session: Session,
    agent: Name,
    task: Text,
    *,
    about: Names = (),
    budget: Count = 1500,
    domains: Names | None = None,
    mission: Name | None = None,
    profile: Name | None = None,
) -> Bundle:
    """Brief an agent for a task, commit exactly what it is told to the ledger, and queue the mission.

    The brief draws on those of the caller's domains that are in `domains`, which defaults to those of the agent's
    token, else to none. `mission` is a label of your own, or the id of an open mission to add a bundle to.
    """
    order = _Order(agent, task, listed(about), budget, profile, None if domains is None else listed(domains), mission)
    return _give_bundle(session, order)


@write(REPORTERS, command='write-back "Reran the load" --bundle r7k2m9qx --learned "It locks at 02:00"')
def write_back(
    tx: Writer,
    summary: Text,
    *,
    bundle: Name | None = None,
    outcome: Reported = "succeeded",
    reason: Name | None = None,
    about: Names = (),
    topics: Names = (),
    decisions: Annotated[Sequence[Decided | Text], Field(max_length=200)] = (),
    learned: Texts = (),
    open_threads: Texts = (),
) -> WriteBack:
    """Report on a piece of work, and close its bundle's mission. All of it is stored as observed.

    Args:
        bundle: The bundle that the work relied on.
        reason: Why it failed; see `episodes reasons list`.
        decisions: Something decided, which becomes a decision record.
        learned: Something to remember, which becomes a note.
        open_threads: Unfinished work, for the agent's next brief.
    """
    if bundle is None and tx.reader.role == "worker":
        raise InvalidInput("a worker's write-back names its bundle")
    report = Report(
        summary=summary,
        outcome=outcome,
        reason=reason,
        about=list(listed(about)),
        topics=list(listed(topics)),
        decisions=list(decisions),
        learned=list(learned),
        open_threads=list(open_threads),
    )
    record = record_write_back(tx, report, open_bundle(tx, bundle) if bundle else None)
    return present_write_back(unrestricted(tx), record)


@dataclass
class RunningMission:
    """What a `with memory.mission(...)` block works with."""

    bundle: Bundle
    _calls: "MissionCalls[Blocking]"
    reported: WriteBack | None = None

    @property
    def text(self) -> str:
        return self.bundle.text

    def write_back(self, summary: str, **options: Any) -> WriteBack:
        """Report now, with `write_back`'s options."""
        self.reported = self._calls.write_back(summary, bundle=self.bundle.id, **options)
        return self.reported


class MissionCalls(Calls[CallStyle]):
    dispatch = dispatch
    write_back = write_back
    missions: Group[Missions[CallStyle]] = Group(Missions)

    @contextmanager
    def mission(self: "MissionCalls[Blocking]", agent: str, task: str, **options: Any) -> Iterator[RunningMission]:
        """Dispatch a mission, with `dispatch`'s options, to an agent that runs in this block.

        Unless the block writes back, the mission ends as `failed` on an exception and as `succeeded` otherwise.
        """
        running = RunningMission(self.dispatch(agent, task, **options), self)
        self.missions.acknowledge(running.bundle.id, sha256=running.bundle.sha256)
        try:
            yield running
        except BaseException as error:
            # The caller must see its own exception; a mission that cannot be closed now is swept later.
            with suppress(WatchkeepError):
                running.write_back(describe_error(error), outcome="failed", reason="exception")
            raise
        if running.reported is None:
            with suppress(Conflict):
                running.write_back("Finished with nothing to report.")


def _give_bundle(session: Session, order: _Order) -> Bundle:
    if session.store.writing:
        raise InvalidInput("a bundle must be durable before it is given out, so none can be dispatched inside a batch")
    committed, bundle = retry_after_drops(lambda: _commit(session, order))
    _, unsigned = signing.latest(session.store)
    if bundle is None:
        with session.read() as view:
            bundle = present_bundle(view, unrestricted(view).get(BundleRecord, committed.id))
    stamps = {"at": bundle.briefed_at, "position": bundle.known_at, "degraded": bundle.caveats + unsigned}
    return bundle.model_copy(update=stamps | {"masked": committed.masked})


def _commit(session: Session, order: _Order) -> tuple[Committed, Bundle | None]:
    """The brief is composed on a snapshot, so that other writers do not wait for it.

    The bundle is None when an earlier call with the same idempotency key wrote it.
    """
    with session.read() as view:
        briefing = _recipient_view(view, order)
        anchors = _anchors(view, briefing, order)
        task, _ = mask(order.task)
        for_a_user = any(map(is_user, listed(order.about)))
        composed = compose_brief(
            briefing, task, anchors, order.budget, order.profile, agent=order.agent, from_task=not for_a_user
        )
    anchors, written = list(composed.anchors), None

    def write(tx: Writer) -> Committed:
        nonlocal written
        if tx.transaction.head.last_drop != briefing.transaction.head.last_drop:
            raise DroppedMeanwhile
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


def _recipient_view(view: View, order: _Order) -> View:
    wanted = token_domains(unrestricted(view), order.agent) if order.domains is None else order.domains
    return narrowed(view.shifted(reader=replace(view.reader, role="agent")), wanted)


def _anchors(view: View, briefing: View, order: _Order) -> list[int]:
    named = resolve_known(briefing if order.asked_by_agent else view, order.about)
    open_to_it = existing(briefing, named)
    anchors = [entity for entity in named if entity in open_to_it]
    if len(anchors) < len(named):
        view.degrade(f"an entity of the task is outside the domains of {order.agent}; pass domains to include it")
    return anchors
