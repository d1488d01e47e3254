"""Choosing the entries that fit a budget, and laying them out as Markdown."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from operator import attrgetter, itemgetter
from typing import NamedTuple, TypeVar

from watchkeep.briefs.entries import HEADINGS, Candidate, Entry, Gathered, Line, Loader, Section, harmless
from watchkeep.core.ids import record_id

TokenCounter = Callable[[str], int]
Ranked = TypeVar("Ranked", Entry, Candidate)

# Each further entry of a sort, or in a section, is worth this much of the one before, so that none crowds out the rest.
_SAME_SORT, _SAME_SECTION = 0.86, 0.98
# A longer entry has to be worth more to earn its place.
_USUAL_CHARACTERS = 120
# Below this budget, the title and the details of what was left out give way to content.
_ROOMY = 150
_USUAL_TOKENS, _EXTRA_CANDIDATES, _BATCHES = 28, 8, 4
_CITED = re.compile(r"(- (?:\[\w+\] )+)(.*)")
_HEADING_LINES = {section: Line(f"## {heading}") for section, heading in HEADINGS.items()}


class Packed(NamedTuple):
    lines: list[Line]
    left_out: dict[Section, int]


def pack(title: Line, gathered: Gathered, budget: int, count: TokenCounter) -> Packed:
    """The best entries under their headings, and a closing count of the rest. The whole never exceeds the budget.

    Candidates are loaded a batch at a time, for as long as there may be room for them.
    """
    entries, waiting = list(gathered.entries), _ranked(gathered.candidates)
    spare = budget
    for _ in range(_BATCHES):
        size = spare // _USUAL_TOKENS + _EXTRA_CANDIDATES
        entries += _loaded(waiting[:size])
        waiting = waiting[size:]
        unread = gathered.unread + Counter(candidate.section for candidate in waiting)
        packed = _fit(title, entries, unread, budget, count)
        if not waiting:
            break
        spare = budget - count(text_of(packed.lines))
        crowded = sum(packed.left_out.values()) - unread.total() > len(entries) // 10
        if crowded or spare < _USUAL_TOKENS:
            break
    return packed


def _loaded(candidates: Iterable[Candidate]) -> list[Entry]:
    batches: defaultdict[Loader, dict[Hashable, float]] = defaultdict(dict)
    for candidate in candidates:
        batches[candidate.load][candidate.key] = candidate.score
    return [entry for load, scores in batches.items() for entry in load(scores)]


def _fit(title: Line, entries: list[Entry], unread: Counter[Section], budget: int, count: TokenCounter) -> Packed:
    ranked = _ranked(_distinct(entries))
    everything = unread + Counter([entry.section for entry in ranked])
    roomy = budget >= _ROOMY
    head = [title] if roomy and count(title.text) <= budget // 4 else []

    def lay_out(lines: Sequence[Line]) -> Packed:
        left = everything - Counter([line.section for line in lines if line.section])
        left_out = {section: left[section] for section in HEADINGS if left[section]}
        return Packed([*head, *_under_headings(lines), *_closing(left_out, roomy)], left_out)

    def fits(packed: Packed) -> bool:
        return count(text_of(packed.lines)) <= budget

    chosen = [_line(entry.fuller or entry) for entry in ranked]
    if not fits(packed := lay_out(chosen)):
        chosen = _fill(ranked, budget - count(text_of(lay_out([]).lines)), count)
        # A caller's counter need not add up line by line, so the whole text is counted again.
        while not fits(packed := lay_out(chosen)) and chosen:
            chosen.pop()
    return packed if fits(packed) else Packed([], packed.left_out)


def without(packed: Packed, given: Sequence[str]) -> Packed:
    """Less the lines that the reader has already. A line comes again if what it says of its records has changed."""
    if not given:
        return packed
    latest = dict(map(_cited_and_said, given))

    def is_new(line: Line) -> bool:
        cited, said = _cited_and_said(line.text)
        return said.isdisjoint(latest.get(cited, ()))

    fresh = [line for line in packed.lines if line.section and is_new(line)]
    title = [line for line in packed.lines[:1] if line.text.startswith("# ")]
    return Packed([*title, *_under_headings(fresh), *_closing(packed.left_out, bool(title))], packed.left_out)


def _cited_and_said(line: str) -> tuple[str, set[str]]:
    """A line's citations, and its words with and without the lead-in, which depends on the task."""
    cited, said = found.groups() if (found := _CITED.match(line)) else (line, line)
    return cited, {said, said.partition(": ")[2] or said}


