"""Cutting a message into passages that each speak of one account at most.

A sentence that might be about either of two accounts is tied to neither, as a leak is worse than a gap.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from textwrap import wrap
from typing import NamedTuple

from watchkeep.core.time import MINUTE
from watchkeep.importers.conversations.directory import Directory
from watchkeep.importers.conversations.names import person_key

Accounts = frozenset[int]

REMEMBERED = 20
"""How many earlier messages of a thread bear on the next."""

_PASSAGE_CHARACTERS = 500
_LONGEST_SENTENCE = 2000
_NEIGHBOURS, _NEIGHBOURLY = 3, 30 * MINUTE
_SENTENCE_END = re.compile(r"(?<=[.!?;])(?<!\b[A-Z]\.)(?<!\b(?:Dr|Mr|Ms|Co|vs|St)\.)(?<!\b(?:Mrs|e\.g|i\.e)\.) +")
_OF_THEM = re.compile(r"\b(?:they|them|their|theirs|he|him|his|she|her)\b", re.IGNORECASE)
_OF_THAT = re.compile(r"\W*(?:it|that|this|those|yes|no|yep|nope|agreed|approved|ok|okay|but|and|so)\b", re.IGNORECASE)
_OF_US = re.compile(r"\b(?:we|our|us|I|my)\b", re.IGNORECASE)
_OF_YOU = re.compile(r"\b(?:you|your|yours)\b", re.IGNORECASE)


class Earlier(NamedTuple):
    """What a message leaves for those that follow it."""

    at: int
    accounts: Accounts
    """All that it spoke of."""
    last: Accounts
    """Those that it ended on."""
    asks: bool


@dataclass
class Scene:
    """Who and what surrounds a message."""

    at: int
    speaker: Accounts
    """The accounts that its speaker belongs to."""
    audience: Accounts
    titled: Accounts
    """Those that its subject, its channel or its importer names."""
    earlier: Sequence[Earlier]
    loose: bool
    """It stands in a channel, where the message before it may be on another matter."""
    meant: frozenset[int]
    """Among namesakes, those whom a person has chosen."""

    @property
    def parties(self) -> Accounts:
        """The customers that take part."""
        present = self.speaker or self.audience
        return present & self.titled if len(present & self.titled) == 1 else present


@dataclass
class Passage:
    text: str
    accounts: Accounts
    """It is tied to an account only if there is exactly one."""
    continues: bool = False
    """It begins within a paragraph."""
    people: set[int] = field(default_factory=set)
    unclear: set[str] = field(default_factory=set)
    """Names that fit several people."""
    shared: set[str] = field(default_factory=set)
    """Names that fit several accounts."""


def leaves(passages: Sequence[Passage], at: int) -> Earlier:
    spoken_of = frozenset[int]().union(*(passage.accounts for passage in passages))
    return Earlier(at, spoken_of, passages[-1].accounts, "?" in passages[-1].text)


def cut(text: str, scene: Scene, directory: Directory) -> list[Passage]:
    parties = scene.parties
    context = parties or scene.titled | _carried(text, scene)
    sentences = list(_sentences(text))
    named = [_named(sentence, context, scene, directory) for _, sentence in sentences]
    in_all = frozenset[int]().union(*(one.accounts for one in named))

    passages: list[Passage] = []
    seen = topic = context
    if parties and scene.earlier and _is_recent(scene.earlier[-1], scene.at):
        topic = scene.earlier[-1].last | parties
    for index, ((joint, sentence), found) in enumerate(zip(sentences, named, strict=True)):
        if found.accounts:
            # What is said with a customer present is said to them, and so is not for another's brief either.
            topic = found.accounts if found.accounts <= parties else found.accounts | parties
            seen |= found.accounts
        elif not topic or not _goes_on(sentence, joint, sentences[index - 1][1] if index else None, scene):
            topic = parties or seen or in_all
        last = passages[-1] if passages else None
        if last and last.accounts == topic and len(last.text) + len(sentence) < _PASSAGE_CHARACTERS:
            last.text += joint + sentence
        else:
            passages.append(last := Passage(sentence, topic, continues=joint != "\n\n"))
        last.people |= found.people
        last.unclear |= found.unclear
        last.shared |= found.shared
    return passages


def _is_recent(earlier: Earlier, at: int) -> bool:
    return at - earlier.at <= _NEIGHBOURLY


def _carried(text: str, scene: Scene) -> Accounts:
    """The accounts that the thread has been speaking of. In a channel, only an answer takes them up."""
    earlier = scene.earlier
    if scene.loose:
        earlier = [one for one in earlier[-_NEIGHBOURS:] if _is_recent(one, scene.at)]
        if earlier and earlier[-1].asks and (len(earlier) == 1 or not earlier[-2].asks):
            return earlier[-1].last
        if earlier and not (earlier[-1].asks or scene.titled or _OF_THEM.search(text) or _OF_THAT.match(text)):
            return frozenset()
    return frozenset[int]().union(*(one.accounts for one in earlier))


def _goes_on(sentence: str, joint: str, before: str | None, scene: Scene) -> bool:
    """Whether a sentence that names no account stays with the matter before it."""
    if _OF_THEM.search(sentence):
        return True
    if scene.parties and (_OF_US if scene.speaker else _OF_YOU).search(sentence):
        return False
    if before is None:
        return bool(scene.earlier and scene.earlier[-1].asks) or bool(_OF_THAT.match(sentence))
    after_heading = before.endswith(":") or (len(before) < 60 and before[-1].isalnum())
    return joint != "\n\n" or after_heading or bool(_OF_THAT.match(sentence))


def _sentences(text: str) -> Iterator[tuple[str, str]]:
    """Each with what joins it to the one before."""
    for paragraph in re.split(r"\n\s*\n", text):
        joint = "\n\n"
        for line in paragraph.split("\n"):
            for sentence in filter(None, map(str.strip, _SENTENCE_END.split(line))):
                # Captions have no punctuation.
                for piece in wrap(sentence, _PASSAGE_CHARACTERS) if len(sentence) > _LONGEST_SENTENCE else [sentence]:
                    yield joint, piece
                    joint = " "
            joint = "\n" if joint == " " else joint


def _named(sentence: str, context: Accounts, scene: Scene, directory: Directory) -> Passage:
    """The accounts that a sentence names, itself or through their people. The context settles a shared name."""
    found = Passage(sentence, frozenset())
    names = list(directory.names.find(sentence))
    for name in names:
        fitting = directory.topmost(name.accounts & context or name.accounts)
        found.accounts |= fitting
        found.shared.update([name.phrase] if len(fitting) > 1 else [])
    context = found.accounts or context
    for name in (name for name in names if not name.accounts):
        if person := choose(name.phrase, scene.meant, context, scene.at, directory):
            theirs = directory.accounts_of(person, scene.at)
            found.accounts |= theirs & context or theirs
            found.people.add(person)
        else:
            found.unclear.add(name.phrase)
    # To a customer, its parent company or its subsidiary is no other customer.
    kin = {one: party for one in found.accounts for party in sorted(scene.parties) if directory.are_related(party, one)}
    found.accounts = directory.topmost({kin.get(one, one) for one in found.accounts})
    return found


def choose(name: str, meant: frozenset[int], context: Accounts, at: int, directory: Directory) -> int | None:
    """The only one, or the only one at the accounts in hand. A colleague of that name could be meant anywhere."""
    namesakes = directory.called(name)
    if len(chosen := namesakes & meant) == 1:
        return min(chosen)
    namesakes = chosen or namesakes
    is_shared = len(namesakes) > 1 or person_key(name) in directory.erased_names
    if is_shared and not any(map(directory.is_staff, namesakes)):
        namesakes = {one for one in namesakes if directory.accounts_of(one, at) & context}
    return min(namesakes) if len(namesakes) == 1 else None
