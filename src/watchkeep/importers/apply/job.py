"""One file's import while it is under way."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from watchkeep.core import limits, lookups
from watchkeep.core.erased import was_erased
from watchkeep.core.errors import InvalidInput
from watchkeep.core.inputs import check_name
from watchkeep.core.records import PLACE, SHARED, Record, encode_json
from watchkeep.core.text import clip
from watchkeep.core.time import HOUR, micros_or, show_time
from watchkeep.core.writer import Writer
from watchkeep.episodes.records import EpisodeRecord
from watchkeep.graph.entities import ENTITY_ID, entity_number, find, mention
from watchkeep.importers.conversations.directory import Directory
from watchkeep.importers.items import Item
from watchkeep.importers.options import ImportOptions
from watchkeep.importers.origins import IMPORTS_READ
from watchkeep.importers.queries import answering_to, imported_page, last_imports, recent_imports
from watchkeep.importers.records import ImportRecord
from watchkeep.importers.report import ReportBuilder
from watchkeep.importers.rules import ImportRules, Placer

NAMELESS = ("<stream>", "<stdin>")

Reading = Callable[[], object]
Work = Iterator[Reading | None]
"""A job's writing. It yields wherever a step may end, so across a yield it must keep no `Writer` but `Job.tx`.

What it yields, if anything, is slow reading, to be done with no lock held before it goes on.
"""


class _Erased(Exception):
    """The item in hand names an entity that was erased."""


class Held:
    """The entities and records that a snapshot still holds: a byte for each, since a table can have millions."""

    def __init__(self, log_size: int) -> None:
        self._log_size = log_size
        self._marks = bytearray(log_size + 1)
        self._unheld_copies: set[int] = set()
        self.complete = True
        """False once a part could not be read, as what seems to have gone may only have been missed."""
        self.reports: list[ReportBuilder] = []
        """Those of the files that make up the snapshot."""
        self.added_before: Counter[str] = Counter()
        """By kind, how much of it an interrupted import had added already."""

    def add(self, position: int) -> None:
        if position >= len(self._marks):
            self._marks += bytes(position)
        self._marks[position] = 1
        self._unheld_copies.discard(position)

    def pass_on(self, position: int, copy: int) -> None:
        """Whatever is written during the import is held, except the copy of something that is not."""
        if position not in self:
            self._unheld_copies.add(copy)

    def was_added(self, position: int) -> bool:
        return position < len(self._marks) and bool(self._marks[position])

    def __contains__(self, position: int) -> bool:
        return bool(self._marks[position]) if position <= self._log_size else position not in self._unheld_copies


class _Writing:
    """See `Job.writing`. It is a class because a generator for each of a million rows takes seconds."""

    def __init__(self, job: "Job", item: Item) -> None:
        self._job, self._item = job, item

    def __enter__(self) -> Writer:
        return self._job.at_line(self._item.line or 1)

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> bool:
        if isinstance(error, _Erased):
            self._job.leave_out(self._item)
        elif isinstance(error, InvalidInput):
            self._job.reject(str(error), self._item.line)
        else:
            return False
        return True


@dataclass
class Job:
    tx: Writer
    """Stamped with the origin."""
    options: ImportOptions
    rules: ImportRules
    report: ReportBuilder
    scope: str
    shares_origin: bool = False
    """The origin is only a path, so that this file continues whatever other files began."""
    stated_at: int | None = None
    from_file: bool = False
    lasting: Sequence[str] = ()
    lacks_line_end: bool = False
    from_build_folder: bool = False
    placer: Placer = field(default_factory=Placer)
    held: Held | None = None
    """Set for a snapshot."""
    invalid: list[str] = field(default_factory=list)
    domains: set[int] = field(default_factory=set)
    """Those of all that the file names. Whoever lacks one is not shown its origin."""
    identifiers: set[str] = field(default_factory=set)
    """Those that may now join two entities."""
    checksums: dict[str, int | None] = field(default_factory=dict)
    """For each, the entity that is new and alone in having it."""
    checked: set[int] = field(default_factory=set)
    """The entities that it has given a check result."""
    referred: dict[int, int | None] = field(default_factory=dict)
    """The objects of facts, each with the line that first names it."""
    repeated_facts: set[int] = field(default_factory=set)
    """Those that a file of events has given again."""
    noted: set[tuple[object, ...]] = field(default_factory=set)
    incidents: set[str] = field(default_factory=set)
    episodes: set[int] = field(default_factory=set)
    """Those that the file's incidents have so far been matched to."""
    erased_ids: set[str] = field(default_factory=set)
    """New ids for what was erased under another."""
    earlier_notes: dict[str, list[Record]] | None = None
    keyed_notes: dict[tuple[int, ...], dict[str | None, Record]] = field(default_factory=dict)
    """For the chunk in hand, the notes about each set of entities."""
    directory: Directory | None = None
    private_domain: str | None = None
    """Where its private messages went."""
    known: dict[str, int] = field(default_factory=dict)
    """The numbers of the ids in the chunk in hand."""
    start: int = 0
    """The log's size before the items in hand."""
    feed: bool = False
    facts_hidden: bool = False
    masked: list[str] = field(default_factory=list)
    stepped: bool = False
    """It may take several transactions."""
    done: int = 0
    """How many items it has written since it last told of its progress."""
    span: int = 0
    """The position of the latest import record of its origin and scope."""
    unrecorded: int = 0
    """The log's size before what it has written and no import record covers yet."""
    is_partial: bool = False
    """The log holds some of its steps, and not its end."""
    resumes_after: int | None = None
    """If it follows an unfinished import, the position at which one last finished."""
    _said_undated: bool = False
    _new_ids: set[str] = field(default_factory=set)
    """Those that were just looked for and not found."""

    def __post_init__(self) -> None:
        self.unrecorded, self._began, self._last_drop = self.tx.position, self.tx.at, self.tx.transaction.head.last_drop

    def bind(self, tx: Writer) -> None:
        """Go on in another transaction. Anyone may have written since the last."""
        old = self.tx
        self.tx = tx.stamping(source=old.source, confirmed=old.confirmed, origin=old.origin)
        self.tx.place, self.unrecorded = old.place, tx.position
        self.forget_ids()
        if self._last_drop != tx.transaction.head.last_drop:
            self._last_drop = tx.transaction.head.last_drop
            self.earlier_notes, self.keyed_notes, self.checksums = None, {}, {}

    def forget_ids(self) -> None:
        self.known.clear()
        self._new_ids.clear()

    @property
    def origin(self) -> int | None:
        return self.tx.names.number("origin", self.tx.origin or "")

    @property
    def dated(self) -> bool:
        return self.stated_at is not None or self.options.at is not None

    @cached_property
    def at(self) -> int:
        return micros_or(self.options.at, self._began) if self.stated_at is None else self.stated_at

    @property
    def horizon(self) -> int:
        """What an earlier import dated later than this was misdated, and holds nothing back."""
        return max(self.at, self.tx.at + HOUR)

    def time(self, stated: int | None) -> int:
        """An item's own time, else the file's, else the caller's, else now."""
        if stated is None and self.stated_at is None and not self._said_undated:
            self._said_undated = True
            used = f"--at ({show_time(self.at)})" if self.options.at else "the time of the import"
            self.report.remark(f"the file gives no time, so {used} is used")
        return self.at if stated is None else stated

    def writing(self, item: Item) -> _Writing:
        """A writer that stamps the item's line. An item that is not valid is skipped."""
        return _Writing(self, item)

    def at_line(self, line: int) -> Writer:
        tx = self.tx.stamping()
        tx.place = b'{"file":%b,"line":%d}' % (self._file, line)
        return tx

    @cached_property
    def _file(self) -> bytes:
        """Its name as JSON, masked once for all its records."""
        return encode_json(self.tx.mask(self.report.file)).encode(errors="replace")

    def leave_out(self, item: Item) -> None:
        self.report.skip("it was erased", item.line)
        self.report.remark("what was erased from the store is left out; `watchkeep readmit ID` lets an entity back")

    def reject(self, reason: str, line: int | None) -> None:
        self.report.skip(reason, line)
        if not self.invalid:
            self.invalid.append(f"line {line}: {reason}" if line else reason)
        if self.held:
            self.held.complete = False

    def keep(self, position: int) -> None:
        if self.held:
            self.held.add(position)

    def found_unchanged(self, kind: str, position: int) -> None:
        if self.held and self.resumes_after is not None and position > self.resumes_after:
            self.held.added_before[kind] += 1

    def written(self, kind: str, since: int) -> Iterator[list[int]]:
        """Pages of the records of one kind from this origin and scope that matter since a time: see `ImportedIndex`."""
        after = (since, 0)
        while rows := imported_page(self.tx.db, self.origin, self.scope, kind, after):
            yield [position for _, position, in_scope in rows if in_scope]
            after = rows[-1][:2]

    def last_import(self) -> ImportRecord | None:
        return next(iter(last_imports(self.tx, [self.origin], self.scope)), None)

    def import_times(self) -> list[int]:
        """Of the latest imports of its origin and scope, oldest first."""
        return sorted({row[0] for row in recent_imports(self.tx, self.origin, self.scope, self.horizon, IMPORTS_READ)})

    def numbers(self, ids: Iterable[str]) -> list[int]:
        """The numbers of those that are known, found in one query and remembered for the items that name them."""
        names = self.tx.names
        found = names.numbers("entity", asked := [*filter(str.isprintable, ids)])
        self._new_ids.update(id for id in asked if id not in found)
        self.known.update((id, number) for id, number in found.items() if self.tx.holds(names.domain(number)))
        return list(found.values())

    def exact(self, id: str) -> int:
        if id not in self.known:
            if id in self.erased_ids or was_erased(self.tx, id):
                raise _Erased
            checked = check_name(id)
            self.known[id] = entity_number(self.tx, checked, unseen=checked in self._new_ids)
        return self.known[id]

    def entity(self, name: str) -> int:
        """The entity that a name in a signal or a story stands for. A bare name that nothing has is a service's."""
        tx, name = self.tx, check_name(name)
        id = name if ENTITY_ID.fullmatch(name) else check_name(f"service:{name}")
        if id in self.known or tx.names.number("entity", id):
            return self.exact(id)
        known = [entity for entity in answering_to(tx, id) if tx.sees([entity])]
        if number := known[0] if len(known) == 1 else find(tx, name):
            return self.exact(tx.names.text(number))
        if was_erased(tx, name):
            raise _Erased
        return self.exact(id)

    def given_entity(self) -> list[int]:
        """The entity that the caller said the file is about, if any."""
        if not (name := self.options.about):
            return []
        if was_erased(self.tx, name):
            raise _Erased
        return [self.exact(self.tx.names.text(mention(self.tx, name)))]

    def domains_for(self, entities: Iterable[int]) -> tuple[int, ...]:
        """The own domain of a note or an episode from this file."""
        return self.tx.domains_for(entities, self.placer.domain)

    def check_domain(self, entity: int) -> None:
        """Samples, checks and changes have no domain but their entity's, so a shared one would show them to all."""
        if not self.placer.domain or entity > self.start or self.tx.names.domain(entity) != SHARED:
            return
        self.placer.place_named(self.tx, [entity], first_named_after=None)
        if self.tx.names.domain(entity) == SHARED:
            raise InvalidInput(
                f"{self.tx.names.text(entity)} is shared, so its signals cannot be kept in {self.placer.domain}; "
                "move it with `graph put --domain`"
            )

    def move_to_domain(self, record: Record, followers: Iterable[Record], **parts: str | None) -> Record:
        """Replace a shared record by a copy in the file's domain, with all that was added to it since."""
        tx, copies = self.tx, dict[int, int]()

        def moved(positions: Iterable[int]) -> list[int]:
            return [copies.get(position, position) for position in positions]

        def copy(old: Record, **more: str | None) -> Record:
            standing = tx.standing(old)
            writer = tx.stamping(source=old.source, confirmed=standing.trusted(old.confirmed))
            writer.origin, writer.place = tx.names.text(old.origin) if old.origin else None, old.json(PLACE)
            plain = {name: getattr(old, name) for name, one in old.fields.items() if not one.decode}
            parents = {name: moved([plain[name]])[0] for name, one in old.fields.items() if one.parent}
            new = writer.append(
                type(old)(**plain | parents),
                parts=old.parts | more,
                about=old.about,
                needs=old.needs,
                domains=old.domains + self.domains_for([]),
                derived_from=moved(old.derived_from),
                quotes={part: moved(quoted) for part, quoted in old.quotes.items()},
            )
            copies[old.position] = new.position
            if standing.verdict == "disputed":
                writer.annotate(new, "disputed")
            return new

        successor = copy(record, **parts)
        for follower in followers:
            if tx.standing(follower).live:
                copy(follower)
        if isinstance(record, EpisodeRecord):  # One that is replaced is still listed.
            tx.stamping(confirmed=True).annotate(record, "retracted", "it has moved")
        else:
            tx.stamping(confirmed=True).annotate(record, "replaced", "it has moved", successor=successor.position)
        self.report.remark(f"shared records moved to {self.placer.domain}; their old versions stay in the history")
        return successor

    def place(self, *, own: bool) -> None:
        """Place the entities that the items in hand have named. `own` says that the new ones are the file's."""
        named = sorted({*self.known.values(), *lookups.names_after(self.tx.db, "entity", self.start)})
        if self.placer.rules or self.placer.asked:
            self.placer.place_named(self.tx, named, first_named_after=self.start if own else None)
        self.domains.update(map(self.tx.names.domain, named))
        self._new_ids.clear()


def label(text: str) -> str:
    """Another system's name for something, cut to fit where a name goes."""
    return check_name(clip(" ".join(text.split()), limits.NAME_CHARACTERS))


def prose(text: str | None) -> str | None:
    """Another system's message, cut to fit where a text goes."""
    whole = unicodedata.normalize("NFC", (text or "").encode(errors="replace").decode())
    return clip(whole.strip(), limits.TEXT_BYTES // 4) or None
