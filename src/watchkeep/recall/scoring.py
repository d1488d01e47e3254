"""What the ranker works on: the visible notes, a query, and the scores as they add up."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from watchkeep.core.words import Word
from watchkeep.recall.arrays import Mask, Numbers, Scores
from watchkeep.recall.catalogue import Threads
from watchkeep.recall.dates import Period
from watchkeep.recall.keywords import Matches

# Each signal lies roughly between 0 and 1, and a note's score is their weighted sum.
WEIGHTS = {
    "keywords": 1.0,
    "meaning": 0.7,
    "title": 0.4,
    "speaker": 0.6,
    "entity": 0.5,
    "date": 0.9,
    "years": 1.0,
    "neighbours": 0.8,
    "reply": 0.5,
    "thread": 0.3,
    "filler": -0.3,
    "hop": 0.8,
}


class Corpus(Protocol):
    """The visible notes, numbered from 0 in the order of the log."""

    @property
    def times(self) -> Numbers: ...
    @property
    def threads(self) -> Threads | None: ...
    def column(self, name: str, notes: Numbers | None = None) -> NDArray[Any]: ...
    def match(self, words: Sequence[Word]) -> Matches: ...
    def texts(self, notes: Numbers) -> list[str]: ...


@dataclass(frozen=True)
class Query:
    words: Sequence[Word]
    allowed: Mask
    """The notes that pass the filters. The others still give context."""
    period: Period | None = None
    likeness: Scores | None = None
    """By note: 0 for an unrelated text, 1 for the same meaning, NaN where there is no vector yet."""
    nearness: Scores | None = None
    """By note, how close its entities are to those that the query names."""
    by_asker: Mask | None = None
    """The notes spoken by the query's "I"."""


@dataclass
class Ranking:
    matches: Matches
    allowed: Mask
    scores: Scores
    relevant: Mask
    """Only a note with some real tie to the query may be returned."""
    signals: dict[str, Scores] = field(default_factory=dict)
    sufficient: dict[str, Mask] = field(default_factory=dict)
    """For the signals that can make a note relevant, where they did."""

    def add(
        self, name: str, signal: Scores, *, relevant: Mask | None = None, ceiling: Scores | float | None = None
    ) -> None:
        """Adds a weighted signal, which lifts no note past `ceiling`."""
        if not WEIGHTS[name]:
            return
        gain = WEIGHTS[name] * signal
        if ceiling is not None:
            gain = np.minimum(gain, np.maximum(ceiling - self.scores, 0))
        self.signals[name] = gain
        self.scores += gain
        if relevant is not None:
            self.sufficient[name] = relevant
            self.relevant |= relevant

    def best(self, count: int) -> Numbers:
        """The highest-scoring relevant notes. Of two that tie, the later one comes first."""
        notes = (self.relevant & self.allowed).nonzero()[0]
        scores = self.scores[notes]
        if len(notes) > count:
            kept = (scores >= np.partition(scores, -count)[-count]).nonzero()[0]
            notes, scores = notes[kept], scores[kept]
        return notes[scores.argsort(kind="stable")[::-1][:count]]
