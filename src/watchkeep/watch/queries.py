"""The watch's tables, and the steps that notices and proposals take. Each step is a record of its own."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from watchkeep.core.backends.database import Connection, Table
from watchkeep.core.index import Index
from watchkeep.core.kinds import EntityRecord
from watchkeep.core.records import Record
from watchkeep.core.text import clip, inline
from watchkeep.core.time import show_time
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.watch.baselines.queries import BaselineIndex
from watchkeep.watch.monitors.queries import PollIndex
from watchkeep.watch.records import NoticeRecord, ProposalRecord, StepName, StepRecord
from watchkeep.watch.tables.queries import LoadsIndex

Write = Callable[[Writer], Record | None]
"""A write that a pass has planned, and makes once it holds the lock."""

CRITICAL_ENTITY = 0.7
"""From this criticality an entity should have a monitor."""

_LAST = frozenset({"resolved", "rejected", "withdrawn", "succeeded", "failed", "unknown"})
_NEVER = 2**62


class Step(NamedTuple):
    position: int
    name: StepName
    time: int
    until: int | None
    link: int | None
    """The record that goes with it, such as an incident or a decision."""


class StepIndex(Index):
    """`watch_items` says when each notice and proposal ended, so that listing the rest costs no more with age."""

    kinds = (NoticeRecord.kind, ProposalRecord.kind, StepRecord.kind)
    tables = (
        Table(
            "watch_items",
            "position INTEGER, kind TEXT, ended_position INTEGER, ended_at INTEGER",
            key="position",
            indexes=("kind, ended_position", "kind, ended_at"),
        ),
        Table(
            "watch_steps",
            "target INTEGER, position INTEGER, name TEXT, time INTEGER, until INTEGER, link INTEGER",
            key="target, position",
            indexes=("name, time", "link"),
        ),
    )
    caches = (
        Table("watch_progress", "one INTEGER, position INTEGER", key="one"),
        Table("look_turns", "entity INTEGER, looked_at INTEGER, wait INTEGER", key="entity"),
    )

    def apply(self, db: Connection, record: Record) -> None:
        if not isinstance(record, StepRecord):
            if not record.dropped:
                db.insert("watch_items", (record.position, record.kind, _NEVER, _NEVER))
            return
        step = Step(record.position, record.step, record.time, record.until, record.link)
        db.insert("watch_steps", (record.target, *step))
        if step.name in _LAST:
            sql = "UPDATE watch_items SET ended_position = ?, ended_at = ? WHERE position = ? AND ended_position = ?"
            db.query(sql, step.position, step.time, record.target, _NEVER)

    def forget(self, db: Connection, before: Record, after: Record) -> None:
        db.query("DELETE FROM watch_items WHERE position = ?", after.position)


def take_step(
    tx: Writer,
    target: Record,
    name: StepName,
    text: str | None = None,
    *,
    time: int | None = None,
    quoting: Iterable[int] = (),
    **fields: Any,
) -> Record:
    """Like a verdict, a step applies wherever its target is visible, and its text is scoped."""
    entities = target.about + target.needs
    return tx.append(
        StepRecord(target=target.position, step=name, time=tx.now if time is None else time, text=text, **fields),
        needs=entities,
        domains=target.domains or tx.domains_for(entities),
        derived_from=[target.position],
        quotes={"text": [target.position, *quoting]} if text else None,
    )


def steps_of(view: View, targets: Iterable[int]) -> defaultdict[int, list[Step]]:
    """The steps that each had taken by the view's times, in order."""
    sql = "SELECT * FROM watch_steps WHERE target IN ? ORDER BY target, position"
    found: defaultdict[int, list[Step]] = defaultdict(list)
    for target, *row in view.db.query(sql, list(targets)):
        if (step := Step(*row)).position <= view.position and step.time <= view.at:
            found[target].append(step)
    return found


def latest(steps: Iterable[Step], *names: StepName) -> Step | None:
    return max((step for step in steps if step.name in names), default=None)


def who_did(view: View, step: Step) -> str:
    """The step in words, with its author and reason if the reader may see them."""
    record = view.records([step.position]).get(step.position)
    when = f"at {show_time(step.time)} UTC"
    if step.name in ("started", "deferred", "succeeded", "failed", "unknown", "withdrawn"):
        return f"its last step is {step.name}, {when}"
    author = view.names.text(record.author) if record else "someone"
    reason = f" ({clip(inline(text), 200)})" if record and (text := record.text) else ""
    return f"{author} {'undid' if step.name == 'undone' else step.name} it {when}{reason}"


