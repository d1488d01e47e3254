"""The searchable records that one view can see, and filters on them. Every statistic comes from these alone."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from watchkeep.core.records import Record
from watchkeep.core.view import View
from watchkeep.core.words import Word, label
from watchkeep.episodes.reading import records_about
from watchkeep.notes.records import DecisionRecord
from watchkeep.notes.users import users_of
from watchkeep.recall.arrays import Mask, Numbers, Rows, below, find_sorted
from watchkeep.recall.catalogue import STATES, Catalogue, Known, Selection, Threads, select
from watchkeep.recall.keywords import Matches
from watchkeep.recall.queries import KINDS, OCCURRENCE, SOURCES

_PAGE = 100
# No record points to this number. With no entity at all, a filter would let everything through.
_NO_ENTITY = 0


@dataclass(frozen=True)
class Filters:
    """A record must pass every filter that is set. It needs all of `tags`, and any one of each other collection."""

    about: Collection[int] = ()
    general: bool = False
    """With `about`, also take records that point to no entity."""
    kinds: Collection[str] = ()
    sources: Collection[str] = ()
    authors: Collection[str] = ()
    statuses: Collection[str] = ()
    tags: Collection[str] = ()
    thread: str | None = None
    speaker: str | None = None
    key: str | None = None
    since: int | None = None
    until: int | None = None
    ended: bool = False
    """Also take notes that are past their end."""
    items: bool = False
    """Also take the values of the key-value store."""
    owners: Collection[str] = ()
    """With `about` and `items`, the ids of the users whose values are taken."""
    users: Collection[int] | None = None
    """Take personal memories only of the users among these entities. None takes everyone's."""


EVERYTHING = Filters()


def asking_about(view: View, entities: Collection[int], user_ids: Collection[str] = ()) -> Filters:
    """What a reader gets who asks about these entities and these users, whom the graph need not know.

    A personal memory needs its user to be asked about. Only an operator who asks about no user gets everyone's.
    """
    users = {*user_ids, *map(view.names.text, users_of(view, view.linked(entities)))}
    operator = view.reader.confirms
    return Filters(
        about=entities or ([_NO_ENTITY] if user_ids else []),
        items=operator,
        owners=users if operator else (),
        users=None if operator and not users else entities,
    )


