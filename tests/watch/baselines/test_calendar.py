"""Rhythms in local time, of the month and of the quarter; and climbs that a forecast would follow."""

import calendar
import math
import random
from datetime import timedelta
from itertools import accumulate
from zoneinfo import ZoneInfo

import pytest

from tests.watch.baselines.test_detector import MONDAY, flagged, judge, noise, overdue
from tests.watch.baselines.test_observe import hourly, summaries
from watchkeep.core.time import DAY, HOUR, MINUTE, WEEK, micros, moment
from watchkeep.watch.baselines.arrivals import Arrivals
from watchkeep.watch.baselines.detector import Detector


def business_days(day):
    return [date for date, weekday in calendar.Calendar().itermonthdays2(day.year, day.month) if date and weekday < 5]


def is_last(day):
    return (day + timedelta(days=1)).day == 1


SCHEDULES = {
    "first day": lambda day: day.day == 1,
    "last day": is_last,
    "first business day": lambda day: day.day == business_days(day)[0],
    "last business day": lambda day: day.day == business_days(day)[-1],
    "the 25th": lambda day: day.day == 25,
    "quarter's end": lambda day: is_last(day) and day.month % 3 == 0,
}
SHAPES = {
    "wave": lambda local: 1000 + 800 * math.cos((local.hour + local.minute / 60 - 14) * math.pi / 12),
    "office": lambda local: 200 + 800 * (9 <= local.hour < 17 and local.weekday() < 5),
    "nightly job": lambda local: 100 + 900 * (local.hour == 4),
}


def local_time(time, zone):
    return moment(time).astimezone(ZoneInfo(zone))


def deviating(times, value, zone="UTC"):
    detector, source = Detector(), random.Random(0)
    points = [(time, value(local_time(time, zone)) + source.gauss(0, 12)) for time in times]
    return [time for time, value in points if detector.step(time, value).size >= 1]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    ("zone", "day", "gap"),
    [
        ("Europe/Berlin", "2026-03-29", HOUR),
        ("America/Los_Angeles", "2026-11-01", HOUR),
        ("Australia/Sydney", "2026-04-04", 30 * MINUTE),
        ("Pacific/Auckland", "2026-09-26", HOUR),
        ("UTC", "2026-10-25", HOUR),
    ],
)
def test_a_rhythm_keeps_its_local_time_when_clocks_change(zone, day, gap, shape):
    change = micros(day)
    found = deviating(range(change - 4 * WEEK, change + 9 * DAY, gap), SHAPES[shape], zone)
    assert [time for time in found if time >= change] == []


@pytest.mark.parametrize("zone", ["UTC", "Europe/Berlin"])
def test_a_job_that_is_missed_as_clocks_change_is_noticed_that_night(zone):
    change = micros("2026-10-25")

    def value(local):
        return 100 if (local.month, local.day) == (10, 25) else SHAPES["nightly job"](local)

    (missed,) = [t for t in deviating(range(change - 4 * WEEK, change + WEEK, HOUR), value, zone) if t >= change]
    assert change + 2 * HOUR <= missed <= change + 5 * HOUR


@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/Chicago"])
def test_office_hours_are_not_silent_when_clocks_change(zone):
    start = micros("2026-02-02")
    times = [t for t in range(start, start + 300 * DAY, 20 * MINUTE) if SHAPES["office"](local_time(t, zone)) > 200]
    assert [time for time in overdue(times) if time > start + 2 * WEEK] == []


@pytest.mark.parametrize("first_day", [0, 2, 4])
@pytest.mark.parametrize("shape", ["wave", "office"])
def test_a_second_quiet_weekend_is_normal_and_a_quiet_wednesday_is_not(shape, first_day):
    def value(local):
        return SHAPES[shape](local) * (0.4 if local.weekday() >= 5 or local.day == 21 else 1)

    found = deviating(range(MONDAY + first_day * DAY, MONDAY + 17 * DAY, HOUR), value)
    assert {moment(time).day for time in found if time > MONDAY + 11 * DAY} == {21}


@pytest.mark.parametrize("schedule", SCHEDULES)
def test_a_scheduled_peak_is_normal_on_its_day_alone_and_is_missed_if_absent(schedule):
    stray, skipped = micros("2026-05-13"), range(micros("2026-06-20"), micros("2026-07-10"), DAY)

    def value(day):
        peak = micros(day) == stray or (SCHEDULES[schedule](day) and micros(day) not in skipped)
        return (400 if day.weekday() >= 5 else 1000) * (5 if peak else 1)

    found = deviating(range(micros("2025-06-05"), micros("2026-10-10"), DAY), value)
    missed = [time for time in skipped if SCHEDULES[schedule](moment(time))]
    assert [time for time in found if time > micros("2026-01-10")] == [stray, *missed]


@pytest.mark.parametrize("zone", ["America/New_York", "Australia/Sydney"])
def test_a_month_end_evening_is_local_and_a_far_higher_one_deviates(zone):
    def value(local):
        return 1000 * (1 if local.hour < 18 or not is_last(local) else 20 if local.month == 5 else 5)

    found = deviating(range(MONDAY, micros("2026-06-03"), HOUR), value, zone)
    assert {local_time(time, zone).month for time in found} == {1, 2, 5}


