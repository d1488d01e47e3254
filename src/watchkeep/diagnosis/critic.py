"""The critic: tests the leading cause against its rivals, on written discriminators and on learnt ones.

A learnt one is a signal on which two causes differ, called a separator, or a line that only one of them had.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from watchkeep.diagnosis import tuning
from watchkeep.diagnosis.cases import Floats, Grid, Ints, Kind, Label, Live, Mask
from watchkeep.diagnosis.discriminators import Examiner, Reading, Trend, refutes, weigh
from watchkeep.diagnosis.line_matching import Sign, signs
from watchkeep.diagnosis.retrieval import Candidates
from watchkeep.diagnosis.similarity import distance, standardise

SCREENED = 10


@dataclass(frozen=True)
class Separator:
    column: int
    separation: float
    """From 0 to 1: how much more the two causes differ on it than each does from itself."""
    vote: float
    """From 1, when the live value is as in the first cause, to -1, when it is as in the second."""


class Separators:
    def __init__(self, grid: Grid) -> None:
        windows, changes = grid.changes
        scalars, levels = grid.levels
        is_label = grid.live["kind"][scalars] == Kind.LABEL
        self._columns = np.concatenate([windows, scalars])
        self._values = np.hstack([changes, standardise(levels, is_label)]).astype(np.float32)
        # For telling whether a signal moved at all, a large change and a huge one are the same.
        self._coarse = np.hstack([4 * np.tanh(changes / 1.5), self._values[:, len(windows) :]])
        self._moving = int((np.abs(changes[-1]) > 1).sum())
        self._is_label = np.concatenate([np.zeros(len(windows), bool), is_label])

    def between(self, first: Ints, second: Ints, most: int = tuning.MOST_SEPARATORS) -> list[Separator]:
        """The clearest first. A signal counts only when both causes recorded it."""
        ours, theirs = self._values[first], self._values[second]
        shared = np.flatnonzero(~np.isnan(ours).all(axis=0) & ~np.isnan(theirs).all(axis=0))
        # Only signals whose means lie far apart can separate the two, and among thousands most do not.
        gaps = np.abs(np.nanmean(ours[:, shared], axis=0) - np.nanmean(theirs[:, shared], axis=0))
        shared = np.sort(shared[np.argsort(-gaps, kind="stable")[: SCREENED * most]])
        ours, theirs, is_label = ours[:, shared], theirs[:, shared], self._is_label[shared]
        within = (_scatter(ours, is_label) + _scatter(theirs, is_label)) / 2
        separation = _mean_distance(ours, theirs, is_label) - within

        # A value past either cause's range is still on that cause's side.
        both, live = np.vstack([ours, theirs]), self._values[-1:, shared]
        live = np.where(is_label, live, np.clip(live, np.nanmin(both, axis=0), np.nanmax(both, axis=0)))
        lean = _mean_distance(live, theirs, is_label) - _mean_distance(live, ours, is_label)
        clearest = np.argsort(-separation, kind="stable")[:most]
        return [
            Separator(
                int(self._columns[shared[i]]), float(separation[i]), float(np.clip(lean[i] / separation[i], -1, 1))
            )
            for i in clearest
            if separation[i] >= tuning.LEAST_SEPARATION
        ]

    def misfits(self, rows: Ints) -> list[int]:
        """The signals on which a cause's occurrences agree and the live incident is far off.

        None count if the occurrences themselves are apt to be as far off from each other, or if they are few
        beside all that moved.
        """
        if len(rows) < 2:
            return []
        past = self._coarse[rows]
        pairs = np.where(np.isnan(past[:, None] + past), np.nan, distance(past[:, None], past, self._is_label))
        pairs[np.diag_indices(len(rows))] = np.nan
        usual = (np.fmin.reduce(pairs, axis=1) > tuning.FAR).sum(axis=1).max()
        live = np.where(np.isnan(past), np.nan, distance(past, self._coarse[-1], self._is_label))
        off = (np.fmin.reduce(live, axis=0) > tuning.FAR) & (np.fmax.reduce(pairs, axis=(0, 1)) < tuning.FAR)
        return self._columns[off].tolist() if off.sum() > 2 * usual + self._moving // 8 else []


def tally(separators: Sequence[Separator]) -> float:
    """From 1, when all side with the first cause, to -1."""
    weights = [separator.separation**2 for separator in separators]
    return float(np.average([separator.vote for separator in separators], weights=weights)) if separators else 0.0


def _mean_distance(first: Floats, second: Floats, is_label: Mask) -> Floats:
    observed = ~np.isnan(first[:, None] + second)
    return np.asarray(
        (distance(first[:, None], second, is_label) * observed).sum(axis=(0, 1)) / observed.sum(axis=(0, 1))
    )


def _scatter(values: Floats, is_label: Mask) -> Floats:
    """The mean distance between two occurrences, which is assumed to be small when there is only one."""
    counts = (~np.isnan(values)).sum(axis=0)
    return np.asarray((_mean_distance(values, values, is_label) * counts**2 + 0.1) / (counts * (counts - 1) + 1))


MOST_RIVALS = 4
MOST_WRITTEN = 3


@dataclass(frozen=True)
class Contender:
    """A cause in the running, or one episode whose cause has no name."""

    label: Label | None
    rows: Ints
    """Its candidates, nearest first."""
    score: float
    remoteness: float
    readings: dict[str, list[Reading]] = field(default_factory=dict)
    """What became of each discriminator written for it."""
    separators: list[Separator] = field(default_factory=list)
    """Between the leading cause and this one."""
    misfits: list[int] = field(default_factory=list)
    """The live signals that are unlike any of its occurrences."""
    signs: list[Sign] = field(default_factory=list)
    """The lines of its nearest precedent. For a rival, those that the leading cause's did not have."""
    lacks: list[Sign] = field(default_factory=list)
    """For a rival: the lines of the leading cause's nearest precedent that its own did not have."""
    contested: bool = False

    @property
    def support(self) -> float:
        decided = [weight for readings in self.readings.values() if (weight := weigh(readings))]
        return sum(decided) / len(decided) if decided else 0.0

    @property
    def lean(self) -> float:
        """For a rival: from 1, when the lines that differ all side with the leading cause, to -1."""
        votes = [
            sign.mark.weight * (side if sign.shown else -side)
            for side, own in ((1, self.lacks), (-1, self.signs))
            for sign in own
            if sign.shown is not None
        ]
        return sum(votes) / sum(map(abs, votes)) if votes else 0.0

    @property
    def refuted(self) -> bool:
        return self.support < 0 and all(refutes(readings) for readings in self.readings.values() if weigh(readings))


