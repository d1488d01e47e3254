"""The operation that erases: it plans on a snapshot, drops in short transactions, and then clears the files.

A small erasure is one transaction. A large one first notes its targets in the log and drops most of its records in
steps. Its last transaction plans again, and so also takes whatever was written meanwhile.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from watchkeep.briefs.profiles import DEFINED
from watchkeep.core import erased, log, lookups
from watchkeep.core.errors import Conflict, Forbidden, InvalidInput, NotFound, Unavailable
from watchkeep.core.ids import record_id
from watchkeep.core.inputs import Names, Text
from watchkeep.core.kinds import CallRecord
from watchkeep.core.operations import task
from watchkeep.core.principals import ADMINS
from watchkeep.core.results import Model, Written
from watchkeep.core.session import Session
from watchkeep.core.settings import Setting
from watchkeep.core.store import Store
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.graph.entities import find
from watchkeep.importers.rules import RULES
from watchkeep.notes.users import is_user
from watchkeep.upkeep import queries
from watchkeep.upkeep.erasure import ErasurePlan, Parts, with_quotations
from watchkeep.upkeep.history import find_target
from watchkeep.upkeep.holds import held_among
from watchkeep.upkeep.log_search import LogSearch

_MOST_TARGETS = 100
_MOST_RECORDS_AT_ONCE = 1000
_RECORDS_PER_DROP = 200
_UNSCRUBBED = "no read returns the erased text, but the files may hold it until `retention run` succeeds"
# Each value of these holds many rules, of which an erasure takes only those that name what it erases.
_RULE_LISTS: tuple[Setting[Any], ...] = (RULES, DEFINED)


class ErasedRecord(Model):
    id: str
    kind: str
    parts: list[str]


class KeptRecord(Model):
    id: str
    kind: str
    why: str


class Erasure(Written):
    id: str | None
    """The drop that records it, or the last of several. None after a dry run, or when nothing was left to erase."""
    erased: list[ErasedRecord]
    kept: list[KeptRecord]
    """Records that stay but may say the same in other words. Read them, and erase those that do."""
    degraded: list[str] = []


class _Target(Model):
    what: int | str
    """A record's position, an entity's number, or the id of a user who is no entity."""
    with_derived: bool


_BEGUN = Setting("erasing", _Target)
"""The targets of large erasures that have not ended. Each key is the position of the record that set it."""


@task(
    ADMINS,
    within_domains=True,
    command='erase person:dana --reason "request 2026-114" --dry-run\nerase user:ann user:bo --reason "they left"',
)
def erase(
    session: Session, target: Names, *, reason: Text, dry_run: bool = False, with_derived: bool = False
) -> Erasure:
    """Erase a record, or an entity with all that is about it, and every copy: in bundles, quotations and indexes.

    It cannot be undone. The log still verifies.

    Args:
        target: A record's id, or an entity's id or name, or up to 100 of them. A user's key-value items go too.
        dry_run: List what would go, and change nothing.
        with_derived: Also erase its other versions and all that derives from it, even where they do not repeat it.
    """
    if not 0 < len(target) <= _MOST_TARGETS:
        raise InvalidInput(f"erase takes from 1 to {_MOST_TARGETS} targets, and was given {len(target):,}")
    erasure = Erasure(id=None, erased=[], kept=[])
    if session.call and not dry_run:
        # A repeat gets its first result here, as its targets can no longer be found.
        erasure = session.write_once(Erasure, lambda tx: Erasure(id=None, erased=[], kept=[]))
    if erasure.id is None:
        try:
            with session.read() as view:
                targets = [_Target(what=_find(view, name), with_derived=with_derived) for name in target]
                job = _Job(view, targets)
                if dry_run:
                    return _describe(view, job.plans)
        except NotFound:
            # This may repeat an erasure that was killed while it cleared the files, and be taken to mean "done".
            if not (dry_run or session.store.writing):
                _clear_what_is_left(session.store)
            raise
        erasure = job.carry_out(session, reason)
    store = session.store
    remains = [store.database.remains] if store.database.remains else []
    if store.writing:
        store.writing.afterwards.setdefault(scrub, lambda: _clear_after_batch(store))
    else:
        try:
            _clear_files(store)
        except Unavailable as error:
            remains.insert(0, f"{_UNSCRUBBED}: {error}")
    return erasure.model_copy(update={"degraded": remains})


def unfinished(view: View) -> dict[str, _Target]:
    return _BEGUN.all(view)


def finish_erasures(session: Session) -> list[str]:
    """Finish those that a crash has interrupted, and clear the files. Returns what could not be finished."""
    problems = []
    with session.read() as view:
        begun = unfinished(view)
    for key, target in begun.items():
        try:
            with session.read() as view:
                job = _Job(view, [target], [key])
            job.carry_out(replace(session, call=None), "the rest of an erasure that was begun earlier")
        except Conflict as error:
            problems.append(f"an erasure is unfinished: {error}")
    if begun:
        _clear_files(session.store)
    else:
        scrub(session.store)
    return problems


def scrub(store: Store) -> None:
    """Clear the store's files of all that has been erased. It does nothing when that is done already."""

    def last_erasure() -> int:
        with store.database.transaction("read") as db:
            return lookups.last_erasure(db)

    store.database.scrub(last_erasure(), last_erasure)


