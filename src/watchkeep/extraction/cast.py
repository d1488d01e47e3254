"""Who and what the words of a message stand for. Where they could mean two, they mean neither."""

import re
from collections.abc import Iterable
from functools import cached_property

from watchkeep.core.text import fold
from watchkeep.core.view import View
from watchkeep.graph import claims
from watchkeep.graph.columns import STATES, is_closed
from watchkeep.graph.entities import describe, mentions_in
from watchkeep.graph.people import ACCOUNT_TYPES, DEAL_TYPES, EMPLOYER, PERSON_TYPES, ROLES, employers, of_type
from watchkeep.graph.records import FactRecord
from watchkeep.notes.assertions import plain, sentences
from watchkeep.notes.users import users_of

_WORD = re.compile(r"[^\W\d][\w'-]*")
_HONORIFICS = {"mr", "mrs", "ms", "dr", "prof", "herr", "frau"}
_NOT_BEFORE_A_SUBJECT = {"of", "with", "to", "for", "by", "from", "about", "under", "like", "than", "nor", "or"}
_OF_A_FIRM = re.compile(r"(?<=\w) (?:from|at) [A-Z][\w&.-]*(?: [A-Z][\w&.-]*){0,2}$")
_BY_ROLE = re.compile(r"\b(?:our|their|the|your) ((?:[\w-]+ ){0,3}[\w-]+)$", re.IGNORECASE)
_GREETED = re.compile(r"^\W*(?:hi|hello|hey|dear|thanks)\b[^,.!]{0,30}[,.!]", re.IGNORECASE)
_THIRD_PERSON = re.compile(r"\b(?:he|she|his|her|him)\b", re.IGNORECASE)
_POSSESSOR = re.compile(r"\b([A-Z][\w&.-]*)'s? (?:\w+ )?(?:budget|discount|contract|deal|renewal|price|headcount)")
_SENTENCES_BACK = 3


def unmistaken(view: View, entities: Iterable[int], preferred: Iterable[int] = ()) -> int | None:
    """The one thing that these all are or, among namesakes, the one that is preferred."""
    found = list(entities)
    if len(found) > 1:
        near = view.linked(preferred)
        found = [entity for entity in found if entity in near] or found
    return found[0] if len(found) == 1 or len(set(view.linked_sets(found).values())) == 1 else None


def people_named(view: View, name: str) -> list[int]:
    whole = (found for found in mentions_in(view, name, any_case=True) if len(found.phrase) >= len(name.rstrip(".")))
    people = of_type(view, (entity for found in whole for entity in found.entities), PERSON_TYPES)
    users = users_of(view, people)
    return [person for person in people if person not in users]


