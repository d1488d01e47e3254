"""Diagnosis, its running score and its backtest. The numeric modules are imported on first use."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Annotated

from pydantic import AfterValidator

from watchkeep.core.errors import InvalidInput
from watchkeep.core.inputs import Name, Names, When, check_size, checked, listed
from watchkeep.core.operations import Calls, CallStyle, Group, listing, read, stamped, task, write
from watchkeep.core.principals import OPERATORS, READERS
from watchkeep.core.session import Session
from watchkeep.core.time import optional_micros
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.diagnosis.results import Accuracy, Backtest, Diagnosis, GradedDiagnosis, NormalLearnt, RecordedDiagnosis
from watchkeep.episodes.logs import shorten
from watchkeep.episodes.records import EpisodeRecord
from watchkeep.episodes.signals import Signals
from watchkeep.graph.entities import mention


def _fitted(symptom: str) -> str:
    """A log is cut to what matters. One endless line is no log."""
    return check_size(shorten(symptom) if "\n" in symptom.strip() else symptom)


Symptom = Annotated[str, AfterValidator(checked(_fitted))]


@read()
def diagnose(
    view: View,
    symptom: Symptom = "",
    *,
    about: Names = (),
    signals: Signals | None = None,
    episode: Name | None = None,
    notice: Name | None = None,
    critic: bool = True,
) -> Diagnosis:
    """Rank the past causes that fit a symptom, rule out the look-alikes, or say that it is unknown.

    Given an episode or a notice, or entities and no signals, it gathers signals from the stored samples, checks and
    changes upstream. `critic=False` ranks by likeness alone.
    """
    from watchkeep.diagnosis import answer, questions

    if episode and notice:
        raise InvalidInput("give an episode or a notice, not both")
    if not (symptom.strip() or about or signals or episode or notice):
        raise InvalidInput("give a symptom, entities, signals, an episode or a notice to diagnose")
    question = replace(
        questions.asked(view, symptom, listed(about), signals), watched=partial(questions.WATCH["clues"], view)
    )
    if episode:
        question = questions.about_episode(view, view.get(EpisodeRecord, episode)).adding(question)
    if notice:
        question = questions.WATCH["question"](view, notice).adding(question)
    return answer.diagnose(view, question, critic=critic)


@write(OPERATORS)
def learn_normal(tx: Writer, signals: Signals) -> NormalLearnt:
    """Keep how entities look while they are healthy, as `{entity: {look: text}}`, to tell what is unusual later."""
    from watchkeep.diagnosis.normal import keep_healthy

    for entity, looks in signals.items():
        if other := next((look for look, text in looks.items() if not isinstance(text, str)), None):
            raise InvalidInput(f"{entity} {other} must be text; `watch.observe` takes numbers")
    kept = {name: keep_healthy(tx, mention(tx, name), looks) for name, looks in signals.items() if looks}
    return NormalLearnt(records={name: record.id for name, record in kept.items() if record})


@read(command="backtest\nbacktest --since 2026-01-01")
def backtest(view: View, *, since: When | None = None, critic: bool = True) -> Backtest:
    """Replay the closed incidents in order, each with only those closed before it. Nothing is written.

    Args:
        critic: Test each leading cause against its rivals.
    """
    from watchkeep.diagnosis.grading import backtest

    return backtest(view, since=optional_micros(since), critic=critic)


@task(READERS, command="diagnoses record EPISODE")
def record(
    session: Session, episode: Name, *, symptom: Symptom = "", signals: Signals | None = None
) -> RecordedDiagnosis:
    """Diagnose an episode and keep the answer, to be graded when the episode closes with a cause.

    Args:
        symptom: What is wrong, beyond what the episode says.
    """
    from watchkeep.diagnosis.grading import record_diagnosis

    with session.read() as view:
        diagnosis = stamped(view, diagnose.function(view, symptom, signals=signals, episode=episode))

    def keep(tx: Writer) -> RecordedDiagnosis:
        kept = record_diagnosis(tx, tx.get(EpisodeRecord, episode), diagnosis)
        return RecordedDiagnosis(**dict(diagnosis), id=kept.id if kept else None)

    return session.write_once(RecordedDiagnosis, keep)


@listing(command="diagnoses grades")
def grades(view: View) -> Iterable[GradedDiagnosis]:
    """The last recorded diagnosis of each episode, and how it turned out."""
    from watchkeep.diagnosis.grading import graded

    return graded(view)


@read(command="diagnoses accuracy")
def accuracy(view: View) -> Accuracy:
    """How the recorded diagnoses have turned out so far."""
    from watchkeep.diagnosis.grading import accuracy

    return accuracy(view)


class ScoreCalls(Calls[CallStyle]):
    """Recorded diagnoses, and how they turned out."""

    record = record
    grades = grades
    accuracy = accuracy


class DiagnosisCalls(Calls[CallStyle]):
    diagnose = diagnose
    learn_normal = learn_normal
    backtest = backtest
    diagnoses: Group[ScoreCalls[CallStyle]] = Group(ScoreCalls)
