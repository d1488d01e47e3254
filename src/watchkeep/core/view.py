"""The log as one reader sees it at one pair of times. Every read goes through here."""

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import TypeVar, cast

from watchkeep.core import log, lookups
from watchkeep.core.backends.database import Connection
from watchkeep.core.errors import InvalidInput, NotFound, Unavailable, WatchkeepError
from watchkeep.core.ids import position_of
from watchkeep.core.kinds import DropRecord, LinkRecord, SettingRecord
from watchkeep.core.principals import PRIVATE, Principal
from watchkeep.core.records import ABOUT, DERIVED, PAYLOAD, SHARED, Record, Status
from watchkeep.core.store import Store
from watchkeep.core.time import SKEW, Jump, count_back
from watchkeep.core.transaction import Transaction
from watchkeep.core.verdicts import Standing

T = TypeVar("T")
R = TypeVar("R", bound=Record)
Fill = Callable[[Connection], None]
Work = TypeVar("Work", bound=Callable[[], object])

_PAGE = 200
_CORES_KEPT = 10_000
_REFERRING = "SELECT position, target FROM refs WHERE target IN ? AND kind IN ? AND position <= ? AND via = ?"


class View:
    """Supplies visibility, both clocks and annotations.

    A feature that queries its own tables keeps to `position <= view.position`, and asks `sees` about each row.
    """

    def __init__(self, store: Store, transaction: Transaction, reader: Principal, at: int, position: int) -> None:
        self.store = store
        self.transaction = transaction
        self.db = transaction.db
        self.names = transaction.names
        self.reader = reader
        self.at = at
        self.degraded: list[str] = []
        self._position = position

    @property
    def position(self) -> int:
        return self._position

    def shifted(self, *, at: int | None = None, position: int | None = None, reader: Principal | None = None) -> "View":
        """The same snapshot at other times, or for another reader."""
        known = self.position if position is None else position
        view = View(self.store, self.transaction, reader or self.reader, self.at if at is None else at, known)
        view.degraded = self.degraded
        return view

    def degrade(self, reason: str) -> None:
        if reason not in self.degraded:
            self.degraded.append(reason)

    def cache(self, key: Hashable, make: Callable[[], T]) -> T:
        """An object that lasts until the next drop. Threads share it, whatever their readers and positions."""
        return self.transaction.cache(key, make)

    def after_commit(self, key: Hashable, make: Callable[[], Work]) -> Work:
        """The work that runs under this key once the transaction has committed. `make` gives it, the first time."""
        if key not in (waiting := self.transaction.afterwards):
            waiting[key] = make()
        return cast(Work, waiting[key])

    # Time

    @property
    def now(self) -> int:
        """`at`, as far as the clock confirms it. Deadlines, ages and the default time of an event go by this.

        The two differ only after a clock that ran ahead is put right: `at` then stands still until it catches up.
        """
        return self.transaction.head.confirmed(self.at)

    def unconfirmed(self, time: int) -> bool:
        """Whether a time lies ahead of the clock, as do those that were stamped while it was wrong."""
        return time > self.now + SKEW

    def waited(self, since: int, wait: float) -> bool:
        """Whether a wait is over. One that began at an unconfirmed time is, as it would otherwise last for years."""
        return self.now - since >= wait or self.unconfirmed(since)

    def jumps(self) -> list[Jump]:
        return lookups.find_jumps(self.db, self.position, self.now)

    def surely_ago(self, duration: int) -> int:
        """What dates from before this time is that old even if the clock has jumped. Use it to drop or close things."""
        return count_back(self.now, duration, self.jumps())

    # Scope

    @property
    def restricted(self) -> bool:
        return self.reader.domains is not None or (not self.reader.confirms and self.held_domains is not None)

    @property
    def held_domains(self) -> frozenset[str] | None:
        """None if no domain of the store is closed to the reader."""
        reader = self.reader
        if reader.domains is not None:
            return frozenset([*reader.domains, *(PRIVATE + name for name in reader.domains if reader.confirms)])
        return None if reader.confirms else self._without_private

    @cached_property
    def _without_private(self) -> frozenset[str] | None:
        names = [row.text or "" for row in lookups.names_starting(self.db, "domain", "")]
        held = frozenset(name for name in names if not name.startswith(PRIVATE))
        return None if len(held) == len(names) else held

    def scoped_cache(self, key: Hashable, make: Callable[[], T]) -> T:
        """Like `cache`, but shared only by views to which the same records are open."""
        domains = self.held_domains
        slot: dict[int, T] = self.cache((key, domains), dict)
        last_move = 0 if domains is None else self.transaction.head.last_move
        if (kept := slot.get(last_move)) is None:
            slot.clear()
            kept = slot.setdefault(last_move, make())
        return kept

    def holds(self, domain: int) -> bool:
        return domain == SHARED or not self.restricted or self.reader.holds(self.names.text(domain))

    def sees(self, entities: Iterable[int] = (), domains: Iterable[int] = ()) -> bool:
        """Whether the reader holds these domains, and today's domain of each of these entities."""
        return not self.restricted or (
            all(map(self.holds, domains)) and all(self.holds(self.names.domain(entity)) for entity in entities)
        )

    def sees_record(self, record: Record) -> bool:
        if record.policy.readers == "store":
            return self.reader.role == "admin" and not self.restricted
        return self.sees(record.about + record.needs, record.domains)

    def open_to(self, record: Record) -> bool:
        """Whether the reader's role lets it read a visible record outside the feature that owns it."""
        if record.operators_only and not self.reader.confirms:
            return False
        # A drop can span many domains, and a setting that points to no entity may name any domain's.
        if self.restricted and (
            isinstance(record, DropRecord) or (isinstance(record, SettingRecord) and not record.about)
        ):
            return False
        readers = record.policy.readers
        return self.reader.role == "admin" if readers == "admins" else self.reader.confirms or readers != "operators"

    # Records

    def records(self, positions: Iterable[int]) -> dict[int, Record]:
        """Those of them that are known and visible, in the order asked, whatever their standing."""
        found = log.load(self.db, [position for position in positions if position <= self.position])
        names: list[int] = []
        for record in found.values():
            names += (record.author, *record.about, *record.needs, *record.domains)
        self.names.fetch(names)
        if self.reader.role == "admin" and not self.restricted:
            return found
        return {position: record for position, record in found.items() if self.sees_record(record)}

    def load(self, kind: type[R], positions: Iterable[int]) -> dict[int, R]:
        """Like `records`, but only those of one kind."""
        return {position: record for position, record in self.records(positions).items() if isinstance(record, kind)}

    def get(self, kind: type[R], record_id: str) -> R:
        """The record with this id, which must be of this kind."""
        return cast(R, self.record(record_id, kind.kind))

    def each(self, kind: type[R], *, after: int = 0, newest_first: bool = False) -> Iterator[R]:
        """Like `scan`, for one kind."""
        return cast(Iterator[R], self.scan([kind.kind], after=after, newest_first=newest_first))

    def cores(self, positions: Iterable[int]) -> dict[int, Record]:
        """Like `records`, without their parts. They are shared between readers, so leave them as they are."""
        kept: dict[int, Record] = self.cache(View.cores, dict)
        if len(kept) > _CORES_KEPT:
            kept.clear()
        found = {position: kept.get(position) for position in positions if position <= self.position}
        if missing := [position for position, core in found.items() if core is None]:
            kept |= (loaded := log.load_cores(self.db, missing))
            found |= loaded
        cores = [core for core in found.values() if core]
        if self.restricted:
            self.names.fetch(number for core in cores for number in (*core.about, *core.needs, *core.domains))
        return {core.position: core for core in cores if self.sees_record(core)}

    def record(self, record_id: str, *kinds: str) -> Record:
        """The record with this id, which must be of one of these kinds if any are given."""
        position = position_of(record_id) or 0
        record = log.load(self.db, [position]).get(position) if position <= self.position else None
        if record is None:
            raise NotFound(f"there is no record {record_id!r}")
        if not self.sees_record(record) or (record.operators_only and not self.reader.confirms):
            raise self.refusal("record", record_id)
        if kinds and record.kind not in kinds:
            raise InvalidInput(f"{record_id} is a record of the kind {record.kind}; this takes {' or '.join(kinds)}")
        return record

    def payload(self, record: Record) -> bytes | None:
        """The raw output that is kept with a record. `records` never loads it."""
        sql = "SELECT body FROM parts WHERE position = ? AND name = ?"
        body: bytes | None = self.db.value(sql, record.position, PAYLOAD)
        return body

    def refusal(self, what: str, name: str) -> WatchkeepError:
        """The error for something hidden. To a read it is the same as for something missing."""
        return NotFound(f"there is no {what} {name!r}")

    def scan(self, kinds: Collection[str], *, after: int = 0, newest_first: bool = False) -> Iterator[Record]:
        """Every visible record of these kinds past a position, loaded a page at a time."""
        low, high = after, self.position
        while page := lookups.positions_of(
            self.db, kinds, after=low, through=high, limit=_PAGE, newest_first=newest_first
        ):
            yield from self.records(page).values()
            low, high = (low, page[-1] - 1) if newest_first else (page[-1], high)

    def stream(self, positions: list[int]) -> Iterator[Record]:
        """Like `records`, but loaded a page at a time, for a reader that may stop early."""
        for start in range(0, len(positions), _PAGE):
            yield from self.records(positions[start : start + _PAGE]).values()

    def about(self, entities: Iterable[int], kinds: Collection[str]) -> list[int]:
        """Positions of the records of these kinds that point to any of these entities. Some may be hidden."""
        return self._referring(entities, kinds, ABOUT)

    def pointers_to(self, entities: Iterable[int], kinds: Collection[str]) -> list[tuple[int, int]]:
        """Like `about`, but as pairs of a position and an entity, in no order."""
        return self.db.query(_REFERRING, list(entities), list(kinds), self.position, ABOUT)

    def derived_from(self, positions: Iterable[int], kinds: Collection[str]) -> list[int]:
        """Positions of the records of these kinds that derive from any of these. Some may be hidden."""
        return self._referring(positions, kinds, DERIVED)

    def _referring(self, targets: Iterable[int], kinds: Collection[str], via: str) -> list[int]:
        return sorted(set(self.db.column(_REFERRING, list(targets), list(kinds), self.position, via)))

    # Annotations and links

    def standings(self, positions: Iterable[int]) -> dict[int, Standing]:
        """The standing of each. Verdicts apply wherever their target is visible."""
        return lookups.standings(self.db, positions, self.position)

    def live(self, positions: Iterable[int]) -> list[int]:
        """Those that are known, visible and neither retracted nor replaced, in the order asked. No text is loaded."""
        known = list(self.cores(positions)) if self.restricted else [one for one in positions if one <= self.position]
        return [position for position, standing in self.standings(known).items() if standing.live]

    def standing(self, record: Record) -> Standing:
        return self.standings([record.position])[record.position]

    def status(self, record: Record) -> Status:
        return self.standing(record).status(record.confirmed)

    def linked_sets(self, entities: Iterable[int]) -> dict[int, frozenset[int]]:
        """For each entity, all the entities that are the same thing, itself included."""
        sets = {entity: frozenset({entity}) for entity in entities}
        reached = set(sets)
        while reached and (positions := self.about(reached, [LinkRecord.kind])):
            standings = self.standings(positions)
            known = set(sets)
            for link in self.records(positions).values():
                if standings[link.position].live and not link.dropped:
                    joined = frozenset(link.about).union(*(sets.get(entity, ()) for entity in link.about))
                    sets.update(dict.fromkeys(joined, joined))
            reached = sets.keys() - known
        return sets

    def linked(self, entities: Iterable[int]) -> set[int]:
        """These entities and all that are linked to them."""
        return set(self.linked_sets(entities))


def fill_cache(view: View, fill: Fill) -> None:
    """Keep what a view has worked out: at once inside a write, else when the read is over, if no writer is busy."""
    if view.store.writing:
        fill(view.db)
        return
    view.after_commit(_Waiting, lambda: _Waiting(view)).append(fill)


class _Waiting(list[Fill]):
    def __init__(self, view: View) -> None:
        self._store, self._basis = view.store, view.transaction.head.basis

    def __call__(self) -> None:
        with suppress(Unavailable), self._store.transaction("spare") as transaction:
            if transaction.head.basis == self._basis:
                for fill in self:
                    fill(transaction.db)