def unended(view: View, kind: str, *, since: int | None = None, about: Iterable[int] | None = None) -> list[int]:
    """The notices or proposals that had not ended by the view's times or, with `since`, before then."""
    time = view.at if since is None else since - 1
    if about is None:
        sql = "SELECT position FROM watch_items WHERE kind = ? AND {} > ?"
        positions = [
            *view.db.column(sql.format("ended_position"), kind, view.position),
            *view.db.column(sql.format("ended_at"), kind, time),
        ]
    else:
        positions = view.db.column(
            "SELECT position FROM watch_items WHERE position IN ? AND (ended_at > ? OR ended_position > ?)",
            *(view.about(about, [kind]), time, view.position),
        )
    return sorted({position for position in positions if position <= view.position})


def taken_since(view: View, name: StepName, since: int, *, after: int = 0) -> list[int]:
    """The notices or proposals that took this step at or after a time, and past a position."""
    sql = "SELECT DISTINCT target FROM watch_steps WHERE name = ? AND time >= ? AND position > ? ORDER BY target"
    return view.db.column(sql, name, since, after)


def deferrals(view: View, since: int) -> list[int]:
    """The steps, taken at or after a time, by which a message is still waiting."""
    sql = "SELECT position FROM watch_steps WHERE name = 'deferred' AND time >= ? AND until > ?"
    return view.db.column(sql, since, view.now)


def cleared_by(view: View, message: int) -> list[int]:
    """The notices that a message calls over."""
    return view.db.column("SELECT target FROM watch_steps WHERE link = ? AND name = 'cleared'", message)


def ended_uncleared(view: View, since: int) -> list[int]:
    """The notices that were in a message and resolved after a time, and that no message has called over."""
    sql = """
        SELECT target FROM watch_steps AS ended WHERE name = 'resolved' AND time > ?
        AND EXISTS (SELECT 1 FROM watch_steps WHERE target = ended.target AND name IN ('routed', 'held'))
        AND NOT EXISTS (SELECT 1 FROM watch_steps WHERE target = ended.target AND name = 'cleared')
    """
    return view.db.column(sql, since)


def told_together(view: View, notices: list[int]) -> list[int]:
    """These notices, and the others that shared a message of trouble with any of them."""
    sql = """
        SELECT DISTINCT target FROM watch_steps WHERE name IN ('routed', 'held')
        AND link IN (SELECT link FROM watch_steps WHERE target IN ? AND name IN ('routed', 'held'))
    """
    return sorted({*notices, *view.db.column(sql, notices)}) if notices else []


def progress(view: View) -> int | None:
    """The position at which the last whole pass began. Without it the next looks at more, and writes the same."""
    return next(iter(view.db.column("SELECT position FROM watch_progress")), None)


def save_progress(db: Connection, position: int) -> None:
    sql = "INSERT INTO watch_progress VALUES (1, ?) ON CONFLICT (one) DO UPDATE SET position = excluded.position"
    db.query(sql, position)


def look_turns(db: Connection) -> dict[int, tuple[int, int]]:
    """For each entity, when it was last looked at to learn its normal, and how long the next look waits."""
    return {entity: (looked_at, wait) for entity, looked_at, wait in db.query("SELECT * FROM look_turns")}


def save_look_turns(db: Connection, looked_at: int, waits: Mapping[int, int]) -> None:
    db.query("DELETE FROM look_turns WHERE entity IN ?", list(waits))
    for entity, wait in waits.items():
        db.insert("look_turns", (entity, looked_at, wait))


class CriticalIndex(Index):
    kinds = (EntityRecord.kind,)
    tables = (Table("once_critical", "entity INTEGER", key="entity"),)

    def apply(self, db: Connection, record: Record) -> None:
        if isinstance(record, EntityRecord) and (record.criticality or 0) >= CRITICAL_ENTITY:
            db.query("INSERT INTO once_critical VALUES (?) ON CONFLICT (entity) DO NOTHING", record.about[0])


def once_critical(view: View) -> list[int]:
    """The entities that have ever been critical. The caller checks what they are now."""
    return view.db.column("SELECT entity FROM once_critical ORDER BY entity")


INDEXES: tuple[Index, ...] = (BaselineIndex(), PollIndex(), LoadsIndex(), StepIndex(), CriticalIndex())
