"""Learning how each entity looks when all is well, a few entities a pass."""

from watchkeep.core.session import Session
from watchkeep.core.time import HOUR, MINUTE, moment
from watchkeep.core.view import View
from watchkeep.feeds.changes import read_changes
from watchkeep.graph.entities import describe
from watchkeep.importers.queries import attributes_from
from watchkeep.watch.evidence.lookers import origin_of
from watchkeep.watch.evidence.rounds import Lookers, Round, by_number, lookers_for
from watchkeep.watch.lineage import Lineage
from watchkeep.watch.notices.symptoms import current_anomalies
from watchkeep.watch.queries import look_turns, save_look_turns

_EVERY = 6 * HOUR
_SETTLING = 10 * MINUTE
"""The wait after a change before what is seen is taken for normal, and before another try at what was not well."""
_AFTER_TROUBLE = HOUR
"""The last lines of a log still tell of it for a while."""
_AT_ONCE = 5
_SECONDS = 5.0


def learn_healthy(session: Session) -> list[str]:
    """Look at the entities whose turn has come, and keep the looks of those that are well. Returns the problems."""
    from watchkeep.diagnosis.normal import keep_healthy

    with session.read() as view:
        if not (lookers := lookers_for(view)) or not (due := _due(view, lookers)):
            return []
        now, looking = view.now, Round(view, lookers, due, _SECONDS)
    seen = looking.result()
    with session.write() as tx:
        well = by_number(tx, {entity: looks for entity, looks in seen.looks.items() if entity in seen.well})
        for entity, looks in well.items():
            keep_healthy(tx.stamping(source="monitor"), entity, looks)
    with session.store.transaction("cache") as transaction:
        save_look_turns(transaction.db, now, {one: _EVERY if one in well else _SETTLING for one in due})
    return seen.problems


def _due(view: View, lookers: Lookers) -> list[int]:
    """Those that have waited longest. One that has changed since its last look has a new normal to learn."""
    origins = view.names.numbers("origin", [origin_of(name, connection) for name, (connection, _) in lookers.items()])
    if not (known := {row.entity for row in attributes_from(view.db, origins.values())}):
        return []
    turns = look_turns(view.db)
    changed = {change.entity: change.time for change in read_changes(view, since=view.now - _EVERY)}
    due = {}
    for entity in known:
        looked_at, wait = turns.get(entity, (0, 0))
        settled = changed[entity] + _SETTLING if entity in changed else 0
        if looked_at > view.now or (settled <= view.now and (looked_at < settled or looked_at + wait <= view.now)):
            due[entity] = looked_at
    if not due:
        return []
    # An entity beside one in trouble logs that trouble, however well it is itself.
    lineage, anomalies = Lineage(view), current_anomalies(view, since=view.now - _AFTER_TROUBLE)
    troubled = {one.symptom.entity for one in anomalies if one.symptom.entity}
    near = lineage.ids([*lineage.around(troubled, "upstream", 1), *lineage.around(troubled, "downstream", 1)])
    described = describe(view, due.keys() - near)
    live = [one for one, entity in described.items() if not entity.retired_at or entity.retired_at > moment(view.at)]
    return sorted(live, key=lambda entity: (due[entity], entity))[:_AT_ONCE]
