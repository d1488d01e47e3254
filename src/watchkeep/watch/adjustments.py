"""Learning from experience: proposing a sensitivity or a monitor after a missed incident or repeated dismissals.

A sensitivity is tried first, by replaying the series' stored history.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple

from watchkeep.briefs.entries import Line
from watchkeep.core.kinds import EntityRecord
from watchkeep.core.records import Record
from watchkeep.core.reuse import reused
from watchkeep.core.text import inline, plural
from watchkeep.core.time import HOUR, WEEK, show_duration
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.episodes.queries import episodes_of
from watchkeep.feeds.checks import latest_checks
from watchkeep.feeds.queries import count_series
from watchkeep.feeds.records import CheckRecord
from watchkeep.feeds.samples import list_series
from watchkeep.graph.entities import Entity, describe
from watchkeep.importers.records import AttributesRecord
from watchkeep.watch.acting.proposals import Draft, StoredProposal, load_proposals, pending, propose
from watchkeep.watch.baselines.deviations import past_deviations
from watchkeep.watch.baselines.learning import LEAST, MOST, sensitivity
from watchkeep.watch.lineage import Lineage
from watchkeep.watch.monitors.polling import suggest_monitor
from watchkeep.watch.monitors.settings import MONITORS, Monitor
from watchkeep.watch.notices.incidents import WARNING, Incident, incidents_since
from watchkeep.watch.notices.symptoms import OF_SERIES, Anomaly, anomalies_about, load_anomalies
from watchkeep.watch.queries import CRITICAL_ENTITY, Write, once_critical, take_step, taken_since
from watchkeep.watch.records import MissRecord, ProposalRecord, StepRecord
from watchkeep.watch.report import is_live, warnings_of
from watchkeep.watch.tables.history import latest, standing_in
from watchkeep.watch.tables.records import LoadsRecord

HISTORY = 6 * WEEK

# A deviation just after an incident begins is its symptom: no warning, but no false alarm either.
_AFTERMATH = 6 * HOUR


class Trial(NamedTuple):
    sensitivity: float
    leads: dict[int, int]
    """By how long each incident, by position, would have been foreseen."""
    false_alarms: int
    onsets: list[int]


def within_reach(lineage: Lineage, entity: int, incidents: Sequence[Incident]) -> list[Incident]:
    """Those that a deviation of this entity could warn of."""
    affected = lineage.ids(lineage.around([entity], "downstream"))
    return [incident for incident in incidents if not affected.isdisjoint(incident.entities + incident.causes)]


def try_sensitivity(view: View, entity: int, metric: str, value: float, incidents: Sequence[Incident]) -> Trial:
    deviations = past_deviations(view, entity, metric, sensitivity=value, since=view.now - HISTORY)
    onsets = [deviation.since for deviation in deviations if deviation.excuse is None]
    leads = {
        incident.record.position: incident.time - max(before)
        for incident in incidents
        if (before := [onset for onset in onsets if 0 < incident.time - onset <= WARNING])
    }
    idle = sum(not any(-_AFTERMATH <= one.time - onset <= WARNING for one in incidents) for onset in onsets)
    return Trial(value, leads, idle, onsets)


REVIEWED = 4 * WEEK
"""How far back an incident may be dated and still be looked into."""
MOST_FALSE_ALARMS = 6
"""Over the six weeks that are replayed: one a week."""

_RAISINGS = (1.25, 1.5, 2, 2.5, 3, 4)
_MOST_SERIES = 25


def misses(view: View, *, after: int | None) -> Iterator[Write]:
    """With `after`, a position, only the incidents recorded since then are looked at."""
    fresh = set(episodes_of(view.db, "incident", since=view.now - REVIEWED, after=after))
    fresh -= {miss.derived_from[0] for miss in view.stream(view.derived_from(fresh, [MissRecord.kind]))}
    if not fresh:
        return
    lineage, incidents = Lineage(view), incidents_since(view, view.now - HISTORY)
    new = [incident for incident in incidents if incident.record.position in fresh and is_live(view, incident)]
    warned = warnings_of(view, lineage, new)
    taught: set[tuple[int | None, str]] = set()
    for incident in new:
        if not warned[incident.record.position]:
            draft = _look_back(view, lineage, incident, incidents)
            lesson = draft and (draft.entity, draft.plan["metric"])
            yield partial(_record_miss, incident=incident, draft=None if lesson in taught else draft)
            taught |= {lesson} if lesson else set()


def missed_entities(view: View) -> dict[int, int]:
    """The entities and causes of recent misses, each with its miss. A cause can be added long after."""
    recent = view.derived_from(episodes_of(view.db, "incident", since=view.now - REVIEWED), [MissRecord.kind])
    missed = {miss.derived_from[0]: miss.position for miss in view.stream(recent)}
    return {
        entity: missed[incident.record.position]
        for incident in (incidents_since(view, view.now - REVIEWED) if missed else ())
        if incident.record.position in missed
        for entity in incident.entities + incident.causes
    }


def _record_miss(tx: Writer, incident: Incident, draft: Draft | None) -> Record:
    opening = incident.record
    miss = tx.stamping(source="feedback").append(
        MissRecord(text="No notice came before this incident."),
        about=opening.about,
        domains=opening.domains,
        derived_from=[opening.position],
        quotes={"text": [opening.position]},
    )
    if draft:
        propose(tx, replace(draft, line=draft.line._replace(records=(miss.position, opening.position))))
    return miss


def _look_back(view: View, lineage: Lineage, incident: Incident, incidents: Sequence[Incident]) -> Draft | None:
    """The change of sensitivity that would have caught it at the least cost, the nearest series first."""
    near = lineage.around(incident.entities + incident.causes, "upstream")
    series = [one for one in list_series(view, lineage.ids(near)) if one.last >= incident.time - WARNING]
    series.sort(key=lambda one: near[lineage.node(one.entity)])
    if len(series) > _MOST_SERIES:
        view.degrade(f"the look back from {incident.record.id} covered its {_MOST_SERIES} nearest series only")
    options = [
        option
        for one in series[:_MOST_SERIES]
        if (option := _cheapest(view, one.entity, one.metric, incident, within_reach(lineage, one.entity, incidents)))
    ]
    return min(options, key=lambda option: option[0], default=(None, None))[1]


def _cheapest(
    view: View, entity: int, metric: str, incident: Incident, incidents: Sequence[Incident]
) -> tuple[tuple[int, float], Draft] | None:
    position, held = incident.record.position, sensitivity(view, entity, metric)
    trial = cache(partial(try_sensitivity, view, entity, metric, incidents=incidents))
    values = [round(min(MOST, held * step), 2) for step in _RAISINGS]
    if position not in trial(values[-1]).leads or position in trial(held).leads:
        return None
    index = next(index for index, value in enumerate(values) if position in trial(value).leads)
    # The least that catches it does so by a hair, and would miss a fainter repeat. So it goes a little further, for
    # as long as that adds no false alarm.
    found, *roomier = map(trial, values[index : index + 3])
    free = [one for one in roomier if position in one.leads and one.false_alarms <= found.false_alarms]
    chosen = free[-1] if free else found
    added = max(0, chosen.false_alarms - trial(held).false_alarms)
    if added > MOST_FALSE_ALARMS:
        return None
    return (added, found.sensitivity / held), _raising(view, entity, metric, held, chosen, added, incident)


def _raising(view: View, entity: int, metric: str, held: float, trial: Trial, added: int, incident: Incident) -> Draft:
    lead = trial.leads[incident.record.position]
    text = (
        f"Raise the sensitivity of {inline(metric)} on {view.names.text(entity)} "
        f"from {held:g} to {trial.sensitivity:g}: it would have warned of {incident.record.id}"
        f" {show_duration(lead)} ahead, at the cost of {plural(added, 'false alarm')} over the last six weeks"
    )
    plan = {"metric": metric, "value": trial.sensitivity, "previous": held, "false_alarms": added}
    return Draft("sensitivity", entity, Line(text, entities=(entity,)), plan)


FEWEST = 2

_LOWERINGS = (0.8, 0.67, 0.5, 0.33, 0.25, 0.1)


def dismissals(view: View, *, after: int | None) -> Iterator[Write]:
    lately = load_anomalies(view, taken_since(view, "dismissed", view.now - HISTORY, after=after or 0))
    series = {(one.record.about[0], one.symptom.subject) for one in lately if one.symptom.kind in OF_SERIES}
    for entity, metric in sorted(series):
        dismissed = _unanswered(view, entity, metric)
        if len(dismissed) >= FEWEST and (draft := _lower(view, entity, metric, dismissed)):
            yield partial(propose, draft=draft)


def _unanswered(view: View, entity: int, metric: str) -> list[Anomaly]:
    """The dismissed notices since the last proposal for this series. None while one still waits."""
    proposals = load_proposals(view, view.about([entity], [ProposalRecord.kind]))
    earlier = [one for one in proposals if one.action == "sensitivity" and one.plan["metric"] == metric]
    if any(not one.steps for one in earlier):
        return []
    last = max((one.record.position for one in earlier), default=0)
    return [
        one
        for one in anomalies_about(view, [entity], since=view.now - HISTORY)
        if one.dismissed and one.position > last and one.symptom.kind in OF_SERIES and one.symptom.subject == metric
    ]


def _lower(view: View, entity: int, metric: str, dismissed: list[Anomaly]) -> Draft | None:
    incidents = within_reach(Lineage(view), entity, incidents_since(view, view.now - HISTORY))
    held = sensitivity(view, entity, metric)
    now = try_sensitivity(view, entity, metric, held, incidents)
    spans = [(one.symptom.since, one.ended_at or view.at) for one in dismissed]
    for value in dict.fromkeys(round(max(LEAST, held * step), 2) for step in _LOWERINGS):
        trial = try_sensitivity(view, entity, metric, value, incidents)
        if now.leads.keys() - trial.leads.keys():
            return None
        if value < held and not any(start <= onset <= end for onset in trial.onsets for start, end in spans):
            text = (
                f"Lower the sensitivity of {inline(metric)} on {view.names.text(entity)} from {held:g} to {value:g}:"
                f" {plural(len(dismissed), 'dismissed notice')} would not have been raised,"
                " and no warning of an incident would have been lost"
            )
            plan = {
                "metric": metric,
                "value": value,
                "previous": held,
                "false_alarms": trial.false_alarms - now.false_alarms,
            }
            return Draft("sensitivity", entity, Line(text, tuple(one.position for one in dismissed), (entity,)), plan)
    return None


_TABLES = frozenset({"model", "source", "seed", "snapshot", "table", "dataset"})
_SERVICES = frozenset({"service", "component", "api", "db", "database", "queue", "cache", "host", "job"})


_BEARING_ON_COVERAGE = [
    kind.kind for kind in (EntityRecord, AttributesRecord, ProposalRecord, StepRecord, CheckRecord, LoadsRecord)
]


def coverage(view: View) -> list[Write]:
    """It looks at every critical entity, so it is worked out again only after a change, or once an hour."""
    missed = missed_entities(view)
    given = missed, count_series(view.db), view.now // HOUR
    return reused(view, lambda same: list(_coverage(same, missed)), _BEARING_ON_COVERAGE, key=coverage, given=given)


def _coverage(view: View, missed: dict[int, int]) -> Iterator[Write]:
    described = describe(view, _unwatched(view, [*once_critical(view), *missed]))
    wanting = {
        number: entity
        for number, entity in described.items()
        if entity.type in _TABLES | _SERVICES and entity.retired_at is None
        if number in missed or (entity.criticality or 0) >= CRITICAL_ENTITY
    }
    plans = {number: _plan(view, entity) for number, entity in wanting.items()}
    waiting = [one for one in pending(view) if one.action == "monitor" and not one.steps]
    still_unwatched = _unwatched(view, [one.record.about[0] for one in waiting])
    for proposal in waiting:
        number = proposal.record.about[0]
        if number not in still_unwatched or plans.get(number, proposal.plan) != proposal.plan:
            reason = "another monitor is proposed" if number in still_unwatched else "the entity is watched now"
            yield partial(take_step, target=proposal.record, name="withdrawn", text=reason)
    earlier: defaultdict[int | None, list[StoredProposal]] = defaultdict(list)
    for proposal in load_proposals(view, view.about(wanting, [ProposalRecord.kind])):
        if proposal.action == "monitor" and proposal.last != "withdrawn":
            earlier[proposal.entity].append(proposal)
    for number, entity in wanting.items():
        if not any(one.plan == plans[number] or one.last in ("rejected", "undone") for one in earlier[number]):
            yield partial(propose, draft=_monitoring(number, entity, plans[number], missed.get(number)))


def _unwatched(view: View, entities: list[int]) -> list[int]:
    if not entities:
        return []
    same = view.linked_sets(entities)
    monitors = [record for record in MONITORS.records(view).values() if MONITORS.value(record)]
    watched = {
        *(series.entity for series in list_series(view, same)),
        *(check.entity for check in latest_checks(view, same) if check.status != "unchecked"),
        *(entity for record in monitors for entity in record.about),
        *(entity for entity, record in latest(view, same).items() if standing_in(record).covered),
    }
    return [entity for entity in entities if watched.isdisjoint(same[entity])]


def _plan(view: View, entity: Entity) -> dict[str, Any]:
    """Empty when no connection suits it."""
    monitor = suggest_monitor(view, entity)
    return {"name": entity.id, "monitor": monitor.model_dump(mode="json", exclude_none=True)} if monitor else {}


def _monitoring(number: int, entity: Entity, plan: dict[str, Any], miss: int | None) -> Draft:
    why = "an incident was missed there" if miss else f"it has criticality {entity.criticality:g}"
    monitor = Monitor(**plan["monitor"]) if plan else None
    how = f" by {monitor.question} on {monitor.connection}" if monitor else ""
    cost = "; it has no history, so its false alarms are unknown" if miss else ""
    text = f"Monitor {entity.id}{how}: {why}, and nothing watches it{cost}"
    return Draft("monitor", number, Line(text, (miss,) if miss else (), (number,)), plan)
