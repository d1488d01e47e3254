"""Running the detector over stored series. The answer depends on the visible points alone, never on the cache."""

import zlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from typing import Annotated, NamedTuple

from pydantic import Field, TypeAdapter

from watchkeep.core.errors import InvalidInput
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.feeds.queries import EARLIEST, LATEST, Series
from watchkeep.feeds.samples import Point, earliest_edit, list_series, read_samples, stream_samples
from watchkeep.watch.baselines import queries
from watchkeep.watch.baselines.detector import Baseline, Detector, Judgement, Summary
from watchkeep.watch.baselines.queries import MILESTONE, Snapshot, Subject, live_records
from watchkeep.watch.baselines.records import SensitivityRecord

DEFAULT = 1.0
LEAST, MOST = 0.01, 10.0

Sensitivity = Annotated[float, Field(ge=LEAST, le=MOST)]
"""How readily a series deviates. At 2 its limits are half as wide; at 0.5, twice."""


class Watched(NamedTuple):
    """A subject, with the series that holds its latest point and the position of its latest edit."""

    subject: Subject
    series: Series
    edited: int


def confirmed(view: View) -> View:
    """The view at the time that the clock confirms. A clock that once ran ahead then makes no series late."""
    return view.shifted(at=view.now)


def subject_of(view: View, entity: int, metric: str) -> Subject:
    return Subject(tuple(sorted(view.linked([entity]))), metric, sensitivity(view, entity, metric))


def watched(view: View, entities: Collection[int] | None = None) -> list[Watched]:
    """One for each metric of these entities, or of all, with linked entities taken as one."""
    chosen = None if entities is None else view.linked(entities)
    found, adjusted = list_series(view, chosen), adjustments(view, chosen)
    linked = view.linked_sets({series.entity for series in found} | {record.about[0] for record in adjusted})
    sensitivities = {(linked[record.about[0]], record.metric): record.value for record in adjusted}
    groups = defaultdict(list)
    for series in found:
        groups[linked[series.entity], series.metric].append(series)
    return [
        Watched(
            Subject(tuple(sorted(members)), metric, sensitivities.get((members, metric), DEFAULT)),
            max(group, key=lambda series: series.last),
            max(series.position for series in group),
        )
        for (members, metric), group in groups.items()
    ]


def is_known(view: View, item: Watched) -> bool:
    """Whether any of the series had been recorded by the view's position."""
    subject = item.subject
    return item.edited <= view.position or earliest_edit(view, subject.entities, subject.metric, after=0) is not None


def judge_stored(view: View, entity: int, metric: str, points: Sequence[Point]) -> list[Judgement]:
    """Judge points that have just been stored, each against those that are earlier in time."""
    if not points:
        return []
    held = dict(points)
    overwritten = defaultdict(list)
    if len(held) < len(points):
        for time, value in set(points).difference(held.items()):
            overwritten[time].append(value)
    run = _Run(view.shifted(at=LATEST), subject_of(view, entity, metric), before=min(held))
    judged: dict[Point, Judgement] = {}
    for point in run.points:
        for value in overwritten.get(point[0], ()):
            judged[point[0], value] = run.baseline.detector.judge(point[0], value)
        judged[point] = run.step(*point)
    run.save()
    # A point is missing only if it has been erased since, or is shadowed by a linked entity's.
    return [judged.get(point) or Judgement(0.0, 0.0, point[1]) for point in points]


def summarise(view: View, item: Watched) -> Summary | None:
    """Where a series stands at the view's times. None if it had no point by then."""
    whole = item.edited <= view.position and item.series.last <= view.at
    if whole:
        with suppress(ValueError):
            return _summaries().validate_json(queries.cached_summary(view, item.subject, item.edited))
    run = _Run(view, item.subject, before=LATEST)
    for point in run.points:
        run.step(*point)
    if whole:
        run.save()
    return run.baseline.summary()


def replay(view: View, subject: Subject, *, since: int = EARLIEST) -> Iterator[Baseline]:
    """The baseline as it stood after each point from `since` on. It is one object, which changes between turns."""
    baseline, start = _resume(view, subject, before=since)
    for time, value in stream_samples(view, subject.entities, subject.metric, since=start):
        baseline.step(time, value)
        if time >= since:
            yield baseline


def _resume(view: View, subject: Subject, *, before: int) -> tuple[Baseline, int]:
    """The latest cached baseline from before a time, or a new one; and the time from which it has yet to learn."""
    for state in queries.usable_states(view, subject, min(before - 1, view.at)):
        # A damaged snapshot is as good as a missing one.
        with suppress(zlib.error, ValueError):
            baseline = _states().validate_json(zlib.decompress(state))
            if baseline.latest:
                return baseline, baseline.latest[0] + 1
    return Baseline(Detector(subject.sensitivity)), EARLIEST


@cache
def _states() -> TypeAdapter[Baseline]:
    return TypeAdapter(Baseline)


@cache
def _summaries() -> TypeAdapter[Summary]:
    return TypeAdapter(Summary)


class _Run:
    """A baseline from before some time, and the points that it has yet to learn."""

    def __init__(self, view: View, subject: Subject, *, before: int) -> None:
        self._view, self._subject = view, subject
        self.baseline, since = _resume(view, subject, before=before)
        self.points = read_samples(view, subject.entities, subject.metric, since=since)
        self._total = self.baseline.detector.count + len(self.points)
        self._milestones: list[Snapshot] = []

    def step(self, time: int, value: float) -> Judgement:
        judgement = self.baseline.step(time, value)
        count = self.baseline.detector.count
        if not count % MILESTONE and 0 < self._total - count < 2 * MILESTONE:
            self._milestones.append(self._snapshot(time))
        return judgement

    def save(self) -> None:
        if summary := self.baseline.summary():
            taken = [*self._milestones, self._snapshot(summary.time)]
            calm_until = None if summary.judgement.size >= 1 else LATEST if summary.due is None else summary.due
            queries.save(self._view, self._subject, taken, _summaries().dump_json(summary), calm_until)

    def _snapshot(self, time: int) -> Snapshot:
        return Snapshot(time, self.baseline.detector.count, zlib.compress(_states().dump_json(self.baseline), 1))


def set_sensitivity(
    tx: Writer, entity: int, metric: str, value: float, *, reason: str | None = None, derived_from: Iterable[int] = ()
) -> SensitivityRecord:
    """Retracting the record undoes the adjustment, and the one before it holds again."""
    if not LEAST <= value <= MOST:
        raise InvalidInput(f"a sensitivity runs from {LEAST:g} to {MOST:g}, not {value:g}")
    # A shared series has one sensitivity for all. A restricted writer's reason goes in a verdict, whose text is scoped.
    apart = reason and tx.domains_for([entity])
    draft = SensitivityRecord(metric=metric, value=float(value), text=None if apart else reason)
    record = tx.append(draft, about=[entity], derived_from=derived_from)
    if apart:
        tx.annotate(record, "confirmed", reason)
    return record


def adjustments(view: View, entities: Collection[int] | None = None) -> list[SensitivityRecord]:
    """Those that stand, oldest first."""
    return [record for record in live_records(view, SensitivityRecord, entities) if record.metric]


def sensitivity(view: View, entity: int, metric: str) -> float:
    records = adjustments(view, view.linked([entity]))
    return next((record.value for record in reversed(records) if record.metric == metric), DEFAULT)
