"""Settings and vocabularies: typed values under keys, kept in the log like everything else."""

from collections.abc import Iterable
from typing import Generic, TypeVar

from pydantic import BaseModel

from watchkeep.core.backends.database import Connection, Table
from watchkeep.core.index import Index
from watchkeep.core.records import Record
from watchkeep.core.view import View
from watchkeep.core.writer import Writer

M = TypeVar("M", bound=BaseModel)


class SettingIndex(Index):
    kinds = ("setting",)
    tables = (Table("settings", "section TEXT, name TEXT, position INTEGER", key="section, name, position"),)

    def apply(self, db: Connection, record: Record) -> None:
        if setting := record.json("setting"):
            db.insert("settings", (record.data["section"], setting["key"], record.position))

    def forget(self, db: Connection, before: Record, after: Record) -> None:
        if "setting" in after.dropped:
            db.query("DELETE FROM settings WHERE section = ? AND position = ?", after.data["section"], after.position)


class Setting(Generic[M]):
    """One section of the settings. The latest visible value under a key holds, as of `known_at`."""

    def __init__(self, section: str, model: type[M]) -> None:
        self.section = section
        self.model = model

    def get(self, view: View, key: str = "") -> M | None:
        record = self.record(view, key)
        return self.value(record) if record else None

    def all(self, view: View) -> dict[str, M]:
        values = {key: self.value(record) for key, record in self.records(view).items()}
        return {key: value for key, value in values.items() if value is not None}

    def put(
        self, tx: Writer, value: M | None, key: str = "", *, about: Iterable[int] = (), domains: Iterable[int] = ()
    ) -> Record | None:
        """Set a value or, with None, remove it. Nothing is written when nothing would change.

        Pass the entities that the key or value names as `about`, so that it is hidden and erased with them.
        """
        if self.get(tx, key) == value:
            return None
        setting = {"key": key, "value": None if value is None else value.model_dump(mode="json")}
        return tx.append_untyped(
            "setting", {"setting": setting}, data={"section": self.section}, about=about, domains=domains
        )

    def remove(self, tx: Writer, key: str) -> bool:
        """Whether there was a value to remove. The removal is hidden and erased with the entities that it named."""
        record = self.record(tx, key)
        return record is not None and self.put(tx, None, key, about=record.about) is not None

    def record(self, view: View, key: str = "") -> Record | None:
        sql = "SELECT position FROM settings WHERE section = ? AND name = ? ORDER BY position DESC"
        return next(view.stream(view.db.column(sql, self.section, key)), None)

    def records(self, view: View) -> dict[str, Record]:
        """The latest record under each key, removals included, in order of key."""
        sql = "SELECT position FROM settings WHERE section = ? ORDER BY name, position"
        return {record.json("setting")["key"]: record for record in view.stream(view.db.column(sql, self.section))}

    def value(self, record: Record) -> M | None:
        value = record.json("setting")["value"]
        return None if value is None else self.model.model_validate(value)
