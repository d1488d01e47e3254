"""Working out everything that must go with an erased record or entity."""

import copy
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Self

from watchkeep.core import log, lookups
from watchkeep.core.backends.database import Connection
from watchkeep.core.erased import fact_text, subject_text
from watchkeep.core.errors import InvalidInput
from watchkeep.core.kinds import CallRecord, EntityRecord, KeyRecord, LinkRecord, NameRecord, SettingRecord
from watchkeep.core.records import ABOUT, DERIVED, ERASED, NEEDS, PLACE, Record, encode_json
from watchkeep.core.text import fold
from watchkeep.core.view import View
from watchkeep.episodes.records import EpisodeRecord
from watchkeep.graph import claims
from watchkeep.graph.entities import describe
from watchkeep.graph.people import ACCOUNT_TYPES, EMPLOYER, PERSON_TYPES, of_type
from watchkeep.graph.records import FactRecord
from watchkeep.importers.conversations.names import person_key, speaker_text
from watchkeep.importers.conversations.queries import every_passage
from watchkeep.missions.records import BundleRecord, DeliveryRecord
from watchkeep.notes.records import NoteRecord, message_text
from watchkeep.notes.users import is_user, name_of, owner_of_item
from watchkeep.recall.corpus import items_of
from watchkeep.upkeep.history import descendants, is_entity, versions
from watchkeep.upkeep.log_search import LogSearch
from watchkeep.upkeep.mentions import SHORT, Part, Sought

# A plain hash of a record's other parts, which would confirm a guess at any of them.
_DIGEST = "sha256"
_PAGE = 200
# A few words can recur by chance, so they prove no copy.
_SHORTEST_COPY = 12
# Values that tell who is meant: an email address, a handle, a long number that is no date, or a street address.
_IDENTIFYING = re.compile(r"\S*@\S+|(?!\d{4}-\d\d-\d\d)(\D*\d){7}.*|\d+\w? \w+ \w.*|\D{6,} \d+\w?(,.*)?", re.DOTALL)
_NAME_WORD = re.compile(r"[^\W\d_]{3,}")
# In a rule, service:pay* and service:pay-{env} stand for other entities than service:pay.
_WILDCARD = re.compile(r"(?<=[\w./@:-])[*?]|\{(?=\w+\})")


class Parts(dict[int, set[str]]):
    """The names of some parts, by the position of their record."""

    def add(self, more: Mapping[int, set[str]]) -> None:
        for position, names in more.items():
            self[position] = self.get(position, set()) | names

    def takes(self, position: int) -> bool:
        """A message that loses only what others wrote, its subject or their questions, still stands."""
        return not self.get(position, set()) <= {"title", "asked"}

    @classmethod
    def merged(cls, several: Iterable["Parts"]) -> Self:
        parts = cls()
        for one in several:
            parts.add(one)
        return parts


class _Going:
    """Gathers the parts that go, with those that cannot stay without them."""

    def __init__(self, db: Connection) -> None:
        self.parts = Parts()
        self._db = db
        self._followed: set[int] = set()

    def take(self, parts: list[Part]) -> None:
        """Add these parts, and then all that quote their records."""
        while parts:
            self.add(parts)
            # A part that has expired is gone already, but what quotes it may not be.
            fresh = list({position for position, _ in parts} - self._followed)
            self._followed.update(fresh)
            quoting = lookups.references(self._db, fresh, not_via=[ABOUT, NEEDS, DERIVED])
            parts = [(position, part) for _, position, part in quoting] + self._older_settings(fresh)

    def add(self, parts: list[Part]) -> None:
        """Add those that are still kept, with what makes no sense without them."""
        wanted, kept = set(parts), defaultdict[int, set[str]](set)
        for position, name in lookups.part_names(self._db, {position for position, _ in parts}):
            kept[position].add(name)
        for position, names in kept.items():
            going = {name for name in names if (position, name) in wanted or name == _DIGEST}
            going |= self.parts.get(position, set())
            if (position, "text") in wanted or names - going == {PLACE}:
                going = names
            if going:
                self.parts[position] = going

    def _older_settings(self, positions: list[int]) -> list[Part]:
        """The values that these settings replaced, which would otherwise hold again."""
        settings = [p for p, kind in lookups.kinds_at(self._db, positions).items() if kind == SettingRecord.kind]
        return [
            (older, "setting")
            for record in log.load(self._db, settings).values()
            if isinstance(record, SettingRecord) and record.setting
            for older in lookups.setting_positions(self._db, record.section, record.setting["key"])
            if older < record.position
        ]


