"""A diagnosis from start to finish: observe, find suspects, retrieve and rank precedents, and say what to do."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

import numpy as np

from watchkeep.core.text import clip, inline, plural
from watchkeep.core.time import micros, micros_or
from watchkeep.core.view import View
from watchkeep.diagnosis import tuning
from watchkeep.diagnosis.cases import Case, Fingerprint, Live, RawSignals, fingerprint
from watchkeep.diagnosis.critic import Contender
from watchkeep.diagnosis.experience import experience_of, lines_in
from watchkeep.diagnosis.history import History
from watchkeep.diagnosis.looks import Seen, looks_in, read_looks, read_signals, troubles
from watchkeep.diagnosis.meaning import with_meaning
from watchkeep.diagnosis.questions import (
    Question,
    Surroundings,
    entity_numbers,
    gather_signals,
    linked_ids,
    merged,
    observe,
    survey,
)
from watchkeep.diagnosis.ranking import Ranking, rank
from watchkeep.diagnosis.reasons import Reasons
from watchkeep.diagnosis.render import summary
from watchkeep.diagnosis.results import (
    CitedRunbook,
    Diagnosis,
    Hypothesis,
    Precedent,
    RunbookStep,
    Suspect,
    UnusualLine,
)
from watchkeep.diagnosis.retrieval import preselect, retrieve, turns
from watchkeep.diagnosis.runbooks import alert_names_in, runbook_for, step_lines
from watchkeep.diagnosis.suspects import Suspicion, rank_entities, suspects
from watchkeep.diagnosis.unusual import Lines
from watchkeep.episodes.alerts import load_alerts
from watchkeep.episodes.logs import is_log
from watchkeep.episodes.models import Cause, Episode, TrackRecord, fix_key, track_records
from watchkeep.episodes.reading import signals_of
from watchkeep.graph.claims import owners

MOST_HYPOTHESES = 5
MOST_WARNINGS = 5
MOST_CITED = 10
MOST_LINES = 8
MOST_STEPS = 12
SUMMARY_CHARACTERS = 300


@dataclass(frozen=True)
class Assessment:
    """The part of a diagnosis that a backtest repeats."""

    live: Live
    around: Surroundings
    gathered: bool
    suspects: list[Suspect]
    ranking: Ranking | None
    """None when there is no past episode."""


def assess(view: View, question: Question, past: History, cases: Sequence[Case], *, critic: bool = True) -> Assessment:
    live, around, gathered = observe(view, question)
    live, cases = _read_text(view, live, _lines_given(question, around), cases)
    blamed = (case.label.entity for case in cases if case.label and case.label.entity)
    live = replace(live, aliases=linked_ids(view, [*live.surroundings, *blamed]))
    suspected = suspects(rank_entities(view, question, live, around))
    if gathered and cases:
        cases = _revisit(view, live, past, cases)
    cases = with_meaning(view, live.text, cases)
    prime = suspected[0].entity if suspected else None
    ranking = rank(live, cases, prime, critic=critic) if cases else None
    return Assessment(live, around, gathered, suspected, ranking)


def _lines_given(question: Question, around: Surroundings) -> dict[str, Seen]:
    """Those among the signals. With none, a log given as the symptom is that of the first entity it is about."""
    if (seen := read_signals(question.signals)) or question.own or not is_log(question.symptom):
        return seen
    entities = [*question.about, *(around.stands_for[anchor] for anchor in around.anchors)]
    return {entity: read_looks(entity, {"logs": question.symptom}) for entity in entities[:1]}


def _read_text(view: View, live: Live, seen: dict[str, Seen], cases: Sequence[Case]) -> tuple[Live, Sequence[Case]]:
    """The live incident and the cases that are worth comparing with it, with their unusual lines."""
    chosen = preselect(live, troubles(seen), cases)
    if not seen:
        return live, chosen
    experience = experience_of(view, chain(seen, *(case.looks for case in chosen)), cases)
    chosen = [replace(case, lines=experience.unusual_in(case)) if case.looks else case for case in chosen]
    return replace(live, lines=experience.unusual(seen)), chosen


def unusual_lines(view: View, signals: RawSignals, own: Collection[int] = ()) -> dict[str, list[UnusualLine]]:
    """As `Diagnosis.unusual`, without the diagnosis. `own` are the episodes that are this very incident."""
    return _quoted(lines_in(view, signals, own))


def _quoted(lines: Lines) -> dict[str, list[UnusualLine]]:
    return {
        entity: [
            UnusualLine(look=mark.line.look, text=mark.text, gone=mark.kind == "gone", seen_in=mark.citation)
            for mark in marks
        ]
        for entity in dict.fromkeys([*lines.loudness, *lines.marks])
        if (marks := lines.telling(entity)[:MOST_LINES])
    }


def _recollect(view: View, past: History, case: Case, *, gather: bool) -> Fingerprint:
    """A past episode's signals: those that it was given, over those that the store held for the time it was open."""
    given = signals_of(view, [case.position])[case.position]
    if not gather:
        return fingerprint(given)
    episode = past.episode(case.position)
    then = view.shifted(at=micros_or(episode.recovered_at or episode.closed_at, view.at))
    numbers = entity_numbers(view, episode.about)
    around = survey(then, [numbers[entity] for entity in episode.about if entity in numbers], case.occurred_at)
    return fingerprint(merged(gather_signals(then, around), given))


