import math
import random
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pytest

import watchkeep
from watchkeep.watch.baselines.detector import Detector

HOUR = timedelta(hours=1)


def hourly(end, count, seed=0, **changes):
    """Noise around 100 up to `end`. `p7=150` sets the eighth point."""
    noise = random.Random(seed)
    points = [(end - (count - 1 - index) * HOUR, noise.gauss(100, 1)) for index in range(count)]
    return [(time, changes.get(f"p{index}", value)) for index, (time, value) in enumerate(points)]


def summaries(memory, **options):
    return [(one.entity, one.kind) for one in memory.watch.deviations(**options)]


def test_a_reading_for_each_point(mem, clock):
    points = hourly(clock.now, 41, p40=150)
    readings = mem.watch.observe("table:orders", "rows", points)
    assert [(one.time, one.value) for one in readings] == points
    assert [one.deviates for one in readings] == [False] * 40 + [True]
    assert [one.learning for one in readings] == [True] * 20 + [False] * 21
    assert 90 < readings[-1].low < readings[-1].expected < readings[-1].high < 110
    assert mem.watch.readings("table:orders", "rows") == list(readings)
    (deviation,) = mem.watch.deviations()
    assert (deviation.kind, deviation.since) == ("spike", clock.now)
    assert deviation.summary == "rows spiked to 150, where about 99.9 is normal"


def test_readings_do_not_depend_on_calls_or_on_reopening(target, clock):
    points = [(time, value + 20 * math.sin(time.hour / 3.82)) for time, value in hourly(clock.now, 1300, p900=170)]
    split = []
    for start, end in [(0, 1), (1, 11), (11, 12), (12, 500), (500, 901), (901, 1024), (1024, 1300)]:
        with watchkeep.open(target, embedder=None, clock=clock) as memory:
            split += memory.watch.observe("table:a", "rows", points[start:end])
    with watchkeep.open(target, embedder=None, clock=clock) as memory:
        assert memory.watch.observe("table:b", "rows", points) == split


def test_late_corrected_and_shuffled_points_end_as_if_they_had_come_in_order(mem, clock):
    points = hourly(clock.now, 1100, p1099=140)
    expected = mem.watch.observe("table:a", "rows", points)
    mem.watch.observe("table:b", "rows", random.Random(0).sample(points[50:1090], 1040))
    mem.watch.observe("table:b", "rows", [(points[1095][0], 5), points[1099]])
    mem.watch.observe("table:b", "rows", points[:50])
    assert mem.watch.observe("table:b", "rows", points[1090:1099]) == expected[1090:1099]
    first, second = mem.watch.baselines()
    assert (first.points, first.latest, first.due) == (second.points, second.latest, second.due)


def test_a_repeat_writes_nothing_and_reads_the_same(local, clock):
    points = hourly(clock.now, 60, p50=150)
    first, position = local.watch.observe("table:a", "rows", points), local.position()
    again = local.watch.observe("table:a", "rows", points[45:])
    assert (list(again), again.recorded, local.position()) == (first[45:], 0, position)


def test_two_values_for_one_time_are_each_judged_and_the_last_is_kept(mem, clock):
    readings = mem.watch.observe("table:a", "rows", [*hourly(clock.now, 40, p39=150), (clock.now, 100)])
    assert [one.deviates for one in readings[-2:]] == [True, False]
    assert mem.watch.readings("table:a", "rows", since=clock.now) == [readings[-1]]


