"""Whose brief it is. One for a customer holds nothing of another customer, and one for a user nothing of another."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from watchkeep.briefs.profiles import TECHNICAL_TYPES
from watchkeep.core.records import Record
from watchkeep.core.view import View
from watchkeep.graph.claims import around, holding
from watchkeep.graph.entities import mentions_in
from watchkeep.graph.people import ACCOUNT_TYPES, PARENT, of_type
from watchkeep.graph.queries import End
from watchkeep.notes.records import NoteRecord
from watchkeep.notes.users import users_of

STAFFING = re.compile(r"own(ed|er|s)|manag|assign|(^|_)(rep|csm|ae)(_|$)|sales_?person|(created|modified)_by")
"""Matches a predicate that joins one's own staff to a customer's things."""
# What is tied to more customers than this, such as a product, belongs to none of them.
_MOST_CUSTOMERS = 3
_SENTENCE_END = re.compile(r"(?<=[.!?。])\s+|\n+")
# Ids, and runs of capitalised words with the small words that a firm's name may hold.
_NAMES = re.compile(r"\b[a-z]+:\S+|\b[^\W\d_a-z]\S*(?: (?:(?:of|and|&|de|von) )?[^\W_a-z]\S*)*")
_ENDS: tuple[End, ...] = ("subject", "object")


def type_of(view: View, entity: int) -> str:
    return view.names.text(entity).partition(":")[0]


def customers_of(view: View, entities: Iterable[int]) -> dict[int, set[int]]:
    """For those that are a customer, or a customer's contact, deal or ticket: the customers, with their linked ids."""
    view.names.fetch(wanted := list(entities))
    found = defaultdict(set, {entity: {entity} for entity in of_type(view, wanted, ACCOUNT_TYPES)})
    if rest := [e for e in wanted if e not in found and type_of(view, e) not in TECHNICAL_TYPES]:
        same = view.linked_sets(rest)
        for end in _ENDS:
            edges, _ = around(view, end, same, None, lambda claim: bool(claim.object) and claim.start <= view.at)
            ties = [(e.subject, e.object or 0) for e in edges if not STAFFING.search(e.predicate)]
            ties = ties if end == "subject" else [(near, far) for far, near in ties]
            firms = set(of_type(view, [far for _, far in ties], ACCOUNT_TYPES))
            for near, far in ties:
                for entity in same[near] if far in firms else ():
                    found[entity].add(far)
    few = {entity: found[entity] for entity in wanted if 0 < len(found[entity]) <= _MOST_CUSTOMERS}
    same = view.linked_sets({firm for firms in few.values() for firm in firms})
    return {entity: {other for firm in firms for other in same[firm]} for entity, firms in few.items()}


class Boundary:
    def __init__(self, view: View, anchors: Sequence[int]) -> None:
        self._view = view
        self._anchors = view.linked(anchors)
        self.users = users_of(view, self._anchors)
        named = of_type(view, self._anchors, ACCOUNT_TYPES)
        self.customers = set(named) or {firm for firms in customers_of(view, anchors).values() for firm in firms}
        """Those that are anchors or, if none is, those to which the anchors belong."""
        self._types = {type_of(view, entity) for entity in self.customers | self.users}

    def is_other(self, entity: int) -> bool:
        """Whether it is another customer or another user."""
        if not self._types or entity in self._anchors or entity in self.customers:
            return False
        return type_of(self._view, entity) in self._types

    def outsiders(self, entities: Iterable[int]) -> set[int]:
        """Those that are another customer, or belong to other customers alone."""
        if not self.customers:
            return set()
        return {
            entity
            for entity, firms in customers_of(self._view, set(entities) - self._anchors).items()
            if firms.isdisjoint(self.customers) and any(map(self.is_other, firms))
        }

    def admitted(self, records: Iterable[Record], reached: Collection[int], shared: Collection[int]) -> list[Record]:
        """Those that may be shown, given the entities that the walk reached and those of them that others share."""
        kept = [record for record in records if not self.is_personal(record, reached)]
        if not self.customers:
            return kept
        outside = self.outsiders({entity for record in kept for entity in record.about if entity not in reached})

        def admits(record: Record) -> bool:
            if record.confirmed and self.customers.intersection(record.about):
                return True
            # What was said with a shared owner, or in a shared channel, may be about any of their customers.
            is_talk = isinstance(record, NoteRecord) and record.details.keys() & {"speaker", "thread"}
            if is_talk and all(entity in shared or entity not in reached for entity in record.about):
                return False
            return outside.isdisjoint(record.about) or any(map(self.customers.__contains__, record.about))

        return list(filter(admits, kept))

    def is_personal(self, record: Record, reached: Collection[int]) -> bool:
        """Whether a memory is that of a user whose brief this is not.

        What an agent observed belongs to the first thing that it is about: it came from that one's talk.
        """
        if not (users := users_of(self._view, record.about)):
            return False
        if self.users:
            first = next(entity for entity in record.about if entity in users)
            return self.users.isdisjoint(users if record.confirmed else [first])
        has_a_subject_here = any(entity in reached and entity not in users for entity in record.about)
        return not has_a_subject_here or (record.about[0] in users and not record.confirmed)

    def own_parts(self, records: Iterable[Record], reached: Collection[int]) -> dict[int, str]:
        """By position, the texts that also speak of another customer, without those passages."""
        mixed = [r for r in records if self.customers and not (r.confirmed and self.customers.intersection(r.about))]
        if not mixed:
            return {}
        names = sorted({name for record in mixed for name in _NAMES.findall(record.shown())})
        mentions = mentions_in(self._view, " _ ".join(names), any_case=True)
        named = {entity for mention in mentions for entity in mention.entities}.union(*(r.about for r in mixed))
        outside = self.outsiders(named.difference(reached))
        any_other = _any_of(m.phrase for m in mentions if outside.issuperset(m.entities))
        # An import has already settled whether a passage that names a parent or a subsidiary belongs here.
        strangers = outside - self._family() if outside else outside
        unrelated = _any_of(m.phrase for m in mentions if strangers.issuperset(m.entities))
        ours = _any_of(m.phrase for m in mentions if self.customers.intersection(m.entities))
        parts = {}
        for record in mixed:
            others = unrelated if isinstance(record, NoteRecord) and record.message else any_other
            is_ours, kept = outside.isdisjoint(record.about), []
            if is_ours and not others.search(record.shown()):
                continue
            # "They" goes on meaning the other customer until this one is named again.
            for sentence in _SENTENCE_END.split(record.shown()):
                is_ours = not others.search(sentence) and (is_ours or bool(ours.search(sentence)))
                kept += [sentence] * is_ours
            parts[record.position] = " ".join(kept)
        return parts

    def _family(self) -> set[int]:
        ties = holding(self._view, subjects=self.customers, predicates=PARENT)
        ties += holding(self._view, objects=self.customers, predicates=PARENT)
        return {end for tie in ties for end in (tie.subject, tie.object) if end}


def _any_of(phrases: Iterable[str]) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{'|'.join(map(re.escape, set(phrases))) or '(?!)'})\b")
