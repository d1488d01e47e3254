"""When clocks change somewhere in the world. A series does not name its zone, so any change may be its own."""

from dataclasses import dataclass
from datetime import timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

from watchkeep.core.time import DAY, EPOCH, MINUTE, micros

# One zone for each moment at which clocks change. Those of the European Union and Britain all change at once.
_ZONES = (
    *("Europe/Berlin", "Europe/Chisinau", "Asia/Jerusalem", "Asia/Beirut", "Asia/Gaza", "Africa/Cairo"),
    *("Africa/Casablanca", "America/St_Johns", "America/Halifax", "America/New_York", "America/Chicago"),
    *("America/Denver", "America/Los_Angeles", "America/Anchorage", "America/Adak", "America/Havana"),
    *("America/Santiago", "Australia/Sydney", "Australia/Adelaide", "Australia/Lord_Howe", "Pacific/Auckland"),
)
_STEP = 30 * MINUTE
_TICK = timedelta(microseconds=1)
_LATEST = micros("9999-01-01")
# Evidence is a log-likelihood ratio. Errors are in standard deviations, and count for no more than the first.
_LARGEST_ERROR = 4.5
_TELLING = 4.0
_ENOUGH_EVIDENCE = 5.0
_RULED_OUT = -20.0
_LARGEST_HINT = 2.0
_COST_OF_A_HINT = 0.4


@dataclass(slots=True)
class Doubt:
    """Clocks have moved by `change` somewhere. Up to `until`, a series may yet prove to follow them.

    `proof` comes from points that clearly tell the two clocks apart, and `hints` from the rest. Hints never count
    against a change, or noise would add up to rule it out before the first telling point.
    """

    change: int
    until: int
    proof: float = 0.0
    hints: float = 0.0

    @property
    def evidence(self) -> float:
        return self.proof + self.hints

    @property
    def proven(self) -> bool:
        return self.evidence > _ENOUGH_EVIDENCE

    def weigh(self, error: float, error_if_changed: float) -> None:
        """Take a point's error on the old clock and on the new."""
        old, new = (min(abs(one), _LARGEST_ERROR) ** 2 / 2 for one in (error, error_if_changed))
        if abs(error - error_if_changed) > _TELLING:
            self.proof = max(self.proof + old - new, _RULED_OUT)
        else:
            self.hints = max(self.hints + min(old - new, _LARGEST_HINT) - _COST_OF_A_HINT, 0.0)


def clock_changes(start: int, end: int) -> list[int]:
    """Each amount by which some zone's clocks moved between two times. Forward is positive."""
    before, after = _offsets(start // DAY * DAY), _offsets(end // DAY * DAY + DAY)
    if before == after:
        return []
    before, after = _offsets(start // _STEP * _STEP), _offsets(end // _STEP * _STEP)
    return sorted({new - old for old, new in zip(before, after, strict=True)} - {0})


@lru_cache(4096)
def _offsets(time: int) -> tuple[int, ...]:
    when = EPOCH + min(max(time, 0), _LATEST) * _TICK
    return tuple((when.astimezone(ZoneInfo(zone)).utcoffset() or timedelta()) // _TICK for zone in _ZONES)
