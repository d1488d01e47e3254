"""What diagnosis answers with."""

from datetime import datetime
from typing import Literal

from watchkeep.core.results import Answer, Model, Written
from watchkeep.diagnosis.records import Verdict
from watchkeep.episodes.models import Cause, TrackRecord
from watchkeep.episodes.records import Outcome

Unknown = Literal["novel", "healthy", "no_history"]
Grade = Literal["right", "wrong", "abstained"]


class Precedent(Model):
    id: str
    summary: str
    occurred_at: datetime
    outcome: Outcome | None
    cause: Cause | None
    fix: str | None
    fixed_by: str | None
    similarity: float
    """To the live incident, from 0 to 1."""
    stale: bool
    """It is over a year old."""
    observed: bool
    """Nobody has confirmed how it ended, or why."""


class Contrast(Model):
    """A signal on which the leading cause and a rival differ."""

    entity: str
    metric: str
    live: str
    leading: str
    """What it was in the precedents of the leading cause."""
    rival: str
    favours: Literal["leading", "rival"] | None


class Hypothesis(Model):
    cause: Cause
    """It has no `fault` when it stands for one incident whose cause is only prose, and is empty if there is none."""
    confidence: float
    precedents: list[str]
    """Episode ids, nearest first. `Diagnosis.episodes` describes each."""
    ruled_out: str | None = None
    """Why it is not this, with the values. None when nothing observed excludes it."""
    objections: list[str] = []
    """The separate reasons that make up `ruled_out`."""
    evidence: list[str] = []
    misfits: list[str] = []
    """The part of the evidence in which the live incident is unlike all its precedents."""
    contrasts: list[Contrast] = []
    """For a rival: the signals that separate it from the leading cause."""
    discriminators: list[str] = []
    """As people wrote them."""
    fix: str | None = None
    """Never one that has failed as often as it has worked."""
    track_record: TrackRecord | None = None
    """That of the fix, for this cause."""
    warnings: list[str] = []
    """What was tried for this cause, and failed."""
    fixed_by: list[str] = []
    owner: str | None = None
    """Who owns the cause's entity at `at`."""
    seen_on: list[str] = []
    """The entities that had this fault before, when it is new to this one."""
    observed: bool = False
    """None of its precedents is confirmed."""


class Suspect(Model):
    entity: str
    score: float
    reasons: list[str]
    path: list[str]
    """From the symptom upstream to it. Empty when the graph does not connect them."""
    owner: str | None = None


class UnusualLine(Model):
    look: str
    text: str
    gone: bool = False
    """The entity usually shows it, and now does not."""
    seen_in: str | None = None
    """For one that is gone, where it is quoted from: a record's id in brackets, and the entity if that is another."""


class RunbookStep(Model):
    id: str
    """The note that it stands in."""
    text: str
    """One line, or the heading over those that follow."""


class CitedRunbook(Model):
    title: str
    file: str | None
    steps: list[RunbookStep]
    """The remedies first."""
    left_out: int


class Diagnosis(Answer):
    verdict: Verdict
    unknown: Unknown | None = None
    """Why it is unknown: the failure is of a new kind, nothing is wrong, or there is nothing to compare it with."""
    summary: str
    """The answer in a sentence or two."""
    hypotheses: list[Hypothesis] = []
    """Ranked under every verdict."""
    next_check: str | None = None
    """Under `unsure`: the one look that would best separate the two causes that remain, or confirm the only one."""
    suspects: list[Suspect] = []
    """What deviates, failed or changed upstream of the symptom. It needs no precedent."""
    unusual: dict[str, list[UnusualLine]] = {}
    """By entity, the lines of its text that are new or gone. The most telling entities and lines come first."""
    runbook: CitedRunbook | None = None
    """The imported runbook of the alert."""
    nearest_text: str | None = None
    """The episode that a search by words alone would have returned."""
    overturned: Cause | None = None
    """The cause that led by its words or by overall likeness, and that the critic put down."""
    episodes: dict[str, Precedent] = {}
    """Every episode cited, by id."""
    trace: list[str] = []
    """The steps that led to the answer."""


class RecordedDiagnosis(Diagnosis, Written):
    id: str | None
    """The record of it. None when it repeats the last one, or the episode's cause was already known."""


class NormalLearnt(Written):
    records: dict[str, str]
    """By entity. One is left out if its looks held nothing new."""


class Tally(Model):
    right: int
    wrong: int
    abstained: int
    """The verdict was `unknown`, or named no cause."""
    likely_right: int
    likely_wrong: int


class Accuracy(Answer, Tally):
    waiting: int
    """Diagnosed episodes that are still open, or have no cause yet."""


class GradedDiagnosis(Model):
    id: str
    episode: str
    recorded_at: datetime
    verdict: Verdict
    answer: Cause | None
    confidence: float
    cause: Cause | None
    """What it turned out to be."""
    grade: Grade | None


class Replay(Model):
    episode: str
    occurred_at: datetime
    history: int
    """How many episodes had closed by then."""
    cause: Cause
    seen_before: bool
    """Its fault was among them."""
    verdict: Verdict
    answer: Cause | None
    confidence: float
    grade: Grade
    nearest_text_right: bool


class Score(Tally):
    seen_before: int
    nearest_text_right: int
    """Taking the cause of the episode with the most similar words, which never abstains."""


class Stage(Score):
    history_from: int
    history_to: int


class Confusion(Model):
    causes: list[Cause]
    """The two that were taken for each other."""
    count: int


class Backtest(Answer, Score):
    without_cause: int
    """Closed incidents that could not be graded."""
    stages: list[Stage]
    """The same counts as history grows."""
    confusions: list[Confusion]
    replays: list[Replay]
