"""Who agrees with an observation, and the optional policy that promotes it once enough do.

An agent that was told a claim and repeats it is an echo, and does not count.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from watchkeep.core.records import Record
from watchkeep.core.results import Model
from watchkeep.core.settings import Setting
from watchkeep.core.text import fold
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.graph import claims
from watchkeep.graph.columns import Columns
from watchkeep.graph.queries import stated_facts
from watchkeep.graph.records import FactRecord, is_single
from watchkeep.missions.deliveries import Telling, tellings_of
from watchkeep.notes.queries import repeated_notes
from watchkeep.notes.reading import appraise
from watchkeep.notes.records import NoteRecord, SightingRecord
from watchkeep.recall.corpus import Filters, VisibleCorpus, newest_first
from watchkeep.review.queries import with_trait

# An echo is looked for among this many of the latest notes on the same entities.
_LATEST_NOTES = 200


class PromotionPolicy(Model):
    authors: int
    """How many must agree."""


POLICY = Setting("promotion", PromotionPolicy)


class Agreement(NamedTuple):
    copies: list[Record]
    """The live observations that make the same claim, oldest first, itself included."""
    authors: list[str]
    """Those who came to it on their own."""
    echoes: list[str]
    rivals: list[Record]
    """The confirmed records that it would take the place of."""
    redundant: bool = False
    """The same is already confirmed."""


class Witnesses:
    """Weighs observations for one view, and keeps the notes that it has loaded."""

    def __init__(self, view: View) -> None:
        self._view = view
        self._notes: dict[tuple[int, ...], list[tuple[str, NoteRecord]]] = {}

    def agreement(self, record: Record) -> Agreement:
        view = self._view
        if isinstance(record, FactRecord):
            copies, sources, rivals, redundant = self._about_fact(record)
        elif isinstance(record, NoteRecord):
            copies, sources, rivals, redundant = self._about_note(record)
        else:
            copies, sources, rivals, redundant = [record], [record.position], [], False
        sightings = view.load(
            SightingRecord, view.derived_from([copy.position for copy in copies], [SightingRecord.kind])
        ).values()
        repeated = [seen for seen in sightings if any(seen.target == copy.position for copy in copies)]
        tellings = [telling for telling, _ in tellings_of(view, sources)]
        names: dict[int, str] = {}
        independent: set[int] = set()
        for statement in sorted([*copies, *repeated], key=lambda statement: statement.position):
            # One caller under several names is one author.
            caller = statement.via or statement.author
            names.setdefault(caller, view.names.text(statement.author))
            if not self._is_echo(statement, sources, tellings):
                independent.add(caller)
        authors = list(dict.fromkeys(name for caller, name in names.items() if caller in independent))
        echoes = list(dict.fromkeys(name for name in names.values() if name not in authors))
        return Agreement(copies, authors, echoes, rivals, redundant)

    def _is_echo(self, statement: Record, sources: Sequence[int], tellings: list[Telling]) -> bool:
        revised = statement.revises if isinstance(statement, NoteRecord) else None
        earlier = set(statement.derived_from) - {*statement.parents, revised}
        return any(source in earlier for source in sources) or any(
            telling.position < statement.position
            and (telling.agent in (statement.author, statement.via) or telling.position in earlier)
            for telling in tellings
        )

    def _about_fact(self, fact: FactRecord) -> tuple[list[Record], list[int], list[Record], bool]:
        view, predicate = self._view, fact.predicate
        subjects = view.linked(fact.about[:1])
        targets = view.linked([fact.object]) if fact.object else {None}
        stated = stated_facts(view.db, subject=subjects, predicate=[predicate])
        pointing = sorted(other.position for other in stated if other.object in targets)
        same = {p: r for p, r in view.records(pointing).items() if r.parts.get("value") == fact.parts.get("value")}
        at = max(view.at, fact.valid_from)
        during = view.shifted(at=at if fact.valid_to is None else min(at, fact.valid_to - 1))
        held = [claim for claim in claims.at_positions(view, same) if claim.covers(during.at)]
        ends = {claim.end for claim in held if claim.position == fact.position}
        copies = {fact.position, *(c.position for c in held if c.status == "observed" and c.end in ends)}
        confirmed = claims.holding(during, subjects=subjects, predicates=[predicate])
        differing = [claim.position for claim in confirmed if claim.position not in same]
        single = is_single(view, predicate) or claims.tables_among(Columns(view, [predicate]), confirmed)
        rivals = list(view.records(differing).values()) if single else []
        return [same[position] for position in sorted(copies)], list(same), rivals, len(differing) < len(confirmed)

    def _about_note(self, note: NoteRecord) -> tuple[list[Record], list[int], list[Record], bool]:
        view, said = self._view, _plain_words(note.shown())
        holding_it = {r.position: (words, r) for words, r in self._notes_on(note) if said in words}
        holding_it[note.position] = (said, note)
        standings = view.standings(holding_it)
        equal = [
            (standings[position].status(r.confirmed), r)
            for position, (words, r) in sorted(holding_it.items())
            if words == said and standings[position].live and _same_frame(r, note)
        ]
        copies: list[Record] = [r for status, r in equal if status == "observed" or r is note]
        return copies, list(holding_it), self._key_holders(note), any(status == "confirmed" for status, _ in equal)

    def _notes_on(self, note: NoteRecord) -> list[tuple[str, NoteRecord]]:
        if note.about not in self._notes:
            view = self._view
            latest = islice(view.stream(view.about(view.linked(note.about), [NoteRecord.kind])[::-1]), _LATEST_NOTES)
            self._notes[note.about] = [(_plain_words(r.shown()), r) for r in latest if isinstance(r, NoteRecord)]
        return self._notes[note.about]

    def _key_holders(self, note: NoteRecord) -> list[Record]:
        if not (key := note.details.get("key")):
            return []
        pages = newest_first(self._view, Filters(about=note.about, key=key, statuses=["confirmed"]))
        slot = (self._view.linked(note.about), note.domains)
        return [r for page in pages for r in page if (self._view.linked(r.about), r.domains) == slot]


def _plain_words(text: str) -> str:
    """A text without its case, spacing and closing stop. Spaces at both ends let `in` match whole words."""
    return f" {' '.join(word.strip('.,;:!') for word in fold(text).split())} "


def _same_frame(first: NoteRecord, second: NoteRecord) -> bool:
    """Equal words are one claim only if they are about the same things, in one thread, and end together."""

    def frame(note: NoteRecord) -> object:
        return set(note.about), note.valid_to, note.details.get("thread")

    return frame(first) == frame(second)


def agreed(view: View, positions: list[int] | None = None) -> Iterator[tuple[Record, list[str]]]:
    """The observations that meet the policy, among these or all, each with the authors who agree.

    What contradicts a confirmed record, or rests on a disputed one, is left for a person.
    """
    if (policy := POLICY.get(view)) is None:
        return
    witnesses = Witnesses(view)
    weighed: set[int] = set()
    for record in view.stream(_repeated(view) if positions is None else positions):
        if record.position in weighed or record.dropped or view.standing(record).verdict is not None:
            continue
        agreement = witnesses.agreement(record)
        weighed.update(copy.position for copy in agreement.copies)
        contested = agreement.rivals or agreement.redundant
        if len(agreement.authors) >= policy.authors and not contested and not appraise(view, [record])[0].marks.doubts:
            yield record, agreement.authors


def promote_agreed(tx: Writer, positions: list[int] | None = None) -> list[Record]:
    due = list(agreed(tx, positions))
    for record, authors in due:
        tx.stamping(source="feedback").annotate(record, "confirmed", f"promoted by policy: {', '.join(authors)} agree")
    return [record for record, _ in due]


def _repeated(view: View) -> list[int]:
    """The observed notes and facts that more than one author could have stated."""
    slots: defaultdict[tuple[int, str], dict[int, int]] = defaultdict(dict)
    # Two agents that hand in one conversation are no two witnesses, so a candidate is left for a person.
    for fact in stated_facts(view.db, position=set(with_trait(view, "observed")) - set(with_trait(view, "candidate"))):
        slots[fact.subject, fact.predicate][fact.position] = fact.author
    facts = [position for authors in slots.values() if len(set(authors.values())) > 1 for position in authors]
    corpus = VisibleCorpus(view)
    observed = corpus.passing(Filters(kinds=["note"], statuses=["observed"]))
    notes = corpus.positions[observed]
    # Equal words have equal sketches.
    _, sketch, counts = np.unique(corpus.column("sketch")[observed], axis=0, return_inverse=True, return_counts=True)
    sighted = np.isin(notes, repeated_notes(view.db))
    return sorted(facts + notes[sighted | (counts[sketch.ravel()] > 1)].tolist())
