"""`memory.watch`: observing series, and what is normal or expected for them."""

from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from typing import Annotated, Any

from pydantic import FiniteFloat, PlainSerializer, PlainValidator

from watchkeep.core.errors import InvalidInput, NotFound
from watchkeep.core.ids import record_id
from watchkeep.core.inputs import Name, Names, Text, When, checked
from watchkeep.core.operations import Calls, CallStyle, listing, stamped, task, write
from watchkeep.core.principals import OPERATORS, READERS, SENDERS
from watchkeep.core.records import Status
from watchkeep.core.results import Listing, Model, Written
from watchkeep.core.session import Session
from watchkeep.core.time import EPOCH, micros_or, moment, optional_moment, parse_time
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.feeds.api import chosen
from watchkeep.feeds.queries import EARLIEST, edits_after
from watchkeep.feeds.samples import check_value, record_samples
from watchkeep.graph.entities import mention, resolve
from watchkeep.importers.documents import shaped
from watchkeep.watch.baselines import expectations as stating
from watchkeep.watch.baselines.detector import Judgement, Kind
from watchkeep.watch.baselines.deviations import allowing_for_lag, current_deviations, past_deviations
from watchkeep.watch.baselines.expectations import Days, Hours, Rule, Zone
from watchkeep.watch.baselines.learning import (
    Sensitivity,
    confirmed,
    is_known,
    judge_stored,
    replay,
    set_sensitivity,
    summarise,
    watched,
)
from watchkeep.watch.baselines.queries import Subject

_TICK = timedelta(microseconds=1)


def _check_points(points: object) -> list[tuple[datetime, float]]:
    if isinstance(points, str | bytes) or not isinstance(points, Iterable):
        raise InvalidInput("expected a list of (time, value)")
    parsed: list[tuple[datetime, float]] = []
    try:
        for time, value in points.items() if isinstance(points, Mapping) else points:
            parsed.append((parse_time(time), check_value(value)))
    except InvalidInput as error:
        raise InvalidInput(f"point {len(parsed) + 1}: {error}") from None
    except (TypeError, ValueError):
        raise InvalidInput(f"point {len(parsed) + 1} is not a pair of time and value") from None
    return parsed


Points = Annotated[
    Iterable[tuple[Any, float]],
    PlainValidator(checked(_check_points), json_schema_input_type=list[tuple[datetime, float]]),
    PlainSerializer(list, return_type=list[tuple[datetime, float]]),
]


class Reading(Model):
    time: datetime
    value: float
    score: float
    """From 0 to 1. A deviation scores 0.5 or more, and highest when it is new."""
    deviates: bool
    learning: bool
    """There were too few earlier points to judge it."""
    expected: float
    low: float | None
    high: float | None
    """The normal band. A point inside it can still deviate, as part of a shift or a flat line."""


class Readings(Listing[Reading], Written):
    recorded: int
    """How many points were new or corrected."""
    records: list[str]
    """The ids of the records that hold them."""


class _Stored(Written):
    entity: int
    recorded: int
    records: list[str]
    position: int


class Baseline(Model):
    entity: str
    metric: str
    points: int
    learning: bool
    shape: str | None
    """What forecasts it best: a level, a trend, a local trend, or a daily or weekly rhythm."""
    latest: Reading
    usual_gap: timedelta | None
    due: datetime | None
    """When it counts as silent, if nothing more arrives."""
    sensitivity: float


class Deviation(Model):
    entity: str
    metric: str
    kind: Kind
    size: float
    """The distance from normal over the limit, so at least 1."""
    since: datetime
    until: datetime | None
    summary: str
    expectation: str | None
    """The id of the expectation that covers it."""


class Expectation(Rule, Written):
    id: str
    entity: str
    text: str
    status: Status
    """Only a confirmed one excuses anything."""


class Tuned(Written):
    id: str
    sensitivity: float


