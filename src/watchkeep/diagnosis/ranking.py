"""Scores the candidates' causes, has the critic test the order, and says how sure that is.

Scores come from kernel ridge regression. Unlike a nearest neighbour, it discounts what look-alikes have in common.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import exp, log
from statistics import median

import numpy as np

from watchkeep.diagnosis import tuning
from watchkeep.diagnosis.backing import contradicts
from watchkeep.diagnosis.cases import ENTRY, MAD_TO_SIGMA, Case, Floats, Ints, Kind, Label, Live, Mask, Table
from watchkeep.diagnosis.critic import Contender, Critic
from watchkeep.diagnosis.records import Verdict
from watchkeep.diagnosis.results import Unknown
from watchkeep.diagnosis.retrieval import Candidates, retrieve, signal_channels
from watchkeep.diagnosis.similarity import blend
from watchkeep.diagnosis.terms import code

_EXACT = 0.03
"""Distances below this are all alike, which keeps their ratio finite."""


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
        return "unknown" if self.unknown else "likely" if self.confidences[0] >= tuning.LIKELY else "unsure"


class _Classifier:
    """Fitted to the candidates that have a cause. In `kernel`, the live incident is the last row."""

    def __init__(self, candidates: Candidates, *, stress: bool) -> None:
        self.labels = list(dict.fromkeys(label for label in candidates.labels if label))
        self._rows = np.array([row for row, label in enumerate(candidates.labels) if label], int)
        self._causes = np.array([self.labels.index(label) for label in candidates.labels if label], int)
        # Words alone are weighed and scored alike with labels and without, so that labelling loses no answer.
        taught = slice(0 if candidates.by_words else None)
        self.kernel = blend(candidates.channels, self._rows[taught], self._causes[taught], stress=stress)
        self._among = self.kernel[np.ix_(self._rows, self._rows)]
        self._same = self._causes[:, None] == self._causes
        # Each precedent's lines are held against another live entity, so what look-alikes share cannot be discounted.
        self._by_words = candidates.by_words
        self._by_nearest = any(candidates.matches) or candidates.by_words
        self._background = 0.0 if self._same.all() else float(self._among[~self._same].mean())

    def guess(self, asked: Ints, without: int = -1) -> tuple[Floats, Floats]:
        """For each row asked and each cause: a score, near 1 for a clear match, and a remoteness.

        That is above 0 when the row is further from the cause than its occurrences are from each other.
        """
        kept = self._causes != without
        members = np.eye(len(self.labels))[self._causes[kept]]
        weights = np.linalg.solve(self._among[np.ix_(kept, kept)] + tuning.RIDGE * np.eye(len(members)), members)
        similarities = self.kernel[np.ix_(asked, self._rows[kept])]
        distances = 1 - (similarities[:, :, None] * members).max(axis=1, initial=0).clip(max=1)
        scores = 1 - distances if self._by_nearest else similarities @ weights
        return scores, np.log((distances + _EXACT) / (self._usual_distances.clip(min=0) + _EXACT))

    def may_be_labelled(self) -> Mask:
        """For each candidate, whether it could be an occurrence of a known cause. By words, that takes a near copy."""
        nearest = self.kernel[:-1, self._rows].max(axis=1, initial=-1)
        return np.asarray(nearest >= (tuning.WELL_MATCHED if self._by_words else 0))

    def new_cause_strengths(self) -> tuple[float, float]:
        """How strongly an incident of a new cause typically matches an old one, and the spread of that.

        Each cause is diagnosed from the others alone. Medians keep one pair of twins from making all causes doubtful.
        """
        seen: list[float] = []
        for cause in range(len(self.labels))[: tuning.NEW_CAUSES_TRIED] if len(self.labels) > 1 else ():
            for scores, remote in zip(*self.guess(self._rows[self._causes == cause], without=cause), strict=True):
                seen.append(_strength(scores.max(), remote[scores.argmax()]))
        centre = median(seen or [0])
        spread = MAD_TO_SIGMA * median([abs(one - centre) for one in seen] or [0])
        trust, floor = len(seen) / (len(seen) + tuning.PRIOR_TRIALS), tuning.NEW_CAUSE_BACKGROUND * self._background
        low, high = tuning.NEW_CAUSE_SCORES
        return (
            float(np.clip(trust * centre + (1 - trust) * (tuning.NEW_CAUSE_SCORE + floor), low + floor, high)),
            float(np.clip(trust * spread + (1 - trust) * tuning.SCATTER, *tuning.SCATTERS)),
        )

    @cached_property
    def _usual_distances(self) -> Floats:
        """For each cause: how far an occurrence usually is from the nearest other one."""
        nearest = np.where(self._same & ~np.eye(len(self._same), dtype=bool), 1 - self._among, np.inf).min(axis=1)
        repeated = np.isfinite(nearest)
        overall = (nearest[repeated].sum() + tuning.USUAL_DISTANCE * (1 - self._background)) / (repeated.sum() + 1)
        sums, counts = (np.bincount(self._causes[repeated], by, len(self.labels)) for by in (nearest[repeated], None))
        return np.asarray((sums + overall) / (counts + 1))


def _rank(live: Live, cases: Sequence[Case], *, critic: bool) -> Ranking:
    candidates = retrieve(live, cases)
    classifier = _Classifier(candidates, stress=critic)
    contenders = _contenders(live, candidates, classifier)
    first = contenders[0]
    if critic:
        contenders = Critic(live, candidates).review(contenders)
    confidence = _confidence(contenders, classifier, len(cases))
    unknown = _why_unknown(live, candidates, contenders, confidence, classifier.kernel[-1, :-1])
    backed = max(
        0 if contradicts(live, candidates.cases[row], candidates.matches[row]) else float(candidates.backing[row])
        for row in contenders[0].rows
    )
    confidence *= backed or tuning.UNBACKED
    unknown = unknown or (None if backed else "novel")
    confidences = _shared_out(tuning.UNFAMILIAR * confidence if unknown else confidence, contenders)
    overturned = next((each for each in contenders[1:] if each.rows[0] == first.rows[0]), None)
    return Ranking(candidates, classifier.kernel[-1, :-1], contenders, confidences, unknown, overturned)


def _contenders(live: Live, candidates: Candidates, classifier: _Classifier) -> list[Contender]:
    similarities = classifier.kernel[-1, :-1]
    order = np.argsort(-similarities.round(9), kind="stable").tolist()
    # An episode with no cause may be one more occurrence of any cause, so it stands alone and takes nothing from them.
    shares = np.where(classifier.may_be_labelled(), tuning.UNLABELLED, 1)
    unlabelled = (row for row in order if candidates.labels[row] is None)
    contenders = [Contender(None, np.array([row]), float(similarities[row] * shares[row]), 0.0) for row in unlabelled]
    if classifier.labels:
        (scores,), (remote,) = classifier.guess(np.array([-1]))
        for label, score, remoteness in zip(classifier.labels, scores.tolist(), remote.tolist(), strict=True):
            rows = np.array([row for row in order if candidates.labels[row] == label])
            contenders.append(Contender(label, rows, score, remoteness))
    ages = [live.at - max(candidates.cases[row].occurred_at for row in one.rows) for one in contenders]
    freshness = [0.5 ** (max(age, 0) / tuning.STALE_AFTER) for age in ages]
    aged = [
        replace(one, score=one.score - tuning.STALE_PENALTY * (max(freshness) - fresh) * abs(one.score))
        for one, fresh in zip(contenders, freshness, strict=True)
    ]
    return sorted(aged, key=lambda contender: -round(contender.score, 9))[: tuning.MOST_CONTENDERS]


def _strength(score: float, remoteness: float) -> float:
    return float(score - tuning.REMOTENESS_COST * min(max(remoteness, -0.5), 1.5))


def _confidence(contenders: list[Contender], classifier: _Classifier, history: int) -> float:
    lead, *rivals = contenders
    margin = max(lead.score - max([0.0, *(rival.score for rival in rivals if rival.label or not lead.label)]), 0)
    typical, spread = classifier.new_cause_strengths()
    log_odds = tuning.INTERCEPT + tuning.SLOPE * (_strength(lead.score, lead.remoteness) - typical) / spread
    # However close the match, a thin history cannot rule out a look-alike that it has never met.
    ceiling = log(tuning.PRECEDENT_WORTH * len(lead.rows) + tuning.HISTORY_WORTH * history)
    # And it allows that much only to a close match.
    closeness = min(max(float(classifier.kernel[-1, lead.rows].max()), 1e-3) / tuning.WELL_MATCHED, 1)
    ceiling += 2 * log(closeness)
    # The weakest of the three decides, but smoothly, so that better evidence always gives more confidence.
    odds = exp(-np.logaddexp.reduce(-4 * np.array([log_odds, margin / tuning.MARGIN_SCALE, ceiling])) / 4)
    return odds / (1 + odds) * (tuning.CONTESTED if lead.contested or not lead.label else 1)


def _shared_out(confidence: float, contenders: list[Contender]) -> list[float]:
    """The rivals share what the leader leaves with the chance that it is none of them."""
    lead, *rivals = contenders
    weights = [max(rival.score, 0) ** 2 / max(lead.score**2, 1e-9) for rival in rivals]
    scale = min(confidence, (1 - confidence) / max(sum(weights), 1e-9))
    return [confidence, *np.minimum.accumulate([scale * min(weight, 1) for weight in weights]).tolist()]


def _why_unknown(
    live: Live, candidates: Candidates, contenders: list[Contender], confidence: float, similarities: Floats
) -> Unknown | None:
    lead, lines = contenders[0], live.lines
    quiet = lines.normal_known and not any(map(lines.telling, lines.looks))
    if quiet and (live.fingerprint.calm or not live.fingerprint.names) and confidence < tuning.DOUBTFUL:
        return "healthy"
    _, changes = candidates.grid.changes
    movement = np.nansum(np.abs(changes), axis=1)
    ours, theirs = movement[-1], float(np.median(movement[lead.rows]))
    # Among many signals a few always stray, so movement is judged against that of past incidents.
    slight = theirs > 1 and ours < tuning.SLIGHT * max(
        theirs, np.median(movement[:-1]) * (confidence < tuning.DOUBTFUL)
    )
    calm = live.fingerprint.calm and (quiet or not lines.looks)
    if calm and slight and (confidence < tuning.LIKELY or not live.fingerprint.deviates.any()):
        return "healthy"
    # Two causes that look alike share their score.
    matched = lead.score + max([0.0, *(rival.score for rival in contenders[1:2])]) >= tuning.WELL_MATCHED
    strange = lead.remoteness > (tuning.REMOTE if matched else tuning.SOMEWHAT_REMOTE)
    # Remoteness says nothing of mere words, of a precedent with no cause, or of occurrences that are all unalike.
    faint = (similarities[lead.rows].max() if candidates.by_words else lead.score) < tuning.FAINT
    strange = (strange and not candidates.by_words) or faint or slight or _lacks_its_marks(live, contenders[1:])
    doubtful = confidence < tuning.DOUBTFUL
    likeness = [channel.to_live()[lead.rows].max() for channel in signal_channels(candidates.grid)]
    likeness += [similarities[lead.rows].max()] * bool(lines.looks and not candidates.by_words)
    agreeing = all(one >= tuning.AGREEING for one in likeness)
    # The signals can still vouch for it, since a discriminator may have been misread or be out of date.
    refuted = lead.refuted and (not likeness or (doubtful and not agreeing))
    told = lead.support > tuning.CLEAR_VOTE and lead.score > tuning.NEW_CAUSE_SCORE
    if refuted or (doubtful and strange and not (agreeing and told)):
        return "healthy" if calm and changes.shape[1] == len(live.fingerprint.names) else "novel"
    return None


def _lacks_its_marks(live: Live, rivals: list[Contender]) -> bool:
    """A plain value has no baseline but the other causes. What sets the leader apart from them all is as in them."""
    votes = [{each.column: each.vote for each in rival.separators} for rival in rivals if rival.separators]
    if len(votes) < 2:
        return False
    kinds = live.fingerprint.entries["kind"]
    marks = [column for column in votes[0] if kinds[column] != Kind.WINDOW and all(column in each for each in votes)]
    return bool(marks) and all(each[column] < -tuning.CLEAR_VOTE for each in votes for column in marks)


def rank(live: Live, cases: Sequence[Case], suspect: str | None, *, critic: bool = True) -> Ranking:
    """Rank at least one case. If none fits well, try each as it would have looked on the prime suspect."""
    direct = _rank(live, cases, critic=critic)
    if suspect is None or direct.unknown == "healthy" or direct.verdict == "likely":
        return direct
    real = direct.candidates.cases
    known = {case.label for case in cases}.union(direct.candidates.labels)
    moves = _moves(live.fingerprint.entries, suspect)
    imagined = [moved for case in real if (moved := _moved(case, suspect, moves)) and moved.label not in known]
    if not imagined:
        return direct
    wider = _rank(live, [*imagined, *real], critic=critic)
    lead = wider.contenders[0]
    surer = wider.confidences[0] >= direct.confidences[0] + tuning.TRANSFER_GAIN
    # A thin history caps both confidences, so a near copy wins on its likeness alone.
    closer = wider.similarities[lead.rows[0]] >= max(tuning.AGREEING, direct.similarities.max() + tuning.TRANSFER_GAIN)
    if wider.unknown or lead.label in known or not (surer or closer):
        return direct
    kept = [place for place, each in enumerate(wider.contenders) if each is lead or each.label in {*known, None}]
    return replace(
        wider,
        candidates=replace(wider.candidates, nearest_text=direct.candidates.nearest_text),
        contenders=[wider.contenders[place] for place in kept],
        confidences=[tuning.CONTESTED * wider.confidences[place] for place in kept],
        overturned=None,
    )


def _moved(case: Case, suspect: str, risen_or_fallen: set[tuple[int, bool]]) -> Case | None:
    """None unless the entity that it struck moved in one of the ways in which the suspect does."""
    if not case.label or not case.label.entity or case.label.entity == suspect:
        return None
    entries = np.frombuffer(case.signals, ENTRY)
    if risen_or_fallen.isdisjoint(_moves(entries, case.label.entity)):
        return None
    entries = entries.copy()
    struck, spared = (entries["entity"] == code(entity) for entity in (case.label.entity, suspect))
    entries["entity"][struck], entries["entity"][spared] = code(suspect), code(case.label.entity)
    return replace(case, label=Label(suspect, case.label.fault), signals=entries.tobytes())


def _moves(entries: Table, entity: str) -> set[tuple[int, bool]]:
    moved = entries[(entries["entity"] == code(entity)) & (np.abs(entries["change"]) > tuning.TRANSFER_MOVE)]
    return set(zip(moved["metric"].tolist(), (moved["change"] > 0).tolist(), strict=True))
