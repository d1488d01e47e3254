"""What departs from its baseline now, and what would have over stored history."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

from watchkeep.core.text import inline
from watchkeep.core.time import DAY, Jump, show_duration
from watchkeep.core.view import View
from watchkeep.feeds.queries import EARLIEST
from watchkeep.feeds.samples import list_series, sample_blocks
from watchkeep.watch.baselines.detector import Excursion, Kind, Summary
from watchkeep.watch.baselines.expectations import Stated, excuse, expectations
from watchkeep.watch.baselines.learning import Watched, confirmed, replay, subject_of, summarise, watched
from watchkeep.watch.baselines.queries import Subject, calm_series


@dataclass(frozen=True, slots=True)
class Deviation:
    entity: int
    metric: str
    kind: Kind
    size: float
    """The distance from normal over the limit, so at least 1."""
    since: int
    until: int | None
    """When it ended, if it has."""
    words: str
    value: float | None = None
    expected: float | None = None
    excuse: Stated | None = None
    """The expectation that covers it. It is then to be recorded, and to alert nobody."""
    evidence: int | None = None
    """The position of the samples in which it began or, for silence, of the last to arrive."""
    historical: bool = False
    """Its points were already old when they were recorded. It is then to send no message and start no action."""
    recovered: bool = True
    """False if it ended only because its values came to be taken as normal."""


def current_deviations(
    view: View, entities: Collection[int] | None = None, *, after: int | None = None
) -> list[Deviation]:
    """Every deviation at the view's time. Only series that have changed, deviate or are overdue are looked into.

    With `after`, a log position, a series' latest deviation is included too if it came and went since then.
    """
    view = confirmed(view)
    calm, jumps = calm_series(view, entities), view.jumps()
    found: list[Deviation] = []
    for item in watched(view, entities):
        basis, position = calm.get(item.subject.key, ("", 0))
        changed = after is not None and item.edited > after
        unchanged = item.edited <= min(position, view.position) and item.series.last <= view.at
        if (changed or not unchanged or basis != item.subject.basis) and (summary := summarise(view, item)):
            found.extend(_deviations(view, item, summary, after if changed else None, jumps))
    return found


def past_deviations(
    view: View, entity: int, metric: str, *, sensitivity: float | None = None, since: int = EARLIEST
) -> list[Deviation]:
    """The deviations in a series' stored history, silences too, at its own sensitivity or at another."""
    view = confirmed(view)
    subject = subject_of(view, entity, metric)
    subject = subject._replace(sensitivity=sensitivity or subject.sensitivity)
    stated = expectations(view, [entity])
    excursions: dict[int, Excursion] = {}
    found: list[Deviation] = []
    previous = None
    for baseline in replay(view, subject, since=since):
        if (excursion := baseline.excursion) and (excursion.until is None or excursion.since >= since):
            excursions[excursion.since] = excursion
        summary = baseline.summary()
        if previous and summary and (silence := _silence(entity, metric, previous, stated, summary.time)):
            found.append(replace(silence, until=summary.time))
        previous = summary
    if previous and (silence := _silence(entity, metric, allowing_for_lag(view, subject, previous), stated, view.at)):
        found.append(silence)
    found.extend(_departure(entity, metric, excursion, stated, excursion.since) for excursion in excursions.values())
    return sorted(found, key=lambda deviation: deviation.since)


def ending_of(view: View, entity: int, metric: str, since: int) -> tuple[int, str | None]:
    """When the trouble that began at `since` ended and, unless the series came back, why it counts as over."""
    found = past_deviations(view, entity, metric, since=since - 1)
    silence = any(one.kind == "silence" and one.since == since for one in found)
    ended = [one for one in found if one.until is not None and (one.kind == "silence") == silence]
    until = max((one.until or since for one in ended), default=view.now)
    return until, None if all(one.recovered for one in ended) else "its new level is now taken as normal"


def allowing_for_lag(view: View, subject: Subject, summary: Summary) -> Summary:
    """A feed that runs behind, as one that reports on yesterday does, is due that much later."""
    if summary.due is None:
        return summary
    began = sample_blocks(view, subject.entities, subject.metric, since=summary.time)[0].times[0]
    blocks = sample_blocks(view, subject.entities, subject.metric, since=began - (summary.due - summary.time))
    deliveries = sorted({block.times[1]: block.written_at for block in reversed(blocks)}.items())
    if len(deliveries) < 2:
        return summary
    (earlier, earlier_came), (later, later_came) = deliveries[-2:]
    # A backfill comes much faster than its points were taken, and says nothing of the feed.
    if later_came - earlier_came < (later - earlier) / 2:
        return summary
    return replace(summary, due=summary.due + max(0, min(earlier_came - earlier, later_came - later)))


