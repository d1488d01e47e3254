"""Re-ranks the candidates, groups them by cause, has the critic test the order, and says how sure that is."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from watchkeep.core.time import DAY
from watchkeep.diagnosis.arrays import Floats, Ints
from watchkeep.diagnosis.calibration import Calibration, calibrate, ceiling, remoteness, strength, usual_distance
from watchkeep.diagnosis.candidates import Candidates, retrieve, signal_channels
from watchkeep.diagnosis.cases import Case, Live
from watchkeep.diagnosis.classifier import blend, guess
from watchkeep.diagnosis.critic import Contender, Critic
from watchkeep.diagnosis.fingerprint import Kind
from watchkeep.diagnosis.results import Unknown, Verdict
from watchkeep.diagnosis.words import pack_terms, share_held, stems

LIKELY = 0.85
DOUBTFUL = 0.68
CONTESTED = 0.8
"""The share of its confidence that a cause keeps when some of the evidence speaks against it, or it has no name."""
UNFAMILIAR = 0.6
"""The share that it keeps when the incident is unlike the known ones."""
HALF_LIFE = 365 * DAY
STALE_PENALTY = 0.15
MOST_CONTENDERS = 10
FEW_WORDS = 20
AGREEING = 0.9


@dataclass(frozen=True)
class Ranking:
    candidates: Candidates
    similarities: Floats
    """Of each candidate to the live incident."""
    contenders: list[Contender]
    confidences: list[float]
    unknown: Unknown | None
    overturned: Contender | None
    """The cause that led before the critic spoke, if it no longer does."""

    @property
    def verdict(self) -> Verdict:
        return "unknown" if self.unknown else "likely" if self.confidences[0] >= LIKELY else "unsure"


def rank(live: Live, cases: Sequence[Case], *, critic: bool = True) -> Ranking:
    """There is at least one case."""
    candidates = retrieve(live, cases)
    labels = list(dict.fromkeys(label for label in candidates.labels if label))
    explained = np.array([row for row, label in enumerate(candidates.labels) if label], int)
    causes = np.array([labels.index(label) for label in candidates.labels if label], int)

    @cache
    def learn(rows: tuple[int, ...]) -> Floats:
        return blend(candidates.channels, explained[list(rows)], causes[list(rows)], stress=critic)

    kernel = learn(tuple(range(len(explained))))
    contenders = _contenders(live, candidates, kernel, explained, causes)
    first = contenders[0]
    if critic:
        contenders = Critic(live, candidates).review(contenders)

    calibration = Calibration(stranger=0.2, scatter=0.15)
    if labels:
        among = np.ix_(explained, explained)
        unrelated = kernel[among][causes[:, None] != causes]
        background = float(unrelated.mean()) if len(unrelated) else 0.0
        calibration = calibrate(lambda rows: learn(tuple(rows.tolist()))[among], causes, background)
    confidence = _confidence(live, candidates, contenders, calibration, len(cases))
    unknown = _why_unknown(live, candidates, contenders, confidence)
    # What is familiar is probably one of the known causes, however little there is to choose between them.
    even_odds = 0.7 * max(contenders[0].score, 0) / (sum(max(each.score, 0) for each in contenders) + 0.1)
    confidence = UNFAMILIAR * confidence if unknown else max(confidence, min(even_odds, 0.4))
    confidences = _shared_out(confidence, contenders)
    overturned = next((each for each in contenders[1:] if each.rows[0] == first.rows[0]), None)
    return Ranking(candidates, kernel[-1, :-1], contenders, confidences, unknown, overturned)


def _contenders(live: Live, candidates: Candidates, kernel: Floats, explained: Ints, causes: Ints) -> list[Contender]:
    similarities = kernel[-1, :-1]
    order = np.argsort(-similarities.round(9), kind="stable")
    # An episode with no cause may be one more occurrence of any cause, so it stands alone and takes nothing from them.
    contenders = [
        Contender(None, np.array([row]), float(similarities[row]) * (0.7 if len(causes) else 1), 0.0)
        for row in order
        if candidates.labels[row] is None
    ]
    if len(causes):
        count = int(causes.max()) + 1
        guesses = guess(kernel, explained, causes, np.array([len(kernel) - 1]), count)
        remote = remoteness(guesses.nearest[0], usual_distance(kernel, explained, causes, count))
        cause_of = np.full(len(order), -1)
        cause_of[explained] = causes
        for cause in range(count):
            rows = order[cause_of[order] == cause]
            score = float(guesses.scores[0, cause])
            contenders.append(Contender(candidates.labels[rows[0]], rows, score, float(remote[cause])))
    freshness = [_freshness(live, candidates, contender) for contender in contenders]
    aged = [
        replace(contender, score=contender.score - STALE_PENALTY * (max(freshness) - fresh) * abs(contender.score))
        for contender, fresh in zip(contenders, freshness, strict=True)
    ]
    return sorted(aged, key=lambda contender: -round(contender.score, 9))[:MOST_CONTENDERS]


def _freshness(live: Live, candidates: Candidates, contender: Contender) -> float:
    latest = max(candidates.cases[row].occurred_at for row in contender.rows)
    return float(0.5 ** (max(live.at - latest, 0) / HALF_LIFE))


def _confidence(
    live: Live, candidates: Candidates, contenders: list[Contender], calibration: Calibration, history: int
) -> float:
    lead, *rivals = contenders
    runner_up = max([0.0, *(rival.score for rival in rivals if rival.label or not lead.label)])
    match = float(strength(np.array(lead.score - lead.granted / 2), np.array(lead.remoteness)))
    confidence = calibration.confidence(match, max(lead.score - runner_up, 0))
    confidence = min(confidence, ceiling(len(lead.rows), history) - 0.02 * (1 - confidence))
    confidence *= CONTESTED if lead.contested or not lead.label else 1
    # Age costs a little of what lies above the bar for `likely`, so it cannot make a sure match a doubtful one.
    bar = LIKELY if confidence >= LIKELY else 0.8 * confidence
    return confidence - STALE_PENALTY * (1 - _freshness(live, candidates, lead)) * (confidence - bar)


def _shared_out(confidence: float, contenders: list[Contender]) -> list[float]:
    """The rivals share what the leader leaves with the chance that it is none of them."""
    lead, *rivals = contenders
    weights = [max(rival.score, 0) ** 2 / max(lead.score**2, 1e-9) for rival in rivals]
    scale = min(confidence, (1 - confidence) / max(sum(weights), 1e-9))
    return [confidence, *np.minimum.accumulate([scale * min(weight, 1) for weight in weights]).tolist()]


def _why_unknown(live: Live, candidates: Candidates, contenders: list[Contender], confidence: float) -> Unknown | None:
    lead = contenders[0]
    _, changes = candidates.grid.changes
    movement = np.nansum(np.abs(changes), axis=1)
    ours, theirs = movement[-1], float(np.median(movement[lead.rows]))
    # Among many signals a few always stray, so movement is judged against that of past incidents.
    slight = theirs > 1 and ours < 0.5 * (theirs if confidence > 0.7 else max(theirs, np.median(movement[:-1])))
    calm = live.fingerprint.calm
    if calm and slight and (confidence < LIKELY or not live.fingerprint.deviates.any()):
        return "healthy"
    shared = lead.score + max([0.0, *(rival.score for rival in contenders[1:2])])
    strange = lead.remoteness > 0.7 or (lead.remoteness > 0.1 and shared < 0.7) or lead.score < 0.1 or slight
    strange = strange or _lacks_its_marks(live, contenders[1:])
    unexplained = len(lead.misfits) > 1 and lead.remoteness > 0.3
    if lead.refuted:
        # The signals can still vouch for it, since a discriminator may have been misread or be out of date.
        likeness = [channel.to_live()[lead.rows].max() for channel in signal_channels(candidates.grid)]
        unexplained |= not likeness or (min(likeness) < AGREEING and confidence < DOUBTFUL)
    if (confidence < DOUBTFUL and strange and not _accounted_for(live, candidates, lead)) or unexplained:
        return "healthy" if calm and changes.shape[1] == len(live.fingerprint.names) else "novel"
    return None


def _lacks_its_marks(live: Live, rivals: list[Contender]) -> bool:
    """A plain value has no baseline but the other causes. What sets the leader apart from them all is as in them."""
    votes = [{each.column: each.vote for each in rival.separators} for rival in rivals if rival.separators]
    if len(votes) < 2:
        return False
    kinds = live.fingerprint.entries["kind"]
    marks = [column for column in votes[0] if kinds[column] != Kind.WINDOW and all(column in each for each in votes)]
    return bool(marks) and all(each[column] < -0.5 for each in votes for column in marks)


def _accounted_for(live: Live, candidates: Candidates, lead: Contender) -> bool:
    """No signal tells against the cause, and its discriminator holds or its precedents have most of the few words."""
    signals = signal_channels(candidates.grid)
    if any(channel.to_live()[lead.rows].max() < AGREEING for channel in signals):
        return False
    cases = [candidates.cases[row] for row in lead.rows]
    known = b"".join(case.symptom + case.findings + pack_terms(case.discriminator or "") for case in cases)
    words = set(stems(live.text))
    told = lead.support > 0.5 and lead.score > 0.2
    return told or (0 < len(words) <= FEW_WORDS and share_held(words, known) >= 0.6)
