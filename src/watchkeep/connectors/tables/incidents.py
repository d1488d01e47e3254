"""Tables of past incidents, one a row."""

import re
from collections.abc import Iterator
from functools import partial

from watchkeep.connectors.postmortems.dates import in_utc, stated_zone
from watchkeep.connectors.postmortems.remedies import HEDGED, SENTENCE_END, is_blank, is_open_status, read_remedies
from watchkeep.connectors.tables import ENDING_ZONE, ZONE_COLUMNS, Cell, Table, column_key, find_table, may_be_table
from watchkeep.core.errors import InvalidInput
from watchkeep.core.time import DAY
from watchkeep.importers.items import Incident, Item
from watchkeep.importers.source import Format, Source

_COLUMNS = {
    "id": ("id", "incident id", "number", "incident number", "key", "issue key", "reference"),
    "title": ("title", "summary", "short description", "incident", "name", "symptom", "description"),
    "symptom": ("symptom", "symptoms", "description", "impact", "summary"),
    "start": (
        "occurred at", "started at", "start", "started", "start date", "start time", "opened at", "opened",
        "detected at", "incident date", "date", "created at", "created", "created on", "timestamp", "time",
    ),
    "start_clock": ("start time", "incident time", "time", "start", "started"),
    "end": ("resolved at", "ended at", "end", "ended", "end date", "end time", "closed at", "resolved on"),
    "end_clock": ("end time",),
    "about": ("about", "entity", "entities", "service", "services", "service name", "affected services", "component"),
    "severity": ("severity", "priority", "urgency"),
    "cause": ("root cause", "cause"),
    "cause_entity": ("cause entity", "root cause entity", "root cause service"),
    "fault": ("fault", "fault type"),
    "fix": ("fix", "resolution", "remediation", "mitigation", "resolution notes", "close notes"),
    "failed": ("what didn't work", "what did not work", "failed attempts", "did not work", "didn't work"),
    "status": ("status", "state", "incident status", "incident state", "current status"),
    "resolved": ("resolved", "is resolved", "fixed"),
    "zone": ZONE_COLUMNS,
}  # fmt: skip
_TELLING = ("cause", "fault", "fix", "severity")


def _columns(table: Table) -> dict[str, str | None]:
    """A column's name may end with a zone, as in "Start (CET)"."""
    named = {column_key(ENDING_ZONE.sub("", name)): name for name in reversed(table.header)}
    return {
        role: next((named[key] for key in map(column_key, names) if key in named), None)
        for role, names in _COLUMNS.items()
    }


def _fits(table: Table, telling: tuple[str, ...]) -> bool:
    columns = _columns(table)
    return bool(columns["title"] and columns["start"] and any(columns[role] for role in telling))


def _parse(source: Source) -> Iterator[Item]:
    if (table := find_table(source, partial(_fits, telling=("title",)))) is None:
        raise InvalidInput("a table of incidents needs a `summary` or `title` column, and a `date` or `started_at` one")
    columns = _columns(table)
    for role in ("start", "end"):
        # "Start time" may give only the time of day, with the day in another column.
        if table.column(["date"]) and table.holds_times_of_day(columns[role]):
            columns[role], columns[f"{role}_clock"] = "date", columns[role]
    table.settle([columns["start"], columns["end"]])
    zone = stated_zone("\n".join(source.head.split("\n")[: table.header_line - 1]))
    return table.items(partial(_incident, table, columns, zone))


def _incident(table: Table, columns: dict[str, str | None], zone: str | None, cells: list[Cell]) -> list[Item]:
    written = {role: table.text(cells, column) or "" for role, column in columns.items()}
    text = {role: None if is_blank(value) else value for role, value in written.items()}
    if not written["title"] or not text["start"]:
        raise InvalidInput(f"the row has no {columns['start' if written['title'] else 'title']}")
    start = _time(table, cells, columns["start"], columns["start_clock"], text["zone"] or zone)
    end = _time(table, cells, columns["end"], columns["end_clock"], text["zone"] or zone)
    if columns["end"] == columns["start"] and not text["end_clock"]:
        end = None
    if start is None:
        raise InvalidInput(f"the row has no {columns['start']}")
    if end is not None and end < start and columns["end"] == columns["start"]:
        end += DAY  # It ran past midnight.
    if end is not None and end < start:
        if end < start // DAY * DAY or end % DAY:
            raise InvalidInput(f"{columns['end']} is before {columns['start']}")
        end = None  # It gives only the day.
    remedies = read_remedies(SENTENCE_END.split(text["fix"] or ""))
    unsure = text["cause"] if HEDGED.search(SENTENCE_END.split(text["cause"] or "")[0]) else None
    incident = Incident(
        key=f"{start}/{written['id'] or written['title']}",
        has_id=bool(text["id"]),
        summary="\n".join(dict.fromkeys(filter(None, (written["title"], text["symptom"])))),
        at=start,
        ended_at=end,
        about=[name.strip() for name in re.split("[,;|]", text["about"] or "") if not is_blank(name)],
        severity=text["severity"],
        cause=None if unsure else text["cause"],
        passages=[unsure] if unsure else [],
        cause_entity=text["cause_entity"],
        fault=text["fault"],
        fix=" ".join(remedies.done) or None,
        still_open=remedies.still_open
        or any(is_open_status(written[role]) for role in ("status", "end"))
        or written["resolved"].lower() in ("no", "n", "false", "0"),
        failed=[*(each.strip() for each in re.split("[;\n]", text["failed"] or "") if each.strip()), *remedies.failed],
    )
    return [incident]


def _time(table: Table, cells: list[Cell], column: str | None, clock: str | None, zone: str | None) -> int | None:
    """A zone that is not known leaves the day alone."""
    if not column or is_blank(table.text(cells, column) or ""):
        return None
    time, zone = table.local_time(cells, column, clock, zone)
    return time if time is None or not zone else in_utc(time, zone) or time // DAY * DAY


def _detect(source: Source) -> bool:
    return may_be_table(source) and find_table(source, partial(_fits, telling=_TELLING)) is not None


FORMATS = [Format("incidents", _detect, _parse)]