def _revisit(view: View, live: Live, past: History, cases: Sequence[Case]) -> list[Case]:
    """The nearest cases, seen through the same samples and changes as the live incident. Each cause gets a turn."""
    candidates = retrieve(live, cases)
    by_turn = np.argsort(turns(candidates.labels), kind="stable")
    nearest = [candidates.cases[row] for row in by_turn[: tuning.MOST_REVISITED]]
    prints = ((case, _recollect(view, past, case, gather=True)) for case in sorted(nearest, key=lambda c: c.position))
    return [replace(case, signals=found.entries.tobytes(), labels=found.labels) for case, found in prints]


def diagnose(view: View, question: Question, *, critic: bool = True) -> Diagnosis:
    past = History(view)
    cases = [case for case in past.cases if case.position not in question.own] if question.own else past.cases
    found = assess(view, question, past, cases, critic=critic)
    answer = Diagnosis(verdict="unknown", unknown="no_history", summary="", suspects=found.suspects)
    if found.ranking:
        answer = _ranked(view, past, found, found.ranking, question.own)
    trace, runbook = _trace(question, found, len(cases), critic=critic), _runbook(view, question, found)
    return _with_owners(view, answer).model_copy(
        update={"summary": summary(answer), "trace": trace, "unusual": _quoted(found.live.lines), "runbook": runbook}
    )


def _runbook(view: View, question: Question, found: Assessment) -> CitedRunbook | None:
    """That of the first of its own alerts that has one, or of an alert that the symptom names."""
    alerts = [one for one in load_alerts(view, sorted(question.own)).values() if one.record.episode_kind == "alert"]
    alerts.sort(key=lambda alert: alert.entity not in found.around.anchors)
    entity = next(iter(found.around.anchors), None)
    named = [(name, entity) for name in alert_names_in(found.live.text)]
    for name, about in list(dict.fromkeys([*((one.name, one.entity) for one in alerts), *named]))[:MOST_CITED]:
        if runbook := runbook_for(view, name, about):
            steps = [RunbookStep(id=note.id, text=text) for note, text in step_lines(runbook.steps)]
            left_out = len(steps[MOST_STEPS:])
            return CitedRunbook(title=runbook.title, file=runbook.file, steps=steps[:MOST_STEPS], left_out=left_out)
    return None


def origins(view: View, question: Question) -> list[Suspicion]:
    """The ranking that a diagnosis takes its suspects from, without the search for precedents."""
    live, around, _ = observe(view, question)
    return rank_entities(view, question, replace(live, lines=lines_in(view, question.signals, question.own)), around)


