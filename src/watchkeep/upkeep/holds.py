"""Legal holds. While one is in force, neither retention nor erasure drops anything that it covers."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import datetime

from watchkeep.core import log, lookups
from watchkeep.core.errors import Forbidden, NotFound
from watchkeep.core.inputs import Name, Text
from watchkeep.core.operations import listing, write
from watchkeep.core.principals import ADMINS
from watchkeep.core.records import SHARED, Record
from watchkeep.core.results import Written
from watchkeep.core.time import moment
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.upkeep.history import find_target, is_entity
from watchkeep.upkeep.records import HoldRecord


class Hold(Written):
    id: str
    target: str
    held: bool = True
    """False for a release."""
    reason: str
    author: str
    recorded_at: datetime


@write(ADMINS, within_domains=True, command='hold customer:acme --reason "case 2026-031"')
def hold(tx: Writer, target: Name, *, reason: Text) -> Hold:
    """Place a legal hold on a record, or on an entity and all that is about it. It stops retention and erasure.

    Args:
        target: A record's id, or an entity's id or name.
    """
    found = _own_target(tx, target)
    return _shown(tx, holds_in_force(tx).get(found.position) or _append(tx, found, reason, held=True), found)


@write(ADMINS, within_domains=True, command='release customer:acme --reason "case closed"')
def release(tx: Writer, target: Name, *, reason: Text) -> Hold:
    """Release the legal hold on a record or an entity."""
    found = _own_target(tx, target)
    if found.position not in holds_in_force(tx):
        raise NotFound(f"there is no legal hold on {target}; `watchkeep holds` lists them")
    return _shown(tx, _append(tx, found, reason, held=False), found)


@listing(ADMINS, within_domains=True, command="holds")
def holds(view: View) -> Iterator[Hold]:
    """The legal holds in force."""
    visible = {target: placed for target, placed in holds_in_force(view).items() if view.sees_record(placed)}
    targets = log.load(view.db, visible)
    return (_shown(view, placed, targets[target]) for target, placed in visible.items())


def holds_in_force(view: View) -> dict[int, HoldRecord]:
    """Each hold, hidden or not, by the position of the record or the number of the entity held."""
    everything = view.shifted(reader=replace(view.reader, domains=None))
    latest = {record.target: record for record in everything.each(HoldRecord)}
    return {target: record for target, record in latest.items() if record.held}


def held_among(view: View, positions: Iterable[int]) -> dict[int, HoldRecord]:
    """Those of these records that a hold covers, each with the hold.

    A hold covers its record with the verdicts, ends and closings of it; or its entity, under any linked id, with every
    record that points to it or quotes it.
    """
    if not (held := holds_in_force(view)):
        return {}
    for target, same in view.linked_sets(list(held)).items():
        if target in held:
            held = dict.fromkeys(same, held[target]) | held
    entities = {name.number for name in lookups.names_at(view.db, held)}
    covered = {}
    for position, record in log.load(view.db, positions).items():
        named = entities.intersection((*record.about, *record.needs, *set().union(*record.quotes.values())))
        if found := [held[target] for target in (position, *record.parents, *sorted(named)) if target in held]:
            covered[position] = found[0]
    return covered


def _own_target(view: View, target: str) -> Record:
    """A hold on what is shared covers every domain's records about it, so an admin of only some cannot place one."""
    found = find_target(view, target)
    if view.restricted and not found.domains and all(view.names.domain(one) == SHARED for one in _entities(found)):
        raise Forbidden(f"{target} is shared by every domain, and {view.reader.name} holds only some")
    return found


def _entities(target: Record) -> tuple[int, ...]:
    return (target.position,) if is_entity(target) else target.about + target.needs


def _append(tx: Writer, target: Record, reason: str, *, held: bool) -> HoldRecord:
    return tx.append(
        HoldRecord(target=target.position, held=held, text=reason),
        needs=_entities(target),
        domains=target.domains,
        derived_from=[target.position],
        quotes={"text": [target.position]},
    )


def _shown(view: View, record: HoldRecord, target: Record) -> Hold:
    return Hold(
        id=record.id,
        target=target.shown() if is_entity(target) else target.id,
        held=record.held,
        reason=record.shown(),
        author=view.names.text(record.author),
        recorded_at=moment(record.recorded_at),
    )