@pytest.mark.parametrize("batches", [1, 6])
@pytest.mark.parametrize("schedule", SCHEDULES)
def test_a_scheduled_load_is_due_within_two_days_of_its_day(schedule, batches):
    days = [day for day in range(micros("2025-01-10"), micros("2027-01-01"), DAY) if SCHEDULES[schedule](moment(day))]
    arrivals = Arrivals()
    for number, day in enumerate(days):
        start = day + number * 5 % 17 * HOUR
        if number >= 6:
            new_year = moment(day).timetuple().tm_yday == 1
            assert start < arrivals.due() < day + (2 + new_year) * DAY
        for batch in range(batches):
            arrivals.learn(start + batch * 10 * MINUTE)


def test_fortnightly_loads_are_not_taken_for_a_calendar():
    times = [MONDAY + load * 2 * WEEK + batch * MINUTE for load in range(30) for batch in range(6)]
    assert [time for time in overdue(times) if time > MONDAY + 4 * WEEK] == []


def test_long_outages_do_not_excuse_the_next():
    arrivals = Arrivals()
    for hour in range(100 * 24):
        if hour % 725 < 575:
            arrivals.learn(MONDAY + hour * HOUR)
    assert arrivals.due() < arrivals.last + 3 * HOUR


def test_a_missed_monthly_load_is_put_in_words(local, clock):
    loads = [f"2025-{month:02}-01T02:{minute}0" for month in range(5, 13) for minute in range(4)]
    local.watch.observe("table:ledger", "rows", [(time, 5000 + index % 7) for index, time in enumerate(loads)])
    assert local.watch.deviations(at="2025-12-31") == []
    assert local.watch.deviations(at="2026-01-03")[0].summary == "no rows for 33 days, where the usual gap is 31 days"


@pytest.mark.parametrize("gap", [5 * MINUTE, HOUR, DAY])
@pytest.mark.parametrize("slope", [0.3, -0.3])
def test_a_steady_climb_deviates_until_it_is_undone(gap, slope):
    values = [value + slope * max(index - 300, 0) for index, value in enumerate(noise(500))] + noise(150, 1)
    found = flagged(values, gap)
    assert set(range(380, 500)) <= set(found) <= set(range(300, 500))


def test_a_climb_that_levels_off_becomes_normal():
    values = [value + 0.3 * min(max(index - 300, 0), 100) for index, value in enumerate(noise(700))]
    assert 400 < max(flagged(values, HOUR)) < 550


@pytest.mark.parametrize("growth", [lambda n: n / 100, lambda n: 5 * n, lambda n: 100 * 1.004**n])
def test_what_has_always_grown_does_not_climb(growth):
    values = [growth(index) + value for index, value in enumerate(noise(1000, mean=0))]
    assert "climb" not in {judgement.test for judgement in judge(values, HOUR)}


def test_a_random_walk_does_not_climb():
    walks = [accumulate(noise(1000, seed, mean=0), initial=1000) for seed in range(12)]
    assert "climb" not in {judgement.test for walk in walks for judgement in judge(walk, HOUR)}


@pytest.mark.parametrize("hour", [0, 10, 20])
def test_office_hours_that_start_on_a_saturday_are_normal_in_their_second_week(hour):
    start = MONDAY + 5 * DAY + hour * HOUR
    assert max(deviating(range(start, start + 3 * WEEK, HOUR), SHAPES["office"])) < start + WEEK


@pytest.mark.parametrize("gap", [5 * MINUTE, 15 * MINUTE])
@pytest.mark.parametrize("hour", [42, 112, 140])
def test_a_counter_that_starts_in_a_quiet_spell_does_not_climb_after_its_first_week(gap, hour):
    chance, detector, total, start = random.Random(hour), Detector(), 0.0, MONDAY + hour * HOUR
    for time in range(start, start + 3 * WEEK, gap):
        busy = 9 <= moment(time).hour < 17 and moment(time).weekday() < 5
        total += chance.gauss(100, 20) if busy else 2 * chance.random()
        assert detector.step(time, total).test != "climb" or time < start + WEEK


def test_a_new_series_that_is_cleared_and_fills_again_climbs_twice():
    fill = [value + 0.3 * max(index - 300, 0) for index, value in enumerate(noise(450))]
    found = flagged(fill + noise(2000, 1) + fill, MINUTE)
    assert {449, 2899} <= set(found)


def test_a_climb_is_put_in_words_and_resumes_from_the_cache(local, clock):
    values = [40 + index * 37 % 11 / 10 + max(0, index - 300) * 0.29 for index in range(500)]
    points = [(clock.now - timedelta(hours=499 - index), value) for index, value in enumerate(values)]
    parts = [one for part in (points[:450], points[450:]) for one in local.watch.observe("host:a", "disk", part)]
    assert parts == list(local.watch.observe("host:b", "disk", points))
    assert (
        local.watch.deviations("host:a")[0].summary == "disk has climbed steadily to 98.2, where about 40.5 is normal"
    )


def test_a_clock_that_ran_ahead_makes_nothing_late_and_hides_nothing(local, clock):
    for name in ("table:a", "table:b"):
        local.watch.observe(name, "rows", hourly(clock.now, 40))
    local.watch.observe("table:a", "rows", [(clock.advance(days=3650), 100)])
    clock.advance(days=-3650, hours=1)
    assert (summaries(local), local.whoami().now) == ([], clock.now)
    local.watch.observe("table:a", "rows", [(clock.now, 150)])
    assert summaries(local) == [("table:a", "spike")]
    clock.advance(hours=2)
    assert sorted(summaries(local)) == [("table:a", "spike"), ("table:b", "silence")]