def _deviations(
    view: View, item: Watched, summary: Summary, after: int | None, jumps: list[Jump]
) -> Iterator[Deviation]:
    now = summary.time + _elapsed(summary.time, view.at, jumps)
    excursion, overdue = summary.excursion, summary.due is not None and now > summary.due
    if excursion and excursion.until is not None and after is None:
        excursion = None
    if not (excursion or overdue):
        return
    members, metric = item.subject.entities, item.subject.metric
    summary = allowing_for_lag(view, item.subject, summary)
    stated = expectations(view, members)
    last = sample_blocks(view, members, metric, since=summary.time)[0]
    entity, patience = last.about[0], DAY if summary.due is None else summary.due - summary.time
    if excursion:
        blocks = sample_blocks(view.shifted(at=excursion.since), members, metric, since=excursion.since)
        ended = excursion.until is not None
        if not ended or blocks[-1].position > (after or 0):
            departure = _departure(entity, metric, excursion, stated, excursion.since if ended else summary.time)
            taken, block = (excursion.since, blocks[-1]) if ended else (summary.time, last)
            delay = _elapsed(taken, block.written_at, jumps)
            old = delay > (patience if ended else max(patience, DAY))
            yield replace(departure, evidence=blocks[-1].position, historical=old)
    # A monitor's `updates` already falls silent with the rows that it adds.
    echo = metric.startswith("rows_added") and any(one.metric == "updates" for one in list_series(view, members))
    if not echo and (silence := _silence(entity, metric, summary, stated, now)):
        arrived = summary.time + _elapsed(summary.time, last.written_at, jumps)
        yield replace(silence, evidence=last.position, historical=arrived > silence.since)


def _elapsed(start: int, end: int, jumps: list[Jump]) -> int:
    """The time between two others, less the years that only a wrong clock may have put there."""
    return end - start - sum(max(min(jump.end, end) - max(jump.start, start), 0) for jump in jumps)


def _departure(entity: int, metric: str, excursion: Excursion, stated: list[Stated], when: int) -> Deviation:
    kind, value, expected = excursion.kind, excursion.value, excursion.expected
    shown, usual = show_apart(value, expected)
    if kind == "flat":
        words = f"{inline(metric)} has stopped moving, at {show_number(value)}"
    else:
        verbs = ("spiked", "dropped") if kind == "spike" else ("shifted up", "shifted down")
        if excursion.steady:
            verbs = ("has climbed steadily", "has fallen steadily")
        words = f"{inline(metric)} {verbs[value < expected]} to {shown}, where about {usual} is normal"
    excuses = [excuse(stated, metric, when, value=extreme) for extreme in (excursion.lowest, excursion.highest)]
    covering = excuses[0] if all(excuses) else None
    size, since, until = excursion.size, excursion.since, excursion.until
    return Deviation(
        entity, metric, kind, size, since, until, words, value, expected, covering, recovered=excursion.recovered
    )


def _silence(entity: int, metric: str, summary: Summary, stated: list[Stated], now: int) -> Deviation | None:
    if summary.due is None or summary.usual_gap is None or now <= summary.due:
        return None
    waited, gap = now - summary.time, show_duration(summary.usual_gap)
    words = f"no {inline(metric)} for {show_duration(waited)}, where the usual gap is {gap}"
    size = waited / (summary.due - summary.time)
    return Deviation(
        entity, metric, "silence", size, summary.due, None, words, excuse=excuse(stated, metric, now, late=True)
    )


def show_number(value: float, digits: int = 3) -> str:
    rounded = float(f"{value:.{digits}g}") if abs(value) < 10**digits else float(round(value))
    return f"{rounded:,.15g}"


def show_apart(first: float, second: float) -> tuple[str, str]:
    """Two numbers, with as many digits as it takes to tell them apart."""
    pairs = [(show_number(first, digits), show_number(second, digits)) for digits in range(3, 16)]
    return next((pair for pair in pairs if pair[0] != pair[1]), pairs[0])
