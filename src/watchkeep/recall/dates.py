"""The period that a query names, and the years that a text speaks of."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from watchkeep.core.time import DAY, micros, moment

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_UNIT_DAYS = {"day": 1, "week": 7, "month": 30, "year": 365}
_COUNTS = {"a": 1, "one": 1, "two": 2, "three": 3, "four": 4, "five": 5, "six": 6, "ten": 10}

_MONTH = (
    r"(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_ANY_YEAR = r"(?:1\d|20)\d\d"
_YEAR = rf"(?P<year>{_ANY_YEAR})"
_COUNT = rf"(?P<count>\d{{1,3}}|{'|'.join(_COUNTS)})"
_UNIT = r"(?P<unit>day|week|month|year)s?"


def _patterns(*sources: str) -> list[str]:
    """Left for `re` to compile on first use, as most queries name no date."""
    return [rf"(?<![\w./-]){source}(?![\w/]|[.-]\d)" for source in sources]


# The most exact form first: what one has matched is taken out before the next is tried.
_CALENDAR = _patterns(
    rf"(?!1[0-8]){_YEAR}-(?P<month>0\d|1[0-2])(?:-(?P<day>\d\d)(?:t[\d:.+z-]+)?)?",  # 1234-05 is an id
    rf"{_DAY} (?:of )?{_MONTH}(?:, ?| ){_YEAR}",
    rf"{_MONTH} {_DAY}(?:, ?| ){_YEAR}",
    rf"{_MONTH},? (?:of )?{_YEAR}",
    rf"{_MONTH} {_DAY}",
    rf"(?:(?<=on )|(?!\d+ may [a-z])){_DAY} (?:of )?{_MONTH}",  # "node 2 may fail" has no date
    rf"(?:in|during|since|of|last|early|late) {_MONTH}(?! (?:be|have|not)\b)",
)
(_AGO, _LAST, _NAMED_DAY) = _patterns(
    rf"{_COUNT} {_UNIT} ago",
    rf"(?P<which>last|past|this) (?:{_COUNT} )?{_UNIT}",
    rf"(?:(?P<near>today|yesterday|last night)|(?:last|on) (?P<weekday>{'|'.join(_WEEKDAYS)}))",
)
_MAY_NAME_A_DATE = re.compile(rf"\d|day|week|month|year|night|\b(?:{'|'.join(_MONTHS)})")
_MAY_NAME_A_MONTH = re.compile(rf"\d-\d|\b(?:{'|'.join(_MONTHS)})")
_ASKS_WHEN = (
    r"\W*(?:(?:since |until )?when (?:did|do|does|is|are|was|were|will|has|have)|how long"
    r"|(?:[io]n )?(?:what|which) (?:year|month|week|day|date))\b"
)
TIME_WORDS = f"yesterday today tonight tomorrow ago recently last next weekend {' '.join([*_UNIT_DAYS, *_WEEKDAYS])}"
"""The words by which a text says when something happened."""
_DATE_WORD = rf"[\d-]+|{_DAY}|{_MONTH}|{_UNIT}|\w+day|last|past|night|ago|{'|'.join(_COUNTS)}"

# Four digits are a port, a size or an id as often as a year, so only the words around them can make them one.
_MONTH_NAME = _MONTH.replace("?P<month>", "?:")
_DAY_AND_MONTH = rf"(?:\d\d?(?:st|nd|rd|th)? )?{_MONTH_NAME}(?: \d\d?(?:st|nd|rd|th)?)? ?,?"
_NUMBER_OR_RANGE = re.compile(
    rf"(?P<first>{_ANY_YEAR})(?:(?: (?:to|and|or|until|till|through) | ?[-\u2013] ?)(?P<last>{_ANY_YEAR})"
    r"|[-\u2013](?P<short>\d\d)\b)?"
)
_ISO_DATE = re.compile(r"(?<![\w./-])\d{4}-(?:0\d|1[0-2])-[0-3]\d")
_BEFORE_A_YEAR = rf"\b(?:{_DAY_AND_MONTH}|circa|born|died|years?|fy|[qh][1-4]|spring|summer|autumn|winter)[ -]$|\bfy$"
_BEFORE_A_TIME = (
    r"\b(?:in|since|during|until|till|throughout|period|early|mid|late|fall"
    r"|(?:as|start|beginning|middle|end|half|quarter|summer|all) of)[ -]$"
)
_BEFORE_ANY_NUMBER = r"\b(?:from|between|through|before|after|around|for|the) $|\( ?$"
_NAMES_A_NUMBER = (
    r"\b(?:port|p?id|code|status|error|build|version|ticket|issue|line|row|limit|size|count|total|timeout|pool)s?\b"
)
# A unit follows, or more of an identifier or of a range: "2048 MB", "1920x1080", "2000 to 4000".
_AFTER_A_QUANTITY = (
    r"[\w/]|[.,:]\d|-\w| ?%| (?:[kmgt]i?b|[mnu]?s|sec|min|px|rpm|usd|eur|gbp|people|per|x|port|error)\b"
    rf"| (?:to|and|or) (?!{_DAY_AND_MONTH})\d"
)
_PLURAL = r" (?!(?:was|has|his|its|this|does|across|plus|unless|whereas)\b)[a-z]{2,}s\b"
_CONTEXT_CHARACTERS = 30
_CENTURY = 100

_Span = tuple[datetime, datetime]


@dataclass(frozen=True, slots=True)
class Period:
    """A half-open window in microseconds, and the calendar years that it touches."""

    start: int
    end: int
    first_year: int
    last_year: int
    names_a_year: bool
    """The query gives the year, unlike "yesterday" or "in March"."""


def period_named(query: str, now: int, newest: int) -> Period | None:
    """The window from the earliest to the latest date in an English query. Days are UTC.

    A date with no year is the last such before `newest`, the time of the newest note.
    """
    text = query.lower()
    if not _MAY_NAME_A_DATE.search(text):
        return None
    today, years = moment(now - now % DAY), years_in(text)
    try:
        spans = _calendar_spans(text, years, moment(newest)) or _relative_spans(text, today)
    except (ValueError, OverflowError):  # "31 February" is words, not a date
        return None
    if not spans:
        return None
    start, end = min(span[0] for span in spans), max(span[1] for span in spans)
    return Period(micros(start), micros(end), start.year, (end - timedelta(days=1)).year, bool(years))


def asks_when(query: str) -> bool:
    return bool(re.match(_ASKS_WHEN, query, re.IGNORECASE))


def is_date_word(word: str) -> bool:
    return bool(re.fullmatch(_DATE_WORD, word.lower()))


def years_in(text: str) -> list[int]:
    """The numbers that a text uses as years."""
    years = []
    for found in _NUMBER_OR_RANGE.finditer(text):
        if _ISO_DATE.match(text, found.start()):
            years.append(int(found["first"]))
            continue
        numbers = [int(number) for number in found.group("first", "last") if number]
        if found["short"]:  # a season or a financial year, as in 2015-16
            if int(found["short"]) != (numbers[0] + 1) % 100:
                continue
            numbers.append(numbers[0] + 1)
        before = text[max(found.start() - _CONTEXT_CHARACTERS, 0) : found.start()]
        if _are_years(numbers, before.lower(), text[found.end() : found.end() + _CONTEXT_CHARACTERS]):
            years += numbers
    return years


def _are_years(numbers: list[int], before: str, after: str) -> bool:
    """Whether a number or a range stands for years. The less the words before it say, the more is asked of it."""
    if re.match(_AFTER_A_QUANTITY, after.lower()):
        return False
    # Sizes and limits tend to be round numbers, or powers of two.
    is_round = all(number % 50 == 0 or number.bit_count() == 1 for number in numbers)
    counts_something = re.match(_PLURAL, after)
    if re.search(_BEFORE_A_YEAR, before):
        return not (is_round and counts_something)
    if counts_something:
        return False
    if re.search(_BEFORE_A_TIME, before):
        return numbers[0] >= 1900 or not is_round
    if is_round or re.search(_NAMES_A_NUMBER, before):
        return False
    if len(numbers) == 2:
        return 0 <= numbers[1] - numbers[0] <= _CENTURY and not re.search(r"[^\s(]$", before)
    return bool(re.search(_BEFORE_ANY_NUMBER, before))


def _calendar_spans(text: str, years: list[int], newest: datetime) -> list[_Span]:
    named: list[dict[str, str]] = []
    for pattern in _CALENDAR if _MAY_NAME_A_MONTH.search(text) else ():
        if found := [match.groupdict() for match in re.finditer(pattern, text)]:
            named += found
            text = re.sub(pattern, " ", text)
    dated = {date.get("year") for date in named}
    named += [{"year": str(year)} for year in years if str(year) not in dated]
    stated = next((int(date["year"]) for date in named if "year" in date), None)
    spans = []
    for date in named:
        year = int(date.get("year") or stated or newest.year)
        if stated is None and _span(year, date)[0] > newest:
            year -= 1
        spans.append(_span(year, date))
    return spans


def _span(year: int, date: dict[str, str]) -> _Span:
    if not (name := date.get("month")):
        return datetime(year, 1, 1, tzinfo=UTC), datetime(year + 1, 1, 1, tzinfo=UTC)
    month = int(name) if name.isdigit() else _MONTHS.index(name[:3]) + 1
    start = datetime(year, month, int(date.get("day") or 1), tzinfo=UTC)
    if date.get("day"):
        return start, start + timedelta(days=1)
    return start, (start + timedelta(days=31)).replace(day=1)


def _relative_spans(text: str, today: datetime) -> list[_Span]:
    """People are loose about "last week" and "a month ago", so these windows are generous."""

    def days_back(most: int, least: int) -> list[_Span]:
        return [(today - timedelta(days=most), today - timedelta(days=least - 1))]

    if match := re.search(_AGO, text):
        days, slack = _days(match), _UNIT_DAYS[match["unit"]] // 2
        return days_back(days + slack, days - slack)
    if match := re.search(_LAST, text):
        previous = match["which"] == "last" and not match["count"]
        return days_back(_days(match) * (2 if previous else 1), int(previous))
    if match := re.search(_NAMED_DAY, text):
        if match["weekday"]:
            days = (today.weekday() - _WEEKDAYS.index(match["weekday"])) % 7 or 7
        else:
            days = int(match["near"] != "today")
        return days_back(days, days)
    return []


def _days(match: re.Match[str]) -> int:
    count = match["count"] or "1"
    return (_COUNTS.get(count) or int(count)) * _UNIT_DAYS[match["unit"]]