class Cast:
    """The people, firms and deals of one message. Each is looked up only once a sentence needs it."""

    def __init__(self, view: View, text: str, about: Iterable[int], speaker: int | None) -> None:
        self._view, self._text, self._about, self.speaker = view, text, list(about), speaker

    @cached_property
    def _named(self) -> list[int]:
        found = (unmistaken(self._view, one.entities, self._about) for one in mentions_in(self._view, self._text))
        return list(filter(None, found))

    @cached_property
    def _accounts(self) -> list[int]:
        """Those that it is about, else those that it names, else those of its people and deals."""
        view, everyone = self._view, [*self._about, *self._named, *filter(None, [self.speaker])]
        about = of_type(view, self._about, ACCOUNT_TYPES)
        return (
            # A note is also about the firms that it only mentions.
            [account for account in about if account not in self._named]
            or about
            or of_type(view, self._named, ACCOUNT_TYPES)
            or [firm for firms in employers(view, everyone).values() for firm in firms]
        )

    @cached_property
    def _people(self) -> dict[int, list[str]]:
        """Those who can go by a first name here, with the words of their names."""
        view = self._view
        staff = (claim.subject for claim in claims.holding(view, objects=self._accounts, predicates=EMPLOYER))
        people = describe(view, of_type(view, [*self._about, *self._named, *staff], PERSON_TYPES))
        return {number: _WORD.findall(fold(person.name)) or [""] for number, person in people.items()}

    def mentioned(self) -> tuple[list[int], list[str]]:
        """The entities that the text names, and the names that fit several people and so stand for none."""
        view = self._view
        named, unclear = [], []
        for found in mentions_in(view, self._text):
            # A user is named by `about` alone: a note about one is theirs, and is hidden from everyone else.
            entities = [entity for entity in found.entities if entity not in users_of(view, found.entities)]
            people = of_type(view, entities, PERSON_TYPES)
            if len(people) < 2 and len(of_type(view, entities, ACCOUNT_TYPES | DEAL_TYPES)) < 2:
                named += entities
            elif meant := unmistaken(view, entities, [*self._people, *self._accounts, *self._deals(self._accounts)]):
                named.append(meant)
            elif people:
                unclear.append(found.phrase)
        return named, unclear

    def subjects(self, words: str, before: str) -> list[int]:
        """The people whom these words end in. `before` is the text that leads up to them."""
        # "Jonas found a job and left the company" has its subject in the first clause.
        if words.endswith(" and"):
            words += " I" if re.match(r"I\b", words) else " he"
        *others, last = re.split(r" (?:and|&) ", _OF_A_FIRM.sub("", words.strip()))
        if not (person := self._subject(last, f"{before} {' and '.join(others)}")):
            return []
        # "Jonas and Omar left" has two subjects, and "I met Jonas and Omar left" has one.
        partner = self._called(_WORD.findall(others[-1].rpartition(",")[2])) if others else None
        return list(dict.fromkeys([*filter(None, [partner]), person]))

    def _subject(self, words: str, before: str) -> int | None:
        if not (tokens := _WORD.findall(words)) or not words.endswith(tokens[-1]):
            return None
        if tokens[-1] in ("I", "i"):
            return self.speaker
        if tokens[-1].lower() in ("he", "she"):
            return self._last_named(f"{before} {words[: -len(tokens[-1])]}")
        for size in range(min(len(tokens), 4), 0, -1):
            lead = tokens[-size - 1] if size < len(tokens) else ""
            if person := self._called(tokens[-size:], after=lead):
                return None if lead.lower() in _NOT_BEFORE_A_SUBJECT else person
        role = _BY_ROLE.search(words)
        return self._holder_of(role[1]) if role else None

    def _called(self, tokens: list[str], after: str = "") -> int | None:
        if len(tokens) != 1:
            named = people_named(self._view, " ".join(tokens))
            return unmistaken(self._view, named, self._about) or unmistaken(self._view, named, self._people)
        word = fold(tokens[0]).removesuffix("'s")
        # Hans Weber is not Jonas Weber.
        may_be_surname = tokens[0][0].isupper() and (after.lower() in _HONORIFICS or not after[:1].isupper())
        fitting = [p for p, name in self._people.items() if word == name[0] or (may_be_surname and word == name[-1])]
        chosen = [person for person in fitting if person in self._about and person != self.speaker]
        return unmistaken(self._view, chosen or fitting or people_named(self._view, word))

    def _last_named(self, before: str) -> int | None:
        """The one person whom the last sentence names or, if it only says "he" or "she" too, the one before."""
        earlier = [_GREETED.sub("", plain(before[start:end])) for start, end in sentences(before)]
        for place, sentence in enumerate(reversed(earlier[-_SENTENCES_BACK:])):
            names = re.findall(r"\b[A-ZÀ-Þ][\w'-]+(?: [A-ZÀ-Þ][\w'-]+)*", sentence)
            found = {self._subject(name.removesuffix("'s"), "") for name in names if not _THIRD_PERSON.fullmatch(name)}
            if people := found - {None, self.speaker}:
                return people.pop() if len(people) == 1 else None
            if (place or sentence.rstrip().endswith((".", "!", "?"))) and not _THIRD_PERSON.search(sentence):
                break
        return None

    def _holder_of(self, role: str) -> int | None:
        held = claims.holding(self._view, subjects=self._people, predicates=ROLES)
        facts = self._view.load(FactRecord, (claim.position for claim in held)).values()
        return unmistaken(self._view, {fact.subject for fact in facts if fold(str(fact.value)) == fold(role)})

    def firm(self, words: str, among: Iterable[int] = ()) -> int | None:
        """The firm of this name. One `among` those given may go by its first word."""
        view = self._view
        for number, known in describe(view, among).items():
            if f"{fold(known.name)} ".startswith(f"{fold(words)} "):
                return number
        whole = [one for one in mentions_in(view, words, any_case=True) if len(one.phrase) >= len(words.rstrip("."))]
        return unmistaken(view, of_type(view, whole[0].entities, ACCOUNT_TYPES), among) if whole else None

    def party(self, sentence: str) -> int | None:
        """The deal or the account that a sentence speaks of: the one that it names, else the message's."""
        view = self._view
        if owner := _POSSESSOR.search(plain(sentence)):
            if firm := self.firm(owner[1], self._accounts):
                return firm
            if not self._called([owner[1]]) and owner[1].lower() not in ("that", "it", "here", "there", "year"):
                return None
        named = [entity for one in mentions_in(view, sentence) for entity in one.entities]
        # Many accounts have a deal called "Renewal 2027".
        deals = of_type(view, named, DEAL_TYPES)
        deals = self._open([deal for deal in deals if not self._accounts or deal in self._deals(self._accounts)])
        about = self._open(of_type(view, self._about, DEAL_TYPES))
        choices = (deals, of_type(view, named, ACCOUNT_TYPES), about, self._accounts)
        return unmistaken(view, dict.fromkeys(next(filter(None, choices), ())))

    def open_deal(self, account: int) -> int | None:
        return unmistaken(self._view, self._open(self._deals([account])))

    def _open(self, deals: list[int]) -> list[int]:
        view = self._view
        stages = view.load(FactRecord, (c.position for c in claims.holding(view, subjects=deals, predicates=STATES)))
        closed = {fact.subject for fact in stages.values() if is_closed(fact)}
        return [deal for deal in deals if deal not in closed]

    def _deals(self, accounts: list[int]) -> list[int]:
        view = self._view
        near = [claim.subject for claim in claims.holding(view, objects=accounts)]
        near += [claim.object for claim in claims.holding(view, subjects=accounts) if claim.object]
        return of_type(view, near, DEAL_TYPES)
