"""Discriminators that a person wrote, as a condition (`db_cpu > 80`) or in English ("DB CPU stays low").

Each clause is held against the live signals, else against the symptom. One that cannot be decided is no evidence.
"""

import operator
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from typing import Any

import numpy as np

from watchkeep.core.text import clip, fold
from watchkeep.diagnosis import tuning
from watchkeep.diagnosis.cases import FLAGS, Kind, Live
from watchkeep.diagnosis.terms import key_words
from watchkeep.diagnosis.unusual import quote


class Trend(Enum):
    UP = "up"
    DOWN = "down"
    LOW = "low"
    """Small, whether or not it fell."""
    FLAT = "flat"


@dataclass(frozen=True)
class Phrase:
    """What a clause speaks of, and which way it went."""

    text: str
    subject: frozenset[str]
    trend: Trend | None
    negated: bool


_TREND_WORDS = {
    Trend.UP: "high higher up rise rises rose rising raised climb spike grow grew growth increase elevated surge jump "
    "saturated pegged pinned maxed multiply doubled tripled soar",
    Trend.DOWN: "down fall fell drop decrease lower lowered reduced shrink shrank collapse dip",
    Trend.LOW: "low idle small zero quiet",
    Trend.FLAT: "flat normal unchanged steady stable constant usual fine healthy unaffected",
}
_TRENDS = {word: trend for trend, words in _TREND_WORDS.items() for word in key_words(words)}
_NEGATIONS = frozenset(key_words("no not never without none nor neither nothing absent cannot false"))
_ASIDES = frozenset(
    key_words(
        "stay remain show look see seen say said just very still only itself there when if does did do check true"
    )
    + key_words("preceded happened")
)
_UNITS = frozenset(key_words("pct percent ms s sec seconds min minutes bytes count total num avg mean recent last ago"))
_CLAUSE_END = re.compile(r"[;\n]|&&|[.,](?:\s|$)|\s(?:and|but|while|whereas)\s", re.IGNORECASE)

# What each claim makes of each observation. A pair that is not listed decides nothing.
_VERDICTS = {
    Trend.UP: {Trend.UP: True, Trend.DOWN: False, Trend.LOW: False, Trend.FLAT: False},
    Trend.DOWN: {Trend.UP: False, Trend.DOWN: True, Trend.LOW: True, Trend.FLAT: False},
    Trend.LOW: {Trend.UP: False, Trend.DOWN: True, Trend.LOW: True, Trend.FLAT: True},
    Trend.FLAT: {Trend.UP: False, Trend.DOWN: False, Trend.FLAT: True},
}


def clauses(text: str) -> list[str]:
    return [clause for part in _CLAUSE_END.split(text) if (clause := part.strip())]


def read_phrase(text: str) -> Phrase:
    words = key_words(re.sub(r"n['’]t\b", " not", text))
    trends = [_TRENDS[word] for word in words if word in _TRENDS]
    subject = frozenset(words) - _TRENDS.keys() - _NEGATIONS - _ASIDES
    return Phrase(text, frozenset(subject), trends[-1] if trends else None, not _NEGATIONS.isdisjoint(words))


def metric_words(metric: str) -> frozenset[str]:
    """The words that a phrase must hold to name this metric."""
    words = frozenset(key_words(metric))
    return frozenset(words - _UNITS - _TRENDS.keys()) or words


def agrees(claim: Phrase, observed: Trend) -> bool | None:
    """To name a thing with no trend, as in "deadlocks", is to claim more of it."""
    held = _VERDICTS[claim.trend or Trend.UP].get(observed)
    return None if held is None else held != claim.negated


MOST_CLAUSES = 12

_COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    **dict.fromkeys((">=", "≥", "at least"), operator.ge),
    **dict.fromkeys(("<=", "≤", "at most"), operator.le),
    **dict.fromkeys(("==", "="), operator.eq),
    **dict.fromkeys(("!=", "≠"), operator.ne),
    **dict.fromkeys((">", "above", "over", "exceeds", "more than", "greater than", "higher than"), operator.gt),
    **dict.fromkeys(("<", "below", "under", "less than", "fewer than", "lower than"), operator.lt),
}
_COMPARISON = re.compile("|".join(rf"\b{sign}\b" if sign[0].isalpha() else sign for sign in _COMPARISONS))
_IS_A_NUMBER = re.compile(r"\b(?:is|was|equals)(?= -?\d[\d,.]*$)")
_QUANTITY = re.compile(r"(-?\d[\d,]*(?:\.\d+)?(?:e[+-]?\d+)?|-?\.\d+) ?(%|[a-z]+)?")
_SECONDS = {"ms": 0.001, "s": 1, "sec": 1, "second": 1, "min": 60, "minut": 60, "h": 3600, "hour": 3600, "day": 86400}
_PERCENTAGES = {"pct", "percent"}
_GAUGES = {"cpu", "util", "usag", "satur"}


