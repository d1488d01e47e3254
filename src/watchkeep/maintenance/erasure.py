"""Working out everything that must go with an erased record or entity."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cache

from watchkeep.graph.entities import describe
from watchkeep.maintenance.provenance import descendants, versions
from watchkeep.maintenance.targets import is_entity
from watchkeep.model.errors import InvalidInput
from watchkeep.model.records import CORE, PLACE, Record, encode_json
from watchkeep.store import log
from watchkeep.store.database import Connection
from watchkeep.store.drops import last_erasure
from watchkeep.store.names import ERASED
from watchkeep.store.refs import ABOUT, DERIVED, NEEDS
from watchkeep.store.store import Store
from watchkeep.store.view import View

Part = tuple[int, str]
"""A record's position, and the name of one of its parts."""

_SHORTEST_SOUGHT = 4
_ESCAPED = re.compile(r'["\\\x00-\x1f]')
# What the store itself did. Such a record can quote another, but says nothing of its own about it.
_BOOKKEEPING = ["annotation", "bundle", "call", "custody", "delivery", "drop", "end", "hold", "sighting"]
# A plain hash of a record's other parts, which would confirm a guess at any of them.
_DIGEST = "sha256"
# The parts that an agent may repeat from a brief. A few words can recur by chance, so they prove no copy.
_PROSE = ("text", "value", "fix", "description", "discriminator", "why")
_SHORTEST_COPY = 12


class ErasurePlan:
    """`parts` is what goes. `kept` is what stays but a person should look at, with the reason.

    The view must see every domain: a copy that is hidden from the caller still has to go.
    """

    def __init__(self, view: View, target: Record, *, with_derived: bool) -> None:
        if target.kind in ("key", "setting") or target.data.get("space") == "domain":
            raise InvalidInput(f"{target.id} is a key, a setting or a domain. Other records rely on it, so it stays")
        self._view = view
        self._db = view.db
        self._followed: set[int] = set()
        self._sought: list[str] = []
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
            reason = _as_a_whole(text).sub(ERASED, reason)
        return reason

    def _take_entity(self, entity: int) -> list[int]:
        view = self._view
        same = sorted(view.linked([entity]))
        names = {name for found in describe(view, same).values() for name in (found.name, *found.aliases)}
        about = self._db.column("SELECT position FROM refs WHERE target IN ? AND via = ?", same, ABOUT)
        self._take(self._all_parts([*same, *about]))
        ids = set(map(view.names.text, same)) - {ERASED}
        holding = _holding(self._db, ids | names)
        for entity_id in ids:
            for record, part in self._mentions(entity_id, holding):
                if record.kind != "name" or (record.text() == entity_id and record.data["space"] != "domain"):
                    self._take_copy(record, part)
                else:
                    self._doubts[record.position] = "is a longer name that contains its id"
        for name in names:
            mentions = (record for record, _ in self._mentions(name, holding) if record.kind != "call")
            self._doubts |= {record.position: "mentions its name" for record in mentions}
        return about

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
        texts = {(draft.text() or "").strip() for draft in drafts}
        holding = _holding(self._db, texts)
        for text in texts:
            for other, part in self._mentions(text, holding):
                if other.position in relatives:
                    self._take_copy(other, part)
                elif other.kind != "call":
                    self._doubts[other.position] = "holds the same text, but was written independently"
        return positions

    def _take_task(self, bundle: Record) -> None:
        """A mission's summary is the task of the bundle that began it."""
        mission = self._view.records([bundle.data["mission"]])[bundle.data["mission"]]
        if mission.data["kind"] == "mission" and mission.text() == bundle.text("task"):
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
        patterns = [_as_a_whole(text) for text in texts if text in everything]
        self._take([(record.position, part) for record, part, text in others if any(p.search(text) for p in patterns)])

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

    def _mentions(self, text: str, holding: Mapping[str, list[int]]) -> Iterator[tuple[Record, str]]:
        """Every kept part of the whole log in which this text stands, as it is or inside JSON."""
        if len(text) < _SHORTEST_SOUGHT:
            return
        self._sought.append(text)
        sql = "SELECT name, body FROM parts WHERE position = ? AND name != ? AND dropped IS NULL"
        patterns = [_as_a_whole(spelling) for spelling in {text, encode_json(text)[1:-1]}]
        for position in holding[text]:
            for name, body in self._db.query(sql, position, CORE):
                content = "" if name in self.parts.get(position, ()) else body.decode(errors="replace")
                if any(pattern.search(content) for pattern in patterns):
                    yield log.load(self._db, [position])[position], name


def scrub(store: Store) -> None:
    """Clear the store's files of all that has been erased. It does nothing when that is done already."""
    with store.database.transaction("read") as db:
        position = last_erasure(db)
    store.database.scrub(position)


def _holding(db: Connection, texts: Iterable[str]) -> dict[str, list[int]]:
    """For each text, the records that may hold it. Each search reads the whole log, so texts share one where they can.

    A search is for a text's longest stretch that is spelt the same inside JSON, or for another's that lies within it.
    """
    stretches = {text: max(_ESCAPED.split(text), key=len) for text in texts if len(text) >= _SHORTEST_SOUGHT}
    search = cache(lambda needle: db.positions_holding(needle.encode()))
    shared = sorted({stretch for stretch in stretches.values() if len(stretch) >= _SHORTEST_SOUGHT}, key=len)
    found = {}
    for text, stretch in stretches.items():
        needles = [needle for needle in shared if needle in stretch][:1] or [text, encode_json(text)[1:-1]]
        found[text] = sorted({position for needle in needles for position in search(needle)})
    return found


def _prose(record: Record) -> Iterator[tuple[str, str]]:
    for part in _PROSE:
        if isinstance(
            text := record.json(part) if (record.kind, part) == ("fact", "value") else record.text(part), str
        ):
            yield part, text.strip()


def _as_a_whole(text: str) -> re.Pattern[str]:
    """Finds db:orders in a sentence, but not in db:orders_v2 or db:orders.archive."""
    return re.compile(rf"(?:(?<![\w-])|(?<=\\[nt])){re.escape(text)}(?![-.:/@]?\w)")
