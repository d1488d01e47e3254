"""Working out everything that must go with an erased record or entity."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from watchkeep.core import log, lookups
from watchkeep.core.erased import fact_text
from watchkeep.core.errors import InvalidInput
from watchkeep.core.kinds import CallRecord, KeyRecord, NameRecord, SettingRecord
from watchkeep.core.records import ABOUT, DERIVED, ERASED, NEEDS, PLACE, Record, encode_json
from watchkeep.core.settings import Setting
from watchkeep.core.store import Store
from watchkeep.core.view import View
from watchkeep.episodes.records import EpisodeRecord
from watchkeep.graph.entities import describe
from watchkeep.graph.people import PERSON_TYPES, of_type
from watchkeep.graph.records import FactRecord
from watchkeep.importers.conversations.names import person_key
from watchkeep.missions.records import BundleRecord, DeliveryRecord
from watchkeep.notes.records import NoteRecord, message_text
from watchkeep.notes.users import is_user, name_of, owner_of_item
from watchkeep.recall.corpus import items_of
from watchkeep.upkeep.history import descendants, is_entity, versions
from watchkeep.upkeep.mentions import SHORT, Part, Sought, search_log

# A plain hash of a record's other parts, which would confirm a guess at any of them.
_DIGEST = "sha256"
# A few words can recur by chance, so they prove no copy.
_SHORTEST_COPY = 12
# Values that tell who is meant: an email address, a handle, a long number that is no date, or a street address.
_IDENTIFYING = re.compile(r"\S*@\S+|(?!\d{4}-\d\d-\d\d)(\D*\d){7}.*|\d+\w? \w+ \w.*|\D{6,} \d+\w?(,.*)?", re.DOTALL)
# In a rule, service:pay* and service:pay-{env} stand for other entities than service:pay.
_WILDCARD = re.compile(r"(?<=[\w./@:-])[*?]|\{(?=\w+\})")


class ErasurePlan:
    """`parts` is what goes. `kept` is what stays but a person should look at, with the reason.

    `barred` is the ids and texts that no import or alert may bring back.
    The view must see every domain: a copy that is hidden from the caller still has to go.
    The target is a record, or the id of a user who is no entity, such as one who has only key-value items.
    """

    def __init__(self, view: View, target: Record | str, *, with_derived: bool) -> None:
        if isinstance(target, Record) and (isinstance(target, KeyRecord | SettingRecord) or _is_domain(target)):
            raise InvalidInput(f"{target.id} is a key, a setting or a domain. Other records rely on it, so it stays")
        self._view = view
        self._db = view.db
        self._followed: set[int] = set()
        self._sought: dict[str, Sought] = {}
        self._ids: dict[str, list[Sought]] = {}
        """The entity's ids, each with the ids of other entities in which the search finds it too."""
        self.barred: set[str] = set()
        self.parts: defaultdict[int, set[str]] = defaultdict(set)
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
            self._take(self._all_parts(related))
        else:
            self._take_repeats(descendants(self._db, erased).intersection(related))
        self._doubts = dict.fromkeys(related, "derives from what is erased, or is a version of it") | self._doubts

    @property
    def kept(self) -> dict[int, str]:
        stays = lookups.part_names(self._db, self._doubts.keys() - self.parts.keys())
        return {position: self._doubts[position] for position, _ in sorted(stays)}

    def without_erased_text(self, reason: str) -> str:
        """A reason is kept, so it must not repeat what it erases."""
        for text in sorted(self._sought, key=len, reverse=True):
            reason = self._sought[text].removed_from(reason)
        return reason

    def unrelated_rules(self, setting: Setting[Any]) -> Iterator[tuple[str, Any]]:
        """For each value of this setting that goes, its key and the value without the list items that name the id."""
        for key, record in setting.records(self._view).items():
            if record.position in self.parts and (value := record.setting["value"]):
                rest = {
                    field: [one for one in held if not self._rule_names_id(one)] if isinstance(held, list) else held
                    for field, held in value.items()
                }
                if rest != value and not self._rule_names_id([key, rest]):
                    yield key, setting.model.model_validate(rest)

    def _take_entity(self, numbers: list[int], unnumbered: set[str]) -> list[int]:
        view = self._view
        same = sorted(view.linked(numbers))
        same = sorted(view.linked([*same, *view.names.numbers("entity", self._as_speaker(same)).values()]))
        # Whoever has not written yet is barred too, under each id that an import of their messages would give them.
        people = describe(view, of_type(view, same, PERSON_TYPES)).values()
        self.barred |= self._as_speaker(same) | {f"speaker {' '.join(person_key(one.name))}" for one in people}
        entities = describe(view, same).values()
        aliases = {alias for entity in entities for alias in entity.aliases}
        names = {entity.name for entity in entities} | aliases
        about = [position for _, position, _ in lookups.references(self._db, same, via=ABOUT)]
        self._take(self._all_parts([*same, *about]))
        ids = set(map(view.names.text, same)) - {ERASED} | unnumbered
        users = set(filter(is_user, ids))
        names |= set(map(name_of, users))
        self.barred |= ids | aliases
        values = self._identifying_values(same) - ids - names
        holding = self._search(ids | values, names - ids)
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

    def _as_speaker(self, entities: list[int]) -> set[str]:
        """The ids that conversations give to a person with these addresses and handles."""
        people = of_type(self._view, entities, PERSON_TYPES)
        aliases = {alias for person in describe(self._view, people).values() for alias in person.aliases}
        keys = aliases | self._identifying_values(people)
        return {f"person:{key.lower()}" for key in keys if "@" in key or "/" in key}

    def _take_messages(self) -> None:
        """A message that goes takes its earlier versions along, and no import brings it back."""
        seen: set[int] = set()
        while fresh := sorted(self.parts.keys() - seen):
            seen.update(fresh)
            cores = log.load_cores(self._db, fresh).values()
            notes = [note for note in cores if isinstance(note, NoteRecord) and note.message is not None]
            self.barred.update(map(message_text, notes))
            self._take(self._all_parts(note.revises for note in notes if note.revises))

    def _take_items(self, users: set[str], naming: set[int]) -> list[int]:
        """Take the users' key-value items and, of the records that name them, the logged reads of their namespaces."""
        items = items_of(self._view, users)
        reads = [
            record.position
            for record in self._view.stream(sorted(naming))
            if isinstance(record, DeliveryRecord) and not users.isdisjoint(_namespace_owners(record))
        ]
        self._take(self._all_parts([*items, *reads]))
        return items

    def _identifying_values(self, entities: list[int]) -> set[str]:
        facts = self._view.load(FactRecord, self._view.about(entities, [FactRecord.kind])).values()
        values = (value.strip() for fact in facts if isinstance(value := fact.value, str) and len(value) < 200)
        return {value for value in values if _IDENTIFYING.fullmatch(value)}

    def _holds_id(self, record: Record, part: str, entity_id: str) -> bool:
        """Whether a part in which the search found an id means that entity, and not one with a similar id."""
        if isinstance(record, NameRecord):
            return record.text == entity_id and not _is_domain(record)
        if isinstance(record, SettingRecord) and part == "setting":
            return self._rule_names_id(record.setting)
        body = record.parts.get(part) or self._view.payload(record) or b""
        return self._names_id(body.decode(errors="replace"), entity_id)

    def _names_id(self, text: str, entity_id: str) -> bool:
        sought, others = self._sought[entity_id], self._ids[entity_id]
        longer = [other for other in others if other.plain != sought.plain]
        # Some systems, such as Salesforce, give different things ids that differ only in case.
        has_twin = len(longer) < len(others)
        return sought.found_in(text, outside=longer) and (entity_id in text or not has_twin)

    def _rule_names_id(self, rule: object) -> bool:
        text = _WILDCARD.sub("x", encode_json(rule))
        return any(self._names_id(text, entity_id) for entity_id in self._ids)

    def _take_record(self, record: Record) -> list[int]:
        """A note goes with its drafts. A later edit stays, as it may have been made to take a secret out."""
        drafts = [record]
        while isinstance(draft := drafts[-1], NoteRecord) and draft.revises:
            drafts += log.load(self._db, [draft.revises]).values()
        positions = [draft.position for draft in drafts]
        self._take(self._all_parts(positions))
        if isinstance(record, BundleRecord):
            self._take_task(record)
        relatives = self._relatives(positions)
        texts = {(draft.text or "").strip() for draft in drafts}
        if not record.policy.bookkeeping:
            self.barred |= texts - {""}
        if isinstance(record, NoteRecord):
            self.barred |= {body for body in map(_under_headings, drafts) if len(body) >= _SHORTEST_COPY}
        if isinstance(record, FactRecord) and not record.dropped:
            said = self._view.names.text(record.object) if record.object else record.value
            self.barred.add(fact_text(self._view.names.text(record.subject), record.predicate, said))
        for holders in self._search(text for text in texts if len(text.encode()) >= SHORT).values():
            for other, part in self._mentions(holders):
                if other.position in relatives:
                    self._take_copy(other, part)
                elif not isinstance(other, CallRecord):
                    self._doubts[other.position] = "holds the same text, but was written independently"
        return positions

    def _take_task(self, bundle: BundleRecord) -> None:
        """A mission's summary is the task of the bundle that began it."""
        mission = self._view.load(EpisodeRecord, [bundle.mission])[bundle.mission]
        if mission.episode_kind == "mission" and mission.text == bundle.task:
            self._take(self._all_parts([mission.position]))

    def _take_repeats(self, derived: set[int]) -> None:
        """Of the records that derive from what goes, take the parts that repeat any of it word for word."""
        if not (staying := sorted(derived - self.parts.keys())):
            return
        texts = {
            text
            for record in self._view.stream(sorted(self.parts))
            for part, text in _prose(record)
            if part in self.parts[record.position] and not record.policy.bookkeeping and len(text) >= _SHORTEST_COPY
        }
        others = [(record, *prose) for record in self._view.stream(staying) for prose in _prose(record)]
        everything = "\n".join(text for _, _, text in others)
        patterns = [Sought(text) for text in texts if text in everything]
        self._take(
            [(record.position, part) for record, part, text in others if any(p.found_in(text) for p in patterns)]
        )

    def _take_copy(self, record: Record, part: str) -> None:
        """Take a part that was found by its bytes. The same search finds its copies, so a side part goes alone."""
        if part in ("text", "setting"):
            self._take([(record.position, part)])
        else:
            self._add([(record.position, part)])

    def _take(self, parts: list[Part]) -> None:
        """Add these parts, and then all that quote their records."""
        while parts:
            self._add(parts)
            # A part that has expired is gone already, but what quotes it may not be.
            fresh = list({position for position, _ in parts} - self._followed)
            self._followed.update(fresh)
            quoting = lookups.references(self._db, fresh, not_via=[ABOUT, NEEDS, DERIVED])
            parts = [(position, part) for _, position, part in quoting] + self._older_settings(fresh)

    def _add(self, parts: list[Part]) -> None:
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

    def _all_parts(self, positions: Iterable[int]) -> list[Part]:
        return lookups.part_names(self._db, positions, dropped_too=True)

    def _older_settings(self, positions: list[int]) -> list[Part]:
        """The values that these settings replaced, which would otherwise hold again."""
        settings = [p for p, kind in lookups.kinds_at(self._db, positions).items() if kind == SettingRecord.kind]
        return [
            (older, "setting")
            for record in self._view.load(SettingRecord, settings).values()
            if record.setting
            for older in lookups.setting_positions(self._db, record.section, record.setting["key"])
            if older < record.position
        ]

    def _relatives(self, positions: list[int]) -> set[int]:
        same = versions(self._view, positions)
        return (same | descendants(self._db, same)).difference(positions)

    def _search(self, texts: Iterable[str], names: Iterable[str] = ()) -> dict[str, list[Part]]:
        self._sought = {text: Sought(text) for text in texts} | {name: Sought(name, is_name=True) for name in names}
        return search_log(self._db, self._sought.values())

    def _mentions(self, holders: list[Part]) -> Iterator[tuple[Record, str]]:
        """Those of these parts that are not going already."""
        for position, name in sorted(holders):
            if name not in self.parts.get(position, ()):
                yield log.load(self._db, [position])[position], name


def scrub(store: Store) -> None:
    """Clear the store's files of all that has been erased. It does nothing when that is done already."""
    with store.database.transaction("read") as db:
        position = lookups.last_erasure(db)
    store.database.scrub(position)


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
