from datetime import timedelta

import pytest

import watchkeep
from tests.watch.baselines.test_observe import hourly
from watchkeep.core.time import parse_time
from watchkeep.watch.baselines.expectations import Rule


def excuses(memory):
    return [one.expectation for one in memory.watch.deviations()]


def test_late_on_mondays_excuses_silence_until_monday_is_over(mem, clock):
    assert clock.now.strftime("%A") == "Monday"
    mem.watch.observe("source:crm", "rows", hourly(clock.now - timedelta(hours=5), 30))
    stated = mem.watch.expect("source:crm", "Late on Mondays", late=True, days="Mondays")
    assert excuses(mem) == [stated.id]
    clock.advance(hours=12)
    assert excuses(mem) == [None]


def test_lateness_does_not_excuse_a_wrong_value(mem, clock):
    mem.watch.observe("source:crm", "rows", hourly(clock.now, 30, p29=0))
    mem.watch.expect("source:crm", "Late on Mondays", late=True, days=["mon"])
    assert excuses(mem) == [None]


def test_a_known_range_excuses_only_what_stays_inside_it(mem, clock):
    mem.watch.observe("table:a", "rows", hourly(clock.now, 30, p29=150))
    stated = mem.watch.expect("table:a", "Sales push it up", metric="rows", low=90, high=200)
    assert excuses(mem) == [stated.id]
    mem.watch.observe("table:a", "rows", [(clock.advance(hours=1), 80)])
    assert excuses(mem) == [None]


def test_a_deviation_that_outlasts_its_window_is_no_longer_excused(mem, clock):
    mem.watch.observe("db:a", "load", hourly(clock.now, 30, p29=150))
    stated = mem.watch.expect("db:a", "Upgrade", valid_from=clock.now, valid_to=clock.now + timedelta(hours=1))
    assert excuses(mem) == [stated.id]
    mem.watch.observe("db:a", "load", [(clock.advance(hours=1), 150)])
    assert excuses(mem) == [None]


def test_only_a_confirmed_expectation_excuses(mem, clock):
    mem.watch.observe("db:a", "load", hourly(clock.now, 30, p29=150))
    stated = mem.acting_as("bot", role="agent").watch.expect("db:a", "Probably fine", metric="load")
    assert (stated.status, excuses(mem)) == ("observed", [None])
    mem.annotate(stated.id, "confirmed", reason="it is")
    assert excuses(mem) == [stated.id]
    assert mem.watch.expect("db:a", "Probably fine", metric="load").id == stated.id
    mem.annotate(stated.id, "retracted", reason="it was not")
    assert (excuses(mem), mem.watch.expectations()) == ([None], [])


@pytest.mark.parametrize(
    ("when", "covered"),
    [
        ("2026-06-06T20:59Z", False),
        ("2026-06-06T21:00Z", True),
        ("2026-06-06T23:30Z", True),
        ("2026-06-07T00:00Z", False),
        ("2026-06-05T23:30Z", False),
        ("2026-01-03T21:00Z", False),
        ("2026-01-03T22:00Z", True),
    ],
)
def test_hours_are_local_and_belong_to_the_day_on_which_they_start(when, covered):
    rule = Rule(days="sat", hours="23-2", zone="Europe/Paris")
    assert rule.covers("load", parse_time(when), late=False, value=1) is covered


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"days": "someday"}, "not a day of the week"),
        ({"hours": "25:00-26:00"}, "not a part of the day"),
        ({"zone": "Mars/Olympus"}, "not a time zone"),
        ({"low": 1}, "give metric"),
        ({"metric": "rows", "low": 2, "high": 1}, "low is above high"),
        ({"valid_from": "2026-02-01", "valid_to": "2026-01-01"}, "must be after"),
    ],
)
def test_an_expectation_that_cannot_apply_is_refused(local, options, message):
    with pytest.raises(watchkeep.InvalidInput, match=message):
        local.watch.expect("db:a", "Why", **options)


@pytest.mark.parametrize(
    ("text", "days"),
    [
        ("late on Mondays", ["monday"]),
        ("The supplier's file is usually late on Fridays and Mondays.", ["monday", "friday"]),
        ("Delayed at weekends", ["saturday", "sunday"]),
    ],
)
def test_lateness_on_some_days_is_understood_from_the_words(local, text, days):
    stated = local.watch.expect("source:crm", text)
    assert (stated.late, list(stated.days)) == (True, days)


@pytest.mark.parametrize(
    "text", ["Probably fine", "It never arrives late on Mondays", "An hour late on Mondays", "Late on Mondays in May"]
)
def test_other_words_alone_are_refused_and_excuse_nothing(local, text):
    with pytest.raises(watchkeep.InvalidInput, match="say what this covers"):
        local.watch.expect("source:crm", text, zone="Europe/Paris")
    assert local.watch.expectations() == []
