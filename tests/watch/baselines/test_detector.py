import math
import random

import pytest

from watchkeep.core.time import DAY, HOUR, MINUTE, WEEK, micros
from watchkeep.watch.baselines.arrivals import Arrivals
from watchkeep.watch.baselines.detector import LEARNING_POINTS, Detector

MONDAY = micros("2026-01-05")
GAPS = pytest.mark.parametrize("gap", [MINUTE, HOUR, DAY], ids=["minutes", "hours", "days"])


def noise(count, seed=0, mean=100.0, sigma=1.0):
    source = random.Random(seed)
    return [source.gauss(mean, sigma) for _ in range(count)]


def judge(values, gap, detector=None):
    detector = detector or Detector()
    return [detector.step(MONDAY + index * gap, value) for index, value in enumerate(values)]


def flagged(values, gap, detector=None):
    return [index for index, judgement in enumerate(judge(values, gap, detector)) if judgement.size >= 1]


@GAPS
@pytest.mark.parametrize("height", [15, -15, 1e9])
def test_a_spike_after_thirty_quiet_points_deviates_alone(gap, height):
    for seed in range(10):
        values = noise(60, seed)
        values[30] += height
        assert flagged(values, gap) == [30]


@GAPS
def test_noise_does_not_deviate(gap):
    assert [index for seed in range(10) for index in flagged(noise(500, seed), gap)] == []


def test_nothing_deviates_while_learning():
    values = noise(LEARNING_POINTS)
    values[15] = 1e6
    assert {(judgement.score, judgement.low) for judgement in judge(values, HOUR)} == {(0, None)}


@GAPS
def test_an_incident_is_flagged_throughout_each_time_it_recurs(gap):
    values, incidents = noise(700), [index for start in (200, 310, 430, 555) for index in range(start, start + 6)]
    for index in incidents:
        values[index] += 15
    assert flagged(values, gap) == incidents


def test_a_deviation_scores_highest_when_it_is_new():
    values = noise(500)
    for index in (200, 201, 400):
        values[index] = 150
    scores = [judgement.score for judgement in judge(values, HOUR)]
    assert 1 >= scores[200] > scores[400] > scores[201] >= 0.5 > max(scores[:200])


@pytest.mark.parametrize(("gap", "hold"), [(MINUTE, 96), (HOUR, 24), (DAY, 7)])
def test_a_lasting_shift_becomes_normal_and_is_watched_in_turn(gap, hold):
    values = noise(300) + noise(400, 1, mean=150)
    values[650] += 15
    assert flagged(values, gap) == [*range(300, 300 + hold), 650]


@pytest.mark.parametrize("swing", [0, 40])
def test_recovery_from_a_long_incident_is_no_deviation_and_its_repeat_is(swing):
    values = [value + swing * (96 <= index % 288 < 192) for index, value in enumerate(noise(3200))]
    for index in [*range(2000, 2150), *range(3000, 3010)]:
        values[index] += 50
    found = [index for index in flagged(values, 5 * MINUTE) if index >= 2000]
    assert found[:90] == list(range(2000, 2090))
    assert [index for index in found if index > 2110] == list(range(3000, 3010))


def test_noise_around_a_new_level_is_still_noise():
    found = flagged(noise(3000) + noise(600, 1, mean=130), 5 * MINUTE)
    assert len([index for index in found if index > 3100]) <= 1


def test_a_shift_too_small_for_any_one_point_is_found():
    judgements = judge(noise(600) + noise(60, 1, mean=103), MINUTE)
    assert "drift" in {judgement.test for judgement in judgements[600:] if judgement.size >= 1}


def test_a_flat_line_deviates_only_in_a_series_that_moves():
    assert flagged(noise(200) + [100.0] * 20 + noise(20, 1), HOUR) == list(range(208, 220))
    assert flagged([5.0] * 300, HOUR) == []
    assert flagged([1.0] * 50 + [0.0, 1.0], HOUR) == [50]


@pytest.mark.parametrize("gap", [HOUR, DAY])
def test_growth_is_normal_and_a_loss_is_not(gap):
    values = [1e6 + 1000 * index + error for index, error in enumerate(noise(90, sigma=20))]
    values[80] -= 3000
    assert flagged(values, gap) == [80]


@pytest.mark.parametrize("gap", [HOUR, DAY])
def test_a_weekend_value_deviates_on_a_wednesday_and_not_at_the_weekend(gap):
    def usual(time):
        return (1000 + 300 * math.sin(2 * math.pi * time / DAY)) * (0.4 if time % WEEK >= 5 * DAY else 1) + time / DAY

    values = [usual(index * gap) + error for index, error in enumerate(noise(7 * WEEK // gap, mean=0, sigma=15))]
    wednesday = (5 * WEEK + 2 * DAY) // gap
    values[wednesday] *= 0.4
    detector = Detector()
    assert [index for index in flagged(values, gap, detector) if index * gap >= 2 * WEEK] == [wednesday]
    assert detector.forecast.shape == "weekly rhythm"


def test_a_nightly_job_that_does_not_run_deviates():
    values = [value + 50 * (index % 24 == 3) for index, value in enumerate(noise(24 * 12))]
    missed = 24 * 10 + 3
    values[missed] -= 50
    assert [index for index in flagged(values, HOUR) if index > 24 * 4] == [missed]


def test_sensitivity_moves_the_limit():
    values = noise(300)
    values[200], values[280] = 104.7, 109
    assert flagged(values, HOUR) == [280]
    assert flagged(values, HOUR, Detector(sensitivity=1.3)) == [200, 280]
    assert flagged(values, HOUR, Detector(sensitivity=0.3)) == []


@pytest.mark.parametrize("seed", range(12))
def test_any_values_at_any_times_give_finite_judgements(seed):
    source, detector, time = random.Random(seed), Detector(), -(10**16)
    values = source.sample([0.0, 1.0, -1e150, 1e150, 5e-324, 1e-200, 3.5], 3)
    gaps = source.sample([1, MINUTE, HOUR, DAY, 400 * DAY], 2)
    for _ in range(600):
        time += source.choice(gaps)
        judgement = detector.step(time, source.choices(values, [20, 3, 1])[0])
        assert 0 <= judgement.score <= 1
        assert (judgement.score >= 0.5) == (judgement.size >= 1)
        assert math.isfinite(judgement.expected + (judgement.high or 0) + (judgement.low or 0))


def overdue(times):
    """The times that came after they were due."""
    arrivals, late = Arrivals(), []
    for time in times:
        if (due := arrivals.due()) is not None and time > due:
            late.append(time)
        arrivals.learn(time)
    return late


def test_one_missed_hour_is_not_silence_but_three_are():
    assert overdue([hour * HOUR for hour in [*range(20), *range(21, 40), *range(43, 60)]]) == [43 * HOUR]


def test_weekends_off_are_learnt_and_a_missed_wednesday_is_not_excused_by_them():
    days = [day for day in range(56) if day % 7 < 5 and day != 44]
    assert [time for time in overdue([MONDAY + day * DAY for day in days]) if time > MONDAY + 3 * WEEK] == [
        MONDAY + 45 * DAY
    ]


def test_random_arrivals_are_seldom_silent():
    source, times = random.Random(0), [0]
    for _ in range(2000):
        times.append(times[-1] + round(source.expovariate(1 / HOUR)))
    assert len(overdue(times)) < 20
