"""Finding an imported runbook by its alert's name.

A runbook is imported as notes of the form "Title > Section: text", tagged with each name that it goes by.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import PurePath
from typing import NamedTuple

from watchkeep.core.records import PLACE, Record
from watchkeep.core.view import View
from watchkeep.graph.claims import owners
from watchkeep.graph.entities import describe
from watchkeep.graph.queries import default_name, entities_called
from watchkeep.recall.corpus import Filters, newest_first

_FILLER = re.compile(
    r"^(?:(?:run|play)[ _-]?book|alert)(?:[\W_]+for)?[\W_]+|[\W_]+(?:(?:run|play)[ _-]?book|alert)\W*$"
)
_SERVICE = "runbook:service"
_REMEDY = re.compile(r"\b(mitigat|remed|fix|resol|solution|recover|steps|actions?\b|what to do|procedure)", re.I)
_DIAGNOSIS = re.compile(r"\b(diagnos|triage|investigat|troubleshoot|debug|check)", re.I)
_ALERT_NAME = re.compile(r"\b[A-Z][A-Za-z0-9]*[a-z0-9][A-Z][A-Za-z0-9]*\b|\b[A-Z]{2,}[a-z]{2,}\b")
_STATUS = re.compile(r"^[^\w\[]*(\[[^]]*\]\s*)?")
_NAME_WORDS = 8
_MOST_NAMES = 5


class Runbook(NamedTuple):
    title: str
    file: str | None
    steps: list[Record]
    """Its notes: the remedies, then the diagnosis, then the rest, each in the file's order."""


def runbook_tag(name: str) -> str:
    """The same for RelayBacklogHigh, relay-backlog-high and "Runbook: Relay backlog high"."""
    return "runbook:" + _squeezed(_FILLER.sub("", name.casefold()))[:100]


def runbook_for(view: View, alert_name: str, entity: int | None = None) -> Runbook | None:
    """The entity's own runbook for this alert, else a general one, and never another entity's.

    Of several that suit, one that has a remedy wins, and then the one imported last.
    """
    tag = runbook_tag(alert_name)
    by_file: defaultdict[int | None, list[Record]] = defaultdict(list)
    for page in newest_first(view, Filters(kinds=["note"], tags=[tag])):
        for note in page:
            # An agent could tag a note so too, and must not write the steps of a page.
            if note.origin or note.confirmed:
                by_file[note.origin].append(note)
    edited = by_file.pop(None, []) if len(by_file) > 1 else []
    if not (suitable := _suitable(view, list(by_file.values()), alert_name, entity)):
        return None
    notes = min(suitable, key=lambda notes: min(map(_rank, notes)))
    edited = edited if len(suitable) == len(by_file) else []
    trail = _trail(notes[0]) or [alert_name]
    title = next((heading for heading in trail if runbook_tag(heading) == tag), trail[0])
    steps = sorted(notes + edited, key=lambda note: (_rank(note), note.json(PLACE, {}).get("line") or 0, note.position))
    return Runbook(title, notes[0].json(PLACE, {}).get("file"), steps)


def alert_names_in(symptom: str) -> list[str]:
    """What may be an alert's name: the words that it opens with, as far as a colon, and words such as KubeJobFailed."""
    opening = re.split(r"[:\n(]", _STATUS.sub("", symptom[:1000]))[0].strip()
    names = [opening] if 0 < len(opening.split()) <= _NAME_WORDS else []
    return list(dict.fromkeys([*names, *_ALERT_NAME.findall(symptom[:1000])]))[:_MOST_NAMES]


def _suitable(view: View, files: list[list[Record]], alert_name: str, entity: int | None) -> list[list[Record]]:
    """A file is for one entity if its folder, its name, its title or a stated service names the entity or its owner."""
    ours = view.linked([entity, *owners(view, [entity]).values()]) if entity else set()
    our_names = {
        _squeezed(name)
        for one in describe(view, ours).values()
        for name in (default_name(one.id), one.name, *one.aliases)
    }
    paths = [PurePath(notes[0].json(PLACE, {}).get("file") or "") for notes in files]
    own, general = [], []
    for notes, path in zip(files, paths, strict=True):
        headings = (path.parent.name, path.stem, *_trail(notes[0])[:1])
        names = [_FILLER.sub("", name.casefold().replace(alert_name.casefold(), "").strip(" -_:")) for name in headings]
        stated = {
            tag.removeprefix(_SERVICE)
            for tag in notes[0].json("details", {}).get("tags", ())
            if tag.startswith(_SERVICE)
        }
        stated -= {runbook_tag(alert_name).removeprefix(_SERVICE)}
        # Folders side by side, with a runbook for one alert in each, are one to a service.
        beside = any(other.parent != path.parent and other.parent.parent == path.parent.parent for other in paths)
        if not our_names.isdisjoint(stated or map(_squeezed, names)):
            own.append(notes)
        elif not (stated or beside or entities_called(view.db, filter(None, names))):
            general.append(notes)
    return own or general


def _squeezed(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())


def step_lines(notes: Iterable[Record]) -> Iterator[tuple[Record, str]]:
    """Line by line, as two commands on one line would be another command. A heading may say when a step applies."""
    for section, under in groupby(notes, section_of):
        for place, note in enumerate(under):
            texts = [*([f"{section}:"] if section and not place else []), *step_text(note).splitlines()]
            yield from ((note, text) for text in map(str.strip, texts) if text and not text.startswith(("```", "~~~")))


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
