"""A look is a signal that is a text of lines, such as a log or a tool's output. This reads it into lines that recur."""

import re
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

from pydantic_core import from_json, to_json

from watchkeep.core.masking import mask
from watchkeep.diagnosis import tuning
from watchkeep.episodes.logs import lines_of, masked, reads_as_trouble, shape

ITSELF = "@"
"""Stands for the entity's own name, so that one fault reads the same wherever it strikes."""

_WORDS = re.compile(r"([^\W\d]+)")


class Line(NamedTuple):
    look: str
    shape: str
    """The line without what varies: times, ids, amounts and the entity's own name."""


Seen = dict[Line, str]
"""One entity's lines on one occasion, each with the text of its last occurrence."""


class Sample(NamedTuple):
    """One entity's lines on one occasion, and where they are kept."""

    lines: Seen
    entity: str
    records: Mapping[str, int]
    """By look. Empty for lines that came with the question."""


def looks_in(signals: Mapping[str, Any]) -> dict[str, str]:
    """Of one entity's signals, those that are looks. A few words are a label, unless they stand among looks."""
    texts = {name: value for name, value in signals.items() if isinstance(value, str) and len(value.split(None, 1)) > 1}
    long = ("\n" in text.strip() or len(text.split()) > tuning.LABEL_WORDS for text in texts.values())
    return texts if any(long) else {}


def bare_name(entity: str) -> str:
    """As a log would write it: `checkout` for `service:shop/checkout`."""
    return re.split("[:/]", entity)[-1] or entity


def name_pattern(names: Iterable[str]) -> re.Pattern[str]:
    longest_first = sorted(set(names), key=lambda name: (-len(name), name))
    return re.compile(rf"(?<![^\W_])(?:{'|'.join(map(re.escape, longest_first))})(?![^\W_])", re.IGNORECASE)


def read_signals(signals: Mapping[str, Mapping[str, Any]]) -> dict[str, Seen]:
    return {entity: read_looks(entity, looks) for entity in sorted(signals) if (looks := looks_in(signals[entity]))}


def read_looks(entity: str, looks: Mapping[str, str]) -> Seen:
    """Credentials are masked as they are in the store, so that a live text and a stored one read alike."""
    own, seen = name_pattern([bare_name(entity)]), {}
    for look in sorted(looks):
        texts = {shape(own.sub(ITSELF, masked(line))): line for line in lines_of(mask(looks[look])[0])}
        for general, text in zip(_without_values(texts), texts.values(), strict=True):
            seen[Line(look, general)] = text
    return seen


def _without_values(shapes: Collection[str]) -> list[str]:
    """A place between two words that many different words fill, such as a user's name, holds a value."""
    split = [["", "", *_WORDS.split(line), "", ""] for line in shapes]
    fillers: defaultdict[tuple[str, ...], set[str]] = defaultdict(set)
    places = [
        (parts, at, (*parts[at - 2 : at], *parts[at + 1 : at + 3]))
        for parts in split
        for at in range(3, len(parts) - 2, 2)
        if parts[at - 2]
    ]
    for parts, at, around in places:
        fillers[around].add(parts[at])
    for parts, at, around in places:
        if len(fillers[around]) >= tuning.MANY_VALUES and not reads_as_trouble(parts[at]):
            parts[at] = "*"
    return ["".join(parts) for parts in split]


def troubles(seen: Mapping[str, Seen]) -> str:
    """The lines that read as trouble. They need no history, so a long one is searched by them."""
    return "\n".join(line.shape for lines in seen.values() for line in lines if reads_as_trouble(line.shape))


def pack_seen(seen: Seen) -> bytes:
    return zlib.compress(to_json([[*line, text] for line, text in seen.items()]), 1)


def unpack_seen(packed: bytes) -> Seen:
    return {Line(look, general): text for look, general, text in from_json(zlib.decompress(packed))}
