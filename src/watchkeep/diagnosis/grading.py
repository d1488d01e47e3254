"""Keeping score: a diagnosis of an episode is recorded, and graded once that episode has closed with a cause.

Grades are worked out when they are read, so a reclassified or disputed episode changes them too.
"""

from collections.abc import Iterator, Mapping, Sequence

from watchkeep.core.ids import position_of
from watchkeep.core.records import Record
from watchkeep.core.time import moment
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.diagnosis.case_cache import label_of
from watchkeep.diagnosis.cases import Label
from watchkeep.diagnosis.questions import entity_numbers, linked_ids
from watchkeep.diagnosis.results import Accuracy, Diagnosis, Grade, GradedDiagnosis, Tally, Verdict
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
    data = {"episode": episode.position, "verdict": diagnosis.verdict, "confidence": lead.confidence if lead else 0.0}
    for latest in list(tx.records(tx.derived_from([episode.position], ["diagnosis"])).values())[-1:]:
        if (latest.data, latest.json("answer")) == (data, answer):
            return None
    # The answer is as secret as the precedents that it came from, and goes when their explanations do.
    precedents = load_episodes(tx, filter(None, map(position_of, lead.precedents if lead else [])))
    findings = (position_of(finding) for precedent in precedents.values() for finding in precedent.findings)
    sources = [episode, *tx.records([*precedents, *filter(None, findings)]).values()]
    blamed = list(entity_numbers(tx, filter(None, [cause.entity])).values())
    entities = [*blamed, *(entity for source in sources for entity in source.about + source.needs)]
    return tx.append_untyped(
        "diagnosis",
        {"answer": answer},
        data=data,
        needs=entities,
        domains=[domain for source in sources for domain in source.domains] or tx.domains_for(entities),
        derived_from=[episode.position],
        quotes={"answer": [*(source.position for source in sources), *blamed]},
    )


def graded(view: View) -> Iterator[GradedDiagnosis]:
    """The last diagnosis of each episode, oldest first."""
    records = [record for record in view.scan(["diagnosis"]) if record.recorded_at <= view.at]
    standings = view.standings(record.position for record in records)
    latest = {record.data["episode"]: record for record in records if standings[record.position].live}
    episodes = load_episodes(view, latest)
    incidents = load_episodes(view, filter(None, (position_of(each.incident or "") for each in episodes.values())))
    renames = FAULTS.renames(view)
    links = linked_ids(view, (e.cause.entity for e in (episodes | incidents).values() if e.cause and e.cause.entity))
    for position, episode in episodes.items():
        record, whole = latest[position], incidents.get(position_of(episode.incident or "") or 0, episode)
        if "answer" in record.parts:
            entity, fault = record.json("answer")
            answer = Label(entity, renames.get(fault, fault)) if entity or fault else None
            truth = label_of(whole) if whole.precedent and whole.reason != "wrong_diagnosis" else None
            yield GradedDiagnosis(
                id=record.id,
                episode=episode.id,
                recorded_at=moment(record.recorded_at),
                verdict=record.data["verdict"],
                answer=as_cause(answer) if answer else None,
                confidence=record.data["confidence"],
                cause=as_cause(truth) if truth else None,
                grade=grade(record.data["verdict"], answer, truth, links) if truth else None,
            )


def accuracy(view: View) -> Accuracy:
    diagnoses = list(graded(view))
    grades = [(each.verdict, each.grade) for each in diagnoses if each.grade]
    return Accuracy(**dict(tally(grades)), waiting=len(diagnoses) - len(grades))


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


def grade(verdict: Verdict, answer: Label | None, truth: Label, links: Mapping[str, Sequence[str]]) -> Grade:
    if verdict == "unknown" or answer is None:
        return "abstained"
    return "right" if same_cause(answer, truth, links) else "wrong"


def same_cause(answer: Label, truth: Label, links: Mapping[str, Sequence[str]]) -> bool:
    """On as much as the closing says: a cause with no entity is graded on its fault alone, and the reverse."""
    same_place = truth.entity is None or answer.entity in links.get(truth.entity, [truth.entity])
    return same_place and truth.fault in (None, answer.fault)


def tally(grades: Sequence[tuple[Verdict, Grade]]) -> Tally:
    marks = [mark for _, mark in grades]
    return Tally(
        right=marks.count("right"),
        wrong=marks.count("wrong"),
        abstained=marks.count("abstained"),
        likely_right=grades.count(("likely", "right")),
        likely_wrong=grades.count(("likely", "wrong")),
    )


def as_cause(label: Label) -> Cause:
    return Cause.model_construct(entity=label.entity, fault=label.fault, description=None)
