"""What is known so far of a job's run, whose events arrive one at a time and in any order."""

from typing import Literal, NamedTuple, Self

from pydantic import BaseModel

from watchkeep.core.writer import Writer
from watchkeep.feeds import queries
from watchkeep.feeds.records import JobRunRecord

_BEST_TO_WORST = ("pass", "warn", "error")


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
        """The latest word on each thing holds, but a failure stands: Spark sends COMPLETE after FAIL."""
        endings = [ending for ending in (self.ending, other.ending) if ending]
        worst = max((status for _, status in endings), key=_BEST_TO_WORST.index, default=None)
        measures = {(one.entity, one.metric): one for one in sorted([*self.measures, *other.measures])}
        return Progress(
            started=max((time for time in (self.started, other.started) if time is not None), default=None),
            under_way=self.under_way or other.under_way,
            ending=(max(endings)[0], worst) if worst else None,
            message=max(filter(None, (self.message, other.message)), default=None),
            measures=sorted(measures.values()),
            sampled_at=self.sampled_at or other.sampled_at,
        )


def advance_run(tx: Writer, job: int, run: str, news: Progress, measured: list[int]) -> Progress:
    """Add to what is known of a run, and return all of it. `measured` are the entities that the news names."""
    run, news = tx.mask(run), Progress.model_validate(tx.mask(news.model_dump()))
    earlier = next(iter(tx.load(JobRunRecord, queries.job_run_versions(tx.db, job, run)).values()), None)
    before = Progress.model_validate(earlier.run["progress"]) if earlier else Progress()
    now = before.merged(news)
    if now.sampled_at is None and now.ending:
        now.sampled_at = now.ending[0]
    elif now.sampled_at is None and now.measures and not now.under_way:
        now.sampled_at = now.measures[-1].stated_at
    if now != before:
        named = [entity for entity in (*measured, *(earlier.needs if earlier else ())) if entity != job]
        draft = JobRunRecord(run={"id": run, "progress": now.model_dump()})
        tx.stamping(source="monitor").append(draft, about=[job], needs=named, quotes={"run": named})
    return now
