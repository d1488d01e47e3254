"""Putting a brief together, for a task or for an agent that is starting up.

A walk finds the neighbourhood, its facts and memories become entries, and the best are packed into the budget.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from watchkeep.briefs.anchors import Anchors, anchors_in
from watchkeep.briefs.entries import Entry, Gathered, Line, Section, Wording, harmless
from watchkeep.briefs.facts import gather_facts
from watchkeep.briefs.memories import OPEN_THREAD, episode_entries, gather_changes, gather_memories, note_entries
from watchkeep.briefs.packing import Packed, TokenCounter, pack, text_of, without
from watchkeep.briefs.profiles import choose_profile
from watchkeep.briefs.tables import table_entries
from watchkeep.briefs.traversal import Neighbourhood, explore
from watchkeep.core.ids import record_id
from watchkeep.core.registry import Registry
from watchkeep.core.results import Answer, Model
from watchkeep.core.text import count_tokens
from watchkeep.core.time import show_time
from watchkeep.core.view import View
from watchkeep.episodes.queries import events_of
from watchkeep.episodes.records import ClosingRecord
from watchkeep.graph.entities import Mention
from watchkeep.importers.origins import overdue_origins, unfinished_origins
from watchkeep.notes.staleness import PINNED
from watchkeep.recall.arrays import Mask
from watchkeep.recall.catalogue import CONFIRMED
from watchkeep.recall.corpus import Filters, VisibleCorpus

BOOT_TOKENS = 1_000

INPUTS = Registry[Callable[..., Any]]("BRIEF_INPUTS")
"""What the features above this one know: open notices, open missions, and the lines that a session has had."""

_SHORTEST_LINE_TOKENS = 12
# The walk reads the facts of one entity for so many tokens of budget, and of at least so many entities.
_TOKENS_PER_ENTITY, _FEWEST_ENTITIES = 25, 40
_LONGEST_EXCERPT = 4_000
_ANCHORS_IN_TITLE = 5
_BOOT_MEMORIES = 60
_BOOT_EXCERPT = 900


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
    candidates: dict[str, list[str]] = {}
    """For each name in the task that is unclear, the ids of the entities that it could mean."""


class Composed(NamedTuple):
    brief: Brief
    lines: list[Line]
    """The brief's text is these, joined by newlines."""
    anchors: Sequence[int]


