"""Times and zones as reports write them, and when an incident happened. Places that disagree on the date vote."""

import re
from collections import defaultdict
from collections.abc import Mapping
from datetime import UTC
from typing import NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from watchkeep.connectors.postmortems.remedies import SENTENCE_END, words
from watchkeep.core.errors import InvalidInput
from watchkeep.core.time import DAY, HOUR, MINUTE, micros, moment, show_time
from watchkeep.importers.values import Ambiguous, read_time

# Abbreviations that mean several zones, such as IST and CST, are left out.
_REGIONS = {
    "Europe/Berlin": ("CET", "CEST", "Central European"),
    "Europe/Athens": ("EET", "EEST", "Eastern European"),
    "Europe/Lisbon": ("WET", "WEST"),
    "Europe/London": ("BST", "UK", "London"),
    "America/New_York": ("EST", "EDT", "ET", "Eastern"),
    "America/Chicago": ("CDT", "CT", "Central"),
    "America/Denver": ("MST", "MDT", "MT", "Mountain"),
    "America/Los_Angeles": ("PST", "PDT", "PT", "Pacific"),
    "Asia/Tokyo": ("JST",),
    "Asia/Seoul": ("KST",),
    "Australia/Sydney": ("AEST", "AEDT"),
    "Pacific/Auckland": ("NZST", "NZDT"),
}
_REGION_OF = {name: region for region, names in _REGIONS.items() for name in names}
_ZONE_OFFSET = re.compile(r"(?:UTC|GMT)? ?([-+−])(\d\d?):?(\d\d)?")
ZONE = (
    r"(?-i:(?:UTC|GMT) ?[-+−]\d\d?(?::?\d\d)?|(?:Africa|America|Asia|Atlantic|Australia|Europe|Pacific|US)/[\w/]+"
    r"|(?:UTC|MSK|[ECMP]T|(?!GET|PUT|POST|NOT|OUT|TEST|HOST|LAST|NEXT|INIT|EDIT)[A-Z]{2,3}T)\b"
    r"|(?:Central|Eastern) European|(?:Pacific|Eastern|Central|Mountain)\b)"
)
_STATED = re.compile(
    rf"(?:\btime(?:s|stamps| ?zone)\b[^.\n]{{,40}}?|\b(?:time|timeline|when|date)\b[^.\n|(]{{,15}}\((?:in )?)\b({ZONE})"
    r"|\ball times\b[^.\n]{,20}? (?!UTC)(local|\w+(?= time\b))",
    re.IGNORECASE,
)


def stated_zone(text: str) -> str | None:
    """The zone in a line such as "All times in CEST" or a heading such as "Timeline (PST)"."""
    match = _STATED.search(re.sub(r"(?<=\S)\n(?=\w)", " ", text))
    return match and (match[1] or match[2])


def in_utc(wall_time: int, zone: str) -> int | None:
    """None when the zone is unknown, means several, or is a winter name on a summer's day or the reverse."""
    if zone.upper() in ("UTC", "GMT", "Z"):
        return wall_time
    if offset := _ZONE_OFFSET.fullmatch(zone):
        ahead = int(offset[2]) * HOUR + int(offset[3] or 0) * MINUTE
        return wall_time - ahead if offset[1] == "+" else wall_time + ahead
    if zone not in _REGION_OF and "/" not in zone:
        return None
    try:
        local = moment(wall_time).replace(tzinfo=ZoneInfo(_REGION_OF.get(zone, zone)))
    except (ZoneInfoNotFoundError, ValueError, OSError):
        return None
    seasonal = zone.isupper() and len(zone) > 2
    return None if seasonal and local.tzname() != zone else micros(local.astimezone(UTC))


# Front matter and file names often give the day of publication, so both together count for less than the text.
_WEIGHTS = {"date field": 30, "summary": 12, "timeline": 11, "title": 10, "front matter": 4, "file name": 4}
_LONGEST_DELAY = 90 * DAY
_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]{,6}\.?"
_DAY = r"\d{1,2}(?:st|nd|rd|th)?"
_OFFSET = r"(?:\+|(?<! \d\d:\d\d)(?<! \d:\d\d)-)(?:0\d|1[0-4]):?[034][05]\b(?! ?UTC)"  # 10:00-11:30 is a span.
DATE = re.compile(
    rf"(?<![\w/.])(?P<day>\d{{4}}[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{{4}}"
    rf"|{_MONTH} {_DAY},? \d{{4}}|{_DAY}[ -](?:of )?{_MONTH},?[ -]\d{{4}})(?!\d)"
    r"(?:(?:T|,? (?:at )?)(?P<hour>[01]?\d|2[0-3]):(?P<minute>[0-5]\d)(?::\d\d)?(?:\.\d+)? ?(?P<half>[ap]m?\b)?"
    rf"(?: ?[-–] ?\d\d?:\d\d(?= \(?{ZONE}))? ?\(?(?P<zone>{ZONE}|Z\b|{_OFFSET})?)?",
    re.IGNORECASE,
)
_YEARLESS = re.compile(rf"\b(?:{_MONTH} {_DAY}|{_DAY} (?:of )?{_MONTH})\b")


