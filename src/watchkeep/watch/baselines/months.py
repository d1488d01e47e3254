"""The days of the month on which schedules fall. Months are counted from January 1970, and days begin in UTC."""

from functools import lru_cache

import numpy as np

from watchkeep.core.time import DAY, HOUR

MONTH = 146_097 * DAY // 4800
"""The mean length of one."""
PERIODS = (1, 3)
"""In months: a schedule is monthly or quarterly."""


@lru_cache(256)
def scheduled_days(month: int) -> tuple[int, ...]:
    """The start of the day that each schedule picks in this month. A schedule has the same index in every month."""
    first, following = (np.datetime64(number, "M").astype("datetime64[D]") for number in (month, month + 1))
    last = following - 1
    dates = np.minimum(first + np.arange(31), last)
    new_year = first.astype("datetime64[Y]").astype("datetime64[D]")
    days = [
        # A fixed date, of which the 31st stands for the last day; and the same moved off a weekend, either way.
        dates,
        np.busday_offset(dates, 0, "forward"),
        np.busday_offset(dates, 0, "backward"),
        # The days and the business days just before the last, and the first five business days.
        last - np.arange(1, 3),
        np.busday_offset(last, [-1, -2], "backward"),
        np.busday_offset(first, np.arange(5), "forward"),
        np.busday_offset(first, np.arange(5), "forward", holidays=[new_year]),
    ]
    return tuple(day * DAY for day in np.concatenate(days).astype(int).tolist())


def within_day(offset: float) -> bool:
    """Whether this long after a day begins in UTC, it is that day in some zone."""
    return -14 * HOUR <= offset < DAY + 12 * HOUR


def counterparts(time: int, count: int) -> list[tuple[int, ...]]:
    """For each schedule that `time` may be on: the same moment of the next occasion, then of `count` earlier ones."""
    return sorted(
        {
            tuple(scheduled_days(month - back * period)[schedule] + time - day for back in (-1, *range(1, count + 1)))
            for month in range(time // MONTH - 1, time // MONTH + 2)
            for schedule, day in enumerate(scheduled_days(month))
            if within_day(time - day)
            for period in PERIODS
        }
    )
