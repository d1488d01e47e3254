"""Putting a brief together."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from watchkeep.briefs.entries import Entry, Gathered, Line, Section
from watchkeep.briefs.facts import gather_facts
from watchkeep.briefs.history import gather_changes
from watchkeep.briefs.packing import Packed, TokenCounter, pack, text_of, without
from watchkeep.briefs.profiles import choose_profile
from watchkeep.briefs.ranking import gather_memories
from watchkeep.briefs.traversal import Neighbourhood, explore
from watchkeep.briefs.wording import Wording, harmless
from watchkeep.core.ids import record_id
from watchkeep.core.results import Answer, Model
from watchkeep.core.text import count_tokens
from watchkeep.core.view import View
from watchkeep.graph.entities import named_in

_SHORTEST_LINE_TOKENS = 12
_LEAST_EFFORT = 40
_LONGEST_EXCERPT = 4_000
_ANCHORS_FROM_TASK = 20
_ANCHORS_IN_TITLE = 5

Supplement = Callable[[Neighbourhood, Wording], Iterable[Entry]]
"""Entries that a higher layer has for a neighbourhood, such as open notices."""


class BriefItem(Model):
    section: Section
    text: str
    """Its line, exactly as it stands in the Markdown."""
    cited: list[str]
    entities: list[str]


class Brief(Answer):
    text: str
    """Markdown, never longer than the budget."""
    cited: list[str]
    """The ids of the records that stand in the text, in order."""
    omitted: int
    """How many things were left out for lack of room."""
    left_out: dict[Section, int]
    """The same, by section."""
    items: list[BriefItem]
    tokens: int
    anchors: list[str] = []
    profile: str | None = None


class Composed(NamedTuple):
    brief: Brief
    lines: list[Line]
    """The brief's text is these, joined by newlines."""
    anchors: Sequence[int]


def compose(
    view: View,
    task: str,
    anchors: Sequence[int],
    budget: int,
    profile_name: str | None,
    agent: str,
    supplement: Supplement,
    count: TokenCounter = count_tokens,
    given: Sequence[str] = (),
) -> Composed:
    """With no anchors, they are the entities that the task names. Lines that were `given` before are left out."""
    anchors = list(anchors) or _anchors_in(view, task)
    profile = choose_profile(view, profile_name, task, {view.names.text(a).partition(":")[0] for a in anchors})
    around = explore(view, anchors, profile, effort=max(budget // 25, _LEAST_EFFORT))
    wording = Wording(view, around, task, characters=min(budget, _LONGEST_EXCERPT))
    gathered, room = Gathered(), budget // _SHORTEST_LINE_TOKENS + 5
    gather_facts(view, around, wording, gathered)
    gather_changes(view, around, wording, room, gathered)
    gather_memories(view, around, wording, task, agent, room, gathered)
    gathered.entries += supplement(around, wording)
    packed = without(pack(_title(wording, anchors), gathered, budget, count), given)
    return finish(view, wording, packed, count, anchors=anchors, profile=profile.name)


def finish(
    view: View,
    wording: Wording,
    packed: Packed,
    count: TokenCounter,
    *,
    anchors: Sequence[int] = (),
    profile: str | None = None,
) -> Composed:
    lines = wording.with_naming_records(packed.lines)
    items = [
        BriefItem(
            section=line.section,
            text=line.text,
            cited=list(map(record_id, line.cited)),
            entities=list(map(view.names.text, line.entities)),
        )
        for line in lines
        if line.section
    ]
    text = text_of(lines)
    brief = Brief(
        text=text,
        cited=[cited for item in items for cited in item.cited],
        omitted=sum(packed.left_out.values()),
        left_out=packed.left_out,
        items=items,
        tokens=count(text),
        anchors=list(map(view.names.text, anchors)),
        profile=profile,
    )
    return Composed(brief, lines, anchors)


def _anchors_in(view: View, task: str) -> list[int]:
    named = named_in(view, task)
    if len(named) > _ANCHORS_FROM_TASK:
        view.degrade(f"the task names {len(named)} entities; the walk began from the first {_ANCHORS_FROM_TASK}")
    return named[:_ANCHORS_FROM_TASK]


def _title(wording: Wording, anchors: Sequence[int]) -> Line:
    if not anchors:
        return Line("# Brief (the task names no known entity)")
    shown = tuple(anchors[:_ANCHORS_IN_TITLE])
    more = f" and {len(anchors) - len(shown)} more" if len(anchors) > len(shown) else ""
    return Line(f"# Brief on {harmless(', '.join(map(wording.introduce, shown)))}{more}", entities=shown)
