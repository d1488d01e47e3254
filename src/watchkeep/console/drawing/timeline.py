"""Facts as bars over time."""

from collections.abc import Container, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from watchkeep.console.drawing.charts import Scale, Tick, time_ticks
from watchkeep.core.time import EPOCH
from watchkeep.graph.facts import Fact

_MARGIN = 0.06
_THINNEST = 0.8
_SHORTEST = timedelta(hours=1)


class Bar(NamedTuple):
    fact: Fact
    start: float
    width: float
    holds: bool


class Timeline(NamedTuple):
    bars: list[Bar]
    now: float
    ticks: list[Tick]


def fact_timeline(facts: Sequence[Fact], holding: Container[str], now: datetime) -> Timeline:
    """A fact can span `now` and not be among those `holding`: an exception may stand over it."""
    times = [now, *(time for fact in facts for time in (fact.valid_from, fact.valid_to) if time)]
    first, last = min(times), max(times)
    if last - first < _SHORTEST and first > EPOCH:
        first = last - _SHORTEST
    x = Scale(first.timestamp(), last.timestamp() + (last - first).total_seconds() * _MARGIN)
    bars = []
    for fact in sorted(facts, key=lambda fact: (fact.predicate, fact.valid_from)):
        start, end = x(fact.valid_from.timestamp()), x(fact.valid_to.timestamp()) if fact.valid_to else 100
        bars.append(Bar(fact, start, round(max(end - start, _THINNEST), 2), fact.id in holding))
    ticks = [Tick(round(tick.at / (1 + _MARGIN), 2), tick.label) for tick in time_ticks(first, last)]
    return Timeline(bars, x(now.timestamp()), ticks)
