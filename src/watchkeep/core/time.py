"""Times are whole microseconds since the epoch inside the product, and aware datetimes at its surface."""

from datetime import UTC, date, datetime, timedelta
from typing import NamedTuple

from watchkeep.core.errors import InvalidInput

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
WEEK = 7 * DAY

_TICK = timedelta(microseconds=1)
_UNITS = (("day", DAY), ("hour", HOUR), ("minute", MINUTE), ("second", SECOND))


def parse_time(when: object) -> datetime:
    """Read a datetime, a date or ISO 8601 text as a time in UTC. One with no zone is UTC."""
    try:
        parsed = datetime.fromisoformat(when.strip().upper()) if isinstance(when, str) else when
        if isinstance(parsed, datetime):
            return parsed.astimezone(UTC) if parsed.tzinfo else parsed.replace(tzinfo=UTC)
        if isinstance(parsed, date):
            return datetime(parsed.year, parsed.month, parsed.day, tzinfo=UTC)
    except (ValueError, OverflowError):
        pass
    raise InvalidInput(f"{when!r:.80} is not a time; write it as 2026-03-01 or 2026-03-01T09:30:00Z")


def micros(when: datetime | date | str) -> int:
    return (parse_time(when) - EPOCH) // _TICK


def micros_or(when: datetime | date | str | None, default: int) -> int:
    return default if when is None else micros(when)


def optional_micros(when: datetime | date | str | None) -> int | None:
    return None if when is None else micros(when)


def moment(time: int) -> datetime:
    try:
        return EPOCH + time * _TICK
    except OverflowError:
        raise InvalidInput("that leads to a time outside the years 1 to 9999") from None


def optional_moment(time: int | None) -> datetime | None:
    return None if time is None else moment(time)


def show_time(when: int | datetime) -> str:
    """A time for people to read: in UTC, to the minute, and only the date at midnight."""
    utc = moment(when) if isinstance(when, int) else when
    return utc.isoformat(" ", "minutes").removesuffix("+00:00").removesuffix(" 00:00")


def show_duration(duration: float) -> str:
    """A length of time in words, in the largest unit that it fills twice: "40 minutes", "3 days"."""
    name, unit = next((pair for pair in _UNITS if abs(duration) >= 2 * pair[1]), _UNITS[-1])
    count = round(abs(duration) / unit)
    return f"{count} {name}{'' if count == 1 else 's'}"


# Telling the time that has passed from the time that a wrong clock put in the log.

SKEW = MINUTE
"""Hosts' clocks differ by this much without either being wrong."""
LONGEST_SILENCE = 360 * DAY
"""A wrong year is the ordinary mistake, so a longer gap between two records may be a wrong clock, not an idle store."""


class Jump(NamedTuple):
    """A stretch of time in which nothing was written, and which may never have passed."""

    start: int
    end: int


def count_back(now: int, duration: int, jumps: list[Jump]) -> int:
    """The time `duration` before `now`, when the jumps count for nothing."""
    time = now - duration
    for jump in reversed(jumps):
        if time < jump.end:
            time -= jump.end - jump.start
    return time
