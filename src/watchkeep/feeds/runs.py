"""What is known so far of a job's run, whose events arrive one at a time and in any order."""

from typing import Literal, NamedTuple, Self

from pydantic import BaseModel

from watchkeep.core.backends.database import Connection, Table
from watchkeep.core.index import Index
from watchkeep.core.records import Record
from watchkeep.core.writer import Writer


class Measure(NamedTuple):
    stated_at: int
    entity: str
    metric: str
    value: float


class Progress(BaseModel, defer_build=True):
    started: int | None = None
    under_way: bool = False
    """An event has said that it started or is running, so its end is still to come."""
    ending: tuple[int, Literal["pass", "warn", "error"]] | None = None
    message: tuple[int, str] | None = None
    measures: list[Measure] = []
    sampled_at: int | None = None
    """The time of its samples, once there are any. Later events correct those, and add no others."""

    def merged(self, other: Self) -> "Progress":
        """The latest word on each thing holds, whichever of the two came first."""
        measures = {(one.entity, one.metric): one for one in sorted([*self.measures, *other.measures])}
        return Progress(
            started=max((time for time in (self.started, other.started) if time is not None), default=None),
            under_way=self.under_way or other.under_way,
            ending=max(filter(None, (self.ending, other.ending)), default=None),
            message=max(filter(None, (self.message, other.message)), default=None),
            measures=sorted(measures.values()),
            sampled_at=self.sampled_at or other.sampled_at,
        )


class RunIndex(Index):
    kinds = ("job_run",)
    tables = (Table("job_runs", "position INTEGER, entity INTEGER, run TEXT", "position", ("entity, run",)),)

    def apply(self, db: Connection, record: Record) -> None:
        if run := record.json("run"):
            db.insert("job_runs", (record.position, record.about[0], run["id"]))

    def forget(self, db: Connection, before: Record, after: Record) -> None:
        if "run" in after.dropped:
            db.query("DELETE FROM job_runs WHERE position = ?", after.position)


def advance_run(tx: Writer, job: int, run: str, news: Progress, measured: list[int]) -> Progress:
    """Add to what is known of a run, and return all of it. `measured` are the entities that the news names."""
    run, news = tx.mask(run), Progress.model_validate(tx.mask(news.model_dump()))
    sql = "SELECT position FROM job_runs WHERE entity = ? AND run = ? ORDER BY position DESC"
    earlier = next(tx.stream(tx.db.column(sql, job, run)), None)
    before = Progress.model_validate(earlier.json("run")["progress"]) if earlier else Progress()
    now = before.merged(news)
    if now.sampled_at is None and now.ending:
        now.sampled_at = now.ending[0]
    elif now.sampled_at is None and now.measures and not now.under_way:
        now.sampled_at = now.measures[-1].stated_at
    if now != before:
        named = [entity for entity in (*measured, *(earlier.needs if earlier else ())) if entity != job]
        parts = {"run": {"id": run, "progress": now.model_dump()}}
        tx.stamping(source="monitor").append_untyped("job_run", parts, about=[job], needs=named, quotes={"run": named})
    return now
