"""Settings and vocabularies: typed values under keys, kept in the log like everything else."""

from collections.abc import Iterable, Iterator
from typing import Generic, TypeVar, cast

from pydantic import BaseModel

from watchkeep.core import lookups
from watchkeep.core.kinds import SettingRecord
from watchkeep.core.records import Record
from watchkeep.core.view import View
from watchkeep.core.writer import Writer

M = TypeVar("M", bound=BaseModel)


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
        return tx.append(SettingRecord(section=self.section, setting=setting), about=about, domains=domains)

    def remove(self, tx: Writer, key: str) -> bool:
        """Whether there was a value to remove. The removal is hidden and erased with the entities that it named."""
        record = self.record(tx, key)
        return record is not None and self.put(tx, None, key, about=record.about) is not None

    def record(self, view: View, key: str = "") -> SettingRecord | None:
        return next(self.history(view, key), None)

    def history(self, view: View, key: str | None = None) -> Iterator[SettingRecord]:
        """The visible records of the section, or of one key, removals included, the newest first."""
        positions = lookups.setting_positions(view.db, self.section, key)
        return cast(Iterator[SettingRecord], view.stream(positions[::-1]))

    def records(self, view: View) -> dict[str, SettingRecord]:
        """The latest record under each key, removals included, in order of key."""
        latest: dict[str, SettingRecord] = {}
        for record in self.history(view):
            latest.setdefault(record.setting["key"], record)
        return dict(sorted(latest.items()))

    def value(self, record: Record) -> M | None:
        value = cast(SettingRecord, record).setting["value"]
        return None if value is None else self.model.model_validate(value)
