"""What a brief is made of: entries that compete for its budget, the lines that they become, and their wording."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

from watchkeep.briefs.boundary import type_of
from watchkeep.briefs.profiles import TECHNICAL_TYPES
from watchkeep.briefs.queries import naming_records
from watchkeep.briefs.traversal import Neighbourhood
from watchkeep.core.masking import mask
from watchkeep.core.principals import PRIVATE
from watchkeep.core.records import Record
from watchkeep.core.text import clip, fold, inline, plural
from watchkeep.core.time import moment
from watchkeep.core.verdicts import Standing
from watchkeep.core.view import View
from watchkeep.graph.entities import describe
from watchkeep.graph.people import PERSON_TYPES
from watchkeep.graph.queries import default_name
from watchkeep.notes.records import NoteRecord, details_of, occurred_at

Section = Literal[
    "identity",
    "notices",
    "work",
    "facts",
    "notes",
    "changes",
    "decisions",
    "episodes",
    "conflicts",
    "observations",
    "caveats",
]

HEADINGS: dict[Section, str] = {
    "identity": "Who you are",
    "notices": "Open notices and incidents",
    "work": "Open work",
    "facts": "Holds now",
    "notes": "Notes",
    "changes": "Recently ended or changed",
    "decisions": "Decisions and exceptions",
    "episodes": "Past episodes",
    "conflicts": "In conflict or disputed",
    "observations": "Unconfirmed observations",
    "caveats": "Caveats",
}
"""In the order in which they are shown."""


# What Markdown would read as the start of a tag, or as the target of a link or an image.
_MARKUP = re.compile(r"<(?=[A-Za-z/!?])|(?<=\])\(")
_WORD = re.compile(r"[^\W_]+")
_SENTENCE_START = re.compile(r"(?<=[.!?。])\s+|\n")
_NAME_CHARACTERS = 80
_SHORTEST_EXCERPT = 120

DOUBTED = "rests on something disputed or retracted"


class Entry(NamedTuple):
    section: Section
    score: float
    """About 1 for what is certain to matter."""
    text: str
    """It may hold anything: it is made safe when it becomes a line."""
    cited: tuple[int, ...] = ()
    """The positions of the records whose ids stand in the line."""
    entities: tuple[int, ...] = ()
    """Every entity that the text names."""
    quoted: tuple[int, ...] = ()
    """Further records that the text copies from."""
    sort: str = ""
    """What it is, such as "note" or a predicate. Each further entry of one sort in a section is worth a little less."""
    meaning: object = None
    """Of two entries with the same meaning, only the better is shown."""
    loaded: Record | None = None
    """The cited record, if it is at hand, so that a bundle need not load it again."""
    context: tuple[int, ...] = ()
    """Records that are cited first, and may have a line of their own too, such as the question before an answer."""
    fuller: "Entry | None" = None
    """The same with its lesser details, for when room is left."""


Loader = Callable[[Mapping[Any, float]], list[Entry]]
"""Loads candidates, given as scores by key, and puts them into words. It may find that some have nothing to say."""


class Candidate(NamedTuple):
    """A record that may become an entry. It is only loaded if it ranks high enough."""

    score: float
    section: Section
    sort: str
    key: Hashable
    load: Loader


@dataclass
class Gathered:
    entries: list[Entry] = field(default_factory=list)
    candidates: list[Candidate] = field(default_factory=list)
    unread: Counter[Section] = field(default_factory=Counter)
    """What ranked too low even to be a candidate."""


class Line(NamedTuple):
    """One line of a brief's text. It must be erased with its `records` and `entities`."""

    text: str
    records: tuple[int, ...] = ()
    """The positions of all the records that it quotes."""
    entities: tuple[int, ...] = ()
    cited: tuple[int, ...] = ()
    section: Section | None = None
    """None for a heading or the closing count."""
    loaded: Record | None = None


def harmless(text: str) -> str:
    """Put stored text on one line, where it cannot pass for a tag, a link or a citation."""
    # Most text has nothing to mend, and these tests cost a tenth of the patterns.
    if text.isprintable() and "<" not in text and "]" not in text and "  " not in text:
        return text.strip()
    return _MARKUP.sub(lambda found: f" {found[0]}" if found[0] == "(" else "‹", inline(text))


def show_day(time: int) -> str:
    return moment(time).date().isoformat()


def sentence(text: str) -> str:
    text = text.strip()
    return text if text.endswith((".", "!", "?", "…", "。")) else f"{text}."


def remarks(*said: str | None) -> str:
    """A closing bracket of whatever there is to say."""
    return f" ({'; '.join(kept)})" if (kept := [*filter(None, said)]) else ""


