"""Dispatching missions and writing back from them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field

from watchkeep.dispatch.bundles import Bundle, open_bundle
from watchkeep.dispatch.scope import unrestricted
from watchkeep.dispatch.write_backs import Decided, Report, Reported, WriteBack, present_write_back, record_write_back
from watchkeep.model.errors import Conflict, InvalidInput, WatchkeepError
from watchkeep.model.inputs import Count, Name, Names, Text, listed
from watchkeep.model.principals import OPERATORS, REPORTERS
from watchkeep.operations.base import Calls, Group, task, write
from watchkeep.operations.episodes import describe_error
from watchkeep.operations.missions.bundles import Order, give_bundle
from watchkeep.operations.missions.worker import Missions
from watchkeep.store.session import Session
from watchkeep.store.writer import Writer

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
    order = Order(agent, task, listed(about), budget, profile, None if domains is None else listed(domains), mission)
    return give_bundle(session, order)


@write(REPORTERS)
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

    Each thing `learned` becomes a note, each decision a decision record, and `open_threads` reach the next brief.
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
    _calls: "MissionCalls"
    reported: WriteBack | None = None

    @property
    def text(self) -> str:
        return self.bundle.text

    def write_back(self, summary: str, **options: Any) -> WriteBack:
        """Report now, with `write_back`'s options."""
        self.reported = self._calls.write_back(summary, bundle=self.bundle.id, **options)
        return self.reported


class MissionCalls(Calls):
    dispatch = dispatch
    write_back = write_back
    missions = Group(Missions)

    @contextmanager
    def mission(self, agent: str, task: str, **options: Any) -> Iterator[RunningMission]:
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
