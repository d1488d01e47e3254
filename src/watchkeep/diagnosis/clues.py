"""The evidence for and against each entity as the origin of a fault: its signals, its checks and its changes."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from math import exp, exp2
from statistics import geometric_mean
from typing import Literal, NamedTuple

import numpy as np

from watchkeep.core.text import clip, inline
from watchkeep.core.time import DAY, HOUR, MINUTE, show_duration
from watchkeep.core.view import View
from watchkeep.diagnosis.cases import Live
from watchkeep.diagnosis.fingerprint import Kind
from watchkeep.diagnosis.phrases import metric_words
from watchkeep.diagnosis.words import stems
from watchkeep.feeds.changes import Change, read_changes
from watchkeep.feeds.checks import latest_checks

HALF_LIFE = 6 * HOUR
CHECK_STRENGTHS = {"fail": 0.8, "error": 1.0, "warn": 0.4}
UNNAMED = 0.4
"""The weight of the other metrics when the symptom names one that deviates."""

# Factors by which a change multiplies the odds that its entity is the origin.
CHANGE = 12.0
NAMED_IN_ERROR = 6.0
LATE_HALF_LIFE = 2 * MINUTE
"""A deploy is often reported when it ends, just after it broke something. Much later, it is the repair."""
_HARMLESS_CHANGES = frozenset({"owner", "incident"})


class Clue(NamedTuple):
    entity: str
    kind: Literal["trouble", "healthy", "change", "odds"]
    strength: float = 0.0
    """For trouble, from 0 to 1. For a change or other odds, the factor less one by which it raises them."""
    reason: str = ""
    records: tuple[int, ...] = ()


Watched = Callable[[Mapping[int, str], int], Iterable[Clue]]
"""What the watch knows of some entities around a time. It is a higher layer, so the caller passes it down."""


def fading(apart: int) -> float:
    """How much something counts when it began so long before or after the fault."""
    return exp2(-abs(apart) / HALF_LIFE)


def of_signals(live: Live) -> Iterator[Clue]:
    prints, said = live.fingerprint, set(stems(live.text))
    deviating = np.flatnonzero(prints.deviates).tolist()
    metrics = {prints.names[index][1] for index in deviating}
    named = {metric for metric in metrics if not said.isdisjoint(metric_words(metric))}
    moves: dict[str, float] = {}
    for index in deviating:
        (entity, metric), change = prints.names[index], abs(float(prints.entries["change"][index]))
        relevance = UNNAMED if named and metric not in named else 1
        if entity not in live.about:
            moves[entity] = max(moves.get(entity, 0), 1 + change * relevance)
        yield Clue(entity, "trouble", (1 - exp(-change)) * relevance, f"{inline(metric)} is {prints.show(index)}")
    # The entity that moved further than the others is the likelier origin. That the symptom is loud says nothing.
    usual = geometric_mean(moves.values() or [1])
    yield from (Clue(entity, "odds", (move / usual) ** 3 - 1) for entity, move in moves.items())
    windows = np.flatnonzero(prints.entries["kind"] == Kind.WINDOW).tolist()
    yield from (Clue(entity, "healthy") for entity in {prints.names[index][0] for index in windows})


def of_checks(view: View, ids: Mapping[int, str], onset: int) -> Iterator[Clue]:
    for check in latest_checks(view, ids):
        if strength := CHECK_STRENGTHS.get(check.status):
            reason, fresh = f"{inline(check.name)}: {check.status}", fading(min(check.time - onset, 0))
            yield Clue(ids[check.entity], "trouble", strength * fresh, reason, (check.record.position,))
        elif check.status == "pass" and check.time >= onset - DAY:
            yield Clue(ids[check.entity], "healthy")


def of_changes(
    view: View, ids: Mapping[int, str], onset: int, symptom: str, applies: Callable[[Change], bool]
) -> Iterator[Clue]:
    said = set(stems(symptom))
    for change in read_changes(view.shifted(at=min(view.at, onset + HALF_LIFE)), ids, since=onset - 2 * DAY):
        age, is_schema = onset - change.time, change.kind == "schema"
        # A change of schema is dated when it was seen, which for dbt's catalog is after the run that it broke.
        strength = CHANGE * (fading(age) if age >= 0 or is_schema else exp2(age / LATE_HALF_LIFE))
        if is_schema and not said.isdisjoint(stems(change.summary or "")):
            strength *= NAMED_IN_ERROR
        if strength >= CHANGE * fading(2 * DAY) and change.kind not in _HARMLESS_CHANGES and applies(change):
            yield Clue(ids[change.entity], "change", strength, _change_in_words(change, age), (change.record.position,))


def _change_in_words(change: Change, age: int) -> str:
    when = f"{show_duration(age)} before it began" if age >= 0 else f"seen {show_duration(age)} after it began"
    what = f": {clip(inline(change.summary), 120)}" if change.summary else ""
    return f"{inline(change.kind)} {when}{what}"
