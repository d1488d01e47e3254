"""`watchkeep watch`: series, and what is normal or expected for them."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from watchkeep.cli.base import About, Limit, Reason, command
from watchkeep.cli.run import Run
from watchkeep.core.time import SECOND, show_duration, show_time

if TYPE_CHECKING:
    from watchkeep.watch.baselines.api import Expectation, Reading


Named = Annotated[str, Argument(help="An entity, by id or name.")]
Metric = Annotated[str, Argument(help="The metric's name.")]
Since = Annotated[str | None, Option(metavar="TIME", help="From this time on.")]


@command(does="write", example="watch observe table:orders rows 10412\nwatch observe account:main balance -- -250")
def observe(
    run: Run,
    entity: Named,
    metric: Metric,
    value: float,
    occurred_at: Annotated[str | None, Option(metavar="TIME", help="When it was measured. [default: now]")] = None,
) -> None:
    """Store one point, and judge it. For a file of points, use `watchkeep import`."""
    time = run.memory.whoami().now if occurred_at is None else occurred_at
    readings = run.memory.watch.observe(entity, metric, [(time, value)])
    verdict = "".join(
        f" {_state(one).capitalize()}{'' if one.learning else ': expected ' + _band(one)}." for one in readings
    )
    run.show(readings, ("Stored." if readings.recorded else "That is already stored.") + verdict)


@command(does="read", example="watch readings table:orders rows --since 2026-03-01")
def readings(run: Run, entity: Named, metric: Metric, since: Since = None, limit: Limit = None) -> None:
    """List a series' points against its normal band."""
    run.show_listing(
        run.memory.watch.readings(entity, metric, since=since, limit=limit),
        {
            "time": lambda reading: reading.time,
            "value": lambda reading: f"{reading.value:,.12g}",
            "normal": _band,
            "score": lambda reading: reading.score,
            "state": _state,
        },
        empty="No points in that time. Try an earlier --since.",
    )


@command(does="read", example="watch baselines --about table:orders")
def baselines(run: Run, about: About = None, limit: Limit = None) -> None:
    """Show what has been learnt about each series."""
    run.show_listing(
        run.memory.watch.baselines(about or (), limit=limit),
        {
            "entity": lambda one: one.entity,
            "metric": lambda one: one.metric,
            "points": lambda one: one.points,
            "shape": lambda one: "still learning" if one.learning else one.shape,
            "latest": lambda one: f"{one.latest.value:,.12g}",
            "normal": lambda one: _band(one.latest),
            "usual gap": lambda one: one.usual_gap and show_duration(one.usual_gap.total_seconds() * SECOND),
            "silent after": lambda one: one.due,
            "sensitivity": lambda one: None if one.sensitivity == 1 else f"{one.sensitivity:g}",
        },
        empty="No series. Feed one with `watchkeep watch observe`, `watchkeep watch monitor` or `watchkeep import`.",
    )


@command(does="read", example="watch deviations\nwatch deviations --about table:orders --sensitivity 1.5")
def deviations(
    run: Run,
    about: About = None,
    metric: Annotated[str | None, Option(help="Only this metric.")] = None,
    since: Since = None,
    sensitivity: Annotated[float | None, Option(help="Replay stored history at this sensitivity.")] = None,
    limit: Limit = None,
) -> None:
    """List what deviates now or, with --since, what has since then."""
    run.show_listing(
        run.memory.watch.deviations(about or (), metric=metric, since=since, sensitivity=sensitivity, limit=limit),
        {
            "entity": lambda one: one.entity,
            "since": lambda one: one.since,
            "until": lambda one: one.until,
            "size": lambda one: f"{one.size:.1f}",
            "what": lambda one: one.summary,
            "expected by": lambda one: one.expectation,
        },
        empty="No deviations. `watchkeep watch baselines` shows what is watched, and what is still learning.",
    )


