"""Keeping score: recorded diagnoses, graded once their episodes close, and the backtest over past incidents.

Grades are worked out when they are read, so a reclassified or disputed episode changes them too.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from math import ceil

from watchkeep.core.ids import position_of
from watchkeep.core.records import Record
from watchkeep.core.time import micros_or, moment
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.diagnosis.answer import assess
from watchkeep.diagnosis.cases import Case, Label
from watchkeep.diagnosis.history import History, label_of
from watchkeep.diagnosis.questions import about_episode, entity_numbers, linked_ids
from watchkeep.diagnosis.records import DiagnosisRecord, Verdict
from watchkeep.diagnosis.results import (
    Accuracy,
    Backtest,
    Confusion,
    Diagnosis,
    Grade,
    GradedDiagnosis,
    Replay,
    Score,
    Stage,
    Tally,
)
from watchkeep.episodes.models import Cause
from watchkeep.episodes.reading import load_episodes
from watchkeep.episodes.vocabulary import FAULTS


def record_diagnosis(tx: Writer, episode: Record, diagnosis: Diagnosis) -> Record | None:
    """Nothing is written for a repeat, or when the episode's cause is already known."""
    known = load_episodes(tx, [episode.position]).get(episode.position)
    if known is None or label_of(known):
        return None
    lead = diagnosis.hypotheses[0] if diagnosis.hypotheses else None
    cause = lead.cause if lead and (lead.cause.fault or not lead.cause.description) else Cause()
    answer = [cause.entity, cause.fault]
    verdict, confidence = diagnosis.verdict, lead.confidence if lead else 0.0
    for last in list(tx.load(DiagnosisRecord, tx.derived_from([episode.position], [DiagnosisRecord.kind])).values())[
        -1:
    ]:
        if (last.verdict, last.confidence, last.answer) == (verdict, confidence, answer):
            return None
    # The answer is as secret as the precedents that it came from, and goes when their explanations do.
    precedents = load_episodes(tx, filter(None, map(position_of, lead.precedents if lead else [])))
    findings = (position_of(finding) for precedent in precedents.values() for finding in precedent.findings)
    sources = [episode, *tx.records([*precedents, *filter(None, findings)]).values()]
    blamed = list(entity_numbers(tx, filter(None, [cause.entity])).values())
    entities = [*blamed, *(entity for source in sources for entity in source.about + source.needs)]
    return tx.append(
        DiagnosisRecord(episode=episode.position, verdict=verdict, confidence=confidence, answer=answer),
        needs=entities,
        domains=[domain for source in sources for domain in source.domains] or tx.domains_for(entities),
        derived_from=[episode.position],
        quotes={"answer": [*(source.position for source in sources), *blamed]},
    )


def graded(view: View) -> Iterator[GradedDiagnosis]:
    """The last diagnosis of each episode, oldest first."""
    records = [record for record in view.each(DiagnosisRecord) if record.recorded_at <= view.at]
    standings = view.standings(record.position for record in records)
    latest = {record.episode: record for record in records if standings[record.position].live}
    episodes = load_episodes(view, latest)
    incidents = load_episodes(view, filter(None, (position_of(each.incident or "") for each in episodes.values())))
    renames = FAULTS.renames(view)
    links = linked_ids(view, (e.cause.entity for e in (episodes | incidents).values() if e.cause and e.cause.entity))
    for position, episode in episodes.items():
        record, whole = latest[position], incidents.get(position_of(episode.incident or "") or 0, episode)
        if record.answer:
            entity, fault = record.answer
            answer = Label(entity, fault and renames.get(fault, fault)) if entity or fault else None
            truth = label_of(whole) if whole.precedent and whole.reason != "wrong_diagnosis" else None
            yield GradedDiagnosis(
                id=record.id,
                episode=episode.id,
                recorded_at=moment(record.recorded_at),
                verdict=record.verdict,
                answer=_as_cause(answer) if answer else None,
                confidence=record.confidence,
                cause=_as_cause(truth) if truth else None,
                grade=_grade(record.verdict, answer, truth, links) if truth else None,
            )


def accuracy(view: View) -> Accuracy:
    diagnoses = list(graded(view))
    grades = [(each.verdict, each.grade) for each in diagnoses if each.grade]
    return Accuracy(**dict(_tally(grades)), waiting=len(diagnoses) - len(grades))


def status_lines(view: View) -> dict[str, str]:
    score = accuracy(view)
    if not score.right + score.wrong + score.abstained + score.waiting:
        return {}
    lines = {
        "diagnoses": f"{score.right} right, {score.wrong} wrong, {score.abstained} abstained, {score.waiting} waiting"
    }
    if likely := score.likely_right + score.likely_wrong:
        lines["likely diagnoses"] = f"{score.likely_right} of {likely} right ({score.likely_right / likely:.0%})"
    return lines