def test_points_come_in_the_forms_that_people_hold_them(local):
    times = ["2026-03-01T01:00+01:00", datetime(2026, 3, 2, tzinfo=UTC).date()]
    readings = local.watch.observe("table:a", "rows", zip(times, np.array([1, 2]), strict=True))
    assert [(one.time.day, one.time.hour, one.value) for one in readings] == [(1, 0, 1.0), (2, 0, 2.0)]
    assert local.watch.observe("table:a", "rows", {"2026-03-03": np.float32(3)})[0].value == 3
    assert local.watch.observe("table:a", "rows", []) == []


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (("2026-03-02", math.nan), "point 2: a value must be finite"),
        (("2026-03-02", 10**400), "point 2: a value must be finite"),
        (("2026-03-02", "12"), "point 2: '12' is not a number"),
        (("2026-03-02", None), "point 2: None is not a number"),
        (("yesterday", 1), "point 2: 'yesterday' is not a time"),
        (7, "point 2 is not a pair"),
    ],
)
def test_a_bad_point_is_named_and_nothing_is_written(local, bad, message):
    position = local.position()
    with pytest.raises(watchkeep.InvalidInput, match=message):
        local.watch.observe("table:a", "rows", [("2026-03-01", 1), bad])
    assert local.position() == position


def test_silence_begins_when_a_point_is_overdue_and_ends_with_the_next(mem, clock):
    mem.watch.observe("table:a", "rows", hourly(clock.now, 30))
    clock.advance(hours=2)
    assert summaries(mem) == []
    clock.advance(hours=4)
    assert mem.watch.deviations()[0].summary == "no rows for 6 hours, where the usual gap is 60 minutes"
    mem.watch.observe("table:a", "rows", [(clock.now, 100)])
    assert summaries(mem) == []
    (past,) = mem.watch.deviations(since="2026-01-01")
    assert (past.kind, past.since, past.until) == ("silence", clock.now - 3.5 * HOUR, clock.now)


def test_reads_replay_whatever_is_written_since(mem, clock):
    mem.watch.observe("table:a", "rows", hourly(clock.now, 40, p39=150))
    before, learnt = mem.watch.deviations(), mem.watch.baselines()
    mem.watch.observe("table:a", "rows", [(clock.now, 100), (clock.advance(hours=1), 100)])
    mem.watch.observe("table:a", "bytes", [(clock.now - 9 * HOUR, 1)])
    mem.watch.tune("table:a", "rows", 0.01)
    assert summaries(mem) == []
    assert mem.watch.deviations(at=before.at, known_at=before.position) == before
    assert mem.watch.baselines(at=learnt.at, known_at=learnt.position) == learnt
    assert mem.watch.baselines(at=clock.now - 11 * HOUR)[0].points == 30
    with pytest.raises(watchkeep.NotFound, match=r"no metric 'bytes'; it has rows$"):
        mem.watch.readings("table:a", "bytes", known_at=before.position)


def test_a_point_from_the_future_counts_once_its_time_has_come(mem, clock):
    assert mem.watch.observe("table:a", "rows", hourly(clock.now + HOUR, 40, p39=150))[-1].deviates
    assert summaries(mem) == []
    clock.advance(hours=1)
    assert summaries(mem) == [("table:a", "spike")]


def test_hidden_series_are_not_there(mem, clock):
    mem.graph.put("table:pay", domain="finance")
    mem.watch.observe("table:pay", "rows", hourly(clock.now, 40, p39=150))
    mem.watch.expect("table:pay", "Bonus month", valid_from="2030-01-01")
    outsider = mem.acting_as("bot", role="agent", domains=["shop"])
    assert summaries(outsider) == outsider.watch.baselines() == []
    assert outsider.watch.expectations() == []
    with pytest.raises(watchkeep.NotFound):
        outsider.watch.readings("table:pay", "rows")
    with pytest.raises(watchkeep.Forbidden):
        outsider.watch.observe("table:pay", "rows", [(clock.now, 1)])


def test_a_sender_with_no_right_to_read_gets_no_readings(mem, clock):
    readings = mem.acting_as("cron", role="ingest").watch.observe("table:a", "rows", hourly(clock.now, 30))
    assert (list(readings), readings.recorded, mem.watch.baselines()[0].points) == ([], 30, 30)