class VisibleCorpus:
    """The live records that have happened by `view.at`, numbered from 0 in the order of the log.

    With `among`, only those at these positions and, with `general`, those that point to no entity. The work then
    does not grow with the rest of the store.

    Key-value items are left out unless `items` asks for them: each belongs to its namespace, which is often one user's.
    """

    def __init__(
        self,
        view: View,
        *,
        ended: bool = False,
        among: Collection[int] | None = None,
        general: bool = False,
        items: bool = False,
    ) -> None:
        self._view = view
        self._catalogue = view.cache(Catalogue, Catalogue)
        self._records: dict[int, Record] = {}
        self.known = known = self._catalogue.known(view)
        self.narrowed = among is not None
        lag = view.at - view.now
        slot, source = (
            (Selection, self.narrowed, general, items),
            (len(known.open), len(known.verdicts), ended, among, lag),
        )
        held: Selection | None = known.scope.derived.get(slot)
        if not (held and held.source == source and held.since <= view.at < held.until):
            entries = known.open if among is None else self._narrowed_to(among, general)
            if not items:
                entries = entries[~known.columns["item"][entries]]
            held = known.scope.derived[slot] = select(
                known, source, entries, view.at, None if ended else view.now, held
            )
        self.layout, self.states = held.layout, held.states
        self.entries, self.times = held.layout.entries, held.layout.times

    def __len__(self) -> int:
        return len(self.entries)

    @cached_property
    def positions(self) -> Numbers:
        return self.column("position")

    @property
    def threads(self) -> Threads | None:
        return self.layout.threads

    def column(self, name: str, notes: Numbers | None = None) -> NDArray[Any]:
        return self.layout.column(name, notes)

    def match(self, words: Sequence[Word]) -> Matches:
        word, note, postings = self._find([word.terms for word in words])
        if any(len(word.terms) > 1 for word in words):
            # A note that holds a word under two stems counts once, by the first.
            _, rows = np.unique(word * len(self) + note, return_index=True)
            word, note, postings = word[rows], note[rows], postings.take(rows)
        lengths = self.column("length", note)
        return Matches.scored(words, word, note, postings, lengths, self.layout.mean_length, len(self))

    def records(self, notes: Numbers) -> dict[int, Record]:
        """By note. One whose entity has just moved out of reach is left out."""
        wanted = dict(zip(notes.tolist(), self.column("position", notes).tolist(), strict=True))
        if missing := [position for position in wanted.values() if position not in self._records]:
            self._records |= self._view.records(missing)
        return {note: self._records[position] for note, position in wanted.items() if position in self._records}

    def texts(self, notes: Numbers) -> list[str]:
        records = self.records(notes)
        return [records[note].shown() if note in records else "" for note in notes.tolist()]

    def about(self, entities: Iterable[int]) -> Mask:
        """The notes that point to any of these entities."""
        return self._mask(find_sorted(self.entries, self._entries_at(records_about(self._view, entities, KINDS)))[0])

    def personal_to_others(self, asked: Iterable[int]) -> Mask:
        """The notes that are about users, none of whom is among these entities."""
        personal = self._mask(self.layout.personal)
        if len(self.layout.personal):
            personal &= ~self.about(users_of(self._view, self._view.linked(asked)))
        return personal

    def labelled(self, field: str, values: Collection[str]) -> Mask:
        """The notes that have any of these values of a property."""
        return self._mask(self._find([[label(field, value) for value in values]])[1])

    def passing(self, filters: Filters) -> Mask:
        view, passes = self._view, np.ones(len(self), np.bool_)
        for name, values in (
            ("kind", [KINDS.index(kind) for kind in filters.kinds]),
            ("source", [SOURCES.index(source) for source in filters.sources]),
            ("author", [view.names.number("author", author) or -1 for author in filters.authors]),
            ("state", [STATES[status] for status in filters.statuses]),
            ("thread", [label("thread", filters.thread)] if filters.thread else []),
        ):
            if values:
                column = self.states if name == "state" else self.column(name)
                passes &= column == values[0] if len(values) == 1 else np.isin(column, values)
        if filters.about:
            passes &= self.about(view.linked(filters.about)) | (filters.general and self.column("general"))
        if filters.users is not None:
            passes &= ~self.personal_to_others(filters.users)
        for field, value in (
            ("speaker", filters.speaker),
            ("key", filters.key),
            *(("tag", tag) for tag in filters.tags),
        ):
            if value:
                passes &= self.labelled(field, [value])
        if filters.since is not None:
            passes &= self.times >= filters.since
        if filters.until is not None:
            passes &= self.times < filters.until
        return passes

    def _mask(self, notes: Numbers) -> Mask:
        mask = np.zeros(len(self), np.bool_)
        mask[notes] = True
        return mask

    def _entries_at(self, positions: Collection[int]) -> Numbers:
        return find_sorted(self.known.columns["position"], np.fromiter(positions, np.int64))[0]

    def _narrowed_to(self, positions: Collection[int], general: bool) -> Numbers:
        known = self.known
        entries = known.open[find_sorted(known.open, self._entries_at(set(positions)))[0]]
        if general:
            about_something = entries[~known.columns["general"][entries]]
            entries = np.concatenate([below(known.scope.general.rows, known.size), about_something])
        return np.sort(entries, kind="stable")

    def _find(self, groups: Sequence[Sequence[int]]) -> tuple[Numbers, Numbers, Rows]:
        """The visible postings of groups of terms, and for each its group and its note."""
        terms = {term for group in groups for term in group}
        among = self.entries if self.narrowed else None
        found = self._catalogue.postings.find(self._view.db, terms, self.known.stored, among)
        packed = [b"".join([found[term] for term in group]) for group in groups]
        ends = np.fromiter(accumulate([len(part) // OCCURRENCE.itemsize for part in packed]), np.intp)
        postings = np.frombuffer(b"".join(packed), OCCURRENCE)
        notes, rows = self.layout.locate(postings["entry"])
        return ends.searchsorted(rows, "right"), notes, postings.take(rows)


def tagged(view: View, tag: str, author: str) -> list[int]:
    """Positions of the records that this author gave this tag, for `among`. Some may be hidden."""
    known, entries = _with_label(view, "tag", [tag])
    own = entries[known.columns["author"][entries] == (view.names.number("author", author) or -1)]
    return list(known.columns["position"][own].tolist())


def items_of(view: View, users: Collection[str]) -> list[int]:
    """Positions of every value that the key-value store has held for the users with these ids. Some may be hidden."""
    if not users:
        return []
    known, entries = _with_label(view, "owner", users)
    return list(known.columns["position"][entries].tolist())


def _with_label(view: View, field: str, values: Collection[str]) -> tuple[Known, Numbers]:
    catalogue = view.cache(Catalogue, Catalogue)
    known = catalogue.known(view)
    found = catalogue.postings.find(view.db, {label(field, value) for value in values}, known.stored)
    entries = np.frombuffer(b"".join(found.values()), OCCURRENCE)["entry"]
    return known, entries[entries < known.size]


def filtered(view: View, filters: Filters) -> tuple[VisibleCorpus, Mask]:
    """A corpus that is narrowed to the filters' entities, and which of its notes pass the other filters."""
    if not filters.about:
        corpus = VisibleCorpus(view, ended=filters.ended, items=filters.items)
        return corpus, corpus.passing(filters)
    among = records_about(view, view.linked(filters.about), KINDS) + items_of(view, filters.owners)
    corpus = VisibleCorpus(view, ended=filters.ended, among=among, general=filters.general, items=filters.items)
    return corpus, corpus.passing(replace(filters, about=()))


def newest_first(view: View, filters: Filters) -> Iterator[list[Record]]:
    """Pages of the live records that pass the filters, by occurrence."""
    corpus, passing = filtered(view, filters)
    notes = np.flatnonzero(passing)
    positions = corpus.positions[notes[np.argsort(corpus.times[notes], kind="stable")[::-1]]]
    for start in range(0, len(positions), _PAGE):
        yield list(view.records(positions[start : start + _PAGE].tolist()).values())


def decisions_about(view: View, entities: Iterable[int]) -> list[DecisionRecord]:
    """The decisions taken by `at` about any of these entities or, with none, about anything. Newest first."""
    pages = newest_first(view, replace(asking_about(view, list(entities)), kinds=[DecisionRecord.kind]))
    return [record for page in pages for record in page if isinstance(record, DecisionRecord)]
