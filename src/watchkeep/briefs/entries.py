"""What a brief is made of: entries that compete for its budget, and the lines that the winners become."""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from watchkeep.core.records import Record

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
    gist: object = None
    """Of two entries with the same gist, only the better is shown."""
    loaded: Record | None = None
    """The cited record, if it is at hand, so that a bundle need not load it again."""


Render = Callable[[Mapping[Any, float]], list[Entry]]
"""Loads candidates, given as scores by key, and puts them into words. It may find that some have nothing to say."""


class Candidate(NamedTuple):
    """What may become an entry. It is cheap: nothing has been loaded for it yet."""

    score: float
    section: Section
    sort: str
    key: Hashable
    render: Render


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
