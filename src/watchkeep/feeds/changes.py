"""Change events: something was done to an entity, such as a deploy or a change of schema."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from watchkeep.core.text import fold
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.feeds import queries
from watchkeep.feeds.queries import EARLIEST
from watchkeep.feeds.records import ChangeRecord


@dataclass(frozen=True, slots=True)
class Change:
    """`kind` is a word such as deploy, config, schema, owner, rewritten or retired. `key` is the sender's id for it."""

    record: ChangeRecord
    entity: int
    kind: str
    time: int
    summary: str | None
    details: dict[str, Any]
    key: str | None


def record_change(
    tx: Writer,
    entity: int,
    kind: str,
    time: int,
    *,
    summary: str | None = None,
    details: Mapping[str, Any] | None = None,
    key: str | None = None,
    needs: Iterable[int] = (),
) -> ChangeRecord | None:
    """Store a change, or return None for a repeat: the same kind and key or, with no key, the same time and content.

    `needs` lists other entities that the text names, so that it is hidden and erased with them.
    """
    event = tx.mask({"kind": fold(kind), "details": details or {}, "key": key})
    summary = tx.mask(summary or None)
    if key is None:
        same_time = queries.changes_to(tx.db, [entity], after=time - 1, until=time)
        earlier = tx.load(ChangeRecord, (position for _, _, position in same_time))
        repeated = any((record.event, record.text) == (event, summary) for record in earlier.values())
    else:
        earlier = tx.load(ChangeRecord, queries.changes_with_key(tx.db, entity, event["key"]))
        repeated = any(record.event["kind"] == event["kind"] for record in earlier.values())
    if repeated:
        return None
    named = tuple(needs)
    return tx.stamping(source="monitor").append(
        ChangeRecord(time=time, event=event, text=summary),
        about=[entity],
        needs=named,
        domains=tx.domains_for([entity]),
        quotes={"event": named, "text": named if summary else ()},
    )


def read_changes(view: View, entities: Collection[int] | None = None, *, since: int = EARLIEST) -> list[Change]:
    """The changes to these entities, or to all, from `since` up to the view's time, oldest first."""
    found = queries.changes_to(view.db, entities, after=since - 1, until=view.at)
    return load_changes(view, (position for _, _, position in found))


def change_positions(view: View, entities: Collection[int]) -> list[int]:
    """Of the changes that `read_changes` gives, newest first."""
    found = queries.changes_to(view.db, entities, after=EARLIEST, until=view.at)
    return view.live(position for _, _, position in reversed(found))


def load_changes(view: View, positions: Iterable[int]) -> list[Change]:
    return _live(view, view.load(ChangeRecord, positions).values())


def changes_after(view: View, position: int) -> list[Change]:
    """The changes recorded past a log position, in log order, whatever their times."""
    return _live(view, view.each(ChangeRecord, after=position))


def _live(view: View, records: Iterable[ChangeRecord]) -> list[Change]:
    records = list(records)
    standings = view.standings(record.position for record in records)
    return [
        Change(record, record.about[0], time=record.time, summary=record.text, **event)
        for record in records
        if standings[record.position].live and (event := record.event)
    ]
