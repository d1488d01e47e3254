"""The numbers that stand for entities, authors, domains and origins, and each entity's domain today.

A name is logged once, in a record of its own, and its number is that record's position. So a number is never reused,
and erasing an entity's id leaves the records that point to it well formed.
"""

from collections.abc import Iterable
from typing import Any

from watchkeep.core.backends.database import Connection, Table
from watchkeep.core.index import Index
from watchkeep.core.records import Record
from watchkeep.core.records import Space as Space

ERASED = "[erased]"
SHARED = 0
"""The domain number of an entity that has none."""

_REMEMBERED = 100_000


class NameIndex(Index):
    kinds = ("name", "entity")
    tables = (
        Table("names", "number INTEGER, space TEXT, text TEXT, domain INTEGER", "number", ("space, text", "domain")),
        Table("moves", "position INTEGER, entity INTEGER, domain INTEGER", key="position"),
    )

    def apply(self, db: Connection, record: Record) -> None:
        if record.kind == "name":
            db.insert("names", (record.position, record.data["space"], record.text, SHARED))
        elif "domain" in record.data:
            db.insert("moves", (record.position, record.about[0], record.data["domain"]))
            db.query("UPDATE names SET domain = ? WHERE number = ?", record.data["domain"], record.about[0])

    def forget(self, db: Connection, before: Record, after: Record) -> None:
        if after.kind == "name":
            db.query("UPDATE names SET text = ? WHERE number = ?", after.text, after.position)


class Names:
    """One transaction's look-ups. They ignore who is reading.

    Authors, domains and origins are few and never move, so transactions share the committed ones through `settled`,
    by number and by name.
    """

    def __init__(self, db: Connection, settled: dict[Any, Any], committed: int) -> None:
        self._db, self._settled, self._committed = db, settled, committed
        self._numbers: dict[tuple[Space, str], int] = {}
        self._entries: dict[int, tuple[str, int]] = {}

    def number(self, space: Space, text: str) -> int | None:
        if (number := self._settled.get((space, text))) and number <= self._committed:
            return int(number)
        if (space, text) not in self._numbers:
            rows = self._db.query("SELECT number, domain FROM names WHERE space = ? AND text = ?", space, text)
            if not rows:
                return None
            self.learn(space, text, *rows[0])
        return self._numbers[space, text]

    def numbers(self, space: Space, texts: Iterable[str]) -> dict[str, int]:
        """Like `number` for many, in one query. Those that are not known are left out."""
        wanted = [text for text in set(texts) if "\0" not in text]
        rows = self._db.query("SELECT text, number, domain FROM names WHERE space = ? AND text IN ?", space, wanted)
        for row in rows:
            self.learn(space, *row)
        return {text: number for text, number, _ in rows}

    def text(self, number: int) -> str:
        return self._entry(number)[0]

    def domain(self, entity: int) -> int:
        return self._entry(entity)[1]

    def fetch(self, numbers: Iterable[int]) -> None:
        """Look up many numbers in one query, ahead of asking for each."""
        if missing := [number for number in set(numbers).difference(self._entries) if number not in self._settled]:
            sql = "SELECT space, text, number, domain FROM names WHERE number IN ?"
            for space, text, number, domain in self._db.query(sql, missing):
                self._entries[number] = (ERASED if text is None else text, domain)
                if text is not None:
                    self._settle(space, text, number)

    def learn(self, space: Space, text: str, number: int, domain: int = SHARED) -> None:
        if len(self._numbers) >= _REMEMBERED:
            self._numbers.clear()
            self._entries.clear()
        self._numbers[space, text] = number
        self._entries[number] = (text, domain)
        self._settle(space, text, number)

    def moved(self, entity: int, domain: int) -> None:
        self._entries[entity] = (self.text(entity), domain)

    def forget(self) -> None:
        """After a drop or an undone step, which other transactions do not see."""
        self._numbers, self._entries, self._settled = {}, {}, {}

    def _settle(self, space: Space, text: str, number: int) -> None:
        if space != "entity" and number <= self._committed and len(self._settled) < _REMEMBERED:
            self._settled |= {(space, text): number, number: text}

    def _entry(self, number: int) -> tuple[str, int]:
        if number in self._settled:
            return self._settled[number], SHARED
        if number not in self._entries:
            self.fetch((number,))
        return self._entries[number]
