"""Finding near copies among the notes on each subject. A write looks only at the latest few."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import islice

import numpy as np

from watchkeep.core.view import View
from watchkeep.notes.records import NoteRecord
from watchkeep.recall.arrays import Numbers
from watchkeep.recall.corpus import Filters, VisibleCorpus

_ALIKE_PERCENT = 80
_COMPARED_CHARACTERS = 500
# Up to this many notes on one subject, every pair is compared. Beyond it, those that sort near each other are.
_EVERY_PAIR = 1_000
_NEIGHBOURS = 3
_LARGEST_GROUP = 6
_PER_SUBJECT = 10_000
_WORTH_CACHING = 50
_PAGE = 500
_NUMBER = re.compile(r"\d+")

Groups = list[list[int]]
Subject = frozenset[frozenset[int]]
"""The things that a note is about, each as its linked set."""


class NearCopies:
    """Groups of notes that say nearly the same, each as positions, newest first.

    Linked entities are one subject. The turns of a thread are a transcript, and may repeat themselves.
    """

    def __init__(self, view: View, corpus: VisibleCorpus) -> None:
        self._view = view
        self._corpus = corpus
        self._comparable = corpus.passing(Filters(kinds=["note"])) & (corpus.column("thread") == 0)
        self._notes: Numbers = corpus.positions[self._comparable]
        self._linked: dict[int, frozenset[int]] = {}
        self._pointing: dict[frozenset[int], Numbers] = {}

    def among(self, positions: Sequence[int] | None, most: int | None = None) -> Groups:
        """The groups on the subjects of these notes, or of all. It stops once `most` notes have been compared."""
        waiting = self._notes if positions is None else _common(np.array(positions, np.int64), self._notes)
        done: set[Subject] = set()
        groups: Groups = []
        compared: set[int] = set()
        for subject, note in self._newest_first(waiting):
            if most is not None and len(compared) >= most and note.position not in compared:
                self._view.degrade(
                    "near copies were looked for on the latest subjects only; review the kind duplicate for all"
                )
                break
            if subject not in done:
                done.add(subject)
                notes = self._notes_on(subject)
                groups += self._groups_of(subject, notes) if len(notes) > 1 else []
                compared.update(own.position for own in notes)
        return sorted(groups)

    def _notes_on(self, subject: Subject) -> list[NoteRecord]:
        """Those about exactly this subject, oldest first."""
        if subject:
            candidates = reduce(_common, sorted(map(self._pointing_to, subject), key=len))
        else:
            candidates = self._corpus.positions[self._comparable & self._corpus.column("general")]
        own = (note for other, note in self._newest_first(candidates) if other == subject)
        if len(notes := list(islice(own, _PER_SUBJECT + 1))) > _PER_SUBJECT:
            self._view.degrade(f"near copies were looked for among the latest {_PER_SUBJECT:,} notes on each subject")
        return notes[:_PER_SUBJECT][::-1]

    def _pointing_to(self, thing: frozenset[int]) -> Numbers:
        if thing not in self._pointing:
            self._pointing[thing] = _common(np.array(self._view.about(thing, [NoteRecord.kind]), np.int64), self._notes)
        return self._pointing[thing]

    def _newest_first(self, positions: Numbers) -> Iterator[tuple[Subject, NoteRecord]]:
        for end in range(len(positions), 0, -_PAGE):
            notes = self._view.load(NoteRecord, positions[max(end - _PAGE, 0) : end][::-1].tolist()).values()
            self._linked |= self._view.linked_sets({e for note in notes for e in note.about if e not in self._linked})
            yield from ((frozenset([self._linked[entity] for entity in note.about]), note) for note in notes)

    def _groups_of(self, subject: Subject, notes: list[NoteRecord]) -> Groups:
        """Comparing a large subject is slow, so its groups are cached until its notes change."""
        if len(notes) < _WORTH_CACHING:
            return _groups(notes)
        cached: dict[Subject, tuple[list[int], Groups]] = self._view.cache(
            (NearCopies, self._view.reader.domains), dict
        )
        positions = [note.position for note in notes]
        if (last := cached.get(subject)) is None or last[0] != positions:
            last = cached[subject] = (positions, _groups(notes))
        return last[1]


def alike_pairs(texts: Sequence[str]) -> Iterator[tuple[int, int]]:
    """Pairs of places in the list, the earlier first."""
    from rapidfuzz import fuzz, process, utils

    plain = [utils.default_process(text[:_COMPARED_CHARACTERS]) for text in texts]
    if len(plain) <= _EVERY_PAIR:
        scores = process.cdist(plain, plain, scorer=fuzz.ratio, score_cutoff=_ALIKE_PERCENT, dtype=np.uint8)
        yield from zip(*(side.tolist() for side in np.nonzero(np.triu(scores, 1))), strict=True)
        return
    shapes = [_NUMBER.sub("0", text) for text in plain]
    for keys in (shapes, [shape[::-1] for shape in shapes]):
        order = sorted(range(len(keys)), key=keys.__getitem__)
        ordered = [plain[place] for place in order]
        for gap in range(1, _NEIGHBOURS + 1):
            scores = process.cpdist(ordered[:-gap], ordered[gap:], scorer=fuzz.ratio, score_cutoff=_ALIKE_PERCENT)
            for place in np.flatnonzero(scores).tolist():
                yield min(order[place], order[place + gap]), max(order[place], order[place + gap])


def _common(few: Numbers, many: Numbers) -> Numbers:
    """What two sorted arrays share, at a cost that follows the first."""
    shared: Numbers = few[many.searchsorted(few, "left") < many.searchsorted(few, "right")]
    return shared


def _groups(notes: Sequence[NoteRecord]) -> Groups:
    earlier: defaultdict[int, set[int]] = defaultdict(set)
    for first, second in alike_pairs([note.shown() for note in notes]):
        earlier[second].add(first)
    groups: Groups = []
    taken: set[int] = set()
    for latest in sorted(earlier, reverse=True):
        if latest not in taken:
            free = sorted(earlier[latest] - taken, reverse=True)
            group = [latest, *[place for place in free if _compete(notes[place], notes[latest])][: _LARGEST_GROUP - 1]]
            if len(group) > 1:
                taken.update(group)
                groups.append([notes[place].position for place in group])
    return groups


def _compete(first: NoteRecord, second: NoteRecord) -> bool:
    """Notes of two domains have different readers, and notes under two keys are different on purpose."""
    keys = {note.details.get("key") for note in (first, second)} - {None}
    return len(keys) < 2 and (first.domains == second.domains or not first.domains or not second.domains)
