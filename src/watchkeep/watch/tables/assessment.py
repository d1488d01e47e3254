"""Taking a fresh reading into a table's history: which loads are ready to be judged, and what is amiss with each."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import takewhile

import numpy as np

from watchkeep.core.time import DAY, SECOND, moment
from watchkeep.watch.tables.history import History, Load
from watchkeep.watch.tables.judge import Finding, expects_rows, judge, levels, matters
from watchkeep.watch.tables.periods import AHEAD, Periods, due_after
from watchkeep.watch.tables.profile import ADDED, FILLED_SLOTS, LAST, MIX, OF_TABLE, ROWS, Floats, Mask, Metric

_SLIGHT = 4
_MAY_FILL_IN = 0.58
"""A load with this share of its rows may be waiting for late ones, until it is known whether any come."""
_FEWEST_OLD_ROWS = 5
_JUDGED_AT_FIRST = 2
"""Of the loads that are there already. Older ones are only learnt from."""


def read_from(history: History, now: int) -> int:
    """The start of the oldest period that a look reads: the latest few, and those that may have been put right."""
    periods, grain = history.periods, history.periods.grain
    earliest = periods.start(now) - (grain.history + 1) * periods.length
    if not history.loads:
        return earliest
    last = max(history.loads)
    bad = (
        start for start, load in history.loads.items() if load.bad and start > last - grain.patience * periods.length
    )
    return max(earliest, min([last - (grain.reread - 1) * periods.length, *bad]))


def old_load(history: History, now: int) -> Load | None:
    """The one that a look also reads, to see that old rows are still there. It stays the same while they are not."""
    periods, at = history.periods, next((one.since for one in history.standing.lost if one.kind == "rows"), now)
    age = min(history.standing.plan.kept, periods.grain.history * periods.length) // 2
    latest = min(at - age, read_from(history, now) - periods.length)
    old = (one for one in reversed(history.loads.values()) if at - 1.5 * age <= one.start <= latest)
    return next((one for one in old if one.rows >= _FEWEST_OLD_ROWS and not one.findings), None)


def newest_row(periods: Periods, reading: Mapping[int, Floats]) -> int | None:
    """To the second, and never in the next period."""
    seconds = periods.length // SECOND
    times = (start + min(round(float(one[LAST]) * seconds), seconds - 1) * SECOND for start, one in reading.items())
    return max(times, default=None)


def take_periods(history: History, reading: Mapping[int, Floats], since: int, now: int, gap: int) -> None:
    """`reading` has the profile of each period from `since` that has rows. `gap` is the time since the last look."""
    periods, first_look = history.periods, not history.loads
    if first_look:
        if not reading:
            return
        since = _learn(history, reading, since)
    newest = newest_row(periods, reading) or 0
    for start in range(since, now + AHEAD, periods.length):
        profile, held = reading.get(start, history.layout.empty()), history.loads.get(start)
        if held and np.array_equal(held.profile, profile, equal_nan=True):
            continue
        if (due_at := _due_at(history, start, gap)) is None:
            # No load has been seen to come, so one is whole only once nothing has been added for a while.
            due = start <= newest <= now - periods.length // 8
        else:
            due = now >= due_at
        followed = newest >= start + periods.length
        if not (held or due or followed or _looks_whole(history, profile)):
            break
        load = replace(held, profile=profile) if held else Load(start, profile, stored_at=now)
        # A time that has passed may be that of an update or a reload, however long after its row's it lies.
        findings = [
            one for one in _judge_period(history, load) if one.measure != "ahead" or start + one.value * DAY > now
        ]
        short = any(finding.short for finding in findings)
        if first_look and followed:
            load.stored_at = None
        elif short and not (due or held):
            break
        if load.rows and not short and not (held and held.rows and not any(one.short for one in held.findings)):
            load.seen = _stamp(history, load) or (None if load.stored_at is None else now)
        _flag(history, load, findings, now)
    # The newest load that was there already shows by when they come.
    if first_look and not any(load.seen for load in history.loads.values()):
        for load in [one for one in history.loads.values() if one.rows and not one.bad][-1:]:
            load.seen = now


def take_whole(history: History, profile: Floats, now: int, gap: int) -> None:
    """The profile of a whole table is that day's load."""
    today = history.periods.start(now)
    if not history.loads:
        # As the day before's, so that a change later today has something to be compared with.
        history.put(Load(today - DAY, profile))
        return
    earlier, held = [load for start, load in history.loads.items() if start < today], history.loads.get(today)
    if not earlier:
        return
    moved = not _same_rows(profile, earlier[-1].profile)
    due = now >= (_due_at(history, today, gap) or now)
    if not (moved or due or held):
        return
    if sound := next((load for load in reversed(earlier) if not load.bad and load.stored_at), None):
        profile[ADDED] = (profile[ROWS] - sound.rows) / ((today - sound.start) // DAY)
    load = replace(held, profile=profile) if held else Load(today, profile, stored_at=now)
    if moved and not (held and _same_rows(profile, held.profile)):
        load.seen = now
    changes = [one for one in earlier[-14:] if one.stored_at and not one.bad]
    weekday = [one for one in changes if (today - one.start) % (7 * DAY) == 0]
    regular = bool(weekday) and all(one.seen for one in weekday) and np.mean([bool(one.seen) for one in changes]) > 0.6
    findings = [
        finding
        for finding in _judge(history, load)
        if finding.measure != "added" or (regular and moved and finding.usual >= 8 and (due or not finding.short))
    ]
    if regular and due and not moved:
        findings = findings or [Finding(None, "unchanged", 0, 1, 4)]
    if not held or findings != held.findings or not _same_rows(profile, held.profile):
        _flag(history, load, findings, now)


def _same_rows(one: Floats, other: Floats) -> bool:
    return np.array_equal(np.delete(one, ADDED), np.delete(other, ADDED), equal_nan=True)


def _learn(history: History, reading: Mapping[int, Floats], since: int) -> int:
    """Take in the older loads unjudged, and return the start of the next."""
    length = history.periods.length
    # The first period of a young table, or of one whose old rows are deleted, is seldom whole.
    first = min(reading) + (length if since < min(reading) < max(reading) else 0)
    judged = max(first, max(reading) - (_JUDGED_AT_FIRST - 1) * length)
    for start in range(first, judged, length):
        load = Load(start, reading[start] if start in reading else history.layout.empty())
        load.seen = _stamp(history, load)
        history.put(load)
    return judged


def _stamp(history: History, load: Load) -> int | None:
    """When it was loaded, where its rows say so."""
    stamped = history.standing.plan.stamped and load.rows and load.stored_at is None
    return newest_row(history.periods, {load.start: load.profile}) if stamped else None


def _due_at(history: History, start: int, gap: int) -> int | None:
    seen = {one: load.seen for one, load in history.loads.items() if load.seen and one < start}
    return due_after(history.periods, seen, start, gap)


def _looks_whole(history: History, profile: Floats) -> bool:
    """Its rows reach as far into the period as they usually do, or else they all come at one time."""
    usual = np.array([load.profile[: LAST + 1] for load in history.loads.values() if load.rows])
    if not profile[ROWS] or not len(usual):
        return False
    return bool(np.median(usual[:, FILLED_SLOTS]) <= 1 or profile[LAST] >= np.quantile(usual[:, LAST], 0.1))


def _flag(history: History, load: Load, findings: list[Finding], now: int) -> None:
    if {one.key for one in findings} - {one.key for one in load.findings}:
        load.flagged_at, load.accepted = (
            None if load.stored_at is None and load.start not in history.loads else now,
            False,
        )
    load.findings = findings
    history.put(load)


def _judge_period(history: History, load: Load) -> list[Finding]:
    if not load.rows:
        profiles, ignored = _laid_out(history, load)
        usual = expects_rows(np.where(ignored[:-1, ROWS], np.nan, profiles[:-1, ROWS]), history.periods.grain.seasons)
        return _unexplained(history, load, [Finding(None, "missing", 0, usual, 4)] if usual else [])
    findings = _judge(history, load)
    # Rows that are missing or doubled wholesale disturb every column, and none of those is to blame.
    for measure in ("slots", "last", "duplicates"):
        if any(finding.measure == measure for finding in findings):
            return [finding for finding in findings if finding.column is None]
    if any(one.first is not None for one in history.loads.values() if one.start < load.start):
        return findings
    return [one for one in findings if not (one.short and one.value >= _MAY_FILL_IN * one.usual)]


def _judge(history: History, load: Load) -> list[Finding]:
    profiles, ignored = _laid_out(history, load)
    if len(profiles) == 1:
        return []
    layout, seasons = history.layout, history.periods.grain.seasons
    findings = judge(layout, profiles, ignored, seasons)
    earlier = [one for start, one in history.loads.items() if start < load.start]
    if findings and (settling := _settling(history, earlier)).any():
        # A sound load lies between the others as they were first seen and as they are now. A bad one is unlike both.
        fresh = np.where(settling, _laid_out(history, load, as_first_seen=True)[0], profiles)
        keys = {finding.key for finding in findings}
        findings = [finding for finding in judge(layout, fresh, ignored, seasons) if finding.key in keys]
    return [one for one in _unexplained(history, load, findings) if not _moves_on(history, load, one, profiles)]


def _laid_out(history: History, load: Load, *, as_first_seen: bool = False) -> tuple[Floats, Mask]:
    """A profile for each period up to this load's, and which of their numbers say nothing of what is normal."""
    layout, length = history.layout, history.periods.length
    oldest = load.start - history.periods.grain.history * length
    loads = [*(one for start, one in history.loads.items() if oldest <= start < load.start), load]
    places = [(one.start - loads[0].start) // length for one in loads]
    profiles = np.full((places[-1] + 1, len(layout.metrics)), np.nan, np.float32)
    for place, one in zip(places, loads, strict=True):
        if (profile := one.first if as_first_seen and one is not load else one.profile) is not None:
            profiles[place] = profile
    ignored = np.zeros(profiles.shape, bool)
    sound = max((one.start for one in loads[:-1] if one.rows and not one.bad), default=0)
    for place, one in zip(places[:-1], loads, strict=False):
        # A slight change that passed, and that nobody put right, was probably in the world and not in the data.
        passed = one.start < sound and all(finding.score < _SLIGHT for finding in one.findings)
        for finding in one.findings if one.bad and not passed else ():
            ignored[place] |= layout.of_column(finding.column) if finding.column else True
    return profiles, ignored


def _settling(history: History, loads: list[Load]) -> Mask:
    """The metrics that change after most loads: those of an order's status, or the counts where rows come late."""
    layout = history.layout
    pairs = [(one.first, one.profile) for one in loads[-6:] if one.first is not None]
    updated = [pair for pair in pairs if pair[0] is not pair[1]]
    if not updated or history.standing.plan.column is None:
        return np.zeros(len(layout.metrics), bool)
    level, _ = levels(layout, np.array(updated).reshape(-1, len(layout.metrics)))
    times = np.count_nonzero(np.abs(level[::2] - level[1::2]) >= matters(layout) / 2, axis=0)
    settling = times >= max(2, 0.6 * len(pairs))
    settling[ROWS] |= times[ROWS] == len(pairs)
    counts = np.isin(layout.measures, (*OF_TABLE, "distinct", "repeats"))
    return np.asarray(settling | (counts & settling[ROWS]) | np.isin(layout.nulls, layout.nulls[settling & ~counts]))


def _unexplained(history: History, load: Load, findings: list[Finding]) -> list[Finding]:
    """Without what was lately accepted, what came on this day last month too, and rows that make up for a shortfall."""
    if not findings:
        return []
    length, layout = history.periods.length, history.layout
    earlier = [one for start, one in reversed(history.loads.items()) if start < load.start]
    accepted = [(age, finding) for age, one in enumerate(earlier) if one.accepted for finding in one.findings]
    monthly = [one for one in earlier if length == DAY and not one.bad and _same_day_of_month(one.start, load.start)]
    owed = sum(finding.usual - finding.value for finding in shortfall(history, load.start))

    def explained(finding: Finding) -> bool:
        alike = [age for age, one in accepted if one.metric == finding.metric and _as_far(finding, one.value)]
        if len(alike) > 1 or (alike and alike[0] < history.periods.grain.patience // 2):
            return True
        if finding.measure == "rows" and 0 < finding.value - finding.usual <= owed * 1.5:
            return True
        if not monthly or (place := layout.index.get(finding.metric)) is None:
            return False
        return all(
            _as_far(finding, one) for one in layout.readable(np.array([one.profile for one in monthly]))[:, place]
        )

    return [finding for finding in findings if not explained(finding)]


def shortfall(history: History, start: int) -> list[Finding]:
    """The rows that the loads just before this period lack."""
    earlier = (one for at, one in reversed(history.loads.items()) if at < start and (one.rows or one.bad))
    bad = takewhile(lambda one: one.bad, earlier)
    return [one for load in bad for one in load.findings if one.short and one.measure in ("missing", "rows")]


def _as_far(finding: Finding, precedent: float) -> bool:
    """Whether a precedent went the same way from the usual, and most of the distance."""
    if finding.value > finding.usual:
        return precedent - finding.usual >= 0.7 * (finding.value - finding.usual)
    return bool(precedent <= finding.value**0.7 * finding.usual**0.3)


def _same_day_of_month(one: int, other: int) -> bool:
    days = [(moment(start + DAY // 2).day, moment(start + DAY * 3 // 2).day == 1) for start in (one, other)]
    return days[0][1] if days[1][1] else days[0] == days[1]


def _moves_on(history: History, load: Load, finding: Finding, profiles: Floats) -> bool:
    """It is no fault when a counter skips ahead, or a month or a version steps on after weeks."""
    index, measure = history.layout.index, finding.measure.partition(" ")[0]
    if measure in ("size", "mean", "spread", "distinct") and (size := index.get(Metric(finding.column, "size"))):
        steps = np.diff(profiles[:-1, size][~np.isnan(profiles[:-1, size])])
        if len(steps) > 2 and (steps >= 0).all() and steps.any() and finding.usual < finding.value < 10 * finding.usual:
            return measure != "spread"
        value, distinct = np.exp(load.profile[size]), load.profile[index[Metric(finding.column, "distinct")]]
        return bool(distinct <= 1 + max(history.periods.length // DAY, 1)) and any(
            0.9 * min(part) <= value <= 1.1 * max(part) for part in _calendar(history, load.start)
        )
    slight = measure == "mix" or (
        measure in ("length", "distinct") and finding.usual / 2 <= finding.value <= 3 * finding.usual
    )
    if slight and (mix := index.get(Metric(finding.column, MIX[0]))):
        counts = profiles[:-1, mix : mix + len(MIX)]
        if len(counts := counts[counts.sum(axis=1) >= 10]):
            low, high = np.quantile(counts / counts.sum(axis=1, keepdims=True), (0.1, 0.9), axis=0)
            return bool(((high >= 0.4) & (low <= 0.02)).any())
    return False


def _calendar(history: History, start: int) -> Iterator[tuple[int, ...]]:
    """Each part of the date, over the days that this period touches in any zone."""
    days = [moment(time) for time in range(start - DAY, start + history.periods.length + DAY, DAY // 2)]
    parts = [(one.year, (one.month + 2) // 3, one.month, one.isocalendar().week, one.day) for one in days]
    yield from zip(*parts, strict=True)
    yield tuple(one.timetuple().tm_yday for one in days)
