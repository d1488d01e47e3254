"""The critic: tests the leading cause against its rivals on what separates them, and changes the order if it loses."""

from dataclasses import dataclass, field, replace

import numpy as np

from watchkeep.diagnosis.arrays import Ints
from watchkeep.diagnosis.candidates import Candidates
from watchkeep.diagnosis.cases import Label, Live
from watchkeep.diagnosis.discriminators import Examiner, Finding, refutes, weigh
from watchkeep.diagnosis.phrases import Trend
from watchkeep.diagnosis.separators import Separator, Separators, tally

MOST_RIVALS = 4
MOST_WRITTEN = 3
LEARNT_WEIGHT = 0.15
"""The lead in score that the separating signals can overturn when all of them side with the rival."""


@dataclass(frozen=True)
class Contender:
    """A cause in the running, or one episode whose cause has no name."""

    label: Label | None
    rows: Ints
    """Its candidates, nearest first."""
    score: float
    remoteness: float
    findings: dict[str, list[Finding]] = field(default_factory=dict)
    """What became of each discriminator written for it."""
    separators: list[Separator] = field(default_factory=list)
    """Between the leading cause and this one."""
    misfits: list[int] = field(default_factory=list)
    """The live signals that are unlike any of its occurrences."""
    contested: bool = False
    granted: float = 0.0
    """The part of its score that it owes to written discriminators."""

    @property
    def support(self) -> float:
        decided = [weight for findings in self.findings.values() if (weight := weigh(findings))]
        return sum(decided) / len(decided) if decided else 0.0

    @property
    def refuted(self) -> bool:
        return self.support < 0 and all(refutes(findings) for findings in self.findings.values() if weigh(findings))


class Critic:
    def __init__(self, live: Live, candidates: Candidates) -> None:
        self._candidates = candidates
        self._examiner = Examiner(live, self._standing)
        self._separators = Separators(candidates.grid)

    def review(self, contenders: list[Contender]) -> list[Contender]:
        lead, *rivals = _by_support([self._examined(contender) for contender in contenders])
        contested = lead.support < 0
        if rivals and lead.label and rivals[0].label:
            rival = rivals[0]
            vote = tally(self._separators.between(lead.rows, rival.rows))
            contested |= vote < -0.3
            if -vote * LEARNT_WEIGHT > lead.score - rival.score and rival.support >= lead.support:
                lead, rivals[0] = replace(rival, score=lead.score), replace(lead, score=rival.score)
                contested = True
        tested = [
            replace(rival, separators=self._separators.between(lead.rows, rival.rows)) for rival in rivals[:MOST_RIVALS]
        ]
        misfits = self._separators.misfits(lead.rows)
        return [replace(lead, contested=contested or bool(misfits), misfits=misfits), *tested]

    def _examined(self, contender: Contender) -> Contender:
        written = dict.fromkeys(text for row in contender.rows if (text := self._candidates.cases[row].discriminator))
        return replace(
            contender, findings={text: self._examiner.examine(text) for text in list(written)[:MOST_WRITTEN]}
        )

    def _standing(self, column: int) -> Trend | None:
        columns, levels = self._candidates.grid.levels
        values = levels[:, columns == column]
        if not values.size:
            return None
        low, high, live = np.nanmin(values), np.nanmax(values), values[-1, 0]
        if high - low < 0.4 * max(abs(low), abs(high)) or high == low:
            return None
        place = (live - low) / (high - low)
        return Trend.UP if place > 0.65 else Trend.LOW if place < 0.35 else None


def _by_support(contenders: list[Contender]) -> list[Contender]:
    """Written discriminators move score between causes. They add none, so words alone cannot make a match."""
    if not any(contender.support for contender in contenders):
        return contenders
    scores = np.array([max(contender.score, 0) for contender in contenders])
    odds = np.exp([contender.support for contender in contenders])
    weights = (scores + 0.05 * scores[0] * (odds > 1) + 1e-9) * odds
    shares = scores.sum() * weights / weights.sum()
    moved = [
        replace(contender, score=share, granted=max(share - contender.score, 0))
        for contender, share in zip(contenders, shares.tolist(), strict=True)
    ]
    return sorted(moved, key=lambda contender: -round(contender.score, 9))
