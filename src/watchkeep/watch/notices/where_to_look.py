"""A notice as a question for diagnosis, with what the watch knows of the entities around it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import partial
from statistics import median_high
from typing import TYPE_CHECKING

from watchkeep.core.ids import record_id
from watchkeep.core.results import Answer, Model
from watchkeep.core.text import plural
from watchkeep.core.time import DAY
from watchkeep.core.view import View
from watchkeep.episodes.alerts import Alert, environment_of, same_environment
from watchkeep.episodes.reading import signals_of
from watchkeep.feeds.changes import Change
from watchkeep.feeds.samples import list_series, sample_blocks
from watchkeep.graph.claims import owners
from watchkeep.watch.notices.incidents import incidents_since
from watchkeep.watch.notices.loads import apart, load_signals
from watchkeep.watch.notices.looks import kept_looks
from watchkeep.watch.notices.symptoms import current_anomalies
from watchkeep.watch.notices.triage import HISTORY, Group, Triage

if TYPE_CHECKING:
    from watchkeep.diagnosis.questions import Clue, Question
    from watchkeep.diagnosis.results import Diagnosis
    from watchkeep.diagnosis.suspects import Suspicion

# How far each raises the odds that an entity is the origin.
_FAILED_ITSELF = 2.0
_PAST_CAUSE = 2.0
_SERIOUS = 0.8
"""A symptom of this size counts in full."""


class Lead(Model):
    entity: str
    score: float
    """Its share of the suspicion. This ranks; it is not a calibrated probability."""
    hops: int
    """Upstream from the nearest of the notice's symptoms."""
    why: list[str]
    evidence: list[str]
    owner: str | None


class Investigation(Answer):
    notice: str
    steps: list[Lead]
    left_out: int
    """How many further entities upstream were less likely."""


def investigate(triage: Triage, group: Group, limit: int) -> Investigation:
    from watchkeep.diagnosis.questions import entity_numbers

    view, ranked = triage.view, origins(triage.view, group)
    numbers = entity_numbers(view, (one.entity for one in ranked[:limit]))
    owned = {view.names.text(one): view.names.text(owner) for one, owner in owners(view, numbers.values()).items()}
    steps = [
        Lead(
            entity=one.entity,
            score=one.share,
            hops=max(len(one.path) - 1, 0),
            why=one.reasons,
            evidence=[record_id(position) for clue in one.clues for position in clue.records],
            owner=owned.get(one.entity),
        )
        for one in ranked[:limit]
    ]
    return Investigation(notice=group.origin.record.id, steps=steps, left_out=len(ranked) - len(steps))


def diagnose_group(view: View, group: Group) -> "Diagnosis":
    from watchkeep.diagnosis.answer import diagnose

    return diagnose(view, question_of(view, group))


def origins(view: View, group: Group) -> "list[Suspicion]":
    """The ranking that a diagnosis of the group takes its suspects from, without the search for precedents."""
    from watchkeep.diagnosis import answer

    return answer.origins(view, question_of(view, group))


def notice_question(view: View, notice_id: str) -> "Question":
    return question_of(view, Triage(view).group_of(notice_id))


def question_of(view: View, group: Group) -> "Question":
    """The origin's words and surroundings, with the signals of every alert in the group."""
    from watchkeep.diagnosis.questions import Question, merged

    origin, members = group.origin.record, group.members
    alerts = signals_of(view, [one.symptom.evidence[0] for one in members if one.symptom.kind == "alert"])
    alerts |= (own := signals_of(view, origin.derived_from))
    return Question(
        origin.text or "",
        [view.names.text(entity) for entity in origin.about],
        merged(*alerts.values(), *own.values(), kept_looks(view, members).looks, load_signals(view, members)),
        origin.since,
        own={*alerts, *(incident for one in members for incident in one.incidents)},
        victims=[view.names.text(entity) for one in members for entity in one.record.about],
        # The earliest symptom may have joined the group by coincidence.
        midpoint=median_high(one.symptom.since for one in members),
        watched=partial(watched, view, group=group),
        applies=partial(_made_here, group.origin.symptom.alert),
    )


def _made_here(alert: Alert | None, change: Change) -> bool:
    """A change says where it was made in its details, under the same names as an alert does in its labels."""
    labels = {name: value for name, value in change.details.items() if isinstance(value, str)}
    here, there = alert.environment if alert else None, environment_of(labels)
    return not (here and there) or same_environment(here, there)


def watched(view: View, ids: Mapping[int, str], onset: int, group: Group | None = None) -> "Iterator[Clue]":
    """Which of these entities are in trouble, which are known to be well, and which have been the cause before."""
    from watchkeep.diagnosis.questions import Clue
    from watchkeep.diagnosis.suspects import fading

    anomalies = current_anomalies(view, since=onset, about=ids)
    concurrent = [one for one in anomalies if one.warned and abs(one.symptom.since - onset) <= DAY]
    if group:
        origin = group.origin.symptom
        concurrent = [one for one in concurrent if same_environment(one.symptom.environment, origin.environment)]
        # A fault in columns that have no bearing on this one is another matter.
        others = {one.position: one.symptom.entity for one in concurrent if apart(view, one.symptom, origin)}
        concurrent = [one for one in concurrent if one.position not in others]
        yield from (Clue(name, "healthy") for entity, name in ids.items() if entity in others.values())
    for anomaly in {one.position: one for one in (*(group.members if group else ()), *concurrent)}.values():
        symptom = anomaly.symptom
        if symptom.entity and symptom.entity in ids:
            strength = min(symptom.size / _SERIOUS, 1) * fading(symptom.since - onset) ** 0.5
            yield Clue(ids[symptom.entity], "trouble", strength, symptom.text, (anomaly.position,))
    for entity in {one.symptom.entity for one in concurrent if one.symptom.kind == "error"}:
        yield Clue(ids[entity or 0], "odds", _FAILED_ITSELF)

    # Silence from a series that has not reported lately says nothing.
    for series in list_series(view, ids.keys() - {one.symptom.entity for one in anomalies}):
        if series.last >= onset - DAY and sample_blocks(view, [series.entity], series.metric, since=onset - DAY):
            yield Clue(ids[series.entity], "healthy")

    caused: defaultdict[str, list[int]] = defaultdict(list)
    own = {incident for one in (group.members if group else ()) for incident in one.incidents}
    for incident in incidents_since(view, view.now - HISTORY, about=view.linked(group.entities)) if group else ():
        for cause in {ids[cause] for cause in incident.causes if cause in ids and incident.record.position not in own}:
            caused[cause].append(incident.record.position)
    for cause, positions in caused.items():
        reason = f"it caused {plural(len(positions), 'incident')} here in the last {HISTORY // DAY} days"
        yield Clue(cause, "odds", _PAST_CAUSE * len(positions), reason, tuple(positions[-3:]))