def text_of(lines: Iterable[Line]) -> str:
    return "\n".join([line.text for line in lines])


def _distinct(entries: Iterable[Entry]) -> list[Entry]:
    """Best first, with no record and no meaning twice. What is confirmed stands for an observation of the same."""
    kept: list[Entry] = []
    seen: set[object] = set()
    for entry in sorted(entries, key=lambda entry: (entry.section == "observations", -entry.score, entry.cited)):
        marks = (*entry.cited, entry.text if entry.meaning is None else entry.meaning)
        if seen.isdisjoint(marks):
            kept.append(entry)
            seen.update(marks)
    return kept


def _ranked(items: Iterable[Ranked]) -> list[Ranked]:
    of_sort: defaultdict[tuple[Section, str], int] = defaultdict(int)
    in_section: defaultdict[Section, int] = defaultdict(int)
    worth = []
    for item in sorted(items, key=attrgetter("score"), reverse=True):
        of_sort[item.section, item.sort] += 1
        in_section[item.section] += 1
        variety = _SAME_SORT ** of_sort[item.section, item.sort] * _SAME_SECTION ** in_section[item.section]
        bulk = (
            max(1.0, len(item.text) / _USUAL_CHARACTERS / max(len(item.cited), 1)) if isinstance(item, Entry) else 1.0
        )
        worth.append((item.score * variety / bulk**0.25, item))
    return [item for _, item in sorted(worth, key=itemgetter(0), reverse=True)]


def _fill(entries: Iterable[Entry], room: int, count: TokenCounter) -> list[Line]:
    """A line that does not fit is passed over for shorter ones. What room is left then goes to details."""
    chosen: list[Line] = []
    fuller: dict[int, Line] = {}
    headings = {section: count(f"\n{heading.text}") for section, heading in _HEADING_LINES.items()}
    for entry in entries:
        line = _line(entry)
        if (cost := count(f"\n{line.text}") + headings[entry.section]) <= room:
            if entry.fuller:
                fuller[len(chosen)] = _line(entry.fuller)
            chosen.append(line)
            room -= cost
            headings[entry.section] = 0
    for place, line in fuller.items():
        if (cost := count(f"\n{line.text}") - count(f"\n{chosen[place].text}")) <= room:
            chosen[place] = line
            room -= cost
    return chosen


def _line(entry: Entry) -> Line:
    """The citation comes first, so stored text never stands where Markdown would start a block."""
    cited = entry.context + entry.cited
    citations = f"[{'] ['.join(map(record_id, cited))}]" if cited else "Note:"
    entities = tuple(dict.fromkeys(entry.entities))
    text = f"- {citations} {harmless(entry.text)}"
    return Line(text, cited + entry.quoted, entities, cited, entry.section, entry.loaded)


def _under_headings(lines: Sequence[Line]) -> list[Line]:
    own: defaultdict[Section | None, list[Line]] = defaultdict(list)
    for line in lines:
        own[line.section].append(line)
    return [line for section, heading in _HEADING_LINES.items() if section in own for line in (heading, *own[section])]


def _closing(left_out: Mapping[Section, int], roomy: bool) -> list[Line]:
    if not left_out:
        return []
    if not roomy:
        return [Line(f"({sum(left_out.values()):,} left out)")]
    counts = ", ".join(f"{section} {number:,}" for section, number in left_out.items())
    return [Line(""), Line(f"Left out for lack of room: {counts}.")]