def test_a_baseline_follows_a_rename(mem, clock):
    points = hourly(clock.now, 60, p59=150)
    mem.watch.observe("table:old", "rows", points[:50])
    mem.watch.observe("table:new", "rows", points[50:])
    assert summaries(mem) == [("table:old", "silence")]
    mem.graph.link("table:old", "table:new")
    assert summaries(mem) == [("table:new", "spike")]


def test_retracted_samples_no_longer_count(mem, clock):
    points = hourly(clock.now, 40, p39=150)
    mem.watch.observe("table:a", "rows", points[:39])
    (block,) = mem.watch.observe("table:a", "rows", points[39:]).records
    assert summaries(mem) == [("table:a", "spike")]
    mem.annotate(block, "retracted", reason="a broken exporter")
    assert (summaries(mem), mem.watch.baselines()[0].points) == ([], 39)


def test_erasure_takes_the_baseline_with_it(new_target, clock):
    target = new_target("sqlite")
    with watchkeep.open(target, embedder=None, clock=clock) as memory:
        memory.watch.observe("person:x", "heart_rate", hourly(clock.now, 40, p39=150))
        memory.watch.tune("person:x", "heart_rate", 2)
        memory.watch.expect("person:x", "Runs", metric="heart_rate")
        memory.watch.check("person:x", "heart_rate", "fail")
        memory.watch.change("person:x", "config", key="heart_rate")
        memory.erase("person:x", reason="asked to")
        assert memory.watch.baselines() == summaries(memory) == []
        assert memory.ledger.verify(deep=True).problems == []
    assert not any(b"heart_rate" in path.read_bytes() for path in Path(target).parent.glob("test.db*"))


def test_sensitivity_can_be_tried_set_and_undone(mem, clock):
    mem.watch.observe("table:a", "rows", hourly(clock.now, 300, p299=104))
    assert summaries(mem) == []
    assert mem.watch.deviations(sensitivity=1.4)[-1].since == clock.now
    tuned = mem.watch.tune("table:a", "rows", 1.4)
    assert summaries(mem) == [("table:a", "spike")]
    mem.annotate(tuned.id, "retracted", reason="too eager")
    assert (summaries(mem), mem.watch.baselines()[0].sensitivity) == ([], 1)


def test_only_changed_points_reach_the_detector(local, clock, monkeypatch):
    for name in "abc":
        local.watch.observe(f"table:{name}", "rows", hourly(clock.now, 1100))
    stepped, step = [], Detector.step
    monkeypatch.setattr(Detector, "step", lambda self, *point: stepped.append(point) or step(self, *point))
    local.watch.observe("table:b", "rows", [(clock.advance(hours=1), 150)])
    assert (summaries(local), len(stepped)) == ([("table:b", "spike")], 1)
    local.watch.observe("table:a", "rows", [(clock.now - 5.5 * HOUR, 100)])
    assert len(stepped) == 1 + 1101 - 1024


def test_a_failed_batch_teaches_nothing(local, clock):
    local.watch.observe("table:a", "rows", hourly(clock.now - HOUR, 40))
    with pytest.raises(KeyError), local.batch():
        assert local.watch.observe("table:a", "rows", [(clock.now, 150)])[0].deviates
        raise KeyError
    local.watch.observe("table:b", "rows", [(clock.now, 1)])
    assert (summaries(local), local.watch.baselines("table:a")[0].points) == ([], 40)


def test_readings_are_whole_across_the_first_blocks(mem, clock, monkeypatch):
    monkeypatch.setattr("watchkeep.feeds.samples._FIRST_BLOCKS", 2)
    points = hourly(clock.now, 30)
    for part in (points[::2], points[1:9:2], points[9::2], [(points[0][0], 7), (points[20][0], 8)]):
        mem.watch.observe("table:a", "rows", part)
    corrected = dict(points) | {points[0][0]: 7, points[20][0]: 8}
    assert [(one.time, one.value) for one in mem.watch.readings("table:a", "rows")] == list(corrected.items())