class Wording:
    """The words for one brief. Call `learn` with the entities that lines will name, so that they load together."""

    def __init__(self, view: View, around: Neighbourhood, task: str, characters: int) -> None:
        self._view = view
        self.around = around
        self._task = task
        self._characters = characters
        self._names: dict[int, str | None] = {}
        self._sources: defaultdict[int, list[int]] = defaultdict(list)
        self._people: defaultdict[str | None, set[int]] = defaultdict(set)

    def learn(self, entities: Iterable[int]) -> None:
        if not (new := [entity for entity in dict.fromkeys(entities) if entity not in self._names]):
            return
        view = self._view
        view.names.fetch(new)
        self._names |= dict.fromkeys(new)
        # Most names only repeat the id, and a glance at them is far cheaper than describing the entity.
        for position, entity, name in naming_records(view, new):
            if self._says_more(name, entity):
                self._sources[entity].append(position)
        if named := [entity for entity in new if entity in self._sources]:
            for number, found in describe(view, named).items():
                if self._says_more(found.name, number):
                    self._names[number] = clip(found.name, _NAME_CHARACTERS)
                    if found.type in PERSON_TYPES:
                        self._people[found.name].add(self.around.stands_for.get(number, number))

    def learn_subjects(self, abouts: Iterable[tuple[int, ...]]) -> None:
        self.learn(filter(None, map(self._subject_of, set(abouts))))

    def introduce(self, entity: int) -> str:
        """Its id, after its name if that says more."""
        if entity not in self._names:
            self.learn([entity])
        name, entity_id = self._names[entity], self._view.names.text(entity)
        return f"{name} ({entity_id})" if name else entity_id

    def name(self, entity: int) -> str:
        """How a line names an entity. A technical anchor is only its id, since the title has introduced it."""
        if self.is_bare(entity):
            return self.called(entity)
        return self._view.names.text(entity) if entity in self.around.anchors else self.introduce(entity)

    def called(self, entity: int) -> str:
        """Its name or, failing that, its id."""
        self.learn([entity])
        return self._names[entity] or self._view.names.text(entity)

    def is_bare(self, entity: int) -> bool:
        """Whether lines give its name alone. Two people with one name keep their ids."""
        if not self._goes_by_name(entity):
            return False
        self.learn([entity])
        return bool(name := self._names[entity]) and len(self._people[name]) <= 1

    def said_by(self, message: Record) -> str:
        day = "undated" if isinstance(message, NoteRecord) and message.undated else show_day(occurred_at(message))
        return ", ".join(filter(None, (details_of(message).get("speaker"), day, self.privacy(message))))

    def privacy(self, message: Record) -> str | None:
        """Whoever may read a private message must know not to pass its line on."""
        return "private" if any(self._view.names.text(one).startswith(PRIVATE) for one in message.domains) else None

    def person(self, name: str, among: tuple[int, ...]) -> str:
        entity = self._view.names.number("entity", name)
        return self.name(entity) if entity and entity in among else name

    def with_naming_records(self, lines: list[Line]) -> list[Line]:
        """The lines, each also quoting the records that the names shown in it may have come from."""
        sources = {entity: self._sources[entity] for entity, name in self._names.items() if name}
        return [
            line
            if sources.keys().isdisjoint(line.entities)
            else line._replace(records=(*line.records, *(p for e in line.entities for p in sources.get(e, ()))))
            for line in lines
        ]

    def subject(self, about: tuple[int, ...], *, always: bool = False) -> tuple[str, tuple[int, ...]]:
        """A lead-in that says what a memory is about and how that bears on the task, and the entity that it names.

        A brief's only anchor goes without saying, unless `always`.
        """
        entity = self._subject_of(about)
        if entity is None or (self.around.anchors == [entity] and not always):
            return "", ()
        place = self.around.places.get(entity)
        if place is None or place.side is None:
            return f"{self.name(entity)}: ", (entity,)
        distance = place.side if place.hops == 1 else f"{plural(place.hops, 'hop')} {place.side}"
        return f"{self.name(entity)}, {distance}: ", (entity,)

    def dispute(self, standing: Standing) -> tuple[str | None, tuple[int, ...]]:
        """Who disputes a record and why, as far as the reader may know, and the annotation that says so."""
        if not standing.disputed or standing.annotation is None:
            return None, ()
        for annotation in self._view.records([standing.annotation]).values():
            reason = f": {self.excerpt(annotation.shown(), 0.3)}" if annotation.shown() else ""
            return f"disputed by {self._view.names.text(annotation.author)}{reason}", (annotation.position,)
        return "disputed", ()

    def excerpt(self, text: str, share: float = 1.0) -> str:
        """A long text is cut to the passage that has most of the task's words."""
        text, _ = mask(text)  # An earlier release may have stored what this one masks.
        length = max(int(self._characters * share), _SHORTEST_EXCERPT)
        if len(text) <= length:
            return text
        starts = [0, *(found.end() for found in _SENTENCE_START.finditer(text))]
        matches = [len(self._task_words & _words(text[a:b])) for a, b in zip(starts, [*starts[1:], None], strict=True)]
        start = starts[matches.index(max(matches))]
        return clip(text, length) if start < length // 2 else "…" + clip(text[start:], length)

    def overlap(self, text: str) -> float:
        """From 0 to 1, by how many of the task's words the text has."""
        return min(1.0, len(self._task_words & _words(text)) / 2)

    def _goes_by_name(self, entity: int) -> bool:
        return not self.around.technical and type_of(self._view, entity) not in TECHNICAL_TYPES

    def _says_more(self, name: str, entity: int) -> bool:
        entity_id = self._view.names.text(entity)
        return name != default_name(entity_id) if self._goes_by_name(entity) else not _words(name) <= _words(entity_id)

    def _subject_of(self, about: tuple[int, ...]) -> int | None:
        return self.around.nearest(about) or next(iter(about), None)

    @cached_property
    def _task_words(self) -> set[str]:
        return {word for word in _words(self._task) if len(word) > 3}


def _words(text: str) -> set[str]:
    return set(_WORD.findall(fold(text)))
