"""Finding an imported runbook by its alert's name.

A runbook is imported as notes of the form "Title > Section: text", tagged with each name that it goes by.
"""

import re
from collections import defaultdict
from typing import NamedTuple

from watchkeep.core.records import PLACE, Record
from watchkeep.core.view import View
from watchkeep.recall.corpus import Filters, newest_first

_FILLER = re.compile(
    r"^(?:(?:run|play)[ _-]?book|alert)(?:[\W_]+for)?[\W_]+|[\W_]+(?:(?:run|play)[ _-]?book|alert)\W*$"
)
_REMEDY = re.compile(r"\b(mitigat|remed|fix|resol|solution|recover|steps|actions?\b|what to do|procedure)", re.I)
_DIAGNOSIS = re.compile(r"\b(diagnos|triage|investigat|troubleshoot|debug|check)", re.I)


class Runbook(NamedTuple):
    title: str
    file: str | None
    steps: list[Record]
    """Its notes: the remedies, then the diagnosis, then the rest, each in the file's order."""


def runbook_tag(name: str) -> str:
    """The same for RelayBacklogHigh, relay-backlog-high and "Runbook: Relay backlog high"."""
    return "runbook:" + re.sub(r"[\W_]+", "", _FILLER.sub("", name.casefold()))[:100]


def runbook_for(view: View, alert_name: str) -> Runbook | None:
    """Of several files for one alert, one that has a remedy wins, and then the one imported last."""
    tag = runbook_tag(alert_name)
    by_file: defaultdict[str | None, list[Record]] = defaultdict(list)
    for page in newest_first(view, Filters(kinds=["note"], tags=[tag])):
        for note in page:
            # An agent could tag a note so too, and must not write the steps of a page.
            if note.origin or note.confirmed:
                by_file[view.names.text(note.origin) if note.origin else None].append(note)
    if not by_file:
        return None
    edited = by_file.pop(None, []) if len(by_file) > 1 else []
    notes = min(by_file.values(), key=lambda notes: min(map(_rank, notes)))
    trail = _trail(notes[0]) or [alert_name]
    title = next((heading for heading in trail if runbook_tag(heading) == tag), trail[0])
    steps = sorted(notes + edited, key=lambda note: (_rank(note), note.json(PLACE, {}).get("line") or 0, note.position))
    return Runbook(title, notes[0].json(PLACE, {}).get("file"), steps)


def section_of(note: Record) -> str:
    """The heading that the note stands under."""
    return next(reversed(_trail(note)), "")


def step_text(note: Record) -> str:
    """The note without its headings."""
    return note.shown().split(": ", 1)[-1]


def _trail(note: Record) -> list[str]:
    trail, colon, _ = note.shown().partition(": ")
    return trail.split(" > ") if colon else []


def _rank(note: Record) -> int:
    for heading in reversed(_trail(note)[1:]):
        if _DIAGNOSIS.match(heading) or _REMEDY.search(heading):
            return 1 if _DIAGNOSIS.match(heading) else 0
    return 2
