"""Who stands behind an observation, and what stands against it. One who was told a claim and repeats it is an echo."""

from collections.abc import Sequence
from typing import NamedTuple

from watchkeep.core.records import Record
from watchkeep.core.text import fold
from watchkeep.core.view import View
from watchkeep.graph import claims
from watchkeep.graph.records import is_single
from watchkeep.recall.corpus import Filters, newest_first
from watchkeep.review.spread import tellings_of

# An echo is looked for among this many of the latest notes on the same entities.
_LATEST_NOTES = 200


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
        self._notes: dict[tuple[int, ...], list[tuple[str, Record]]] = {}

    def agreement(self, record: Record) -> Agreement:
        view = self._view
        if record.kind == "fact":
            copies, sources, rivals, redundant = self._about_fact(record)
        elif record.kind == "note":
            copies, sources, rivals, redundant = self._about_note(record)
        else:
            copies, sources, rivals, redundant = [record], [record.position], [], False
        sightings = view.records(view.derived_from([copy.position for copy in copies], ["sighting"])).values()
        repeated = [seen for seen in sightings if any(seen.data["target"] == copy.position for copy in copies)]
        tellings = view.records({telling for _, telling in tellings_of(view, sources)})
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

    def _is_echo(self, statement: Record, sources: Sequence[int], tellings: dict[int, Record]) -> bool:
        earlier = set(statement.derived_from) - {statement.data.get("target"), statement.data.get("revises")}
        return any(source in earlier for source in sources) or any(
            telling.position < statement.position
            and (telling.data["agent"] in (statement.author, statement.via) or telling.position in earlier)
            for telling in tellings.values()
        )

    def _about_fact(self, fact: Record) -> tuple[list[Record], list[int], list[Record], bool]:
        view, predicate = self._view, fact.data["predicate"]
        subjects = view.linked(fact.about[:1])
        targets = view.linked([fact.data["object"]]) if "object" in fact.data else {None}
        sql = "SELECT position, object FROM facts WHERE subject IN ? AND predicate = ? ORDER BY position"
        pointing = [position for position, target in view.db.query(sql, list(subjects), predicate) if target in targets]
        same = {p: r for p, r in view.records(pointing).items() if r.parts.get("value") == fact.parts.get("value")}
        during = view.shifted(at=min(max(view.at, fact.data["valid_from"]), fact.data.get("valid_to", 2**62) - 1))
        held = [claim for claim in claims.at_positions(view, same) if claim.covers(during.at)]
        ends = {claim.end for claim in held if claim.position == fact.position}
        copies = {claim.position for claim in held if claim.status == "observed" and claim.end in ends} | {
            fact.position
        }
        confirmed = claims.holding(during, subjects=subjects, predicates=[predicate])
        differing = [claim.position for claim in confirmed if claim.position not in same]
        rivals = list(view.records(differing).values()) if is_single(view, predicate) else []
        return [same[position] for position in sorted(copies)], list(same), rivals, len(differing) < len(confirmed)

    def _about_note(self, note: Record) -> tuple[list[Record], list[int], list[Record], bool]:
        view, said = self._view, plain_words(note.shown())
        holding_it = {r.position: (words, r) for words, r in self._notes_on(note) if said in words}
        holding_it[note.position] = (said, note)
        standings = view.standings(holding_it)
        equal = [
            (standings[position].status(r.confirmed), r)
            for position, (words, r) in sorted(holding_it.items())
            if words == said and standings[position].live and _same_frame(r, note)
        ]
        copies = [r for status, r in equal if status == "observed" or r is note]
        return copies, list(holding_it), self._key_holders(note), any(status == "confirmed" for status, _ in equal)

    def _notes_on(self, note: Record) -> list[tuple[str, Record]]:
        if note.about not in self._notes:
            view, found = self._view, []
            for record in view.stream(view.about(view.linked(note.about), ["note"])[::-1]):
                found.append((plain_words(record.shown()), record))
                if len(found) == _LATEST_NOTES:
                    break
            self._notes[note.about] = found
        return self._notes[note.about]

    def _key_holders(self, note: Record) -> list[Record]:
        if not (key := note.json("details", {}).get("key")):
            return []
        pages = newest_first(self._view, Filters(about=note.about, key=key, statuses=["confirmed"]))
        slot = (self._view.linked(note.about), note.domains)
        return [r for page in pages for r in page if (self._view.linked(r.about), r.domains) == slot]


def plain_words(text: str) -> str:
    """A text without its case, spacing and closing stop. Spaces at both ends let `in` match whole words."""
    return f" {' '.join(word.strip('.,;:!') for word in fold(text).split())} "


def _same_frame(first: Record, second: Record) -> bool:
    """Equal words are one claim only if they are about the same things, in one thread, and end together."""

    def frame(note: Record) -> object:
        return set(note.about), note.data.get("valid_to"), note.json("details", {}).get("thread")

    return frame(first) == frame(second)
