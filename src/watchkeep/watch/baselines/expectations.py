"""What people say is expected. A deviation that one covers is still recorded, but alerts nobody."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from typing import Annotated, Literal, Self, get_args
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, FiniteFloat, PlainSerializer, PlainValidator, model_validator

from watchkeep.core.errors import InvalidInput
from watchkeep.core.inputs import listed
from watchkeep.core.results import Model
from watchkeep.core.time import moment
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.watch.baselines.queries import live_records
from watchkeep.watch.baselines.records import ExpectationRecord

Weekday = Literal["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
_WEEKDAYS: tuple[Weekday, ...] = get_args(Weekday)
_HOURS = re.compile(r"\s*(\d\d?)(?::(\d\d))?\s*-\s*(\d\d?)(?::(\d\d))?\s*")
_DAY_WORDS = {day: (day,) for day in _WEEKDAYS} | {"weekday": _WEEKDAYS[:5], "weekend": _WEEKDAYS[5:]}
_DAY = f"(?:{'|'.join(_DAY_WORDS)})"
_LATE_ON = re.compile(
    r"(?:.*\b(?:is|are|runs?|arrives?|comes?|lands?) )?(?:(?:always|usually|often) )?(?:late|delayed) (?:on|at|every) "
    rf"({_DAY}s?(?:(?:,| and|, and) {_DAY}s?)*)\.?"
)
_QUALIFIED = re.compile(r"\b(?:no|not|never|rarely|seldom|if|unless|when)\b|n['’]t\b")


def _check_days(days: object) -> tuple[Weekday, ...]:
    found = set()
    for text in ",".join(map(str, listed(days) if isinstance(days, str | list | tuple) else [days])).split(","):
        word = text.strip().lower()
        matches = [day for day in _WEEKDAYS if len(word) >= 2 and f"{day}s".startswith(word)]
        if word and not matches:
            raise ValueError(f"{text!r:.80} is not a day of the week; write it as mon or monday")
        found.update(matches)
    return tuple(day for day in _WEEKDAYS if day in found)


def _check_hours(hours: str) -> str:
    if match := _HOURS.fullmatch(hours):
        start, end = ((int(match[group]), int(match[group + 1] or 0)) for group in (1, 3))
        if start < (24, 0) and end <= (24, 0) and max(start[1], end[1]) < 60:
            return f"{start[0]:02}:{start[1]:02}-{end[0] % 24:02}:{end[1]:02}"
    raise ValueError(f"{hours!r:.80} is not a part of the day; write it as 02:00-04:30")


def _check_zone(zone: str) -> str:
    try:
        return ZoneInfo(zone).key
    except (KeyError, ValueError, OSError):
        raise ValueError(f"{zone!r:.80} is not a time zone; write it as Europe/Paris or UTC") from None


Days = Annotated[
    Sequence[str], PlainValidator(_check_days, json_schema_input_type=str | list[str]), PlainSerializer(list, list[str])
]
Hours = Annotated[str, AfterValidator(_check_hours)]
Zone = Annotated[str, AfterValidator(_check_zone)]


class Rule(Model):
    """Which deviations are expected, and when. Each field that is given narrows it."""

    metric: str | None = None
    """A metric, or the name of a check."""
    late: bool = False
    """Only lateness: silence, and failed freshness checks."""
    low: FiniteFloat | None = None
    high: FiniteFloat | None = None
    days: Days = ()
    hours: Hours | None = None
    """Hours that run past midnight belong to the day on which they start."""
    zone: Zone = "UTC"
    valid_from: datetime | None = None
    valid_to: datetime | None = None

    @model_validator(mode="after")
    def _can_apply(self) -> Self:
        if self.ranged and (self.late or self.metric is None):
            raise ValueError("a range is for the values of one metric: give metric, and leave out late")
        if self.low is not None and self.high is not None and self.low > self.high:
            raise ValueError("low is above high")
        if self.valid_from and self.valid_to and self.valid_to <= self.valid_from:
            raise ValueError("valid_to must be after valid_from")
        return self

    @property
    def ranged(self) -> bool:
        return self.low is not None or self.high is not None

    def covers(self, metric: str | None, when: datetime, *, late: bool, value: float | None) -> bool:
        if self.metric not in (None, metric) or (self.late and not late):
            return False
        if self.ranged and (value is None or not self._allows(value)):
            return False
        if (self.valid_from and when < self.valid_from) or (self.valid_to and when >= self.valid_to):
            return False
        return self._scheduled(when.astimezone(ZoneInfo(self.zone)))

    def _allows(self, value: float) -> bool:
        return (self.low is None or value >= self.low) and (self.high is None or value <= self.high)

    def _scheduled(self, local: datetime) -> bool:
        if self.hours:
            start, end = map(time.fromisoformat, self.hours.split("-"))
            after_start, before_end = local.time() >= start, local.time() < end
            if not (after_start and before_end if start < end else after_start or before_end):
                return False
            if not after_start:
                local -= timedelta(days=1)
        return not self.days or _WEEKDAYS[local.weekday()] in self.days


@dataclass(frozen=True, slots=True)
class Stated:
    """An expectation. Only one that is confirmed, and not disputed, is `binding`."""

    record: ExpectationRecord
    text: str
    rule: Rule
    binding: bool


def rule_in_words(text: str, zone: str) -> Rule:
    """The rule for an expectation with no options. A guess could hide a fault, so only one phrase is understood."""
    words = " ".join(text.lower().split())
    match = None if _QUALIFIED.search(words) else _LATE_ON.fullmatch(words)
    if match is None:
        raise InvalidInput(
            "say what this covers, with metric, late, low, high, days, hours, valid_from or valid_to. Of words alone,"
            ' only the likes of "late on Mondays" are understood'
        )
    return Rule(late=True, days=[day for word in re.findall(_DAY, match[1]) for day in _DAY_WORDS[word]], zone=zone)


def state_expectation(tx: Writer, entity: int, text: str, rule: Rule) -> Stated:
    """Store an expectation, or return the one that already says the same."""
    for stated in expectations(tx, [entity]):
        if (stated.text, stated.rule) == (tx.mask(text), rule) and (stated.binding or not tx.confirmed):
            return stated
    draft = ExpectationRecord(text=text, rule=rule.model_dump(mode="json", exclude_defaults=True))
    record = tx.append(draft, about=[entity], domains=tx.domains_for([entity]))
    return Stated(record, record.shown(), rule, record.confirmed)


def expectations(view: View, entities: Iterable[int] | None = None) -> list[Stated]:
    """Those that stand for these entities and any linked to them, or for all, oldest first."""
    return [
        Stated(record, record.shown(), Rule(**record.rule), view.status(record) == "confirmed")
        for record in live_records(view, ExpectationRecord, None if entities is None else view.linked(entities))
        if record.rule is not None
    ]


def excuse(
    stated: Iterable[Stated], metric: str | None, when: int, *, late: bool = False, value: float | None = None
) -> Stated | None:
    """The latest of an entity's expectations that covers a deviation, a failed check or an alert at this time."""
    covering = [one for one in stated if one.binding and one.rule.covers(metric, moment(when), late=late, value=value)]
    return covering[-1] if covering else None