class Critic:
    def __init__(self, live: Live, candidates: Candidates) -> None:
        self._live, self._candidates = live, candidates
        self._examiner = Examiner(live, self._among_past)
        self._separators = Separators(candidates.grid)

    def review(self, contenders: list[Contender]) -> list[Contender]:
        lead, *rivals = _by_support([self._examined(contender) for contender in contenders])
        tested = [
            replace(
                rival,
                separators=self._separators.between(lead.rows, rival.rows),
                signs=self._signs(rival, lead),
                lacks=self._signs(lead, rival),
            )
            for rival in rivals[:MOST_RIVALS]
        ]
        outvoted = any(one.label and min(tally(one.separators), one.lean) < -tuning.CLEAR_VOTE for one in tested[:1])
        misfits = self._separators.misfits(lead.rows)
        contested = lead.support < 0 or outvoted or bool(misfits)
        return [replace(lead, contested=contested, misfits=misfits, signs=self._signs(lead)), *tested]

    def _signs(self, contender: Contender, unlike: Contender | None = None) -> list[Sign]:
        cases, matches = self._candidates.cases, self._candidates.matches
        other = (cases[unlike.rows[0]], matches[unlike.rows[0]]) if unlike else None
        return signs(self._live, cases[contender.rows[0]], matches[contender.rows[0]], other)

    def _examined(self, contender: Contender) -> Contender:
        written = dict.fromkeys(text for row in contender.rows if (text := self._candidates.cases[row].discriminator))
        return replace(
            contender, readings={text: self._examiner.examine(text) for text in list(written)[:MOST_WRITTEN]}
        )

    def _among_past(self, column: int) -> Trend | None:
        columns, levels = self._candidates.grid.levels
        values = levels[:, columns == column]
        if not values.size:
            return None
        low, high, live = np.nanmin(values), np.nanmax(values), values[-1, 0]
        if high - low < tuning.DISTINCT_RANGE * max(abs(low), abs(high)) or high == low:
            return None
        place = (live - low) / (high - low)
        return Trend.UP if place > 2 / 3 else Trend.LOW if place < 1 / 3 else None


def _by_support(contenders: list[Contender]) -> list[Contender]:
    """Written discriminators move score between causes. They add none, so words alone cannot make a match."""
    if not any(contender.support for contender in contenders):
        return contenders
    scores = np.array([max(contender.score, 0) for contender in contenders])
    odds = np.exp([contender.support for contender in contenders])
    weights = (scores + tuning.REVIVED * scores[0] * (odds > 1) + 1e-9) * odds
    shares = scores.sum() * weights / weights.sum()
    moved = [replace(one, score=share) for one, share in zip(contenders, shares.tolist(), strict=True)]
    return sorted(moved, key=lambda contender: -round(contender.score, 9))
