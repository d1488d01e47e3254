"""Whether what a user says of themselves, in English, takes the place of what they said before. Pure functions."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from watchkeep.core.words import ENGLISH_STOP_WORDS, stems
from watchkeep.notes.assertions import is_asserted, plain, sentences

_SELF = r"(?:(?:I|we|(?:the )?user)(?:'m|'re|'ve)? |im )"
_BEFORE_THE_VERB = r"(?:(?:am|are|is|do|does|have|has|just|now|recently|currently|actually|finally|still|really) )*"
# Matters on which a person has one answer at a time, each with the words that lead up to it.
_MATTERS = {
    "home": r"(?:liv(?:es?|ing)|based) in|(?:moved|relocated)(?: back)?(?: from [\w ]+?)? to",
    "employer": r"work(?:s|ing)? (?:at|for)|(?:started|got) (?:working|a new job|a job) at",
    "job": r"work(?:s|ing)? as(?: an?)?",
}
_MATTER = re.compile(
    rf"{_SELF}?{_BEFORE_THE_VERB}(?:{'|'.join(f'(?P<{name}>{words})' for name, words in _MATTERS.items())})"
    r" (?!(?:an?|the|my|our|home|night)\b)"
    r"|(?:my|our) (?:new |current )?(?P<own>(?:favou?rite|preferred) \w+|(?:\w+ )?(?:name|address|e-?mail|number|size"
    r"|budget|plan|time ?zone|manager)) (?:is(?: now)?|(?:has )?changed to) ",
    re.IGNORECASE,
)
_CLAUSE_END = re.compile(
    r"[,;] (?:and |but |so )?| (?:and|but|so|because) (?=(?:I|we|my|our|now)\b)| but ", re.IGNORECASE
)
_OPENING = re.compile(r"^(?:(?:actually|now|well|and|but) )+", re.IGNORECASE)
_ENDED = re.compile(
    r"\b(?:no longer|any ?(?:more|longer)|stopped|quit|gave up|used to(?= [a-z]+(?<!ing)\b))\b ?", re.IGNORECASE
)
_NOT = re.compile(r"\bnot |n't\b", re.IGNORECASE)
_ANOTHER_TIME = re.compile(
    r"\b(?:in (?:19|20)\d\d|years ago|when|also|too|during|weekends?|for a \w+)\b", re.IGNORECASE
)
_SAYS_NOTHING = frozenset(stems(" ".join(ENGLISH_STOP_WORDS) + " m re ve im user now still really actually currently"))


class Said(NamedTuple):
    """One clause. An empty one asserts nothing that can be compared."""

    matter: str = ""
    """One on which there is one answer at a time; "self" for anything else that is said of oneself."""
    words: frozenset[str] = frozenset()
    denied: bool = False
    ended: bool = False


def said_in(text: str) -> list[Said]:
    found = []
    for start, end in sentences(text):
        sentence, at = plain(text[start:end]), 0
        for clause in _CLAUSE_END.split(sentence):
            at = sentence.find(clause, at)
            is_meant = is_asserted(sentence, at, at + len(clause)) and not _ANOTHER_TIME.search(clause)
            found.append(_read(_OPENING.sub("", clause)) if is_meant else Said())
    return found


def _read(clause: str) -> Said:
    ended = bool(_ENDED.search(clause))
    affirmed, denials = _NOT.subn("", _ENDED.sub("", clause))
    matter = "self" if re.match(_SELF, affirmed, re.IGNORECASE) else ""
    if lead := _MATTER.match(affirmed):
        matter, affirmed = (lead["own"] or str(lead.lastgroup)).lower(), affirmed[lead.end() :]
    # An address or a size is compared as it is written.
    words = affirmed.lower().rstrip(".!").split() if lead and lead["own"] else set(stems(affirmed)) - _SAYS_NOTHING
    return Said(matter, frozenset(words), ended or bool(denials), ended)


def fate(earlier: Sequence[Said], later: Sequence[Said]) -> str | None:
    """What the later text does to the earlier one, in words. Only a denial is sure: one also moves to Linux."""
    pairs = [(old, new) for old in earlier for new in later if old.words and new.words and old.matter == new.matter]
    partly = "partly " * (len(earlier) > 1)
    if any(_reverses(old, new) for old, new in pairs):
        return f"{partly}superseded"
    return f"perhaps {partly}superseded" if any(_gives_another_answer(old, new) for old, new in pairs) else None


def _reverses(old: Said, new: Said) -> bool:
    # "I no longer smoke" ends "I smoke cigars", but "I am not allergic" may leave "I am allergic to nuts" true.
    covers = new.words <= old.words if new.ended and new.matter else new.words == old.words
    return old.denied != new.denied and covers


def _gives_another_answer(old: Said, new: Said) -> bool:
    only_adds_detail = old.words <= new.words or new.words <= old.words
    return old.matter not in ("", "self") and not (old.denied or new.denied or only_adds_detail)
