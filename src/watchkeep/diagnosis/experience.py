"""All that one reader has seen of some entities' text, from which it tells what is unusual in an incident."""

from collections import deque
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import chain, starmap
from typing import NamedTuple

from pydantic_core import from_json

from watchkeep.core.view import View
from watchkeep.diagnosis import tuning
from watchkeep.diagnosis.cases import Case, RawSignals, type_of
from watchkeep.diagnosis.history import History
from watchkeep.diagnosis.looks import Sample, Seen, read_signals, unpack_seen
from watchkeep.diagnosis.normal import healthy_looks, healthy_sample
from watchkeep.diagnosis.questions import entity_numbers, linked_ids
from watchkeep.diagnosis.unusual import Lines, Mark, Normal, Vocabulary, find_unusual

KEPT = 2


class Sources(NamedTuple):
    """All that an `Experience` depends on, so an equal one can be used again at any position."""

    ids: Mapping[str, Sequence[str]]
    """For each entity, itself and those linked to it."""
    healthy: Mapping[str, Sequence[tuple[int, bytes]]]
    """The position and the looks of each record."""
    cases: Sequence[Case]


class Experience:
    def __init__(self, sources: Sources) -> None:
        self.sources = sources
        self._vocabulary = Vocabulary(sources.ids)
        self._unpack, self._samples, self._own = cache(unpack_seen), cache(self._read_samples), cache(self._own_normal)
        self._past: dict[int, Lines] = {}

    def unusual(self, seen: Mapping[str, Seen]) -> Lines:
        own = {entity: self._own(entity) for entity in seen}
        borrowed = {kind: self._peers_normal(kind, seen) for kind in {type_of(one) for one in seen if not own[one]}}
        normals = {entity: own[entity] or borrowed[type_of(entity)] for entity in seen}
        return find_unusual(seen, normals, normal_known=not borrowed)

    def unusual_in(self, case: Case) -> Lines:
        if case.position not in self._past:
            found = self.unusual({one: self._unpack(packed) for one, packed in case.looks.items()})
            marks = {entity: [_cited(mark, case, entity) for mark in own] for entity, own in found.marks.items()}
            self._past[case.position] = replace(found, marks=marks)
        return self._past[case.position]

    def _own_normal(self, entity: str) -> Normal | None:
        healthy, spared = self._samples(entity)
        if healthy or spared:
            return Normal(self._vocabulary, healthy, spared)
        # It has only ever been seen in trouble. What it showed whatever the fault is no sign of one.
        by_fault = {case.label.fault: (case, one) for case, one in self._looks_at(entity) if case.label}
        if len(by_fault) < tuning.ENOUGH_LOOKS:
            return None
        first, *rest = starmap(self._sample, list(by_fault.values())[-tuning.MOST_SAMPLES :])
        common = {line: text for line, text in first.lines.items() if all(line in other.lines for other in rest)}
        return Normal(self._vocabulary, [first._replace(lines=common)], [])

    def _peers_normal(self, kind: str, seen: Mapping[str, Seen]) -> Normal:
        """From the latest look at each entity of this type: one in good health, or else the one in this incident."""
        peers = [entity for entity in self.sources.ids if type_of(entity) == kind]
        latest = {peer: seen[peer] for peer in peers if peer in seen}
        healthy = {peer: well[-1] for peer in peers if (well := self._samples(peer)[0])}
        others = [Sample(lines, peer, {}) for peer, lines in latest.items() if peer not in healthy]
        return Normal(self._vocabulary, list(healthy.values()), others, borrowed=True)

    def _read_samples(self, entity: str) -> tuple[list[Sample], list[Sample]]:
        """Its looks when healthy, and in incidents that struck others."""
        ids = self.sources.ids[entity]
        kept = sorted((position, one, looks) for one in ids for position, looks in self.sources.healthy.get(one, ()))
        healthy = [healthy_sample(one, position, from_json(looks)) for position, one, looks in kept]
        spared = [(case, one) for case, one in self._looks_at(entity) if _struck(case).isdisjoint(ids)]
        return healthy, list(starmap(self._sample, spared[-tuning.MOST_SAMPLES :]))

    def _sample(self, case: Case, entity: str) -> Sample:
        return Sample(self._unpack(case.looks[entity]), entity, case.look_records[entity])

    def _looks_at(self, entity: str) -> list[tuple[Case, str]]:
        ids = self.sources.ids[entity]
        return [(case, one) for case in self.sources.cases for one in ids if one in case.looks]


def _cited(mark: Mark, case: Case, entity: str) -> Mark:
    """A line that is gone already says where it was seen."""
    return mark if mark.citation else mark._replace(record=case.look_records[entity][mark.line.look], seen_on=entity)


def _struck(case: Case) -> set[str | None]:
    """Its cause's entity, and its subjects, unless those are merely all the many that were looked at."""
    chosen = len(case.subjects) == 1 or not case.subjects.issuperset(case.looks)
    return {case.label and case.label.entity, *(case.subjects if chosen else ())}


def experience_of(view: View, entities: Iterable[str], cases: Collection[Case]) -> Experience:
    names = sorted(set(entities))
    links = linked_ids(view, names)
    ids = {name: links.get(name, [name]) for name in names}
    numbers = entity_numbers(view, chain(*ids.values()))
    records = healthy_looks(view, numbers.values())
    healthy = {
        name: [(one.position, one.parts["looks"]) for one in records[number]] for name, number in numbers.items()
    }
    sources = Sources(ids, healthy, [case for case in cases if case.looks])
    kept: deque[Experience] = view.scoped_cache(Experience, lambda: deque(maxlen=KEPT))
    if not (found := next((one for one in kept.copy() if one.sources == sources), None)):
        kept.append(found := Experience(sources))
    return found


def lines_in(view: View, signals: RawSignals, own: Collection[int]) -> Lines:
    """The unusual lines among these signals. `own` are the episodes that are this very incident."""
    if not (seen := read_signals(signals)):
        return Lines()
    cases = [case for case in History(view).cases if case.position not in own]
    return experience_of(view, seen, cases).unusual(seen)