def _ranked(view: View, past: History, found: Assessment, ranking: Ranking, own: Collection[int]) -> Diagnosis:
    reasons = Reasons(found.live, ranking)
    contenders = ranking.contenders[:MOST_HYPOTHESES]
    hypotheses = [
        _hypothesis(found.live, past, ranking, reasons, contender, confidence, own)
        for contender, confidence in zip(contenders, ranking.confidences, strict=False)
    ]
    standing = (rival for rival, said in zip(contenders[1:], hypotheses[1:], strict=True) if not said.ruled_out)
    rival = next((rival for rival in standing if rival.score > tuning.CONTENDING * contenders[0].score), None)
    next_check = None
    if ranking.verdict == "unsure":
        recollect = partial(_recollect, view, past, gather=found.gathered)
        closest = ranking.candidates.cases[contenders[0].rows[0]]
        next_check = reasons.next_check(rival, recollect) or reasons.confirmation(
            past.episode(closest.position), recollect(closest)
        )

    cases, nearest = ranking.candidates.cases, ranking.candidates.nearest_text
    similarities = {case.position: float(alike) for case, alike in zip(cases, ranking.similarities, strict=True)}
    cited = [cases[row].position for contender in contenders for row in contender.rows]
    cited += [nearest.position] if nearest else []
    precedents = (_precedent(view, past.episode(position), similarities.get(position, 0)) for position in cited)
    by_words = past.episode(nearest.position).id if nearest else None
    # Where all the summaries are the same, words led nowhere.
    misled = by_words if nearest and nearest.symptom != cases[contenders[0].rows[0]].symptom else None
    put_down = [
        said.cause
        for contender, said in zip(contenders, hypotheses, strict=True)
        if contender is ranking.overturned or (said.ruled_out and misled in said.precedents)
    ]
    return Diagnosis(
        verdict=ranking.verdict,
        unknown=ranking.unknown,
        summary="",
        hypotheses=hypotheses,
        next_check=next_check,
        suspects=found.suspects,
        nearest_text=by_words,
        overturned=put_down[0] if put_down and not ranking.unknown else None,
        episodes={precedent.id: precedent for precedent in precedents},
    )


def _hypothesis(
    live: Live,
    past: History,
    ranking: Ranking,
    reasons: Reasons,
    contender: Contender,
    confidence: float,
    own: Collection[int],
) -> Hypothesis:
    cases = [past.by_position[ranking.candidates.cases[row].position] for row in contender.rows]
    episodes = past.episodes(case.position for case in cases)
    labels = frozenset(case.label for case in cases if case.label)
    records = past.track_records(labels, own) if labels else track_records(episodes)
    advice = _advice(records, episodes)
    cause = episodes[0].cause or Cause()
    places = [label.entity for case in cases if (label := case.label) and label.entity]
    here = contender.label.entity if contender.label else cause.entity
    objections = reasons.objections(contender)
    return Hypothesis(
        cause=cause.model_copy(update={"entity": here}),
        confidence=round(confidence, 4),
        precedents=[episode.id for episode in episodes],
        ruled_out="; and ".join(objections) or None,
        objections=objections,
        misfits=reasons.misfits(contender),
        evidence=reasons.evidence(contender),
        contrasts=reasons.contrasts(contender),
        discriminators=list(dict.fromkeys(episode.discriminator for episode in episodes if episode.discriminator)),
        fix=advice.fix if advice else None,
        track_record=advice.model_copy(update={"episodes": advice.episodes[-MOST_CITED:]}) if advice else None,
        warnings=[
            _warning(record) for record in sorted(records, key=lambda r: -r.failed)[:MOST_WARNINGS] if record.failed
        ],
        fixed_by=list(dict.fromkeys(each.fixed_by for each in episodes if each.fixed_by and each.outcome != "failed")),
        seen_on=[] if here in {*map(live.own_id, places)} else list(dict.fromkeys(places)),
        observed=all(episode.observed for episode in episodes),
    )


