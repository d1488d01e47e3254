"""`memory.ledger`: what each agent was told."""

from collections import Counter
from collections.abc import Iterator

from watchkeep.briefs.compose import BriefItem, compose_brief
from watchkeep.briefs.profiles import all_profiles
from watchkeep.core import lookups, signing
from watchkeep.core.errors import InvalidInput, NotFound
from watchkeep.core.ids import position_of
from watchkeep.core.inputs import Name, When
from watchkeep.core.operations import Calls, CallStyle, listing, read, stamped, task
from watchkeep.core.principals import OPERATORS, REPORTERS
from watchkeep.core.receipts import receipt_for
from watchkeep.core.records import ERASED
from watchkeep.core.results import Answer
from watchkeep.core.session import Session
from watchkeep.core.time import micros, micros_or, optional_micros, show_time
from watchkeep.core.view import View
from watchkeep.ledger import audit
from watchkeep.ledger.audit import Act, Given, Told
from watchkeep.missions.bundles import (
    Bundle,
    CitationChange,
    bundles_of,
    changes_since,
    open_bundle,
    present_bundle,
    within_bundle,
)
from watchkeep.missions.custody import Mission, State, describe_mission, labelled, missions_of
from watchkeep.missions.write_backs import WriteBack, present_write_back, write_back_of


class ChainOfCustody(Answer):
    mission: Mission
    steps: list[Act]
    bundles: list[Bundle]
    write_back: WriteBack | None


class Knowledge(Answer):
    agent: str
    given: list[Given]
    blind_spots: list[str]
    """The ways in that the ledger cannot see."""


class BundleDiff(Answer):
    bundle: str
    changes: list[CitationChange]
    """What has become of the records that it cites."""
    added: list[BriefItem]
    """What a brief for the same task has now, and the bundle had not."""


class EvidencePack(Answer):
    text: str
    """The whole file, which `watchkeep.check_receipt` verifies with no store."""
    key: str
    records: dict[str, int]
    """How many of each kind it proves."""


@read(REPORTERS)
def bundle(view: View, bundle: Name) -> Bundle:
    """Exactly what was delivered, whatever has changed since. A worker may read only its own."""
    found = open_bundle(view, bundle)
    if "sha256" in found.dropped:
        view.degrade("part of this bundle has been erased or has expired, and its hash has gone with it")
    return present_bundle(view, found)


@listing(OPERATORS, command="ledger missions --agent triage-bot", flags=["agent"], command_limit=50)
def missions(view: View, agent: Name | None = None, *, state: State | None = None) -> Iterator[Mission]:
    """The missions that had been dispatched by `at`, as they stood then, the latest first."""
    then = view.shifted(position=min(view.position, lookups.position_at(view.db, view.at)))
    return (mission for mission in missions_of(then, agent) if state in (None, mission.state))


@listing(OPERATORS, command="ledger deliveries --agent bot --since 2026-03-01", flags=["agent"], command_limit=50)
def deliveries(
    view: View, agent: Name | None = None, *, since: When | None = None, until: When | None = None
) -> Iterator[Given]:
    """Every bundle and answer that was given from `since` and before `until`, the latest first."""
    _check_period(since, until)
    return audit.given_between(view, agent, micros_or(since, 0), micros_or(until, view.at + 1))


@read(OPERATORS, command="ledger mission r7k2m9qx")
def mission(view: View, mission: Name) -> ChainOfCustody:
    """A mission's whole chain of custody, by its id, its label or the id of one of its bundles."""
    by_label = None if position_of(mission) else next(labelled(view, mission), None)
    position = by_label.position if by_label else open_bundle(view, mission).mission
    if (described := describe_mission(view, position)) is None:
        raise NotFound(f"there is no record {mission!r}")
    report = write_back_of(view, position)
    return ChainOfCustody(
        mission=described,
        steps=audit.mission_steps(view, position),
        bundles=[stamped(view, present_bundle(view, record)) for record in bundles_of(view, position)],
        write_back=present_write_back(view, report) if report else None,
    )


@read(OPERATORS, command='ledger knew triage-bot --at "2026-03-01 09:30"')
def knew(view: View, agent: Name, *, since: When | None = None) -> Knowledge:
    """Every bundle and answer that an agent had been given by `at`, and what the ledger cannot see."""
    given = audit.given_to(view, agent, optional_micros(since))
    return Knowledge(agent=agent, given=given, blind_spots=audit.BLIND_SPOTS)


@listing(OPERATORS, command="ledger told r7k2m9qx", command_limit=50)
def told(view: View, record: Name) -> Iterator[Told]:
    """Who was given a memory and what they did next, the latest first."""
    return audit.told_of(view, view.record(record))


@read(OPERATORS, command="ledger diff r7k2m9qx")
def diff(view: View, bundle: Name) -> BundleDiff:
    """What has changed since a bundle was put together."""
    record = open_bundle(view, bundle)
    given = present_bundle(view, record)
    today = within_bundle(view, record)
    anchors = [a for a in record.anchors if view.names.text(a) != ERASED and today.sees([a])]
    profile = record.context.get("profile")
    if profile and profile not in all_profiles(today):
        view.degrade(f"the profile {profile} has been removed, so today's brief uses the one that suits the task")
        profile = None
    items = compose_brief(today, given.task, anchors, record.budget, profile, agent=given.agent).brief.items
    added = [item for item in items if set(item.cited) - {*given.cited, given.mission}]
    return BundleDiff(bundle=record.id, changes=changes_since(view, record), added=added)


@task(OPERATORS)
def report(session: Session, *, since: When, until: When | None = None, agent: Name | None = None) -> EvidencePack:
    """One file that proves, offline, the missions, bundles, answers and write-backs from `since` and before `until`.

    With `agent`, it holds that agent's alone.
    """
    _check_period(since, until)
    with session.read() as view:
        known = view.position
    checkpoint, unsigned = signing.latest(session.store)
    with session.read() as view:
        records = audit.evidence(view.shifted(position=known), micros(since), micros_or(until, view.at + 1), agent)
        if not records:
            whom = f" to {agent}" if agent else ""
            raise NotFound(f"nothing was dispatched or delivered{whom} in the period from {show_time(micros(since))}")
        pack = EvidencePack(
            text=receipt_for(view, checkpoint, *records),
            key=str(signing.signer_of(view.db, checkpoint)),
            records=Counter(record.kind for record in records),
            degraded=unsigned,
        )
        return stamped(view, pack)


def _check_period(since: When | None, until: When | None) -> None:
    """An empty answer to an impossible question would pass for a clean audit."""
    if since is not None and until is not None and micros(since) > micros(until):
        raise InvalidInput(f"since ({show_time(micros(since))}) is after until ({show_time(micros(until))})")


class AuditCalls(Calls[CallStyle]):
    bundle = bundle
    missions = missions
    deliveries = deliveries
    mission = mission
    knew = knew
    told = told
    diff = diff
    report = report
