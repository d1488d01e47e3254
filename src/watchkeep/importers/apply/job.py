"""One file's import while it is under way."""

import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import PurePath

from watchkeep.core import limits
from watchkeep.core.erased import was_erased
from watchkeep.core.errors import InvalidInput
from watchkeep.core.inputs import check_name
from watchkeep.core.records import SHARED, Record
from watchkeep.core.text import clip
from watchkeep.core.time import HOUR, micros_or, show_time
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.graph.entities import ENTITY_ID, entity_number, find, mention
from watchkeep.importers.items import Item
from watchkeep.importers.options import ImportOptions
from watchkeep.importers.queries import answering_to
from watchkeep.importers.report import ReportBuilder
from watchkeep.importers.rules import ImportRules, Placer, entity_for

NAMELESS = ("<stream>", "<stdin>")


class _Erased(Exception):
    """The item in hand names an entity that was erased."""


class Held:
    """The entities and records that a snapshot still holds: a byte for each, since a table can have millions."""

    def __init__(self, log_size: int) -> None:
        self._marks = bytearray(log_size + 1)
        self.complete = True
        """False once a part could not be read, as what seems to have gone may only have been missed."""
        self.reports: list[ReportBuilder] = []
        """Those of the files that make up the snapshot."""

    def add(self, position: int) -> None:
        if position < len(self._marks):
            self._marks[position] = 1

    def __contains__(self, position: int) -> bool:
        return position >= len(self._marks) or bool(self._marks[position])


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
    referred: dict[int, int | None] = field(default_factory=dict)
    """The objects of facts, each with the line that first names it."""
    noted: set[tuple[object, ...]] = field(default_factory=set)
    incidents: set[str] = field(default_factory=set)
    episodes: set[int] = field(default_factory=set)
    """Those that the file's incidents have so far been matched to."""
    erased_ids: set[str] = field(default_factory=set)
    """New ids for what was erased under another."""
    earlier_notes: dict[str, list[Record]] | None = None
    known: dict[str, int] = field(default_factory=dict)
    """The numbers of the ids in the chunk in hand."""
    start: int = 0
    """The log's size before the items in hand."""
    _said_undated: bool = False

    @property
    def origin(self) -> int | None:
        return self.tx.names.number("origin", self.tx.origin or "")

    @property
    def dated(self) -> bool:
        return self.stated_at is not None or self.options.at is not None

    @property
    def at(self) -> int:
        return micros_or(self.options.at, self.tx.at) if self.stated_at is None else self.stated_at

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

    @contextmanager
    def writing(self, item: Item) -> Iterator[Writer]:
        """A writer that stamps the item's line. An item that is not valid is skipped."""
        try:
            yield self.tx.stamping(file=self.report.file, line=item.line or 1)
        except _Erased:
            self.leave_out(item)
        except InvalidInput as error:
            self.reject(str(error), item.line)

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

    def written(self, kind: str) -> Iterator[list[int]]:
        """Pages of the records of one kind that earlier imports of this origin and scope wrote."""
        sql = (
            "SELECT position FROM records WHERE kind = ? AND position > ? AND position < ? ORDER BY position LIMIT 2000"
        )
        spans = "SELECT start, position FROM imports WHERE origin = ? AND scope = ? AND position > start + 1"
        for after, before in sorted(self.tx.db.query(spans, self.origin, self.scope)):
            while page := self.tx.db.column(sql, kind, after, before):
                yield page
                after = page[-1]

    def numbers(self, ids: Iterable[str]) -> list[int]:
        """The numbers of those that are known, found in one query and remembered for the items that name them."""
        wanted = [id for id in set(ids) if id.isprintable()]
        rows = self.tx.db.query("SELECT text, number, domain FROM names WHERE space = 'entity' AND text IN ?", wanted)
        for text, number, domain in rows:
            self.tx.names.learn("entity", text, number, domain)
            if self.tx.holds(domain):
                self.known[text] = number
        return [row[1] for row in rows]

    def exact(self, id: str) -> int:
        if id not in self.known:
            if id in self.erased_ids or was_erased(self.tx, id):
                raise _Erased
            self.known[id] = entity_number(self.tx, check_name(id))
        return self.known[id]

    def entity(self, name: str) -> int:
        id = id_for(self.tx, name)
        if was_erased(self.tx, name) and not self.tx.names.number("entity", id):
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
        if self.tx.names.domain(entity) != SHARED:
            return
        id, domain = self.tx.names.text(entity), self.placer.domain
        problem = f"{id} is shared, so its signals cannot be kept in {domain}; move it with `graph put --domain`"
        if self.placer.asked:
            raise InvalidInput(problem)
        self.report.remark(problem)

    def place(self, *, own: bool) -> None:
        """Place the entities that the items in hand have named. `own` says that the new ones are the file's."""
        sql = "SELECT number FROM names WHERE number > ? AND space || '' = 'entity'"  # By the key, not the index.
        named = sorted({*self.known.values(), *self.tx.db.column(sql, self.start)})
        if self.placer.rules or self.placer.asked:
            self.placer.place_named(self.tx, named, first_named_after=self.start if own else None)
        self.domains.update(map(self.tx.names.domain, named))

    def subject(self, labels: Mapping[str, str]) -> tuple[int | None, frozenset[str]]:
        """The entity that labels point to, else the caller's; and the labels that named it."""
        if self.options.about:
            return self.given_entity()[0], frozenset()
        labelled = entity_for(self.rules.labels, labels)
        return (self.entity(labelled.entity), labelled.used) if labelled else (None, frozenset())

    @property
    def file_stem(self) -> str:
        return PurePath(self.report.file).name.partition(".")[0] or "unnamed"


def id_for(view: View, name: str) -> str:
    """The id that a name in a signal or a story stands for. A bare name that nothing has is taken for a service's."""
    name = check_name(name)
    id = name if ENTITY_ID.fullmatch(name) else check_name(f"service:{name}")
    if view.names.number("entity", id):
        return id
    known = [entity for entity in answering_to(view, id) if view.sees([entity])]
    number = known[0] if len(known) == 1 else find(view, name)
    return view.names.text(number) if number else id


def label(text: str) -> str:
    """Another system's name for something, cut to fit where a name goes."""
    return check_name(clip(" ".join(text.split()), limits.NAME_CHARACTERS))


def prose(text: str | None) -> str | None:
    """Another system's message, cut to fit where a text goes."""
    whole = unicodedata.normalize("NFC", (text or "").encode(errors="replace").decode())
    return clip(whole.strip(), limits.TEXT_BYTES // 4) or None