class _Job:
    def __init__(self, view: View, targets: list[_Target], begun: Sequence[str] = ()) -> None:
        self._targets, self._begun, self._search = targets, list(begun), LogSearch()
        self.plans = self._plan(view)
        self._planned_at = view.transaction.head.mark

    def carry_out(self, session: Session, reason: str) -> Erasure:
        reason = _without_erased_text(self.plans, reason)
        if not self._begun and sum(len(plan.parts) for plan in self.plans) > _MOST_RECORDS_AT_ONCE:
            self._begun = session.commit(self._begin)
        try:
            for plan, key in zip(self.plans, self._begun, strict=False):
                _drop_most(session, plan, reason, together=int(key))
            return session.write_once(Erasure, lambda tx: self._finish(tx, reason))
        except (Unavailable, Conflict, Forbidden) as error:
            if not self._begun or session.store.writing:
                raise
            raise type(error)(f"{error}. The erasure is partly done; `retention run` finishes it") from error

    def _plan(self, view: View) -> list[ErasurePlan]:
        return [_checked_plan(view, target, self._search) for target in self._targets]

    def _begin(self, tx: Writer) -> list[str]:
        keys = []
        for target in self._targets:
            tx.number("author", tx.reader.name)
            keys.append(str(tx.position + 1))
            _BEGUN.put(tx, target, keys[-1])
        return keys

    def _finish(self, tx: Writer, reason: str) -> Erasure:
        if tx.transaction.head.mark == self._planned_at:
            plans = [plan.seen_by(_everything(tx)) for plan in self.plans]
        else:
            plans = self._plan(tx)
        parts = Parts.merged(plan.parts for plan in plans)
        erasure = _describe(tx, plans, [plan.parts for plan in self.plans if self._begun])
        if set(lookups.kinds_at(tx.db, parts).values()) - {CallRecord.kind}:
            rules = [(one, key, value) for one in _RULE_LISTS for key, value in _unrelated_rules(plans, one)]
            dropped = tx.drop(parts, "erased", _without_erased_text(plans, reason))
            erasure = erasure.model_copy(update={"id": dropped.id})
            for setting, key, value in rules:
                setting.put(tx, value, key)
            for number, plan in enumerate(plans):
                together = int(self._begun[number]) if self._begun else tx.position
                erased.bar(tx, plan.barred, together=together)
        elif self._begun:
            erasure = erasure.model_copy(update={"id": record_id(lookups.last_erasure(tx.db))})
        for key in self._begun:
            _BEGUN.remove(tx, key)
        return erasure


def _drop_most(session: Session, plan: ErasurePlan, reason: str, *, together: int) -> None:
    """The newest go first. A copy is newer than its source, so a new plan would find all that a crash leaves."""

    def drop(tx: Writer, pages: Iterator[list[int]]) -> None:
        for page in pages:
            parts = with_quotations(tx.db, {position: plan.parts[position] for position in page})
            _refuse_held(tx, parts)
            if parts:
                tx.drop(parts, "erased", reason)

    session.in_steps(plan.barred, lambda tx, texts: erased.bar(tx, texts, together=together))
    with session.read() as view:
        most = sorted(plan.parts.keys() - plan.seen_by(_everything(view)).roots(), reverse=True)
    session.in_steps((most[at : at + _RECORDS_PER_DROP] for at in range(0, len(most), _RECORDS_PER_DROP)), drop)


