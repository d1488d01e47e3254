from datetime import UTC, datetime, timedelta

import pytest

from watchkeep.console.drawing import series_chart
from watchkeep.watch.baselines.api import Reading


def readings(values, spike=None):
    start, judged = datetime(2026, 1, 1, tzinfo=UTC), {"score": 0, "learning": False, "low": None, "high": None}
    return [
        Reading(time=start + timedelta(hours=index), value=value, expected=0, deviates=index == spike, **judged)
        for index, value in enumerate(values)
    ]


@pytest.mark.parametrize("values", [[0], [5, 5, 5], [-3, 2], [1e-320, 0], [-1.7e308, 1.7e308], [1e9, 1e9 + 1]])
def test_any_series_stays_within_the_plot_under_distinct_labels(values):
    chart = series_chart("rows", readings(values))
    assert all(0 <= mark.x <= 100 and 0 <= mark.y <= 100 for mark in chart.marks)
    assert len({tick.label for tick in chart.up}) == len(chart.up)


def test_the_days_stand_at_their_midnights():
    chart = series_chart("rows", readings([1] * 121))
    assert chart.across == [(0, "01 Jan"), (40, "03 Jan"), (80, "05 Jan")]


def test_a_long_series_is_thinned_and_keeps_its_spike():
    chart = series_chart("rows", readings([90 if index == 1234 else 1 for index in range(5000)], spike=1234))
    assert len(chart.marks) <= 400
    assert [mark.label for mark in chart.marks if mark.style == "bad"] == ["90 at 2026-02-21 10:00"]
