"""Working out everything that must go with an erased record or entity."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from watchkeep.core import log
from watchkeep.core.erased import fact_text
from watchkeep.core.errors import InvalidInput
from watchkeep.core.lookups import last_erasure
from watchkeep.core.records import ABOUT, CORE, DERIVED, ERASED, NEEDS, PLACE, Record, encode_json
from watchkeep.core.settings import Setting
from watchkeep.core.store import Store
from watchkeep.core.view import View
from watchkeep.graph.entities import describe
from watchkeep.upkeep.history import descendants, is_entity, versions
from watchkeep.upkeep.mentions import SHORT, Part, Sought, search_log

# What the store itself did. Such a record can quote another, but says nothing of its own about it.
_BOOKKEEPING = ["annotation", "bundle", "call", "custody", "delivery", "drop", "end", "hold", "sighting"]
# A plain hash of a record's other parts, which would confirm a guess at any of them.
_DIGEST = "sha256"
# The parts that an agent may repeat from a brief. A few words can recur by chance, so they prove no copy.
_PROSE = ("text", "value", "fix", "description", "discriminator", "why")
_SHORTEST_COPY = 12
# In a rule, service:pay* and service:pay-{env} stand for other entities than service:pay.
_WILDCARD = re.compile(r"(?<=[\w./@:-])[*?]|\{(?=\w+\})")


class ErasurePlan:
    """`parts` is what goes. `kept` is what stays but a person should look at, with the reason.

    `barred` is the ids and texts that no import or alert may bring back.
    The view must see every domain: a copy that is hidden from the caller still has to go.
    """

    def __init__(self, view: View, target: Record, *, with_derived: bool) -> None:
        if target.kind in ("key", "setting") or target.data.get("space") == "domain":
            raise InvalidInput(f"{target.id} is a key, a setting or a domain. Other records rely on it, so it stays")
        self._view = view
        self._db = view.db
        self._followed: set[int] = set()
        self._sought: dict[str, Sought] = {}
        self._ids: dict[str, bool] = {}
        """The entity's ids, each with whether another entity's differs from it only in case."""
        self.barred: set[str] = set()
        self.parts: defaultdict[int, set[str]] = defaultdict(set)
        self._doubts: dict[int, str] = {}
        erased = self._take_entity(target.position) if is_entity(target) else self._take_record(target)
        sql = "SELECT position FROM records WHERE position IN ? AND kind NOT IN ?"
        related = self._db.column(sql, list(self._relatives(erased)), _BOOKKEEPING)
        if with_derived:
            self._take(self._all_parts(related))
        else:
            self._take_repeats(descendants(self._db, erased).intersection(related))
        self._doubts = dict.fromkeys(related, "derives from what is erased, or is a version of it") | self._doubts

    @property
    def kept(self) -> dict[int, str]:
        sql = "SELECT DISTINCT position FROM parts WHERE position IN ? AND name != ? AND dropped IS NULL ORDER BY 1"
        stays = self._db.column(sql, list(self._doubts.keys() - self.parts.keys()), CORE)
        return {position: self._doubts[position] for position in stays}

    def without_erased_text(self, reason: str) -> str:
        """A reason is kept, so it must not repeat what it erases."""
        for text in sorted(self._sought, key=len, reverse=True):
            reason = self._sought[text].removed_from(reason)
        return reason

    def unrelated_rules(self, setting: Setting[Any]) -> Iterator[tuple[str, Any]]:
        """For each value of this setting that goes, its key and the value without the list items that name the id."""
        for key, record in setting.records(self._view).items():
            if record.position in self.parts and (value := record.json("setting")["value"]):
                rest = {
                    field: [one for one in held if not self._rule_names_id(one)] if isinstance(held, list) else held
                    for field, held in value.items()
                }
                if rest != value and not self._rule_names_id([key, rest]):
                    yield key, setting.model.model_validate(rest)

    def _take_entity(self, entity: int) -> list[int]:
        view = self._view
        same = sorted(view.linked([entity]))
        entities = describe(view, same).values()
        aliases = {alias for entity in entities for alias in entity.aliases}
        names = {entity.name for entity in entities} | aliases
        about = self._db.column("SELECT position FROM refs WHERE target IN ? AND via = ?", same, ABOUT)
        self._take(self._all_parts([*same, *about]))
        ids = set(map(view.names.text, same)) - {ERASED}
        self.barred |= ids | aliases
        holding = self._search(ids, names - ids)
        for entity_id in ids:
            mentions = list(self._mentions(holding[entity_id]))
            self._ids[entity_id] = any(_is_twin(record, entity_id) for record, _ in mentions)
            for record, part in mentions:
                if self._holds_id(record, part, entity_id):
                    self._take_copy(record, part)
                elif record.kind != "call":
                    self._doubts[record.position] = "holds a longer name or another id that is like its id"
        for name in names - ids:
            mentioning = (record for record, _ in self._mentions(holding[name]) if record.kind != "call")
            self._doubts |= {record.position: "mentions its name" for record in mentioning}
        # An import would no longer know that such a text is about the entity, and would take it in again.
        going = {p for holders in holding.values() for p, part in holders if part in self.parts.get(p, ())}
        self.barred |= {record.shown() for record in view.stream(sorted(going)) if record.kind == "note"}
        return about

    def _holds_id(self, record: Record, part: str, entity_id: str) -> bool:
        """Whether a part in which the search found an id means that entity, and not one with a similar id."""
        if record.kind == "name":
            return record.text == entity_id and record.data["space"] != "domain"
        if record.kind == "setting" and part == "setting":
            return self._rule_names_id(record.json(part))
        has_twin = self._ids[entity_id]
        return not has_twin or entity_id.encode() in (record.parts.get(part) or self._view.payload(record) or b"")

    def _rule_names_id(self, rule: object) -> bool:
        text = _WILDCARD.sub("x", encode_json(rule))
        return any(self._sought[one].found_in(text) and (one in text or not twin) for one, twin in self._ids.items())

    def _take_record(self, record: Record) -> list[int]:
        """A note goes with its drafts. A later edit stays, as it may have been made to take a secret out."""
        drafts = [record]
        while revised := drafts[-1].data.get("revises"):
            drafts.append(log.load(self._db, [revised])[revised])
        positions = [draft.position for draft in drafts]
        self._take(self._all_parts(positions))
        if record.kind == "bundle":
            self._take_task(record)
        relatives = self._relatives(positions)
        texts = {(draft.text or "").strip() for draft in drafts}
        if record.kind not in _BOOKKEEPING:
            self.barred |= texts - {""}
        if record.kind == "fact" and not record.dropped:
            subject, *objects = map(self._view.names.text, record.about)
            value = objects[0] if objects else record.json("value")
            self.barred.add(fact_text(subject, record.data["predicate"], value))
        for holders in self._search(text for text in texts if len(text.encode()) >= SHORT).values():
            for other, part in self._mentions(holders):
                if other.position in relatives:
                    self._take_copy(other, part)
                elif other.kind != "call":
                    self._doubts[other.position] = "holds the same text, but was written independently"
        return positions

    def _take_task(self, bundle: Record) -> None:
        """A mission's summary is the task of the bundle that began it."""
        mission = self._view.records([bundle.data["mission"]])[bundle.data["mission"]]
        if mission.data["kind"] == "mission" and mission.text == bundle.part("task"):
            self._take(self._all_parts([mission.position]))

    def _take_repeats(self, derived: set[int]) -> None:
        """Of the records that derive from what goes, take the parts that repeat any of it word for word."""
        if not (staying := sorted(derived - self.parts.keys())):
            return
        texts = {
            text
            for record in self._view.stream(sorted(self.parts))
            for part, text in _prose(record)
            if part in self.parts[record.position] and record.kind not in _BOOKKEEPING and len(text) >= _SHORTEST_COPY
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
            sql = "SELECT position, via FROM refs WHERE target IN ? AND via NOT IN ?"
            parts = [*self._db.query(sql, fresh, [ABOUT, NEEDS, DERIVED]), *self._older_settings(fresh)]

    def _add(self, parts: list[Part]) -> None:
        """Add those that are still kept, with what makes no sense without them."""
        wanted, kept = set(parts), defaultdict[int, set[str]](set)
        sql = "SELECT position, name FROM parts WHERE position IN ? AND name != ? AND dropped IS NULL"
        for position, name in self._db.query(sql, list({position for position, _ in parts}), CORE):
            kept[position].add(name)
        for position, names in kept.items():
            going = {name for name in names if (position, name) in wanted or name == _DIGEST}
            going |= self.parts.get(position, set())
            if (position, "text") in wanted or names - going == {PLACE}:
                going = names
            if going:
                self.parts[position] = going

    def _all_parts(self, positions: Iterable[int]) -> list[Part]:
        return self._db.query("SELECT position, name FROM parts WHERE position IN ?", list(positions))

    def _older_settings(self, positions: list[int]) -> list[Part]:
        """The values that these settings replaced, which would otherwise hold again."""
        sql = "SELECT position FROM settings WHERE section = ? AND name = ? AND position < ?"
        settings = self._db.column("SELECT position FROM records WHERE position IN ? AND kind = 'setting'", positions)
        return [
            (older, "setting")
            for record in log.load(self._db, settings).values()
            if (setting := record.json("setting"))
            for older in self._db.column(sql, record.data["section"], setting["key"], record.position)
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
        position = last_erasure(db)
    store.database.scrub(position)


def _is_twin(record: Record, entity_id: str) -> bool:
    """Some systems, such as Salesforce, give different things ids that differ only in case."""
    return is_entity(record) and len(record.shown()) == len(entity_id)


def _prose(record: Record) -> Iterator[tuple[str, str]]:
    for part in _PROSE:
        if isinstance(
            text := record.json(part) if (record.kind, part) == ("fact", "value") else record.part(part), str
        ):
            yield part, text.strip()