@dataclass(frozen=True)
class Reading:
    """What the live incident says of one clause."""

    clause: str
    weight: float = 0.0
    """In log-odds for the cause: positive when the clause holds, negative when it does not, 0 when undecided."""
    seen: str = ""
    """What decided it."""
    partial: bool = False
    """Only some of its words were found."""

    @property
    def outcome(self) -> str:
        return "does not hold" if self.weight < 0 else "holds in part" if self.partial else "holds"


def weigh(readings: Sequence[Reading]) -> float:
    """A discriminator claims all its clauses: one that fails outweighs one that holds, and part of it proves less."""
    weights = [reading.weight for reading in readings]
    return (min([0.0, *weights]) + sum(weights)) / max(len(weights), 1)


def refutes(readings: Sequence[Reading]) -> bool:
    """A condition of the discriminator is false, or its words are plainly so."""
    return (
        any(reading.weight <= -tuning.CONDITION_WEIGHT for reading in readings)
        or weigh(readings) <= -tuning.WORDS_WEIGHT
    )


class Examiner:
    """`among_past` says where a live number lies among the past ones, when they differ enough to tell."""

    def __init__(self, live: Live, among_past: Callable[[int], Trend | None]) -> None:
        self._live = live
        self._among_past = among_past

    def examine(self, discriminator: str) -> list[Reading]:
        return [self._examine(clause) for clause in clauses(discriminator)[:MOST_CLAUSES]]

    def _examine(self, clause: str) -> Reading:
        phrase = read_phrase(clause)
        return self._as_condition(phrase) or self._by_signals(phrase) or self._by_symptom(phrase) or Reading(clause)

    def _as_condition(self, phrase: Phrase) -> Reading | None:
        text = _IS_A_NUMBER.sub("=", fold(phrase.text))
        if not (sign := _COMPARISON.search(text)):
            return None
        subject, target = read_phrase(text[: sign.start()]), text[sign.end() :].strip(" \"'`")
        outcomes = {column: self._compare(column, sign[0], target) for column in self._named(subject)}
        if subject.negated and sign[0][0].isalpha():
            outcomes = {column: None if held is None else not held for column, held in outcomes.items()}
        # Words that merely resemble a condition's terms say nothing of whether it is met.
        undecided = Reading(phrase.text) if _QUANTITY.match(target) and fold(phrase.text) not in self._said else None
        if sign[0] not in phrase.text and not sign[0][0].isalpha():
            # "The pool size was 8" tells of one occurrence, and the next need not repeat it exactly.
            return self._decide(
                phrase, {column: held or None for column, held in outcomes.items()}, tuning.WORDS_WEIGHT
            )
        return self._decide(phrase, outcomes, tuning.CONDITION_WEIGHT) or undecided

    def _compare(self, column: int, sign: str, target: str) -> bool | None:
        fingerprint, compare = self._live.fingerprint, _COMPARISONS[sign]
        if fingerprint.entries["kind"][column] == Kind.LABEL:
            return compare(fingerprint.show(column), target) if compare in (operator.eq, operator.ne) else None
        if not (quantity := _QUANTITY.match(target)):
            return None
        level, limit = float(fingerprint.entries["level"][column]), float(quantity[1].replace(",", ""))
        words, unit = key_words(fingerprint.names[column][1]), "".join(key_words(quantity[2] or "")) or quantity[2]
        if unit == "%" and abs(level) <= 1 and not _PERCENTAGES.intersection(words):
            level *= 100
        elif unit in _SECONDS and (own := next((word for word in words if word in _SECONDS), None)):
            limit *= _SECONDS[unit] / _SECONDS[own]
        return compare(level, limit)

    def _by_signals(self, phrase: Phrase) -> Reading | None:
        if not (columns := self._named(phrase)):
            return None
        # "Handshake errors" names `error_rate` only in part, and that signal says little of it.
        spoken_of = phrase.subject - set(key_words(self._live.fingerprint.show(columns[0])))
        unnamed = spoken_of - set(key_words(" ".join(self._live.fingerprint.names[columns[0]])))
        coverage = 1 - len(unnamed) / max(len(phrase.subject), 1)
        outcomes = {column: self._holds(phrase, column) for column in columns}
        return self._decide(phrase, outcomes, tuning.WORDS_WEIGHT * coverage) if coverage > 0 else None

    def _holds(self, phrase: Phrase, column: int) -> bool | None:
        fingerprint = self._live.fingerprint
        entry = fingerprint.entries[column]
        if entry["kind"] == Kind.LABEL and (label := fingerprint.show(column)) not in FLAGS:
            if set(key_words(label)) <= set(key_words(phrase.text)):
                return not phrase.negated
            stated = read_phrase(label).trend
            return agrees(phrase, stated) if stated and phrase.trend else None
        if entry["kind"] == Kind.LABEL:
            # A flag's name may hold the trend itself, as `pool_size_lowered` does.
            name = read_phrase(fingerprint.names[column][1])
            raised = (fingerprint.show(column) == "true") != name.negated
            claimed = agrees(phrase, name.trend or Trend.UP) if phrase.trend else not phrase.negated
            return None if claimed is None else claimed == raised
        trend = self._trend(column)
        if trend is None or not (phrase.trend or phrase.negated or entry["kind"] == Kind.WINDOW):
            return None
        return agrees(phrase, trend)

    def _trend(self, column: int) -> Trend | None:
        fingerprint = self._live.fingerprint
        entry = fingerprint.entries[column]
        if entry["kind"] == Kind.WINDOW:
            if fingerprint.deviates[column]:
                return Trend.UP if entry["change"] > 0 else Trend.DOWN
            return Trend.FLAT if abs(entry["change"]) < tuning.STEADY_CHANGE else None
        if among_past := self._among_past(column):
            return among_past
        level, words = float(entry["level"]), set(key_words(fingerprint.names[column][1]))
        if words & (_PERCENTAGES | _GAUGES) and 0 < level <= 100:
            percent = 100 * level if level <= 1 and not words & _PERCENTAGES else level
            if percent >= tuning.HIGH_PERCENT:
                return Trend.UP
            return Trend.LOW if percent <= tuning.LOW_PERCENT and "error" not in words else None
        return Trend.LOW if level == 0 else None

    def _by_symptom(self, phrase: Phrase) -> Reading | None:
        if not phrase.subject or not self._symptom:
            return None
        said = max(self._symptom, key=lambda said: (len(phrase.subject & said.subject), -len(said.subject)))
        shared = len(phrase.subject & said.subject)
        coverage = shared / len(phrase.subject)
        if coverage < tuning.LEAST_COVERAGE or shared < min(2, len(phrase.subject)):
            return None
        if phrase.trend and said.trend:
            held = agrees(phrase, said.trend)
            held = (not held if held != phrase.negated else None) if said.negated and held is not None else held
        elif phrase.trend in (Trend.FLAT, Trend.LOW, Trend.DOWN) or said.trend in (Trend.FLAT, Trend.LOW):
            held = None
        else:
            held = phrase.negated == said.negated
        if held is None:
            return None
        weight = tuning.WORDS_WEIGHT * coverage**2
        return Reading(phrase.text, weight if held else -weight, self._symptom[said], coverage < 0.75)

    def _decide(self, phrase: Phrase, outcomes: dict[int, bool | None], weight: float) -> Reading | None:
        decided = {column: held for column, held in outcomes.items() if held is not None}
        if len(set(decided.values())) != 1:
            return None
        column, held = next(iter(decided.items()))
        entity, metric = self._live.fingerprint.names[column]
        return Reading(
            phrase.text, weight if held else -weight, f"{entity} {metric} is {self._live.fingerprint.show(column)}"
        )

    def _named(self, phrase: Phrase) -> list[int]:
        """The live signals that the phrase names most fully."""
        words = set(key_words(phrase.text))
        names = self._live.fingerprint.names
        fits = {
            column: (len(needed), len(words.intersection(key_words(f"{names[column][0]} {names[column][1]}"))))
            for needed, columns in self._metrics.items()
            if needed and needed <= words
            for column in columns
        }
        best = max(fits.values(), default=None)
        return sorted(column for column, fit in fits.items() if fit == best)

    @cached_property
    def _metrics(self) -> dict[frozenset[str], list[int]]:
        columns: dict[frozenset[str], list[int]] = {}
        for column, (_, metric) in enumerate(self._live.fingerprint.names):
            columns.setdefault(metric_words(metric), []).append(column)
        return columns

    @cached_property
    def _symptom(self) -> dict[Phrase, str]:
        """The clauses of the symptom, of the labels and of the unusual lines, each with how it is cited."""
        said = {clause: f"the symptom says “{clip(clause, 120)}”" for clause in clauses(self._live.text)}
        prints = self._live.fingerprint
        for column in np.flatnonzero(prints.entries["kind"] == Kind.LABEL).tolist():
            if (label := prints.show(column)) not in FLAGS:
                for clause in clauses(label):
                    said.setdefault(clause, f"{' '.join(prints.names[column])} is {clip(label, 120)}")
        for entity in self._live.lines.loudness:
            for mark in (mark for mark in self._live.lines.telling(entity)[:MOST_CLAUSES] if mark.kind != "gone"):
                for clause in clauses(mark.text):
                    said.setdefault(clause, f"{entity} {quote(mark)}")
        return {read_phrase(clause): citation for clause, citation in said.items()}

    @cached_property
    def _said(self) -> str:
        return fold(self._live.text)
