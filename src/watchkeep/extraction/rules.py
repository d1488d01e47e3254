"""What is worth keeping in a text, by rules alone: errors, decisions, preferences and what names a known entity."""

import re
from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

from watchkeep.graph.records import DEPENDS_ON, OWNED_BY

OF_THE_TOOL = ("failure", "quirk")
"""In a tool's output, these topics say something about the tool itself."""

_MOST_CLAIMS = 20
_MOST_SENTENCES = 2_000
_LONGEST_SENTENCE = 500

_SENTENCE = re.compile(r"[^\s>*#-][^\n]*?(?:[.!?](?=\s+[^\sa-z])|$)", re.MULTILINE)
_JSON_FIELD = re.compile(r'"[\w.-]+":\s*"(?:[^"\\]|\\.)*"')
_VARYING = re.compile(r"\b[0-9a-f-]*\d[\w:.-]*")
NEGATION = re.compile(r"\b(?:no|not|never|cannot|without)\b|n['’]t\b", re.IGNORECASE)
_ROUTINE = re.compile(r"\b(?:DEBUG|TRACE|INFO)\b|\b(?i:(?:0|no) (?:errors?|failures?|failed))\b")
_TOPICS = {
    "failure": r"\w*(?:error|exception)\b|\b(?:fail(?:s|ed|ure)?|fatal|panic|denied|refused|timed out|crash\w*)\b",
    "quirk": r"\b(?:deprecated|rate.limit\w*|truncat\w+|paginat\w+|at most|requires|must be|only accepts)\b",
    "decision": r"\b(?:decided|agreed|approved|chose|we will|going with|decision:)",
    "preference": r"\b(?:prefers?|would rather|please (?:always|never|do not|don't)|(?:always|never) use)\b",
}
_PATTERNS = {topic: re.compile(pattern, re.IGNORECASE) for topic, pattern in _TOPICS.items()}
_RELATION = re.compile(r"(.+?) (depends on|reads from|is owned by) (.+)", re.IGNORECASE)


class Candidate(NamedTuple):
    """Something to remember, and where its passage lies in the text."""

    start: int
    end: int
    text: str
    topic: str | None = None
    key: str | None = None
    relation: tuple[str, str, str] | None = None
    """A subject, a predicate and an object or value, in words."""


def by_rules(text: str, names_an_entity: Callable[[str], bool], *, from_tool: bool) -> Iterator[Candidate]:
    """A line that repeats with other numbers counts once. Errors and the like come before mere mentions."""
    topical: dict[str, Candidate] = {}
    plain: dict[str, Candidate] = {}
    for start, end in _sentences(text):
        sentence = text[start:end].strip()
        if sentence.count(" ") < 2 or sentence.endswith("?"):
            continue
        shape, topic = shape_of(sentence), topic_of(sentence, from_tool)
        key = key_for(sentence, topic, from_tool)
        kept = topical if topic else plain
        if len(kept) < _MOST_SENTENCES and not _ROUTINE.search(sentence):
            kept.setdefault(shape, Candidate(start, end, sentence, topic, key, _relation(sentence)))
    mentions = (candidate for candidate in plain.values() if names_an_entity(candidate.text))
    chosen = list(islice(topical.values(), _MOST_CLAIMS))
    return iter(sorted([*chosen, *islice(mentions, _MOST_CLAIMS - len(chosen))]))


def _sentences(text: str) -> Iterator[tuple[int, int]]:
    """Where each lies. Of one that is too long, its JSON fields stand for it, or else its start does."""
    for found in _SENTENCE.finditer(text):
        long = len(found[0]) > _LONGEST_SENTENCE
        fields = [field.span() for field in _JSON_FIELD.finditer(text, *found.span())] if long else []
        for start, end in fields or [found.span()]:
            yield start, min(end, start + _LONGEST_SENTENCE)


def shape_of(sentence: str) -> str:
    return _VARYING.sub("#", " ".join(sentence.lower().split()))


def key_for(sentence: str, topic: str | None, from_tool: bool) -> str | None:
    """The same failure or quirk of a tool has the same key, so only its latest sighting stands."""
    return f"{topic}: {shape_of(sentence)[:100]}" if from_tool and topic in OF_THE_TOOL else None


def topic_of(sentence: str, from_tool: bool) -> str | None:
    return next(
        (t for t, pattern in _PATTERNS.items() if (from_tool or t != "quirk") and pattern.search(sentence)), None
    )


def _relation(sentence: str) -> tuple[str, str, str] | None:
    found = None if NEGATION.search(sentence) else _RELATION.fullmatch(sentence)
    return found and (found[1], OWNED_BY if "owned" in found[2].lower() else DEPENDS_ON, found[3].rstrip(".!"))
