"""What a pass is told about a deviation, beyond what `watch.deviations` shows."""

import random
from datetime import timedelta

import pytest

from tests.watch.baselines.test_observe import hourly
from watchkeep.core.time import micros
from watchkeep.watch.baselines.deviations import current_deviations, ending_of, show_apart


def current(memory, **options):
    with memory._transport.session.read() as view:
        return [(one.kind, one.until is not None, one.historical) for one in current_deviations(view, **options)]


def test_old_history_is_marked_and_what_happens_now_is_not(local, clock):
    local.watch.observe("table:old", "rows", hourly(clock.now - timedelta(days=30), 40, p39=150))
    assert current(local) == [("spike", False, True), ("silence", False, True)]
    local.watch.observe("table:new", "rows", hourly(clock.now, 40, p39=150))
    clock.advance(days=1)
    assert current(local)[2:] == [("spike", False, False), ("silence", False, False)]


def test_a_spike_between_two_passes_is_given_once(local, clock):
    points = hourly(clock.now, 42, p39=150)
    local.watch.observe("table:a", "rows", points[:39])
    before = local.position()
    local.watch.observe("table:a", "rows", points[39:41])
    assert (current(local), current(local, after=before)) == ([], [("spike", True, False)])
    before = local.position()
    local.watch.observe("table:a", "rows", points[41:])
    assert current(local, after=before) == []


def test_a_damaged_cache_changes_no_answer(local, clock):
    local.watch.observe("table:a", "rows", hourly(clock.now, 40, p39=150))
    before = local.watch.deviations()
    with local._transport.session.store.transaction("cache") as transaction:
        transaction.db.query("UPDATE baseline_states SET state = ?", b"junk")
        transaction.db.query("UPDATE baseline_summaries SET summary = ?", b"{}")
    assert [problem[:24] for problem in local.ledger.verify(deep=True).problems] == [
        "table baseline_states: a",
        "table baseline_summaries",
    ]
    assert local.watch.deviations() == before


@pytest.mark.parametrize(
    ("numbers", "shown"),
    [((1234567.8, 0.012345), ("1,234,568", "0.0123")), ((1.00012, 1.0), ("1.0001", "1")), ((0.0, -5.0), ("0", "-5"))],
)
def test_numbers_are_shown_with_enough_digits_to_differ(numbers, shown):
    assert show_apart(*numbers) == shown


@pytest.mark.parametrize("seed", range(3))
def test_the_cache_changes_no_answer_whatever_happens_to_a_series(local, clock, seed, monkeypatch):
    monkeypatch.setattr("watchkeep.watch.baselines.learning.MILESTONE", 16)
    monkeypatch.setattr("watchkeep.watch.baselines.queries.MILESTONE", 16)
    choose, answers = random.Random(seed), []
    blocks = [local.watch.observe(name, "rows", hourly(clock.now, 60)).records[0] for name in ("table:a", "table:b")]
    for _ in range(40):
        clock.advance(hours=choose.choice([0, 1, 1, 4]))
        entity, action = choose.choice(["table:a", "table:b"]), choose.random()
        if action < 0.8:
            time = clock.now - timedelta(hours=choose.choice([-2, 0, 0, 0, 1, 30]))
            blocks += local.watch.observe(entity, "rows", [(time, choose.choice([99, 100, 101, 150]))]).records
        elif action < 0.9:
            local.annotate(
                choose.choice(blocks[2:] or blocks), choose.choice(["retracted", "confirmed"]), reason="a test"
            )
        elif action < 0.97:
            local.watch.tune(entity, "rows", choose.choice([0.5, 2]))
        else:
            local.graph.link("table:a", "table:b")
        answers.append((local.watch.deviations(), local.watch.baselines()))

    def replayed():
        for deviations, _ in answers:
            then = {"at": deviations.at, "known_at": deviations.position}
            yield local.watch.deviations(**then), local.watch.baselines(**then)

    assert list(replayed()) == answers
    for name in ("usable_states", "cached_summary"):
        monkeypatch.setattr(f"watchkeep.watch.baselines.queries.{name}", lambda *_: b"")
    monkeypatch.setattr("watchkeep.watch.baselines.deviations.calm_series", lambda *_: {})
    assert list(replayed()) == answers


def test_while_the_clock_is_years_ahead_only_real_trouble_deviates(local, clock):
    real = clock.now
    for name in ("table:a", "table:b"):
        local.watch.observe(name, "rows", hourly(real, 40))
    clock.advance(days=3650)
    assert current(local) == []
    local.watch.observe("table:a", "rows", [(real + timedelta(hours=1), 150)])
    assert current(local) == [("spike", False, False)]
    clock.advance(hours=3)
    assert current(local)[-1] == ("silence", False, False)


def _noisy(hour):
    return random.Random(hour).random()


@pytest.mark.parametrize(
    ("later", "recovers"),
    [
        (lambda hour: 0, False),
        (lambda hour: 80 + _noisy(hour), False),
        (lambda hour: min(100, 40 + hour / 2 + _noisy(hour)), False),
        (lambda hour: 40 + 40 * (hour < 10) + _noisy(hour), True),
        (lambda hour: 40 + 40 * 0.7**hour + _noisy(hour), True),
    ],
)
def test_a_level_that_is_merely_learnt_is_no_recovery(local, clock, later, recovers):
    values = [40 + _noisy(hour) for hour in range(400)] + [later(hour) for hour in range(250)]
    points = [(clock.now - timedelta(hours=649 - hour), value) for hour, value in enumerate(values)]
    local.watch.observe("host:a", "disk", points)
    first = local.watch.deviations(since=points[400][0])[0]
    with local._transport.session.read() as view:
        ended, why = ending_of(view, view.names.number("entity", "host:a"), "disk", micros(first.since))
    assert (ended >= micros(first.until), why is None) == (True, recovers)
