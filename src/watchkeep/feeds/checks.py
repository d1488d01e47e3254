"""The results of runs, tests and freshness checks; and job runs, whose events are gathered into one result."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import chain, count
from typing import Literal, NamedTuple, Self

from pydantic import BaseModel

from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.feeds import queries
from watchkeep.feeds.queries import EARLIEST
from watchkeep.feeds.records import CheckKind, CheckRecord, CheckStatus, JobRunRecord


@dataclass(frozen=True, slots=True)
class Check:
    """One result. No two checks of an entity share a name. `run` is the sender's id for the run that gave it."""

    record: CheckRecord
    entity: int
    name: str
    kind: CheckKind
    status: CheckStatus
    time: int
    message: str | None
    run: str | None
    key: str | None = None
    """What its sender knows the check by. Format 1 stored none."""

    def stops(self, skipped: "Check") -> bool:
        """Whether this is a failed hook at the start of the run in which the other was skipped."""
        failed_hook = self.kind == "run" and "on-run-start" in self.name and self.status in ("fail", "error")
        return failed_hook and skipped.status == "skipped" and self.run is not None and self.run == skipped.run


def record_check(
    tx: Writer,
    entity: int,
    name: str,
    status: CheckStatus,
    time: int,
    *,
    kind: CheckKind = "test",
    message: str | None = None,
    run: str | None = None,
    key: str | None = None,
    explains: bool = False,
) -> CheckRecord | None:
    """Store a result. None for a repeat: the same status from the same run or, with no run, at the same time.

    A result supersedes those with its `key`, which is by default its name. With `explains`, it is no repeat if it
    brings the first message.

    A result on a shared entity is shared, so that its owner is told. A restricted writer's message is kept apart.
    """
    domains = tx.domains_for([entity]) if message else ()
    text = None if domains else message or None
    name, run, key = tx.mask([name, run, key or name])
    number, name = _identify(tx, entity, name, key)
    if number is not None:
        if run is None:
            earlier = queries.results_of_check(tx.db, number, time, time)
        else:
            earlier = queries.results_of_run(tx.db, entity, name, run)
        same = [one for one in tx.load(CheckRecord, earlier).values() if one.status == status and not one.ended]
        if same and not (explains and text and not any(one.shown() for one in same)):
            return None
    check = {"name": name, "run": run, "key": key}
    tx = tx.stamping(source="monitor")
    draft = CheckRecord(time=time, check_kind=kind, status=status, first_result=number, check=check, text=text)
    result = tx.append(draft, about=[entity])
    if domains:
        apart, source = CheckRecord(time=time, check_kind=kind, status=status, text=message), [result.position]
        tx.append(apart, about=[entity], domains=domains, derived_from=source, quotes={"text": source})
    return result


def messages_apart(view: View, checks: Iterable[Check]) -> dict[int, str | None]:
    """The messages that were kept apart and that the reader may see, by their results' positions."""
    positions = view.derived_from((check.record.position for check in checks), [CheckRecord.kind])
    return {one.derived_from[0]: one.text for one in view.load(CheckRecord, positions).values()}


def _identify(tx: Writer, entity: int, name: str, key: str) -> tuple[int | None, str]:
    """The number of the check that a result continues, if any, and the name that the check goes by."""
    if known := queries.latest_results(tx.db, [entity], key=key):
        return known[0].check_number, known[0].name
    # Where another check has the name, the end of the key tells them apart: "freshness (monitor orders)".
    detail = key.rpartition(".")[2] if key.startswith("check:") else key
    names = chain([name], [f"{name} ({detail})"] if key != name else [], (f"{name} ({n})" for n in count(2)))
    while holders := queries.latest_results(tx.db, [entity], name=(free := next(names))):
        for holder in tx.load(CheckRecord, [holders[0].position]).values():
            if _gives_way(tx, holder, keyed=key != name):
                return holder.check_number, free
    return None, free


def _gives_way(tx: Writer, latest: CheckRecord, *, keyed: bool) -> bool:
    """Whether a new key takes over this check: it has ended, or format 1 stored it for the same kind of sender."""
    if "key" in latest.check:
        return bool(latest.ended)
    # An import's results have an origin, and a monitor's have none.
    return not keyed or (latest.origin is None) == (tx.origin is None)


def end_check(tx: Writer, check: Check, time: int) -> None:
    """It will not be run again, so its last result no longer stands. Its history stays."""
    ending = CheckRecord(
        time=max(time, check.time),
        check_kind=check.kind,
        status="unchecked",
        first_result=check.record.check_number,
        ended=True,
        check={"name": check.name, "run": None, "key": check.key or check.name},
    )
    tx.stamping(source="monitor").append(ending, about=[check.entity])


def checks_with_key(tx: Writer, key: str) -> list[Check]:
    """The latest result under this key, on each entity where it has not ended."""
    return _live(tx, sorted(latest.position for latest in queries.latest_results(tx.db, key=tx.mask(key))))


def read_checks(view: View, entities: Collection[int], *, since: int = EARLIEST) -> list[Check]:
    """Every result for these entities from `since` up to the view's time, oldest first."""
    return _live(view, queries.results_between(view.db, entities, since, view.at))


def latest_checks(view: View, entities: Collection[int] | None = None) -> list[Check]:
    """The latest result of each check on these entities, or on all. The cost does not grow with their history."""
    found = queries.latest_results(view.db, entities)
    standings = view.standings(latest.position for latest in found)
    positions = [
        position if position <= view.position and time <= view.at and standings[position].live else _then(view, number)
        for number, _, time, position in found
    ]
    return _live(view, sorted(filter(None, positions)))


def _then(view: View, check_number: int) -> int | None:
    """The position of a check's latest result as of the view's times, passing over those that were withdrawn."""
    positions = queries.results_of_check(view.db, check_number, EARLIEST, view.at)
    return next((one for one in positions if one <= view.position and view.standings([one])[one].live), None)


def _live(view: View, positions: Iterable[int]) -> list[Check]:
    records = view.load(CheckRecord, positions)
    standings = view.standings(records)
    return [
        Check(one, one.about[0], kind=one.check_kind, status=one.status, time=one.time, message=one.text, **check)
        for position, one in records.items()
        if standings[position].live and not one.ended and (check := one.check)
    ]


_BEST_TO_WORST = ("pass", "warn", "error")


class Measure(NamedTuple):
    stated_at: int
    entity: str
    metric: str
    value: float


class Progress(BaseModel, defer_build=True):
    """What is known so far of a job's run, whose events arrive one at a time and in any order."""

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