_TO = r"(?: ?[-–—] ?| (?:to|and|until|till|through|thru) (?:the )?)"
_TIME = r"(?:,? (?:at )?\d\d?:\d\d(?: ?[ap]m)?(?: [A-Z]{3,4}(?<!AND))?)?"
_WEEKDAY = r"(?:[A-Z][a-z]+day,? )?"
# The first day of a range leaves out what it shares with the last: "May 11-15, 2026", "30 May to 2 June 2026".
_RANGES = [
    re.compile(rf"(?<![\w:#/.-]){first}(?P<time>{_TIME}){to}{_WEEKDAY}{last},? (?P<year>\d{{4}})", re.IGNORECASE)
    for first, to, last in (
        (rf"(?P<month>{_MONTH}) (?P<day>{_DAY})", _TO, rf"(?P<last>{_MONTH})? ?{_DAY}"),
        (rf"(?P<day>{_DAY}) (?:of )?(?P<month>{_MONTH})", _TO, rf"{_DAY} (?:of )?(?P<last>{_MONTH})"),
        # "Incident 12 - 15 May 2026" is no range.
        (rf"(?P<day>{_DAY})", rf"(?! - ){_TO}", rf"{_DAY} (?:of )?(?P<month>(?P<last>{_MONTH}))"),
    )
]
TROUBLE = words(
    r"outage|incident|fail(s|ed|ing|ures?)?|down|errors?|crash\w*|unavailable|degrad\w+|alert\w*|broke\w*|breaks?|"
    r"page[sd]|time(s|d)? ?outs?|slow\w*|stop(s|ped)|refus\w+|cannot|could not|unable|spikes?|5xx|50[0234]s?|stuck"
)
_ONE_STRETCH = 2 * DAY


class Dated(NamedTuple):
    at: int | None
    doubt: str | None = None


class Stated(NamedTuple):
    day: int
    """As written, whatever the zone."""
    at: int | None = None
    """None when no time is given, or its zone is not known."""


def first_time(text: str, date_format: str | None, zone: str | None = None) -> Stated | None:
    """`zone` is that of the times that name none."""
    for pattern in _RANGES:
        text = pattern.sub(_first_day, text)
    for match in DATE.finditer(text):
        try:
            day = read_time(match["day"], date_format if not match["day"][:4].isdigit() else None)
        except Ambiguous:
            raise
        except InvalidInput:
            continue
        if not match["hour"]:
            return Stated(day)
        hour = int(match["hour"])
        if match["half"]:
            hour = hour % 12 + 12 * (match["half"][0].lower() == "p")
        return Stated(day, in_utc(day + hour * HOUR + int(match["minute"]) * MINUTE, match["zone"] or zone or "UTC"))
    return None


def _first_day(span: re.Match[str]) -> str:
    over_new_year = span["month"][:3].lower() == "dec" and (span["last"] or "dec")[:3].lower() != "dec"
    return f"{span['day']} {span['month']} {int(span['year']) - over_new_year}{span['time']}"


def _start_of_trouble(text: str, date_format: str | None, zone: str | None) -> Stated | None:
    """A story may open with its background and close with its follow-ups, so the most troubled days count."""
    stretches: list[list[tuple[Stated, bool]]] = []
    for line in re.split(rf"\n|{SENTENCE_END.pattern}", text):
        last = stretches[-1][-1][0] if stretches else None
        if stated := first_time(line, date_format, zone) or last:
            if last is None or abs(stated.day - last.day) > _ONE_STRETCH:
                stretches.append([])
            stretches[-1].append((stated, bool(TROUBLE.search(line))))
    if not stretches:
        return None
    lines = max(stretches, key=lambda lines: (sum(troubled for _, troubled in lines), len(lines)))
    day = next((stated.day for stated, troubled in lines if troubled), lines[0][0].day)
    return next(stated for stated, _ in lines if stated.day == day)


def _without_year(text: str, written: int) -> Stated | None:
    """The last such day before the report was written, as in "On April 2nd the registry was down"."""
    match, year = _YEARLESS.search(text), moment(written).year
    days = (first_time(f"{match[0]} {each}", None) for each in (year, year - 1)) if match else ()
    return next((stated for stated in days if stated and 0 <= written - stated.day < _LONGEST_DELAY), None)


def incident_time(places: Mapping[str, str], date_format: str | None, zone: str | None) -> Dated:
    times: dict[str, Stated] = {}
    ambiguous = None
    for place in _WEIGHTS:
        read = _start_of_trouble if place in ("summary", "timeline") else first_time
        try:
            if stated := read(places.get(place, ""), date_format, zone):
                times[place] = stated
        except Ambiguous as error:
            ambiguous = error
    if not times:
        if ambiguous:
            raise ambiguous
        return Dated(None)
    latest = max(stated.day for stated in times.values())
    if "summary" not in times and (told := _without_year(places.get("summary", ""), latest)):
        times["summary"] = told
    votes: dict[int, int] = defaultdict(int)
    for place, stated in times.items():
        votes[stated.day] += _WEIGHTS[place]
    day = max(votes, key=votes.__getitem__)
    at = next((stated.at for stated in times.values() if stated.day == day and stated.at is not None), day)
    others = [f"the {place} says {show_time(stated.day)}" for place, stated in times.items() if stated.day != day]
    return Dated(at, f"dated {show_time(day)}, though {' and '.join(others)}" if others else None)
