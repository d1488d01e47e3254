"""Telling what an English sentence asserts from what it asks, supposes, wishes or denies."""

import re
from collections.abc import Iterator

_SENTENCE = re.compile(
    r"\S.*?(?:(?<!\b[A-Z])(?<!\b[MD][rs])(?<!\bMrs)(?<!\b\d)(?<!\be\.g)(?<!\bi\.e)(?<!\bapprox)[.!?]+(?=\s)"
    # A number can end a sentence, but "1. July" goes on.
    r"|(?<=\b\d)[.!?](?=\s+(?!Jan|Feb|Mar|Apr|May|Ju[nl]|Aug|Sep|O[ck]t|Nov|De[cz])\S)(?=\s)"
    # Mail is wrapped, so a line ends a sentence only if the next does not carry on in small letters or figures.
    r"|(?<!\bto)(?<!\bat)(?<!\bin)(?<!\bof)(?<!\bas)(?<!\bleft)(?<!\bif)(?<!\bthat)(?=\n(?![a-z\d€$£]))|\Z)",
    re.DOTALL,
)
_FRESH_START = re.compile(r";|\s[-–—]+\s|—|\b(?:but|however|so)\b(?! that)", re.IGNORECASE)
_HEDGE = re.compile(
    r"\b(?:if|unless|whether|in case|in the event|suppos\w+|imagine|assum\w+|hypothetical\w*|pretend|let's say|once"
    r"|until|as soon as|provided|maybe|perhaps|probably|possibl[ey]|might|could|would|should|rumou?r\w*|allegedly"
    r"|hop(?:e|es|ing|efully)|wish\w*|wants?|wanted|ask(?:s|ed|ing)? for|request(?:s|ed|ing)|propos(?:e|es|ed"
    r"|ing)|suggest\w*"
    r"|push(?:es|ed|ing)? for|looking for|demand\w*|doubt|thought|dream\w*|jok\w+|den(?:y|ies|ied)|wrongly|false"
    r"|expect\w*|ideally|fear|worr\w+|risk|wait\w*|pending|make sure|ensure|for example|nobody|no one|neither"
    r"|not|never|cannot)\b"
    r"|n't\b|'d (?:like|need|prefer|want)|\b(?:please|to) (?:confirm|check)\b",
    re.IGNORECASE,
)
# Courtesies that only look like hedges.
_COURTESY = re.compile(
    r"\b(?:(?:in case|if) you (?:\S+ ){0,2}(?:heard|missed|know|aware|seen)(?: it)?"
    r"|(?:wanted|want|would like|'d like) to (?:let you know|tell you|share|flag|inform you|say|confirm)"
    r"|(?:happy|pleased|glad|delighted) to confirm|(?:thought )?you (?:should|might|may) (?:already )?know"
    r"|should (?:mention|add|say|tell you)|as (?:requested|proposed)|hope (?:you|all|this)[^,.]*,|(?:sorry"
    r"|apologies)[^,.]*,)",
    re.IGNORECASE,
)
_QUESTION = re.compile(r"\W*(?:has|have|had|is|are|was|were|did|does|do|will|can|what|why|who|how)\s(?!been)", re.I)
_NEW_QUESTION = re.compile(r"(?:[,;]|\s[-–—]+)\s*(?:so |and )?(?:can|could|would|will|do|shall|should|who|what|how)\b")
_TAKEN_BACK = re.compile(
    r"\b(?:if|unless|provided|subject to|assuming|kidding|not true|or so I thought|out of the question|not possible"
    r"|too (?:high|much|low))\b",
    re.IGNORECASE,
)
_CLAUSE_END = re.compile(r"[;:]\s|\s[-–—]+\s|,\s(?!(?:but )?(?:only )?(?:if|unless|provided|subject|assuming|just))")


def plain(text: str) -> str:
    """With straight apostrophes and plain spaces, and every character in its place."""
    return text.translate({0x2019: "'", 0x2018: "'", 0xA0: " ", 0x202F: " ", 10: " ", 13: " ", 9: " "})


def sentences(text: str) -> Iterator[tuple[int, int]]:
    """Where each lies."""
    return ((found.start(), found.start() + len(found[0].rstrip())) for found in _SENTENCE.finditer(text))


def is_asserted(sentence: str, start: int, end: int) -> bool:
    """Whether the speaker vouches for these words of a `plain` sentence, going by what stands around them."""
    lead, rest = _COURTESY.sub("", _FRESH_START.split(sentence[:start])[-1]), sentence[end:]
    if "?" in rest and not _NEW_QUESTION.search(rest):
        return False
    return not (
        _HEDGE.search(lead)
        or (_QUESTION.match(lead) and "," not in lead)
        or _TAKEN_BACK.search(_CLAUSE_END.split(rest)[0])
    )
