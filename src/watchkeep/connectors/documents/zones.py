"""Time zones as people write them in a report or a column's name."""

import re
from datetime import UTC
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from watchkeep.core.time import HOUR, MINUTE, micros, moment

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
_OFFSET = re.compile(r"(?:UTC|GMT)? ?([-+−])(\d\d?):?(\d\d)?")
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
    if offset := _OFFSET.fullmatch(zone):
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
