"""Entities, facts and walks as text."""

from collections.abc import Iterator

from watchkeep.core.render import Block, Fields, fields_of, render, row
from watchkeep.core.time import show_time
from watchkeep.graph.api import Link, Reached, Resolved
from watchkeep.graph.entities import Entity
from watchkeep.graph.facts import Fact
from watchkeep.graph.records import Predicate


@render.register
def saved_entity(entity: Entity) -> Iterator[Block]:
    yield f"Saved {entity.id}."


@render.register
def resolved_entity(found: Resolved) -> Iterator[Block]:
    yield {**fields_of(found.entity), "type": None, "linked": found.linked, "owner": found.owner}


@row(Entity, empty="No entities. Add some with `watchkeep import PATH` or `watchkeep graph put TYPE:NAME`.")
def entity_row(entity: Entity) -> Fields:
    return {
        "id": entity.id,
        "name": entity.name,
        "domain": entity.domain,
        "criticality": entity.criticality,
        "placeholder": entity.placeholder,
        "retired": entity.retired_at,
    }


@render.register
def declared_predicate(predicate: Predicate) -> Iterator[Block]:
    yield f"{predicate.name} holds {'one value' if predicate.single else 'many values'} at a time."


@render.register
def stated_fact(fact: Fact) -> Iterator[Block]:
    until = f" to {show_time(fact.valid_to)}" if fact.valid_to else ""
    yield f"{fact.id}: {fact.subject} {fact.predicate} {fact.said()}, from {show_time(fact.valid_from)}{until}."


@row(Fact, empty="No such fact holds. Try --history for other times, or --observed for unconfirmed ones.")
def fact_row(fact: Fact) -> Fields:
    return {
        "id": fact.id,
        "subject": fact.subject,
        "predicate": fact.predicate,
        "object": fact.said(),
        "from": fact.valid_from,
        "to": fact.valid_to,
        "status": fact.status + (", in conflict" if fact.conflict else ""),
    }


@render.register
def changed_link(link: Link) -> Iterator[Block]:
    state = "one thing now. `watchkeep graph unlink` undoes this" if link.live else "no longer linked"
    yield f"{' and '.join(link.entities)} are {state}."


@row(Reached, empty="Nothing lies that way. Try the other --direction.")
def step_row(step: Reached) -> Fields:
    return {"hops": step.hops, "entity": step.entity, "through": step.through}
