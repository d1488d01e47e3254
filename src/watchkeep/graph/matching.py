"""Matching the name that an alert or a change event uses to a known entity, across types and spellings."""

import re
from typing import NamedTuple

from watchkeep.core.text import fold
from watchkeep.core.view import View
from watchkeep.graph.claims import in_pages
from watchkeep.graph.entities import ENTITY_ID, Entity, describe
from watchkeep.graph.queries import default_name, entities_called

_SERVICES = {"service", "component", "app", "application", "workload", "deployment"}
_HOSTS = {"host", "node", "server", "machine", "vm", "instance"}
_STORES = {"database", "queue", "topic", "volume", "resource"}
_WRAPPERS = {"api", "system"}
"""These are often named after the thing that runs, so they are the last resort."""
_NEVER_RUNNING = {
    *("team", "group", "person", "user", "account", "customer", "contact", "deal", "domain", "template", "series"),
    *("model", "source", "seed", "snapshot", "table", "dataset", "column", "metric", "exposure", "dashboard"),
}
_WORD_BREAK = re.compile(r"[\s_-]+|(?<=[a-z])(?=[A-Z])")


class Match(NamedTuple):
    id: str
    known: bool
    """Something defines it or states a fact of it, so it is more than a name that an earlier alert left."""


def as_known(view: View, name: str, namespace: str | None = None) -> str:
    """The id of the entity that a sender means: `service:orders_db` may be `resource:orders-db`.

    An id that an entity has is meant as it is written. A name that nothing clearly fits comes back as it is.
    """
    if not ENTITY_ID.fullmatch(name):
        match = best_match(view, "service", name, namespace)
    elif view.names.number("entity", name):
        return name
    else:
        match = best_match(view, name.partition(":")[0], default_name(name), namespace)
    return match.id if match else name


def best_match(view: View, type: str, name: str, namespace: str | None = None) -> Match | None:
    """The one visible entity that fits best. When two unlinked ones fit equally well, neither does."""
    spellings = _spellings(name)
    ranks = {}
    entities = describe(view, sorted(entities_called(view.db, spellings)))
    for number, entity in entities.items():
        names = [fold(one) for one in (default_name(entity.id), entity.name, *entity.aliases)]
        distance = _type_distance(type, entity)
        if distance is not None and not entity.retired_at and spellings.intersection(names):
            elsewhere = default_name(entity.id).rpartition("/")[0] != namespace
            by_alias = spellings.isdisjoint(names[:2])
            ranks[number] = (entity.placeholder, distance, elsewhere, by_alias, fold(name) not in names)
    # A placeholder of another type is only a name, unless a fact is stated of it.
    stated = {n for n in ranks if not entities[n].placeholder or any(in_pages(view, subjects=[n]))}
    ranked = {n: (n not in stated, rank) for n, rank in ranks.items() if n in stated or entities[n].type == type}
    best = [number for number, rank in ranked.items() if rank == min(ranked.values())]
    if len(set(view.linked_sets(best).values())) != 1:
        return None
    return Match(entities[best[0]].id, best[0] in stated)


def _type_distance(wanted: str, entity: Entity) -> int | None:
    """0 for the label's own type and more for those further from it. None for one that the label cannot mean."""
    if entity.type == wanted:
        return 0
    if any({wanted, entity.type} <= family for family in (_SERVICES, _HOSTS, _STORES)):
        return 1
    if wanted in _STORES or wanted not in {*_SERVICES, *_HOSTS, "endpoint", "namespace"}:
        return None
    if entity.type in _NEVER_RUNNING or (entity.type in _HOSTS and wanted == "namespace"):
        return None
    return 3 if entity.type in _WRAPPERS | _HOSTS else 2


def _spellings(name: str) -> set[str]:
    """The same words, joined in each usual way. Nothing is matched by likeness, and db-1-1 is not db-11."""
    words = [fold(word) for word in _WORD_BREAK.split(name) if word]
    joints = ("-", "_", " ") if re.search(r"\d[\s_-]+\d", name) else ("-", "_", " ", "")
    return {fold(name), *(joint.join(words) for joint in joints)}
