"""`memory.graph`: entities, facts, links and walks."""

from collections.abc import Iterable

from watchkeep.graph import claims
from watchkeep.graph.entities import Entity, after_put, all_entities, describe, entity_number, put_entity
from watchkeep.graph.facts import Fact, end_fact, present, present_record, state_fact
from watchkeep.graph.links import link_entities, live_link
from watchkeep.graph.predicates import DEPENDS_ON, Predicate, declare_predicate
from watchkeep.graph.resolution import mention, resolve
from watchkeep.graph.walk import Direction
from watchkeep.graph.walk import walk as walk_from
from watchkeep.model import limits
from watchkeep.model.errors import NotFound
from watchkeep.model.ids import record_id
from watchkeep.model.inputs import Count, Fraction, JsonValue, Name, Names, Text, When, check_name, listed
from watchkeep.model.principals import OPERATORS
from watchkeep.model.results import Answer, Listing, Model, Written
from watchkeep.model.text import plural
from watchkeep.model.time import micros_or, optional_micros
from watchkeep.operations.base import Calls, listing, read, write
from watchkeep.store.view import View
from watchkeep.store.writer import Writer


class Link(Written):
    id: str
    entities: list[str]


class Resolved(Answer):
    entity: Entity
    linked: list[str]
    """Other ids for the same thing."""
    owner: str | None


class Reached(Model):
    entity: str
    hops: int
    through: str
    """The entity one hop nearer to the start."""
    predicate: str
    fact: str


class Walk(Listing[Reached]):
    cut: bool
    """There was more beyond `hops` or `limit`."""


@write(OPERATORS)
def put(
    tx: Writer,
    entity: Name,
    *,
    name: Name | None = None,
    aliases: Names | None = None,
    domain: str | None = None,
    criticality: Fraction | None = None,
    retired_at: When | None = None,
) -> Entity:
    """Define the entity with this id, or change the fields given. `domain=""` makes it shared."""
    number = entity_number(tx, entity)
    patch = put_entity(
        tx,
        number,
        name=name,
        aliases=None if aliases is None else listed(aliases),
        domain=domain and check_name(domain),
        criticality=criticality,
        retired_at=optional_micros(retired_at),
    )
    return after_put(tx, number, patch)


@read()
def get(view: View, entity: Name) -> Resolved:
    """The entity with this id, name or alias."""
    number = resolve(view, entity)
    owner = claims.owners(view, [number]).get(number)
    return Resolved(
        entity=describe(view, [number])[number],
        linked=sorted(map(view.names.text, view.linked([number]) - {number})),
        owner=view.names.text(owner) if owner else None,
    )


@listing()
def entities(view: View, type: Name | None = None) -> Iterable[Entity]:
    """Every entity, placeholders included, in order of id."""
    return all_entities(view, type)


@write(OPERATORS)
def declare(tx: Writer, predicate: Name, *, single: bool = False) -> Predicate:
    """Say whether a predicate holds one value at a time."""
    return declare_predicate(tx, predicate, single=single)


@write()
def state(
    tx: Writer,
    subject: Name,
    predicate: Name,
    object: Name | None = None,
    *,
    value: JsonValue = None,
    valid_from: When | None = None,
    valid_to: When | None = None,
    confidence: Fraction | None = None,
    evidence: Names = (),
) -> Fact:
    """State a fact, with an entity as its object or with a JSON value. `evidence` is ids of records that support it."""
    record = state_fact(
        tx,
        mention(tx, subject),
        predicate,
        None if object is None else mention(tx, object),
        value=value,
        valid_from=optional_micros(valid_from),
        valid_to=optional_micros(valid_to),
        confidence=confidence,
        evidence=[tx.record(supporting).position for supporting in listed(evidence)],
    )
    return present_record(tx, record)


@write()
def end(tx: Writer, fact: Name, *, valid_to: When | None = None, reason: Text | None = None) -> Fact:
    """Shorten a fact, so that it stops holding at `valid_to` or now. No earlier fact comes back."""
    record = tx.record(fact, "fact")
    end_fact(tx, record, micros_or(valid_to, tx.at), reason)
    return present_record(tx, record)


@listing()
def facts(
    view: View,
    subject: Name | None = None,
    predicate: Name | None = None,
    object: Name | None = None,
    *,
    observed: bool = False,
    history: bool = False,
) -> Iterable[Fact]:
    """The facts that hold at `at`. `observed` adds the unconfirmed ones, and `history` those of other times."""
    pages = claims.in_pages(
        view,
        subjects=None if subject is None else [resolve(view, subject)],
        predicates=None if predicate is None else [predicate],
        objects=None if object is None else [resolve(view, object)],
        observed=observed,
        history=history,
    )
    for page in pages if history else claims.distinct(pages):
        yield from present(view, page)


@write(OPERATORS)
def link(tx: Writer, first: Name, second: Name, *, reason: Text | None = None) -> Link:
    """Say that two ids in one domain are one thing. What is known about either then holds for both."""
    record = link_entities(tx, mention(tx, first), mention(tx, second), reason)
    return Link(id=record.id, entities=[tx.names.text(entity) for entity in record.about])


@write(OPERATORS)
def unlink(tx: Writer, first: Name, second: Name, *, reason: Text | None = None) -> Link:
    """Undo a link."""
    record = live_link(tx, resolve(tx, first), resolve(tx, second))
    if record is None:
        raise NotFound(f"there is no link between {first} and {second}")
    tx.annotate(record, "retracted", reason)
    return Link(id=record.id, entities=[tx.names.text(entity) for entity in record.about])


@read()
def walk(
    view: View,
    entity: Name,
    *,
    direction: Direction = "upstream",
    predicates: Names = DEPENDS_ON,
    hops: Count = limits.WALK_HOPS,
    limit: Count = limits.WALK_ENTITIES,
    observed: bool = False,
) -> Walk:
    """What an entity depends on (upstream), or what depends on it (downstream), nearest first."""
    start = resolve(view, entity)
    reach = walk_from(
        view, [start], direction, predicates=listed(predicates), hops=hops, limit=limit, observed=observed
    )
    if reach.cut:
        bound = plural(limit, "entity", "entities") if len(reach.steps) == limit else plural(hops, "hop")
        view.degrade(f"the walk was cut at {bound}")
    view.names.fetch(reach.stands_for)
    reached = [
        Reached(
            entity=view.names.text(step.entity),
            hops=step.hops,
            through=view.names.text(step.parent),
            predicate=step.claim.predicate,
            fact=record_id(step.claim.position),
        )
        for step in reach.steps.values()
    ]
    return Walk(items=reached, cut=reach.cut)


class Graph(Calls):
    put = put
    get = get
    entities = entities
    declare = declare
    state = state
    end = end
    facts = facts
    link = link
    unlink = unlink
    walk = walk
