"""An incident that no notice came before is a miss. Looking back finds what could have warned of it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial

from watchkeep.briefs.entries import Line
from watchkeep.core.records import Record
from watchkeep.core.text import inline, plural
from watchkeep.core.time import WEEK, show_duration
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.feeds.samples import list_series
from watchkeep.watch.acting.proposals import Draft, propose
from watchkeep.watch.baselines.sensitivity import MOST, sensitivity
from watchkeep.watch.incidents import WARNING, Incident, incidents_since
from watchkeep.watch.learning.backtesting import HISTORY, Trial, try_sensitivity, within_reach
from watchkeep.watch.lineage import Lineage
from watchkeep.watch.planning import Write
from watchkeep.watch.queries import MISS
from watchkeep.watch.report import is_live, warnings_of

REVIEWED = 4 * WEEK
"""How far back an incident may be dated and still be looked into."""
MOST_FALSE_ALARMS = 6
"""Over the six weeks that are replayed: one a week."""

_STEPS = (1.25, 1.5, 2, 2.5, 3, 4)
_MOST_SERIES = 25


def misses(view: View, *, after: int | None) -> Iterator[Write]:
    """With `after`, a position, only the incidents recorded since then are looked at."""
    sql = "SELECT position FROM episodes WHERE kind = 'incident' AND occurred_at >= ? AND position > ?"
    fresh = set(view.db.column(sql, view.now - REVIEWED, after or 0))
    fresh -= {miss.derived_from[0] for miss in view.stream(view.derived_from(fresh, [MISS]))}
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
    sql = "SELECT position FROM episodes WHERE kind = 'incident' AND occurred_at >= ?"
    recent = view.derived_from(view.db.column(sql, view.now - REVIEWED), [MISS])
    missed = {miss.derived_from[0]: miss.position for miss in view.stream(recent)}
    return {
        entity: missed[incident.record.position]
        for incident in (incidents_since(view, view.now - REVIEWED) if missed else ())
        if incident.record.position in missed
        for entity in incident.entities + incident.causes
    }


def _record_miss(tx: Writer, incident: Incident, draft: Draft | None) -> Record:
    opening = incident.record
    miss = tx.stamping(source="feedback").append_untyped(
        MISS,
        {"text": "No notice came before this incident."},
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
    values = [round(min(MOST, held * step), 2) for step in _STEPS]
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
    return (added, found.sensitivity / held), _draft(view, entity, metric, held, chosen, added, incident)


def _draft(view: View, entity: int, metric: str, held: float, trial: Trial, added: int, incident: Incident) -> Draft:
    lead = trial.leads[incident.record.position]
    text = (
        f"Raise the sensitivity of {inline(metric)} on {view.names.text(entity)} "
        f"from {held:g} to {trial.sensitivity:g}: it would have warned of {incident.record.id}"
        f" {show_duration(lead)} ahead, at the cost of {plural(added, 'false alarm')} over the last six weeks"
    )
    plan = {"metric": metric, "value": trial.sensitivity, "previous": held, "false_alarms": added}
    return Draft("sensitivity", entity, Line(text, entities=(entity,)), plan)
