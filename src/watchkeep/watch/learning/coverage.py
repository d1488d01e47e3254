"""Proposing a monitor for what nothing watches, when it is critical or an incident was missed there."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from datetime import timedelta
from functools import partial
from typing import Any

from pydantic import ValidationError

from watchkeep.briefs.entries import Line
from watchkeep.core.view import View
from watchkeep.feeds.checks import latest_checks
from watchkeep.feeds.samples import list_series
from watchkeep.graph.entities import Entity, describe
from watchkeep.watch.acting.proposals import Draft, Tracked, load_proposals, pending, propose
from watchkeep.watch.learning.misses import missed_entities
from watchkeep.watch.monitors.settings import CONNECTIONS, MONITORS, PROMETHEUS, Monitor
from watchkeep.watch.planning import Write
from watchkeep.watch.queries import CRITICAL, PROPOSAL, maybe_critical, take_step

_TABLES = frozenset({"model", "source", "seed", "snapshot", "table", "dataset"})
_SERVICES = frozenset({"service", "component", "api", "db", "database", "queue", "cache", "host", "job"})


def coverage(view: View) -> Iterator[Write]:
    missed = missed_entities(view)
    described = describe(view, _unwatched(view, [*maybe_critical(view), *missed]))
    wanting = {
        number: entity
        for number, entity in described.items()
        if entity.type in _TABLES | _SERVICES and entity.retired_at is None
        if number in missed or (entity.criticality or 0) >= CRITICAL
    }
    connections = _connections(view)
    plans = {number: _plan(entity, connections) for number, entity in wanting.items()}
    waiting = [one for one in pending(view) if one.action == "monitor" and not one.steps]
    still_unwatched = _unwatched(view, [one.record.about[0] for one in waiting])
    for proposal in waiting:
        number = proposal.record.about[0]
        if number not in still_unwatched or plans.get(number, proposal.plan) != proposal.plan:
            reason = "another monitor is proposed" if number in still_unwatched else "the entity is watched now"
            yield partial(take_step, target=proposal.record, name="withdrawn", text=reason)
    earlier: defaultdict[int | None, list[Tracked]] = defaultdict(list)
    for proposal in load_proposals(view, view.about(wanting, [PROPOSAL])):
        if proposal.action == "monitor" and proposal.last != "withdrawn":
            earlier[proposal.entity].append(proposal)
    for number, entity in wanting.items():
        if not any(one.plan == plans[number] or one.last in ("rejected", "undone") for one in earlier[number]):
            yield partial(propose, draft=_draft(number, entity, plans[number], missed.get(number)))


def _unwatched(view: View, entities: list[int]) -> list[int]:
    if not entities:
        return []
    same = view.linked_sets(entities)
    monitors = [record for record in MONITORS.records(view).values() if MONITORS.value(record)]
    watched = {
        *(series.entity for series in list_series(view, same)),
        *(check.entity for check in latest_checks(view, same) if check.status != "unchecked"),
        *(entity for record in monitors for entity in record.about),
    }
    return [entity for entity in entities if watched.isdisjoint(same[entity])]


def _connections(view: View) -> dict[bool, str]:
    """The most used connection to a Prometheus (True), and to a database (False)."""
    uses = Counter(monitor.connection for monitor in MONITORS.all(view).values())
    ranked = sorted(CONNECTIONS.all(view).items(), key=lambda item: -uses[item[0]])
    return {connection.driver == PROMETHEUS: name for name, connection in reversed(ranked)}


def _plan(entity: Entity, connections: Mapping[bool, str]) -> dict[str, Any]:
    """Empty when there is nothing to ask."""
    is_service = entity.type in _SERVICES
    if (connection := connections.get(is_service)) is None:
        return {}
    key = entity.id.partition(":")[2]
    asks: list[dict[str, Any]]
    if is_service:
        query = f"sum(up{{job={json.dumps(key, ensure_ascii=False)}}})"
        asks = [{"query": query, "metric": "up", "every": timedelta(minutes=5)}]
    else:
        relations = sorted(entity.aliases, key=lambda alias: -alias.count("."))
        asks = [{"table": table, "every": timedelta(hours=1)} for table in (*relations, key)]
    for ask in asks:
        try:
            monitor = Monitor(connection=connection, entity=entity.id, **ask)
        except ValidationError:
            continue
        return {"name": entity.id, "monitor": monitor.model_dump(mode="json", exclude_none=True)}
    return {}


def _draft(number: int, entity: Entity, plan: dict[str, Any], miss: int | None) -> Draft:
    why = "an incident was missed there" if miss else f"it has criticality {entity.criticality:g}"
    monitor = plan.get("monitor", {})
    asks = monitor.get("query") or f"the row count of {monitor.get('table')}"
    how = f" by {asks} on {monitor['connection']}" if monitor else ""
    cost = "; it has no history, so its false alarms are unknown" if miss else ""
    text = f"Monitor {entity.id}{how}: {why}, and nothing watches it{cost}"
    return Draft("monitor", number, Line(text, (miss,) if miss else (), (number,)), plan)
