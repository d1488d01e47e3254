"""The graph's tables."""

import re

from watchkeep.model.records import Record
from watchkeep.model.text import fold
from watchkeep.store.database import Connection, Row, Table
from watchkeep.store.index import Index

# An identifier such as shop.orders or db-01 is one word, so that "db" is not found in it.
_WORD = re.compile(r"\w+(?:[-.:/@]+\w+)*")


def words_of(text: str) -> list[str]:
    return _WORD.findall(fold(text))


def name_key(name: str) -> str:
    """A name without its case, spacing and outer punctuation, as it might stand in a sentence."""
    return " ".join(words_of(name))[:512] or fold(name)


def default_name(entity_id: str) -> str:
    return entity_id.partition(":")[2] or entity_id


class EntityNameIndex(Index):
    """Every name that an entity has ever had. A reader checks the candidates against the entity as it knows it."""

    kinds = ("name", "entity")
    tables = (
        # A mistyped name sorts near the one that was meant, either as it is written or backwards.
        Table(
            "entity_names",
            "name TEXT, entity INTEGER, position INTEGER, backwards TEXT",
            key="name, entity, position",
            indexes=("backwards, entity, position",),
        ),
    )

    def apply(self, db: Connection, record: Record) -> None:
        entity = record.about[0] if record.about else record.position
        for key in self._keys(record):
            db.insert("entity_names", (key, entity, record.position, key[::-1]))

    def forget(self, db: Connection, before: Record, after: Record) -> None:
        for key in self._keys(before) - self._keys(after):
            db.query("DELETE FROM entity_names WHERE name = ? AND position = ?", key, before.position)

    def _keys(self, record: Record) -> set[str]:
        if record.kind == "entity":
            given = record.json("names", {})
            names = [given.get("name"), *given.get("aliases", ())]
        else:
            entity_id = record.text() if record.data["space"] == "entity" else None
            names = [entity_id, default_name(entity_id)] if entity_id else []
        return {name_key(name) for name in names if name}


def fact_row(record: Record) -> Row:
    data = record.data
    claim = (record.about[0], data["predicate"], data.get("object"), data["valid_from"], data.get("valid_to"))
    provenance = (record.author, record.origin, int(record.confirmed), " ".join(map(str, record.domains)))
    return (record.position, *claim, *provenance, int("value" in record.dropped))


class FactIndex(Index):
    kinds = ("fact", "end")
    tables = (
        Table(
            "facts",
            "position INTEGER, subject INTEGER, predicate TEXT, object INTEGER, valid_from INTEGER, valid_to INTEGER,"
            " author INTEGER, origin INTEGER, confirmed INTEGER, domains TEXT, dropped INTEGER",
            key="position",
            indexes=("subject, predicate, position", "object, predicate, position"),
        ),
        Table("fact_ends", "fact INTEGER, position INTEGER, valid_to INTEGER", key="fact, position"),
    )

    def apply(self, db: Connection, record: Record) -> None:
        if record.kind == "end":
            db.insert("fact_ends", (record.data["fact"], record.position, record.data["valid_to"]))
            return
        db.insert("facts", fact_row(record))

    def forget(self, db: Connection, before: Record, after: Record) -> None:
        if after.kind == "fact" and "value" in after.dropped:
            db.query("UPDATE facts SET dropped = 1 WHERE position = ?", after.position)


INDEXES = (EntityNameIndex(), FactIndex())