def _clear_files(store: Store) -> None:
    scrub(store)
    store.database.vacuum()
    with suppress(Unavailable):
        queries.fill_filters(store)


def _clear_what_is_left(store: Store) -> None:
    try:
        scrub(store)
    except Unavailable as error:
        raise Unavailable(f"an earlier erasure is unfinished; {_UNSCRUBBED}: {error}") from error


def _clear_after_batch(store: Store) -> None:
    try:
        _clear_files(store)
    except Unavailable as error:
        # Any other error from a batch means that it was undone.
        raise Unavailable(f"the batch is committed; {_UNSCRUBBED}: {error}") from error


def _find(view: View, name: str) -> int | str:
    return name if is_user(name) and not find(view, name) else find_target(view, name).position


def _everything(view: View) -> View:
    return view.shifted(reader=replace(view.reader, domains=None))


def _checked_plan(view: View, target: _Target, search: LogSearch) -> ErasurePlan:
    everything, what = _everything(view), target.what
    if isinstance(what, str):
        # The user may have become an entity since.
        what = view.names.number("entity", what) or what
    record = what if isinstance(what, str) else log.load(view.db, [what])[what]
    plan = ErasurePlan(everything, record, search, with_derived=target.with_derived)
    # Names and the results kept for retries are hidden from an admin of some domains, even when they are its own.
    reached = (one for one in everything.stream(sorted(plan.parts)) if one.policy.readers != "store")
    if view.restricted and not all(map(view.sees_record, reached)):
        name = record if isinstance(record, str) else record.shown() if record.kind == "name" else record.id
        raise Forbidden(f"erasing {name} reaches beyond the domains of {view.reader.name}; ask an admin of them all")
    _refuse_held(view, plan.parts)
    return plan


def _refuse_held(view: View, positions: Iterable[int]) -> None:
    for position, placed in held_among(_everything(view), positions).items():
        named = f"the legal hold {placed.id}" if view.sees_record(placed) else "a legal hold"
        raise Conflict(f"{named} covers {record_id(position)}, which this would erase; release it first")


def _without_erased_text(plans: list[ErasurePlan], reason: str) -> str:
    for plan in plans:
        reason = plan.without_erased_text(reason)
    return reason


def _unrelated_rules(plans: list[ErasurePlan], setting: Setting[Any]) -> Iterator[tuple[str, Any]]:
    """For each value of this setting that goes, its key and the value without the list items that name a target."""

    def names_a_target(rule: object) -> bool:
        return any(plan.rule_names_id(rule) for plan in plans)

    for key, record in setting.records(plans[0].view).items():
        if any(record.position in plan.parts for plan in plans) and (value := record.setting["value"]):
            rest = {
                field: [one for one in held if not names_a_target(one)] if isinstance(held, list) else held
                for field, held in value.items()
            }
            if rest != value and not names_a_target([key, rest]):
                yield key, setting.model.model_validate(rest)


def _describe(view: View, plans: list[ErasurePlan], earlier: Iterable[Parts] = ()) -> Erasure:
    parts = Parts.merged([*earlier, *(plan.parts for plan in plans)])
    kept = {position: why for plan in plans for position, why in plan.kept.items() if not parts.takes(position)}
    listed = sorted({*parts, *kept})
    kinds = lookups.kinds_at(view.db, [one.position for one in view.stream(listed)] if view.restricted else listed)
    # The results that format 1 kept for retries go too, but they are no records of the user's.
    listed = [position for position in listed if kinds.get(position) not in (None, CallRecord.kind)]
    return Erasure(
        id=None,
        erased=[ErasedRecord(id=record_id(p), kind=kinds[p], parts=sorted(parts[p])) for p in listed if p in parts],
        kept=[KeptRecord(id=record_id(p), kind=kinds[p], why=kept[p]) for p in listed if p in kept],
    )
