"""`memory.graph`: entities, facts, links and walks."""

from collections.abc import Iterable

from watchkeep.core import limits
from watchkeep.core.errors import InvalidInput, NotFound
from watchkeep.core.ids import record_id
from watchkeep.core.inputs import Count, Fraction, JsonValue, Name, Names, Text, When, check_name, listed
from watchkeep.core.operations import Calls, CallStyle, listing, read, write
from watchkeep.core.principals import OPERATORS
from watchkeep.core.results import Answer, Listing, Model, Written
from watchkeep.core.text import plural
from watchkeep.core.time import micros_or, optional_micros
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.graph import claims
from watchkeep.graph.entities import (
    Entity,
    after_put,
    all_entities,
    describe,
    entities_matching,
    entity_number,
    link_entities,
    live_link,
    mention,
    mentions_in,
    mistaken_for,
    put_entity,
    resolve,
)
from watchkeep.graph.facts import Fact, end_fact, present, present_record, state_fact
from watchkeep.graph.records import DEPENDS_ON, FactRecord, Predicate, declare_predicate
from watchkeep.graph.walk import Direction
from watchkeep.graph.walk import walk as walk_from


class Link(Written):
    id: str
    entities: list[str]
    live: bool = True
    """False once it is undone."""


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


@write(
    OPERATORS, command="graph put service:checkout --name Checkout --domain shop --criticality 0.9", creates_store=True
)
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
    """Define an entity, or change the fields given.

    Args:
        entity: Its id, as type:name.
        name: The name to show.
        aliases: Another name.
        domain: Who may see it; "" makes it shared.
        criticality: From 0 to 1.
        retired_at: When it went out of use.
    """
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


@read(command="graph get checkout")
def get(view: View, entity: Name) -> Resolved:
    """The entity with this id, name or alias."""
    number = resolve(view, entity)
    owner = claims.owners(view, [number]).get(number)
    return Resolved(
        entity=describe(view, [number])[number],
        linked=sorted(map(view.names.text, view.linked([number]) - {number})),
        owner=view.names.text(owner) if owner else None,
    )


@listing(command="graph entities --type model", flags=["type"])
def entities(
    view: View, type: Name | None = None, *, matching: Text | None = None, named_in: Text | None = None
) -> Iterable[Entity]:
    """Every entity, placeholders included, in order of id.

    Args:
        matching: Only those with these words, or parts of words, in their id, name or aliases.
        named_in: Only those that this text names beyond doubt, in its order.
    """
    if matching and named_in:
        raise InvalidInput("give matching or named_in, not both")
    found: Iterable[Entity]
    if matching:
        found = entities_matching(view, matching)
    elif named_in:
        sure = (one.entities[0] for one in mentions_in(view, named_in) if len(one.entities) == 1)
        found = describe(view, sure).values()
    else:
        return all_entities(view, type)
    return (entity for entity in found if type in (None, entity.type))


@listing(command="graph near servce:chekout")
def near(view: View, entity: Name) -> Iterable[Entity]:
    """The entities that a name may be a slip for, the likeliest first. There are none if it is known.

    A write makes a placeholder of any new id, so ask this first about one that a person has typed.
    """
    return describe(view, mistaken_for(view, entity)).values()


@write(OPERATORS, command="graph declare discount --single", creates_store=True)
def declare(tx: Writer, predicate: Name, *, single: bool = False) -> Predicate:
    """Say whether a predicate holds one value at a time.

    Args:
        single: A new value takes over from the last.
    """
    return declare_predicate(tx, predicate, single=single)


@write(
    command="graph state model:orders owned_by team:payments\n"
    "graph state contract:c7 discount --value 0.15 --valid-from 2026-03-01 --valid-to 2026-07-01",
    creates_store=True,
)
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
    """State a fact, with an entity as its object or with a JSON value.

    Args:
        subject: An entity, by id or name.
        object: An entity, unless there is a value.
        valid_from: When it began to hold, if not now.
        valid_to: The first moment when it no longer holds.
        confidence: From 0 to 1.
        evidence: The id of a record that supports it.
        value: A plain value, in place of an entity.
    """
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


@write(command="graph end r7k2m9qx --valid-to 2026-09-01")
def end(tx: Writer, fact: Name, *, valid_to: When | None = None, reason: Text | None = None) -> Fact:
    """Shorten a fact, so that it stops holding at `valid_to` or now. No earlier fact comes back.

    Args:
        fact: The fact's id, from `graph facts`.
        valid_to: When it stopped holding, if not now.
    """
    record = tx.get(FactRecord, fact)
    end_fact(tx, record, micros_or(valid_to, tx.at), reason)
    return present_record(tx, record)


@listing(command="graph facts --subject orders --at 2026-04-01", flags=["subject", "predicate", "object"])
def facts(
    view: View,
    subject: Name | None = None,
    predicate: Name | None = None,
    object: Name | None = None,
    *,
    observed: bool = False,
    history: bool = False,
) -> Iterable[Fact]:
    """List the facts that hold.

    Args:
        observed: Include what nobody has confirmed.
        history: Include those that hold at other times.
    """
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


@write(OPERATORS, command='graph link service:pay service:payments --reason "renamed"')
def link(tx: Writer, first: Name, second: Name, *, reason: Text | None = None) -> Link:
    """Say that two ids in one domain are one thing. What is known about either then holds for both."""
    record = link_entities(tx, mention(tx, first), mention(tx, second), reason)
    return Link(id=record.id, entities=[tx.names.text(entity) for entity in record.about])


@write(OPERATORS, command="graph unlink service:pay service:payments")
def unlink(tx: Writer, first: Name, second: Name, *, reason: Text | None = None) -> Link:
    """Undo a link."""
    record = live_link(tx, resolve(tx, first), resolve(tx, second))
    if record is None:
        raise NotFound(f"there is no link between {first} and {second}")
    tx.annotate(record, "retracted", reason)
    return Link(id=record.id, entities=[tx.names.text(entity) for entity in record.about], live=False)


@read(command="graph walk orders --direction downstream")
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
    """What an entity depends on (upstream), or what depends on it (downstream), nearest first.

    Args:
        predicates: Follow this relation, in place of depends_on.
        hops: Go at most this far.
        limit: Reach at most this many entities.
        observed: Include what nobody has confirmed.
        direction: Upstream is what it needs, and downstream what needs it.
    """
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


class Graph(Calls[CallStyle]):
    """Entities, facts and lineage."""

    put = put
    get = get
    entities = entities
    near = near
    declare = declare
    state = state
    end = end
    facts = facts
    link = link
    unlink = unlink
    walk = walk