def _grade(verdict: Verdict, answer: Label | None, truth: Label, links: Mapping[str, Sequence[str]]) -> Grade:
    if verdict == "unknown" or answer is None:
        return "abstained"
    return "right" if _same_cause(answer, truth, links) else "wrong"


def _same_cause(answer: Label, truth: Label, links: Mapping[str, Sequence[str]]) -> bool:
    """On as much as the closing says: a cause with no entity is graded on its fault alone, and the reverse."""
    same_place = truth.entity is None or answer.entity in links.get(truth.entity, [truth.entity])
    return same_place and truth.fault in (None, answer.fault)


def _tally(grades: Sequence[tuple[Verdict, Grade]]) -> Tally:
    marks = [mark for _, mark in grades]
    return Tally(
        right=marks.count("right"),
        wrong=marks.count("wrong"),
        abstained=marks.count("abstained"),
        likely_right=grades.count(("likely", "right")),
        likely_wrong=grades.count(("likely", "wrong")),
    )


def _as_cause(label: Label) -> Cause:
    return Cause.model_construct(entity=label.entity, fault=label.fault, description=None)


MOST_STAGES = 8
LEAST_STAGE = 5
MOST_CONFUSIONS = 5


def backtest(view: View, *, since: int | None = None, critic: bool = True) -> Backtest:
    """Replay the closed incidents in order, each with only those that closed before it began."""
    past = History(view)
    chosen = [case for case in past.cases if since is None or case.occurred_at >= since]
    chosen.sort(key=lambda case: case.occurred_at)
    closed = [micros_or(episode.closed_at, view.at) for episode in past.episodes(case.position for case in past.cases)]
    replays = []
    for case in chosen:
        if case.label:
            # With equal times, as in a table of dates, the order of the log says which came first.
            earlier = [
                other
                for other, time in zip(past.cases, closed, strict=True)
                if time <= case.occurred_at and (other.occurred_at, other.position) < (case.occurred_at, case.position)
            ]
            replays.append(_replay(view, past, case, case.label, earlier, critic))
    if len(replays) > 1 and not replays[-1].history:
        view.degrade("no incident closed before another began; give `close` the time at which each really ended")
    size = max(LEAST_STAGE, ceil(len(replays) / MOST_STAGES))
    stages = [replays[start : start + size] for start in range(0, len(replays), size)]
    return Backtest(
        **dict(_score(replays)),
        without_cause=len(chosen) - len(replays),
        stages=[Stage(**dict(_score(s)), history_from=s[0].history, history_to=s[-1].history) for s in stages],
        confusions=_confusions(replays),
        replays=replays,
    )


def _replay(view: View, past: History, case: Case, truth: Label, earlier: list[Case], critic: bool) -> Replay:
    episode = past.episode(case.position)
    question = about_episode(view, view.record(episode.id))
    then = view.shifted(at=micros_or(episode.recovered_at or episode.closed_at, view.at))
    ranking = assess(then, question, past, earlier, critic=critic).ranking
    verdict = ranking.verdict if ranking else "unknown"
    answer = ranking.contenders[0].label if ranking else None
    nearest = ranking.candidates.nearest_text if ranking else None
    links = linked_ids(view, filter(None, [truth.entity]))
    return Replay(
        episode=episode.id,
        occurred_at=episode.occurred_at,
        history=len(earlier),
        cause=_as_cause(truth),
        seen_before=any(other.label and other.label.fault == truth.fault for other in earlier),
        verdict=verdict,
        answer=_as_cause(answer) if answer else None,
        confidence=round(ranking.confidences[0], 4) if ranking else 0,
        grade=_grade(verdict, answer, truth, links),
        nearest_text_right=bool(nearest and nearest.label and _same_cause(nearest.label, truth, links)),
    )


def _score(replays: Sequence[Replay]) -> Score:
    return Score(
        **dict(_tally([(replay.verdict, replay.grade) for replay in replays])),
        seen_before=sum(replay.seen_before for replay in replays),
        nearest_text_right=sum(replay.nearest_text_right for replay in replays),
    )


def _confusions(replays: Sequence[Replay]) -> list[Confusion]:
    wrong = ((replay.cause, replay.answer) for replay in replays if replay.grade == "wrong" and replay.answer)
    pairs = Counter(tuple(sorted(pair, key=str)) for pair in wrong)
    return [Confusion(causes=list(pair), count=count) for pair, count in pairs.most_common(MOST_CONFUSIONS)]