def _advice(records: list[TrackRecord], nearest_first: list[Episode]) -> TrackRecord | None:
    """The fix with the best record and, among equals, the one used on the nearest precedent."""
    used = [fix_key(episode.fix) for episode in nearest_first if episode.fix]

    def merit(record: TrackRecord) -> tuple[int, int]:
        key = fix_key(record.fix)
        return record.worked - 2 * record.failed, -used.index(key) if key in used else -len(used)

    sound = (r for r in records if r.worked > r.failed or (not r.failed and fix_key(r.fix) in used))
    return max(sound, key=merit, default=None)


def _warning(record: TrackRecord) -> str:
    worked = f", and worked {plural(record.worked, 'time')}" if record.worked else ""
    return f"“{clip(inline(record.fix), SUMMARY_CHARACTERS)}” failed {plural(record.failed, 'time')}{worked}"


def _precedent(view: View, episode: Episode, similarity: float) -> Precedent:
    return Precedent(
        id=episode.id,
        summary=clip(episode.summary, SUMMARY_CHARACTERS),
        occurred_at=episode.occurred_at,
        outcome=episode.outcome,
        cause=episode.cause,
        fix=episode.fix,
        fixed_by=episode.fixed_by,
        similarity=round(min(max(similarity, 0), 1), 4),
        stale=view.now - micros(episode.occurred_at) > tuning.STALE_AFTER,
        observed=episode.observed,
    )


def _with_owners(view: View, answer: Diagnosis) -> Diagnosis:
    blamed = [hypothesis.cause.entity for hypothesis in answer.hypotheses if hypothesis.cause.entity]
    numbers = entity_numbers(view, [*blamed, *(suspect.entity for suspect in answer.suspects)])
    owned = owners(view, numbers.values())
    owner: dict[str | None, str] = {name: view.names.text(owned[n]) for name, n in numbers.items() if n in owned}
    hypotheses = [each.model_copy(update={"owner": owner.get(each.cause.entity)}) for each in answer.hypotheses]
    suspects = [each.model_copy(update={"owner": owner.get(each.entity)}) for each in answer.suspects]
    return answer.model_copy(update={"hypotheses": hypotheses, "suspects": suspects})


def _trace(question: Question, found: Assessment, cases: int, *, critic: bool) -> list[str]:
    prints = found.live.fingerprint
    source = ", with those gathered from stored samples, checks and changes" if found.gathered else ""
    steps = [f"read {plural(len(prints.names), 'signal')}{source}; deviating: {prints.deviates.sum():,}"]
    if looks := found.live.lines.looks:
        unusual = plural(sum(len(found.live.lines.telling(entity)) for entity in looks), "line")
        guessed = "" if found.live.lines.normal_known else "; not every entity's own normal lines are known"
        steps.append(f"read {plural(sum(map(len, looks.values())), 'text')}; unusual: {unusual}{guessed}")
    given = {(entity, name) for entity, own in question.signals.items() for name in own.keys() - looks_in(own)}
    if unread := sorted(given.difference(prints.names)):
        examples = ", ".join(f"{entity} {inline(metric)}" for entity, metric in unread[:3])
        steps.append(f"left out {plural(len(unread), 'signal')} with no readable value, such as {examples}")
    if ranking := found.ranking:
        steps.append(
            f"compared it with {plural(cases, 'closed episode')}, and re-ranked {len(ranking.candidates.cases)}"
        )
        change = "changed the order" if ranking.overturned else "kept the order"
        rivals = plural(len(ranking.contenders) - 1, "rival")
        steps.append(
            f"the critic tested the leading cause against {rivals}, and {change}" if critic else "the critic was off"
        )
    if reached := len(found.around.stands_for):
        steps.append(f"gathered evidence among {plural(reached, 'entity', 'entities')}")
    return steps