def compose_brief(
    view: View,
    task: str,
    anchors: Sequence[int],
    budget: int,
    profile_name: str | None = None,
    *,
    agent: str | None = None,
    counter: TokenCounter = count_tokens,
    given: Sequence[str] = (),
    from_task: bool = True,
) -> Composed:
    """With no anchors, they are the entities that the task names, unless `from_task` is false.

    `agent` is whose open threads it shows, if not the reader's. Lines that were `given` before are left out.
    """
    anchors, unclear = anchors_in(view, task) if from_task and not anchors else Anchors(anchors)
    profile = choose_profile(view, profile_name, task, {view.names.text(a).partition(":")[0] for a in anchors})
    around = explore(view, anchors, profile, task, effort=max(budget // _TOKENS_PER_ENTITY, _FEWEST_ENTITIES))
    wording = Wording(view, around, task, characters=min(budget, _LONGEST_EXCERPT))
    gathered, room = Gathered(), budget // _SHORTEST_LINE_TOKENS + 5
    gather_facts(view, around, wording, gathered)
    gather_changes(view, around, wording, room, gathered)
    # What matches the words of an unclear task would mix the affairs of all its candidates.
    if anchors or not unclear:
        gather_memories(view, around, wording, task, agent or view.reader.name, room, gathered)
    gathered.entries += [_candidates(wording, name) for name in unclear]
    gathered.entries += [*INPUTS["notices"](view, around, wording), *_overdue_imports(view, around)]
    gathered.entries += table_entries(view, around, wording, task)
    packed = without(pack(_title(wording, anchors, unclear), gathered, budget, counter), given)
    return _finish(view, wording, packed, counter, anchors=anchors, profile=profile.name, unclear=unclear)


def _finish(
    view: View,
    wording: Wording,
    packed: Packed,
    count: TokenCounter,
    *,
    anchors: Sequence[int] = (),
    profile: str | None = None,
    unclear: Sequence[Mention] = (),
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
        candidates={name.phrase: list(map(view.names.text, name.entities)) for name in unclear},
    )
    return Composed(brief, lines, anchors)


def _overdue_imports(view: View, around: Neighbourhood) -> Iterator[Entry]:
    of_facts = overdue_origins(view, {claim.origin for claim in around.claims if claim.origin})
    for status in [*of_facts, *(one for one in unfinished_origins(view, around.anchors) if one not in of_facts)]:
        text = f"the import from {status.origin} is overdue, so its facts are as of {show_time(status.latest)}."
        if status.unfinished:
            text = f"the import from {status.origin} is unfinished, so some of its facts may be missing or outdated."
        yield Entry("caveats", 1.5, text)


def _candidates(wording: Wording, name: Mention) -> Entry:
    text = f"“{name.phrase}” could mean {' or '.join(map(wording.introduce, name.entities))}; give the id as `about`."
    return Entry("caveats", 3.0, text, entities=tuple(name.entities))


def _title(wording: Wording, anchors: Sequence[int], unclear: Sequence[Mention]) -> Line:
    if not anchors:
        return Line(f"# Brief ({'a name in the task is unclear' if unclear else 'the task names no known entity'})")
    shown = tuple(anchors[:_ANCHORS_IN_TITLE])
    more = f" and {len(anchors) - len(shown)} more" if len(anchors) > len(shown) else ""
    return Line(f"# Brief on {harmless(', '.join(map(wording.introduce, shown)))}{more}", entities=shown)


def compose_boot(view: View, agent: str, budget: int, given: Sequence[str]) -> Brief:
    """What an agent loads when it starts: who it is, and what it has left open."""
    corpus = VisibleCorpus(view)
    entity = view.names.number("entity", f"agent:{agent}")
    own = corpus.passing(Filters(authors=[agent]))
    # Another agent's observation must not be able to tell this one who it is.
    assigned = corpus.passing(Filters(about=[entity])) & (corpus.states == CONFIRMED) if entity else own
    wording = Wording(view, Neighbourhood([entity] if entity else [], view.at), "", _BOOT_EXCERPT)
    gathered = Gathered()

    def newest(section: Section, positions: list[int], worth: float) -> dict[int, float]:
        gathered.unread[section] += len(positions[_BOOT_MEMORIES:])
        return {position: worth - rank / 1_000 for rank, position in enumerate(positions[:_BOOT_MEMORIES])}

    rings: tuple[tuple[Section, str, float], ...] = (("identity", PINNED, 2.0), ("work", OPEN_THREAD, 1.0))
    for section, tag, worth in rings:
        notes = _newest_first(corpus, (own | assigned) & corpus.labelled("tag", [tag]))
        gathered.entries += note_entries(view, wording, newest(section, notes, worth), section)
    begun = _still_open(view, _newest_first(corpus, own & corpus.passing(Filters(kinds=["episode"]))))
    missions = view.records(INPUTS["open_missions"](view, agent))
    episodes = newest("work", sorted({*begun, *missions}, reverse=True), 1.0)
    gathered.entries += [
        entry._replace(section="work") for entry in episode_entries(view, wording, episodes, work=True)
    ]
    packed = pack(Line(f"# Boot context for {harmless(agent)}"), gathered, budget, count_tokens)
    return _finish(view, wording, without(packed, given), count_tokens).brief


def _newest_first(corpus: VisibleCorpus, chosen: Mask) -> list[int]:
    order = np.argsort(corpus.times[chosen], kind="stable")[::-1]
    return [int(position) for position in corpus.positions[chosen][order]]


def _still_open(view: View, episodes: list[int]) -> list[int]:
    closings = {
        closing.position: closing.episode
        for closing in events_of(view.db, episodes, kinds=[ClosingRecord.kind])
        if closing.position <= view.position and (closing.happened or 0) <= view.at
    }
    closed = {closings[position] for position, standing in view.standings(closings).items() if standing.live}
    return [episode for episode in episodes if episode not in closed]
