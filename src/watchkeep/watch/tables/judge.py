"""Whether a load is like those before it. Pure functions over profiles, with no rule for any one fault.

Each metric is put on a scale on which chance has a known size, and predicted in whichever way has suited it best. It is
amiss when it misses by far more than its past misses and than chance, and by enough to matter. The more metrics a table
has, the further that is.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from watchkeep.watch.tables.profile import ADDED, FILLED_SLOTS, LAGS, LAST, ROWS, Floats, Layout, Mask, Metric

# The least change that matters, on the scale of `levels`: an angle for a share, and else a logarithm.
_MATTERS = {
    "rows": 0.3,
    "added": 0.4,
    "slots": 0.2,
    "last": 0.25,
    "size": 0.14,
    "mean": 1.1,
    "spread": 0.6,
    "distinct": 0.6,
    "length": 0.1,
    "mix": 0.07,
    **dict.fromkeys(LAGS, 0.5),
}
_SHARE_MATTERS = 0.14
_TABLE_LIMIT = 4.5
"""In deviations, for the few metrics of the table as a whole."""
_GROSS_LIMIT = 3.4
"""The same for a change of nearly twice the least that matters, such as half the rows."""
_FALSE_ALARMS = 0.002
_HEAVY_TAILS = 1.25
"""The limit for columns is this many times that at which normal noise in all of them would give `_FALSE_ALARMS`."""
_ABSENCES = ("nulls", "empties", "zeros", "invalid", "placeholders")
_MANY_ABSENT = 0.07
_LIKELIER = 0.58
"""Values go missing far more often by a fault than by a change in the world, so that takes less proof."""
_UNHEARD_OF = math.log(5)
"""Numbers this far beyond all that were seen are amiss, however unsteady they are."""
_ADDED_BEFORE_LOG = {"size": 0, "mean": 0, "spread": 0.1, "length": 0.1, **dict.fromkeys(LAGS, 1)}
_BEYOND_WORST = 3.5
_AMOUNTS = ("missing", "rows", "slots", "last", "added")
_FEWEST_MISSES = 5
_FEWEST_FOR_PEERS = 14


class Finding(NamedTuple):
    column: str | None
    measure: str
    value: float
    """As `Layout.readable` gives it."""
    usual: float
    score: float
    """How many times its limit it missed by."""

    @property
    def metric(self) -> Metric:
        return Metric(self.column, self.measure)

    @property
    def short(self) -> bool:
        """More rows could still put it right."""
        return self.column is None and self.measure in _AMOUNTS and self.value < self.usual

    @property
    def key(self) -> str:
        """The same for each load with the same fault."""
        if self.short or self.measure.startswith("mix"):
            return "short" if self.short else f"mix {self.column}"
        return f"{self.measure} {'up' if self.value > self.usual else 'down'} {self.column}"


def levels(layout: Layout, profiles: Floats) -> tuple[Floats, Floats]:
    """Each metric on the scale on which it is judged, and how far chance alone moves it there."""
    profiles, measures = profiles.astype(float), layout.measures
    counted = layout.counted(profiles)
    counted[counted <= 0] = np.nan
    level, chance = profiles.copy(), 1 / np.sqrt(counted)

    shares = layout.shares
    level[:, shares] = np.arcsin(np.sqrt(np.clip(profiles[:, shares] / counted[:, shares], 0, 1)))
    chance[:, shares] /= 2

    counts = np.isin(measures, ("rows", "added", "slots", "distinct"))
    level[:, counts] = np.log(np.maximum(profiles[:, counts], 0) + 0.5)
    chance[:, counts] = np.exp(-level[:, counts] / 2)
    chance[:, FILLED_SLOTS] = 1 / np.sqrt(counted[:, FILLED_SLOTS])

    sizes = np.isin(measures, ("size", "mean"))
    usual_spread = np.nan_to_num(_median(profiles[:, layout.spreads[sizes]]))
    chance[:, sizes] = np.hypot(chance[:, sizes] * usual_spread, 0.01)

    widths = np.isin(measures, ("spread", "length"))
    level[:, widths] = np.log(profiles[:, widths] + 0.1)
    chance[:, measures == "length"] *= 0.2
    lags = np.isin(measures, LAGS)
    level[:, lags] = np.log1p(profiles[:, lags])
    # Where a load's rows share one time, that only says when it came.
    level[:, LAST] = np.where(_median(profiles[:, FILLED_SLOTS]) > 2, profiles[:, LAST], np.nan)
    chance[:, LAST] = chance[:, LAST] ** 2 + 0.02
    return level, chance


def matters(layout: Layout) -> Floats:
    return np.array([_MATTERS.get(measure, _SHARE_MATTERS) for measure in layout.measures.tolist()])


def judge(layout: Layout, profiles: Floats, ignored: Mask, seasons: Sequence[int]) -> list[Finding]:
    """What is amiss with the last of these profiles, the worst first. There is a row for each period, in order.

    `ignored` marks what is not to be learnt from, such as the columns of bad loads.
    """
    level, chance = levels(layout, profiles)
    level[ignored] = np.nan
    known = np.count_nonzero(~np.isnan(level[:-1]), axis=0)
    least = matters(layout) * np.where(known < 14, 1 + 2 / np.maximum(known, 1), 1)
    # Most metrics are plainly as they were, and need no more thought.
    alike = [_median(level[:-1]), _median(level[-4:-1]), *(_median(level[-1::-one][1:4]) for one in seasons)]
    beyond_chance = chance[-1] * np.where(layout.measures == "mix", 2.7, 1.2)
    moved = np.flatnonzero((np.abs(level[-1] - np.array(alike)) >= np.maximum(0.7 * least, beyond_chance)).any(axis=0))
    if not len(moved):
        return []
    limit = _HEAVY_TAILS * math.sqrt(2 * math.log(np.count_nonzero(known) / _FALSE_ALARMS))

    own = level[:, moved]
    expected = _best(own, list(_predictions(own, seasons)))
    miss = own[-1] - expected[-1]
    if moved[0] == ROWS and not np.isnan(miss[0]):
        # A count's chance goes by the count that was expected as much as by the one that came.
        chance[-1, ROWS] *= math.exp(miss[0] / 4)
    limits = np.where(moved > ADDED, limit, np.where(np.abs(miss) < 1.8 * least[moved], _TABLE_LIMIT, _GROSS_LIMIT))
    scores = _surprise(own - expected, chance[:, moved], moved <= ADDED) / limits
    beyond = np.fmax(own[-1] - np.fmax.reduce(own[:-1]), np.fmin.reduce(own[:-1]) - own[-1])
    unheard_of = (layout.measures[moved] == "size") & (known[moved] >= _FEWEST_FOR_PEERS)
    scores = np.fmax(scores, np.where(unheard_of, beyond / (_UNHEARD_OF + 3 * chance[-1, moved]), 0))
    # Lags swing with the calendar and are short while a load is young, so only one longer than any before counts.
    scores[np.isin(layout.measures[moved], LAGS) & ((miss < 0) | (beyond < least[moved]))] = 0

    more_rows = miss[0] if moved[0] == ROWS else 0.0
    findings = []
    for at in np.flatnonzero(np.abs(miss) >= least[moved]).tolist():
        place = int(moved[at])
        score, usual = scores[at], expected[-1, at]
        if layout.measures[place] in _ABSENCES and math.sin(own[-1, at]) ** 2 >= math.sin(usual) ** 2 + _MANY_ABSENT:
            misses = _beside_peer(layout, level, place) if known[place] >= _FEWEST_FOR_PEERS else None
            misses = (own - expected)[:, at] if misses is None else misses
            # It must be this one that moved, and not its peer.
            if least[place] <= misses[-1] <= 2 * miss[at]:
                score = max(score, _surprise(misses[:, None], chance[:, [place]], True)[0] / (_LIKELIER * limit))
        if score >= 1 and _counts(layout, place, miss[at], usual, more_rows, least[place]):
            value, usual = (_readable(layout, place, one) for one in (own[-1, at], usual))
            findings.append(Finding(*layout.metrics[place], value, usual, round(float(score), 2)))
    resized = {finding.column for finding in findings if finding.measure == "size"}
    findings = [finding for finding in findings if finding.measure != "mean" or finding.column not in resized]
    return sorted(findings, key=lambda finding: -finding.score)


def expects_rows(rows: Floats, seasons: Sequence[int]) -> float:
    """How many rows the period after these should have, or 0 if it could well have none."""
    season = max((one for one in seasons if one <= len(rows) / 2), default=1)
    phases = (np.arange(len(rows)) - len(rows)) % season
    usual = np.array([_median(rows[phases == phase][-5:]) for phase in range(season)])
    busy = rows[(usual[phases] > 0) & ~np.isnan(rows)]
    if len(busy) < 4 or not usual[0] > 0:
        return 0
    # A few rows a day can be none by chance. Hundreds cannot, though there may have been a holiday.
    empty = np.mean(busy == 0)
    return float(usual[0]) if (empty <= 0.15 if usual[0] >= 8 else not empty and len(busy) >= 14) else 0


def _predictions(level: Floats, seasons: Sequence[int]) -> Iterator[Floats]:
    """For every period: the usual, the latest, and for each season the same time before, without and with growth."""
    yield np.broadcast_to(_median(level[:-1]), level.shape)
    filled = np.maximum.accumulate(np.where(np.isnan(level), 0, np.arange(len(level))[:, None]))
    latest = np.take_along_axis(level, filled, axis=0)
    yield _lagged(latest, range(1, 4))
    yield _lagged(latest, range(1, 10))
    for season in seasons:
        yield (same_time := _lagged(level, range(season, 5 * season, season)))
        yield same_time + np.nan_to_num(_lagged(level - same_time, range(1, 6)))


def _lagged(level: Floats, lags: range) -> Floats:
    """For each period, the median of those so many before it."""
    padded = np.vstack([np.full((lags[-1], level.shape[1]), np.nan), level])
    return _median(np.stack([padded[lags[-1] - lag : len(padded) - lag] for lag in lags]))


def _best(level: Floats, predictions: list[Floats]) -> Floats:
    """For each metric, the prediction that has missed least. The first stands in where no other has been tried."""
    stacked = np.stack(predictions)
    misses = np.abs(level - stacked)[:, :-1]
    tried = np.count_nonzero(~np.isnan(misses), axis=1)
    error = np.nansum(misses, axis=1) / np.maximum(tried, 1)
    error[1:][(tried[1:] < _FEWEST_MISSES) | np.isnan(stacked[1:, -1])] = np.inf
    return np.asarray(np.take_along_axis(stacked, error.argmin(axis=0)[None, None], axis=0)[0])


def _surprise(misses: Floats, chance: Floats, strict: Mask | bool) -> Floats:
    """The last miss in deviations. Small loads are allowed their chance, and unsteady metrics their long tails."""
    drift = np.maximum((1.4826 * _median(np.abs(misses[:-1]))) ** 2 - _median(chance[:-1]) ** 2, 0)
    scaled = np.abs(misses) / np.sqrt(drift + chance**2)
    tried = np.count_nonzero(~np.isnan(scaled[:-1]), axis=0)
    # The worst few are passed over, as the past may hold bad loads that nobody put right.
    tail = _quantile(scaled[:-1], 0.95) / 1.9
    deviation = np.fmax(np.fmax(tail, 1.4826 * _median(scaled[:-1])), np.clip(1.2 - tried / 20, 0.5, 1))
    # What has once gone far, as visibility does in fog, may do so again. One holiday must not hide half a load.
    most = np.where(strict, 1, 2.5)
    deviation = np.clip(np.nan_to_num(np.fmax.reduce(scaled[:-1])) / _BEYOND_WORST, deviation, most * deviation)
    return np.asarray(scaled[-1] / deviation / (1 + 2 / np.maximum(tried, 1)))


def _beside_peer(layout: Layout, level: Floats, place: int) -> Floats | None:
    """A metric's misses when predicted from the same measure of the column that it moves with, if there is one.

    In a storm, departure and arrival times are both null. One of them alone is a fault, though it is no more null.
    """
    peers = np.flatnonzero((layout.measures == layout.measures[place]) & ~np.isnan(level[-1]))
    if not len(peers := peers[peers != place]):
        return None
    own, others = level[:, place, None] - _median(level[:-1, place]), level[:, peers] - _median(level[:-1, peers])
    slopes = np.nansum(own[:-1] * others[:-1], axis=0) / (np.nansum(others[:-1] ** 2, axis=0) + 1e-12)
    misses = own - slopes * others
    widest = np.nan_to_num(_quantile(np.abs(misses[:-1]), 0.95), nan=np.inf)
    return misses[:, widest.argmin()] if widest.min() < _quantile(np.abs(own[:-1, 0]), 0.95) / 2 else None


def _counts(layout: Layout, place: int, miss: float, usual: float, more_rows: float, least: float) -> bool:
    """Whether a change is a fault in itself, and not an improvement or the effect of having more or fewer rows."""
    match layout.measures[place]:
        case "slots" | "last":
            return miss < 0
        case "nulls" | "zeros" | "negatives" | "empties" | "padded" | "invalid" | "placeholders":
            return miss > 0 or usual > math.asin(math.sqrt(0.08))
        case "duplicates" | "repeats":
            return miss > 0 and usual < math.asin(math.sqrt(0.2))
        case "distinct":
            return bool(abs(miss - np.clip(miss, min(more_rows, 0), max(more_rows, 0))) >= least)
    return True


def _readable(layout: Layout, place: int, level: float) -> float:
    if layout.shares[place]:
        value = math.sin(min(max(level, 0), math.pi / 2)) ** 2
    elif place == LAST:
        value = level
    else:
        value = math.exp(level) - _ADDED_BEFORE_LOG.get(layout.measures[place], 0.5)
    return float(f"{max(value, 0):.7g}")


def _median(values: Floats) -> Floats:
    return _quantile(values, 0.5)


def _quantile(values: Floats, share: float) -> Floats:
    """As `np.nanquantile` along the first axis, which is many times slower, and warns where all are NaN."""
    if not len(values):
        return np.full(values.shape[1:], np.nan)
    ordered = np.sort(values.reshape(len(values), -1), axis=0)
    place, each = share * np.maximum((~np.isnan(ordered)).sum(axis=0) - 1, 0), np.arange(ordered.shape[1])
    low, high = ordered[place.astype(int), each], ordered[np.ceil(place).astype(int), each]
    return np.asarray(low + (high - low) * (place % 1)).reshape(values.shape[1:])