def with_quotations(db: Connection, planned: Mapping[int, set[str]]) -> Parts:
    """Those of these parts that are still kept, and whatever quotes a record that loses all its parts."""
    going = _Going(db)
    going.add([(position, name) for position, names in planned.items() for name in names])
    staying = {position for position, name in lookups.part_names(db, planned) if name not in planned[position]}
    going.take([(position, name) for position in planned.keys() - staying for name in planned[position]])
    return going.parts


class ErasurePlan:
    """`parts` is what goes. `kept` is what stays but a person should look at, with the reason.

    `barred` is the ids and texts that no import or alert may bring back.
    The view must see every domain: a copy that is hidden from the caller still has to go.
    The target is a record, or the id of a user who is no entity, such as one who has only key-value items.
    """

    def __init__(self, view: View, target: Record | str, search: LogSearch, *, with_derived: bool) -> None:
        if isinstance(target, Record) and (isinstance(target, KeyRecord | SettingRecord) or _is_domain(target)):
            raise InvalidInput(f"{target.id} is a key, a setting or a domain. Other records rely on it, so it stays")
        self.view = view
        self._db = view.db
        self._log_search = search
        self._going = _Going(view.db)
        self._roots: set[int] = set()
        self._sought: dict[str, Sought] = {}
        self._ids: dict[str, list[Sought]] = {}
        """The entity's ids, each with the ids of other entities in which the search finds it too."""
        self.barred: set[str] = set()
        self.parts = self._going.parts
        self._doubts: dict[int, str] = {}
        if isinstance(target, str):
            erased = self._take_entity([], {target})
        elif is_entity(target):
            erased = self._take_entity([target.position], set())
        else:
            erased = self._take_record(target)
        self._take_messages()
        relatives = log.load_cores(self._db, list(self._relatives(erased))).values()
        related = [record.position for record in relatives if not record.policy.bookkeeping]
        if with_derived:
            self._going.take(self._all_parts(related))
        else:
            self._take_repeats(descendants(self._db, erased).intersection(related))
        self._doubts = dict.fromkeys(related, "derives from what is erased, or is a version of it") | self._doubts

    @property
    def kept(self) -> dict[int, str]:
        stays = lookups.part_names(self._db, [one for one in self._doubts if not self.parts.takes(one)])
        return {position: self._doubts[position] for position, _ in sorted(stays)}

    def without_erased_text(self, reason: str) -> str:
        """A reason is kept, so it must not repeat what it erases."""
        for text in sorted(self._sought, key=len, reverse=True):
            reason = self._sought[text].removed_from(reason)
        return reason

    def seen_by(self, view: View) -> Self:
        """The same plan, to be read in a later transaction."""
        plan = copy.copy(self)
        plan.view, plan._db = view, view.db
        return plan

    def roots(self) -> set[int]:
        """The records from which a new plan finds the rest, so that they must be the last to go."""
        kinds = {one.kind for one in (NameRecord, EntityRecord, LinkRecord, SettingRecord)}
        return self._roots | {one for one, kind in lookups.kinds_at(self._db, self.parts).items() if kind in kinds}

    def _take_entity(self, numbers: list[int], unnumbered: set[str]) -> list[int]:
        view = self.view
        same = sorted(view.linked(numbers))
        same = sorted(view.linked([*same, *view.names.numbers("entity", self._as_speaker(same)).values()]))
        # Whoever has not written yet is barred too, under each id that an import of their messages would give them.
        people = describe(view, of_type(view, same, PERSON_TYPES)).values()
        self.barred |= self._as_speaker(same) | {speaker_text(person_key(one.name)) for one in people}
        entities = describe(view, same).values()
        aliases = {alias for entity in entities for alias in entity.aliases}
        names = {entity.name for entity in entities} | aliases
        about = [position for _, position, _ in lookups.references(self._db, same, via=ABOUT)]
        self._going.take(self._all_parts([*same, *about]))
        self._take_subjects(same)
        ids = set(map(view.names.text, same)) - {ERASED} | unnumbered
        users = set(filter(is_user, ids))
        names |= set(map(name_of, users))
        self.barred |= ids | aliases
        values = self._identifying_values(same) - ids - names
        short = {word for one in people for word in _NAME_WORD.findall(one.name) if word[0].isupper()} - names
        holding = self._search(ids | values, (names | short) - ids)
        self._doubt_short_names(same, {word: holding.pop(word) for word in short - ids - values})
        about += self._take_items(users, {position for user in users for position, _ in holding[name_of(user)]})
        for texts, why in (values, "holds one of its values, such as an address"), (names - ids, "mentions its name"):
            mentioning = (record for text in texts for record, _ in self._mentions(holding[text]))
            self._doubts |= {record.position: why for record in mentioning if not isinstance(record, CallRecord)}
        for entity_id in ids:
            mentions = list(self._mentions(holding[entity_id]))
            self._ids[entity_id] = [Sought(record.shown()) for record, _ in mentions if is_entity(record)]
            for record, part in mentions:
                if self._holds_id(record, part, entity_id):
                    self._take_copy(record, part)
                elif not isinstance(record, CallRecord):
                    self._doubts[record.position] = "holds a longer name or another id that is like its id"
        # An import would no longer know that such a text is about the entity, and would take it in again.
        going = {p for holders in holding.values() for p, part in holders if part in self.parts.get(p, ())}
        for note in view.load(NoteRecord, sorted(going)).values():
            self.barred.add(note.shown())
            if any(sought.found_in(_under_headings(note)) for sought in self._sought.values()):
                self.barred.add(_under_headings(note))
        return about

    def _doubt_short_names(self, people: list[int], holding: Mapping[str, list[Part]]) -> None:
        """Messages with a first name or a surname alone. On another firm's account, that means someone else."""
        view = self.view
        jobs = claims.over_time(view, subjects=people, predicates=EMPLOYER) if holding else []
        firms = view.linked(job.object for job in jobs if job.object)
        for word, holders in holding.items():
            del self._sought[word]
            for note, _ in self._mentions(holders):
                accounts = of_type(view, note.about, ACCOUNT_TYPES)
                is_elsewhere = firms and accounts and set(firms).isdisjoint(accounts)
                if isinstance(note, NoteRecord) and note.message and word in note.shown() and not is_elsewhere:
                    self._doubts[note.position] = "mentions a part of its name"

    def _as_speaker(self, entities: list[int]) -> set[str]:
        """The ids that conversations give to a person with these addresses and handles."""
        people = of_type(self.view, entities, PERSON_TYPES)
        aliases = {alias for person in describe(self.view, people).values() for alias in person.aliases}
        keys = aliases | self._identifying_values(people)
        return {f"person:{key.lower()}" for key in keys if "@" in key or "/" in key}

    def _take_subjects(self, people: list[int]) -> None:
        """Whoever began a ticket or a thread of mail wrote its subject, which the replies and the ticket repeat."""
        view = self.view
        said = [
            position for _, position, _ in lookups.references(self._db, people, kinds=[NoteRecord.kind], via="text")
        ]
        threads = {
            note.conversation
            for note in log.load_cores(self._db, said).values()
            if isinstance(note, NoteRecord) and (note.privacy == "mail" or of_type(view, note.given or (), ["ticket"]))
        }
        for thread in filter(None, threads):
            first, *replies = view.load(NoteRecord, [position for _, position in every_passage(view, thread)]).values()
            if first.said_by not in people or not (subject := fold(first.title or "")):
                continue
            self._roots.add(first.position)
            self.barred.add(subject_text(first.details.get("thread", "")))
            repeats = (note for note in replies if subject in fold(note.title or ""))
            self._going.add([(note.position, "title") for note in repeats])
            tickets = of_type(view, first.given or (), ["ticket"])
            self._going.take([(position, "names") for position in view.about(tickets, [EntityRecord.kind])])
            quoting = lookups.references(self._db, tickets, not_via=[ABOUT, NEEDS, DERIVED])
            self._going.take([(position, part) for _, position, part in quoting])

    def _take_messages(self) -> None:
        """A message that goes takes its earlier versions along, and no import brings it back."""
        seen: set[int] = set()
        while fresh := sorted(self.parts.keys() - seen):
            seen.update(fresh)
            cores = log.load_cores(self._db, fresh).values()
            notes = [note for note in cores if isinstance(note, NoteRecord) and note.message is not None]
            self.barred.update(map(message_text, notes))
            self._roots.update(note.position for note in notes if note.revises)
            self._going.take(self._all_parts(note.revises for note in notes if note.revises))

    def _take_items(self, users: set[str], naming: set[int]) -> list[int]:
        """Take the users' key-value items and, of the records that name them, the logged reads of their namespaces."""
        items = items_of(self.view, users)
        reads = [
            record.position
            for record in self.view.stream(sorted(naming))
            if isinstance(record, DeliveryRecord) and not users.isdisjoint(_namespace_owners(record))
        ]
        self._going.take(self._all_parts([*items, *reads]))
        return items

    def _identifying_values(self, entities: list[int]) -> set[str]:
        facts = self.view.load(FactRecord, self.view.about(entities, [FactRecord.kind])).values()
        values = {one.position: text.strip() for one in facts if isinstance(text := one.value, str) and len(text) < 200}
        telling = {position: value for position, value in values.items() if _IDENTIFYING.fullmatch(value)}
        self._roots.update(telling)
        return set(telling.values())

    def _holds_id(self, record: Record, part: str, entity_id: str) -> bool:
        """Whether a part in which the search found an id means that entity, and not one with a similar id."""
        if isinstance(record, NameRecord):
            return record.text == entity_id and not _is_domain(record)
        if isinstance(record, SettingRecord) and part == "setting":
            return self.rule_names_id(record.setting)
        body = record.parts.get(part) or self.view.payload(record) or b""
        return self._names_id(body.decode(errors="replace"), entity_id)

    def _names_id(self, text: str, entity_id: str) -> bool:
        sought, others = self._sought[entity_id], self._ids[entity_id]
        longer = [other for other in others if other.plain != sought.plain]
        # Some systems, such as Salesforce, give different things ids that differ only in case.
        has_twin = len(longer) < len(others)
        return sought.found_in(text, outside=longer) and (entity_id in text or not has_twin)

    def rule_names_id(self, rule: object) -> bool:
        text = _WILDCARD.sub("x", encode_json(rule))
        return any(self._names_id(text, entity_id) for entity_id in self._ids)

    def _take_record(self, record: Record) -> list[int]:
        """A note goes with its drafts. A later edit stays, as it may have been made to take a secret out."""
        drafts = [record]
        while isinstance(draft := drafts[-1], NoteRecord) and draft.revises:
            drafts += log.load(self._db, [draft.revises]).values()
        positions = [draft.position for draft in drafts]
        self._roots.update(positions)
        self._going.take(self._all_parts(positions))
        if isinstance(record, BundleRecord):
            self._take_task(record)
        relatives = self._relatives(positions)
        texts = {(draft.text or "").strip() for draft in drafts}
        if not record.policy.bookkeeping:
            self.barred |= texts - {""}
        if isinstance(record, NoteRecord):
            self.barred |= {body for body in map(_under_headings, drafts) if len(body) >= _SHORTEST_COPY}
        if isinstance(record, FactRecord) and not record.dropped:
            said = self.view.names.text(record.object) if record.object else record.value
            self.barred.add(fact_text(self.view.names.text(record.subject), record.predicate, said))
        for holders in self._search(text for text in texts if len(text.encode()) >= SHORT).values():
            for other, part in self._mentions(holders):
                if other.position in relatives:
                    self._take_copy(other, part)
                elif not isinstance(other, CallRecord):
                    self._doubts[other.position] = "holds the same text, but was written independently"
        return positions

    def _take_task(self, bundle: BundleRecord) -> None:
        """A mission's summary is the task of the bundle that began it."""
        mission = self.view.load(EpisodeRecord, [bundle.mission])[bundle.mission]
        if mission.episode_kind == "mission" and mission.text == bundle.task:
            self._going.take(self._all_parts([mission.position]))

    def _take_repeats(self, derived: set[int]) -> None:
        """Of the records that derive from what goes, take the parts that repeat any of it word for word."""
        if not (staying := sorted(derived - self.parts.keys())):
            return
        texts = {
            text
            for record in self.view.stream(sorted(self.parts))
            for part, text in _prose(record)
            if part in self.parts[record.position] and not record.policy.bookkeeping and len(text) >= _SHORTEST_COPY
        }
        others = [(record, *prose) for record in self.view.stream(staying) for prose in _prose(record)]
        everything = "\n".join(text for _, _, text in others)
        patterns = [Sought(text) for text in texts if text in everything]
        self._going.take(
            [(record.position, part) for record, part, text in others if any(p.found_in(text) for p in patterns)]
        )

    def _take_copy(self, record: Record, part: str) -> None:
        """Take a part that was found by its bytes. The same search finds its copies, so a side part goes alone."""
        if part in ("text", "setting"):
            self._going.take([(record.position, part)])
        else:
            self._going.add([(record.position, part)])

    def _all_parts(self, positions: Iterable[int]) -> list[Part]:
        return lookups.part_names(self._db, positions, dropped_too=True)

    def _relatives(self, positions: list[int]) -> set[int]:
        same = versions(self.view, positions)
        return (same | descendants(self._db, same)).difference(positions)

    def _search(self, texts: Iterable[str], names: Iterable[str] = ()) -> dict[str, list[Part]]:
        self._sought = {text: Sought(text) for text in texts} | {name: Sought(name, is_name=True) for name in names}
        return self._log_search.holders(self.view, self._sought.values())

    def _mentions(self, holders: list[Part]) -> Iterator[tuple[Record, str]]:
        """Those of these parts that are not going already."""
        ordered = sorted(holders)
        for start in range(0, len(ordered), _PAGE):
            page = [part for part in ordered[start : start + _PAGE] if part[1] not in self.parts.get(part[0], ())]
            records = log.load(self._db, {position for position, _ in page})
            yield from ((records[one], name) for one, name in page if name not in self.parts.get(one, ()))


def _is_domain(record: Record) -> bool:
    return isinstance(record, NameRecord) and record.space == "domain"


def _namespace_owners(delivery: DeliveryRecord) -> Iterator[str | None]:
    """Whose items an agent asked for, or was told of."""
    if delivery.operation.startswith("items."):
        for place in (delivery.request, *delivery.answer.get("items", ())):
            yield owner_of_item(place.get("namespace") or place.get("prefix") or (), place.get("key"))


def _under_headings(note: Record) -> str:
    """An imported note is "Heading > Heading: body", and its headings may change. Other notes give ""."""
    return note.shown().partition(": ")[2].strip() if note.origin else ""


def _prose(record: Record) -> Iterator[tuple[str, str]]:
    for name, field in record.fields.items():
        if field.prose and isinstance(text := getattr(record, name), str):
            yield field.stored_as, text.strip()
