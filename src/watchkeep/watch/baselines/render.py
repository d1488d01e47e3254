"""Readings, baselines, deviations and expectations as text."""

from collections.abc import Iterator

from watchkeep.core.render import Block, Fields, render, row
from watchkeep.core.time import SECOND, show_duration, show_time
from watchkeep.watch.baselines.api import Baseline, Deviation, Expectation, Reading, Readings, Tuned
from watchkeep.watch.baselines.deviations import show_number


@render.register
def observed(readings: Readings) -> Iterator[Block]:
    verdicts = (f"{_state(one).capitalize()}{'' if one.learning else ': expected ' + _band(one)}." for one in readings)
    yield " ".join(["Stored." if readings.recorded else "That is already stored.", *verdicts])


@row(Reading, empty="No points in that time. Try an earlier --since.")
def reading_row(reading: Reading) -> Fields:
    return {
        "time": reading.time,
        "value": f"{reading.value:,.12g}",
        "normal": _band(reading),
        "score": reading.score,
        "state": _state(reading),
    }


@row(
    Baseline,
    empty="No series. Feed one with `watchkeep watch observe`, `watchkeep watch monitor` or `watchkeep import`.",
)
def baseline_row(one: Baseline) -> Fields:
    return {
        "entity": one.entity,
        "metric": one.metric,
        "points": one.points,
        "shape": "still learning" if one.learning else one.shape,
        "latest": f"{one.latest.value:,.12g}",
        "normal": _band(one.latest),
        "usual gap": one.usual_gap and show_duration(one.usual_gap.total_seconds() * SECOND),
        "silent after": one.due,
        "sensitivity": None if one.sensitivity == 1 else f"{one.sensitivity:g}",
    }


@row(Deviation, empty="No deviations. `watchkeep watch baselines` shows what is watched, and what is still learning.")
def deviation_row(one: Deviation) -> Fields:
    return {
        "entity": one.entity,
        "since": one.since,
        "until": one.until,
        "size": f"{one.size:.1f}",
        "what": one.summary,
        "expected by": one.expectation,
    }


@render.register
def tuned(result: Tuned) -> Iterator[Block]:
    yield f"The sensitivity is now {result.sensitivity:g}. To undo it: watchkeep annotate {result.id} retracted"


@render.register
def expected(stated: Expectation) -> Iterator[Block]:
    yield f"Recorded {stated.id}. On {stated.entity} it covers {_covers(stated)}."


@row(Expectation, empty="No expectations. State one with `watchkeep watch expect`.")
def expectation_row(one: Expectation) -> Fields:
    return {"id": one.id, "entity": one.entity, "text": one.text, "covers": _covers(one), "status": one.status}


def _state(reading: Reading) -> str:
    return "still learning" if reading.learning else "deviates" if reading.deviates else "normal"


def _band(reading: Reading) -> str:
    if reading.low is None or reading.high is None:
        return ""
    return " to ".join(dict.fromkeys([show_number(reading.low, 4), show_number(reading.high, 4)]))


def _covers(stated: Expectation) -> str:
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