@task(SENDERS)
def observe(session: Session, entity: Name, metric: Name, points: Points) -> Readings:
    """Store (time, value) points, and judge each against those earlier in time. The role `ingest` gets no readings."""
    timed = [((time - EPOCH) // _TICK, value) for time, value in points]

    def store(tx: Writer) -> _Stored:
        if tx.mask(metric) != metric:
            raise InvalidInput("metric: this seems to hold a secret, which is never stored")
        number = mention(tx, entity)
        before, recorded = tx.position, record_samples(tx, number, metric, timed)
        records = [
            record_id(position) for position in sorted(edits_after(tx.db, [number], metric, before, tx.position))
        ]
        return _Stored(entity=number, recorded=recorded, records=records, position=tx.position)

    stored = session.write_once(_Stored, store)
    with session.read(known_at=stored.position) as view:
        judged = judge_stored(view, stored.entity, metric, timed) if view.reader.role in READERS else []
        items = (_reading(time, value, judgement) for (time, value), judgement in zip(points, judged, strict=False))
        return stamped(
            view, Readings.model_validate({"items": items, "recorded": stored.recorded, "records": stored.records})
        )


@listing(command="watch readings table:orders rows --since 2026-03-01")
def readings(view: View, entity: Name, metric: Name, *, since: When | None = None) -> Iterable[Reading]:
    """A stored series, oldest first, with each point against its normal band."""
    for baseline in replay(view, _subject(view, entity, metric), since=micros_or(since, EARLIEST)):
        if baseline.latest:
            time, value, judgement = baseline.latest
            yield Reading(**_reading(moment(time), value, judgement))


@listing(command="watch baselines --about table:orders", flags=["about"])
def baselines(view: View, about: Names = ()) -> Iterable[Baseline]:
    """What has been learnt about each series."""
    view = confirmed(view)
    for item in watched(view, chosen(view, about)):
        if summary := summarise(view, item):
            yield Baseline(
                entity=view.names.text(item.subject.entities[-1]),
                metric=item.subject.metric,
                points=summary.count,
                learning=summary.learning,
                shape=summary.shape,
                latest=Reading(**_reading(moment(summary.time), summary.value, summary.judgement)),
                usual_gap=None if summary.usual_gap is None else timedelta(microseconds=summary.usual_gap),
                due=optional_moment(allowing_for_lag(view, item.subject, summary).due),
                sensitivity=item.subject.sensitivity,
            )


@listing(command="watch deviations\nwatch deviations --about table:orders --sensitivity 1.5", flags=["about"])
def deviations(
    view: View,
    about: Names = (),
    *,
    metric: Name | None = None,
    since: When | None = None,
    sensitivity: Sensitivity | None = None,
) -> Iterable[Deviation]:
    """What deviates now. With `since`, what has since then; with `sensitivity`, what would have at that one.

    Args:
        metric: Only this metric.
        sensitivity: Replay stored history at this sensitivity.
    """
    entities = chosen(view, about)
    if since is None and sensitivity is None:
        found = sorted(current_deviations(view, entities), key=lambda deviation: -deviation.size)
    else:
        start = micros_or(since, EARLIEST)
        series = [item.subject for item in watched(view, entities) if metric in (None, item.subject.metric)]
        found = [
            one for each in series for one in past_deviations(view, *each.key, sensitivity=sensitivity, since=start)
        ]
    for one in found:
        if metric in (None, one.metric):
            yield Deviation(
                entity=view.names.text(one.entity),
                metric=one.metric,
                kind=one.kind,
                size=one.size,
                since=moment(one.since),
                until=optional_moment(one.until),
                summary=one.words,
                expectation=one.excuse.record.id if one.excuse else None,
            )


@write(OPERATORS, command='watch tune table:orders rows 0.5 --reason "noisy at month end"')
def tune(tx: Writer, entity: Name, metric: Name, sensitivity: Sensitivity, *, reason: Text | None = None) -> Tuned:
    """Set how readily a series deviates: at 2 its limits are half as wide. Retract the record to undo it."""
    _subject(tx, entity, metric)
    record = set_sensitivity(tx, resolve(tx, entity), metric, sensitivity, reason=reason)
    return Tuned(id=record.id, sensitivity=sensitivity)


@write(
    command='watch expect source:crm "Late on Mondays"\n'
    'watch expect db:orders "Weekly vacuum" --day sun --hours 02:00-04:00 --zone Europe/Paris\n'
    'watch expect table:refunds "Varies a lot" --metric rows --low 0 --high 5000',
    creates_store=True,
)
def expect(
    tx: Writer,
    entity: Name,
    text: Text,
    *,
    metric: Name | None = None,
    late: bool = False,
    low: FiniteFloat | None = None,
    high: FiniteFloat | None = None,
    days: Days = (),
    hours: Hours | None = None,
    zone: Zone = "UTC",
    valid_from: When | None = None,
    valid_to: When | None = None,
) -> Expectation:
    """State what is expected, such as lateness on some days, a maintenance window or a range. It then alerts nobody.

    The options say what it covers. With none, `text` must read like "late on Mondays". Retract it to withdraw it.

    Args:
        metric: Only this metric or check.
        late: Only silence and failed freshness checks.
        low: Only values from this one up.
        high: Only values up to this one.
        days: Only on these days, as mon or sat,sun.
        hours: Only in these hours, as 02:00-04:00.
        zone: The time zone of the days and hours.
        valid_from: Only from this time.
        valid_to: Only before this time.
    """
    given = {"metric": metric, "late": late, "low": low, "high": high, "days": days, "hours": hours, "zone": zone}
    rule = shaped(Rule, {**given, "valid_from": valid_from, "valid_to": valid_to})
    if rule == Rule(zone=zone):
        rule = stating.rule_in_words(text, zone)
    return _expectation(tx, stating.state_expectation(tx, mention(tx, entity), text, rule))


@listing(command="watch expectations --about source:crm", flags=["about"])
def expectations(view: View, about: Names = ()) -> Iterable[Expectation]:
    """What has been stated as expected, oldest first."""
    return (_expectation(view, stated) for stated in stating.expectations(view, chosen(view, about)))


def _subject(view: View, entity: str, metric: str) -> Subject:
    known = {
        item.subject.metric: item.subject for item in watched(view, [resolve(view, entity)]) if is_known(view, item)
    }
    if metric not in known:
        others = f"; it has {', '.join(sorted(known)[:10])}" if known else ""
        raise NotFound(f"{entity} has no metric {metric!r}{others}")
    return known[metric]


def _reading(time: datetime, value: float, judgement: Judgement) -> dict[str, Any]:
    score, size, expected, low, high, _, _ = judgement
    return {
        "time": time,
        "value": value,
        "score": score,
        "deviates": size >= 1,
        "learning": low is None,
        "expected": expected,
        "low": low,
        "high": high,
    }


def _expectation(view: View, stated: stating.Stated) -> Expectation:
    record = stated.record
    entity = view.names.text(record.about[0])
    return Expectation(id=record.id, entity=entity, text=stated.text, status=view.status(record), **dict(stated.rule))


class BaselineCalls(Calls[CallStyle]):
    """Series, and what is normal or expected for them."""

    observe = observe
    readings = readings
    baselines = baselines
    deviations = deviations
    tune = tune
    expect = expect
    expectations = expectations