@command(does="change", example='watch tune table:orders rows 0.5 --reason "noisy at month end"')
def tune(
    run: Run,
    entity: Named,
    metric: Metric,
    sensitivity: Annotated[float, Argument(help="1 is the default; at 2 the limits are half as wide.")],
    reason: Reason = None,
) -> None:
    """Set how readily a series deviates."""
    tuned = run.memory.watch.tune(entity, metric, sensitivity, reason=reason)
    run.show(tuned, f"The sensitivity is now {sensitivity:g}. To undo it: watchkeep annotate {tuned.id} retracted")


@command(
    does="write",
    example='watch expect source:crm "Late on Mondays"\n'
    'watch expect db:orders "Weekly vacuum" --days sun --hours 02:00-04:00 --zone Europe/Paris\n'
    'watch expect table:refunds "Varies a lot" --metric rows --low 0 --high 5000',
)
def expect(
    run: Run,
    entity: Named,
    text: Annotated[str, Argument(help="Why, in words. Any but 'late on DAYS' needs options, to say what it covers.")],
    metric: Annotated[str | None, Option(help="Only this metric or check.")] = None,
    late: Annotated[bool, Option("--late", help="Only silence and failed freshness checks.")] = False,
    low: Annotated[float | None, Option(help="Only values from this one up.")] = None,
    high: Annotated[float | None, Option(help="Only values up to this one.")] = None,
    days: Annotated[list[str] | None, Option(help="Only on these days, as mon or sat,sun.")] = None,
    hours: Annotated[str | None, Option(help="Only in these hours, as 02:00-04:00.")] = None,
    zone: Annotated[str, Option(help="The time zone of the days and hours.")] = "UTC",
    valid_from: Annotated[str | None, Option(metavar="TIME", help="Only from this time.")] = None,
    valid_to: Annotated[str | None, Option(metavar="TIME", help="Only before this time.")] = None,
) -> None:
    """State what is expected. Such a deviation is recorded, but alerts nobody."""
    stated = run.memory.watch.expect(
        entity,
        text,
        metric=metric,
        late=late,
        low=low,
        high=high,
        days=days or (),
        hours=hours,
        zone=zone,
        valid_from=valid_from,
        valid_to=valid_to,
    )
    run.show(stated, f"Recorded {stated.id}. On {stated.entity} it covers {_covers(stated)}.")


@command(does="read", example="watch expectations --about source:crm")
def expectations(run: Run, about: About = None, limit: Limit = None) -> None:
    """List what has been stated as expected."""
    run.show_listing(
        run.memory.watch.expectations(about or (), limit=limit),
        {
            "id": lambda one: one.id,
            "entity": lambda one: one.entity,
            "text": lambda one: one.text,
            "covers": _covers,
            "status": lambda one: one.status,
        },
        empty="No expectations. State one with `watchkeep watch expect`.",
    )


def _state(reading: "Reading") -> str:
    return "still learning" if reading.learning else "deviates" if reading.deviates else "normal"


def _band(reading: "Reading") -> str:
    from watchkeep.watch.baselines.deviations import show_number

    if reading.low is None or reading.high is None:
        return ""
    return " to ".join(dict.fromkeys([show_number(reading.low, 4), show_number(reading.high, 4)]))


def _covers(stated: "Expectation") -> str:
    phrases = [
        "lateness" if stated.late else "values" if stated.ranged else "every deviation",
        stated.metric and f"of {stated.metric}",
        stated.low is not None and f"from {stated.low:,.12g}",
        stated.high is not None and f"up to {stated.high:,.12g}",
        stated.days and f"on {', '.join(f'{day.capitalize()}s' for day in stated.days)}",
        stated.hours,
        (stated.days or stated.hours) and f"({stated.zone})",
        stated.valid_from and f"from {show_time(stated.valid_from)}",
        stated.valid_to and f"until {show_time(stated.valid_to)}",
    ]
    return " ".join(phrase for phrase in phrases if isinstance(phrase, str))
